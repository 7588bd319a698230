"""Loading config.yaml, laying other configs and variants over it, and checking the result."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ckbc.config.error_messages import explain
from ckbc.config.names import overlays_in, repeated_names, unknown_names
from ckbc.config.schema import Config, HarvestOverlay, Labelled, Overlay
from ckbc.config.settings import HarvestSettings, RunSettings
from ckbc.config.sweeps import sweep_table, swept_changes, swept_values
from ckbc.errors import CkbcError

_PACKAGE = Path(__file__).parents[1]
# An installed package carries the workflow inside; in a clone, the workflow carries the package.
WORKFLOW_DIR = _PACKAGE / "workflow" if (_PACKAGE / "workflow").is_dir() else _PACKAGE.parents[1]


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


def expand_path(path: str, raw_dir: str | None = None) -> Path:
    """Expand a path from the config, which may start with `{workflow}`, `{raw_dir}` or `~`."""
    path = path if raw_dir is None else path.replace("{raw_dir}", raw_dir)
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


def layered(*overlays: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the overlays into config.yaml. A top-level setting overrides an earlier `schedule`."""
    config = default_config()
    for overlay in overlays:
        # Checking the config comes later, and explains what is malformed here.
        with suppress(AttributeError, TypeError):
            config["schedule"] = [
                _without_overridden(entry, overlay) for entry in config["schedule"]
            ]
        config = merged(config, overlay)
    return config


def _without_overridden(entry: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Return a schedule's entry without the settings that the overlay has at its top."""
    return {
        section: {key: changes[key] for key in changes if key not in overlay.get(section, ())}
        if section in Overlay.model_fields
        else changes
        for section, changes in entry.items()
    }


def with_nulls(config: Any, from_command_line: Any) -> Any:
    """Turn the nulls that Snakemake's `--config` leaves as text into None, as in a YAML file."""
    if isinstance(config, Mapping) and isinstance(from_command_line, Mapping):
        return {key: with_nulls(value, from_command_line.get(key)) for key, value in config.items()}
    if isinstance(config, list) and config == from_command_line:
        return [with_nulls(item, item) for item in config]
    return None if from_command_line in ("null", "Null", "NULL", "~") else config


def check_config(content: Mapping[str, Any]) -> Config:
    """Return the typed config with its sweeps expanded, or raise an error with all its faults."""
    try:
        config = Config.model_validate(content)
    except ValidationError as error:
        faults = explain(error, Config)
    else:
        faults = list(repeated_names(config))
        config = _with_sweeps(config)
        faults = [*_invalid_overlays(config), *unknown_names(config), *faults]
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


def _invalid_overlays(config: Config) -> Iterator[str]:
    for prefix, overlay in overlays_in(config):
        try:
            if isinstance(overlay, Overlay):
                overlaid(config, overlay)
            else:
                harvest_overlaid(config, overlay)
        except ValidationError as error:
            model = RunSettings if isinstance(overlay, Overlay) else HarvestSettings
            yield from explain(error, model, prefix)
