"""Commonsense knowledge base completion: given a subject and a relation, generate the object."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckbc.api import fit, harvest, load, read_triples, score
    from ckbc.api.model import Completion, Model
    from ckbc.retrieval.cases import Case

__all__ = ["Case", "Completion", "Model", "fit", "harvest", "load", "read_triples", "score"]
_TYPES = {"Case": "ckbc.retrieval.cases", "Completion": "ckbc.api.model", "Model": "ckbc.api.model"}


def __getattr__(name: str) -> Any:
    # Loaded on first use: the Snakefile and `ckbc --help` import this package too.
    if name in __all__:
        return getattr(import_module(_TYPES.get(name, "ckbc.api")), name)
    raise AttributeError(f"module 'ckbc' has no attribute {name!r}")
