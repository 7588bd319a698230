"""Checking a config, with a message that names each fault's place, cause and remedy."""

from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from functools import cache, reduce
from operator import attrgetter, getitem
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ckbc.config.schema import NO_MODEL, Config, HarvestOverlay, Labelled, Metric, Overlay
from ckbc.config.settings import HarvestSettings, RunSettings
from ckbc.config.sweeps import sweep_table, swept_changes, swept_values
from ckbc.errors import CkbcError, suggest

_PACKAGE = Path(__file__).parents[1]
# An installed package carries the workflow inside; in a clone, the workflow carries the package.
WORKFLOW_DIR = _PACKAGE / "workflow" if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parents[1]
_BUILT_IN_TARGETS = {
    *("all", "data", "critic", "harvest", "labelling", "verification"),
    *("completion", "fill", "publish", "published", "report"),
}
# A run's record and its table of queries have these beside the metrics that a table can show.
_TAKEN_BY_RUNS = {
    *("subject", "relation", "object", "score", "cases", "samples", "references", "novel", "seen"),
    *("reference_nats", "reference_tokens", "queries"),
}

Place = tuple[str | int, ...]


def default_config() -> dict[str, Any]:
    return deepcopy(_defaults())


@cache
def _defaults() -> dict[str, Any]:
    return yaml.safe_load((WORKFLOW_DIR / "config.yaml").read_bytes())


def in_default_order(names: Collection[str], *section: str) -> list[str]:
    """Put config.yaml's names first, so that a new variant never takes a trained model's place.

    Snakemake puts an overlay's keys in front of those of the file that it is laid over.
    """
    defaults = reduce(getitem, section, _defaults())
    return [name for name in dict.fromkeys([*defaults, *names]) if name in names]


def located(path: str) -> Path:
    """Expand a path from the config, which may start with `{workflow}` or `~`."""
    return Path(path.replace("{workflow}", str(WORKFLOW_DIR))).expanduser()


def read_overlay(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise CkbcError(f"Cannot read the config {path}: {error}") from error
    if not isinstance(content, dict):
        raise CkbcError(f"The config {path} should hold keys and values, as config.yaml does.")
    return content


def merged(config: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Lay an overlay over a config as Snakemake does: merge maps, and replace all else."""
    result = dict(config)
    for key, value in overlay.items():
        both_maps = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_maps else value
    return result


def with_nulls(config: Any, from_command_line: Any) -> Any:
    """Turn the nulls that Snakemake's `--config` leaves as text into None, as in a YAML file."""
    if isinstance(config, Mapping) and isinstance(from_command_line, Mapping):
        return {key: with_nulls(value, from_command_line.get(key)) for key, value in config.items()}
    if isinstance(config, list) and config == from_command_line:
        return [with_nulls(item, item) for item in config]
    return None if from_command_line in ("null", "Null", "NULL", "~") else config


def check_config(content: Mapping[str, Any]) -> Config:
    try:
        config = Config.model_validate(content)
    except ValidationError as error:
        faults = _explain(error, Config)
    else:
        faults = list(_repeats(config))
        config = _with_sweeps(config)
        faults = [*_faulty_overlays(config), *_unknown_names(config), *faults]
    if faults:
        raise CkbcError("\n  ".join(["Invalid config:", *dict.fromkeys(faults)]))
    config.critic.training.check_end("critic.training")
    return config


def _with_sweeps(config: Config) -> Config:
    """Return the config with each sweep's variants and table added."""
    variants, tables = dict(config.variants), dict(config.tables)
    for name, sweep in config.sweeps.items():
        base = config.variants.get(sweep.variant, Labelled())
        for variant, value in swept_values(name, sweep).items():
            changes = swept_changes(sweep, value, base.label or sweep.variant)
            variants[variant] = Labelled(**merged(base.model_dump(), changes))
        tables[name] = sweep_table(name, sweep)
    return config.model_copy(update={"variants": variants, "tables": tables})


def overlaid(config: Config, *overlays: Overlay) -> RunSettings:
    """Return a run's settings: the config's, with each overlay applied in turn."""
    sections = {name: getattr(config, name).model_dump() for name in RunSettings.model_fields}
    for overlay in overlays:
        sections = merged(sections, {name: getattr(overlay, name) for name in sections})
    return RunSettings.model_validate(sections)


def harvest_overlaid(config: Config, overlay: HarvestOverlay) -> HarvestSettings:
    sections = config.harvest.model_dump(include=set(HarvestSettings.model_fields))
    changes = overlay.model_dump(include=set(HarvestOverlay.model_fields))
    settings = HarvestSettings.model_validate(merged(sections, changes))
    settings.training.check_end("harvest.training")
    return settings


def _explain(error: ValidationError, model: type[BaseModel], prefix: str = "") -> list[str]:
    by_place: dict[str, list[Any]] = {}
    for fault in error.errors():
        place, siblings = _locate(model, fault["loc"])
        name = prefix + ".".join(map(str, place))
        by_place.setdefault(name, []).append((fault, siblings))
    lines = []
    for name, faults in by_place.items():
        first, siblings = faults[0]
        if first["type"] == "extra_forbidden":
            cause = f"there is no such key. {suggest(str(first['loc'][-1]), siblings)}"
        elif first["type"] == "missing":
            cause = "this key is missing. Add it."
        else:
            messages = (fault["msg"].removeprefix("Value error, ") for fault, _ in faults)
            cause = " or ".join(messages).replace(" or Input should be", " or")
            cause += "." if isinstance(first["input"], dict) else f", not {first['input']!r}."
        lines.append(f"{name}: {cause.replace('Input should', 'this should')}")
    return lines


def _locate(model: Any, location: Place) -> tuple[Place, list[str]]:
    """Return the part of an error's location that the user wrote, and the keys allowed there."""
    siblings: list[str] = []
    for depth, key in enumerate(location):
        model = _container(model)
        if model is None:
            return location[:depth], siblings
        if isinstance(model, type):
            siblings = list(model.model_fields)  # type: ignore[attr-defined]
            field = model.model_fields.get(key)  # type: ignore[attr-defined]
            model = field and field.annotation
        else:
            model = get_args(model)[-1]
    return location, siblings


def _container(annotation: Any) -> Any:
    """Return the model, list or map type in an annotation that may also allow None."""
    for option in (annotation, *get_args(annotation)):
        if getattr(option, "__origin__", None) in (list, dict) or hasattr(option, "model_fields"):
            return option
    return None


def _overlays(config: Config) -> Iterator[tuple[str, Overlay | HarvestOverlay]]:
    for section in ("models", "datasets", "variants", "harvest.variants"):
        for name, overlay in attrgetter(section)(config).items():
            yield f"{section}.{name}.", overlay
    for number, entry in enumerate(config.schedule):
        yield f"schedule.{number}.", entry
    yield "complete.", config.complete
    yield "fit.", config.fit
    yield "fit.lora.", config.fit.lora
    yield "harvest.command.", config.harvest.command


def _faulty_overlays(config: Config) -> Iterator[str]:
    for prefix, overlay in _overlays(config):
        try:
            if isinstance(overlay, Overlay):
                overlaid(config, overlay)
            else:
                harvest_overlaid(config, overlay)
        except ValidationError as error:
            model = RunSettings if isinstance(overlay, Overlay) else HarvestSettings
            yield from _explain(error, model, prefix)


def _unknown_names(config: Config) -> Iterator[str]:
    def check(place: str, section: str, names: Collection[Any] | None) -> Iterator[str]:
        known = other_sections.get(section) or getattr(config, section)
        for name in names or ():
            if str(name) not in known:
                yield f"{place}: {name!r} is not among the {section}. {suggest(str(name), known)}"

    harvest, verification, completion = config.harvest, config.verification, config.completion
    other_sections = {
        "outputs": [*config.outputs_by_name],
        "metrics": [*get_args(Metric), "accuracy", *config.metrics],
        "metrics of a figure": [*get_args(Metric), *config.metrics],
        "variants that train": [*config.variants, *harvest.variants, "critic"],
        "harvest's variants": [*harvest.variants],
        "verification's variants": [*verification.variants],
        "completion's variants": [*completion.variants],
        "variants of either paper": [
            name for part in (config, harvest, verification, completion) for name in part.variants
        ],
    }
    yield from check("outputs", "outputs", config.outputs)
    if isinstance(config.retrain, list):
        yield from check("retrain", "variants that train", config.retrain)
    for name, sweep in config.sweeps.items():
        yield from check(f"sweeps.{name}.variant", "variants", [sweep.variant])
    yield from check("cases.retriever", "retrievers", [config.cases.retriever])
    yield from check("complete.model", "models", [config.complete.model])
    yield from check("complete.smaller", "models", config.complete.smaller)
    yield from check("complete.variant", "variants", [config.complete.variant])
    yield from check("fit.model", "models", [config.fit.model])
    yield from check("fit.variant", "variants", [config.fit.variant])
    yield from check("only.datasets", "datasets", config.only.datasets)
    yield from check("only.models", "models", set(config.only.models or ()) - {NO_MODEL})
    yield from check("only.variants", "variants of either paper", config.only.variants)
    yield from check("harvest.dataset", "datasets", [harvest.dataset])
    yield from check("harvest.model", "models", [harvest.model])
    yield from check("harvest.command.model", "models", [harvest.command.model])
    yield from check("harvest.recipe", "harvest's variants", [harvest.recipe])
    yield from check("harvest.rows", "harvest's variants", harvest.rows)
    yield from check("harvest.contexts.retriever", "retrievers", [harvest.contexts.retriever])
    yield from check("harvest.labelling.rows", "harvest's variants", harvest.labelling.rows)
    for name in harvest.variants:
        if model := harvest.variants[name].model:
            yield from check(f"harvest.variants.{name}.model", "models", [model])
    yield from check("verify.model", "models", [config.verify.model])
    yield from check("verification.dataset", "datasets", [verification.dataset])
    yield from check("verification.kb", "datasets", [verification.kb])
    yield from check("verification.rows", "verification's variants", verification.rows)
    for name in verification.variants:
        if kb := verification.variants[name].kb:
            yield from check(f"verification.variants.{name}.kb", "datasets", [kb])
    yield from check("completion.datasets", "datasets", completion.datasets)
    yield from check("completion.audited", "datasets", completion.audited)
    yield from check("completion.rows", "completion's variants", completion.rows)
    for name in completion.variants:
        if model := completion.variants[name].model:
            yield from check(f"completion.variants.{name}.model", "models", [model])
    for prefix, overlay in _overlays(config):
        section = "cases" if isinstance(overlay, Overlay) else "contexts"
        if "retriever" in (changes := getattr(overlay, section)):
            yield from check(f"{prefix}{section}.retriever", "retrievers", [changes["retriever"]])
    for number, entry in enumerate(config.schedule):
        yield from check(f"schedule.{number}.datasets", "datasets", entry.datasets)
    for section in ("tables", "examples", "ratings"):
        for name, grid in getattr(config, section).items():
            place = f"{'sweeps' if name in config.sweeps else section}.{name}"
            yield from check(f"{place}.metrics", "metrics", getattr(grid, "metrics", None))
            yield from check(f"{place}.datasets", "datasets", grid.datasets)
            models = [row.model for row in grid.rows if row.model != NO_MODEL]
            yield from check(f"{place}.rows", "models", models)
            yield from check(f"{place}.rows", "variants", [row.variant for row in grid.rows])
    for name, table in config.tables.items():
        yield from check(f"tables.{name}.accuracy_on", "datasets", table.accuracy_on)
    for name, claims in config.claims.items():
        yield from check(f"claims.{name}.datasets", "datasets", claims.datasets)
        for key, finding in claims.findings.items():
            place = f"claims.{name}.findings.{key}"
            others = [substitute.variant for substitute in finding.better_at]
            yield from check(place, "variants", [finding.better, *others, finding.than])
            yield from check(f"{place}.metrics", "metrics", finding.metrics)
            yield from check(f"{place}.models", "models", finding.models)
            yield from check(f"{place}.datasets", "datasets", finding.datasets)
    for name, figure in config.figures.items():
        yield from check(f"figures.{name}.metrics", "metrics of a figure", figure.metrics)
        yield from check(f"figures.{name}.dataset", "datasets", [figure.dataset])
        yield from check(f"figures.{name}.model", "models", [figure.model])
        for panel in figure.panels:
            yield from check(f"figures.{name}.panels", "variants", panel.points)


def _repeats(config: Config) -> Iterator[str]:
    lists: dict[str, list[Any]] = {
        "seeds": config.seeds,
        "the models' names": [NO_MODEL, *config.models],
        "the variants' names": [
            *config.variants,
            *(one for name, sweep in config.sweeps.items() for one in swept_values(name, sweep)),
        ],
        "harvest.rows": config.harvest.rows,
        "verification.rows": config.verification.rows,
        "completion.datasets": config.completion.datasets,
        "completion.rows": config.completion.rows,
        "the targets' names": [
            *_BUILT_IN_TARGETS,
            *config.tables,
            *config.sweeps,
            *config.examples,
            *config.ratings,
            *config.figures,
            *config.claims,
        ],
    }
    for name, grid in (config.tables | config.examples | config.ratings).items():
        lists[f"{name}.datasets"], lists[f"{name}.shots"] = grid.datasets, grid.shots
        lists[f"{name}.rows"] = [f"{row.model} {row.variant}" for row in grid.rows]
    for name in config.metrics.keys() & {*get_args(Metric), "accuracy", *_TAKEN_BY_RUNS}:
        yield f"metrics.{name}: every run has something of this name. Choose another."
    for place, items in lists.items():
        for item in items:
            if items.count(item) > 1:
                yield f"{place}: {item!r} stands twice. Keep one."
