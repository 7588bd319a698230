"""Naming the files and settings that changed since a job ran. Snakemake keeps only a digest."""

import json
from ast import literal_eval
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from textwrap import shorten

from ckbc.errors import CkbcError
from ckbc.evaluation.record import differing_settings
from ckbc.experiments.code import own_sources, step_sources
from ckbc.files import digest, read_json, write_json

_MAX_LISTED = 5


class CodeHistory:
    """Computes the digest of a job's code, and stores the digest of each module in it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules: dict[str, dict[str, str]] = {}
        self.digest = cache(self._digest)

    def _digest(self, step: str, *own_code: str) -> str:
        """Return the digest of a step's code, and of the researcher's own code that it runs."""
        sources = step_sources(step)
        for reference in own_code:
            sources |= own_sources(reference)
        code = digest(list(sources.values()))
        self._modules[code] = {name: digest(text) for name, text in sources.items()}
        return code

    def save(self) -> None:
        """Store the modules' digests. If that fails, later messages just cannot name the files."""
        for code, modules in self._modules.items():
            if not (file := self._folder / f"{code}.json").exists():
                with suppress(CkbcError):
                    write_json(file, modules)

    def changed_files(self, code: str, recorded: Sequence[str]) -> list[str]:
        """Name the files in which `code` differs from that among a job's `recorded` params."""
        now = self._modules.get(code, {})
        for param in filter(str.isalnum, (param.strip("'") for param in recorded)):
            with suppress(OSError, ValueError):
                before = read_json(self._folder / f"{param}.json")
                return [name for name in now | before if before.get(name) != now.get(name)]
        return []


def changed_settings(settings: str, recorded: Sequence[str]) -> list[str]:
    """Describe how a job's settings, as JSON, differ from those among its `recorded` params."""
    before = next((literal_eval(param) for param in recorded if param.startswith("'{")), settings)
    return [
        f"`{place.removeprefix('settings.')}` was {shorten(was, 40)} and is {shorten(now, 40)}"
        for place, was, now in differing_settings(json.loads(before), json.loads(settings))
    ]


def short_list(names: Iterable[str]) -> str:
    """List the first few of the distinct names, and count the others."""
    distinct = sorted(set(names))
    others = len(distinct) - _MAX_LISTED
    return ", ".join(distinct[:_MAX_LISTED]) + (f" and {others} more" if others > 0 else "")


def change_report(rules_by_change: Mapping[str, Iterable[str]]) -> str:
    """Return the lines with which a dry run says why it would redo finished work."""
    lines = (f"  {change} ({short_list(rules)})" for change, rules in rules_by_change.items())
    return "\n".join(["Finished work would be redone, because:", *lines])
