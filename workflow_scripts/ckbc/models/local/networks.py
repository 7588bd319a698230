"""A transformers model with its tokenizer, at the level of tokens.

Encoder-decoder and causal models have the same methods. `read` takes prompts once, and `feed`
continues them from their cache. Logits are computed only where they are asked for, and come back
flat: (positions, vocabulary).
"""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import torch
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from ckbc.errors import CkbcError, excerpt
from ckbc.models.interface import Prompt
from ckbc.models.local.adapters import Prefix
from ckbc.models.local.batches import Padded, Tokens, flat_positions, pad
from ckbc.models.local.key_values import roomy_cache
from ckbc.models.local.shortcuts import (
    LIKE_LLAMA,
    attending_to_encoded,
    logits_only_at,
    skipping_padding,
    streamline,
)

# Some chat templates say what day it is, which would change a model's answers from day to day.
_TODAY, _ASKS_THE_DATE = date(2026, 1, 1), re.compile(r"""strftime_now\(["']([^"']*)["']\)""")

_POSITIONS_IF_UNSTATED = 512
_MOST_ROOM_FOR_OBJECT = 128
# From so many times a target's length, it pays in training not to project the prompt's keys.
_LONG_PROMPT = 3
# These take a mask of ours. Other causal models may have biases in theirs, or a recurrent state.
PLAIN_ATTENTION = ("gpt2", *LIKE_LLAMA)


@dataclass
class PromptCache:
    """A batch of prompts that the model has read once, to be continued in any number of ways."""

    pending: torch.Tensor
    """(batch,): the token to feed first. The logits after it are for the target's first token."""
    mask: torch.Tensor
    """The attention mask of what was read, (batch, length). It stays on the CPU."""
    encoded: torch.Tensor | None = None
    """An encoder's output, (batch, length, width)."""
    key_values: Any = None

    def keep(self, rows: torch.Tensor) -> None:
        """Go on with these rows only. A row may be named several times."""
        self.pending, self.mask = self.pending[rows], self.mask[rows]
        if self.encoded is not None:
            self.encoded = self.encoded[rows]
        if self.key_values is not None:
            self.key_values.reorder_cache(rows)

    def branch(self, rows: torch.Tensor) -> "PromptCache":
        """Return a copy of the cache with these rows only, as `keep` would leave it."""
        branch = replace(self, key_values=copy.deepcopy(self.key_values))
        branch.keep(rows)
        return branch


def token_texts(tokenizer: Any) -> list[str]:
    """Return each token's text. `batch_decode` takes five times as long."""
    names = tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))
    return [tokenizer.convert_tokens_to_string([name]) if name else "" for name in names]


class Network(ABC):
    prompt_limit: int
    target_prefix: Tokens
    """The special tokens that every target starts with."""
    prefix: Prefix | None = None
    """A harvester's. It acts through the cache, so not in `target_logits` or `generate_inputs`."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.eos_id: int = tokenizer.eos_token_id
        self.stop_ids = {self.eos_id}
        """The tokens that stop a generation. Targets close with `eos_id`."""
        self.pad_id: int = self.eos_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self.positions: int = getattr(
            model.config.get_text_config(), "max_position_embeddings", _POSITIONS_IF_UNSTATED
        )
        # A checkpoint's own beams and n-gram blocking must not seep into our decoding.
        model.generation_config = GenerationConfig(
            decoder_start_token_id=getattr(model.config, "decoder_start_token_id", None),
            eos_token_id=self.eos_id,
            pad_token_id=self.pad_id,
        )
        streamline(model)

    @abstractmethod
    def prompt_tokens(self, prompt: Prompt) -> Tokens: ...

    @abstractmethod
    def target_tokens(self, object_: str) -> Tokens: ...

    @abstractmethod
    def target_limit(self, prompt_length: int) -> int: ...

    @abstractmethod
    def target_logits(self, prompts: Sequence[Tokens], targets: Sequence[Tokens]) -> torch.Tensor:
        """Return the targets' logits by teacher forcing in one pass, for training."""

    @abstractmethod
    def read(self, prompts: Sequence[Tokens]) -> PromptCache: ...

    @abstractmethod
    def feed(self, cache: PromptCache, batch: Padded, logits_at: torch.Tensor) -> torch.Tensor:
        """Add these tokens to the cache, and return the logits where `logits_at` is True."""

    @abstractmethod
    def generate_inputs(self, prompts: Sequence[Tokens]) -> tuple[dict[str, torch.Tensor], int]:
        """Return inputs for transformers' `generate`, and where its output's new tokens start."""

    def encode(self, prompt: Prompt, objects: Sequence[str]) -> tuple[Tokens, list[Tokens]]:
        """Return the prompt's tokens, and each object's tokens as a target after it."""
        tokens, targets = self.prompt_tokens(prompt), list(map(self.target_tokens, objects))
        limit = self.target_limit(len(tokens))
        for object_, target in zip(objects, targets, strict=True):
            if len(target) > limit:
                raise CkbcError(
                    f"The object {excerpt(object_)} of {excerpt(prompt.query)} takes "
                    f"{len(target):,} tokens, and the model has room for {limit:,}. Shorten it."
                )
        return tokens, targets

    def to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.model.device, non_blocking=True)

    def banned_first_tokens(self) -> Tokens:
        """Return the tokens that may not come before the first word, where one is required."""
        return sorted({*self.tokenizer.all_special_ids, *self.stop_ids})

    def text_of(self, tokens: Tokens) -> str:
        return self.tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        ).strip()

    def text_tokens(self, text: str) -> Tokens:
        """Tokenise a text, with any special tokens that a text starts with."""
        return self._tokens(text)

    def plain_tokens(self, text: str) -> Tokens:
        return self._tokens(text, special=False)

    def _tokens(self, *texts: str, special: bool = True) -> Tokens:
        # Split, so that "</s>" in a user's text is text and not the end of it.
        return self.tokenizer(
            *texts, add_special_tokens=special, split_special_tokens=True, verbose=False
        )["input_ids"]

    def _additive_mask(self, allowed: torch.Tensor) -> torch.Tensor:
        # transformers takes a mask of four dimensions as it is. One of two it inspects, and for
        # that the host waits for the GPU.
        blocked = torch.finfo(torch.bfloat16).min
        return self.to_device(torch.where(allowed, 0.0, blocked).to(self.model.dtype))

    def _causal_mask(self, batch: Padded) -> torch.Tensor:
        rows, width = batch.mask.shape
        earlier = torch.ones(width, width, dtype=torch.bool).tril()
        return self._additive_mask(earlier).expand(rows, 1, -1, -1)

    def _call(self, logits_at: torch.Tensor, masks: list[torch.Tensor], **inputs: Any) -> Any:
        positions = self.to_device(flat_positions(logits_at))
        with logits_only_at(self.model, positions), skipping_padding(self.model, *masks):
            return self.model(**inputs)


class EncoderDecoder(Network):
    """BART, T5 and their like. The separator is the one that the tokenizer puts in a pair."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer)
        self.prompt_limit = self.positions
        self.decoder_start_id: int = model.config.decoder_start_token_id
        self.target_prefix = self.target_tokens("")[:-1]

    def prompt_tokens(self, prompt: Prompt) -> Tokens:
        return self._tokens(*filter(None, [prompt.context]), prompt.query)

    def target_tokens(self, object_: str) -> Tokens:
        tokens = self._tokens(object_)
        return tokens if tokens[-1:] == [self.eos_id] else [*tokens, self.eos_id]

    def target_limit(self, prompt_length: int) -> int:
        return self.positions

    def target_logits(self, prompts: Sequence[Tokens], targets: Sequence[Tokens]) -> torch.Tensor:
        source = pad(prompts, self.pad_id)
        shifted = pad([[self.decoder_start_id, *target[:-1]] for target in targets], self.pad_id)
        long_prompts = source.mask.sum() > _LONG_PROMPT * shifted.mask.numel()
        with attending_to_encoded(self.model) if long_prompts else nullcontext():
            return self._call(
                shifted.mask,
                [source.mask, shifted.mask],
                input_ids=self.to_device(source.tokens),
                attention_mask=self._additive_mask(source.mask[:, None, None]),
                decoder_input_ids=self.to_device(shifted.tokens),
                decoder_attention_mask=self._causal_mask(shifted),
                use_cache=False,
            ).logits[0]

    def read(self, prompts: Sequence[Tokens]) -> PromptCache:
        source = pad(prompts, self.pad_id)
        with skipping_padding(self.model, source.mask):
            encoded = self.model.get_encoder()(
                input_ids=self.to_device(source.tokens), attention_mask=self.to_device(source.mask)
            ).last_hidden_state
        return PromptCache(torch.full((len(prompts),), self.decoder_start_id), source.mask, encoded)

    def feed(self, cache: PromptCache, batch: Padded, logits_at: torch.Tensor) -> torch.Tensor:
        with attending_to_encoded(self.model):
            output = self._call(
                logits_at,
                # Only the first pass projects the encoder's output; then it is in the cache.
                [batch.mask, cache.mask] if cache.key_values is None else [batch.mask],
                encoder_outputs=BaseModelOutput(last_hidden_state=cache.encoded),
                attention_mask=self.to_device(cache.mask),
                decoder_input_ids=self.to_device(batch.tokens),
                cache=cache.key_values,
                use_cache=True,
            )
        cache.key_values = output.cache
        return output.logits[0].float()

    def generate_inputs(self, prompts: Sequence[Tokens]) -> tuple[dict[str, torch.Tensor], int]:
        source = pad(prompts, self.pad_id)
        opening = torch.tensor([[self.decoder_start_id, *self.target_prefix]] * len(prompts))
        inputs = {
            "input_ids": source.tokens,
            "attention_mask": source.mask.long(),
            "decoder_input_ids": opening,
        }
        return inputs, opening.shape[1]


class Causal(Network):
    """GPT-2 and its like. The object follows the query."""

    def __init__(self, model: Any, tokenizer: Any, lines: bool = False) -> None:
        super().__init__(model, tokenizer)
        if lines:
            self.eos_id = self._tokens("\n", special=False)[-1]
            texts = token_texts(tokenizer)
            self.stop_ids |= {
                self.eos_id,
                *(token for token, text in enumerate(texts) if "\n" in text),
            }
        self.prompt_limit = self.positions - min(_MOST_ROOM_FOR_OBJECT, self.positions // 4)
        self.target_prefix = []
        self.plain_attention = model.config.model_type in PLAIN_ATTENTION
        self._window: int | None = getattr(model.config, "sliding_window", None)

    def prompt_tokens(self, prompt: Prompt) -> Tokens:
        return self._tokens(prompt.text())

    def target_tokens(self, object_: str) -> Tokens:
        return [*self._tokens(f" {object_}", special=False), self.eos_id]

    def target_limit(self, prompt_length: int) -> int:
        return self.positions - prompt_length

    def target_logits(self, prompts: Sequence[Tokens], targets: Sequence[Tokens]) -> torch.Tensor:
        rows = [prompt + target[:-1] for prompt, target in zip(prompts, targets, strict=True)]
        batch = pad(rows, self.pad_id)
        last_of_prompt = torch.tensor([len(prompt) - 1 for prompt in prompts])
        logits_at = batch.mask & (torch.arange(batch.mask.shape[1]) >= last_of_prompt[:, None])
        # Padding on the right needs no mask of its own: no token looks ahead.
        ours = self.plain_attention and not self._window
        return self._call(
            logits_at,
            [batch.mask],
            input_ids=self.to_device(batch.tokens),
            attention_mask=self._causal_mask(batch) if ours else None,
            use_cache=False,
        ).logits[0]

    def new_cache(self, pending: torch.Tensor) -> PromptCache:
        """Return a cache that is empty, but for the tuned prefix if there is one."""
        rows, prefix = len(pending), self.prefix
        mask = torch.ones(rows, prefix.length if prefix else 0, dtype=torch.bool)
        if prefix:
            return PromptCache(pending, mask, key_values=prefix.key_values(rows))
        # A model's own cache forgets what is a window back in the row, though not in a branch.
        ours = roomy_cache() if self.plain_attention else None
        return PromptCache(pending, mask, key_values=ours)

    def read(self, prompts: Sequence[Tokens]) -> PromptCache:
        batch = pad([prompt[:-1] for prompt in prompts], self.pad_id, left=True)
        cache = self.new_cache(torch.tensor([prompt[-1] for prompt in prompts]))
        self.feed(cache, batch, torch.zeros_like(batch.mask))
        return cache

    def feed(self, cache: PromptCache, batch: Padded, logits_at: torch.Tensor) -> torch.Tensor:
        cache.mask = torch.cat([cache.mask, batch.mask], dim=1)
        positions = (cache.mask.cumsum(1) - 1).clamp(min=0)[:, -batch.mask.shape[1] :]
        return self._continue(cache, batch, logits_at, self.to_device(cache.mask), positions)

    def feed_apart(
        self,
        cache: PromptCache,
        batch: Padded,
        visible: torch.Tensor,
        logits_at: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Feed tokens that each see only their own part of a row. This needs `plain_attention`.

        `visible` is (batch, new tokens, old and new tokens): which of its row a token attends to.
        """
        positions = (visible.sum(2) - 1).clamp(min=0)
        mask: Any = self._additive_mask(visible[:, None])
        if self._window:
            near = visible & (visible.cumsum(2) > positions[..., None] + 1 - self._window)
            masks = {
                "full_attention": mask,
                "sliding_attention": self._additive_mask(near[:, None]),
            }
            # Mistral has the window in every layer, and takes one mask.
            mask = (
                masks["sliding_attention"] if self.model.config.model_type == "mistral" else masks
            )
        logits_at = batch.mask if logits_at is None else logits_at
        return self._continue(cache, batch, logits_at, mask, positions)

    def _continue(
        self,
        cache: PromptCache,
        batch: Padded,
        logits_at: torch.Tensor,
        mask: torch.Tensor | dict[str, torch.Tensor],
        positions: torch.Tensor,
    ) -> torch.Tensor:
        output = self._call(
            logits_at,
            [batch.mask],
            input_ids=self.to_device(batch.tokens),
            attention_mask=mask,
            position_ids=self.to_device(positions),
            cache=cache.key_values,
            use_cache=True,
        )
        cache.key_values = output.cache
        return output.logits[0].float()

    def generate_inputs(self, prompts: Sequence[Tokens]) -> tuple[dict[str, torch.Tensor], int]:
        batch = pad(prompts, self.pad_id, left=True)
        inputs = {"input_ids": batch.tokens, "attention_mask": batch.mask.long()}
        return inputs, batch.tokens.shape[1]


class Chat(Causal):
    """A causal model in its chat template. The object is its whole reply."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer, lines=True)
        added = tokenizer.added_tokens_decoder.values()
        self._marks = [token.content for token in added if token.special]
        self._template = _ASKS_THE_DATE.sub(
            lambda call: repr(_TODAY.strftime(call[1])), tokenizer.get_chat_template()
        )
        answered = self._rendered(Prompt("", "", ("a", "REPLY")), add_generation_prompt=False)
        closing = self._marked_tokens(answered.rpartition("REPLY")[2].strip())
        self.eos_id = closing[0] if closing else tokenizer.eos_token_id
        self.stop_ids.add(self.eos_id)

    def prompt_tokens(self, prompt: Prompt) -> Tokens:
        return self._marked_tokens(self._rendered(prompt, add_generation_prompt=True))

    def target_tokens(self, object_: str) -> Tokens:
        return [*self._tokens(object_, special=False), self.eos_id]

    def _rendered(self, prompt: Prompt, add_generation_prompt: bool) -> str:
        messages = prompt.messages()
        for message in messages:
            for mark in self._marks:  # In a user's text, a mark must not end the turn.
                message["content"] = message["content"].replace(mark, f"{mark[0]} {mark[1:]}")
        return self.tokenizer.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=add_generation_prompt,
            enable_thinking=False,
            chat_template=self._template,
        )

    def _marked_tokens(self, text: str) -> Tokens:
        return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
