"""Download a generator into the hub's cache, and record its revision."""

from pathlib import Path

from ckbc.files import write_json
from ckbc.pretrained import fetch


def main(pin: Path, source: str) -> None:
    write_json(pin, fetch(source).model_dump())
