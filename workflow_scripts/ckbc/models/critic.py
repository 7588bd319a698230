"""The critic's network, which reads a triple as a sentence, and its folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import AutoModel, AutoTokenizer

from ckbc.config.settings import Settings
from ckbc.errors import loading
from ckbc.files import atomic, read_versioned, write_versioned
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.models.local.batches import batched_by_length
from ckbc.models.local.shortcuts import skipping_padding
from ckbc.pretrained import load_whole
from ckbc.progress import Progress, in_mixed_order

FORMAT_VERSION = 1
_DESCRIPTION_FILE, _HEAD_FILE = "critic.json", "head.safetensors"
_HIDDEN, _BATCH_SIZE = 256, 128


class _Description(Settings):
    templates: dict[str, str]
    threshold: float


class Critic(nn.Module):
    """Accepts a triple whose logit is at least `threshold`."""

    def __init__(self, encoder_folder: Path, wording: Wording, device: str) -> None:
        super().__init__()
        with loading(f"the critic's encoder in {encoder_folder}"):
            self.encoder = load_whole(
                AutoModel, encoder_folder, unused="pooler.", dtype=torch.float32
            )
            self.tokenizer = AutoTokenizer.from_pretrained(encoder_folder, trust_remote_code=False)
        self.wording, self.threshold = wording, 0.0
        width = self.encoder.config.hidden_size
        self.head = nn.Sequential(nn.Linear(4 * width, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 1))
        # The false triples are drawn anew each time, so there is little to overfit. Without
        # dropout and without training the vocabulary, a step takes far less time.
        self.encoder.get_input_embeddings().requires_grad_(False)
        for module in self.encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
        self.to(device).eval()

    def forward(self, triples: Sequence[Triple]) -> torch.Tensor:
        inputs, parts = self._tokenise(triples)
        mask = inputs["attention_mask"].bool()
        with skipping_padding(self.encoder, mask):
            states = self.encoder(**inputs.to(self.encoder.device)).last_hidden_state
        weights = torch.cat([mask[:, None], parts], dim=1).to(states)
        means = weights @ states / weights.sum(-1, keepdim=True).clamp(min=1)
        whole, subject, object_ = nn.functional.layer_norm(means, means.shape[-1:]).unbind(1)
        return self.head(torch.cat([whole, subject, object_, subject * object_], -1))[:, 0].float()

    @torch.inference_mode()
    def logits(self, triples: Sequence[Triple]) -> torch.Tensor:
        logits, progress = torch.empty(len(triples)), Progress("Judging", len(triples))
        lengths = [len(self.wording.sentence(triple)) for triple in triples]
        for rows in in_mixed_order(batched_by_length(lengths, _BATCH_SIZE)):
            logits[rows] = self([triples[row] for row in rows]).cpu()
            progress.advance(len(rows))
        return logits

    def accepts(self, triples: Sequence[Triple]) -> list[bool]:
        return (self.logits(triples) >= self.threshold).tolist()

    def save(self, path: Path) -> None:
        description = _Description(templates=self.wording.templates, threshold=self.threshold)
        with atomic(path, SafetensorError) as partial:
            self.encoder.save_pretrained(partial)
            self.tokenizer.save_pretrained(partial)
            save_file(self.head.state_dict(), partial / _HEAD_FILE)
            write_versioned(partial / _DESCRIPTION_FILE, description, FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path, device: str) -> "Critic":
        description = read_versioned(path / _DESCRIPTION_FILE, _Description, FORMAT_VERSION)
        critic = cls(path, Wording.of_templates(description.templates), device)
        with loading(f"the critic in {path}"):
            critic.head.load_state_dict(load_file(path / _HEAD_FILE))
        critic.threshold = description.threshold
        return critic

    def _tokenise(self, triples: Sequence[Triple]) -> tuple[Any, torch.Tensor]:
        """Return the encoder's inputs, and masks of each row's subject and object tokens."""
        inputs = self.tokenizer(
            list(map(self.wording.sentence, triples)),
            padding=True,
            truncation=True,
            # Some encoders keep their first two positions for padding.
            max_length=self.encoder.config.max_position_embeddings - 2,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        starts, ends = inputs.pop("offset_mapping")[:, None].unbind(-1)
        spans = torch.tensor(list(map(self.wording.spans, triples)))
        return inputs, (ends > spans[..., :1]) & (starts < spans[..., 1:])
