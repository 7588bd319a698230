"""A `LanguageModel` whose weights are loaded here, with transformers."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import torch

from ckbc.config.schema import ModelSize
from ckbc.config.settings import DecodingSettings, Precision, PromptSettings, SearchSettings
from ckbc.devices import own_random_state, resolved
from ckbc.errors import CkbcError, loading, within_gpu_memory
from ckbc.models.interface import Answer, Generation, Guesses, LanguageModel, Loss, Prompt, Question
from ckbc.models.local import decoding, pdbs
from ckbc.models.local.adapters import LowRank
from ckbc.models.local.assessing import Assessor
from ckbc.models.local.batches import Tokens, batched_by_length, pad
from ckbc.models.local.guessing import Guesser
from ckbc.models.local.loading import fitting_batch_size, load_network
from ckbc.models.local.networks import Causal, PromptCache
from ckbc.models.statements import Assessment, Statement
from ckbc.progress import Progress, in_mixed_order

_BEAMS_PER_ROW = 5


class LocalModel:
    def __init__(
        self,
        folder: Path,
        device: str,
        batch_size: int,
        prompt: PromptSettings | None = None,
        precision: Precision = "float32",
        int8_cache: Path | None = None,
    ) -> None:
        """Load the model. `prompt` says what ends a causal one's object: line, turn or text end."""
        self.device, self.precision = device, resolved(precision, device)
        lines, chat = (prompt.lines, prompt.chat) if prompt else (False, False)
        self.network = load_network(folder, device, self.precision, lines, chat, int8_cache)
        self.low_rank: LowRank | None = None
        config, dtype = self.network.model.config, self.network.model.dtype
        self.batch_size = fitting_batch_size(config, dtype.itemsize, device, batch_size)

    def add_low_rank(self, rank: int, seed: int) -> None:
        """Freeze the weights, and add adapters that change nothing until they are trained."""
        with loading("low-rank adapters for this model"), own_random_state():
            self.low_rank = LowRank.added_to(self.network.model, rank, seed)

    def load_low_rank(self, folder: Path) -> None:
        with loading(f"the adapters in {folder}"), own_random_state():
            self.low_rank = LowRank.load(self.network.model, folder)

    @property
    def max_prompt_tokens(self) -> int:
        return self.network.prompt_limit

    @property
    def max_tokens(self) -> int:
        prefix = self.network.prefix
        return self.network.positions - (prefix.length if prefix else 0)

    @property
    def size(self) -> ModelSize:
        model = self.network.model
        encoding = model.get_encoder().num_parameters(exclude_embeddings=True)
        return ModelSize(parameters=model.num_parameters() / 1e6, per_input_token=encoding / 1e6)

    def count_tokens(self, prompt: Prompt) -> int:
        return len(self.network.prompt_tokens(prompt))

    @within_gpu_memory()
    @torch.inference_mode()
    def score(self, prompts: Sequence[Prompt], objects: Sequence[Sequence[str]]) -> list[Loss]:
        tokens, targets = self._encode(prompts, objects)
        losses: dict[int, Loss] = {}
        for rows in batched_by_length(list(map(len, tokens)), self.batch_size):
            cache = self.network.read([tokens[row] for row in rows])
            batch = self._score(cache, [targets[row] for row in rows])
            losses.update(zip(rows, batch, strict=True))
        return [losses[row] for row in range(len(prompts))]

    def announce(
        self, asked: Iterable[tuple[Prompt, str]], settings: DecodingSettings | SearchSettings
    ) -> None:
        """Say nothing, since local prompts cost only time."""

    @within_gpu_memory()
    @torch.inference_mode()
    def generate(
        self,
        prompts: Sequence[Prompt],
        settings: DecodingSettings,
        seeds: Sequence[str],
        references: Sequence[Sequence[str]] | None = None,
        progress: Progress | None = None,
    ) -> list[Answer]:
        network, answers = self.network, dict[int, Answer]()
        tokens, targets = self._encode(prompts, references or [()] * len(prompts))
        # Beams that share their prompt's row take little room, and a step costs much the same
        # for few of them as for many, since it reads all of the weights.
        shared = settings.choose == "likeliest" and decoding.shares_rows(network)
        size = max(
            1, self.batch_size // math.ceil(settings.beams / (_BEAMS_PER_ROW if shared else 1))
        )
        for rows in in_mixed_order(batched_by_length(list(map(len, tokens)), size)):
            batch = [tokens[row] for row in rows]
            losses: Sequence[Loss | None] = [None] * len(rows)
            if references or settings.beams == 1 or settings.choose == "likeliest":
                cache = network.read(batch)
            if references:
                losses = self._score(cache, [targets[row] for row in rows])
            if settings.choose == "likeliest":
                found = decoding.likeliest(network, cache, batch, settings)
            elif settings.beams == 1:
                found = decoding.sample(
                    network, cache, batch, settings, [seeds[row] for row in rows]
                )
            else:
                found = decoding.beam_search(network, batch, settings)
            answers.update(zip(rows, map(Answer, found, losses), strict=True))
            if progress:
                progress.advance(len(rows))
        return [answers[row] for row in range(len(prompts))]

    @within_gpu_memory()
    def search(self, prompts: Sequence[Prompt], settings: SearchSettings) -> list[list[Generation]]:
        tokens = list(map(self.network.prompt_tokens, prompts))
        found: dict[int, list[Generation]] = {}
        for rows in batched_by_length(list(map(len, tokens)), self.batch_size):
            batch = pdbs.search(self.network, self._breaks, [tokens[row] for row in rows], settings)
            found.update(zip(rows, batch, strict=True))
        return [found[row] for row in range(len(prompts))]

    @within_gpu_memory()
    def guess(self, questions: Sequence[Question]) -> list[Guesses]:
        return self._guesser.guess(questions)

    def announce_statements(self, statements: Sequence[Statement]) -> None:
        """Say nothing, since local assessments cost only time."""

    @within_gpu_memory()
    def assess(self, statements: Sequence[Statement]) -> list[Assessment]:
        return self._assessor.assess(statements)

    def save(self, folder: Path) -> None:
        """Save the adapters if there are any, or else all weights and the tokenizer."""
        if self.low_rank:
            self.low_rank.save(folder)
            return
        self.network.model.save_pretrained(folder)
        self.network.tokenizer.save_pretrained(folder)

    @cached_property
    def _assessor(self) -> Assessor:
        if not isinstance(self.network, Causal):
            raise CkbcError(
                "An encoder-decoder model cannot verify. Name a causal one, such as "
                "HuggingFaceTB/SmolLM2-360M-Instruct."
            )
        return Assessor(self.network)

    @cached_property
    def _guesser(self) -> Guesser:
        return Guesser(self.network, self.batch_size)

    @cached_property
    def _breaks(self) -> pdbs.Breaks:
        head = self.network.model.get_output_embeddings()
        return pdbs.Breaks(self.network.tokenizer, head.out_features)

    def _encode(
        self, prompts: Sequence[Prompt], objects: Sequence[Sequence[str]]
    ) -> tuple[list[Tokens], list[list[Tokens]]]:
        encoded = [self.network.encode(*pair) for pair in zip(prompts, objects, strict=True)]
        return [prompt for prompt, _ in encoded], [targets for _, targets in encoded]

    def _score(self, cache: PromptCache, targets: Sequence[Sequence[Tokens]]) -> list[Loss]:
        """Return the summed loss of each cached prompt's targets. The cache is unchanged."""
        network = self.network
        pairs = [(row, target) for row, row_targets in enumerate(targets) for target in row_targets]
        pending = cache.pending.tolist()
        nats = torch.zeros(len(targets), dtype=torch.float64)
        for chunk in batched_by_length([len(target) for _, target in pairs], self.batch_size):
            chosen = [pairs[number] for number in chunk]
            rows = torch.tensor([row for row, _ in chosen])
            batch = pad([[pending[row], *target[:-1]] for row, target in chosen], network.pad_id)
            logits = network.feed(cache.branch(rows), batch, batch.mask)
            labels = network.to_device(
                torch.tensor([token for _, target in chosen for token in target])
            )
            losses = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
            nats.index_add_(0, rows.repeat_interleave(batch.mask.sum(1)), losses.cpu().double())
        return [
            Loss(total, sum(map(len, row_targets)))
            for total, row_targets in zip(nats.tolist(), targets, strict=True)
        ]


def trainable(model: LanguageModel) -> LocalModel:
    """Return the model as a local one, or refuse a server's."""
    if not isinstance(model, LocalModel):
        raise CkbcError("A server's model cannot be trained. Name a local one.")
    return model
