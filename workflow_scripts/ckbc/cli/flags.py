"""Making a command of a public function: its parameters become flags, its docstring their help."""

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Union, get_args, get_origin

from cyclopts import Parameter, Token

from ckbc.config import options
from ckbc.formats.suffixes import has_known_suffix

Command = Callable[..., None]
_CONTINUED = "\n" + 8 * " "
"""Starts the further lines of an argument's description, which the terminal wraps anew."""
_SINGULAR = {"phrases": "phrase", "templates": "template"}


def flag_of(name: str) -> str:
    """Return the flag for a parameter."""
    return f"-{name}" if len(name) == 1 else f"--{_SINGULAR.get(name, name).replace('_', '-')}"


def command_for(function: Callable[..., Any], *positional: str) -> Callable[[Command], Command]:
    """Give a command the parameters of `function`, of which the named ones are positional.

    The command takes them as keywords. Any that it names itself come last, or replace the
    function's. Its help has the function's description, and its own example.
    """

    def decorate(command: Command) -> Command:
        inherited = inspect.signature(function).parameters
        extra = inspect.signature(command).parameters
        parameters = {**inherited, **{k: p for k, p in extra.items() if p.kind is p.KEYWORD_ONLY}}
        described = _help_text(function, command)
        flags = [_as_flag(parameters.pop(name), True) for name in positional]
        in_order = sorted(parameters, key=lambda name: described.find(f"\n    {name}: "))
        flags += [_as_flag(parameters[name], False) for name in in_order]
        signature = inspect.Signature(flags)

        def call(*arguments: Any, **keywords: Any) -> None:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            command(**bound.arguments)

        call.__doc__ = described
        call.__name__, call.__signature__ = command.__name__, signature  # type: ignore[attr-defined]
        call.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return call

    return decorate


def _help_text(function: Callable[..., Any], command: Command) -> str:
    """Return the function's description, the command's example, and the arguments of both."""
    described, own = inspect.getdoc(function) or "", inspect.getdoc(command) or ""
    summary = re.split(r"\n\n(?:Returns|Example|Args):", described)[0]
    example = textwrap.dedent(own.partition("Example:\n")[2].partition("\n\n")[0])
    arguments = "".join(dict.fromkeys(text.partition("Args:")[2] for text in (described, own)))
    return f"{summary}\n\n```sh\n{example}\n```\n\nArgs:{arguments.replace(_CONTINUED, ' ')}"


def _as_flag(parameter: inspect.Parameter, is_positional: bool) -> inspect.Parameter:
    """Give a parameter the type that it has as text. The function checks the value."""
    kind, name = parameter.annotation, parameter.name
    if get_origin(kind) is Union or type(None) in get_args(kind):
        kind = get_args(kind)[0]
    plain = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    text_type, how = _AS_TEXT.get(kind, (plain, Parameter()))
    naming = Parameter(
        name=name.upper() if is_positional else flag_of(name),
        # Only what may be either way by default needs its opposite.
        negative=None if text_type is bool and parameter.default is None else (),
        show_default=parameter.default not in (None, False),
    )
    return parameter.replace(
        kind=parameter.POSITIONAL_ONLY if is_positional else parameter.KEYWORD_ONLY,
        annotation=Annotated[text_type | None, how, naming],
    )


def _comma_separated(_: type, tokens: Sequence[Token]) -> list[str]:
    return [part.strip() for token in tokens for part in token.value.split(",")]


def _subjects(kind: type, tokens: Sequence[Token]) -> Path | list[str]:
    text = os.path.expanduser(tokens[-1].value)  # noqa: PTH111
    like_a_file = re.match(r"\.{0,2}/", text) or ("," not in text and has_known_suffix(Path(text)))
    # Unlike Path's, this test takes a list too long for a file's name.
    is_file = os.path.isfile(text)  # noqa: PTH113
    return Path(text) if is_file or like_a_file else _comma_separated(kind, tokens)


def _by_relation(_: type, tokens: Sequence[Token]) -> dict[str, str]:
    parts = [token.value.partition("=") for token in tokens]
    if not all(words.strip() for _, _, words in parts):
        raise ValueError("Give RELATION=WORDS, such as 'loc=is found in'.")
    return {relation.strip(): words.strip() for relation, _, words in parts}


def _separator(_: type, tokens: Sequence[Token]) -> str:
    return tokens[-1].value.replace(r"\n", "\n")


def _repeatable(convert: Callable[..., Any], metavar: str, **more: Any) -> tuple[Any, Parameter]:
    # Not `list[str]`, which the converter's result would have to be too.
    return list[str] | Any, Parameter(converter=convert, metavar=metavar, json_list=False, **more)


_FILE = Path, Parameter(metavar="FILE")
_AS_TEXT: dict[Any, tuple[Any, Parameter]] = {
    **dict.fromkeys((options.File, options.Source, options.Labels, options.NamesOrFile), _FILE),
    options.Files: _repeatable(lambda _, tokens: [token.value for token in tokens], "PATH"),
    options.Overlay: (Path, Parameter(metavar="YAML")),
    options.ModelName: (str, Parameter(metavar="NAME")),
    options.Names: _repeatable(_comma_separated, "A,B"),
    options.Columns: _repeatable(_comma_separated, "S,R,O"),
    options.Marks: _repeatable(_comma_separated, "NA,-1", allow_leading_hyphen=True),
    options.Subjects: _repeatable(_subjects, "A,B|FILE"),
    options.ByRelation: _repeatable(_by_relation, "RELATION=TEXT"),
    options.Separator: (str, Parameter(converter=_separator, allow_leading_hyphen=True)),
}
