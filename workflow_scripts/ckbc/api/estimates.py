"""What the cost model needs to know of a loaded model and a user's triples."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from ckbc.devices import threads
from ckbc.experiments.cost import Cost, seconds_for
from ckbc.kb.triples import Triple
from ckbc.models.interface import LanguageModel, Prompt


def tokens_per_triple(model: LanguageModel, triples: Sequence[Triple]) -> float:
    some = triples[:: 1 + len(triples) // 200]
    return fmean(model.count_tokens(Prompt("", " ".join(triple))) for triple in some)


def seconds_on(device: str, jobs: Iterable[Cost]) -> float:
    return seconds_for(jobs, device != "cpu", threads())
