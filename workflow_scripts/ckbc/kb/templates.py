"""Relations in words: as a phrase, and as a sentence that ends in the object."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ckbc.errors import CkbcError, suggest
from ckbc.files import check_version

if TYPE_CHECKING:
    import pyarrow as pa

_NOTE_KEY, _NOTE_VERSION = b"ckbc", 1
_OPEN_END = re.compile(
    "an?|about|after|against|as|at|before|by|for|from|into|in|near|o[fn]|than|to|with"
)
_VERB = re.compile(
    "is|are|was|were|can|cannot|could|may|must|should|will|does|has|have|had|(affect|attack|become"
    "|carrie|cause|contain|cost|cover|create|cure|dislike|drink|eat|feel|give|hold|hunt|include"
    "|like|look|make|mean|measure|need|own|play|prevent|produce|provide|require|resemble|smell"
    "|speak|support|take|taste|treat|use|want|wear|weigh)s"
)

ATOMIC_PHRASES = {
    "oEffect": "Others then",
    "oReact": "As a result, others feel",
    "oWant": "As a result, others want",
    "xAttr": "This person is seen as",
    "xEffect": "This person then",
    "xIntent": "Because this person wanted",
    "xNeed": "Before, this person needed",
    "xReact": "As a result, this person feels",
    "xWant": "As a result, this person wants",
}
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")
TEMPLATES = {
    # ConceptNet
    "Antonym": "{subject} is the opposite of {object}",
    "AtLocation": "You are likely to find {subject} in or at {object}",
    "CapableOf": "{subject} can {object}",
    "Causes": "{subject} can lead to {object}",
    "CausesDesire": "{subject} makes you want to {object}",
    "CreatedBy": "{subject} is created by {object}",
    "DefinedAs": "{subject} is defined as {object}",
    "DerivedFrom": "The word {subject} is derived from {object}",
    "DesireOf": "{subject} has a wish for {object}",
    "Desires": "{subject} wants {object}",
    "DistinctFrom": "{subject} is not the same as {object}",
    "Entails": "{subject} entails {object}",
    "EtymologicallyDerivedFrom": "The word {subject} goes back to {object}",
    "EtymologicallyRelatedTo": "The word {subject} shares its origin with {object}",
    "ExternalURL": "{subject} is described at {object}",
    "FormOf": "{subject} is a form of the word {object}",
    "HasA": "{subject} has {object}",
    "HasContext": "The word {subject} is used in the context of {object}",
    "HasFirstSubevent": "When you {subject}, the first thing you do is {object}",
    "HasLastSubevent": "When you {subject}, the last thing you do is {object}",
    "HasPainCharacter": "The pain of {subject} feels {object}",
    "HasPainIntensity": "In strength, the pain of {subject} is {object}",
    "HasPrerequisite": "In order to {subject}, you need {object}",
    "HasProperty": "{subject} is {object}",
    "HasSubevent": "When you {subject}, one thing that happens is {object}",
    "InheritsFrom": "{subject} takes its traits from {object}",
    "InstanceOf": "{subject} is an example of {object}",
    "IsA": "{subject} is a kind of {object}",
    "LocatedNear": "{subject} is usually near {object}",
    "LocationOfAction": "A place to {subject} is {object}",
    "MadeOf": "{subject} is made of {object}",
    "MannerOf": "To {subject} is one way to {object}",
    "MotivatedByGoal": "You would {subject} because you want {object}",
    "NotCapableOf": "{subject} cannot {object}",
    "NotDesires": "{subject} does not want {object}",
    "NotHasA": "{subject} does not have {object}",
    "NotHasProperty": "{subject} is not {object}",
    "NotIsA": "{subject} is not a kind of {object}",
    "NotMadeOf": "{subject} is not made of {object}",
    "NotUsedFor": "{subject} is not used for {object}",
    "ObstructedBy": "{subject} can be prevented by {object}",
    "PartOf": "{subject} is part of {object}",
    "ReceivesAction": "{subject} can be {object}",
    "RelatedTo": "{subject} is related to {object}",
    "SimilarTo": "{subject} is similar to {object}",
    "SymbolOf": "{subject} is a symbol of {object}",
    "Synonym": "{subject} means the same as {object}",
    "UsedFor": "{subject} is used for {object}",
    # ATOMIC
    "oEffect": "{subject}. Others then {object}",
    "oReact": "{subject}. As a result, others feel {object}",
    "oWant": "{subject}. As a result, others want {object}",
    "xAttr": "{subject}. PersonX is seen as {object}",
    "xEffect": "{subject}. PersonX then {object}",
    "xIntent": "{subject}, because PersonX wanted {object}",
    "xNeed": "{subject}. Before that, PersonX needed {object}",
    "xReact": "{subject}. As a result, PersonX feels {object}",
    "xWant": "{subject}. As a result, PersonX wants {object}",
    # ATOMIC-2020
    "HasSubEvent": "When you {subject}, one thing that happens is {object}",
    "HinderedBy": "{subject}. This can be hindered if {object}",
    "MadeUpOf": "{subject} is made up of {object}",
    "ObjectUse": "{subject} can be used to {object}",
    "isAfter": "{subject}. This happens after {object}",
    "isBefore": "{subject}. This happens before {object}",
    "isFilledBy": "{subject}. The blank can be filled by {object}",
    "xReason": "{subject}. The reason is {object}",
}


def phrase(relation: str) -> str:
    """ATOMIC's phrase, or the name split into words: `HasA` and `has_a` are "has a"."""
    return ATOMIC_PHRASES.get(relation) or " ".join(
        _WORD_BOUNDARY.sub(" ", relation).lower().split()
    )


def phrases_for(relations: Iterable[str], given: Mapping[str, str]) -> dict[str, str]:
    return {relation: given.get(relation) or phrase(relation) for relation in sorted(relations)}


def phrase_in(template: str) -> str:
    """Its words, without the slots."""
    return " ".join(" ".join(_frame_of(template)).split())


def frame(
    relation: str, own_phrase: str | None = None, template: str | None = None
) -> tuple[str, str]:
    """The words before the subject, and those between it and the object.

    A relation uses its phrase if it has no template, or if the phrase is the user's own.
    """
    if template:
        return _frame_of(template)
    if relation in TEMPLATES and own_phrase in (None, phrase(relation)):
        return _frame_of(TEMPLATES[relation])
    return "", f" {own_phrase or phrase(relation)} "


def guess_template(relation: str) -> str:
    """A sentence for a relation's name, by the look of its first and last word.

    `made_of` gives "{subject} is made of {object}", and `habitat` "The habitat of {subject} is
    {object}". It is a guess about English, which the user is shown and can overrule.
    """
    if relation in TEMPLATES:
        return TEMPLATES[relation]
    words = phrase(relation).split() or [relation]
    first, said, open_ended = words[0], " ".join(words), _OPEN_END.fullmatch(words[-1])
    if said in ("has part", "has parts", "parts"):
        return "{subject} has a part called {object}"
    if first == "has" and len(words) > 1 and not open_ended:
        return f"The {' '.join(words[1:])} of {{subject}} is {{object}}"
    if _VERB.fullmatch(first) or (open_ended and re.search("[^su]s$", first)):
        return f"{{subject}} {said} {{object}}"
    if open_ended:
        return f"{{subject}} is {said} {{object}}"
    return f"The {said} of {{subject}} is {{object}}"


def with_templates(table: "pa.Table", templates: Mapping[str, str]) -> "pa.Table":
    """Note in a table how its relations were worded. Of the file formats, Parquet keeps that."""
    note = json.dumps({"version": _NOTE_VERSION, "templates": dict(templates)})
    return table.replace_schema_metadata({**(table.schema.metadata or {}), _NOTE_KEY: note})


def templates_in(path: Path) -> dict[str, str]:
    """Those that `with_templates` noted in the file's table, if any."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        note = json.loads((pq.read_schema(path).metadata or {})[_NOTE_KEY])
    except (KeyError, OSError, pa.ArrowException):
        return {}
    check_version(path, note["version"], _NOTE_VERSION)
    return note["templates"]


def check_template(relation: str, template: str) -> None:
    slots = [template.count(slot) for slot in ("{subject}", "{object}")]
    if slots != [1, 1] or not template.endswith("{object}"):
        raise CkbcError(
            f"The template of {relation}, {template!r}, should have {{subject}} once and end with "
            "its only {object}, as in '{subject} is used for {object}'."
        )


class _Query(Protocol):
    @property
    def subject(self) -> str: ...
    @property
    def relation(self) -> str: ...


class _Triple(_Query, Protocol):
    """A triple, or a case."""

    @property
    def object(self) -> str: ...


@dataclass(frozen=True)
class Sentences:
    """A template for each relation of one knowledge base."""

    templates: dict[str, str]

    @classmethod
    def for_relations(
        cls, relations: Iterable[str], templates: Mapping[str, str], phrases: Mapping[str, str]
    ) -> "Sentences":
        """The given templates, else ours, else the relation's phrase between the two slots."""
        chosen = {}
        for relation in sorted(set(relations)):
            before, between = frame(relation, phrases.get(relation))
            chosen[relation] = f"{before}{{subject}}{between}{{object}}"
        for relation, template in templates.items():
            if relation not in chosen:
                raise CkbcError(
                    f"There is a template for {relation!r}, but no such relation. "
                    f"{suggest(relation, chosen)}"
                )
            check_template(relation, template)
        return cls(chosen | dict(templates))

    @classmethod
    def guessed(
        cls, relations: Collection[str], templates: Mapping[str, str], phrases: Mapping[str, str]
    ) -> "Sentences":
        """The same, but with `guess_template` where a relation has only its name to go by."""
        unworded = [one for one in set(relations) if phrases.get(one) in (None, phrase(one))]
        guesses = {relation: guess_template(relation) for relation in unworded}
        plain = cls.for_relations(relations, templates, phrases)
        return cls(plain.templates | guesses | dict(templates))

    def guesses(self, given: Collection[str]) -> dict[str, str]:
        """The templates that are neither ours nor of the `given` relations."""
        known = {*TEMPLATES, *given}
        return {name: own for name, own in self.templates.items() if name not in known}

    def opening(self, query: _Query) -> str:
        """The sentence up to its object."""
        before, between = _frame_of(self.templates[query.relation])
        return f"{before}{query.subject}{between}"

    def of(self, triple: _Triple) -> str:
        return self.opening(triple) + triple.object

    def spans(self, triple: _Triple) -> list[tuple[int, int]]:
        """Where the subject and the object start and end in the sentence."""
        subject = self.templates[triple.relation].index("{subject}")
        object_ = len(self.opening(triple))
        return [(subject, subject + len(triple.subject)), (object_, object_ + len(triple.object))]


def _frame_of(template: str) -> tuple[str, str]:
    # Not `format`: any other braces are text.
    before, _, between = template.removesuffix("{object}").partition("{subject}")
    return before, between
