"""Write expected/. Run this with the code of release 0.1.0 (commit af93b27) only.

What later code wrote would pin nothing. From a checkout of that commit, with this folder in it:

    PYTHONPATH=workflow_scripts:tests OMP_NUM_THREADS=1 python -m released.write_fixtures
"""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from safetensors.torch import load_file, save_file

import ckbc
import conftest
import tiny
from released import outputs
from released.pins import HERE, assert_same

RELEASE = "af93b27"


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
    workflow = outputs.run_workflow(models, folder / "workflow", warm)
    return {
        "runs": {run: outputs.of_run(workflow, run) for run in outputs.RUNS},
        "harvests": {row: outputs.of_harvest(workflow, row) for row in outputs.HARVESTS},
        "fits": {name: outputs.of_fit(models, name, folder) for name in outputs.FITS},
        "untuned_harvests": {
            name: outputs.of_untuned_harvest(models, name, folder) for name in outputs.UNTUNED
        },
    }


def write_outputs(folder, warm):
    models = tiny.build_models(folder / "models")
    found = outputs_of(models, folder / "first", warm)
    for name, value in found.items():
        write_expected(name, value)
    # A text that hangs on a near tie would change here, and must not be pinned.
    assert_same(outputs_of(shaken(models, folder / "shaken"), folder / "second", warm), found)


def main():
    require_the_release()
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder, contextmanager(conftest.warm.__wrapped__)() as warm:
        write_outputs(Path(folder), warm)


if __name__ == "__main__":
    main()
