"""A Griffe extension that shows each public function as `help()` does.

`@public` adds the shared options to a signature and a docstring on import, so the source alone
shows only `**options`.
"""

import inspect
import textwrap
from typing import Any

import griffe


class SharedOptions(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if not (func.path.startswith("ckbc.api.") and func.decorators and func.docstring):
            return
        function = griffe.dynamic_import(func.path)
        func.parameters = griffe.Parameters(
            *map(_parameter, inspect.signature(function).parameters.values())
        )
        func.docstring.value = _with_fenced_example(function.__doc__)


def _parameter(parameter: inspect.Parameter) -> griffe.Parameter:
    default = None if parameter.default is parameter.empty else repr(parameter.default)
    kind = griffe.ParameterKind[parameter.kind.name.lower()]
    return griffe.Parameter(parameter.name, kind=kind, default=default)


def _with_fenced_example(docstring: str) -> str:
    before, heading, rest = docstring.partition("Example:\n")
    example, _, after = rest.partition("\n\n")
    return f"{before}```python\n{textwrap.dedent(example)}\n```\n\n{after}" if heading else before
