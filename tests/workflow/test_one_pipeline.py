"""From the same train and dev sets, the API and the workflow give the same results."""

import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file

import ckbc
import stock
import tiny
from ckbc.config.recipes import fit_recipe, harvest_recipe
from ckbc.kb.triples import to_table, write_parquet
from ckbc.pipeline.jobs import fit as fitting
from ckbc.pipeline.jobs import harvest as harvesting
from driver import Workflow

KB = stock.TRIPLES[::3]


def on_splits(folder, config, **splits):
    for name, triples in splits.items():
        write_parquet(to_table(triples), folder / f"{name}.parquet")
    files = {name: f"{name}.parquet" for name in splits}
    return Workflow(folder, config | {"datasets": {"example": {"files": files}}})


def test_the_same_model(models, tmp_path, warm):
    config = tiny.config(models)
    split = fitting.hold_out(KB, fit_recipe(tiny.options(config)).config.fit)
    workflow = on_splits(tmp_path, config, train=split.train, dev=split.dev, test=split.scored)
    run = "example/smollm2/best/full/seed1"
    workflow.run(f"results/runs/{run}/model", environment=warm)
    ckbc.fit(KB, tmp_path / "fitted", config=config)

    folders = (tmp_path / "fitted", workflow.results / "runs" / run / "model", models["llama"])
    ours, theirs, untrained = (load_file(folder / "model.safetensors") for folder in folders)
    torch.testing.assert_close(ours, theirs)
    assert not torch.allclose(ours["lm_head.weight"], untrained["lm_head.weight"], atol=1e-3)


def test_the_same_harvest(models, tmp_path, warm):
    command = {"training": {"evaluate_every": 1, "patience": 2}, "filter": {"keep": 0.83}}
    config = tiny.config(
        models, harvest={"queries": {"split": "dev", "count": None}, "command": command, **command}
    )
    train, dev = harvesting.hold_out(KB, harvest_recipe(tiny.options(config), tune=True))
    workflow = on_splits(tmp_path, config, train=train, dev=dev, test=dev)
    target = "results/harvests/example/gpt2/prefix_pdbs/triples.parquet"
    workflow.run(target, environment=warm)

    ours = ckbc.harvest(KB, subjects={triple.subject for triple in dev}, config=config, tune=True)
    theirs = pq.read_table(tmp_path / target)

    def by_triple(table):
        return {
            (
                row["subject"],
                row["relation"],
                row["object"],
                *(case["subject"] for case in row["cases"]),
            ): row["score"]
            for row in table.to_pylist()
        }

    assert len(ours) > 20
    assert by_triple(ours) == pytest.approx(by_triple(theirs), rel=1e-3)
