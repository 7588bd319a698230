"""From a model's guesses about a passage to quoted answers and their confidences."""

import numpy as np
import pytest

from ckbc.config.overlays import default_config
from ckbc.config.settings import FillSettings
from ckbc.formats.documents import Document, Paragraph
from ckbc.kb.schema import relation_kinds
from ckbc.kb.triples import Query, Triple
from ckbc.kb.wording import Wording
from ckbc.models.interface import Guesses
from ckbc.models.statements import NO, YES
from ckbc.pipeline.filling.evidence import ReadingTest
from ckbc.pipeline.filling.passages import Passages
from ckbc.pipeline.filling.questions import Style
from ckbc.pipeline.filling.reading import Reader
from ckbc.pipeline.filling.rows import Rows
from ckbc.pipeline.filling.solver import Solver

BORN = {"Ann": "Oslo", "Bo": "York", "Cy": "New York", "Di": "Lima"}


def read(text, guesses, stated=()):
    """Return Ed's birthplaces. The documents hold the known cells of the `stated` subjects."""
    triples = [Triple(name, "born in", town) for name, town in BORN.items()]
    texts = {name: f"Born in {BORN[name]}." if name in stated else "A poet." for name in BORN}
    documents = [
        Document("f", name, [Paragraph(one, name)]) for name, one in (texts | {"Ed": text}).items()
    ]

    def ask(questions):
        return [
            Guesses({YES: 0.9, NO: 0.1} if YES in one.values else guesses, {}) for one in questions
        ]

    rows = Rows(triples, [], {}, lambda names: np.ones((len(names), 2)))
    style = Style(Wording.resolve(["born in"]), "", FillSettings(**default_config()["fill"]))
    solver = Solver(rows, "born in", relation_kinds(triples, {})["born in"], style, ask)
    reader = Reader(Passages(documents, rows.names), lambda _: solver, style, ask)
    query = Query("Ed", "born in")
    return ReadingTest(reader, lambda _: solver, ["born in"], 8).answers([query])[query]


def test_a_place_with_and_without_its_country_is_one_answer():
    text = "He was born in Valencia, Spain."
    split = read(text, {"Valencia, Spain": 0.6, "Valencia": 0.3})
    assert list(split) == ["Valencia"]
    assert split["Valencia"][0] == pytest.approx(read(text, {"Valencia": 0.9})["Valencia"][0])


def test_two_values_of_the_knowledge_base_do_not_add_up():
    text = "He was born in New York."
    both, summed = (read(text, one) for one in ({"New York": 0.6, "York": 0.3}, {"New York": 0.9}))
    assert both["New York"][0] < summed["New York"][0]


@pytest.mark.parametrize(
    ("answer", "value"), [("the Bronx", "Bronx"), ("The Hague", "The Hague"), ("a barn", "barn")]
)
def test_an_article_goes_where_the_column_has_none_unless_it_is_the_names(answer, value):
    assert list(read(f"He was born in {answer}.", {answer: 0.9})) == [value]


def test_the_quote_is_the_sentence_that_speaks_of_the_relation():
    [(_, quote)] = read("He died in Rome. He was born in Rome too.", {"Rome": 0.9}).values()
    assert quote.evidence == "He was born in Rome too."


def test_a_backtest_errs_low_where_it_has_met_no_unstated_cell_or_no_stated_one():
    none, half, every = (
        read("He was born in Rome.", {"Rome": 0.9}, stated)["Rome"][0]
        for stated in ([], ["Ann", "Di"], BORN)
    )
    assert none < every < half
