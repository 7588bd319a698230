"""Finding what the documents say of a subject: by its name, and among those by meaning.

A passage is a subject's if it names it, or stands under a title or heading that does, or in a
section that opens with the name. So "she" and "the album" still belong to it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from ckbc.formats.documents import Document
from ckbc.kb.text import words_of_text

_WORDS_OF_A_PASSAGE, _WORDS_READ, _MOST_COMPARED = 80, 320, 200
_WORDS_THAT_OPEN = 4
_BONUS_OF_A_TOPIC = 0.15
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?=[^a-z\d,;)])")
_GOES_ON = re.compile(r"(?:He|She|It|They|His|Her|Its|Their|This|The [a-z]+)\b")


class Passage(NamedTuple):
    """Some sentences in a row, as the document has them but for white space."""

    text: str
    source: str
    """The file, and the page or line."""
    topics: tuple[str, ...]
    """The document's title, the headings above it, and its section's first sentence."""


def sentences_of(text: str) -> list[str]:
    """Split a text into sentences. An initial, or a title such as Dr., ends none."""
    return _SENTENCE_END.split(text)


def position_in(text: str, words: Sequence[str]) -> int:
    """Return how many of a text's words come before these, or -1 if it does not have them."""
    before, found, _ = f" {' '.join(words_of_text(text))} ".partition(f" {' '.join(words)} ")
    return len(before.split()) if found and words else -1


class Passages:
    """An index of documents by their words. Only passages that name a subject are embedded."""

    def __init__(
        self, documents: Iterable[Document], embed: Callable[[Sequence[str]], np.ndarray]
    ) -> None:
        self._passages = [passage for document in documents for passage in _split(document)]
        self._embed = embed
        self._words = HashingVectorizer(
            analyzer=words_of_text, binary=True, norm=None, dtype=np.float32
        )
        texts = [" ".join([*passage.topics, passage.text]) for passage in self._passages]
        self._index = self._words.transform(texts or [""]).tocsc()
        self.about = lru_cache(4096)(self._about)

    def for_question(self, subject: str, question: str, words: int = _WORDS_READ) -> list[Passage]:
        """Return the subject's passages that are nearest to the question, up to so many words."""
        found = self.about(subject)
        sizes = [len(passage.text.split()) for passage in found]
        if sum(sizes) <= words:
            return list(found)
        vectors = self._embed([question, *(passage.text for passage in found)])
        scores = vectors[1:] @ vectors[0] + _BONUS_OF_A_TOPIC * np.array(list(found.values()))
        ranked = np.argsort(-scores, kind="stable")
        count = max(1, int((np.cumsum(np.array(sizes)[ranked]) <= words).sum()))
        passages = list(found)
        return [passages[at] for at in sorted(ranked[:count])]

    def _about(self, subject: str) -> dict[Passage, bool]:
        """Return the subject's passages, each with whether the subject is its topic."""
        name = words_of_text(re.sub(r"(?<=\S)\s*\(.*\)$", "", subject))
        columns = self._words.transform([" ".join(name)]).indices
        having = np.flatnonzero(self._index[:, columns].getnnz(1) == max(1, len(columns)))
        of_topic, naming = dict[Passage, bool](), dict[Passage, bool]()
        for passage in (self._passages[at] for at in having):
            *headings, opening = passage.topics
            if any(position_in(heading, name) >= 0 for heading in headings) or (
                0 <= position_in(opening, name) < _WORDS_THAT_OPEN
            ):
                of_topic[passage] = True
            else:
                naming |= {
                    passage._replace(text=text): False for text in _naming(passage.text, name)
                }
        return dict(list((of_topic | naming).items())[:_MOST_COMPARED])


def _naming(text: str, name: Sequence[str]) -> list[str]:
    """Return each run of sentences that names the subject, or goes on about it."""
    runs: list[list[str]] = [[]]
    for sentence in sentences_of(text):
        if position_in(sentence, name) >= 0 or (runs[-1] and _GOES_ON.match(sentence)):
            runs[-1].append(sentence)
        else:
            runs.append([])
    return [" ".join(run) for run in runs if run]


def _split(document: Document) -> Iterator[Passage]:
    headings, opening = {0: document.title}, ""
    for text, place, level in document.paragraphs:
        if level:
            headings = {depth: one for depth, one in headings.items() if depth < level} | {
                level: text
            }
            opening = ""
            continue
        sentences = sentences_of(text)
        # A paragraph that starts with a name is about something new.
        opening = opening if opening and _GOES_ON.match(text) else sentences[0]
        runs: list[list[str]] = [[]]
        for words in map(str.split, sentences):
            for start in range(0, len(words), _WORDS_READ):
                if runs[-1] and len(runs[-1]) + len(words) > _WORDS_OF_A_PASSAGE:
                    runs.append([])
                runs[-1] += words[start : start + _WORDS_READ]
        source, topics = f"{document.source}, {place}", (*headings.values(), opening[:200])
        yield from (Passage(" ".join(run), source, topics) for run in runs)
