"""A researcher's own class or function, which their config names as `FILE.py:NAME`.

Only the workflow's steps load one, and only from the config. A model folder or a record that names
one never runs it.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from ckbc.errors import CkbcError
from ckbc.files import digest, sha256


def file_and_name(reference: str) -> tuple[Path, str]:
    """Split `FILE.py:NAME` into its two parts."""
    file, _, name = reference.rpartition(":")
    return Path(file).expanduser(), name


def checksums(*references: str) -> dict[str, str]:
    """Return the checksum of each reference's file, for a run's record."""
    return {reference: sha256(file_and_name(reference)[0]) for reference in references}


def load_callable(
    reference: str, *arguments: Any, parameters: Mapping[str, Any], **optional: Any
) -> Callable[..., Any]:
    """Return an instance of the class, or the function with these arguments filled in.

    An `optional` keyword is passed only if the class or function has a parameter of that name.
    """
    file, name = file_and_name(reference)
    target: Any = getattr(_load(file), name)
    signature = inspect.signature(target)
    keywords = {key: optional[key] for key in optional if key in signature.parameters}
    keywords.update(parameters)
    try:
        signature.bind_partial(*arguments, **keywords)
    except TypeError as error:
        raise CkbcError(
            f"{reference} cannot be called with the config's `parameters`: {error}. It takes "
            f"{signature}."
        ) from error
    if not isinstance(target, type):
        return partial(target, *arguments, **keywords)
    if not callable(instance := target(*arguments, **keywords)):
        raise CkbcError(f"The class {reference} has no method `__call__`. Add it.")
    return instance


@cache
def _load(file: Path) -> ModuleType:
    # Last on the path, so that it can import the files beside it and they hide no library.
    sys.path.append(str(file.parent.absolute()))
    spec = spec_from_file_location(f"{file.stem}_{digest(file.absolute())}", file)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    # Python's cached bytecode would miss an edit of the same length within the same second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
