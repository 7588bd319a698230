"""Encoder-decoder and causal language models behind one interface."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GenerationConfig,
)
from transformers.modeling_outputs import BaseModelOutput

from ckbc.engine.batches import Padded, Tokens, flat_positions, pad
from ckbc.engine.shortcuts import logits_only_at, skipping_padding, streamline
from ckbc.errors import CkbcError, loading
from ckbc.generator.layout import InputText
from ckbc.pretrained import load_whole

_POSITIONS_IF_UNSTATED = 512
_MOST_ROOM_FOR_OBJECT = 128
# Other causal models may have windows or biases in their masks, and make their own.
_PLAIN_ATTENTION = ("gpt2", "llama")


@dataclass
class Reading:
    """A batch of prompts that the model has read once, to be continued in any number of ways."""

    pending: torch.Tensor
    """Each row's token to feed first; the logits after it are for the target's first token."""
    real: torch.Tensor
    """False where what was read is padding. It stays on the CPU."""
    encoded: torch.Tensor | None = None
    cache: Any = None

    def keep(self, rows: torch.Tensor) -> None:
        """Go on with these rows only. A row may be named several times."""
        self.pending, self.real = self.pending[rows], self.real[rows]
        if self.encoded is not None:
            self.encoded = self.encoded[rows]
        if self.cache is not None:
            self.cache.batch_select_indices(rows)

    def branch(self, rows: torch.Tensor) -> "Reading":
        """Like `keep`, but on a copy."""
        branch = replace(self, cache=copy.deepcopy(self.cache))
        branch.keep(rows)
        return branch


class LanguageModel(ABC):
    """A model with its tokenizer. Logits come back flat: one row for each wanted position."""

    prompt_limit: int
    target_prefix: Tokens
    """The special tokens that every target starts with."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.end: int = tokenizer.eos_token_id
        self.ends = {self.end}
        """The tokens that stop a generation. Targets close with `end`."""
        self.filler: int = self.end if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self.positions: int = getattr(
            model.config, "max_position_embeddings", _POSITIONS_IF_UNSTATED
        )
        # A checkpoint's own beams and n-gram blocking must not seep into our decoding.
        model.generation_config = GenerationConfig(
            decoder_start_token_id=getattr(model.config, "decoder_start_token_id", None),
            eos_token_id=self.end,
            pad_token_id=self.filler,
        )
        streamline(model)

    @abstractmethod
    def prompt_tokens(self, text: InputText) -> Tokens: ...

    @abstractmethod
    def target_tokens(self, object_: str) -> Tokens: ...

    @abstractmethod
    def target_limit(self, prompt_length: int) -> int: ...

    @abstractmethod
    def target_logits(self, prompts: Sequence[Tokens], targets: Sequence[Tokens]) -> torch.Tensor:
        """Teacher forcing in one pass, for training."""

    @abstractmethod
    def read(self, prompts: Sequence[Tokens]) -> Reading: ...

    @abstractmethod
    def feed(self, reading: Reading, batch: Padded, wanted: torch.Tensor) -> torch.Tensor:
        """Continue a reading with these tokens, and return the logits where they are wanted."""

    @abstractmethod
    def generate_inputs(self, prompts: Sequence[Tokens]) -> tuple[dict[str, torch.Tensor], int]:
        """Arguments for transformers' `generate`, and how many tokens of its output they are."""

    def to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.model.device, non_blocking=True)

    def wordless_tokens(self) -> Tokens:
        """What may not come before the first word, where one is required."""
        return sorted({*self.tokenizer.all_special_ids, *self.ends})

    def text_of(self, tokens: Tokens) -> str:
        return self.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        ).strip()

    def _tokens(self, *texts: str, special: bool = True) -> Tokens:
        # Split, so that "</s>" in a user's text is text and not the end of it.
        return self.tokenizer(
            *texts, add_special_tokens=special, split_special_tokens=True, verbose=False
        )["input_ids"]

    def _additive(self, allowed: torch.Tensor) -> torch.Tensor:
        # transformers takes a mask of four dimensions as it is. One of two it inspects, and for
        # that the host waits for the GPU.
        blocked = torch.finfo(torch.bfloat16).min
        return self.to_device(torch.where(allowed, 0.0, blocked))

    def _looking_back(self, batch: Padded) -> torch.Tensor:
        rows, width = batch.real.shape
        earlier = torch.ones(width, width, dtype=torch.bool).tril()
        return self._additive(earlier).expand(rows, 1, -1, -1)

    def _call(self, wanted: torch.Tensor, masks: list[torch.Tensor], **inputs: Any) -> Any:
        positions = self.to_device(flat_positions(wanted))
        with logits_only_at(self.model, positions), skipping_padding(self.model, *masks):
            return self.model(**inputs)


class EncoderDecoder(LanguageModel):
    """BART, T5 and their like. The separator is the one that the tokenizer puts in a pair."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.prompt_limit = self.positions
        self.start: int = model.config.decoder_start_token_id
        self.target_prefix = self.target_tokens("")[:-1]

    def prompt_tokens(self, text: InputText) -> Tokens:
        return self._tokens(*text) if text.context else self._tokens(text.query)

    def target_tokens(self, object_: str) -> Tokens:
        tokens = self._tokens(object_)
        return tokens if tokens[-1:] == [self.end] else [*tokens, self.end]

    def target_limit(self, prompt_length: int) -> int:
        return self.positions

    def target_logits(self, prompts: Sequence[Tokens], targets: Sequence[Tokens]) -> torch.Tensor:
        source = pad(prompts, self.filler)
        shifted = pad([[self.start, *target[:-1]] for target in targets], self.filler)
        return self._call(
            shifted.real,
            [source.real, shifted.real],
            input_ids=self.to_device(source.tokens),
            attention_mask=self._additive(source.real[:, None, None]),
            decoder_input_ids=self.to_device(shifted.tokens),
            decoder_attention_mask=self._looking_back(shifted),
            use_cache=False,
        ).logits[0]

    def read(self, prompts: Sequence[Tokens]) -> Reading:
        source = pad(prompts, self.filler)
        with skipping_padding(self.model, source.real):
            encoded = self.model.get_encoder()(
                input_ids=self.to_device(source.tokens), attention_mask=self.to_device(source.real)
            ).last_hidden_state
        return Reading(torch.full((len(prompts),), self.start), source.real, encoded)

    def feed(self, reading: Reading, batch: Padded, wanted: torch.Tensor) -> torch.Tensor:
        output = self._call(
            wanted,
            # Only the first pass projects the encoder's output; later ones find it in the cache.
            [batch.real, reading.real] if reading.cache is None else [batch.real],
            encoder_outputs=BaseModelOutput(last_hidden_state=reading.encoded),
            attention_mask=self.to_device(reading.real),
            decoder_input_ids=self.to_device(batch.tokens),
            cache=reading.cache,
            use_cache=True,
        )
        reading.cache = output.cache
        return output.logits[0]

    def generate_inputs(self, prompts: Sequence[Tokens]) -> tuple[dict[str, torch.Tensor], int]:
        source = pad(prompts, self.filler)
        opening = torch.tensor([[self.start, *self.target_prefix]] * len(prompts))
        inputs = {
            "input_ids": source.tokens,
            "attention_mask": source.real.long(),
            "decoder_input_ids": opening,
        }
        return inputs, opening.shape[1]


class Causal(LanguageModel):
    """GPT-2 and its like. The separator is a line break, and the object follows the query."""

    def __init__(self, model: Any, tokenizer: Any, lines: bool = False) -> None:
        super().__init__(model, tokenizer)
        if lines:
            self.end = self._tokens("\n", special=False)[-1]
            texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
            self.ends |= {self.end, *(token for token, text in enumerate(texts) if "\n" in text)}
        self.prompt_limit = self.positions - min(_MOST_ROOM_FOR_OBJECT, self.positions // 4)
        self.target_prefix = []
        self.plain_attention = model.config.model_type in _PLAIN_ATTENTION

    def prompt_tokens(self, text: InputText) -> Tokens:
        return self._tokens("\n".join(filter(None, text)))

    def target_tokens(self, object_: str) -> Tokens:
        return [*self._tokens(f" {object_}", special=False), self.end]

    def target_limit(self, prompt_length: int) -> int:
        return self.positions - prompt_length

    def target_logits(self, prompts: Sequence[Tokens], targets: Sequence[Tokens]) -> torch.Tensor:
        rows = [prompt + target[:-1] for prompt, target in zip(prompts, targets, strict=True)]
        batch = pad(rows, self.filler)
        last_of_prompt = torch.tensor([len(prompt) - 1 for prompt in prompts])
        wanted = batch.real & (torch.arange(batch.real.shape[1]) >= last_of_prompt[:, None])
        # Padding on the right needs no mask of its own: no token looks ahead.
        return self._call(
            wanted,
            [batch.real],
            input_ids=self.to_device(batch.tokens),
            attention_mask=self._looking_back(batch) if self.plain_attention else None,
            use_cache=False,
        ).logits[0]

    def read(self, prompts: Sequence[Tokens]) -> Reading:
        batch = pad([prompt[:-1] for prompt in prompts], self.filler, left=True)
        reading = Reading(torch.tensor([prompt[-1] for prompt in prompts]), batch.real[:, :0])
        self.feed(reading, batch, torch.zeros_like(batch.real))
        return reading

    def feed(self, reading: Reading, batch: Padded, wanted: torch.Tensor) -> torch.Tensor:
        reading.real = torch.cat([reading.real, batch.real], dim=1)
        positions = (reading.real.cumsum(1) - 1).clamp(min=0)[:, -batch.real.shape[1] :]
        return self._continue(reading, batch, wanted, self.to_device(reading.real), positions)

    def feed_apart(self, reading: Reading, batch: Padded, visible: torch.Tensor) -> torch.Tensor:
        """Feed tokens that each see only their own part of a row. This needs `plain_attention`.

        `visible` says, for each row and token, which of the row's old and new tokens it sees.
        """
        positions = (visible.sum(2) - 1).clamp(min=0)
        mask = self._additive(visible[:, None])
        return self._continue(reading, batch, batch.real, mask, positions)

    def _continue(
        self,
        reading: Reading,
        batch: Padded,
        wanted: torch.Tensor,
        mask: torch.Tensor,
        positions: torch.Tensor,
    ) -> torch.Tensor:
        output = self._call(
            wanted,
            [batch.real],
            input_ids=self.to_device(batch.tokens),
            attention_mask=mask,
            position_ids=self.to_device(positions),
            cache=reading.cache,
            use_cache=True,
        )
        reading.cache = output.cache
        return output.logits[0]

    def generate_inputs(self, prompts: Sequence[Tokens]) -> tuple[dict[str, torch.Tensor], int]:
        batch = pad(prompts, self.filler, left=True)
        inputs = {"input_ids": batch.tokens, "attention_mask": batch.real.long()}
        return inputs, batch.tokens.shape[1]


def load_language_model(folder: Path, device: torch.device, lines: bool = False) -> LanguageModel:
    """With `lines`, a causal model's objects end with a line break."""
    with loading(f"the language model in {folder}"):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        model_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        model = load_whole(model_class, folder, dtype=torch.float32)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files, transformers makes up a tokenizer that knows only its special tokens.
    if tokenizer.eos_token_id is None or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise CkbcError(
            f"The model in {folder} has no tokenizer with an end-of-text token. Name an "
            "encoder-decoder or causal language model, with its tokenizer's files."
        )
    model.to(device).eval()
    if config.is_encoder_decoder:
        return EncoderDecoder(model, tokenizer)
    return Causal(model, tokenizer, lines)
