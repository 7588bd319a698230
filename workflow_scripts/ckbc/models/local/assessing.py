"""Reading many short statements behind a shared opening.

The opening is read once. What follows is packed into one row as a tree, in which statements that
start alike share their first tokens, and a mask hides the branches from one another.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import nn

from ckbc.errors import CkbcError, excerpt
from ckbc.models import statements as wording
from ckbc.models.local.batches import Padded, Tokens, as_tree, pad, tree_batches
from ckbc.models.local.networks import Causal, PromptCache
from ckbc.models.statements import Assessment, Statement

_TOKENS_PER_PASS = 384
_PROBED_DEPTH = 2 / 3


class Assessor:
    def __init__(self, network: Causal) -> None:
        self._network = network
        layers = max(
            (module for module in network.model.modules() if isinstance(module, nn.ModuleList)),
            key=len,
        )
        self._probed = layers[round(len(layers) * _PROBED_DEPTH) - 1]
        self._read = lru_cache(maxsize=3)(self._read_opening)
        self._stop, self._question = map(network.plain_tokens, (wording.STOP, wording.QUESTION))
        # Some tokenizers join a full stop to the line break after it, as the facts have.
        word = network.plain_tokens("word")
        self._line_end = network.plain_tokens(f"word{wording.STOP}\nThe")[len(word)]
        yes, no = (network.plain_tokens(f" {word}") for word in (wording.YES, wording.NO))
        # Some tokenizers give the space a token of its own, which then belongs to the question.
        shared = int(yes[0] == no[0])
        self._question += yes[:shared]
        self._yes, self._no = yes[shared], no[shared]

    @torch.inference_mode()
    def assess(self, statements: Sequence[Statement]) -> list[Assessment]:
        objects = [self._network.plain_tokens(f" {statement.object}") for statement in statements]
        sentences = [
            self._network.plain_tokens(statement.opening) + object_tokens
            for statement, object_tokens in zip(statements, objects, strict=True)
        ]
        for statement, tokens in zip(statements, sentences, strict=True):
            self._check_length(statement, tokens)

        opening = self._fit_opening(wording.before_question, wording.WORKED_EXAMPLES)
        asked = [tokens + self._stop + self._question for tokens in sentences]
        margins, states = {}, {}
        for row, logits, hidden in self._continue(opening, asked, [1] * len(asked)):
            margins[row] = float(logits[0, self._yes] - logits[0, self._no])
            states[row] = hidden[-len(self._question) - 1].float().cpu().numpy()

        likelihoods, by_facts = {}, defaultdict(list)
        for row, statement in enumerate(statements):
            by_facts[statement.facts].append(row)
        for facts, rows in by_facts.items():
            opening = self._fit_opening(wording.before_object, facts)
            texts = [sentences[row] for row in rows]
            counts = [len(objects[row]) + 1 for row in rows]
            for place, logits, _ in self._continue(opening, texts, counts):
                targets = torch.tensor(
                    [*objects[rows[place]], self._line_end], device=logits.device
                )
                likelihoods[rows[place]] = -float(nn.functional.cross_entropy(logits, targets))
        return [
            Assessment(margins[row], likelihoods[row], states[row]) for row in range(len(asked))
        ]

    def _check_length(self, statement: Statement, tokens: Tokens) -> None:
        room = self._network.positions // 2 - len(self._stop + self._question)
        if len(tokens) > room:
            raise CkbcError(
                f"The sentence {excerpt(statement.sentence)} takes {len(tokens):,} tokens, and the "
                f"model has room for {room:,}. Shorten it, and run again: the work so far is kept."
            )

    def _fit_opening(
        self, text_of: Callable[[Any], str], examples: Sequence[Any]
    ) -> tuple[int, ...]:
        """Return an opening with as many examples as fit in half of the model's positions."""
        room = self._network.positions // 2
        for count in range(len(examples), -1, -1):
            if len(tokens := self._network.text_tokens(text_of(examples[:count]))) <= room:
                break
        return tuple(tokens[:room])

    def _read_opening(self, tokens: tuple[int, ...]) -> PromptCache:
        return self._network.read([[*tokens, self._network.pad_id]])  # The last is not read.

    def _continue(
        self, opening: tuple[int, ...], texts: Sequence[Tokens], counts: Sequence[int]
    ) -> Iterator[tuple[int, torch.Tensor, torch.Tensor]]:
        """Yield each text's number, the logits after its last `count` tokens, and the probed
        layer's states at all of its tokens. The texts come in any order."""
        network, cache = self._network, self._read(opening)
        feed = self._feed_as_tree if network.plain_attention else self._feed_as_rows
        for rows in tree_batches(texts, _TOKENS_PER_PASS):
            outputs: list[torch.Tensor] = []
            with self._probed.register_forward_hook(lambda *call, to=outputs: to.append(call[2])):
                logits, paths, places = feed(
                    cache, [texts[row] for row in rows], [counts[row] for row in rows]
                )
            hidden = (outputs[0][0] if isinstance(outputs[0], tuple) else outputs[0]).flatten(0, 1)
            for row, path in zip(rows, paths, strict=True):
                yield row, logits[places[path[-counts[row] :]]], hidden[path]

    def _feed_as_tree(
        self, cache: PromptCache, texts: Sequence[Tokens], counts: Sequence[int]
    ) -> tuple[torch.Tensor, list[list[int]], torch.Tensor]:
        """Return the logits, each text's positions in the batch, and each position's logit row."""
        tokens, paths, ancestors = as_tree(texts)
        visible = torch.cat([cache.mask.expand(len(tokens), -1), ancestors], dim=1)
        batch = Padded(tokens[None], torch.ones_like(tokens, dtype=torch.bool)[None])
        wanted = _ends_mask(paths, counts, batch)
        branch = cache.branch(torch.tensor([0]))
        logits = self._network.feed_apart(branch, batch, visible[None], wanted)
        return logits, paths, wanted.flatten().cumsum(0) - 1

    def _feed_as_rows(
        self, cache: PromptCache, texts: Sequence[Tokens], counts: Sequence[int]
    ) -> tuple[torch.Tensor, list[list[int]], torch.Tensor]:
        """Do as `_feed_as_tree` with a row for each text, for a model that can't take our mask."""
        batch = pad(texts, self._network.pad_id)
        width = batch.mask.shape[1]
        paths = [[row * width + at for at in range(len(text))] for row, text in enumerate(texts)]
        wanted = _ends_mask(paths, counts, batch)
        branch = cache.branch(torch.zeros(len(texts), dtype=torch.long))
        return self._network.feed(branch, batch, wanted), paths, wanted.flatten().cumsum(0) - 1


def _ends_mask(paths: Sequence[list[int]], counts: Sequence[int], batch: Padded) -> torch.Tensor:
    wanted = torch.zeros_like(batch.mask)
    positions = [at for path, count in zip(paths, counts, strict=True) for at in path[-count:]]
    wanted.view(-1)[positions] = True
    return wanted
