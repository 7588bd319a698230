"""`ckbc harvest` and `ckbc.harvest`."""

from collections import Counter

import pytest
import yaml

import ckbc
import stock
import tiny
from ckbc.config.read_options import ReadOptions
from ckbc.config.recipes import harvest_recipe
from ckbc.errors import CkbcError
from ckbc.kb.triples import to_triples
from ckbc.models.interface import Generation
from ckbc.models.local import pdbs
from ckbc.pipeline import propose_many
from ckbc.pipeline.jobs import harvest as harvesting
from ckbc.pipeline.retrieve import Searcher
from ckbc.review.stores.candidates import read_candidates
from ckbc.training.harvester import PassageObjective


@pytest.fixture
def harvest(command, models, tmp_path):
    """The command under --tune, with the tidying that it has by default."""
    config = tiny.config(models, harvest={"command": {"filter": {"tidy": True}}})
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(config))

    def run(*arguments, out=tmp_path / "new.tsv", status=0):
        fixed = ("--tune", "--out", out, "--config", tmp_path / "tiny.yaml")
        return command("harvest", tiny.EXAMPLE_KB, *fixed, *arguments, status=status)

    return run


@pytest.mark.parametrize("suffix", ["tsv", "parquet", "xlsx"])
def test_the_file_has_new_triples_best_first_and_opens_for_review(
    harvest, tmp_path, monkeypatch, suffix
):
    known = stock.TRIPLES[0]
    texts = [known.object, f"the {known.subject}", "zebra", "your zebras", "moon", "worst"]
    found = [Generation(text, -rank, False) for rank, text in enumerate(texts)]
    monkeypatch.setattr(pdbs, "search", lambda _, __, prompts, ___: [found] * len(prompts))
    out = tmp_path / f"new.{suffix}"
    printed = harvest("--subjects", known.subject, "--relations", known.relation, out=out)
    assert printed.out == ""
    assert printed.err.index("Expected time") < printed.err.index("Dev loss")
    assert "Harvested 2 triples; left out 1 with a low score, 1 known already" in printed.err
    rows = list(read_candidates(out, ReadOptions(), Counter()))
    assert [row[:3] for row in rows] == [(*known.query, "zebra"), (*known.query, "moon")]
    assert 1 > rows[0].score > rows[1].score > 0
    assert 3 <= len(rows[0].cases) <= 5
    assert {path.name for path in tmp_path.iterdir()} == {out.name, "tiny.yaml"}


def test_subjects_and_relations_narrow_it(models):
    def asked(**narrowing):
        table = ckbc.harvest(
            stock.TRIPLES, config=tiny.config(models), keep=1, tune=True, **narrowing
        )
        return {triple.query for triple in to_triples(table)}

    first, queries = stock.TRIPLES[0], {triple.query for triple in stock.TRIPLES}
    assert asked(subjects=first.subject) == {one for one in queries if one.subject == first.subject}
    assert asked(relations=["MadeOf"]) == {one for one in queries if one.relation == "MadeOf"}
    assert asked(subjects=["new  thing"], relations=["MadeOf"]) == {("new thing", "MadeOf")}


def test_no_dev_triple_and_no_comma_reaches_the_training_texts(models, monkeypatch):
    config = tiny.config(models, harvest={"command": {"tuning": {"texts": None}}})
    kb = [
        triple._replace(object=f"{triple.object}, sometimes") if row % 4 == 0 else triple
        for row, triple in enumerate(stock.TRIPLES)
    ]
    encode, trained_on = PassageObjective.encode, []

    def watching(self, text, spans):
        if hasattr(self, "_dev"):  # The dev passages are encoded before that is set.
            trained_on.append(text)
        return encode(self, text, spans)

    monkeypatch.setattr(PassageObjective, "encode", watching)
    ckbc.harvest(kb, config=config, subjects=kb[1].subject, tune=True)
    train, dev = harvesting.hold_out(kb, harvest_recipe(tiny.options(config), tune=True))
    sentences = {one for text in trained_on for one in text.removesuffix(".").split(", ")}
    assert dev
    assert sentences == {stock.WORDING.sentence(one) for one in train if "," not in one.object}


def test_subjects_can_come_from_a_file(harvest, tmp_path):
    (tmp_path / "subjects.txt").write_text("spork\ntuba\n")
    printed = harvest("--subjects", tmp_path / "subjects.txt", "--relations", "UsedFor,MadeOf")
    assert "Harvesting 4 queries" in printed.err


def test_an_interrupted_harvest_goes_on_in_any_format_and_ends_the_same(
    models, tmp_path, monkeypatch
):
    options = {"config": tiny.config(models), "relations": ["MadeOf"], "tune": True}
    monkeypatch.setattr(propose_many, "QUERIES_PER_BLOCK", 8)
    search, searched, stop_at = pdbs.search, [], None

    def counted(*arguments):
        if len(searched) == stop_at:
            raise KeyboardInterrupt
        searched.append(arguments[2])
        return search(*arguments)

    monkeypatch.setattr(pdbs, "search", counted)
    unbroken = ckbc.harvest(stock.TRIPLES, **options)
    every_search, searched, stop_at = searched, [], 2
    with pytest.raises(KeyboardInterrupt):
        ckbc.harvest(stock.TRIPLES, tmp_path / "new.xlsx", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["new.xlsx.unfinished"]

    stop_at = None
    monkeypatch.delattr(harvesting, "tune_harvester")
    assert ckbc.harvest(stock.TRIPLES, tmp_path / "new.parquet", **options) == unbroken
    assert searched == every_search
    assert [path.name for path in tmp_path.iterdir()] == ["new.parquet"]


def test_a_damaged_harvester_in_an_unfinished_harvest_is_made_again(models, tmp_path, monkeypatch):
    options = {"config": tiny.config(models), "relations": ["MadeOf"], "tune": True}

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pdbs, "search", interrupt)
        ckbc.harvest(stock.TRIPLES, tmp_path / "new.csv", **options)
    [weights] = tmp_path.glob("*.unfinished/blocks/*/*.safetensors")
    weights.write_bytes(weights.read_bytes()[:100])
    resumed = ckbc.harvest(stock.TRIPLES, tmp_path / "new.csv", **options)
    assert resumed == ckbc.harvest(stock.TRIPLES, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--template", "UsedFor={subject} helps"], "The template of UsedFor"),
        (["--template", "UsedFro={subject} helps {object}"], "Did you mean 'UsedFor'"),
        (["--relations", "UsedFro"], "Did you mean 'UsedFor'"),
        (["--subjects", "no such thing"], "name the relations too"),
        (["--subjects", "missing.txt", "--relations", "IsA"], "missing.txt does not exist"),
        (["--subjects", "./missing", "--relations", "IsA"], "missing does not exist"),
        (["--keep", "83"], "--keep is 83"),
        (["--min-score", "-1.5"], "--min-score is -1.5"),
        (["--keep", "0.5", "--min-score", "0.1"], "Give one"),
    ],
)
def test_a_mistake_is_refused_before_any_work(harvest, tmp_path, arguments, message):
    assert message in harvest(*arguments, status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["tiny.yaml"]


def test_a_subject_that_cannot_fit_is_refused_before_the_tuning(harvest, monkeypatch):
    monkeypatch.delattr(harvesting, "tune_harvester")
    assert "Shorten" in harvest("--subjects", "~" * 300, "--relations", "MadeOf", status=2).err


def test_the_knowledge_base_is_never_the_output(models, tmp_path):
    kb = tmp_path / "kb.tsv"
    kb.write_text(tiny.EXAMPLE_KB.read_text())
    with pytest.raises(CkbcError, match="also an input"):
        ckbc.harvest(kb, kb, config=tiny.config(models))


def test_a_harvest_of_one_query_finds_no_more_contexts_than_it_needs(models, monkeypatch):
    find, asked = Searcher.contexts, []
    monkeypatch.setattr(Searcher, "contexts", lambda *given: asked.append(given[2]) or find(*given))
    ckbc.harvest(
        stock.TRIPLES, config=tiny.config(models), subjects="whisk", relations="UsedFor", tune=True
    )
    assert len(asked[0]) <= 24 + 8 + 1
