"""Which of a command's files its reading options are for.

With one file they are all for that. With several, each takes those that fit it:

- `sheet`, and `columns` by name, if it has them;
- `encoding`, if it is not UTF-8;
- `columns` by position, if it cannot be read without, or is the first file without a header.

`wide`, `split` and `missing` are for the knowledge bases alone.
"""

from collections import deque
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from ckbc.config.options import Reading, Source, path_of
from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.reading import open_rows, read_kb
from ckbc.formats.suffixes import WORKBOOK_SUFFIXES, format_suffix, has_known_suffix
from ckbc.formats.tables.layouts import ROLES, Request, check_three_columns
from ckbc.formats.tables.row_reader import ReadReport
from ckbc.kb.knowledge_base import KnowledgeBase

_OF_ONE_FILE = ("sheet", "columns", "encoding")


class Input(NamedTuple):
    """Something that a command reads, or None where it was not given."""

    source: Source | None
    kind: Literal["kb", "predictions", "triples", "queries", "subjects"] = "kb"


def names_a_kb(source: Source) -> bool:
    """Return whether `source` is a knowledge base, and not a model folder or a model's name."""
    path = path_of(source)
    return not path or (not path.is_dir() and (path.exists() or has_known_suffix(path)))


def read_sole_kb(source: Source, given: Reading) -> KnowledgeBase:
    """Read the knowledge base of a command that has no other input."""
    [options] = options_for(given, Input(source))
    return read_kb(source, options)


def options_for(given: Reading, *inputs: Input) -> list[ReadOptions]:
    """Return how to read each of a command's inputs, of which the first is its main one."""
    if given["columns"] is not None and not (given["wide"] and given["columns"]):
        check_three_columns(given["columns"])
    options = ReadOptions.model_validate(
        {name: value for name in ReadOptions.model_fields if (value := given.get(name)) is not None}
    )
    names = [name for name in _OF_ONE_FILE if getattr(options, name) is not None]
    files = {at: path for at, file in enumerate(inputs) if (path := path_of(file.source))}
    if names and not files:
        raise CkbcError("`columns`, `sheet` and `encoding` are for files. Leave them out here.")
    taken: dict[int, list[str]] = {at: [] for at in files}
    if len(files) == 1:
        taken = dict.fromkeys(files, names)
    elif names:
        taken = _share(options, names, {at: Input(files[at], inputs[at].kind) for at in files})
    return [_restrict_options(options, taken.get(at, []), file) for at, file in enumerate(inputs)]


def _share(options: ReadOptions, names: list[str], files: dict[int, Input]) -> dict[int, list[str]]:
    """Return the names of the options that each file takes."""
    main, taken, unreadable = files[min(files)], dict[int, list[str]](), []
    for at, file in files.items():
        # Two systems' predictions are both main files.
        is_main = file == main or file.kind == main.kind == "predictions"
        is_first = is_main or not any("columns" in chosen for chosen in taken.values())
        if (chosen := _fitting(options, names, file, is_first)) is None:
            unreadable.append(at)
        taken[at] = chosen or []
    # A file that no options fit, or else the main one, then says what is wrong with the rest.
    unused = [name for name in names if not any(name in chosen for chosen in taken.values())]
    for at in unreadable:
        taken[at] = unused
    if not unreadable:
        taken[min(files)] += [name for name in unused if name != "encoding"]
    return taken


def _fitting(
    options: ReadOptions, names: list[str], file: Input, is_first: bool
) -> list[str] | None:
    """Return the names of the options with which a file can be read, or None if there are none."""
    by_position = all(name.isdecimal() for name in options.columns or ["none"])
    is_workbook = format_suffix(Path(str(file.source))) in WORKBOOK_SUFFIXES
    preferences = {
        "encoding": [False, True],
        "sheet": [True, False] if is_workbook else [False],
        "columns": [False, True] if by_position else [True, False],
    }
    for wanted in product(*(preferences[name] for name in names)):
        chosen = [name for name, is_wanted in zip(names, wanted, strict=True) if is_wanted]
        if (header := _header(options, chosen, file)) is None:
            continue
        if by_position and is_first and not header and "columns" not in chosen:
            with_columns = [*chosen, "columns"]
            return chosen if _header(options, with_columns, file) is None else with_columns
        return chosen
    return None


def _header(options: ReadOptions, names: Sequence[str], file: Input) -> Sequence[str] | None:
    """Read a file to its end, and return its header. Return None if it is refused."""
    options = _restrict_options(options, names, file)
    try:
        if file.kind in ("kb", "triples"):
            request = Request.for_kb(options)
        else:
            roles = ROLES[: {"subjects": 1, "queries": 2}.get(file.kind)]
            request = Request(roles, options.columns, predictions=file.kind == "predictions")
        with open_rows(str(file.source), options, request, "row", ReadReport()) as reader:
            deque(reader.rows(), maxlen=0)
    except CkbcError:
        return None
    return reader.layout.header


def _restrict_options(options: ReadOptions, names: Sequence[str], file: Input) -> ReadOptions:
    unset: dict[str, object] = {name: None for name in _OF_ONE_FILE if name not in names}
    if file.kind != "kb":
        unset |= {"wide": False, "split": None, "missing": None}
    return options.model_copy(update=unset)
