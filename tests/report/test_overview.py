"""What the report says first, and that its figures can be read."""

import re

from ckbc.config.overlays import WORKFLOW_DIR, default_config, merged, read_overlay
from ckbc.evaluation.record import read_record
from ckbc.experiments.cells import cells_of
from ckbc.experiments.plan import Plan
from ckbc.report.figures import harvest_chart, learning_curves
from ckbc.report.outputs import draw, finished_results
from ckbc.report.page import Setup, write_report
from ckbc.report.publishing import Published
from ckbc.report.results import Results
from report.records import PLAN, record


def opening(plan, paths, folder):
    """Return the page's text before the contents."""
    outputs = {"table2": draw(plan, Results(plan.context("table2"), paths), folder)}
    write_report([Setup(plan, outputs)], folder / "report.html")
    page = (folder / "report.html").read_text().partition("<body>")[2].partition("<nav")[0]
    return " ".join(re.sub("<[^>]*>", "", page).replace("&#39;", "'").split())


def test_the_opening_follows_the_records(tmp_path):
    # The paper has 9.48 and 8.70, and a BLEU-2 of 3.70 and 3.17.
    paths = [record(tmp_path, "comet", 1, 9.48 * 0.9), record(tmp_path, "ecbrf", 1, 8.70 * 1.2)]
    text = opening(PLAN, paths, tmp_path)
    assert "perplexity is from 10% lower to 20% higher" in text
    assert "BLEU-2 is 1.2 to 1.7 points lower" in text
    assert (
        "82 of the 84 cells of ECBRF's Table 2, among them all at 5-shot, at 20-shot, at 1" in text
    )
    assert ("DPR" in text, "all of the second paper" in text) == (False, True)


def test_a_report_on_other_data_says_first_that_it_is_no_rerun(tmp_path):
    config = merged(default_config(), read_overlay(WORKFLOW_DIR / "presets/demo.yaml"))
    config["tables"]["table2"]["rows"] = [{"model": "bart", "variant": "ecbrf"}]
    path = record(tmp_path, "ecbrf", 1, dataset="example", shots=15, plan=Plan(config))
    text = opening(Plan(config), [path], tmp_path)
    assert "not a rerun" in text.partition(".")[0]
    assert "run again" not in text
    assert opening(Plan(config | {"departures": []}), [path], tmp_path).startswith(
        "This is not a rerun"
    )


def test_the_harvests_legend_lies_inside_its_picture():
    published = Published(WORKFLOW_DIR / "results/published")
    results = finished_results(published.plan, "harvest", published.folder)
    canvas = harvest_chart(cells_of(published.plan.config.harvest), results).rows[0][0].canvas()
    canvas.draw_without_rendering()
    assert all(canvas.bbox.contains(*at) for at in canvas.legends[0].get_window_extent().corners())


def test_no_two_learning_curves_of_a_plot_have_one_colour(tmp_path):
    run = read_record(record(tmp_path, "ecbrf", 1))
    run.training["dev_losses"] = [[1, 2.0], [2, 1.0]]
    curves = {(f"system {number}", seed): run for number in range(8) for seed in (1, 2)}
    plots = [plot.canvas().axes[0].lines for plot in learning_curves("", curves)]
    assert [len({line.get_color() for line in lines}) for lines in plots] == [6, 2]
    assert [line.get_label() for lines in plots for line in lines] == [
        f"system {number}" for number in range(8)
    ]
