"""Run the packaged workflow in the current folder."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "arguments",
        nargs=REMAINDER,
        metavar="ARGS",
        help="Snakemake's arguments, such as: table7 --cores 2 --configfile presets/cpu.yaml. "
        "presets/… and profiles/… are the packaged ones, unless this folder has its own.",
    )


def main(options: Namespace) -> None:
    start_workflow(options.arguments)


def is_for_snakemake(arguments: Sequence[str]) -> bool:
    """argparse would take Snakemake's options for ours."""
    return list(arguments[:1]) == ["run"] and list(arguments[1:]) not in (["-h"], ["--help"])


def start_workflow(arguments: Sequence[str]) -> NoReturn:
    from ckbc.experiments.config import WORKFLOW_DIR

    def packaged(argument: str) -> str:
        option, equals, path = argument.rpartition("=")
        ours = path.startswith(("presets/", "profiles/")) and (WORKFLOW_DIR / path).exists()
        return (
            f"{option}{equals}{WORKFLOW_DIR / path}"
            if ours and not Path(path).exists()
            else argument
        )

    snakemake = [sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW_DIR / "Snakefile")]
    os.execv(sys.executable, [*snakemake, *map(packaged, arguments)])
