"""Running a step: `python -m ckbc.steps NAME`, as `STEP` in rules/common.smk does.

The step's `main` gets, by name, those of the rule's inputs, outputs and settings that it has a
parameter for, converted to that parameter's type. Two more parameters are filled in here:

- `device`: the CPU, or a GPU that the job holds while it runs.
- `workdir`: for work that can be resumed. It is next to the outputs, has a fingerprint of the
  step's code, settings and input files, and is cleared once the step has succeeded.
"""

import argparse
import inspect
import json
import logging
import os
import platform
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, get_origin

from filelock import FileLock, Timeout
from pydantic import validate_call

from ckbc.config.settings import Hardware
from ckbc.errors import CkbcError, first_line
from ckbc.experiments.failures import STARTED, attempts_file
from ckbc.files import sha256
from ckbc.startup import take_process
from ckbc.terminal import PrintableFormatter

log = logging.getLogger("ckbc")


def run() -> None:
    parser = argparse.ArgumentParser(prog="python -m ckbc.steps")
    parser.add_argument("step")
    parser.add_argument("--log", type=Path)
    parser.add_argument("--code", default="", help="the digest of the step's code")
    parser.add_argument("--settings", type=json.loads, default={})
    parser.add_argument("--job", type=json.loads, help="with `input`, `output` and `untracked`")
    options = parser.parse_args()
    take_process()
    _log_to_terminal(options.log)
    with _job(options.log) if options.log else nullcontext():
        try:
            _call(options.step, options.code, options.settings, **options.job)
        except CkbcError as error:
            log.error(f"Error: {error}")
            sys.exit(2)
        except KeyboardInterrupt:
            log.error(
                "Error: Stopped by a signal, as on Ctrl-C, at a time limit or on pre-emption."
            )
            sys.exit(130)
        except Exception as error:
            log.exception("The step failed unexpectedly.")
            log.error(f"Error: {type(error).__name__}: {first_line(error)}")
            sys.exit(1)


def _call(
    step: str,
    code: str,
    settings: dict[str, Any],
    input: dict[str, list[str]],
    output: dict[str, list[str]],
    untracked: dict[str, Any],
) -> None:
    main = import_module(f"ckbc.steps.{step}").main
    parameters = inspect.signature(main).parameters
    arguments = settings | untracked
    for name, paths in (input | output).items():
        takes_list = name in parameters and get_origin(parameters[name].annotation) is list
        arguments[name] = paths if takes_list else next(iter(paths), None)
    resumable = "workdir" in parameters
    if resumable:
        from ckbc.resuming import WorkDir

        # A folder has no checksum, so its summary is among the inputs too.
        checksums = {
            name: [sha256(path) for path in map(Path, paths) if path.is_file()]
            for name, paths in input.items()
        }
        folder = Path(next(iter(output.values()))[0]).parent
        arguments["workdir"] = WorkDir(folder, code, settings, checksums)
    with ExitStack() as held:
        if "device" in parameters:
            from ckbc.devices import claim_device

            # Resumable work is too long to fall back on the CPU.
            claim = claim_device(Hardware(**arguments["hardware"]), insist=resumable)
            arguments["device"] = held.enter_context(claim)
        typed = validate_call(config={"arbitrary_types_allowed": True})(main)
        typed(**{name: arguments[name] for name in parameters})
    if resumable:
        arguments["workdir"].clear()


@contextmanager
def _job(file: Path) -> Iterator[None]:
    """Log to `file`, after the lines of earlier attempts, once no other copy of the job runs."""
    # A job outlives a killed Snakemake, and the next Snakemake starts it again.
    lock = FileLock(file.with_name(f".{file.stem}.lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        log.info(f"Waiting for an earlier copy of this job, which holds {lock.lock_file}")
        lock.acquire()
    attempts = attempts_file(file)
    if attempts.exists():
        shutil.copyfile(attempts, file)
    for path in (file, attempts):
        handler = logging.FileHandler(path, encoding="utf-8")
        handler.setFormatter(PrintableFormatter("[%(asctime)s] %(message)s", "%Y-%m-%d %H:%M:%S"))
        log.addHandler(handler)
    log.debug(f"{STARTED} on {platform.node()}, process {os.getpid()}")
    yield
    attempts.unlink()
    lock.release()


def _log_to_terminal(file: Path | None) -> None:
    # Jobs that run at once share the terminal; the log's name tells their lines apart.
    job = file.with_suffix("").as_posix().rpartition("/logs/")[2] if file else "ckbc"
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter("[%(job)s] %(message)s", defaults={"job": job}))
    handler.setLevel(logging.INFO)
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    log.propagate = False


if __name__ == "__main__":
    run()
