"""Download a generator into the hub's cache, and write down its revision."""

from pathlib import Path

from ckbc.files import write_json
from ckbc.pretrained import fetch
from ckbc.steps.runner import run


def main(pin: Path, name: str) -> None:
    write_json(pin, fetch(name).model_dump())


if __name__ == "__main__":
    run(main)
