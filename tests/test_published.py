"""The committed tables, and the README's figures, are those of the committed records."""

import csv
import re

from ckbc.experiments.config import WORKFLOW_DIR
from ckbc.report.published import Published

FOLDER = WORKFLOW_DIR / "results/published"


def tables(folder):
    return {path.name: path.read_text() for path in (folder / "tables").iterdir()}


def test_the_records_redraw_the_committed_tables(tmp_path):
    Published(FOLDER).redraw(tmp_path)
    assert "harvest.csv" in tables(FOLDER)
    assert tables(tmp_path) == tables(FOLDER)
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 5e6


def test_the_readme_quotes_the_published_harvest():
    rows = csv.DictReader(tables(FOLDER)["harvest.csv"].splitlines())
    values = {(row["variant"], row["metric"]): row["value"] for row in rows}
    variants = Published(FOLDER).plan.config.harvest.variants
    by_label = {variant.label: name for name, variant in variants.items()}
    readme = (WORKFLOW_DIR / "README.md").read_text()
    quoted = re.findall(r"^\| (.+) \| ([\d.]+) \| ([\d.]+) \| ([\d,]+) \|$", readme, re.M)
    assert quoted
    forms = {"accuracy": ".1f", "novel_triples": ".1f", "quantity": ",.0f"}
    for label, *figures in quoted:
        name = by_label[label]
        assert figures == [format(float(values[name, key]), form) for key, form in forms.items()]


def test_the_readme_quotes_the_published_completions():
    rows = csv.DictReader(tables(FOLDER)["beyond.csv"].splitlines())
    values = {
        (row["variant"], row["dataset"]): row["value"] for row in rows if row["metric"] == "bleu2"
    }
    variants = Published(FOLDER).plan.config.variants
    by_label = {variant.label: name for name, variant in variants.items()}
    readme = (WORKFLOW_DIR / "README.md").read_text()
    quoted = re.findall(r"^\| ([^|]+) \| ([\d.]+) \| ([\d.]+) \|$", readme, re.M)
    assert quoted
    for label, *figures in quoted:
        expected = (values[by_label[label], dataset] for dataset in ("conceptnet", "atomic"))
        assert figures == [f"{float(value):.2f}" for value in expected]
