"""Turning pydantic's errors into one line each, with the config key, the cause and the remedy."""

from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ckbc.errors import suggest

Place = tuple[str | int, ...]


def explain(error: ValidationError, model: type[BaseModel], prefix: str = "") -> list[str]:
    """Return a line for each key of `model` that is invalid. `prefix` goes before the key."""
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
