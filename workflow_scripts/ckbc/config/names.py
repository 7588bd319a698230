"""Checking the names in a config: each refers to an entry that exists, and none is used twice."""

from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import Any, get_args

from ckbc.config.schema import NO_MODEL, Config, HarvestOverlay, Metric, Overlay
from ckbc.config.sweeps import swept_values
from ckbc.errors import suggest

_BUILT_IN_TARGETS = {
    *("all", "data", "critic", "harvest", "labelling", "verification"),
    *("completion", "fill", "publish", "published", "report"),
}
# A run's record and its table of queries use these names too.
_RESERVED_METRIC_NAMES = {
    *("subject", "relation", "object", "score", "cases", "samples", "references", "novel", "seen"),
    *("reference_nats", "reference_tokens", "queries"),
}


def overlays_in(config: Config) -> Iterator[tuple[str, Overlay | HarvestOverlay]]:
    """Yield each part of the config that changes settings, after its dotted key."""
    for section in ("models", "datasets", "variants", "harvest.variants"):
        for name, overlay in attrgetter(section)(config).items():
            yield f"{section}.{name}.", overlay
    for number, entry in enumerate(config.schedule):
        yield f"schedule.{number}.", entry
    yield "complete.", config.complete
    yield "fit.", config.fit
    yield "fit.lora.", config.fit.lora
    yield "harvest.command.", config.harvest.command


def unknown_names(config: Config) -> Iterator[str]:
    """Yield a message for each reference to an entry that the config lacks."""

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
    for prefix, overlay in overlays_in(config):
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


def repeated_names(config: Config) -> Iterator[str]:
    """Yield a message for each name that is listed twice, or that ckbc uses itself."""
    lists: dict[str, list[Any]] = {
        "seeds": config.seeds,
        "the models' names": [NO_MODEL, *config.models],
        "the variants' names": [
            *config.variants,
            *(key for name, sweep in config.sweeps.items() for key in swept_values(name, sweep)),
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
    for name in config.metrics.keys() & {*get_args(Metric), "accuracy", *_RESERVED_METRIC_NAMES}:
        yield f"metrics.{name}: this name is reserved. Choose another."
    for place, items in lists.items():
        for item in items:
            if items.count(item) > 1:
                yield f"{place}: {item!r} is listed twice. Remove one."
