"""`true_labelled` counts for the very triples that were drawn, and for no others."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.errors import CkbcError
from ckbc.evaluation import labelling
from ckbc.evaluation.record import read_record
from ckbc.experiments.cells import cells_of
from ckbc.experiments.plan import Plan
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.wording import Wording
from ckbc.report.harvest_table import harvest_table
from ckbc.report.outputs import finished_results
from ckbc.report.publishing import publish

PUBLISHED = WORKFLOW_DIR / "results/published"
ROW = "harvests/conceptnet/gpt2/prefix_pdbs_filtered"
CONFIG = merged(default_config(), read_overlay(PUBLISHED / "config.yaml")) | {
    "outputs": ["harvest"]
}


def filled(draws):
    """Synthetic labels: the first 50 of the first draw are true."""
    relations = {triple.relation for drawn in draws for triple in drawn}
    sheet = labelling.blank_sheet(draws, Wording.resolve(relations), "Sure.", 0)
    for line in sheet.triples:
        line.label = Triple(line.subject, line.relation, line.object) in draws[0][:50]
    sheet.labeller, sheet.model_labelled = "a test", True
    return sheet


@pytest.fixture
def results(tmp_path):
    folder = tmp_path / "results"
    scores = pq.read_table(shutil.copytree(PUBLISHED / ROW, folder / ROW) / "scores.parquet")
    drawn = labelling.draw(to_triples(scores.filter(scores["kept"])), 200, 0)
    labelling.write_sheet(filled([drawn]), folder / "labels.yaml")
    return folder


def table(results, **changes):
    plan = Plan(merged(CONFIG, {"harvest": {"labelling": changes}}))
    cells = cells_of(plan.config.harvest)
    return harvest_table("", cells, finished_results(plan, "harvest", results))


def test_the_table_leads_with_the_share_and_says_who_labelled(results):
    document = table(results)
    assert document.blocks[0].header[1:3] == ["True", "Critic accepts"]
    low, high = binomtest(50, 200).proportion_ci(method="wilson")
    assert document.blocks[0].rows[0][1] == f"25.0 ({100 * low:.1f} to {100 * high:.1f})"
    assert "model-labelled, by a test" in document.lead[0]


def test_the_papers_accuracy_is_held_against_what_is_true_and_not_against_the_critic(results):
    document = table(results)
    assert document.blocks[0].rows[1][1:3] == ["85", ""]
    true = document.findings[0]
    assert (true.text, true.verdict) == ("85% of its triples are true", "not reached")
    assert "25.0% are true (model-labelled" in true.evidence
    assert table(results, triples=100).findings[0].verdict == "not measured"


def test_a_comparison_of_two_harvests_is_that_of_their_records():
    document = table(PUBLISHED)
    values = {(row["variant"], row["metric"]): row["value"] for row in document.csv_rows}
    accepted = [values[row, "accuracy"] for row in ("prefix_pdbs_filtered", "fine_tuned")]
    found = [
        values[row, "quantity"] / values[row, "queries"] for row in ("prefix_pdbs", "prefix_beam")
    ]
    rows = document.blocks[1].rows
    for row, (first, second) in ((rows[1], accepted), (rows[3], found)):
        assert row[2:5] == [f"{first:.1f}", f"{second:.1f}", f"{first - second:+.1f}"]


@pytest.mark.parametrize("change", ["fewer", "another harvest", "a missing label"])
def test_labels_count_for_no_other_draw(results, change):
    sheet = labelling.read_sheet(results / "labels.yaml")
    if change == "a missing label":
        sheet.triples[7].label = None
        labelling.write_sheet(sheet, results / "labels.yaml")
    if change == "another harvest":
        scores = pq.read_table(results / ROW / "scores.parquet")
        others = [text != sheet.triples[7].object for text in scores["object"].to_pylist()]
        pq.write_table(scores.filter(others), results / ROW / "scores.parquet")
    document = table(results, triples=100 if change == "fewer" else 200)
    assert "True" not in document.blocks[0].header
    assert "do not count for: Prefix, p-DBS, filter." in document.lead[0]


def test_the_labels_are_published_and_the_record_has_their_share(results, tmp_path):
    publish(CONFIG, results, folder := tmp_path / "published")
    assert (folder / "labels.yaml").read_bytes() == (results / "labels.yaml").read_bytes()
    assert read_record(folder / ROW / "record.json").metrics["true_labelled"] == 25
    assert "| 25.0 (" in (folder / "tables/harvest.md").read_text()


def test_a_password_in_the_judges_address_is_not_published(results, tmp_path):
    judge = CONFIG["judge"] | {"url": "http://me:secret@localhost/v1", "model": "rater"}
    record = json.loads((results / ROW / "record.json").read_text())
    record["settings"]["judge"] = {"model": "rater", "triples": judge["triples"]}
    (results / ROW / "record.json").write_text(json.dumps(record))
    publish(CONFIG | {"judge": judge}, results, tmp_path / "published")
    assert read_overlay(tmp_path / "published/config.yaml")["judge"]["url"] == "http://localhost/v1"


def test_publishing_one_output_keeps_the_others_order(results, tmp_path):
    folder = shutil.copytree(PUBLISHED, tmp_path / "published")
    outputs = read_overlay(folder / "config.yaml")["outputs"]
    publish(CONFIG | {"outputs": outputs}, results, folder)
    assert read_overlay(folder / "config.yaml")["outputs"] == outputs


def test_the_sheet_hides_whose_a_triple_is_and_keeps_any_text(tmp_path):
    texts = ["yes", "null", "1e3", "a: b", "# c", "{d}", "'", "é" * 300, *map(str, range(50))]
    draws = [[Triple("s", relation, text) for text in texts] for relation in ("R", "S")]
    sheet = filled(draws)
    blind = [
        [one.model_dump(exclude={"label"}) for one in filled(own).triples]
        for own in (draws, draws[::-1])
    ]
    assert blind[0] == blind[1]
    assert {line.relation for line in sheet.triples[:10]} == {"R", "S"}
    labelling.write_sheet(sheet, tmp_path / "labels.yaml")
    assert labelling.read_sheet(tmp_path / "labels.yaml") == sheet


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("labeller: a test", "labeller:", "does not say who labelled it"),
        ("label: true", "label: maybe", "At triples number 1 label: Input should be a valid bool"),
        ("format_version: 1", "format_version: 2", "Upgrade ckbc"),
        ("triples:", "triples: [", "Cannot read the labels"),
    ],
)
def test_a_faulty_sheet_is_refused(tmp_path, old, new, message):
    labelling.write_sheet(filled([[Triple("s", "R", "o")]]), path := tmp_path / "labels.yaml")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(CkbcError, match=message):
        labelling.read_sheet(path)
