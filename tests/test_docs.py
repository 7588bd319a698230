"""What the README and the docs show works as shown."""

import re

import pytest
import yaml

import ckbc
import stock
import tiny
from ckbc.config import recipes
from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.experiments.plan import Plan
from driver import Workflow
from manual import PAGES, blocks


def test_the_readmes_python_example(models, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        recipes, "default_config", lambda: merged(default_config(), tiny.config(models))
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / "presets").symlink_to(WORKFLOW_DIR / "presets")
    [example] = blocks("README.md", "python")
    exec(example, {})
    expected = ckbc.load("presets/instruments_kb.tsv").complete("euphonium", "heard_in", n=3)
    assert expected
    printed = capsys.readouterr().out
    assert all(completion.object in printed for completion in expected)


@pytest.mark.parametrize("block", blocks("docs/guides/extending.md", "yaml"))
def test_each_config_example_is_valid(block):
    cpu = merged(default_config(), read_overlay(WORKFLOW_DIR / "presets/cpu.yaml"))
    assert Plan(merged(cpu, yaml.safe_load(block))).config != Plan(cpu).config


def test_the_worked_example_of_a_dataset(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "plants.xlsx") as book:
        sheet = book.add_worksheet("facts")
        for number, row in enumerate([("plant", "link", "value"), *stock.TRIPLES]):
            sheet.write_row(number, 0, row)
    mine = yaml.safe_load(blocks("docs/guides/extending.md", "yaml")[-1])
    cpu = read_overlay(WORKFLOW_DIR / "presets/cpu.yaml")
    workflow = Workflow(tmp_path, merged(cpu, mine))
    assert workflow.planned("table7")["train_generator"] == 3
    splits = [workflow.results / f"data/plants/{name}.parquet" for name in ("train", "dev", "test")]
    workflow.run("results/cpu/data/plants/train.parquet")
    assert sum(len(ckbc.read_triples(path)) for path in splits) == len(stock.TRIPLES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]
