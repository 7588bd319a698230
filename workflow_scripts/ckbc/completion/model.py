"""Where `Model` and `Completion` were released. They stay importable from here."""

from ckbc.api.model import Completion, Model

__all__ = ["Completion", "Model"]
