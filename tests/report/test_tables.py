import csv
import html
import shlex
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.errors import CkbcError
from ckbc.experiments.cost import Budget, describe_time
from ckbc.experiments.paths import QUERIES_FILE
from ckbc.experiments.plan import Plan
from ckbc.report.claims import claims_table
from ckbc.report.document import Block, Document, to_latex, to_markdown
from ckbc.report.examples import example_table
from ckbc.report.outputs import draw, finished_results, missing_from_own, missing_from_published
from ckbc.report.page import Setup, write_report
from ckbc.report.publishing import publish
from ckbc.report.results import KEY_COLUMNS, Results
from ckbc.report.tables import metric_table
from report.records import PLAN, changed, record, rows_of, table

AWKWARD = r"=1+1 <b>x</b> | 100% & $y_1$ #{z} \input{a} ~^ [l](u) *e*"


def test_a_cell_is_the_mean_over_the_seeds_that_its_column_shares(tmp_path):
    paths = [record(tmp_path, "ecbrf", seed, value) for seed, value in {1: 8, 2: 10, 3: 99}.items()]
    paths += [record(tmp_path, "no_prompt", seed, 7) for seed in (1, 2)]
    document = table("table7", paths)
    cells = {row["variant"]: row for row in rows_of(document) if row["metric"] == "perplexity"}
    assert list(cells["ecbrf"].values()) == [
        *("table7", "conceptnet", "bart", "ecbrf", "40", "perplexity"),
        *("9.0", "1.414214", "2", "8.7"),
    ]
    assert list(cells["ecbrf"])[6:] == ["value", "sd", "seeds", "paper"]
    assert (cells["only_object"]["value"], cells["only_object"]["paper"]) == ("", "8.9")
    text = to_markdown(document)
    [block] = document.blocks
    assert block.title == "ConceptNet, 40-shot (2 seeds)"
    assert [row[:2] for row in block.rows[:3]] == [
        ["BART: ECBRF", "9.00 ± 1.41 †"],
        ["… the paper", "8.70"],
        ["BART: ECBRF without prompts", "7.00 ± 0.00"],
    ]
    assert "Perplexity is 39.00 for BART: ECBRF, over 3 seeds" in text
    assert "not shown: BART: ECBRF with objects only" in text
    assert "8.90" not in text + to_latex(document)


@pytest.mark.parametrize(("name", "cells"), [("table2", 168), ("table5", 36), ("table7", 8)])
def test_a_table_has_each_of_the_papers_cells_once_and_never_shows_one_as_ours(name, cells):
    rows = rows_of(table(name, []))
    assert len({tuple(row[column] for column in KEY_COLUMNS) for row in rows}) == len(rows) == cells
    assert all(row["paper"] and not row["value"] for row in rows)


def test_a_table_says_how_its_runs_differ_from_the_papers(tmp_path):
    partial = {"official_train_file": False, "files": {"train": {"tuples": 459640}}}
    path = record(tmp_path, "ecbrf", 1, dataset="atomic", splits={"test": 99}, **partial)
    plan = Plan(merged(default_config(), {"departures": ["Training is short."]}))
    notes = " ".join(table("table2", [path], plan).notes)
    for words in ("Training is short.", "sample of 1,000 queries", "it has 459,640 tuples", "dpr"):
        assert words in notes


def test_a_record_from_other_settings_or_a_later_release_is_refused(tmp_path):
    path = record(tmp_path, "ecbrf", 1)
    with pytest.raises(CkbcError, match=r"cases\.count is 3 in the record, and 2 in the config"):
        table("table7", [path], Plan(merged(default_config(), {"cases": {"count": 2}})))
    path.write_text(path.read_text().replace('"format_version":1', '"format_version":2'))
    with pytest.raises(CkbcError, match="Upgrade ckbc"):
        table("table7", [path])


def test_a_record_that_is_passed_over_is_named_with_the_setting_that_differs(tmp_path, caplog):
    paths = [record(tmp_path, variant, 1) for variant in ("ecbrf", "no_prompt")]
    changes = {"finished_only": True, "variants": {"no_prompt": {"training": {"patience": 2}}}}
    document = table("table7", paths, Plan(merged(default_config(), changes)))
    named = (
        "conceptnet/bart/no_prompt/40, seed 1, is left out: training.patience is 6 in the record, "
        "and 2 in the config."
    )
    assert [note for note in document.notes if "left out" in note] == [named]
    assert named in caplog.text
    assert {row["variant"] for row in rows_of(document) if row["value"]} == {"ecbrf"}


def test_a_dev_table_has_none_of_the_papers_test_numbers():
    plan = Plan(merged(default_config(), {"score_on": "dev"}))
    assert {(row["paper"], row["split"]) for row in rows_of(table("table7", [], plan))} == {
        ("", "dev")
    }


def test_table4_takes_the_largest_gaps_each_way_in_turn(tmp_path):
    paths = [
        record(tmp_path, "comet", 1, queries={"same": 9, "up": 0, "down": 30, "far up": 0}),
        record(tmp_path, "ecbrf", 1, queries={"same": 9, "up": 50, "down": 0, "far up": 90}),
    ]
    document = example_table(PLAN.outputs["table4"], Results(PLAN.context("table4"), paths))
    [block] = document.blocks
    assert [row[0] for row in block.rows] == ["far up, R", "down, R", "up, R", "same, R"]
    assert block.rows[0][1:] == ["comet (0.0)", "ecbrf (90.0)", "r", "s: o"]
    assert any("ATOMIC, 40-shot" in note for note in document.notes)


def test_texts_that_were_left_out_in_publishing_differ_from_none(tmp_path):
    paths = [record(tmp_path, name, 1, queries={"a": 0, "b": 0}) for name in ("comet", "ecbrf")]
    file = paths[1].with_name(QUERIES_FILE)
    first, second = pq.read_table(file).to_pylist()
    rows = [first | {"cases": []}, second | {"cases": None, "references": None}]
    pq.write_table(pa.Table.from_pylist(rows), file)
    document = example_table(PLAN.outputs["table4"], Results(PLAN.context("table4"), paths))
    texts = [(row[-2], row[-1]) for row in document.blocks[0].rows]
    assert texts == [("r", ""), ("not published", "not published")]


@pytest.mark.parametrize(
    ("key", "why"),
    [
        ("data.samples.train.checksum", "train samples"),
        ("data.samples.test.checksum", "test samples"),
        ("models.pretrained.revision", "revisions of facebook/bart-base"),
    ],
)
def test_runs_on_other_data_or_weights_are_neither_compared_nor_published(tmp_path, key, why):
    ours, folder = tmp_path / "results", tmp_path / "published"
    for run in ("runs/atomic/bart/comet/40", "runs/atomic/bart/ecbrf/40"):
        shutil.copytree(WORKFLOW_DIR / "results/published" / run, ours / run)
    config = merged(default_config(), read_overlay(WORKFLOW_DIR / "results/published/config.yaml"))
    plan = Plan(config := config | {"outputs": ["table2", "claims"]})

    def verdicts():
        table = claims_table(plan.outputs["claims"], finished_results(plan, "claims", ours))
        return {row["verdict"] for row in table.csv_rows} - {"not run"}, " ".join(table.notes)

    assert "leans for" in verdicts()[0]
    changed(ours / "runs/atomic/bart/comet/40/seed1/record.json", key, "another")
    found, notes = verdicts()
    assert (found, f"have different {why}" in notes) == ({"not compared"}, True)
    table = metric_table(plan.outputs["table2"], finished_results(plan, "table2", ours))
    assert (table.blocks, f"have different {why}" in " ".join(table.notes)) == ([], True)
    with pytest.raises(CkbcError, match=f"different {why}.*Run the published ones again"):
        publish(config, ours, folder)
    assert not folder.exists()


def test_a_run_with_dprs_earlier_input_is_named(tmp_path):
    path, encoder = record(tmp_path, "ecbrf", 1), {"revision": "r"}
    retriever = {"kind": "dpr", "query_encoder": encoder, "case_encoder": encoder}
    for encoding, named in (({}, True), ({"encoding": 2}, False)):
        changed(path, "models.retriever", retriever | encoding)
        assert (
            "DPR's input: conceptnet/bart/ecbrf/40" in " ".join(table("table7", [path]).notes)
        ) == named


def test_a_figures_points_are_written_beside_it(tmp_path):
    paths = [record(tmp_path, "comet", 1, 9.5), record(tmp_path, "ecbrf", 1, 8.5)]
    files = [
        tmp_path / one
        for one in ("figures/figure2.pdf", "figures/figure2.png", "tables/figure2.csv")
    ]
    chart = draw(PLAN, Results(PLAN.context("figure2"), paths), tmp_path).chart
    assert "Not run in (a): 1, 2, 4 and 5." in chart.caption
    assert files[0].read_bytes().startswith(b"%PDF")
    assert files[1].read_bytes().startswith(b"\x89PNG")
    rows = csv.DictReader(files[2].read_text().splitlines())
    drawn = {
        row["x"]: row["value"] for row in rows if row["value"] and row["metric"] == "perplexity"
    }
    assert drawn == {"0.0": "9.5", "3.0": "8.5"}


def test_the_command_for_a_published_tables_empty_cells_runs_just_those(tmp_path):
    paths = [record(tmp_path, variant, 1) for variant in ("ecbrf", "no_prompt")]
    note, command = missing_from_published(
        PLAN, Results(PLAN.context("table7"), paths), "my config.yaml"
    )
    *start, seeds, only = shlex.split(command)
    assert start == [
        "snakemake",
        "table7",
        "--cores",
        "2",
        "--configfile",
        "my config.yaml",
        "--config",
    ]
    changes = {key: yaml.safe_load(text) for key, text in (one.split("=") for one in (seeds, only))}
    runs = Plan(merged(default_config(), changes)).runs("table7")
    assert [(run.variant, run.seed) for run in runs] == [
        ("only_object", 1),
        ("larger_case_base", 1),
    ]
    assert describe_time(Budget(PLAN).of_all(runs, []), cores=2) in note

    paths += [record(tmp_path, run.variant, 1) for run in runs]
    results = Results(PLAN.context("table7"), paths)
    assert missing_from_published(PLAN, results, "config.yaml") is None
    other_seeds = [run for run in PLAN.runs("table7") if run.seed != 1]
    cost = describe_time(Budget(PLAN).of_all(other_seeds, []), cores=2)
    assert cost in missing_from_own(PLAN, results).note


def test_a_published_run_that_the_critic_has_not_judged_is_unfinished(tmp_path):
    table = {"datasets": ["conceptnet"], "rows": [{"model": "bart", "variant": "ecbrf"}]}
    plan = Plan(merged(default_config(), {"tables": {"beyond": table}}))
    results = Results(plan.context("beyond"), [record(tmp_path, "ecbrf", 1)])
    assert "1 of the 1" in missing_from_published(plan, results, "config.yaml").note
    results.records[0].metrics["accuracy"] = 50
    assert missing_from_published(plan, results, "config.yaml") is None


def awkward_document():
    blocks = [Block(AWKWARD, ["a", "b"], [["[x]", AWKWARD]], numeric) for numeric in (True, False)]
    return Document("table_1", AWKWARD, blocks, [AWKWARD], [{"text": AWKWARD, "value": -1.5}])


def test_text_stays_text_in_markdown_and_csv():
    from markdown_it import MarkdownIt
    from markdown_it.common.utils import escapeHtml

    page = MarkdownIt("commonmark").enable("table").render(to_markdown(awkward_document()))
    assert page.count(f">{escapeHtml(AWKWARD)}</") == 6
    assert rows_of(awkward_document()) == [{"text": f"'{AWKWARD}", "value": "-1.5"}]


def test_text_stays_text_in_the_report(tmp_path):
    path = record(tmp_path, "ecbrf", 1, queries={AWKWARD: 5})
    results = Results(PLAN.context("table4"), [path])
    write_report([Setup(PLAN, {"table4": draw(PLAN, results, tmp_path)})], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert f"<span>{html.escape(AWKWARD)}</span>" in page
    assert "<b>x" not in page


def test_text_stays_text_in_latex():
    assert (
        r"{[}x{]} & =1+1 \textless{}b\textgreater{}x\textless{}/b\textgreater{} "
        r"\textbar{} 100\% \& "
        r"\$y\_1\$ \#\{z\} \textbackslash{}input\{a\} \textasciitilde{}\textasciicircum{} "
        r"{[}l{]}(u) {*}e{*} \\"
    ) in to_latex(awkward_document())


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_the_latex_tables_compile_and_fit_the_page(tmp_path):
    tables = to_latex(awkward_document()) + to_latex(table("table2", []))
    published = WORKFLOW_DIR / "results/published/tables"
    tables += "".join(path.read_text() for path in published.glob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{adjustbox,booktabs,tabularx}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{preamble}\n{tables}\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    assert "too large" not in done.stdout
