"""What a config means by a source, a metric or a sweep of one's own, and what their code is."""

import pytest
import yaml

from ckbc.config.overlays import layered
from ckbc.config.recipes import fit_recipe
from ckbc.errors import CkbcError
from ckbc.experiments.cells import Run
from ckbc.experiments.code import own_sources
from ckbc.experiments.guard import StaleTraining, refuse_retraining
from ckbc.experiments.paths import Paths
from ckbc.experiments.plan import Plan
from ckbc.files import digest, write_json
from manual import blocks

_, BM25, METRIC, SWEEP, THEIRS, *_ = map(yaml.safe_load, blocks("docs/guides/extending.md", "yaml"))
RUN = Run("conceptnet", "bart", "ecbrf", 40, 1)


def plan(*overlays):
    return Plan(layered(*overlays))


def test_an_own_source_neither_learns_nor_retrieves_nor_shares_a_model():
    mine, run = plan(BM25), RUN._replace(variant="bm25")
    cases = mine.settings(run.cell).cases
    assert (cases.learning, cases.retriever, cases.parameters["k1"]) == (None, "", 1.2)
    assert mine.model_owner(run) == run
    assert mine.effective_settings(RUN) == plan().effective_settings(RUN)


def test_a_command_refuses_an_own_source():
    with pytest.raises(CkbcError, match="cannot do the variant 'bm25'"):
        fit_recipe({"device": "cpu", "config": BM25 | {"fit": {"variant": "bm25"}}})


def test_own_code_is_its_file_and_what_that_imports_beside_it(tmp_path):
    (tmp_path / "parts").mkdir()
    files = {
        "mine.py": "import math, helper\nfrom parts.a import f  # A comment\n",
        "helper.py": "import mine",
        "parts/a.py": "from .b import f",
        "parts/b.py": "def f(): pass",
    }
    for name, code in (files | {"unused.py": ""}).items():
        (tmp_path / name).write_text(code)
    sources = own_sources(f"{tmp_path}/mine.py:f")
    assert sources.keys() == {str(tmp_path / name) for name in files}
    assert "comment" not in "".join(sources.values())
    with pytest.raises(CkbcError, match=r"no class or function 'helpers'. Did you mean 'helper'"):
        own_sources(f"{tmp_path}/mine.py:helpers")
    with pytest.raises(CkbcError, match=r"Cannot read .*absent.py"):
        own_sources(f"{tmp_path}/absent.py:f")


def test_a_metric_is_computed_for_the_runs_that_show_it():
    finding = {"claims": {"claims": {"findings": {"reversal_helps": {"metrics": ["words"]}}}}}
    shown = plan(METRIC, finding).own_metrics
    assert [*shown(RUN)] == [*shown(RUN._replace(variant="no_reverse"))] == ["words"]
    assert not shown(RUN._replace(variant="comet"))


def test_an_adopted_value_uses_the_sweeps_model_once_that_is_trained(tmp_path):
    adopted = plan(SWEEP, {"training": {"learning_rate": "1e-4"}})
    paths, swept = Paths(adopted, tmp_path), RUN._replace(variant="rate-0.0001")

    def trained(run, by):
        summary = {"settings_digest": digest(by.settings(run.cell).for_training())}
        write_json(tmp_path / paths.of_run(run, "training.json"), summary)

    trained(RUN, by=plan(SWEEP))
    assert paths.of_model(RUN, "model") == [paths.of_run(RUN, "model")]
    trained(swept, by=plan(SWEEP))
    assert paths.of_model(RUN, "model") == [paths.of_run(swept, "model")]
    # The value that the variant has already is not trained a second time.
    current = RUN._replace(variant="rate-1e-05")
    assert Paths(plan(SWEEP), tmp_path).of_model(current, "model") == [paths.of_run(RUN, "model")]


def test_a_sweep_is_refused_on_test_and_survives_being_handed_to_a_step():
    with pytest.raises(CkbcError, match="Add `score_on=dev`"):
        plan(SWEEP).check_targets(["rate"])
    assert Plan(plan(SWEEP).as_given).config == plan(SWEEP).config


def sweep(**changes):
    return {"sweeps": {"rate": SWEEP["sweeps"]["rate"] | changes}}


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"cases": {"source": "bm25"}}, "or a class or function of your own, as FILE.py:NAME, not"),
        ({"variants": {"ecbrf": {"cases": {"parameters": {"k": 1}}}}}, "`retrieved` does not take"),
        ({"variants": {"ecbrf": {"decoding": {"file": "a.tsv"}}}}, "go together"),
        ({"tables": {"table7": {"metrics": ["blue2"]}}}, "Did you mean 'bleu2'"),
        (
            {"claims": {"claims": {"findings": {"cases_help": {"metrics": ["blue2"]}}}}},
            "cases_help.metrics: 'blue2' is not among the metrics",
        ),
        ({"metrics": {"seen": {"code": "a.py:f"}}}, "metrics.seen: this name is reserved"),
        ({"retrain": ["ecbfr"]}, "Did you mean 'ecbrf'"),
        (sweep(variant="ecbfr"), "sweeps.rate.variant: 'ecbfr'"),
        (sweep(setting="training.learning_rat"), "Did you mean 'learning_rate'"),
        (sweep(values=[0.1, -1]), "greater than 0, not -1"),
        (sweep(values=[0.1, "1e-1"]), "give the same run"),
        (sweep(variant="comet", setting="prompt.opening", values=["A b", "C"]), "has an effect"),
    ],
)
def test_a_fault_is_named(overlay, message):
    with pytest.raises(CkbcError) as fault:
        plan(overlay)
    assert message in str(fault.value)


def test_retrain_allows_the_variants_that_it_lists():
    stale = [
        StaleTraining("a", ["ecbrf", "larger_case_base"], ["x.py"]),
        StaleTraining("b", ["comet"], ["y.py"]),
    ]
    refuse_retraining(plan({"retrain": ["comet", "larger_case_base"]}), stale)
    with pytest.raises(CkbcError, match=r"y.py. This would redo 1 finished training") as fault:
        refuse_retraining(plan({"retrain": ["ecbrf"]}), stale)
    assert "--touch" not in str(fault.value)
