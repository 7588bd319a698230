"""Every stage, every variant and every output, on tiny random models."""

import itertools
import math
import re
import shutil
from statistics import fmean

import pyarrow.parquet as pq
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import ckbc
import tiny
from ckbc.evaluation.rating_tasks import Answers, read_tasks
from ckbc.kb.triples import read_parquet_triples
from ckbc.models.critic import Critic
from ckbc.review.stores.ratings import RatingStore
from driver import Workflow

PAPER_VARIANTS = {
    "comet",
    "ecbrf",
    "random_mask",
    "no_reverse",
    "random_retrieval",
    "only_object",
    "no_prompt",
    "larger_case_base",
}


@pytest.fixture(scope="module")
def workflow(models, tmp_path_factory, warm):
    # The space shows that paths are quoted.
    config = tiny.config(models, results_dir="my out", **tiny.verifying())
    config["outputs"].append("verification")
    config["verification"] = {"dataset": "example", "kb": "example"}
    workflow = Workflow(tmp_path_factory.mktemp("whole"), config)
    workflow.run(environment=warm)
    return workflow


def predictions(workflow, variant):
    run = workflow.results / f"runs/example/bart/{variant}/3/seed1"
    return pq.read_table(run / "predictions.parquet").to_pylist()


def test_every_output_is_written(workflow):
    tables = [
        f"tables/table{n}.{suffix}" for n in (2, 4, 5, 6, 7) for suffix in ("md", "tex", "csv")
    ]
    for name in (*tables, "figures/figure2.pdf", "figures/figure2.png"):
        assert (workflow.results / name).stat().st_size > 100
    assert not list(workflow.results.rglob(".partial*"))
    assert not list(workflow.results.rglob("checkpoints"))


def test_every_cell_is_its_records_metric(workflow):
    rows = workflow.table("table2") + workflow.table("table5") + workflow.table("table7")
    assert {row["variant"] for row in rows} == PAPER_VARIANTS
    assert {row["model"] for row in rows} == {"bart", "gpt2"}
    for row in rows:
        record = workflow.record("{dataset}/{model}/{variant}/{shots}/seed1".format(**row))
        assert float(row["value"]) == pytest.approx(record["metrics"][row["metric"]], abs=1e-6)


def test_each_variant_is_a_different_experiment(workflow):
    runs = [workflow.record(f"example/bart/{variant}/3/seed1") for variant in PAPER_VARIANTS]
    assert len({run["metrics"]["perplexity"] for run in runs}) == len(runs)
    assert len({run["data"]["samples"]["train"]["checksum"] for run in runs}) == 1


def test_a_record_says_what_was_run(workflow):
    record = workflow.record("example/bart/ecbrf/3/seed1")
    assert record["format_version"] == 1
    assert record["settings"]["training"]["learning_rate"] == 3e-3
    assert record["data"]["samples"]["train"]["rows"] == 3 * 8
    assert record["models"]["pretrained"]["revision"].startswith("sha256:")
    assert [step for step, _ in record["training"]["dev_losses"]] == [3, 6]
    assert record["training"]["peak_memory_mb"] > 100
    assert "tok:13a" in record["signatures"]["corpus_bleu"]
    queries = pq.read_table(workflow.results / "runs/example/bart/ecbrf/3/seed1/queries.parquet")
    nats, tokens = (sum(queries[f"reference_{unit}"].to_pylist()) for unit in ("nats", "tokens"))
    assert record["metrics"]["perplexity"] == pytest.approx(math.exp(nats / tokens))
    assert record["metrics"]["bleu2"] == pytest.approx(fmean(queries["bleu2"].to_pylist()))


def test_cases_come_from_the_sample_unless_the_case_base_is_larger(workflow):
    sample = pq.read_table(workflow.results / "samples/example/train-3-seed1.parquet").to_pylist()

    def outside_the_sample(variant):
        shown = [case for row in predictions(workflow, variant) for case in row["cases"]]
        assert shown
        return [case for case in shown if {key: case[key] for key in sample[0]} not in sample]

    assert not outside_the_sample("ecbrf")
    assert not outside_the_sample("random_retrieval")
    assert outside_the_sample("larger_case_base")
    assert not any(row["cases"] for row in predictions(workflow, "comet"))
    assert not (workflow.results / "runs/example/bart/larger_case_base/3/seed1/model").exists()


def test_the_command_line_scores_a_run_as_its_record_does(workflow):
    data, run = workflow.results / "data/example", "example/gpt2/ecbrf/3/seed1"
    scores = ckbc.score(
        workflow.results / "runs" / run / "predictions.parquet",
        data / "test.parquet",
        train=data / "train.parquet",
    )
    assert scores == {name: workflow.record(run)["metrics"][name] for name in scores}


@pytest.mark.parametrize("variant", ["ecbrf", "end_to_end"])
def test_a_runs_model_completes_with_the_cases_that_the_workflow_found(workflow, variant):
    model = ckbc.load(workflow.results / f"runs/example/bart/{variant}/3/seed1/model")
    row = predictions(workflow, variant)[0]
    completion = model.complete(row["subject"], row["relation"], n=10)[0]
    assert [case.subject for case in completion.cases] == [case["subject"] for case in row["cases"]]


def test_the_controls_answer_without_a_model_and_are_scored_like_any_run(workflow):
    def rows(variant):
        run = workflow.results / f"runs/example/none/{variant}/3/seed1"
        return pq.read_table(run / "queries.parquet").to_pylist()

    nearest = [row["cases"][0]["object"] for row in predictions(workflow, "ecbrf")]
    assert [row["object"] for row in rows("copy")] == nearest
    assert len({(row["relation"], row["object"]) for row in rows("constant")}) == 8
    cells = {(row["variant"], row["metric"]): row["value"] for row in workflow.table("beyond")}
    assert (cells["copy", "copied"], cells["copy", "perplexity"]) == ("100.0", "")
    assert cells["constant", "bleu2"] == cells["constant", "bleu2_unseen"] != ""
    assert workflow.record("example/bart/untrained/3/seed1")["training"]["steps"] == 0


def test_accuracy_is_the_share_of_a_runs_generations_that_the_critic_accepts(workflow):
    critic = Critic.load(workflow.results / "critics/example/model", "cpu")
    rows = [row for row in workflow.table("beyond") if row["metric"] == "accuracy"]
    assert {"best", "copy"} < {row["variant"] for row in rows}
    for row in rows:
        run = workflow.results / "runs/example/{model}/{variant}/3/seed1".format(**row)
        generated = read_parquet_triples(run / "predictions.parquet")
        accepted = critic.accepts([triple for triple in generated if triple.object])
        assert float(row["value"]) == pytest.approx(100 * sum(accepted) / len(generated))


def test_only_a_table_with_accuracy_needs_the_critic(models, tmp_path):
    fresh = Workflow(tmp_path, tiny.config(models))
    assert "train_critic" not in fresh.planned("table7")
    assert fresh.planned("beyond")["train_critic"] == 1


def test_the_verification_is_of_its_rows_confidences(workflow):
    cells = [row for row in workflow.table("verification") if row["metric"] == "auc"]
    assert [row["variant"] for row in cells] == ["critic", "no_labels", "dev_labels"]
    for row in cells:
        run = workflow.results / "verifications/example/{model}/{variant}".format(**row)
        scores = pq.read_table(run / "scores.parquet").to_pydict()
        assert list(scores) == ["row", "label", "confidence"]
        auc = 100 * roc_auc_score(scores["label"], scores["confidence"])
        assert float(row["low"]) < float(row["value"]) == pytest.approx(auc)
    assert len({row["value"] for row in cells}) == 3
    assert "Nobody labelled" in (workflow.results / "tables/verification.md").read_text()
    assert (workflow.results / "figures/verification.png").stat().st_size > 10_000


@pytest.mark.slow
def test_on_dev_the_verification_holds_its_labels_out(workflow, warm, tmp_path):
    on_dev = Workflow(
        shutil.copytree(workflow.folder, tmp_path / "copy"), workflow.config | {"score_on": "dev"}
    )
    on_dev.run("verification", environment=warm)
    text = (on_dev.results / "dev/tables/verification.md").read_text()
    for words in ("dev rows", "each subject's own held out", "no test results"):
        assert words in text


def test_a_claims_difference_is_that_of_its_records(workflow):
    rows = workflow.table("claims")
    assert "not run" not in {row["verdict"] for row in rows}
    for row in rows:
        if row["variant"] == "cases_help":
            ecbrf, comet = (
                workflow.record(f"example/{row['model']}/{variant}/3/seed1")["metrics"]
                for variant in ("ecbrf", "comet")
            )
            difference = ecbrf[row["metric"]] - comet[row["metric"]]
            assert float(row["value"]) == pytest.approx(difference, abs=1e-5)


def test_the_report_starts_with_the_claims_and_its_numbers_lead_to_their_records(workflow):
    page = (workflow.results / "report.html").read_text()
    assert re.findall(r'id="output-(\w+)"', page)[:2] == ["claims", "table2"]
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r'id="([^"]+)"', page))
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    perplexity = workflow.record("example/gpt2/comet/3/seed1")["metrics"]["perplexity"]
    assert f'title="example/gpt2/comet/3">{perplexity:.2f}</a>' in page


def test_the_report_alone_trains_nothing(workflow, models):
    more = Workflow(workflow.folder, tiny.config(models, results_dir="my out", seeds=[1, 2]))
    assert more.planned("report") == {"report": 1}


@pytest.mark.slow
def test_in_chromium_the_report_has_table_3_and_every_querys_cases(workflow, page, warm, tmp_path):
    from playwright.sync_api import expect

    rated = Workflow(shutil.copytree(workflow.folder, tmp_path / "rated"), workflow.config)
    tasks = read_tasks(rated.results / "ratings/table3.json")
    store = RatingStore(rated.results / "ratings/table3.sqlite", create=True)
    for rater, (number, task) in itertools.product("pq", enumerate(tasks)):
        grades = dict.fromkeys(Answers.model_fields, 1 + number % 5) | {"preferred": "same"}
        store.add(f"{rater} {number}", rater, task, Answers(**grades))  # Synthetic.
    rated.run("report", environment=warm)
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((rated.results / "report.html").as_uri())
    # On a phone the sections start closed.
    for section in ("#output-table3", "#examples"):
        page.locator(f"{section} > summary").click()
    table = page.locator("#output-table3")
    expect(table).to_contain_text(f"ratings {2 * len(tasks)}, queries {len(tasks)}, ties ")
    expect(table.get_by_role("row", name="ECBRF")).to_contain_text("0.50 (0.50 to 0.50)")
    expect(table.get_by_role("row", name="Agreement without ties")).to_have_count(2)
    assert table.locator(".wide").evaluate_all(
        "all => all.every(e => e.scrollWidth <= e.clientWidth)"
    )

    row = predictions(workflow, "ecbrf")[0]
    page.get_by_label("Subject").fill(row["subject"].upper())
    page.get_by_role("combobox").select_option(row["relation"])
    expect(page.locator(".searched tbody tr:visible")).to_contain_text([row["cases"][0]["object"]])


def test_published_runs_redraw_the_same_tables_without_the_datasets_texts(workflow, warm):
    published = workflow.folder / "published"
    into = ("--config", f"published_dir={published}")
    workflow.run("publish", *into, environment=warm)
    workflow.run("published", *into, "results_dir=elsewhere", environment=warm)
    assert not (published / "tables/table3.md").exists()
    for name in set(workflow.config["outputs"]) - {"table3"}:
        ours = (workflow.results / f"tables/{name}.csv").read_text()
        assert (published / f"tables/{name}.csv").read_text() == ours
        assert (workflow.folder / f"elsewhere/redrawn/tables/{name}.csv").read_text() == ours
    assert {path.suffix for path in published.rglob("runs/**/*.*")} == {".json", ".parquet"}
    files = {path.name for path in published.rglob("verifications/**/*.*")}
    assert files == {"record.json", "scores.parquet"}
    for variant, most_shown in (("ecbrf", 12), ("no_prompt", 0)):
        queries = pq.read_table(published / f"runs/example/bart/{variant}/3/seed1/queries.parquet")
        assert len(queries) - queries["references"].null_count <= most_shown < len(queries)
    assert "results_dir" not in yaml.safe_load((published / "config.yaml").read_text())

    before = sorted(published.rglob("*"))
    other = "variants={no_prompt: {prompt: {closing: So}}}"
    assert "other settings than these" in workflow.run("publish", *into, other, succeeds=False)
    assert sorted(published.rglob("*")) == before


def test_a_second_run_does_nothing(workflow):
    assert "Nothing to be done" in workflow.run()


def test_a_variant_and_its_row_are_added_by_config_alone(workflow, models, warm):
    rows = [{"model": "bart", "variant": name} for name in ("ecbrf", "with_dpr", "two_beams")]
    changes = {
        "results_dir": "my out",
        "variants": {
            "with_dpr": {"label": "One case from DPR", "cases": {"count": 1, "retriever": "dpr"}},
            "two_beams": {"decoding": {"beams": 2}},
        },
        "tables": {
            "mine": {
                "title": "Mine",
                "metrics": ["chrf"],
                "datasets": ["example"],
                "shots": [3],
                "rows": rows,
            }
        },
    }
    extended = Workflow(workflow.folder, tiny.config(models, **changes))
    jobs = extended.planned("mine")
    assert (jobs["train_generator"], jobs["predict_objects"]) == (1, 2)
    extended.run("mine", environment=warm)
    assert [row["variant"] for row in extended.table("mine") if row["value"]] == [
        row["variant"] for row in rows
    ]
    assert {len(row["cases"]) for row in predictions(workflow, "with_dpr")} == {1}
    text = (workflow.results / "tables/mine.md").read_text()
    assert "One case from DPR" in text
    assert "nc:6" in text
