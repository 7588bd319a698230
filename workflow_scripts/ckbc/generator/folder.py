"""The model folder: everything that completing needs, in one place that can be moved."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from safetensors import SafetensorError

from ckbc.errors import CkbcError, loading
from ckbc.files import atomic, write_json
from ckbc.generator.description import DESCRIPTION_FILE, Description, read_description
from ckbc.generator.prompts import Generator
from ckbc.kb.triples import Triple
from ckbc.pretrained import Pretrained, Retriever

CASE_BASE_FILE = "case_base.parquet"
_ENCODERS = ("query_encoder", "case_encoder")


def save_model(
    path: Path,
    generator: Generator,
    description: Description,
    case_base: pa.Table,
) -> None:
    model = generator.language_model
    description = description.model_copy(update={"templates": generator.layout.sentences.templates})
    with atomic(path, SafetensorError) as partial:
        model.model.save_pretrained(partial)
        model.tokenizer.save_pretrained(partial)
        for weights in partial.glob("*.safetensors"):
            # safetensors makes them private, and colleagues could read all of the folder but them.
            shutil.copymode(partial / "config.json", weights)
        pq.write_table(case_base, partial / CASE_BASE_FILE)
        if description.retriever:
            retriever = _copy_local_encoders(description.retriever, partial)
            description = description.model_copy(update={"retriever": retriever})
        write_json(partial / DESCRIPTION_FILE, description.model_dump(mode="json"))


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
        return cls(path, read_description(path))

    def generator(
        self, device: torch.device, phrases: Mapping[str, str] | None = None
    ) -> Generator:
        description = self.description.model_copy(update={"phrases": phrases} if phrases else {})
        return Generator.load(self.path, description, device)

    def case_base(self, vectors: bool = True) -> pa.Table:
        with loading(f"the case base in {self.path}"):
            columns = [*Triple._fields, *["vector"] * vectors]
            return pq.read_table(self.path / CASE_BASE_FILE, columns=columns)

    def retriever(self) -> Retriever:
        """The retriever, with the encoders that were copied in found where the folder is now."""
        retriever = self.description.retriever
        if retriever is None:
            raise CkbcError(f"The model in {self.path} has no retriever. Use one that retrieves.")
        for role in _ENCODERS:
            if (encoder := getattr(retriever, role)).is_folder:
                here = encoder.model_copy(update={"name": str(self.path / encoder.name)})
                retriever = retriever.model_copy(update={role: here})
        return retriever
