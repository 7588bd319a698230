"""Download a retriever's encoders into the hub's cache, and record their revisions."""

from pathlib import Path

from ckbc.config.schema import RetrieverEntry
from ckbc.files import write_json
from ckbc.pretrained import fetch_retriever


def main(pin: Path, entry: RetrieverEntry) -> None:
    write_json(pin, fetch_retriever(**dict(entry)).model_dump())
