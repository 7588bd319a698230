"""A digest of the code that decides a step's result, so that editing it redoes just that step."""

import ast
from functools import cache
from pathlib import Path

from ckbc.files import digest

_ROOT = Path(__file__).parents[2]
# What these hold either reaches a step through its settings or has no bearing on results.
_INERT = (
    "ckbc.cache",
    "ckbc.devices",
    "ckbc.errors",
    "ckbc.config.schema",
    "ckbc.files",
    "ckbc.progress",
    "ckbc.provenance",
    "ckbc.resuming",
    "ckbc.config.settings",
)
# These come with every model, but a training never runs them.
_NOT_IN_TRAINING = {"ckbc.models.local.decoding", "ckbc.models.local.pdbs", "ckbc.models.server"}
_NEVER_RUN = {
    "train_generator": _NOT_IN_TRAINING,
    "tune_harvester": _NOT_IN_TRAINING,
    "predict_objects": {"ckbc.models.local.pdbs"},
}


@cache
def code_digest(step: str) -> str:
    """Fingerprint a step's modules, without their comments, docstrings or layout."""
    return digest([_parse(module)[0] for module in sorted(modules_behind(step))])


def modules_behind(step: str) -> set[str]:
    """Return the step's module, and all of ckbc that it imports and that can decide its result."""
    found, skipped = set[str](), {*_INERT, *_NEVER_RUN.get(step, ())}
    waiting = [f"ckbc.steps.{step}"]
    while waiting:
        module = waiting.pop()
        if module not in found | skipped and _file(module).exists():
            found.add(module)
            waiting += _parse(module)[1]
    return found


def _file(module: str) -> Path:
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _parse(module: str) -> tuple[str, list[str]]:
    """Return a module's code in normal form, and the ckbc names that it imports."""
    tree = ast.parse(_file(module).read_bytes())
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imported += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return ast.unparse(tree), [name for name in imported if name.startswith("ckbc.")]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
