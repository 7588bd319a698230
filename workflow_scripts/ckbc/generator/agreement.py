"""Choosing among samples by their agreement: minimum Bayes risk, with BLEU-2 as the gain."""

from collections import Counter
from collections.abc import Mapping

from ckbc.bleu import bleu2
from ckbc.generator.decoding import Generation


def most_agreed(samples: Mapping[Generation, int]) -> Generation:
    """The sample that scores best if each of the others in turn is the true object."""
    counts: Counter[str] = Counter()
    for generation, count in samples.items():
        counts[generation.text] += count
    words = {text: set(text.split()) for text in counts}
    agreement = {
        text: sum(
            (count - (other == text)) * bleu2(text, [other])
            for other, count in counts.items()
            if words[text] & words[other]
        )
        for text in counts
    }
    return max(samples, key=lambda one: (agreement[one.text], counts[one.text], one.score))
