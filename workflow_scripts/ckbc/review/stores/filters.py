"""What a person may look for among candidates and decisions, as SQL conditions."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, FiniteFloat

from ckbc.kb.text import Spellings

DECIMALS_SHOWN = 2
EDITED = "(d.subject, coalesce(d.typed, d.object)) != (c.subject, c.object)"
"""Whether the decision `d` changed its candidate `c`."""
_KINDS = {
    "accepted": "d.verdict = 'accepted' AND d.bulk IS NULL",
    "edited": EDITED,
    "rejected": "d.verdict = 'rejected'",
    "bulk": "d.bulk IS NOT NULL",
}


class Condition(NamedTuple):
    sql: str
    values: list[Any]

    @classmethod
    def all_of(cls, conditions: Iterable["Condition"]) -> "Condition":
        listed = [cls("1", []), *conditions]
        values = [value for condition in listed for value in condition.values]
        return cls(" AND ".join(condition.sql for condition in listed), values)


class Filter(BaseModel):
    """A filter on candidates."""

    relation: str | None = None
    subject: str | None = None
    min_score: FiniteFloat | None = None
    max_score: FiniteFloat | None = None
    min_confidence: FiniteFloat | None = None
    max_confidence: FiniteFloat | None = None

    @property
    def is_set(self) -> bool:
        return any(getattr(self, name) is not None for name in Filter.model_fields)

    def on_candidates(self) -> list[Condition]:
        """Return the SQL conditions, except the subject's, which depends on the stored subjects."""
        found = [] if self.relation is None else [Condition("relation = ?", [self.relation])]
        for column in ("score", "confidence"):
            if (least := getattr(self, f"min_{column}")) is not None:
                found.append(Condition(f"{column} >= ?", [least - _rounding(least)]))
            if (most := getattr(self, f"max_{column}")) is not None:
                found.append(Condition(f"{column} <= ?", [most + _rounding(most)]))
        return found


def _rounding(bound: float) -> float:
    """Return the slack that lets a bound take in all values that the page shows as that bound."""
    return 0.5000001 * 10**-DECIMALS_SHOWN if round(bound, DECIMALS_SHOWN) == bound else 0


def matching_subjects(typed: str, subjects: Spellings) -> list[str]:
    """Return that very subject in any letter case, or else all that contain it."""
    return subjects.of(typed) or subjects.containing(typed)


class Search(BaseModel):
    """A search among decisions."""

    words: str = ""
    kind: Literal["accepted", "edited", "rejected", "bulk"] | None = None
    order: Literal["latest", "oldest"] = "latest"

    def on_decisions(self, frames: Mapping[str, tuple[str, str]]) -> list[Condition]:
        """Return the SQL conditions. `frames` has each relation's words before and after a subject.

        Each word must be in the sentence that is shown, or in the triple as it was proposed.
        """
        found = [Condition(_KINDS[self.kind], [])] if self.kind else []
        if self.words.strip():
            worded = "WHEN ? THEN ? || d.subject || ? " * len(frames)
            opening = f"CASE c.relation {worded} ELSE d.subject END" if frames else "d.subject"
            parts = [f"{opening} || coalesce(d.typed, d.object)", "c.subject", "c.relation"]
            text = " || ' ' || ".join([*parts, "c.object"])
            values = [value for name, frame in frames.items() for value in (name, *frame)]
            found.append(Condition(f"has_words({text}, ?)", [*values, self.words]))
        return found
