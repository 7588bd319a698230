"""What a caller can say: the types of the public functions' arguments, and their shared options.

An option is declared once, in a function's signature or in a group below, and described once, in
that docstring. `public` checks calls against it, and the command line makes its flag from it.
"""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, wraps
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, get_args

import pyarrow as pa
from pydantic import AfterValidator, Field, PlainValidator, StrictBool, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from ckbc.config.settings import Device
from ckbc.errors import ArgumentError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _instance_of(kind: Any, wanted: str) -> PlainValidator:
    """Check a type without copying the value, which may be large or an iterator."""

    def check(value: Any) -> Any:
        if not isinstance(value, kind) or isinstance(value, bytes):
            raise ValueError(f"Input should be {wanted}")
        return value

    return PlainValidator(check)


def _names(value: Any) -> list[str]:
    """Return the distinct names. A text is one name."""
    texts = _adapter(list[Text]).validate_python([value] if isinstance(value, str) else value)
    if not texts:
        raise ValueError("Input should not be empty; leave it out to take all")
    return list(dict.fromkeys(text.strip() for text in texts))


def _paths(value: Any) -> list[Path]:
    """Return the paths. A text is one path."""
    paths = [value] if isinstance(value, _PATH) or not isinstance(value, Iterable) else list(value)
    if not paths or not all(isinstance(path, _PATH) for path in paths):
        raise ValueError("Input should be a path, or a list of them")
    return [Path(path).expanduser() for path in paths]


def _separator(text: str) -> str:
    if '"' in text:
        raise ValueError("Quotes enclose objects, and cannot separate them")
    return text


_PATH = str | PathLike
Text = Annotated[str, Field(strict=True, min_length=0)]  # A length makes it refuse bad UTF-8.
Pair = tuple[Text, Text]
Flag = StrictBool
Confidence = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[int, Field(ge=1)]
ObjectCount = Annotated[int, Field(ge=1, le=100)]
File: TypeAlias = Annotated[str | PathLike[str], _instance_of(_PATH, "a path")]
ModelName: TypeAlias = Annotated[str | PathLike[str], _instance_of(_PATH, "a name or a folder")]
Source: TypeAlias = Annotated[
    str | PathLike[str] | pa.Table | Iterable[Sequence[str]],
    _instance_of(_PATH | pa.Table | Iterable, "a path, an Arrow table, or rows"),
]
Rows: TypeAlias = Annotated[Iterable[Sequence[str]], _instance_of(Iterable, "a list of rows")]
Labels: TypeAlias = Annotated[
    str | PathLike[str] | pa.Table | Iterable[Sequence[str]] | Mapping[Sequence[str], bool],
    _instance_of(_PATH | pa.Table | Iterable, "a path, an Arrow table, rows, or a dict"),
]
Overlay: TypeAlias = Annotated[
    Mapping[str, Any] | str | PathLike[str], _instance_of(_PATH | Mapping, "a dict or a path")
]
Names: TypeAlias = Annotated[Iterable[str], PlainValidator(_names)]
NamesOrFile: TypeAlias = Annotated[
    str | PathLike[str] | Iterable[str],
    PlainValidator(lambda value: value if isinstance(value, _PATH) else _names(value)),
]
"""A text is a file's path."""
Subjects: TypeAlias = Annotated[
    PathLike[str] | Iterable[str],
    PlainValidator(lambda value: value if isinstance(value, PathLike) else _names(value)),
]
"""A text is one subject."""
Files: TypeAlias = Annotated[
    str | PathLike[str] | Iterable[str | PathLike[str]], PlainValidator(_paths)
]
Columns: TypeAlias = Annotated[
    Sequence[str | int], AfterValidator(lambda columns: tuple(map(str, columns)))
]
Marks: TypeAlias = Annotated[
    Sequence[str | int], AfterValidator(lambda marks: tuple(str(mark).strip() for mark in marks))
]
Separator = Annotated[Text, AfterValidator(_separator)]
ByRelation = Mapping[Text, Text]


class Reading(TypedDict, total=False):
    """How to read files whose layout is not recognised.

    Args:
        columns: The subject, relation and object columns, by name or counted from 1. Of a wide
            sheet, the subject's column and then, unless all others are meant, the relations'.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file that is not UTF-8.
        language: The code of the language to take from ConceptNet or RDF: by default en.
        wide: The knowledge base has a row for each subject and a column for each relation.
        split: What separates the objects in a wide sheet's cell: by default each column's own.
        missing: What marks a gap in a wide sheet, in place of NA, NULL, unknown and the like.
    """

    columns: Columns | None
    sheet: Text | None
    encoding: Text | None
    language: Text | None
    wide: Flag
    split: Separator | None
    missing: Marks | None


class Running(Reading, total=False):
    """What every function that runs a model takes.

    Args:
        phrases: By relation, the words between subject and object, such as "is found in".
        templates: By relation, a sentence such as "{subject} likes to eat {object}".
        config: Settings to lay over config.yaml.
        device: Where models run.
    """

    phrases: ByRelation | None
    templates: ByRelation | None
    config: Overlay | None
    device: Device


class Retrieving(Running, total=False):
    """For finding cases.

    Args:
        retriever: An entry of the config's `retrievers`, or a sentence-transformers model's hub
            name or folder.
    """

    retriever: ModelName | None


class WithModel(Running, total=False):
    """For running a language model.

    Args:
        model: An entry of the config's `models`, a hub name, a folder, or a server's name for it.
    """

    model: ModelName | None


class Serving(WithModel, total=False):
    """For a language model that may be on a server.

    Args:
        server: An OpenAI-compatible address that has the model. It is sent your triples, and any
            key in $CKBC_API_KEY.
    """

    server: Text | None


class Fitting(WithModel, Retrieving, total=False):
    """For training."""


class Answering(Serving, Retrieving, total=False):
    """For proposing objects, and verifying them.

    Args:
        verifier: Another causal model to verify with.
    """

    verifier: ModelName | None


_DEFAULTS = {"wide": False, "device": "auto"}


def path_of(source: object) -> Path | None:
    """Return the path that an argument names, or None for anything else, such as rows."""
    return file_path(source) if isinstance(source, str | PathLike) else None


def file_path(file: File) -> Path:
    """Return a caller's path, with any "~" expanded."""
    return Path(file).expanduser()


def checked(name: str, value: Any, kind: Any) -> Any:
    """Return an argument as its type has it, or refuse it."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        wish = fault["msg"].removeprefix("Value error, ").replace("Input should", "It should")
        if fault["type"] == "string_unicode":
            wish = "It should be valid UTF-8"
        raise ArgumentError(name, f"is {reprlib.repr(value)}. {wish}.") from None


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Check a function's arguments by their types, and spell out its `**options: Unpack[Group]`.

    The group's options join its signature and its docstring, and it is given each of them.
    """
    parameters = list(inspect.signature(function).parameters.values())
    described = inspect.getdoc(function) or ""
    if parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
        [group] = get_args(parameters.pop().annotation)
        keyword = inspect.Parameter.KEYWORD_ONLY
        for name, kind in reversed(group.__annotations__.items()):
            default = _DEFAULTS.get(name)
            parameters.append(inspect.Parameter(name, keyword, default=default, annotation=kind))
        described += "".join(dict.fromkeys(_descriptions(group)))
    signature = inspect.signature(function).replace(parameters=parameters)

    @wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            if name != "self":
                bound.arguments[name] = checked(name, value, signature.parameters[name].annotation)
        bound.apply_defaults()
        return function(*bound.args, **bound.kwargs)

    call.__doc__, call.__signature__ = described, signature  # type: ignore[attr-defined]
    return call


def _descriptions(group: Any) -> Iterable[str]:
    yield (inspect.getdoc(group) or "").partition("Args:")[2]
    for base in group.__orig_bases__:
        if base is not TypedDict:
            yield from _descriptions(base)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config={"arbitrary_types_allowed": True})
