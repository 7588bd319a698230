"""Imports point one way, and the parts that must stay light do."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import ckbc

PACKAGE = Path(ckbc.__file__).parent
# A part imports only from itself and from those after it.
ORDER = [
    *("cli", "steps", "review", "completion", "api", "stores"),
    *("pipeline", "training", "models", "retrieval", "report", "experiments", "evaluation", "kb"),
]
# What may handle tokens, caches and tensors: the rest of ckbc sees none of these modules.
TOKEN_LEVEL = ("torch", "transformers", "peft", "ckbc.models.local.")


def import_graph(package):
    """For each module, all that it imports: in any form, and also inside functions."""
    files = {}
    for file in package.rglob("*.py"):
        parts = file.relative_to(package.parent).with_suffix("").parts
        files[".".join(parts).removesuffix(".__init__")] = file
    graph = {module: set() for module in files}
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else node.module for name in names}
    return graph


def rank(module):
    """Modules at the package's top, such as `errors` and `settings`, come last."""
    part = module.split(".")[1]
    return ORDER.index(part) if part in ORDER else len(ORDER)


def upward(graph):
    return {
        (module, imported)
        for module, imports in graph.items()
        for imported in imports
        if module not in ("ckbc", "ckbc.__main__")
        and (imported == "ckbc" or (imported.startswith("ckbc.") and rank(imported) < rank(module)))
    }


GRAPH = import_graph(PACKAGE)


def test_imports_point_down_and_make_no_circle():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ORDER)
    assert not upward(GRAPH)
    TopologicalSorter(GRAPH).prepare()


@pytest.mark.parametrize(
    "line", ["import ckbc.models", "from ckbc import models", "from ckbc.models import x"]
)
def test_every_form_of_import_is_seen(tmp_path, line):
    (tmp_path / "ckbc").mkdir()
    (tmp_path / "ckbc/kb.py").write_text(f"def late():\n    {line}\n")
    (tmp_path / "ckbc/models.py").write_text("import ckbc.kb\n")
    graph = import_graph(tmp_path / "ckbc")
    assert upward(graph) == {("ckbc.kb", "ckbc.models")}
    with pytest.raises(CycleError):
        TopologicalSorter(graph).prepare()


def test_only_models_and_their_training_see_tokens():
    above = [
        module for module in GRAPH if "." in module and rank(module) <= ORDER.index("pipeline")
    ]
    reached = {name for module in above for name in GRAPH[module] if name.startswith(TOKEN_LEVEL)}
    assert reached == {"ckbc.models.local.model"}
    sources = [file.read_text() for part in ORDER[:7] for file in (PACKAGE / part).glob("*.py")]
    assert not [text for text in sources if ".network" in text]


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        (
            "experiments.guard, ckbc.experiments.paths",
            {"torch", "pyarrow", "numpy"},
        ),
        ("steps.train_generator, ckbc.steps.predict_objects", {"snakemake", "faiss"}),
        ("steps.tune_harvester, ckbc.steps.generate_candidates", {"snakemake", "faiss"}),
        (
            "steps.publish_records, ckbc.steps.find_contexts, ckbc.api, ckbc.pipeline.propose",
            {"torch", "transformers"},
        ),
    ],
)
def test_what_a_part_does_without(modules, absent):
    script = f"import sys, ckbc.{modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ckbc" in loaded
    assert not absent.intersection(loaded)
