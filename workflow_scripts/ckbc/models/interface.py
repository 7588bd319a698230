"""What the pipeline may ask of a language model: text goes in, and texts and numbers come out.

A back end is a class with the members of `LanguageModel`. How it batches and caches is its own
affair, and changes no result beyond rounding.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from ckbc.config.settings import DecodingSettings, SearchSettings
from ckbc.models.statements import Assessment, Statement
from ckbc.progress import Progress

_INSTRUCTION = (
    "Complete each statement so that it is true. Reply with the missing last words alone, in the "
    "style of the earlier replies, and with nothing else."
)


class Prompt(NamedTuple):
    """An input in two parts. Each kind of model has its own separator to put between them."""

    context: str
    """May be empty."""
    query: str
    turns: tuple[str, ...] = ()
    """The input for a chat model: each case's opening and object, then the query's opening."""

    @property
    def asked(self) -> str:
        """Return the query alone, as a chat model gets it."""
        return self.turns[-1] if self.turns else self.query

    def text(self) -> str:
        """Return the prompt as text for a causal model, whose separator is a line break."""
        return "\n".join(filter(None, (self.context, self.query)))

    def messages(self) -> list[dict[str, str]]:
        """Return chat turns. The first has the instruction: some models refuse a system role."""
        first, *others = self.turns or [self.query]
        return [
            {"role": "assistant" if place % 2 else "user", "content": text}
            for place, text in enumerate([f"{_INSTRUCTION}\n\n{first}", *others])
        ]


class Generation(NamedTuple):
    text: str
    score: float | None
    """The mean log-probability of its tokens, the closing one included. A server may give none."""
    cut_off: bool = False
    """It reached the token limit before it ended."""


class Loss(NamedTuple):
    """The negative log-probability of some texts, and their length."""

    nats: float
    tokens: int


class Answer(NamedTuple):
    generations: Counter[Generation]
    """Samples, with how often each was drawn. What a search found comes best first."""
    reference_loss: Loss | None


LIST_MARK = ";"
"""Stands between the objects of one answer."""


class Question(NamedTuple):
    """A prompt whose answer is the content of one cell."""

    prompt: Prompt
    width: int
    """How many objects to look for."""
    values: tuple[str, ...] = ()
    """Objects to score, however unlikely they are."""
    takes_list: bool = False


class Guesses(NamedTuple):
    """What a model would answer to a `Question`. Both are empty if a server gave no answer."""

    first: dict[str, float]
    """For each object, the probability that the answer starts with it. "" is an empty answer."""
    listed: dict[str, float]
    """The objects of its whole list, in order, each with the probability of its being named."""


class LanguageModel(Protocol):
    @property
    def precision(self) -> str | None:
        """Return the type of the model's weights, if that is known."""

    @property
    def max_prompt_tokens(self) -> int:
        """Return the length of the longest prompt that leaves room for an object."""

    @property
    def max_tokens(self) -> int:
        """Return the length of the longest text: for a causal model, prompt and object together."""

    def count_tokens(self, prompt: Prompt) -> int: ...

    def score(self, prompts: Sequence[Prompt], objects: Sequence[Sequence[str]]) -> list[Loss]:
        """Return, for each prompt, the summed loss of its objects."""

    def announce(
        self, asked: Iterable[tuple[Prompt, str]], settings: DecodingSettings | SearchSettings
    ) -> None:
        """Say what these prompts, each with its seed, will cost, if that is more than time."""

    def generate(
        self,
        prompts: Sequence[Prompt],
        settings: DecodingSettings,
        seeds: Sequence[str],
        references: Sequence[Sequence[str]] | None = None,
        progress: Progress | None = None,
    ) -> list[Answer]:
        """Continue each prompt, sampling with that prompt's seed.

        `references` are scored as by `score`, which here saves reading the prompts again. A server
        leaves them unscored.
        """

    def search(self, prompts: Sequence[Prompt], settings: SearchSettings) -> list[list[Generation]]:
        """Return many different continuations of each prompt, each up to its first break."""

    def guess(self, questions: Sequence[Question]) -> list[Guesses]:
        """Answer each question. Those whose prompts have the same context cost less together."""

    def announce_statements(self, statements: Sequence[Statement]) -> None:
        """Say what assessing these statements will cost, if that is more than time."""

    def assess(self, statements: Sequence[Statement]) -> list[Assessment]:
        """Return, for each statement, the features that indicate whether it is true."""
