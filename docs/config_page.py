"""The config's keys as Markdown. `make schema` writes docs/reference/config.md with it."""

from collections.abc import Iterator
from typing import Any

from ckbc.config.schema import Config

_OPENING = """# The config's keys

`make schema` generates this page. The defaults are in
[config.yaml](../../config.yaml), and [Extending](../guides/extending.md) shows how to set them."""
_KINDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "map"}

Schema = dict[str, Any]


def reference() -> str:
    schema = Config.model_json_schema()
    # A group of keys is listed at its first place, and its other places point there.
    places: dict[str, str] = {}
    waiting, parts = [("", schema)], [_OPENING]
    for place, group in waiting:
        lines = ["| Key | Value | Meaning |", "|---|---|---|"]
        for key, field in group["properties"].items():
            for name, inner in _groups(field, f"{place}.{key}".lstrip(".")):
                if name not in places:
                    places[name] = inner
                    waiting.append((inner, schema["$defs"][name]))
            meaning = " ".join(field.get("description", "").split())
            lines.append(f"| `{key}` | {_kind(field, places)} | {meaning} |")
        heading = f"## `{place}`" if place else "## At the top"
        parts += filter(None, [heading, group.get("description"), "\n".join(lines)])
    return "\n\n".join(parts)


def _groups(field: Schema, place: str) -> Iterator[tuple[str, str]]:
    if "$ref" in field:
        yield field["$ref"].rpartition("/")[2], place
    for option in field.get("anyOf", ()):
        yield from _groups(option, place)
    if "items" in field:
        yield from _groups(field["items"], f"{place}[]")
    if values := _values(field):
        yield from _groups(values, f"{place}.NAME")


def _values(field: Schema) -> Schema | None:
    values = next(
        iter(field.get("patternProperties", {}).values()), field.get("additionalProperties")
    )
    return values if isinstance(values, dict) else None


def _kind(field: Schema, places: dict[str, str]) -> str:
    if "$ref" in field:
        place = places[field["$ref"].rpartition("/")[2]]
        anchor = "".join(mark for mark in place.lower() if mark not in ".[]")
        return f"[keys](#{anchor})"
    if "anyOf" in field:
        return " or ".join(_kind(option, places) for option in field["anyOf"])
    if choices := field.get("enum") or ("const" in field and [field["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    if field["type"] == "array":
        return f"list of {_kind(field['items'], places)}" if field.get("items") else "list"
    if values := _values(field):
        return f"map to {_kind(values, places)}"
    return _KINDS.get(field["type"]) or str(field["type"])


if __name__ == "__main__":
    print(reference())
