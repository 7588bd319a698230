"""The words for a comparison and for a finding, and the rules that choose them.

With one seed an interval covers the test subjects, and not the training. So such a comparison only
leans one way, and is ignored in a finding that has comparisons on several seeds.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ckbc.evaluation.intervals import Interval
from ckbc.report.words import join_words

NOT_MEASURED = "not measured"
MEANINGS = {
    "holds": "on several seeds, every 95% interval supports the claim",
    "partly holds": (
        "on several seeds, some intervals support the claim, over three times as many as oppose it"
    ),
    "mixed": "on several seeds, each side has at least a quarter of the intervals that exclude 0",
    "partly reversed": (
        "on several seeds, some intervals oppose the claim, over three times as many as support it"
    ),
    "reversed": "on several seeds, every interval opposes the claim",
    "undecided": "the intervals include 0, so these runs cannot tell",
    "leans for": "one seed supports the claim, and another training could turn that round",
    "leans against": "one seed opposes the claim, and another training could turn that round",
    "leans both ways": (
        "on one seed, each side has at least a quarter of the intervals that exclude 0"
    ),
    "reached": "our one run has at least the paper's figure",
    "not reached": "our one run stays below the paper's figure; its settings can be the cause",
}
VERBS = {
    "holds": ("holds", "hold"),
    "partly holds": ("partly holds", "partly hold"),
    **{
        word: (f"is {word}", f"are {word}")
        for word in ("mixed", "partly reversed", "reversed", "reached", "not reached")
    },
    "leans for": ("leans for it", "lean for it"),
    "leans against": ("leans against it", "lean against it"),
    "leans both ways": ("leans both ways", "lean both ways"),
    "undecided": ("is undecided", "are undecided"),
}
"""Each verdict in a sentence, in the singular and the plural."""


class Summary(NamedTuple):
    """A finding over all of its comparisons."""

    name: str
    text: str
    meaning: str
    verdict: str
    evidence: str
    block: str = ""
    """The name of the table's block that has its comparisons, if any."""
    basis: str = ""
    """The seeds and the runs that decide the verdict."""


def verdict(interval: Interval, seeds: int, lower_is_better: bool = False) -> str:
    """Return the word for one comparison."""
    if interval.low <= 0 <= interval.high:
        return "undecided"
    if (interval.high < 0) == lower_is_better:
        return "holds" if seeds > 1 else "leans for"
    return "reversed" if seeds > 1 else "leans against"


def overall(verdicts: Collection[str]) -> str:
    """Return the word for comparisons that all have several seeds, or all have one."""
    counts = Counter(verdicts)
    if len(counts) == 1:
        return next(iter(counts))
    leaning = counts["leans for"] + counts["leans against"]
    pro, contra = ("leans for", "leans against") if leaning else ("holds", "reversed")
    if counts[pro] <= 3 * counts[contra] and counts[contra] <= 3 * counts[pro]:
        return "leans both ways" if leaning else "mixed"
    word = max(pro, contra, key=counts.__getitem__)
    return word if leaning else f"partly {word}"


def tally(verdicts: Iterable[str]) -> str:
    """Count the comparisons, as in "3 comparisons hold and 1 is undecided"."""
    counts = Counter(verdicts)
    parts = [[str(n), verbs[n > 1]] for word, verbs in VERBS.items() if (n := counts[word])]
    parts[0].insert(1, "comparison" if parts[0][0] == "1" else "comparisons")
    return join_words(map(" ".join, parts))


def explained(verdicts: Collection[str]) -> list[str]:
    """Return a sentence that explains each of these verdicts."""
    return [f"{word.capitalize()}: {text}." for word, text in MEANINGS.items() if word in verdicts]
