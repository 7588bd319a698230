"""Commonsense knowledge base completion: given a subject and a relation, generate the object."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckbc.api import fit, harvest, load, read_triples, score
    from ckbc.api.model import Completion, Model
    from ckbc.kb.merging.changes import Merged
    from ckbc.retrieval.cases import Case
    from ckbc.review.merging import merge

__all__ = ["Case", "Completion", "Model", "fit", "harvest", "load", "read_triples", "score"]
__all__ += ["Merged", "merge"]
_TYPES = {"Case": "ckbc.retrieval.cases", "Completion": "ckbc.api.model", "Model": "ckbc.api.model"}
_TYPES |= {"Merged": "ckbc.kb.merging.changes", "merge": "ckbc.review.merging"}


def __getattr__(name: str) -> Any:
    # Loaded on first use: the Snakefile and `ckbc --help` import this package too.
    if name in __all__:
        return getattr(import_module(_TYPES.get(name, "ckbc.api")), name)
    raise AttributeError(f"module 'ckbc' has no attribute {name!r}")
