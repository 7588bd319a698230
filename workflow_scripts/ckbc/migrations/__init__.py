"""Bringing what earlier releases stored up to date, once, as it is opened.

No other module knows the past. Those for JSON and YAML change what was read, never the file.
"""

import sqlite3
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ckbc.files import read_versioned

STORE_VERSION = 3
NOTE_VERSION = 2
_DPR_PAIRS = "Run before a correction, with a pair of texts as DPR's input"
_TUNED_WITH_BREAKS = (
    "Tuned before a correction, with commas in some contexts, and with the contexts' objects in "
    "the dev loss"
)


def store_version(database: sqlite3.Connection) -> int:
    """Return the format version of a review store."""
    return database.execute("PRAGMA user_version").fetchone()[0]


def upgrade_store(database: sqlite3.Connection) -> None:
    """Bring a review store, or an empty file, to the newest version in the open transaction."""
    for version in range(store_version(database) + 1, STORE_VERSION + 1):
        script = Path(__file__).with_name(f"review_store_{version}.sql")
        # One statement at a time, since `executescript` would commit first.
        statement = ""
        for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                database.execute(statement)
                statement = ""
        database.execute(f"PRAGMA user_version = {version}")


def upgrade_note(note: dict[str, Any]) -> dict[str, Any]:
    """Return a candidates file's note in the newest version. Version 1 had only the wording."""
    return note if note["version"] != 1 else {"templates": note["templates"]}


def upgrade_record(record: dict[str, Any]) -> None:
    """Drop the settings that were written at their defaults, and note any later correction."""
    settings = record["settings"]
    read_options = [settings.get(section, {}).get("options") for section in ("data", "kb")]
    for section in filter(None, [settings.get("retriever"), *read_options]):
        for name in [name for name, value in section.items() if value is None]:
            del section[name]

    retriever, training = record["models"].get("retriever") or {}, record["training"]
    if retriever.get("kind") == "dpr" and "encoding" not in retriever:
        record["caveat"] = _DPR_PAIRS
    if "tuning" in settings and training.get("steps") and "method_version" not in training:
        record["caveat"] = _TUNED_WITH_BREAKS


def upgrade_published_config(config: dict[str, Any]) -> None:
    """Keep a config from before given samples from taking config.yaml's."""
    for dataset in config.get("datasets", {}).values():
        dataset.setdefault("samples", None)


class _JudgeReply(BaseModel):
    reply: str


def earlier_judge_replies(folder: Path, keys: Collection[str]) -> dict[str, str]:
    """Return the judge's reply for each key that has a file of its own, as in version 1."""
    files = {key: folder / f"{key}.json" for key in keys}
    return {
        key: read_versioned(file, _JudgeReply, 1).reply
        for key, file in files.items()
        if file.exists()
    }
