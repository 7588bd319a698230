"""Telling which of a cell's objects only say another again, as "brinjal" does "eggplant"."""

from collections.abc import Sequence

from ckbc.models.interface import Prompt, Question
from ckbc.pipeline.filling.asking import Ask

_HEADING = "Do the two words name the very same thing?"
# Model-written, from no one domain.
_EXAMPLES = (
    ("sofa", "couch", "same"),
    ("oak", "pine", "different"),
    ("Spain", "Portugal", "different"),
    ("zucchini", "courgette", "same"),
    ("writer", "poet", "different"),
    ("UK", "Britain", "same"),
    ("frog", "toad", "different"),
    ("lorry", "truck", "same"),
    ("iron", "steel", "different"),
)
_LEAST_CHANCE = 0.6


def synonyms_among(pairs: Sequence[tuple[str, str]], ask: Ask) -> set[tuple[str, str]]:
    """Return the pairs that the model takes for two names of one thing."""
    examples = [(f"{first} | {second}:", verdict) for first, second, verdict in _EXAMPLES]
    context = "\n".join([_HEADING, *map(" ".join, examples)])
    first_turn, *turns = (text for example in examples for text in example)
    questions = [
        Question(Prompt(context, asked, (f"{_HEADING}\n{first_turn}", *turns, asked)), 1)
        for asked in (f"{first} | {second}:" for first, second in pairs)
    ]
    answers = zip(pairs, ask(questions), strict=True)
    return {pair for pair, guesses in answers if guesses.first.get("same", 0) >= _LEAST_CHANCE}
