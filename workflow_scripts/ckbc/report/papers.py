"""The papers' own numbers, which stand in brackets beside ours."""

import csv
from functools import cache
from pathlib import Path
from typing import Literal


@cache
def paper_numbers(paper: Literal["ecbrf", "harvest"]) -> dict[tuple[str, ...], float]:
    """By all columns of the paper's file but the last."""
    lines = Path(__file__).with_name(f"{paper}_paper.csv").read_text(encoding="utf-8").splitlines()
    return {tuple(key): float(value) for *key, value in csv.reader(lines[1:])}
