"""Expanding a sweep into a variant for each of its values, and a table with a row for each."""

import re
from functools import reduce
from typing import Any

from ckbc.config.schema import NAME_PATTERN, Sweep, Table, TableRow
from ckbc.files import digest

_MAX_VALUE_LENGTH = 24


def swept_values(name: str, sweep: Sweep) -> dict[str, Any]:
    """Return the sweep's values by the names of their variants, such as `rate-0.001`."""

    def variant(value: Any) -> str:
        plain = re.fullmatch(NAME_PATTERN, text := f"{name}-{value}")
        short = len(str(value)) <= _MAX_VALUE_LENGTH
        return text if plain and short else f"{name}-{digest(value)[:8]}"

    return {variant(value): value for value in sweep.values}


def swept_changes(sweep: Sweep, value: Any, label: str) -> dict[str, Any]:
    """Return what one value changes in the sweep's variant, whose label is `label`."""
    keys = sweep.setting.split(".")
    changes = reduce(lambda inner, key: {key: inner}, reversed(keys), value)
    return changes | {"label": f"{label}, {keys[-1]} {value!r}"}


def sweep_table(name: str, sweep: Sweep) -> Table:
    rows = [TableRow(model=sweep.model, variant=variant) for variant in swept_values(name, sweep)]
    return Table(rows=rows, **sweep.model_dump(include=set(Table.model_fields)))
