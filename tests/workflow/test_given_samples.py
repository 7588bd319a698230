"""Few-shot samples that a dataset names, and publishing their runs beside those on drawn ones."""

import json
import re
from collections import Counter

import pyarrow.parquet as pq
import pytest

import ckbc
from ckbc.config.overlays import default_config
from ckbc.errors import CkbcError
from ckbc.experiments.plan import Plan
from ckbc.kb.triples import to_triples
from ckbc.steps.take_given_sample import main as take_sample
from faults import RUN, changed


def last_three_of_each_relation(train):
    relations = pq.read_table(train)["relation"].to_pylist()
    numbered = list(enumerate(relations, 1))
    return [
        row
        for relation in sorted(set(relations))
        for row in [row for row, name in numbered if name == relation][-3:]
    ]


def test_a_given_sample_is_trained_on_and_published_apart(clone, warm):
    train = clone.results / "data/example/train.parquet"
    rows = last_three_of_each_relation(train)
    content = {"format_version": 1, "rows": {3: {1: rows}}}
    (clone.folder / "samples.json").write_text(json.dumps(content))
    given = changed(clone, datasets={"example": {"samples": "samples.json"}}, setup="Given ones")
    drawn = clone.record(RUN)
    for options in ((), ("--touch",)):
        assert "datasets.example.samples" in given.run(*options, succeeds=False, environment=warm)
    assert clone.record(RUN) == drawn
    assert not clone.planned()

    clone.run("publish", "--config", "published_dir=published", environment=warm)
    given.run("--config", "retrain=true", environment=warm)
    triples = to_triples(pq.read_table(train))
    [model] = given.results.glob(f"runs/{RUN}/model")
    cases = to_triples(pq.read_table(model / "case_base.parquet"))
    assert set(cases) == {triples[row - 1] for row in rows}

    given.run("publish", "--config", "published_dir=published/given", environment=warm)
    given.run("published", "--config", "published_dir=published", environment=warm)
    redrawn = given.results / "redrawn"
    first, second = (path / "tables/table7.csv" for path in (redrawn / "given", redrawn))
    assert first.read_text() == (given.results / "tables/table7.csv").read_text()
    assert first.read_text() != second.read_text()
    page = (redrawn / "report.html").read_text()
    assert page.index(f'id="given/{RUN[:-6]}"') < page.index(f'id="{RUN[:-6]}"')
    assert "Given ones" in page
    ids = Counter(re.findall(r' id="([^"]+)"', page))
    assert max(ids.values()) == 1
    assert set(re.findall(r'href="#([^"]+)"', page)) <= ids.keys()


@pytest.mark.parametrize(
    ("spoil", "fact"),
    [
        (lambda rows: [*rows[1:], 100_000], "100,000"),
        (lambda rows: [*rows[1:], rows[1]], "more than once"),
        (lambda rows: rows[1:], "2 triples of AtLocation"),
        (lambda rows: list(range(1, 200)), "199 triples"),
    ],
)
def test_a_sample_that_does_not_fit_is_refused(finished, tmp_path, spoil, fact):
    train = finished.results / "data/example/train.parquet"
    rows = spoil(last_three_of_each_relation(train))
    with pytest.raises(CkbcError, match=fact):
        take_sample(train, tmp_path / "sample.parquet", rows, 3, "relation", "samples.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_papers_samples_fit_conceptnet_and_no_other_order_of_it(raw_dir, tmp_path):
    triples, plan = (
        ckbc.read_triples(raw_dir / "conceptnet/train100k.txt.gz"),
        Plan(default_config()),
    )
    pq.write_table(triples, train := tmp_path / "train.parquet")
    pq.write_table(triples.sort_by("subject"), sorted_ := tmp_path / "sorted.parquet")
    for shots in (5, 20, 40, 160, 320):
        for seed in (1, 2, 3):
            rest = (tmp_path / "s.parquet", plan.given_rows("conceptnet", shots, seed), shots)
            take_sample(train, *rest, "relation", "")
            assert len(pq.read_table(rest[0])) == 34 * shots
            with pytest.raises(CkbcError, match="does not fit"):
                take_sample(sorted_, *rest, "relation", "")
