"""Training the critic, setting its threshold, and measuring how far it can be trusted."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any, get_args

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from ckbc.config.settings import Corruption, CriticSettings
from ckbc.kb.corruptions import Corrupter
from ckbc.kb.sampling import sample_uniformly
from ckbc.kb.splits import Labels
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.models.critic import Critic
from ckbc.pretrained import Pretrained
from ckbc.resuming import WorkDir
from ckbc.training.loop import Trainer

Labelled = dict[Triple, bool]


def train_critic(
    encoder: Pretrained,
    wording: Wording,
    splits: Mapping[str, Sequence[Triple]],
    labels: Labels,
    settings: CriticSettings,
    device: str,
    workdir: WorkDir,
) -> tuple[Critic, dict[str, Any]]:
    """Train a critic, and set its threshold on labelled dev rows, or else on corrupted ones."""
    torch.manual_seed(settings.seed)
    critic = Critic(encoder.folder(), wording, device)
    objective = CriticObjective(critic, splits["train"], splits["dev"], settings)
    outcome = Trainer(objective, settings.training, settings.seed, workdir).run()
    triples, truths = zip(*(labels.get("dev") or objective.dev.items()), strict=True)
    critic.threshold = best_threshold(critic.logits(triples), truths)
    return critic, {
        "training": asdict(outcome) | {"triples": objective.example_count},
        "threshold": critic.threshold,
        **evaluate_critic(critic, splits, labels, settings),
    }


class CriticObjective:
    """An `Objective` for the training loop. An example is a true triple and a corruption of it."""

    def __init__(
        self,
        critic: Critic,
        train: Sequence[Triple],
        dev: Sequence[Triple],
        settings: CriticSettings,
    ) -> None:
        self.module: torch.nn.Module = critic
        self._critic, self._settings = critic, settings
        self._train = train[: settings.triples]
        self.example_count = len(self._train)
        self._corrupter = Corrupter(self._train, train)
        held_out = sample_uniformly(dev, settings.held_out_triples, settings.seed)
        self.dev = self._with_negatives(Corrupter(self._train, [*train, *dev]), held_out, "dev")

    def losses(self, rows: Sequence[int], epoch: int) -> Iterator[torch.Tensor]:
        triples = [self._train[row] for row in rows]
        batch = self._with_negatives(self._corrupter, triples, f"{epoch} {rows[0]}")
        yield _loss(self._critic(list(batch)), batch)

    def dev_loss(self) -> float:
        return _loss(self._critic.logits(list(self.dev)), self.dev).item()

    def _with_negatives(self, corrupter: Corrupter, true: Sequence[Triple], draw: str) -> Labelled:
        rng = random.Random(f"{self._settings.seed} {draw}")
        false = (corrupter.any_kind(triple, self._settings.negatives, rng) for triple in true)
        return dict.fromkeys(filter(None, false), False) | dict.fromkeys(true, True)


def _loss(logits: torch.Tensor, labelled: Labelled) -> torch.Tensor:
    return binary_cross_entropy_with_logits(logits, logits.new_tensor(list(labelled.values())))


def best_threshold(logits: torch.Tensor, truths: Sequence[bool]) -> float:
    """Return the most accurate threshold, half way between two logits. The higher wins a tie."""
    distinct = logits.unique().flip(0).double()
    cuts = torch.cat([distinct[:1] + 1, (distinct[1:] + distinct[:-1]) / 2, distinct[-1:] - 1])
    labels = torch.tensor(truths)
    return max(cuts.tolist(), key=lambda cut: int(((logits >= cut) == labels).sum()))


def evaluate_critic(
    critic: Critic,
    splits: Mapping[str, Sequence[Triple]],
    labels: Labels,
    settings: CriticSettings,
) -> dict[str, Any]:
    """Measure accuracy on labelled files, and acceptance of true and corrupted test triples."""
    accuracy = {}
    for split, rows in labels.items():
        triples, truths = zip(*rows, strict=True)
        accuracy[split] = _share(list(map(bool.__eq__, critic.accepts(triples), truths)))
    test, known = splits["test"], [*splits["train"], *splits["dev"]]
    true = sample_uniformly(test, settings.held_out_triples, settings.seed)
    corrupter, rng = Corrupter(test, known), random.Random(f"{settings.seed} test")
    accepted = {"true": _share(critic.accepts(true))}
    for kind in get_args(Corruption):
        if false := list(filter(None, (corrupter.of_kind(triple, kind, rng) for triple in true))):
            accepted[kind] = _share(critic.accepts(false))
    return {"accuracy": accuracy, "accepted": accepted}


def _share(flags: Sequence[bool]) -> dict[str, float]:
    return {"per_cent": 100 * fmean(flags), "count": sum(flags), "of": len(flags)}
