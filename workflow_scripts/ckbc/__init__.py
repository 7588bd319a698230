"""Commonsense knowledge base completion: given a subject and a relation, generate the object."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckbc.api.files import convert, merge, read_triples, score
    from ckbc.api.growing import backtest, fill, harvest, verify
    from ckbc.api.model import Model, cases, complete, fit, load
    from ckbc.formats.changes import Merged
    from ckbc.pipeline.jobs.complete import Completion
    from ckbc.retrieval.cases import Case

__all__ = ["Case", "Completion", "Merged", "Model", "backtest", "cases", "complete", "convert"]
__all__ += ["fill", "fit", "harvest", "load", "merge", "read_triples", "score", "verify"]
_NAMES = {
    "ckbc.api.files": ("convert", "merge", "read_triples", "score"),
    "ckbc.api.growing": ("backtest", "fill", "harvest", "verify"),
    "ckbc.api.model": ("Model", "cases", "complete", "fit", "load"),
    "ckbc.formats.changes": ("Merged",),
    "ckbc.pipeline.jobs.complete": ("Completion",),
    "ckbc.retrieval.cases": ("Case",),
}


def __getattr__(name: str) -> Any:
    # Loaded on first use: the Snakefile and `ckbc --help` import this package too.
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'ckbc' has no attribute {name!r}")
