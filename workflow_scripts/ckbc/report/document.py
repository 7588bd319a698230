"""A table as Markdown, LaTeX and CSV. In each of them, a cell's text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ckbc.experiments.cells import Cell
from ckbc.files import write_text
from ckbc.formats.formulas import guarded
from ckbc.report.verdicts import Summary

# An underscore between letters, as in a variant's name, has no meaning in Markdown.
_MARKDOWN_MARKS = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "–": "--",
        "…": r"\dots{}",
        "†": r"\dag{}",
    }
)


NOT_RUN, NOT_COMPARED = "not run", "not compared"

Mark = Literal["best", "behind", "behind on one seed"]
_LATEX_MARKS: dict[Mark, tuple[str, str]] = {
    "best": (r"\textbf{%s}", "Bold is a column's best value; in perplexity, a model's best."),
    "behind": ("%s$^{*}$", "$^{*}$: worse than that, by a 95\\% interval over subjects and seeds."),
    "behind on one seed": (
        r"%s$^{\circ}$",
        r"$^{\circ}$: worse than that on one seed, by a 95\% interval over subjects alone.",
    ),
}


class Source(NamedTuple):
    """Where a number comes from: these runs' records, on these seeds."""

    cells: Sequence[Cell]
    metric: str
    seeds: Sequence[int] = ()
    facts: Sequence[tuple[str, str]] = ()
    """Named figures that no record has among its metrics, such as a difference and its interval."""
    title: str = ""
    """What the number is, if the metric's label does not say."""


@dataclass(frozen=True)
class Block:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: bool = True
    """All columns but the first hold numbers; otherwise they hold text that may wrap."""
    sources: dict[tuple[int, int], Source] = field(default_factory=dict)
    """By row and column."""
    asides: set[int] = field(default_factory=set)
    """The rows that are not our results, such as a paper's."""
    marks: dict[tuple[int, int], Mark] = field(default_factory=dict)
    """By row and column, how a value compares with its column's best."""
    name: str = ""
    """The name by which a finding links to this block."""


class Entry(NamedTuple):
    """A table's cell: our number or why there is none, and the paper's."""

    ours: str | None
    paper: str | None = None
    source: Source | None = None
    blank: str = NOT_RUN
    mark: Mark | None = None


class Line(NamedTuple):
    label: str
    entries: Sequence[Entry]
    paper_label: str = "the paper"
    aside: bool = False


def block_of(title: str, headings: Sequence[str], lines: Sequence[Line]) -> Block | None:
    """Build a block of the rows and columns with a result. The paper's numbers go under ours."""
    shown = [line for line in lines if not line.aside and any(entry.ours for entry in line.entries)]
    columns = [
        index for index in range(len(headings)) if any(line.entries[index].ours for line in shown)
    ]
    if not columns:
        return None
    block = Block(title, ["System", *(headings[index] for index in columns)], [])

    def add(label: str, texts: Sequence[str], aside: bool) -> None:
        if aside:
            block.asides.add(len(block.rows))
        block.rows.append([label, *texts])

    for line in (line for line in lines if line.aside or line in shown):
        entries = [line.entries[index] for index in columns]
        for column, entry in enumerate(entries, start=1):
            if entry.ours and entry.source:
                block.sources[len(block.rows), column] = entry.source
            if entry.mark:
                block.marks[len(block.rows), column] = entry.mark
        add(line.label, [entry.ours or entry.blank for entry in entries], line.aside)
        if any(papers := [(entry.ours and entry.paper) or "" for entry in entries]):
            add(f"… {line.paper_label}", papers, aside=True)
    return block


class Missing(NamedTuple):
    """The cost of filling an output's empty cells, and the command that does it."""

    note: str
    command: str


@dataclass(frozen=True)
class Document:
    name: str
    title: str
    blocks: list[Block]
    notes: list[str]
    csv_rows: list[dict[str, Any]]
    missing: Missing | None = None
    lead: Sequence[str] = ()
    """Paragraphs that come before the numbers."""
    findings: Sequence[Summary] = ()

    @property
    def all_blocks(self) -> list[Block]:
        """Return the blocks, after one that sums up any findings."""
        rows = [
            [f"{one.text}. {one.meaning}".strip(), one.verdict, one.evidence]
            for one in self.findings
        ]
        in_short = Block("In short", ["Finding", "Verdict", "Evidence"], rows, numeric=False)
        return [in_short, *self.blocks] if rows else self.blocks

    def write(self, markdown: Path, latex: Path, long_form: Path) -> None:
        write_text(markdown, to_markdown(self))
        write_text(latex, to_latex(self))
        write_text(long_form, to_csv(self.csv_rows))


def to_markdown(document: Document) -> str:
    parts = [f"# {_markdown(document.title)}", *map(_markdown, document.lead)]
    for block in document.all_blocks:
        rows = [list(map(_markdown, row)) for row in (block.header, *block.rows)]
        widths = [max(4, *map(len, column)) for column in zip(*rows, strict=True)]
        right = [block.numeric and column > 0 for column in range(len(widths))]
        rows.insert(
            1, ["-" * (w - 1) + (":" if r else "-") for w, r in zip(widths, right, strict=True)]
        )
        lines = (
            " | ".join(
                cell.rjust(width) if flush_right else cell.ljust(width)
                for cell, width, flush_right in zip(row, widths, right, strict=True)
            )
            for row in rows
        )
        parts += [f"## {_markdown(block.title)}", "\n".join(f"| {line} |" for line in lines)]
    parts.append("\n".join(f"- {_markdown(note)}" for note in document.notes))
    if document.missing:
        parts += [_markdown(document.missing.note), f"    {document.missing.command}"]
    return "\n\n".join(parts) + "\n"


def to_latex(document: Document) -> str:
    lines = [
        r"% Needs \usepackage{adjustbox,booktabs,tabularx}",
        *(f"% {line}" for line in document.missing or ()),
        r"\begin{table}[tbp]",
        r"\centering\footnotesize",
        rf"\caption{{{_latex(document.title)}}}\label{{tab:{document.name}}}",
        # A float cannot break, and what is taller than the page would be cut off.
        r"\begin{adjustbox}{minipage=\linewidth,max totalheight=0.93\textheight}\centering",
    ]
    for block in document.all_blocks:
        others = len(block.header) - 1
        if block.numeric:
            opening = rf"\adjustbox{{max width=\linewidth}}{{\begin{{tabular}}{{l{'r' * others}}}"
            closing = r"\end{tabular}}"
        else:
            columns = "".join(
                rf">{{\hsize={width:.3f}\hsize\raggedright\arraybackslash}}X"
                for width in _relative_widths(block)
            )
            opening, closing = rf"\begin{{tabularx}}{{\linewidth}}{{{columns}}}", r"\end{tabularx}"
        cells = [list(map(_latex, row)) for row in block.rows]
        for (row, column), mark in block.marks.items():
            cells[row][column] = _LATEX_MARKS[mark][0] % cells[row][column]
        header, *rows = (" & ".join(row) + r" \\" for row in (map(_latex, block.header), *cells))
        lines += [rf"\par\medskip\textbf{{{_latex(block.title)}}}\par\smallskip", opening]
        lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule", closing]
    used = {mark for block in document.blocks for mark in block.marks.values()}
    legend = [meaning for mark, (_, meaning) in _LATEX_MARKS.items() if mark in used]
    notes = " ".join([*map(_latex, document.lead), *legend, *map(_latex, document.notes)])
    lines += [rf"\par\medskip{{\raggedright {notes}\par}}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join([*lines, ""])


def to_csv(rows: Sequence[dict[str, Any]]) -> str:
    text = io.StringIO()
    columns = dict.fromkeys(column for row in rows for column in row)
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _spreadsheet(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue()


def _relative_widths(block: Block) -> list[float]:
    """Return column widths with a mean of 1. The root widens long texts without starving others."""
    columns = zip(block.header, *block.rows, strict=True)
    needs = [sum(map(len, column)) ** 0.5 for column in columns]
    return [need * len(needs) / sum(needs) for need in needs]


def _markdown(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX_ESCAPES)


def _spreadsheet(cell: Any) -> Any:
    if isinstance(cell, float):
        return round(cell, 6) + 0.0  # Adding turns -0.0 into 0.0.
    return guarded(cell) if isinstance(cell, str) else cell
