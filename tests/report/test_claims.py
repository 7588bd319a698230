"""Verdicts, the marks in LaTeX, and the notes on settings, from records made here."""

from statistics import fmean

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.errors import CkbcError
from ckbc.evaluation.metrics import score_run
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.experiments.plan import Plan
from ckbc.kb.triples import Query, Triple
from ckbc.report.claims import claims_table
from ckbc.report.document import to_latex
from ckbc.report.results import KEY_COLUMNS, Results
from ckbc.report.verdicts import MEANINGS, overall
from report.records import PLAN, changed, record, rows_of, table


def claims(paths, *metrics):
    findings = {name: {"metrics": list(metrics)} for name in PLAN.outputs["claims"].findings}
    overlay = {
        "claims": {"claims": {"findings": findings}},
        "metrics": {"mine": {"code": "a.py:f"}},
    }
    plan = Plan(merged(default_config(), overlay))
    return claims_table(plan.outputs["claims"], Results(plan.context("claims"), paths))


def scored(folder, variant, seed, scores, shots=40):
    queries = {f"subject {number}": score for number, score in enumerate(scores)}
    path = record(folder, variant, seed, shots=shots, queries=queries)
    changed(path, "metrics.bleu2", fmean(scores))
    return path


def test_a_claim_about_two_sizes_is_a_difference_of_differences(tmp_path):
    scores = {("ecbrf", 5): 9, ("comet", 5): 2, ("ecbrf", 40): 13, ("comet", 40): 10}
    paths = [
        record(tmp_path, variant, 1, shots=shots, queries={"a": score, "b": score + 4})
        for (variant, shots), score in scores.items()
    ]
    rows = rows_of(claims(paths, "bleu2"))
    assert len({tuple(row[column] for column in KEY_COLUMNS) for row in rows}) == len(rows)
    done = {
        (row["variant"], row["shots"]): [float(row[key]) for key in ("first", "second", "value")]
        for row in rows
        if row["verdict"] != "not run"
    }
    assert done == {
        ("cases_help", "5"): [11, 4, 7],
        ("cases_help", "40"): [15, 12, 3],
        ("more_with_little_data", "5"): [7, 3, 4],
        ("novelty_rises", "40"): [15, 12, 3],
    }


@pytest.mark.parametrize(
    ("counts", "word"),
    [
        ({"holds": 2}, "holds"),
        ({"holds": 1, "undecided": 1}, "partly holds"),
        ({"holds": 13, "reversed": 1}, "partly holds"),
        ({"holds": 3, "reversed": 1}, "mixed"),
        ({"reversed": 1, "undecided": 3}, "partly reversed"),
        ({"leans for": 13, "leans against": 1}, "leans for"),
        ({"leans for": 3, "leans against": 1}, "leans both ways"),
        ({"leans against": 1, "undecided": 3}, "leans against"),
        ({"undecided": 3}, "undecided"),
    ],
)
def test_a_findings_word_follows_its_comparisons_and_is_explained(counts, word):
    assert overall([one for one, count in counts.items() for _ in range(count)]) == word
    assert word in MEANINGS


def test_one_seed_only_leans_and_does_not_decide_a_finding_that_has_three(tmp_path):
    paths = [scored(tmp_path, "ecbrf", 1, [1, 2], 5), scored(tmp_path, "comet", 1, [8, 9], 5)]
    assert claims(paths, "bleu2").findings[0].verdict == "leans against"
    for seed in (1, 2, 3):
        paths += [scored(tmp_path, "ecbrf", seed, [8, 9]), scored(tmp_path, "comet", seed, [1, 2])]
    document = claims(paths, "bleu2")
    assert document.findings[0][3:5] == (
        "holds",
        "On 3 seeds (ConceptNet, BART, 40-shot), 1 comparison holds. For one, BLEU-2 8.50 against "
        "1.50. On one seed, 1 comparison leans against it. Not run: 22 more.",
    )
    assert {"Holds", "Leans against"} <= {note.partition(":")[0] for note in document.notes}


def test_the_claim_on_novelty_compares_the_systems_of_table_5():
    tested = {run.cell for run in PLAN.runs("table5") if run.dataset == "conceptnet"}
    finding = PLAN.outputs["claims"].findings["novelty_rises"]
    assert {(cell.variant, cell.shots) for cell in tested if cell.variant != "comet"} == {
        (finding.better_with(shots), shots) for shots in (20, 160, "full")
    }


def test_any_metric_with_a_score_for_each_query_gives_the_difference_of_the_records(tmp_path):
    references = {Query(f"s{n}", "R"): ["a red apple", f"pear {n}"][: 1 + n % 2] for n in range(12)}
    known, paths, metrics = [Triple(f"s{n}", "R", "a red apple") for n in range(5)], [], []
    for variant, every in (("ecbrf", 2), ("comet", 3)):
        rows = [
            query._asdict()
            | {"object": "a pear" if n % every else "a red apple", "mine": float(n * every)}
            | {"cases": [{"object": "a pear"}], "reference_nats": n / every, "reference_tokens": 3}
            for n, query in enumerate(references)
        ]
        scores = score_run(pa.Table.from_pylist(rows), references, known, known)
        metrics.append(scores.metrics | {"mine": fmean(row["mine"] for row in rows)})
        paths.append(record(tmp_path, variant, 1))
        changed(paths[-1], "metrics", metrics[-1])
        pq.write_table(scores.queries, paths[-1].with_name(QUERIES_FILE))
    names = ["perplexity", "nats_per_object", "bleu2", "exact", "rouge_l", "cider", "mine"]
    names += [
        "novel_triples",
        "novel_objects",
        "copied",
        "bleu2_seen",
        "bleu2_unseen",
        "perplexity_unseen",
    ]
    found = {
        row["metric"]: row["value"]
        for row in claims(paths, *names).csv_rows
        if row["variant"] == "cases_help" and row["seeds"]
    }
    assert found == pytest.approx({name: metrics[0][name] - metrics[1][name] for name in names})
    with pytest.raises(CkbcError, match="no `chrf` for each query"):
        claims(paths, "chrf")


@pytest.mark.parametrize(("seeds", "sign"), [((1,), r"\circ"), ((1, 2), "*")])
def test_latex_marks_the_best_value_and_those_that_are_decidedly_worse(tmp_path, seeds, sign):
    scores = {"ecbrf": [9, 5] * 9, "only_object": [4, 9] * 9, "no_prompt": [2, 2] * 9}
    paths = [scored(tmp_path, name, seed, scores[name]) for name in scores for seed in seeds]
    latex = to_latex(table("table7", paths)).replace(r" $\pm$ 0.00", "")
    for row in (r"1.00 & \textbf{7.00} \\", r"1.00 & 6.50 \\", rf"1.00 & 2.00$^{{{sign}}}$ \\"):
        assert row in latex
    assert f"$^{{{sign}}}$: worse" in latex


def settings_notes(folder, overlay, sizes=(40,)):
    plan = Plan(merged(default_config(), overlay))
    paths = [record(folder, "ecbrf", 1, shots=shots, plan=plan) for shots in sizes]
    return [note for note in table("table2", paths, plan).notes if note.startswith("Our settings")]


def test_the_papers_own_settings_get_no_note(tmp_path):
    assert settings_notes(tmp_path, {}, (5, 40, "full")) == []


def test_the_note_on_settings_follows_what_is_laid_over_a_preset(tmp_path):
    mine = {"training": {"learning_rate": 0.003, "max_steps": 30}}
    [note] = settings_notes(tmp_path, merged(read_overlay(WORKFLOW_DIR / "presets/cpu.yaml"), mine))
    for words in ("learning rate 0.003 (1e-5)", "most steps 30 (no limit)", "MiniLM", "drawn anew"):
        assert words in note
    assert "3e-5" not in note


def test_the_parameters_of_an_own_source_are_noted_for_its_runs_alone(tmp_path):
    cases = {"source": "mine.py:Mine", "parameters": {"n": 3}}
    plan = Plan(merged(default_config(), {"variants": {"no_prompt": {"cases": cases}}}))
    paths = [record(tmp_path, variant, 1, plan=plan) for variant in ("ecbrf", "no_prompt")]
    assert [note for note in table("table7", paths, plan).notes if "cases." in note] == [
        "Our settings for ECBRF without prompts, with the paper's in brackets: cases.parameters.n "
        "3 (not set); cases.source mine.py:Mine (retrieved)."
    ]


def test_a_note_names_the_runs_that_it_is_about(tmp_path):
    schedule = [*default_config()["schedule"], {"shots": ["full"], "training": {"epochs": 1}}]
    assert settings_notes(tmp_path, {"schedule": schedule}, (5, "full")) == [
        "Our settings for all the data, with the paper's in brackets: most epochs 1 (20)."
    ]
