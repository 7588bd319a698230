"""What raters are asked and what they answer: two systems' objects for one query."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from ckbc.files import digest, read_versioned
from ckbc.kb.sampling import shuffled
from ckbc.kb.triples import Query

FORMAT_VERSION = 1

Grade = Annotated[int, Field(ge=1, le=5)]


class Task(BaseModel):
    comparison: str
    """The dataset and sample size."""
    subject: str
    relation: str
    phrase: str | None = None
    objects: tuple[str, str]
    """In the order shown, as A and B."""
    systems: tuple[str, str]
    """In the same order. Never sent to the browser."""

    @property
    def id(self) -> str:
        """Hash the rated words, so a rating cannot pass to others. This reveals no system."""
        return digest(self.comparison, self.subject, self.relation, self.objects)

    @property
    def is_tie(self) -> bool:
        """Return whether both systems wrote the same: one sentence to rate, and no winner."""
        return self.objects[0] == self.objects[1]


class Tasks(BaseModel):
    format_version: int = FORMAT_VERSION
    tasks: list[Task]


class Answers(BaseModel):
    validness_a: Grade
    informativeness_a: Grade
    validness_b: Grade
    informativeness_b: Grade
    preferred: Literal["a", "same", "b"]

    def score(self, metric: str, side: int) -> float:
        """Return the score of the object shown first (side 0) or second (side 1)."""
        if metric == "preference":
            return 0.5 if self.preferred == "same" else float(self.preferred == "ab"[side])
        return getattr(self, f"{metric}_{'ab'[side]}")


Ratings = Mapping[tuple[str, str], Answers]
"""By rater and task id."""


def draw_tasks(
    comparison: str,
    systems: Mapping[str, Mapping[Query, str]],
    phrases: Mapping[str, str],
    count: int,
    seed: int,
) -> Iterator[Task]:
    """Draw `count` tasks for two systems. A larger `count` adds tasks, and changes none."""
    one, other = systems
    queries = sorted(systems[one].keys() & systems[other].keys())
    for row in shuffled(len(queries), f"{seed} rated queries")[:count]:
        query = queries[row]
        swap = int(digest(seed, comparison, query), 16) % 2
        first, second = (other, one) if swap else (one, other)
        yield Task(
            comparison=comparison,
            subject=query.subject,
            relation=query.relation,
            phrase=phrases.get(query.relation),
            objects=(systems[first][query], systems[second][query]),
            systems=(first, second),
        )


def read_tasks(path: Path) -> list[Task]:
    return read_versioned(path, Tasks, FORMAT_VERSION).tasks
