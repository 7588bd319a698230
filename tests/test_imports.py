"""Imports point one way, and the parts that must stay light do."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import ckbc
from ckbc.experiments.code import modules_behind
from ckbc.experiments.guard import TRAININGS

PACKAGE = Path(ckbc.__file__).parent
# A part imports only from itself and from those after it.
ORDER = [
    *("cli", "api", "steps", "review", "pipeline", "training", "retrieval", "models"),
    *("report", "experiments", "evaluation", "formats", "kb"),
]
# These are for all, like the modules at the package's top.
SHARED = ["config", "migrations"]
# A named tuple's; and sacreBLEU's statistics and oneDNN's operations, which have no public name.
OF_LIBRARIES = {"_fields", "_asdict", "_replace", "_make"}
OF_LIBRARIES |= {"_extract_corpus_statistics", "_compute_score_from_stats"}
OF_LIBRARIES |= {"_linear_pointwise", "_nbytes"}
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
        and imported.partition(".")[0] == "ckbc"
        and rank("ckbc.api" if imported == "ckbc" else imported) < rank(module)
    }


GRAPH = import_graph(PACKAGE)


def test_imports_point_down_and_make_no_circle():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {*ORDER, *SHARED}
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


def test_the_command_line_reaches_the_work_only_through_public_functions():
    reached = {name for module in GRAPH if module.startswith("ckbc.cli") for name in GRAPH[module]}
    workers = {name for name in reached if name.startswith("ckbc.") and 0 < rank(name) < len(ORDER)}
    assert workers == {"ckbc.review.commands", "ckbc.formats.suffixes"}


def test_no_module_uses_anothers_private_names():
    for file in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not [one.name for one in node.names if one.name.startswith("_")], file
            elif isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                is_ours = ast.unparse(node.value) in ("self", "cls", "super()")
                assert is_ours or node.attr in OF_LIBRARIES, (file, node.attr)


@pytest.mark.parametrize("step", TRAININGS)
def test_no_trainings_digest_covers_a_file_reader_or_the_http_client(step):
    covered = modules_behind(step)
    assert "ckbc.training.loop" in covered
    assert not [name for name in covered if name.startswith("ckbc.formats")]
    assert "ckbc.models.client" not in covered
    assert "ckbc.models.client" in modules_behind("predict_objects")


def test_only_models_and_their_training_see_tokens():
    above = [
        module for module in GRAPH if "." in module and rank(module) <= ORDER.index("pipeline")
    ]
    reached = {name for module in above for name in GRAPH[module] if name.startswith(TOKEN_LEVEL)}
    assert reached == {"ckbc.models.local.model"}
    sources = [file.read_text() for part in ORDER[:5] for file in (PACKAGE / part).rglob("*.py")]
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
            "steps.publish_records, ckbc.steps.find_contexts, ckbc.cli.main, ckbc.pipeline.engine",
            {"torch", "transformers"},
        ),
    ],
)
def test_what_a_part_does_without(modules, absent):
    script = f"import sys, ckbc.{modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ckbc" in loaded
    assert not absent.intersection(loaded)
