"""The commands. Each calls its public function, and prints."""

import logging
import shlex
from importlib.metadata import version
from typing import Any

from cyclopts import App, Parameter

import ckbc
from ckbc.cli import printing
from ckbc.cli.flags import command_for
from ckbc.cli.run import run
from ckbc.config.options import File, Number, checked
from ckbc.errors import CkbcError
from ckbc.review import commands as reviewing

log = logging.getLogger(__name__)

app = App(
    "ckbc",
    "Complete a knowledge base: generate the object for a subject and a relation.",
    version=lambda: f"ckbc {version('ckbc')}",
    help_format="markdown",
    default_parameter=Parameter(allow_repeating=True),
)
review = App("review", "Revise and retain candidates, or rate two systems, on a local page.")
app.command(review)
app.command(run, version_flags=())


@app.command
@command_for(ckbc.fill, "kb")
def fill(*, no_gaps: bool = False, **options: Any) -> None:
    """Fill gaps, and say what to do next.

    Example:
        ckbc fill kb.xlsx --new subjects.txt --out new.parquet
        ckbc fill kb.xlsx --docs notes --merged filled.xlsx

    Args:
        no_gaps: Ask only the new subjects.
    """
    out, list_gaps = options["out"], options["list_gaps"]
    if not (out or options["merged"] or list_gaps):
        raise CkbcError(
            "Name a file for the new triples with --out, or one for the grown knowledge base with "
            "--merged, or give --list-gaps."
        )
    if no_gaps and options["gaps"]:
        raise CkbcError("Give --gaps or --no-gaps, and not both.")
    if no_gaps:
        options["gaps"] = []
    table = ckbc.fill(**options)
    if list_gaps and out:
        log.info(f"Wrote {out}. Edit it, and give it back with --gaps.")
    elif list_gaps:
        printing.print_gaps(table)
    elif not len(table):
        written = f"Wrote {out}, which is empty" if out else "There is nothing to merge"
        log.info(f"{written}. A lower --min-confidence keeps more.")
    elif out:
        log.info(f"Wrote {out}. Next:\n  {_revise(out, '--kb', options['kb'], '--precision', 0.9)}")


@app.command
@command_for(ckbc.backtest, "kb")
def backtest(*, json: bool = False, **options: Any) -> None:
    """Print how well each relation can be filled.

    Example:
        ckbc backtest kb.xlsx --relations habitat,eats

    Args:
        json: Print a JSON list.
    """
    printing.print_backtest(ckbc.backtest(**options), json)


@app.command
@command_for(ckbc.verify, "triples")
def verify(*, show: int | None = None, **options: Any) -> None:
    """Verify, and print the least likely triples.

    Example:
        ckbc verify kb.xlsx --out audit.parquet
        ckbc verify predictions.jsonl --kb kb.xlsx --out verified.csv

    Args:
        show: Print this many of the least likely; by default 20, but none with both --kb and --out.
    """
    show, out, kb = checked("show", show, Number | None), options["out"], options["kb"]
    table = ckbc.verify(**options)
    if show or not (kb and out):
        printing.print_least_likely(table, show or 20)
    if out:
        audit = ["--audit", "--kb", options["triples"]] if printing.is_audit(table) else []
        command = _revise(out, *(["--kb", kb] if kb else audit))
        log.info(f"Wrote {out}. To go through it:\n  {command}")


@app.command
@command_for(ckbc.cases, "kb", "subject", "relation")
def cases(*, json: bool = False, **options: Any) -> None:
    """Print a query's cases.

    Example:
        ckbc cases kb.xlsx whisk UsedFor -k 3

    Args:
        json: Print a JSON list.
    """
    printing.print_cases(ckbc.cases(**options), json)


@app.command
@command_for(ckbc.fit, "kb")
def fit(**options: Any) -> None:
    """Train, and print the scores on held-out subjects.

    Example:
        ckbc fit kb.xlsx --out my-model --minutes 10
    """
    printing.print_held_out(ckbc.fit(**options).held_out)
    log.info(
        "\nTrust a relation where the model beats copying the nearest case's object, on more than "
        "a few queries."
    )


@app.command
@command_for(ckbc.complete, "source", "subject", "relation")
def complete(*, json: bool = False, **options: Any) -> None:
    """Print or write completions.

    Example:
        ckbc complete kb.xlsx whisk UsedFor -n 5
        ckbc complete my-model --queries queries.csv --out new.xlsx

    Args:
        json: Print a JSON list.
    """
    if json and options["out"]:
        raise CkbcError("--json prints, and --out writes. For JSON in a file use --out NAME.jsonl.")
    if (answers := ckbc.complete(**options)) is None:
        log.info(f"Wrote {options['out']}")
    else:
        printing.print_completions(answers, json)


@app.command
@command_for(ckbc.score, "predictions", "against")
def score(*, json: bool = False, **options: Any) -> None:
    """Print scores.

    Example:
        ckbc score predictions.jsonl --references test.tsv --train train.tsv

    Args:
        json: Print a JSON object.
    """
    printing.print_scores(ckbc.score(**options), json)


@app.command
@command_for(ckbc.harvest, "kb")
def harvest(*, out: File, **options: Any) -> None:
    """Harvest, and say what to do next.

    Example:
        ckbc harvest kb.xlsx --relations UsedFor --out new.xlsx
    """
    ckbc.harvest(out=out, **options)
    command = _revise(out, "--kb", options["kb"])
    log.info(f"Wrote {out}, best first. Many will be wrong, so review them:\n  {command}")


@app.command
@command_for(ckbc.merge, "kb", "changes")
def merge(**options: Any) -> None:
    """Merge, and print each change.

    Example:
        ckbc merge kb.xlsx new.sqlite --out grown.xlsx
    """
    printing.print_merged(ckbc.merge(**options))
    log.info(f"Wrote {options['out']}")


@app.command
@command_for(ckbc.convert, "kb", "out")
def convert(**options: Any) -> None:
    """Convert a file.

    Example:
        ckbc convert kb.tsv kb.xlsx --to-wide
    """
    ckbc.convert(**options)


review.command(command_for(reviewing.revise, "file")(reviewing.revise))
review.command(command_for(reviewing.retain, "store", "model")(reviewing.retain))
review.command(command_for(reviewing.export, "store", "out")(reviewing.export))
review.command(command_for(reviewing.rate, "tasks")(reviewing.rate))


def _revise(*arguments: object) -> str:
    return shlex.join(["ckbc", "review", "revise", *map(str, arguments)])
