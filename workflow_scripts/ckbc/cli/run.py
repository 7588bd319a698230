"""`ckbc run`, which hands over to Snakemake."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn


def is_for_snakemake(arguments: Sequence[str]) -> bool:
    """Return whether these go to Snakemake unparsed, whose options are not ours."""
    return list(arguments[:1]) == ["run"] and list(arguments[1:]) not in (["-h"], ["--help"])


def run(*arguments: str) -> NoReturn:
    """Run the packaged workflow in the current folder.

    ```sh
    ckbc run table7 --cores 2 --configfile presets/cpu.yaml
    ```

    Args:
        arguments: Snakemake's targets and options. Paths in presets/ and profiles/ mean the
            packaged files, unless this folder has its own.
    """
    from ckbc.config.overlays import WORKFLOW_DIR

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
