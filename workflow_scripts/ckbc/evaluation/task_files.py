"""Making a dataset's task from its raw files: a published benchmark's, or any knowledge base's.

On dev, a task is made of the training data alone, so that settings can be chosen on it.
"""

import csv
import json
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ckbc.config.read_options import ReadOptions
from ckbc.config.schema import Split, TaskSettings
from ckbc.evaluation.answer_sets import answers_in
from ckbc.evaluation.tasks import Task, drawn, hide, hide_share, plant_errors
from ckbc.formats.documents import Document, Paragraph
from ckbc.formats.reading import read_kb
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.text import caseless, normalise_space
from ckbc.kb.triples import Query

Files = Mapping[Split, Path]
_DEV_SHARE = 0.2


def whole_kb(files: Files, settings: TaskSettings) -> KnowledgeBase:
    """Read a dataset's one file, or its training file, with the dataset's wording."""
    return read_kb(files["train"], settings.options).reworded(settings.phrases, settings.templates)


def filling_task(files: Files, settings: TaskSettings) -> Task:
    """Return the task of filling a dataset's cells, with at most `settings.queries` of them."""
    makers = {None: _own_cells, "lmkbc": _lmkbc, "physical": _physical, "redocred": _redocred}
    task = makers[settings.benchmark](files, settings)
    asked = drawn(list(task.answers), settings.queries, settings.seed, "queries")
    kb = task.kb.reworded(settings.phrases, settings.templates)
    return replace(task, kb=kb, answers={query: task.answers[query] for query in asked})


def auditing_task(files: Files, settings: TaskSettings, errors: int) -> Task:
    """Return the task of finding errors that are planted in a dataset's knowledge base."""
    if settings.benchmark or settings.score_on == "dev":
        kb = filling_task(files, settings).kb  # It lacks the cells that are asked on test.
    else:
        kb = whole_kb(files, settings)
    return plant_errors(kb, errors, settings.seed, settings.score_on)


def documents_of(files: Files, settings: TaskSettings) -> list[Document]:
    """Return Re-DocRED's texts, as its annotators saw them. On dev they lack the test file's."""
    paths = [files["train"], *([files["test"]] if settings.score_on == "test" else [])]
    return [
        Document(
            path.name, text["title"], [Paragraph(_joined(text["sents"]), f"document {number}")]
        )
        for path in paths
        for number, text in enumerate(json.loads(path.read_bytes()), 1)
    ]


def _joined(sentences: list[list[str]]) -> str:
    return normalise_space(" ".join(word for sentence in sentences for word in sentence))


def _own_cells(files: Files, settings: TaskSettings) -> Task:
    task = hide_share(whole_kb(files, settings), settings.hidden, settings.seed, "test")
    if settings.score_on == "dev":
        return hide_share(task.kb, settings.hidden, settings.seed, "dev")
    return task


def _held_out(items: list[Any], seed: int) -> list[Any]:
    return drawn(items, max(1, round(_DEV_SHARE * len(items))), seed, "dev")


def _lmkbc(files: Files, settings: TaskSettings) -> Task:
    kb = replace(whole_kb(files, settings), path=None)
    if settings.score_on == "test":
        return Task(kb, answers_in(read_kb(files["test"], settings.options)), tuned="set_f1")
    by_relation = defaultdict(list)
    for query in answers_in(kb):
        by_relation[query.relation].append(query)
    cells = [cell for column in by_relation.values() for cell in _held_out(column, settings.seed)]
    return replace(hide(kb, cells), tuned="set_f1")


def _physical(files: Files, settings: TaskSettings) -> Task:
    """Make a sheet of yes and no from the training objects. The others are new subjects."""

    def records(split: Split, delimiter: str) -> list[dict[str, str]]:
        lines = files[split].read_text(encoding="utf-8").splitlines()
        return list(csv.DictReader(lines, delimiter=delimiter))

    headings = {row["uid"]: row["sentence"] for row in records("wording", "\t")}
    # 1 is yes. All else, which includes the raters' disagreeing, counts as no.
    rows = {
        row["objectUID"].replace("_", " "): {
            heading: "yes" if row[uid] == "1" else "no" for uid, heading in headings.items()
        }
        for row in records("train", ",")
    }
    new = files["test"].read_text(encoding="utf-8").replace("_", " ").splitlines()
    known = [name for name in rows if name not in new]
    if settings.score_on == "dev":
        new = _held_out(known, settings.seed)
    sheet = pa.Table.from_pylist(
        [{"thing": name} | rows[name] for name in known if name not in new]
    )
    # A sample is of whole rows, as an owner would ask them.
    count = settings.queries and max(1, settings.queries // len(headings))
    answers = {
        Query(name, heading): [[value]]
        for name in drawn([name for name in rows if name in new], count, settings.seed)
        for heading, value in rows[name].items()
    }
    return Task(read_kb(sheet, ReadOptions(wide=True)), answers, "micro_f1", positive="yes")


class _Article(NamedTuple):
    """What one of Re-DocRED's documents says of the entity in its title."""

    title: str
    kind: str
    answers: dict[str, list[list[str]]]
    """For each relation, the objects with their mentions."""


def _redocred(files: Files, settings: TaskSettings) -> Task:
    """Ask new subjects what their texts answer, and as much that only others of their kind have."""
    known = _articles(files["train"])
    new = (
        _articles(files["test"]) if settings.score_on == "test" else _held_out(known, settings.seed)
    )
    titles = {article.title for article in new}
    triples, of_kind = [], defaultdict[str, list[str]](list)
    for title, kind, cells in (article for article in known if article.title not in titles):
        triples += [(title, name, texts[0]) for name, answer in cells.items() for texts in answer]
        of_kind[kind] += cells
    kb = read_kb(triples)
    stated = {
        Query(title, relation): answer
        for title, _, cells in new
        for relation, answer in cells.items()
        if relation in kb.wording.phrases
    }
    # A relation stands here once for each known subject that has it, and is drawn that readily.
    lacking = [
        Query(title, relation)
        for title, kind, cells in new
        for relation in of_kind[kind]
        if relation not in cells
    ]
    random.Random(settings.seed).shuffle(lacking)
    half = min(len(stated), max(1, settings.queries // 2)) if settings.queries else len(stated)
    asked = [*drawn(list(stated), half, settings.seed), *list(dict.fromkeys(lacking))[:half]]
    return Task(kb, {query: stated.get(query, []) for query in sorted(asked)})


def _articles(path: Path) -> list[_Article]:
    """Read the documents that have an entity with the name in their title."""

    def letters(name: str) -> str:
        return re.sub(r"\W", "", caseless(name))

    relations = json.loads(Path(__file__).with_name("redocred_relations.json").read_bytes())
    articles = []
    for document in json.loads(path.read_bytes()):
        entities = document["vertexSet"]
        mentions = [
            list(dict.fromkeys(normalise_space(mention["name"]) for mention in entity))
            for entity in entities
        ]
        name = letters(re.sub(r"\(.*\)$", "", document["title"]))
        head = next((at for at, texts in enumerate(mentions) if name in map(letters, texts)), None)
        answers = defaultdict(list)
        for label in (label for label in document["labels"] if label["h"] == head):
            answers[relations[label["r"]]].append(mentions[label["t"]])
        if head is not None:
            title = normalise_space(document["title"])
            articles.append(_Article(title, entities[head][0]["type"], dict(answers)))
    return articles
