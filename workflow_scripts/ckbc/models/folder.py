"""The model folder: everything that completing needs, in one place that can be moved.

Opening one loads no PyTorch, so a wrong path is refused at once.
"""

import logging
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors import SafetensorError

from ckbc.config.settings import DecodingSettings, ModelSettings, Precision, Settings
from ckbc.errors import CkbcError, loading
from ckbc.files import atomic, free_name, read_versioned, write_versioned
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.models import Runtime, load
from ckbc.models.interface import LanguageModel
from ckbc.pretrained import Pretrained, Retriever

if TYPE_CHECKING:
    from ckbc.models.local.model import LocalModel

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
DESCRIPTION_FILE = "ckbc.json"
CASE_BASE_FILE = "case_base.parquet"
RETAINED_FILE = "retained.parquet"
_ENCODERS = ("query_encoder", "case_encoder")
# What we and transformers write.
_MODEL_FILES = re.compile(
    r"(ckbc|config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens"
    r"|vocab|model\.safetensors\.index)\.json|model(-\d+-of-\d+)?\.safetensors|(merges|vocab)\.txt"
    r"|(tokenizer|spiece)\.model|chat_template\.jinja|additional_chat_templates"
    r"|adapter_config\.json|adapter_model\.safetensors"
    r"|case_base\.parquet|(query|case)_encoder|\.retained\.lock"
)


class Description(Settings):
    """What a model was made from, and how it is to be asked."""

    settings: ModelSettings
    decoding: DecodingSettings | None = None
    """As `ckbc fit` was told. The workflow's folders serve several variants, and have none."""
    seed: int
    phrases: dict[str, str]
    templates: dict[str, str]
    pretrained: Pretrained
    retriever: Retriever | None
    """None where the case base has no vectors."""
    held_out: list[dict[str, Any]] = []
    """The scores that `ckbc fit` ended with."""
    weights: Literal["own", "adapters", "pretrained"] = "own"
    """The folder has all weights, or adapters for the pretrained model's, or none."""

    @property
    def wording(self) -> Wording:
        """Return the words that the model was trained with."""
        return Wording(self.phrases, self.templates)


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse to write a model over anything but an empty folder or, with `overwrite`, a model."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not (path / DESCRIPTION_FILE).is_file():
        raise CkbcError(f"{path} exists, and is not a ckbc model. Choose another place.")
    if not overwrite:
        raise CkbcError(
            f"There is a model in {path} already. Choose another place, or replace it with "
            "--overwrite (`overwrite=True` in Python)."
        )


def save_model(
    path: Path, model: "LocalModel | None", description: Description, case_base: pa.Table
) -> None:
    """Replace any model at `path`. What else lies in its folder stays, and is named in the log."""
    with atomic(path, SafetensorError, rescue=lambda old: _keep_other_files(old, path)) as partial:
        partial.mkdir()
        if model:
            model.save(partial)
        if description.weights != "own":
            changes = {"pretrained": description.pretrained.absolute()}
            description = description.model_copy(update=changes)
        pq.write_table(case_base, partial / CASE_BASE_FILE)
        if description.retriever:
            retriever = _copy_local_encoders(description.retriever, partial)
            description = description.model_copy(update={"retriever": retriever})
        write_versioned(partial / DESCRIPTION_FILE, description, FORMAT_VERSION)


def _keep_other_files(old: Path, folder: Path) -> None:
    kept = []
    for entry in sorted(old.iterdir(), key=lambda entry: (entry.name == RETAINED_FILE, entry)):
        if entry.name == RETAINED_FILE:
            # Their vectors are the old retriever's, and the new knowledge base may be another.
            place = entry.rename(free_name(folder / "retained.old.parquet"))
            log.warning(
                f"The old model's retained triples are not in the new one. They are kept in "
                f"{place}; `ckbc review retain STORE MODEL` retains a review's triples again."
            )
        elif not _MODEL_FILES.fullmatch(entry.name):
            kept.append(entry.rename(free_name(folder / entry.name)).name)
    if kept:
        log.warning(f"Kept in {folder}, since they are no part of a model: {', '.join(kept)}.")


def _copy_local_encoders(retriever: Retriever, folder: Path) -> Retriever:
    copies: dict[Pretrained, Pretrained] = {}
    for role in _ENCODERS:
        encoder = getattr(retriever, role)
        if encoder.is_folder and encoder not in copies:
            shutil.copytree(encoder.folder(), folder / role, ignore=shutil.ignore_patterns(".*"))
            copies[encoder] = encoder.model_copy(update={"name": role})
        retriever = retriever.model_copy(update={role: copies.get(encoder, encoder)})
    return retriever


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    description: Description

    @classmethod
    def open(cls, path: Path) -> "ModelFolder":
        if not path.is_dir():
            raise CkbcError(f"There is no model folder {path}. `ckbc fit` makes one.")
        if not (path / DESCRIPTION_FILE).exists() and not (path / CASE_BASE_FILE).exists():
            remedy = "`ckbc fit KB --out MODEL` makes one."
            if (path / "config.json").exists():
                remedy = f"To train this checkpoint, run `ckbc fit KB --model {path} --out MODEL`."
            raise CkbcError(f"{path} is not a ckbc model: it has no {DESCRIPTION_FILE}. {remedy}")
        return cls(path, read_versioned(path / DESCRIPTION_FILE, Description, FORMAT_VERSION))

    def load_model(self, runtime: Runtime, precision: Precision) -> LanguageModel:
        """Open the folder's model, with whatever was trained."""
        description = self.description
        return load(
            description.pretrained,
            runtime,
            precision,
            description.settings.prompt,
            weights=self.path if description.weights == "own" else None,
            adapters=self.path if description.weights == "adapters" else None,
        )

    def case_base(self, vectors: bool = True) -> pa.Table:
        with loading(f"the case base in {self.path}"):
            columns = [*Triple._fields, "vector"] if vectors else list(Triple._fields)
            return pq.read_table(self.path / CASE_BASE_FILE, columns=columns)

    def retriever(self) -> Retriever:
        """Return the retriever, with its copied encoders' paths under the folder's present path."""
        retriever = self.description.retriever
        if retriever is None:
            raise CkbcError(f"The model in {self.path} has no retriever. Use one that retrieves.")
        for role in _ENCODERS:
            if (encoder := getattr(retriever, role)).is_folder:
                here = encoder.model_copy(update={"name": str(self.path / encoder.name)})
                retriever = retriever.model_copy(update={role: here})
        return retriever
