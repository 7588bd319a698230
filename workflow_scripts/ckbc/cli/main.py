"""The entry point: results go to standard output, and all else to standard error."""

import argparse
import errno
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ckbc.cli import cases, complete, convert, fill, fit, harvest, merge, review, run, score, verify
from ckbc.errors import CkbcError
from ckbc.startup import put_off_collecting_garbage

COMMANDS = (fill, verify, convert, cases, fit, complete, score, harvest, review, merge, run)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ckbc",
        description="Complete a knowledge base: generate the object for a subject and a relation.",
    )
    parser.add_argument("--version", action="version", version=f"ckbc {version('ckbc')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        name = command.__name__.rpartition(".")[2]
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(own)
        own.set_defaults(command=command.main)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if run.is_for_snakemake(arguments):
        return run.start_workflow(arguments[1:])
    options = build_parser().parse_args(arguments)
    put_off_collecting_garbage()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log, handler = logging.getLogger("ckbc"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        options.command(options)
        sys.stdout.flush()
    except (CkbcError, UnicodeError) as error:
        # Such a file name works with some libraries, so it is not refused beforehand.
        if bad := [one for one in arguments if one != one.encode(errors="replace").decode()]:
            log.error(f"ckbc: {os.fsencode(bad[0])!r} is not UTF-8. Retype it, or rename the file.")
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
    finally:
        log.removeHandler(handler)
    return 0
