"""A digest of the code that decides a step's result, so that editing it redoes just that step."""

import ast
import symtable
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from ckbc.errors import CkbcError, suggest
from ckbc.own_code import file_and_name

_ROOT = Path(__file__).parents[2]
# These modules either affect a step only through its settings, or do not affect results.
_NEVER_IN_DIGEST = (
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
# Loading a model imports these, but a training never runs them.
_NOT_IN_TRAINING = {"ckbc.models.local.decoding", "ckbc.models.local.pdbs", "ckbc.models.server"}
_UNUSED_BY_STEP = {
    "train_generator": _NOT_IN_TRAINING,
    "tune_harvester": _NOT_IN_TRAINING,
    "predict_objects": {"ckbc.models.local.pdbs"},
}


def step_sources(step: str) -> dict[str, str]:
    """Return the code of a step's modules by file name, without comments, docstrings or layout."""
    files = map(_file, sorted(modules_behind(step)))
    return {file.relative_to(_ROOT).as_posix(): _parse(file)[0] for file in files}


def own_sources(reference: str) -> dict[str, str]:
    """Return the code of a researcher's `FILE.py:NAME` and of the local files that it imports."""
    start, name = file_and_name(reference)
    sources, waiting = dict[str, str](), [start]
    try:
        for file in waiting:
            sources[str(file)], imported = _parse(file)
            for module in imported:
                relative = module.lstrip(".")
                dots = len(module) - len(relative)
                other = _file(relative, file.parents[dots - 1] if dots else start.parent)
                if other not in waiting and other.exists() and module.split(".")[0] != "ckbc":
                    waiting.append(other)
    except (OSError, SyntaxError) as error:
        raise CkbcError(
            f"Cannot read {file}, the code of {reference}: {error}. Correct it, or its name in "
            "the config. Paths are relative to the working folder."
        ) from error
    defined = symtable.symtable(decode_source(start.read_bytes()), "", "exec").get_identifiers()
    if name not in defined:
        raise CkbcError(f"{start} has no class or function {name!r}. {suggest(name, defined)}")
    return sources


def modules_behind(step: str) -> set[str]:
    """Return the step's module, and all of ckbc that it imports and that can decide its result."""
    found, skipped = set[str](), {*_NEVER_IN_DIGEST, *_UNUSED_BY_STEP.get(step, ())}
    waiting = [f"ckbc.steps.{step}"]
    while waiting:
        module = waiting.pop()
        if module not in found | skipped and _file(module).exists():
            found.add(module)
            waiting += (name for name in _parse(_file(module))[1] if name.startswith("ckbc."))
    return found


def _file(module: str, root: Path = _ROOT) -> Path:
    path = root.joinpath(*module.split("."))
    package = path / "__init__.py"
    return package if package.exists() else Path(f"{path}.py")


@cache
def _parse(file: Path) -> tuple[str, list[str]]:
    """Return a file's code in normal form, and the names that it imports."""
    tree = ast.parse(file.read_bytes(), file.name)
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            imported += [module.removesuffix("."), *(module + alias.name for alias in node.names)]
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [statement for statement in node.body if not _is_docstring(statement)]
    return ast.unparse(tree), imported


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
