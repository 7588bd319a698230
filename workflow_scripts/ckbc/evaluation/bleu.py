"""The paper's BLEU-2: a metric, and the measure by which samples agree."""

from collections.abc import Sequence

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu


def bleu2(generation: str, references: Sequence[str]) -> float:
    """Return the paper's sentence BLEU, from 0 to 100. An exact one-word match gets only 31.62."""
    return 100.0 * sentence_bleu(
        [reference.split() for reference in references],
        generation.split(),
        weights=(0.5, 0.5),
        smoothing_function=SmoothingFunction().method1,
    )
