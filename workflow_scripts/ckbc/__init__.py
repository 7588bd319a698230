"""Commonsense knowledge base completion: given a subject and a relation, generate the object."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ckbc.api import fit, harvest, load, read_triples, score
    from ckbc.api.filling import fill
    from ckbc.api.merging import merge
    from ckbc.api.model import Completion, Model
    from ckbc.api.verifying import verify
    from ckbc.kb.merging.changes import Merged
    from ckbc.retrieval.cases import Case

__all__ = ["Case", "Completion", "Merged", "Model"]
__all__ += ["fill", "fit", "harvest", "load", "merge", "read_triples", "score", "verify"]
_MODULES = {
    "Case": "ckbc.retrieval.cases",
    "Completion": "ckbc.api.model",
    "Merged": "ckbc.kb.merging.changes",
    "Model": "ckbc.api.model",
    "fill": "ckbc.api.filling",
    "merge": "ckbc.api.merging",
    "verify": "ckbc.api.verifying",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use: the Snakefile and `ckbc --help` import this package too.
    if name in __all__:
        return getattr(import_module(_MODULES.get(name, "ckbc.api")), name)
    raise AttributeError(f"module 'ckbc' has no attribute {name!r}")
