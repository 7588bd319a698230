"""Laying the user's config files over config.yaml, one after another."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ckbc.config.overlays import default_config, merged
from ckbc.config.schema import Overlay


def layered(*overlays: Mapping[str, Any]) -> dict[str, Any]:
    """Return config.yaml under the overlays. What one sets holds against an earlier `schedule`."""
    config = default_config()
    for overlay in overlays:
        # Checking the config comes later, and explains what is malformed here.
        with suppress(AttributeError, TypeError):
            config["schedule"] = [_without(entry, overlay) for entry in config["schedule"]]
        config = merged(config, overlay)
    return config


def _without(entry: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Return a schedule's entry without the settings that the overlay has at its top."""
    return {
        section: {key: changes[key] for key in changes if key not in overlay.get(section, ())}
        if section in Overlay.model_fields
        else changes
        for section, changes in entry.items()
    }
