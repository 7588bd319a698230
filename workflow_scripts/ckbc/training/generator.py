"""What a generator is trained on: the object, given the query and its cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch

from ckbc.kb.triples import Query, Triple, distinct_queries, objects_by_query
from ckbc.models.interface import Prompt
from ckbc.models.local.batches import Tokens, micro_batches
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import Network
from ckbc.retrieval.cases import Case
from ckbc.retrieval.learned import LearnedCases
from ckbc.retrieval.sources import CaseSource, MaskedCases, StoredCases


@dataclass
class CompletionObjective:
    """An `Objective`: the mean loss per token of the objects."""

    model: LocalModel
    prompt_for: Callable[[Query, Sequence[Case]], Prompt]
    train: Sequence[Triple]
    dev: Sequence[Triple]
    source: CaseSource
    mask_probability: float
    seed: int

    def __post_init__(self) -> None:
        self.module: torch.nn.Module = self.model.network.model
        self.example_count = len(self.train)
        # Refuse what does not fit now, and not hours into the training. A token has at least a
        # byte, so only long texts can fail.
        for triple in (*self.train, *self.dev):
            if len(f"{triple.subject} {triple.object}".encode()) > self.model.max_tokens // 8:
                self._encode(triple, self.source.cases(triple.query))

    def losses(self, rows: Sequence[int], epoch: int) -> Iterator[torch.Tensor]:
        triples, shown = self._draw(self.source, rows, epoch)
        prompts, targets = zip(*map(self._encode, triples, shown), strict=True)
        network = self.model.network
        for part in micro_batches(list(map(len, prompts)), network.model.device):
            wanted = [targets[place] for place in part]
            share = sum(map(len, wanted)) / sum(map(len, targets))
            yield (share * token_losses(network, [prompts[place] for place in part], wanted).mean())

    def dev_loss(self) -> float:
        return self._dev_loss_with(self.source)

    def _dev_loss_with(self, source: CaseSource) -> float:
        objects = objects_by_query(self.dev)
        prompts = [self.prompt_for(query, source.cases(query)) for query in objects]
        losses = self.model.score(prompts, list(objects.values()))
        return sum(loss.nats for loss in losses) / sum(loss.tokens for loss in losses)

    def _draw(
        self, source: CaseSource, rows: Sequence[int], epoch: int
    ) -> tuple[list[Triple], list[Sequence[Case]]]:
        """Return the batch's triples, and the cases that this epoch's random mask leaves each."""
        masked = MaskedCases(source, self.mask_probability, self.seed)
        cases = [masked.cases(self.train[row].query, draw=f"{epoch} {row}") for row in rows]
        return [self.train[row] for row in rows], cases

    def _encode(self, triple: Triple, cases: Sequence[Case]) -> tuple[Tokens, Tokens]:
        prompt = self.prompt_for(triple.query, cases)
        tokens, [target] = self.model.network.encode(prompt, [triple.object])
        return tokens, target


@dataclass
class MarginalObjective(CompletionObjective):
    """Trains the retriever too. The loss is -log of the sum over sets s of p(s|x) p(y|s,x)."""

    source: LearnedCases

    def __post_init__(self) -> None:
        super().__post_init__()
        self.module = torch.nn.ModuleDict({"generator": self.module, "retriever": self.source})

    def losses(self, rows: Sequence[int], epoch: int) -> Iterator[torch.Tensor]:
        retriever, network = self.source, self.model.network
        size, queries = retriever.settings.count, [self.train[row].query for row in rows]
        ranked = retriever.nearest(queries, size * retriever.learning.sets)
        triples, shown = self._draw(StoredCases(ranked), rows, epoch)
        # For each triple, a prompt and a target for each of its sets.
        examples = []
        for triple, cases in zip(triples, shown, strict=True):
            sets = [cases[at : at + size] for at in range(0, len(cases), size)] or [()]
            examples.append([self._encode(triple, case_set) for case_set in sets])
        tokens = sum(len(pairs[0][1]) for pairs in examples)
        lengths = [len(pairs) * max(len(prompt) for prompt, _ in pairs) for pairs in examples]
        for part in micro_batches(lengths, network.model.device):
            scores = retriever.scores({queries[at]: ranked[queries[at]] for at in part})
            prompts, targets = zip(*(pair for at in part for pair in examples[at]), strict=True)
            by_target = token_losses(network, prompts, targets).split(list(map(len, targets)))
            nats = torch.stack([losses.sum() for losses in by_target])
            likelihoods = [
                (
                    set_log_probabilities(scores[queries[at]][: len(shown[at])], size) - set_nats
                ).logsumexp(0)
                for at, set_nats in zip(
                    part, nats.split([len(examples[at]) for at in part]), strict=True
                )
            ]
            yield -torch.stack(likelihoods).sum() / tokens

    def dev_loss(self) -> float:
        """Return the dev loss as at test time: with a fresh index, and the top set alone."""
        self.source.refresh()
        queries, count = distinct_queries(self.dev), self.source.settings.count
        return self._dev_loss_with(StoredCases(self.source.nearest(queries, count)))


def token_losses(
    network: Network, prompts: Sequence[Tokens], targets: Sequence[Tokens]
) -> torch.Tensor:
    """Return the loss of each token of each target, in one flat tensor."""
    labels = network.to_device(torch.tensor([token for target in targets for token in target]))
    logits = network.target_logits(prompts, targets).float()
    return torch.nn.functional.cross_entropy(logits, labels, reduction="none")


def set_log_probabilities(scores: torch.Tensor, size: int) -> torch.Tensor:
    """Return log p(s|x): the softmax of the sets' masses, each its cases' summed probability."""
    if not len(scores):
        return scores.new_zeros(1)
    return torch.stack([chances.sum() for chances in scores.softmax(0).split(size)]).log_softmax(0)
