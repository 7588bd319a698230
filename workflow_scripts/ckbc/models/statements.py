"""What a language model is asked about a statement, and what comes back.

It is read twice. After worked examples, the model is asked whether it is true. And after true
statements of its own kind, the model gives the probability of its object. The two err differently.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Raise it with any change to these texts or to what is read from them: cached results depend on it.
WORDING_VERSION = 1
YES, NO = "Yes", "No"
STOP, QUESTION = ".", " True?"
_INSTRUCTION = "Say whether each statement is true in general, makes sense, and says something."
_FACTS = "Facts that are true in general:"
# Model-written, from no one domain, with the kinds of error that generators make.
WORKED_EXAMPLES = (
    ("A kettle is used for boiling water", True),
    ("Penguin can fly", False),
    ("You are likely to find pillow in or at bed", True),
    ("Bread is made of bread", False),
    ("Jo misses the bus. As a result, Jo is late for work", True),
    ("Hammer is a kind of thing that", False),
    ("Jo buys a newspaper. As a result, Jo is hungry", False),
    ("The capital of Norway is Oslo", True),
    ("Rain can lead to umbrella", False),
    ("In order to write a letter, you need paper", True),
    ("Jo sings a song, because Jo sings", False),
    ("The active ingredient of aspirin is caffeine", False),
)


class Statement(NamedTuple):
    facts: tuple[str, ...]
    """True sentences of the same relation, about other subjects. May be empty."""
    opening: str
    """The sentence up to its object."""
    object: str

    @property
    def sentence(self) -> str:
        return f"{self.opening} {self.object}"


class Assessment(NamedTuple):
    margin: float
    """The log-odds of "Yes" against "No". NaN if a server gave no usable reply."""
    likelihood: float | None = None
    """The mean log-probability of the object's tokens and the full stop. A server gives none."""
    state: np.ndarray | None = None
    """The hidden state at the full stop, two thirds of the way up. A server gives none."""


def before_question(examples: Sequence[tuple[str, bool]] = WORKED_EXAMPLES) -> str:
    """Return the instruction and worked examples that precede the question."""
    lines = (f"{text}{STOP}{QUESTION} {YES if true else NO}\n" for text, true in examples)
    return f"{_INSTRUCTION}\n\n{''.join(lines)}"


def before_object(facts: Sequence[str]) -> str:
    """Return the list of true facts that precedes the statement whose object is scored."""
    facts = facts or [text for text, true in WORKED_EXAMPLES if true]
    return "".join([f"{_FACTS}\n", *(f"{text}{STOP}\n" for text in facts)])


def question_in_turns(statement: Statement) -> list[dict[str, str]]:
    """Return the question about a statement as messages for a server's chat route."""
    turns = [
        text
        for sentence, true in WORKED_EXAMPLES
        for text in (f"{sentence}{STOP}{QUESTION}", YES if true else NO)
    ]
    turns[0] = f"{_INSTRUCTION} Reply with {YES} or {NO} alone.\n\n{turns[0]}"
    return [
        {"role": "assistant" if place % 2 else "user", "content": text}
        for place, text in enumerate([*turns, f"{statement.sentence}{STOP}{QUESTION}"])
    ]
