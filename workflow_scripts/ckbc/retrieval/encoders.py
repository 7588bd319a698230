"""Encoders, which turn queries and cases into vectors to compare by inner product."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from ckbc.devices import own_random_state
from ckbc.errors import CkbcError, loading, within_gpu_memory
from ckbc.pretrained import DPR_ENCODING, Retriever, load_whole
from ckbc.progress import Progress, in_mixed_order
from ckbc.retrieval.cases import with_vectors

Role = Literal["queries", "cases"]

_BATCH_SIZE = 128
# The names under which a sentence-transformers model may have a text to put in front.
_PROMPT_NAMES = {"queries": ["query"], "cases": ["document", "passage", "corpus"]}


class Encoder(nn.Module):
    def __init__(self, retriever: Retriever, role: Role, device: str) -> None:
        super().__init__()
        pretrained = retriever.query_encoder if role == "queries" else retriever.case_encoder
        prompt = retriever.query_prompt if role == "queries" else retriever.case_prompt
        dpr = _Dpr if retriever.encoding == DPR_ENCODING else _DprOfPairs
        kind = dpr if retriever.kind == "dpr" else _SentenceEncoder
        with loading(f"the retriever {pretrained.name}"), own_random_state():
            self.network = kind(pretrained.folder(), role, device, prompt).eval()
            # Some faults, such as having no padding token, show only in use.
            with torch.no_grad():
                vectors = self.network(["one", "two", "three"], ["", "", "of them"])
        # Without its files, transformers makes up a tokenizer to which all words are alike.
        if torch.equal(vectors[0], vectors[1]):
            raise CkbcError(
                f"The retriever {pretrained.name} gives different words the same vector. Check "
                "that its tokenizer's files are there."
            )
        self._role = role

    def forward(self, table: pa.Table, phrases: Mapping[str, str]) -> torch.Tensor:
        """Return a vector for each row. Only a case's vector covers its object."""
        return self.network(*self._texts(table, phrases)).float()

    @within_gpu_memory()
    @torch.no_grad()
    def embed(
        self, table: pa.Table, phrases: Mapping[str, str], progress: Progress | None = None
    ) -> pa.Table:
        """Return the table with a `vector` column, made in batches and without gradients."""
        subjects, rests = self._texts(table, phrases)
        # Texts of like length waste no time on padding.
        order = sorted(
            range(len(table)), key=lambda row: len(f"{subjects[row]} {rests[row]}".split())
        )
        progress = progress or Progress(f"Embedding {self._role}", len(table))
        vectors = np.empty((0, 0), np.float32)
        batches = [order[at : at + _BATCH_SIZE] for at in range(0, len(order), _BATCH_SIZE)]
        for rows in in_mixed_order(batches):
            batch = self.network([subjects[row] for row in rows], [rests[row] for row in rows])
            if not vectors.size:
                vectors = np.empty((len(table), batch.shape[1]), np.float32)
            vectors[rows] = batch.float().cpu().numpy()
            progress.advance(len(rows))
        return with_vectors(table, vectors)

    def embed_subjects(self, subjects: Iterable[str]) -> pa.Table:
        """Return a table of each distinct subject with the vector of its text alone."""
        distinct = sorted(set(subjects))
        table = pa.table({"subject": distinct, "relation": [""] * len(distinct)})
        return self.embed(table, {"": ""}).drop_columns("relation")

    def _texts(self, table: pa.Table, phrases: Mapping[str, str]) -> tuple[list[str], list[str]]:
        rests = [phrases[relation] for relation in table["relation"].to_pylist()]
        if self._role == "cases":
            rests = list(map(" ".join, zip(rests, table["object"].to_pylist(), strict=True)))
        return table["subject"].to_pylist(), rests


class _Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, subjects: list[str], rests: list[str]) -> torch.Tensor:
        """Encode each subject, with the text that follows it, as a vector."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...


class _SentenceEncoder(_Network):
    """Encodes as the library's `encode_query` and `encode_document` do, but with gradients."""

    def __init__(self, folder: Path, role: Role, device: str, prompt: str | None) -> None:
        from sentence_transformers import SentenceTransformer

        super().__init__()
        self.model = SentenceTransformer(
            str(folder),
            device=device,
            local_files_only=True,
            trust_remote_code=False,
            # Its modules after the transformer are in float32, whatever the checkpoint is in.
            model_kwargs={"dtype": torch.float32, "use_kernels": False},
        )
        names = [*_PROMPT_NAMES[role], self.model.default_prompt_name]
        prompts = self.model.prompts
        default_prompt = next((prompts[name] for name in names if name in prompts), None)
        self._prompt = default_prompt if prompt is None else prompt
        self._task = "query" if role == "queries" else "document"

    def forward(self, subjects: list[str], rests: list[str]) -> torch.Tensor:
        from sentence_transformers.util import batch_to_device

        texts = [f"{subject} {rest}" for subject, rest in zip(subjects, rests, strict=True)]
        features = self.model.preprocess(texts, prompt=self._prompt, task=self._task)
        output = self.model(batch_to_device(features, self.model.device), task=self._task)
        vectors = output["sentence_embedding"][:, : self.model.truncate_dim]
        by_cosine = self.model.similarity_fn_name != "dot"
        return nn.functional.normalize(vectors) if by_cosine else vectors

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)


class _Dpr(_Network):
    def __init__(self, folder: Path, role: Role, device: str, prompt: str | None) -> None:
        from transformers import AutoTokenizer, DPRContextEncoder, DPRQuestionEncoder

        super().__init__()
        # AutoModel would load a context encoder as a question encoder with random weights.
        model_class = DPRQuestionEncoder if role == "queries" else DPRContextEncoder
        self.model = load_whole(model_class, folder, dtype=torch.float32).to(device)
        self._prompt = prompt or ""
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    def forward(self, subjects: list[str], rests: list[str]) -> torch.Tensor:
        inputs = self._tokenizer(
            *self._texts([self._prompt + subject for subject in subjects], rests),
            padding=True,
            truncation=True,
            max_length=self.model.config.max_position_embeddings,
            return_tensors="pt",
        )
        return self.model(**inputs.to(self.model.device)).pooler_output

    def _texts(self, subjects: list[str], rests: list[str]) -> list[list[str]]:
        return [
            [f"{subject} {rest}".rstrip() for subject, rest in zip(subjects, rests, strict=True)]
        ]

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


class _DprOfPairs(_Dpr):
    """DPR with a separator and a second segment, for stored vectors that were made that way."""

    def _texts(self, subjects: list[str], rests: list[str]) -> list[list[str]]:
        return [subjects, rests]
