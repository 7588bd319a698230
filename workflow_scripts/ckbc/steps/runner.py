"""Running a step's `main` from the command line that a rule gives it."""

import argparse
import inspect
import json
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

from pydantic import validate_call

from ckbc.errors import CkbcError

log = logging.getLogger("ckbc")


def run(main: Callable[..., None]) -> None:
    """Paths come as flags, all other arguments as JSON objects after `--json`."""
    parameters = inspect.signature(main).parameters
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(main)))
    parser.add_argument("--log", type=Path)
    parser.add_argument("--json", type=json.loads, nargs="*", default=[])
    for name in parameters:
        parser.add_argument(f"--{name}", nargs="*", default=argparse.SUPPRESS)
    flags = vars(parser.parse_args())
    _log_to(flags.pop("log"))

    arguments: dict[str, Any] = {}
    for settings in flags.pop("json"):
        arguments |= settings
    for name, values in flags.items():
        is_list = get_origin(parameters[name].annotation) is list
        arguments[name] = values if is_list else next(iter(values), None)
    try:
        validate_call(main)(**arguments)
    except CkbcError as error:
        log.error(f"Error: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception:
        log.exception("The step failed unexpectedly.")
        sys.exit(1)


def _log_to(file: Path | None) -> None:
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    job = "ckbc"
    if file:
        handlers.append(logging.FileHandler(file, encoding="utf-8"))
        # Jobs that run at once share the terminal; the log's name tells their lines apart.
        job = file.with_suffix("").as_posix().rpartition("/logs/")[2]
    for handler in handlers:
        handler.setFormatter(logging.Formatter("[%(job)s] %(message)s", defaults={"job": job}))
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
