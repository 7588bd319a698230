"""Write fixtures/ and expected/. Run this with the code of release 0.1.0 (commit af93b27) only.

What later code wrote would pin nothing. From a checkout of that commit, with this folder in it:

    PYTHONPATH=workflow_scripts:tests OMP_NUM_THREADS=1 python -m released.write_fixtures

The argument `outputs` or `stored` writes only that half.
"""

import json
import logging
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
import yaml
from safetensors.torch import load_file, save_file

import ckbc
import conftest
import tiny
from ckbc.cli.main import main as ckbc_main
from driver import Workflow
from released import outputs, stored
from released.pages import fields, reviewing, standing_in
from released.pins import HERE, assert_same

RELEASE = "af93b27"
FIXTURES = HERE / "fixtures"


def require_the_release():
    code = ["workflow_scripts", "rules", "Snakefile", "config.yaml", "presets"]
    changed = subprocess.run(["git", "diff", "--quiet", RELEASE, "--", *code], cwd=HERE.parents[1])
    if changed.returncode or not Path(ckbc.__file__).is_relative_to(HERE.parents[1]):
        sys.exit(f"This is not the code of {RELEASE}. Run this in a checkout of that commit.")


def as_json(value, indent=""):
    """A row to a line, and numbers to seven digits."""
    inner = indent + " "
    if isinstance(value, dict) and any(isinstance(one, dict | list) for one in value.values()):
        lines = [f"{inner}{json.dumps(key)}: {as_json(one, inner)}" for key, one in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and all(isinstance(one, dict | list) for one in value):
        return "[\n" + ",\n".join(inner + as_line(one) for one in value) + f"\n{indent}]"
    return as_line(value)


def as_line(value):
    return json.dumps(json.loads(json.dumps(value), parse_float=lambda x: float(f"{float(x):.7g}")))


def write_expected(name, value):
    (HERE / "expected" / f"{name}.json").write_text(as_json(value) + "\n")


def shaken(models, folder):
    """Copies whose weights are off by more than another CPU's rounding would make them."""
    torch.manual_seed(0)
    copies = {name: shutil.copytree(path, folder / name) for name, path in models.items()}
    for path in copies.values():
        weights = load_file(path / "model.safetensors")
        weights = {name: one + 1e-6 * torch.randn_like(one) for name, one in weights.items()}
        save_file(weights, path / "model.safetensors", {"format": "pt"})
    return copies


def outputs_of(models, folder, warm):
    workflow = outputs.run_pinned(outputs.new_workflow(models, folder / "workflow"), warm)
    return workflow, {
        "runs": {run: outputs.of_run(workflow, run) for run in outputs.RUNS},
        "harvests": {row: outputs.of_harvest(workflow, row) for row in outputs.HARVESTS},
        "fits": {name: outputs.of_fit(models, name, folder) for name in outputs.FITS},
        "untuned_harvests": {
            name: outputs.of_untuned_harvest(models, name, folder) for name in outputs.UNTUNED
        },
    }


def write_outputs(folder, warm):
    models = tiny.build_models(folder / "models")
    workflow, found = outputs_of(models, folder / "first", warm)
    for name, value in found.items():
        write_expected(name, value)
    write_judges_cache(workflow, warm)
    # A text that hangs on a near tie would change here, and must not be pinned.
    assert_same(outputs_of(shaken(models, folder / "shaken"), folder / "second", warm)[1], found)


def keep(source, name=None):
    target = FIXTURES / (name or source)
    shutil.rmtree(target, ignore_errors=True)
    target.parent.mkdir(exist_ok=True)
    if Path(source).is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("*lock", "README.md"))
    else:
        shutil.copy(source, target)


def write_judges_cache(workflow, warm):
    with standing_in() as (address, asked):
        url = f"{address}/v1"
        score = stored.judged(workflow, url, warm)
    cache = workflow.results / "judge_cache"
    assert {path.name for path in cache.glob("*.json")} == {
        stored.cache_name(url, one) for one in asked
    }
    keep(cache, "judge_cache")
    write_expected("judge", {"url": url, "score": score, "requests": asked})


def command(*arguments):
    with redirect_stdout(StringIO()) as printed:
        assert ckbc_main(arguments) == 0
    return printed.getvalue()


def small_config():
    """Only GPT-2 and the encoder are there, and `only` keeps the other models from running."""
    models = {name: f"base/{name}" for name in ("bart", "gpt2", "llama", "encoder")}
    models |= dict.fromkeys(("dpr_question", "dpr_context"), "base/encoder")
    rows = {"rows": [{"model": "gpt2", "variant": name} for name in ("comet", "ecbrf")]}
    beyond = {"rows": [{"model": "none", "variant": "copy"}, rows["rows"][1]]}
    names = ["table2", "table4", "table5", "table6", "beyond", "claims", "figure2", "harvest"]
    return tiny.config(
        models,
        outputs=names,
        seeds=[1, 2],
        only={"models": ["gpt2", "none"]},
        training=outputs.FLOAT32,
        datasets={"example": {"file": "kb.tsv"}},
        tables={"table2": rows, "table5": rows, "beyond": beyond},
        examples={"table4": rows, "table6": rows},
        ratings={"table3": rows},
        figures={"figure2": {"model": "gpt2"}},
        harvest={"rows": ["prefix_pdbs", "prefix_pdbs_filtered"], "training": outputs.FLOAT32},
        critic={"training": outputs.FLOAT32},
        fit={
            "model": "gpt2",
            "training": {"learning_rate": 3e-4, "epochs": 3},
            "decoding": {"max_new_tokens": 4},
        },
    )


def write_inputs(folder):
    # These are kept, since a checkpoint's stamp covers their bytes, which differ between CPUs.
    with patch.object(tiny, "WIDTH", 12):
        models = tiny.build_models(folder / "narrow")
    for name in ("gpt2", "encoder"):
        shutil.copytree(models[name], f"base/{name}")
    rows = [("subject", "relation", "object"), *stored.triples(outputs.small_kb())]
    Path("kb.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    Path("overlay.yaml").write_text(yaml.safe_dump(small_config(), sort_keys=False))
    for name in ("base", "kb.tsv", "overlay.yaml"):
        keep(name)


def interrupted_fit():
    """Stop a fit at its first evaluation, as Ctrl-C would. Gives the step."""

    class Interrupt(logging.Handler):
        def emit(self, record):
            if record.getMessage().startswith("Dev loss at step"):
                self.step = int(record.getMessage().split()[4].rstrip(":"))
                raise KeyboardInterrupt

    log, handler = logging.getLogger("ckbc"), Interrupt()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    with suppress(KeyboardInterrupt):
        stored.fit("interrupted")
    log.removeHandler(handler)
    keep("interrupted.unfinished")
    return handler.step


def reviewed_model():
    found = {"fitted": outputs.of_model(stored.fit("model"))}
    stored.write_candidates("candidates.jsonl")
    with reviewing("revise", "candidates.jsonl", "--store", "review.sqlite") as browser:
        for decision in stored.DECISIONS:
            browser.decide(*decision)
        browser.undo_latest()
        found["exported"] = browser.exported()
    command("review", "retain", "review.sqlite", "model")
    keep("model")
    keep("review.sqlite")
    return found | {"retained": stored.of_retained(ckbc.load("model"))}


def rated_tasks():
    """Gives the tasks' ids, as the page has them."""
    ids = {}
    with reviewing("rate", "results/ratings/table3.json") as browser:
        for rater, count in stored.RATED.items():
            ids[0] = fields(browser.get("/rate", name=rater))["task"]
            for number in range(count):
                ids[number + 1] = fields(browser.rate(rater, stored.answers(rater, number)))["task"]
    keep("results/ratings", "ratings")
    return list(ids.values())


def workflow_files(folder, warm):
    workflow = Workflow(Path.cwd(), small_config())
    workflow.run("all", "table3", "--cores", "1", environment=warm)
    ids = rated_tasks()
    workflow.run("table3", environment=warm)
    workflow.run("publish", "--config", "published_dir=published", environment=warm)
    tables = HERE / "expected/tables"
    shutil.rmtree(tables, ignore_errors=True)
    tables.mkdir()
    for path in [*Path("published/tables").glob("*.csv"), "results/tables/table3.csv"]:
        shutil.copy(path, tables)
    for drawn in ("tables", "figures"):
        shutil.rmtree(f"published/{drawn}")
    keep("published")
    keep(shutil.copytree("results/harvests/example/gpt2/prefix_pdbs/model", "harvester"))
    keep(shutil.copytree("results/critics/example/model", "critic"))
    harvested = stored.of_harvester(folder / "blocks")
    return {"task_ids": ids, "harvester": harvested, "critic": stored.of_critic()}


def key_paths(schema, node, path=()):
    """A name of the user's own is a star. An overlay's keys are those of what it lies over."""
    if "$ref" in node:
        node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    if node.get("additionalProperties") is True:
        owner = schema["$defs"]["Harvest"] if path[0] == "harvest" else schema
        yield from key_paths(schema, owner["properties"][path[-1]], path)
    elif (
        isinstance(values := node.get("additionalProperties"), dict) or "patternProperties" in node
    ):
        names = node.get("propertyNames", {}).get("enum", ["*"])
        for name in names:
            yield ".".join((*path, name))
            yield from key_paths(
                schema, values or next(iter(node["patternProperties"].values())), (*path, name)
            )
    for inner in [*node.get("anyOf", []), *([node["items"]] if "items" in node else [])]:
        yield from key_paths(schema, inner, path)
    for key, inner in node.get("properties", {}).items():
        yield ".".join((*path, key))
        yield from key_paths(schema, inner, (*path, key))


def write_stored(folder, warm):
    schema = json.loads((HERE.parents[1] / "rules/config.schema.json").read_text())
    keys = dict.fromkeys(key_paths(schema, schema))
    (HERE / "expected/config_keys.txt").write_text("\n".join(keys) + "\n")
    (folder / "work").mkdir()
    with chdir(folder / "work"):
        write_inputs(folder)
        found = {"interrupted_at": interrupted_fit(), **reviewed_model()}
        asked = ("kettle", "AtLocation", "--retriever", "base/encoder", "-k", "2", "--json")
        found["cases"] = json.loads(command("cases", "kb.tsv", *asked))
        found["scores"] = ckbc.score("kb.tsv", "kb.tsv", train="kb.tsv")
        write_expected("stored", found | workflow_files(folder, warm))
    for path in filter(Path.is_file, FIXTURES.rglob("*")):
        for place in (folder, HERE.parents[1], sys.prefix):
            assert str(place).encode() not in path.read_bytes(), path


def main():
    require_the_release()
    torch.set_num_threads(1)
    halves = {"outputs": write_outputs, "stored": write_stored}
    with TemporaryDirectory() as folder, contextmanager(conftest.warm.__wrapped__)() as warm:
        for name in sys.argv[1:] or halves:
            halves[name](Path(folder), warm)


if __name__ == "__main__":
    main()
