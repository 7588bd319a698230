"""A server's model as a model of the config."""

import json

import pytest

import tiny
from ckbc.config.overlays import default_config, merged
from ckbc.errors import CkbcError
from ckbc.experiments.plan import Plan
from driver import Workflow
from servers import chatting

KEY = "sk-not-a-real-key"


def config(models, url, variant="best_untrained", rows=("pretrained",)):
    table = {"rows": [{"model": "served", "variant": variant}], "accuracy_on": []}
    changes = {"tables": {"beyond": table}, "harvest": {"model": "served", "rows": list(rows)}}
    return tiny.config(models, models={"served": {"name": "m", "server": url}}, **changes)


@pytest.mark.slow
def test_it_gives_a_row_and_a_harvest(models, tmp_path, warm):
    with chatting(lambda request: [{"message": {"content": "kitchen"}}] * 4) as (url, asked):
        workflow = Workflow(tmp_path, config(models, url))
        environment = warm | {"CKBC_API_KEY": KEY}
        workflow.run("beyond", "harvest", environment=environment)
        assert {request["key"] for request in asked} == {f"Bearer {KEY}"}
        asked.clear()
        workflow.run("beyond", "--forcerun", "predict_objects", environment=environment)
        assert not asked
    record = workflow.record("example/served/best_untrained/3/seed1")
    assert record["metrics"]["exact"] > 0
    assert "perplexity" not in record["metrics"]
    harvest = workflow.results / "harvests/example/served/pretrained/record.json"
    assert json.loads(harvest.read_text())["metrics"]["quantity"] == 6
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("change", [{"variant": "best"}, {"rows": ["prefix_pdbs"]}])
def test_it_cannot_be_trained(models, change):
    with pytest.raises(CkbcError, match="is a server's"):
        Plan(merged(default_config(), config(models, "http://127.0.0.1:1/v1", **change)))
