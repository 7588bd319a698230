"""What a harvester is tuned on: the objects in passages of several sentences."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch

from ckbc.kb.triples import Triple
from ckbc.models.local.batches import Tokens, batched_by_length, micro_batches, pad
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import Causal

Spans = list[tuple[int, int]]


class Example(NamedTuple):
    tokens: Tokens
    in_loss: list[bool]


class PassageObjective:
    """An `Objective`: the mean loss per token of the objects and the marks after them.

    `passage_for` gives a triple's text for some draw, and where each object stands in it, the
    triple's own last. The dev loss counts only that one, since the others are training data.
    """

    def __init__(
        self,
        model: LocalModel,
        passage_for: Callable[[Triple, str], tuple[str, Spans]],
        train: Sequence[Triple],
        dev: Sequence[Triple],
    ) -> None:
        network = model.network
        assert isinstance(network, Causal)
        # Beside a prefix, the model stays frozen and in evaluation mode.
        self.module: torch.nn.Module = network.prefix.module if network.prefix else network.model
        self.example_count = len(train)
        self._network, self._batch_size = network, model.batch_size
        self._passage_for, self._train = passage_for, train
        passages = (passage_for(triple, "dev") for triple in dev)
        self._dev = [self.encode(text, spans[-1:]) for text, spans in passages]

    def losses(self, rows: Sequence[int], epoch: int) -> Iterator[torch.Tensor]:
        passages = (self._passage_for(self._train[row], f"{epoch} {row}") for row in rows)
        batch = [self.encode(text, spans) for text, spans in passages]
        lengths = [len(example.tokens) for example in batch]
        for part in micro_batches(lengths, self._network.model.device):
            yield self._nats([batch[place] for place in part]) / _tokens_in_loss(batch)

    @torch.inference_mode()
    def dev_loss(self) -> float:
        lengths = [len(example.tokens) for example in self._dev]
        batches = batched_by_length(lengths, self._batch_size)
        nats = sum(self._nats([self._dev[row] for row in rows]).item() for rows in batches)
        return nats / _tokens_in_loss(self._dev)

    def encode(self, text: str, spans: Spans) -> Example:
        """Tokenise a passage. The loss is on tokens that touch a span and the added end token."""
        encoded = self._network.tokenizer(
            text, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )
        in_loss = [
            any(start < last and first < end for first, last in spans)
            for start, end in encoded["offset_mapping"]
        ]
        return Example([*encoded["input_ids"], self._network.eos_id], [*in_loss, True])

    def _nats(self, examples: Sequence[Example]) -> torch.Tensor:
        network = self._network
        batch = pad([example.tokens[:-1] for example in examples], network.pad_id)
        labels = pad([example.tokens[1:] for example in examples], network.pad_id).tokens
        in_loss = pad(
            [list(map(int, example.in_loss[1:])) for example in examples], 0
        ).tokens.bool()
        logits = network.feed(network.new_cache(batch.tokens[:, 0]), batch, in_loss)
        return torch.nn.functional.cross_entropy(
            logits.float(), network.to_device(labels[in_loss]), reduction="sum"
        )


def _tokens_in_loss(examples: Sequence[Example]) -> int:
    return sum(sum(example.in_loss[1:]) for example in examples)
