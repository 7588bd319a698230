"""Relations in words. A `Wording` is resolved once, and every stage and page then uses it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from ckbc.config.settings import check_template
from ckbc.kb.columns import ColumnKind
from ckbc.kb.known_relations import ATOMIC_PHRASES, TEMPLATES
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import check_relation

_OPEN_END = re.compile(
    "an?|about|after|against|as|at|before|by|for|from|into|in|near|o[fn]|than|to|with"
)
_VERB = re.compile(
    "is|are|was|were|can|cannot|could|may|must|should|will|does|has|have|had|(affect|attack|become"
    "|border|carrie|cause|contain|cost|cover|create|cure|dislike|drink|eat|feel|give|hold|hunt|include"
    "|like|look|make|mean|measure|need|own|play|prevent|produce|provide|require|resemble|smell"
    "|speak|support|take|taste|treat|use|want|wear|weigh)s"
)

_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")
_PREFIX = re.compile(r"^[A-Za-z][\w.-]*:(?=[^\W\d])")
_UNIT = re.compile(r"(.+?)(?: in)? (?:[(\[](?:in )?(.+)[)\]]|([kcm]?m|km2|[km]?g|ml|lbs?|ft|mph))")
_PLURAL = re.compile(r"(?!species|series|news|means|.*(ics|pos)$)\w{2,}[^aisu]s")
_AUXILIARIES = {"is", "are", "was", "were", "can", "could", "may", "must", "should", "will", "does"}
_SENTENCES = {
    **dict.fromkeys(["has part", "has parts", "parts"], "{subject} has a part called {object}"),
    "broader": "{subject} falls under {object}",
    "narrower": "{subject} includes {object}",
    "related": "{subject} is related to {object}",
    "exact match": "{subject} means the same as {object}",
    "alt label": "{subject} is also called {object}",
}


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words, without a prefix such as `skos:`."""
    return _WORD_BOUNDARY.sub(" ", _PREFIX.sub("", name)).lower().split()


def is_predicate(name: str) -> bool:
    """Return whether a name reads as what is said of a subject, like "eats" or "lives in"."""
    words = words_of(name)
    if not 0 < len(words) <= 4:
        return False
    return bool(_VERB.fullmatch(words[0]) or (len(words) > 1 and _OPEN_END.fullmatch(words[-1])))


def phrase(relation: str) -> str:
    """Return ATOMIC's phrase, or the name split into words: `HasA` and `has_a` are "has a"."""
    return ATOMIC_PHRASES.get(relation) or " ".join(words_of(relation))


def guess_template(relation: str, kind: ColumnKind = "words") -> str:
    """Guess a sentence from a relation's name, by the look of its first and last word.

    `made_of` gives "{subject} is made of {object}", and `habitat` "The habitat of {subject} is
    {object}". It is a guess about English, which the user is shown and can overrule.
    """
    if relation in TEMPLATES:
        return TEMPLATES[relation]
    words = words_of(relation) or [relation]
    # As in CountryHasCapital and CountryBordersCountry, which name the kinds of their ends.
    if len(words) > 2 and re.fullmatch("([A-Z][a-z]+)+", relation) and _VERB.fullmatch(words[1]):
        words = words[1:-1] if words[0] == words[-1] else words[1:]
    if kind in ("yes/no", "tick"):
        return f"{_question(words)}? {{object}}"
    first, said, open_ended = words[0], " ".join(words), _OPEN_END.fullmatch(words[-1])
    if said in _SENTENCES:
        return _SENTENCES[said]
    if first == "has" and len(words) > 1 and not open_ended:
        return _attribute(" ".join(words[1:]), kind)
    if _VERB.fullmatch(first) or (open_ended and re.search("[^su]s$", first)):
        return f"{{subject}} {said} {{object}}"
    if open_ended:
        return f"{{subject}} is {said} {{object}}"
    return _attribute(said, kind)


def _attribute(noun: str, kind: ColumnKind) -> str:
    if kind in ("number", "words") and (measure := _UNIT.fullmatch(noun)):
        return f"The {measure[1]} of {{subject}}, in {measure[2] or measure[3]}, is {{object}}"
    if kind != "code" and _PLURAL.fullmatch(noun.split()[-1]) and " of " not in noun:
        opening = "The number of" if kind == "number" else "One of the"
        return f"{opening} {noun} of {{subject}} is {{object}}"
    return f"The {noun} of {{subject}} is {{object}}"


def _question(words: list[str]) -> str:
    first, *rest = " ".join(words).rstrip("?").split() or words
    if first in _AUXILIARIES:
        return " ".join([first.capitalize(), "{subject}", *rest])
    if first == "has":
        return " ".join(["Does {subject} have", *rest])
    if _VERB.fullmatch(first) or re.search("[^su]s$", first):
        return " ".join(["Is it true that {subject}", first, *rest])
    return " ".join(["Is {subject}", first, *rest])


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
class Wording:
    """For each relation a phrase, and a template for a sentence that ends in its object.

    The retriever and the paper's prompts use the phrase, and all else the sentence.
    """

    phrases: dict[str, str]
    templates: dict[str, str]

    @classmethod
    def resolve(
        cls,
        relations: Iterable[str],
        phrases: Mapping[str, str] | None = None,
        templates: Mapping[str, str] | None = None,
    ) -> Self:
        """Word each relation by its given template, else its given phrase, else its name."""
        phrases, templates = phrases or {}, templates or {}
        relations = dict.fromkeys(sorted(set(relations)))
        for relation, template in templates.items():
            check_relation(relation, relations)
            check_template(relation, template)
        from_phrases = {name: f"{{subject}} {words} {{object}}" for name, words in phrases.items()}
        given = {**from_phrases, **templates}
        return cls(
            {name: phrases.get(name) or phrase(name) for name in relations},
            {name: given.get(name) or guess_template(name) for name in relations},
        )

    @classmethod
    def of_templates(cls, templates: Mapping[str, str]) -> Self:
        """Return the wording of a model or a file that stores only its templates."""
        return cls.resolve(templates, templates=templates)

    def including(self, relations: Iterable[str]) -> "Wording":
        """Add the relations that it lacks, worded by their names."""
        guessed = Wording.resolve([*self.phrases, *relations])
        return Wording(guessed.phrases | self.phrases, guessed.templates | self.templates)

    def changed(
        self, phrases: Mapping[str, str] | None, templates: Mapping[str, str] | None
    ) -> "Wording":
        """Reword some relations as a user asks. A template's words are its phrase too."""
        phrases, templates = phrases or {}, templates or {}
        for relation in [*phrases, *templates]:
            check_relation(relation, self.phrases)
        implied = {
            name: normalise_space(" ".join(_split(text))) for name, text in templates.items()
        }
        new = Wording.resolve([*phrases, *templates], {**implied, **phrases}, templates)
        return Wording(self.phrases | new.phrases, self.templates | new.templates)

    def guesses(self) -> dict[str, str]:
        """Return the templates that are guessed from a relation's name."""
        return {
            name: template
            for name, template in self.templates.items()
            if name not in TEMPLATES and template == guess_template(name)
        }

    def frame(self, relation: str) -> tuple[str, str]:
        """Return the words before the subject, and those between it and the object."""
        return _split(self.templates.get(relation) or guess_template(relation))

    def opening(self, query: _Query) -> str:
        """Return the sentence up to its object."""
        before, between = self.frame(query.relation)
        return f"{before}{query.subject}{between}"

    def sentence(self, triple: _Triple) -> str:
        """Return the triple as a sentence, without a full stop."""
        return self.opening(triple) + triple.object

    def spans(self, triple: _Triple) -> list[tuple[int, int]]:
        """Return where the subject and the object start and end in the sentence."""
        subject, object_ = len(self.frame(triple.relation)[0]), len(self.opening(triple))
        return [(subject, subject + len(triple.subject)), (object_, object_ + len(triple.object))]


def _split(template: str) -> tuple[str, str]:
    # Not `format`: any other braces are text.
    before, _, between = template.removesuffix("{object}").partition("{subject}")
    return before, between
