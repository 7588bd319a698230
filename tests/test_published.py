"""The committed tables, and the README's figures, are those of the committed records."""

import csv
import json
import re
from collections import defaultdict
from statistics import median

import pytest

from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.experiments.cells import Cell, Run
from ckbc.experiments.cost import Budget, memory_request
from ckbc.report.differences import difference
from ckbc.report.publishing import Published

FOLDER = WORKFLOW_DIR / "results/published"


def tables(folder):
    return {path.name: path.read_text() for path in (folder / "tables").iterdir()}


def rows(name, folder=FOLDER, **wanted):
    every = csv.DictReader(tables(folder)[f"{name}.csv"].splitlines())
    return [row for row in every if wanted.items() <= row.items()]


def test_the_records_redraw_the_committed_tables(tmp_path):
    for number, setup in enumerate(Published(FOLDER).setups()):
        setup.redraw(tmp_path / str(number))
        assert tables(tmp_path / str(number)) == tables(setup.folder)
    assert "harvest.csv" in tables(FOLDER)
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 10e6


@pytest.mark.parametrize(("label", "metric"), [("Perplexity", "perplexity"), ("BLEU-2", "bleu2")])
def test_the_readmes_headline_is_the_published_claim(label, metric):
    where = {"dataset": "conceptnet", "model": "bart", "shots": "40", "metric": metric}
    converged = FOLDER / "converged"
    [claim] = rows("claims", converged, variant="cases_help", seeds="3", **where)
    ecbrf, comet, gap, low, high = (
        float(claim[key]) for key in ("first", "second", "value", "low", "high")
    )
    papers = (
        rows("table2", converged, variant=name, **where)[0]["paper"] for name in ("comet", "ecbrf")
    )
    assert (
        f"| {label} | {comet:.2f} | {ecbrf:.2f} | {gap:+.2f} ({low:+.2f} to {high:+.2f}) | "
        f"{', '.join(f'{float(paper):.2f}' for paper in papers)} |"
    ) in (WORKFLOW_DIR / "README.md").read_text()


def test_the_readmes_verdicts_are_those_of_the_published_tables():
    by_finding = defaultdict(list)
    for name in ("converged/tables/claims.md", "tables/claims.md", "tables/harvest.md"):
        in_short = (FOLDER / name).read_text().split("\n## ")[1]
        for finding, verdict in re.findall(r"^\| ([^|.]+)\.[^|]*\| ([^|]+?) +\|", in_short, re.M):
            by_finding[finding].append(verdict)
    readme = (WORKFLOW_DIR / "README.md").read_text()
    for finding in Published(FOLDER).plan.config.claims["claims"].findings.values():
        assert " | ".join(["", finding.text, *by_finding[finding.text], ""]).strip() in readme
    [true], [novel] = (
        by_finding[f"{n}% of its triples are {w}"] for n, w in ((85, "true"), (89, "novel"))
    )
    assert f"its accuracy is {true} and its novelty is {novel}" in readme


def test_conceptnets_40_shot_perplexities_are_as_near_the_papers_as_the_docs_say():
    where = {"dataset": "conceptnet", "model": "bart", "shots": "40", "metric": "perplexity"}
    cells = rows("table2", **where) + rows("table7", **where)
    assert max(float(cell["value"]) / float(cell["paper"]) for cell in cells) < 1.025


@pytest.mark.parametrize("variant", ["prefix_pdbs_filtered", "untuned", "untuned_verified"])
def test_the_readme_quotes_the_published_harvest(variant):
    own = {row["metric"]: row for row in rows("harvest", variant=variant)}
    true = (float(own["true_labelled"][key]) for key in ("value", "low", "high"))
    others = (float(own[key]["value"]) for key in ("accuracy", "novel_triples", "new_per_query"))
    quoted = "| {:.1f} ({:.1f} to {:.1f}) | {:.1f} | {:.1f} | {:.1f} |".format(*true, *others)
    assert quoted in (WORKFLOW_DIR / "README.md").read_text()


@pytest.mark.parametrize(
    ("dataset", "variant"),
    [
        ("lmkbc2022", "fill"),
        ("country-codes", "fill"),
        ("periodic", "fill"),
        ("starwars", "fill"),
        ("physical", "fill"),
        ("redocred", "fill"),
        ("redocred", "fill_with_docs"),
    ],
)
def test_the_readme_quotes_the_published_fills(dataset, variant):
    published = [row for row in rows("completion", dataset=dataset) if row["value"]]
    ours = {row["metric"]: float(row["value"]) for row in published if row["variant"] == variant}
    rivals = {"best_passage"} if variant == "fill_with_docs" else set()
    baseline = max(
        float(row["value"])
        for row in published
        if row["metric"] == "first_right" and (row["model"] == "none" or row["variant"] in rivals)
    )
    readme = (WORKFLOW_DIR / "README.md").read_text()
    quoted = "| {queries:,.0f} | {kept:,.0f} | {precision:.1f} | {calibration_error:.1f} | "
    assert f"{quoted.format(**ours)}{ours['first_right']:.1f} | {baseline:.1f} |" in readme
    assert dataset != "lmkbc2022" or f"on LM-KBC is {ours['set_f1']:.1f}," in readme
    assert variant != "fill_with_docs" or f"finds {ours['recall']:.0f}% of the answers" in readme


def test_the_readme_quotes_the_published_verification():
    ours = rows("verification", metric="auc", seeds="1")
    auc = {row["variant"]: float(row["value"]) for row in ours}
    quoted = f"{auc['no_labels']:.1f} with no labels, and {auc['dev_labels']:.1f} with"
    assert quoted in (WORKFLOW_DIR / "README.md").read_text()


def test_the_docs_quote_the_published_runs_beyond_the_paper():
    values = {
        (row["variant"], row["dataset"]): row["value"] for row in rows("beyond", metric="bleu2")
    }
    variants = Published(FOLDER).plan.config.variants
    by_label = {variant.label: name for name, variant in variants.items()}
    page = (WORKFLOW_DIR / "docs/results/beyond.md").read_text()
    quoted = re.findall(r"^\| ([^|`]+) \| ([\d.]+) \| ([\d.]+) \|$", page, re.M)
    assert quoted
    for label, *figures in quoted:
        expected = (values[by_label[label], dataset] for dataset in ("conceptnet", "atomic"))
        assert figures == [f"{float(value):.2f}" for value in expected]


@pytest.mark.parametrize(
    "other",
    [
        Cell("atomic", "none", "constant", 40),
        Cell("conceptnet", "smollm2_1.7b", "best_lora_without_cases", 40),
    ],
)
def test_the_docs_quote_the_lead_of_the_run_with_lora_with_its_interval(other):
    results = Published(FOLDER).results["beyond"]
    signs = {other._replace(model="smollm2_1.7b", variant="best_lora"): 1, other: -1}
    lead = "{:.2f} ({:.2f} to {:.2f})".format(*difference(signs, "bleu2", [1], results).interval)
    assert lead in (WORKFLOW_DIR / "docs/results/beyond.md").read_text()


@pytest.mark.parametrize("job", ["training", "prediction"])
def test_the_rules_ask_for_a_tenth_more_memory_than_the_runs_with_lora_took(job):
    cost_of = getattr(Budget(Published(FOLDER).plan), job)
    paths = list(FOLDER.glob("runs/*/*/best_lora*/*/*/record.json"))
    assert paths
    for record in (json.loads(path.read_text()) for path in paths):
        run = Run(*(record[key] for key in ("dataset", "model", "variant", "shots", "seed")))
        assert memory_request(cost_of(run), attempt=1) > 1.1 * record[job]["peak_memory_mb"], run


def test_the_readme_quotes_the_benchmarks_record():
    record = json.loads((WORKFLOW_DIR / "benchmarks/bench.json").read_text())
    quoted = re.findall(r"(\d+\.\d) times", (WORKFLOW_DIR / "README.md").read_text())
    tasks = ("fill", "documents", "verify")
    assert quoted == [f"{record[f'{task}_vs_fastest_peer']:.1f}" for task in tasks]


def test_the_docs_quote_the_benchmarks_record():
    record = json.loads((WORKFLOW_DIR / "benchmarks/bench.json").read_text())
    page = (WORKFLOW_DIR / "docs/results/performance.md").read_text()
    quoted = re.findall(r"^\| `(\w+)_vs_(\w+)` \|[^|]+\| (.+) \|$", page, re.M)
    assert quoted
    for task, baseline, figures in quoted:
        seconds = (median(record["details"][task][name]["seconds"]) for name in ("ours", baseline))
        assert figures == "{:.2f} | {:.3g} | {:.3g}".format(
            record[f"{task}_vs_{baseline}"], *seconds
        )
