"""The entry point: results go to standard output, and all else to standard error."""

import errno
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from cyclopts import CycloptsError

from ckbc.cli.commands import app
from ckbc.cli.flags import flag_of
from ckbc.cli.run import is_for_snakemake, run
from ckbc.errors import ArgumentError, CkbcError
from ckbc.progress import results
from ckbc.startup import take_process
from ckbc.terminal import PrintableFormatter

log = logging.getLogger("ckbc")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if is_for_snakemake(arguments):
        run(*arguments[1:])
    take_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with _logging_to(log, sys.stderr), _logging_to(results, sys.stdout):
        return _exit_status(arguments)


@contextmanager
def _logging_to(logger: logging.Logger, stream: TextIO) -> Iterator[None]:
    logger.addHandler(handler := logging.StreamHandler(stream))
    handler.setFormatter(PrintableFormatter())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def _exit_status(arguments: list[str]) -> int:
    """Run the command, and turn what the user can fix into one message."""
    try:
        command, given, _ = app.parse_args(arguments, print_error=False, exit_on_error=False)
        command(*given.args, **given.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        log.error(f"ckbc: {error} See --help.")
        return 2
    except (CkbcError, UnicodeError) as error:
        # Such a file name works with some libraries, so it is not refused beforehand.
        if bad := [one for one in arguments if one != one.encode(errors="replace").decode()]:
            log.error(f"ckbc: {os.fsencode(bad[0])!r} is not UTF-8. Retype it, or rename the file.")
        elif isinstance(error, ArgumentError):
            log.error(f"ckbc: {flag_of(error.name)} {error.problem}")
        elif isinstance(error, CkbcError):
            log.error(f"ckbc: {error}")
        else:
            raise
        return 2
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        # What is left in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # The reader, such as `head`, has had enough.
            return 141
        place = error.filename or "the output"
        log.error(f"ckbc: Cannot write {place}: {error.strerror}. Make room, and run again.")
        return 2
    return 0
