"""Table 3 from ready-made runs and synthetic ratings."""

import re

import pytest

from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.errors import CkbcError
from ckbc.evaluation.rating_statistics import kappa, mean_pairwise, mean_with_interval, spearman
from ckbc.evaluation.rating_tasks import Answers, read_tasks
from ckbc.evaluation.record import Record
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.experiments.plan import Plan
from ckbc.files import write_json
from ckbc.kb.triples import Triple, to_table, write_parquet
from ckbc.report.document import to_markdown
from ckbc.report.ratings import rating_table, rating_tasks
from ckbc.report.results import Results
from ckbc.review.stores.ratings import RatingStore
from driver import Workflow

CONFIG = {"results_dir": "results", "finished_only": True}
PLAN = Plan(merged(default_config(), CONFIG))
# For the queries 0 to 3: ECBRF's preference, then COMET's and ECBRF's validness.
SYNTHETIC = {
    "p": ([1, 1, 0.5, 0], [1, 1, 3, 3], [3, 3, 5, 5]),
    "q": ([1, 1, 0, 0], [1, 1, 3, 3], [3, 3, 5, 5]),
    "r": ([1, 0.5, 0.5, 0], [1, 3, 1, 3], [3, 5, 3, 5]),
}


def finish_runs(folder, last_ecbrf_object="ecbrf"):
    """Both runs of ConceptNet at 20-shot, and one of the two at 160-shot."""
    paths = []
    for run in PLAN.runs("table3")[:3]:
        place = folder / f"results/runs/{run.cell}/seed{run.seed}"
        record = Record(
            **run._asdict(),
            settings=PLAN.effective_settings(run),
            data={
                "samples": {"test": {"rows": 4}},
                "splits": {"test": 4},
                "official_train_file": 1,
            },
            commit=None,
            models={},
            libraries={},
            training={},
            prediction={},
            metrics={},
            signatures={},
        )
        objects = [run.variant] * 3 + [last_ecbrf_object if run.variant == "ecbrf" else "comet"]
        triples = [Triple(str(number), "IsA", text) for number, text in enumerate(objects)]
        write_parquet(to_table(triples), place / QUERIES_FILE)
        write_json(place / "record.json", record.model_dump())
        paths.append(place / "record.json")
    return Results(PLAN.context("table3"), paths)


def rate(store, tasks):
    for rater, (preferences, comet, ecbrf) in SYNTHETIC.items():
        for task in tasks:
            query = int(task.subject)
            ours, theirs = "ab" if task.objects[0] == "ecbrf" else "ba"
            answers = {
                f"validness_{ours}": ecbrf[query],
                f"validness_{theirs}": comet[query],
                f"informativeness_{ours}": 4,
                f"informativeness_{theirs}": 2,
                "preferred": {1: ours, 0.5: "same", 0: theirs}[preferences[query]],
            }
            store.add(f"{rater} {query}", rater, task, Answers(**answers))


def drawn(results, store):
    rated = PLAN.outputs["table3"]
    tasks = rating_tasks(rated, results).tasks
    table = rating_table(rated, results, tasks, store.ratings(), store.path)
    rows = {
        (row["variant"], row["metric"]): row
        for row in table.csv_rows
        if (row["dataset"], row["shots"]) == ("conceptnet", 20)
    }
    return rows, to_markdown(table)


@pytest.fixture
def rated(tmp_path):
    results, store = finish_runs(tmp_path), RatingStore(tmp_path / "store.sqlite", create=True)
    tasks = rating_tasks(PLAN.outputs["table3"], results).tasks
    assert len({task.systems for task in tasks}) == 2
    rate(store, tasks)
    return results, store


def test_the_figures_match_a_worked_example(rated):
    rows, text = drawn(*rated)
    # The queries' mean preferences are 1, 5/6, 1/3 and 0, and their mean is 13/24.
    preference = rows["ecbrf", "preference"]
    assert preference["value"] == pytest.approx(13 / 24)
    assert rows["comet", "preference"]["value"] == pytest.approx(11 / 24)
    assert [preference[key] for key in ("ratings", "queries", "raters")] == [12, 4, 3]
    # Observed and chance agreement: p and q 3/4 and 6/16, p and r 3/4 and 5/16, q and r 1/2 and
    # 4/16. So the kappas are 3/5, 7/11 and 1/3.
    assert preference["agreement"] == pytest.approx((3 / 5 + 7 / 11 + 1 / 3) / 3)
    # The queries' means are 3, 11/3, 13/3 and 5: mean 4, variance 20/27, standard error 0.43033.
    # Student's t for 3 degrees of freedom is 3.18245, which gives 4 ± 1.36951; the scale ends at 5.
    validness = rows["ecbrf", "validness"]
    assert [validness[key] for key in ("value", "low", "high")] == pytest.approx(
        [4, 2.63049, 5], 1e-5
    )
    # Over the 8 generations, the ranks less their mean are -3 -3 0 0 0 0 3 3 for p and q, and
    # -3 0 -3 0 0 3 0 3 for r. The correlations are 1, 18/36 and 18/36.
    assert validness["agreement"] == validness["overall_agreement"] == pytest.approx(2 / 3)
    assert rows["comet", "informativeness"]["value"] == 2
    assert re.search(r"4\.00 \(2\.63 to 5\.00\).*\n\| … the paper .* 2\.47 ", text)
    assert "ratings 12, queries 4, ties 0, raters 3" in text


def test_ties_are_counted_and_the_agreement_is_given_without_them_too(tmp_path):
    results, store = finish_runs(tmp_path, "comet"), RatingStore(tmp_path / "s.sqlite", create=True)
    tasks = rating_tasks(PLAN.outputs["table3"], results).tasks
    rate(store, [task for task in tasks if not task.is_tie])
    without = drawn(results, store)[0]["ecbrf", "preference"]
    [tie] = (task for task in tasks if task.is_tie)
    grades = dict.fromkeys(Answers.model_fields, 3) | {"preferred": "same"}
    for rater in SYNTHETIC:
        store.add(f"tie {rater}", rater, tie, Answers(**grades))
    row = drawn(results, store)[0]["ecbrf", "preference"]
    assert (without["ties"], row["ties"], row["queries"]) == (0, 1, 4)
    assert row["agreement"] > row["agreement_without_ties"] == without["agreement"]


def test_after_retraining_only_ratings_of_the_same_words_count(rated, tmp_path):
    rows, text = drawn(finish_runs(tmp_path, "something new"), rated[1])
    assert rows["ecbrf", "preference"]["value"] == pytest.approx((1 + 5 / 6 + 1 / 3) / 3)
    assert "not counted: 3." in text


def test_too_few_or_constant_ratings_give_no_figure():
    same = {(rater, item): 1.0 for rater in "pq" for item in range(3)}
    apart = {("p", 0): 1.0, ("p", 1): 0.0, ("q", 2): 1.0, ("q", 3): 0.0}
    for scores in (same, apart, {}):
        assert mean_pairwise(spearman, scores) is mean_pairwise(kappa, scores) is None
    assert mean_with_interval({("p", 0): 2, ("q", 0): 3}, (1, 5)) == (2.5, None, None)


@pytest.mark.parametrize("preset", ["cpu", "demo"])
def test_a_preset_trains_nothing_for_table3_alone(preset):
    plan = Plan(merged(default_config(), read_overlay(WORKFLOW_DIR / f"presets/{preset}.yaml")))
    assert set() < set(plan.runs("table3")) <= set(plan.runs("table5"))


def test_the_config_must_pair_the_systems():
    rows = [{"model": "bart", "variant": "comet"}]
    with pytest.raises(CkbcError, match=r"ratings\.table3: Raters compare two systems"):
        Plan(merged(default_config(), {"ratings": {"table3": {"rows": rows}}}))


def test_the_workflow_redraws_for_new_ratings_and_never_touches_them(tmp_path):
    finish_runs(tmp_path)
    workflow = Workflow(tmp_path, CONFIG)
    workflow.run("table3")
    rows = workflow.table("table3")
    assert len(rows) == 36
    assert all(row["paper"] and not row["value"] for row in rows)
    text = (workflow.results / "tables/table3.md").read_text()
    assert "ckbc review rate results/ratings/table3.json" in text

    path = workflow.results / "ratings/table3.sqlite"
    assert not path.exists()
    rate(RatingStore(path, create=True), read_tasks(path.with_suffix(".json")))
    saved = path.read_bytes()
    workflow.run("table3")
    assert sum(bool(row["value"]) for row in workflow.table("table3")) == 6
    workflow.run("table3", "--delete-all-output")
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == saved
