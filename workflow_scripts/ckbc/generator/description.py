"""A model folder's ckbc.json. Reading it needs no PyTorch."""

from pathlib import Path
from typing import Any

from ckbc.errors import CkbcError
from ckbc.files import read_versioned
from ckbc.pretrained import Pretrained, Retriever
from ckbc.settings import DecodingSettings, ModelSettings, Settings

FORMAT_VERSION = 1
DESCRIPTION_FILE = "ckbc.json"


class Description(Settings):
    format_version: int = FORMAT_VERSION
    settings: ModelSettings
    decoding: DecodingSettings | None = None
    """As `ckbc fit` was told. The workflow's folders serve several variants, and have none."""
    seed: int
    phrases: dict[str, str]
    templates: dict[str, str] = {}
    """The sentences that it was trained on, which later releases may word otherwise."""
    pretrained: Pretrained
    retriever: Retriever | None
    """None where the case base has no vectors."""
    held_out: list[dict[str, Any]] = []
    """The scores that `ckbc fit` ended with."""


def read_description(folder: Path) -> Description:
    if not folder.is_dir():
        raise CkbcError(f"There is no model folder {folder}. `ckbc fit` makes one.")
    return read_versioned(folder / DESCRIPTION_FILE, Description, FORMAT_VERSION)
