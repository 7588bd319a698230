"""Download a retriever's encoders into the hub's cache, and write down their revisions."""

from pathlib import Path

from ckbc.files import write_json
from ckbc.pretrained import fetch_retriever
from ckbc.settings import RetrieverKind
from ckbc.steps.runner import run


def main(pin: Path, kind: RetrieverKind, name: str, case_encoder: str | None) -> None:
    write_json(pin, fetch_retriever(kind, name, case_encoder).model_dump())


if __name__ == "__main__":
    run(main)
