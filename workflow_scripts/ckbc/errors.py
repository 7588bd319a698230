"""The error that users are meant to see."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

LOADING = threading.RLock()
"""Held while importing transformers or loading a model. Both patch it for the whole process."""


class CkbcError(Exception):
    """A fault that the user can fix. Its message gives the cause and the remedy."""


class ArgumentError(CkbcError):
    """An argument that a public function refuses. The command line names its flag instead."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"`{name}` {problem}")
        self.name, self.problem = name, problem


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known names nearest to a mistaken one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_folded)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in nearest)}?"
    names = sorted(by_folded.values())
    return f"Choose from: {', '.join(names[:40])}{', …' if len(names) > 40 else ''}."


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def within_gpu_memory() -> Iterator[None]:
    """Report that a GPU's memory ran out. PyTorch, CUDA and cuBLAS each have their own error."""
    try:
        yield
    except RuntimeError as error:
        if not re.search(r"CUDA.*out of memory|_STATUS_ALLOC_FAILED", str(error)):
            raise
        raise CkbcError(
            "The GPU's memory ran out. Run with --device cpu (in the workflow, `device: cpu`), or "
            "take a smaller model, or lower `inference_batch_size` or `training.batch_size`."
        ) from error


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Report a model that does not load. The loaders raise errors of every kind for bad files."""
    try:
        with LOADING, within_gpu_memory():
            yield
    except (CkbcError, MemoryError):
        raise
    except Exception as error:
        raise CkbcError(
            f"Cannot load {what}: {first_line(error).rstrip('.')}. Check that it is a model of the "
            "right kind and that its files are whole."
        ) from error


def excerpt(text: str) -> str:
    """Quote a user's text, shortened to fit in a message."""
    return repr(text if len(text) <= 60 else f"{text[:60]}…")
