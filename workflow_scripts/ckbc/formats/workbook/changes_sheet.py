"""The sheet on which a merge lists what it did to a workbook."""

from collections.abc import Sequence

from xlsxwriter.utility import xl_col_to_name

from ckbc.formats.changes import Change
from ckbc.formats.tables.cells import Typed
from ckbc.formats.workbook.cells import rows_in, set_value
from ckbc.formats.workbook.package import Element, Package, child, link_key
from ckbc.formats.workbook.read import CHANGES_HEADER, CHANGES_SHEET
from ckbc.formats.workbook.styles import PERCENT, Styles
from ckbc.formats.workbook.write import NOT_IN_XLSX, XLSX_CELL_CHARACTERS

_EMPTY = (
    '<worksheet xmlns="{}"><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr><sheetViews>'
    '<sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" '
    'state="frozen"/></sheetView></sheetViews><cols/><sheetData/>'
    '<pageSetup orientation="landscape" fitToHeight="0"/></worksheet>'
)
_WIDTHS = (10, 22, 22, 28, 12, 42, 32, 16, 60)


def list_changes(package: Package, styles: Styles, sheet: str, changes: Sequence[Change]) -> None:
    """Add a row for each change of `sheet`, below those of earlier merges."""
    part = package.sheet_part(CHANGES_SHEET)
    root = package.tree(part) if part else _new_sheet(package)
    for outdated in root.findall("{*}dimension"):
        root.remove(outdated)
    rows: list[Sequence[str]] = [] if part else [CHANGES_HEADER]
    for change in changes:
        before = " | ".join(change.old) if change.old and change.new else ""
        confidence = "" if change.confidence is None else Typed(round(change.confidence, 4))
        triple, evidence = change.triples[-1], change.evidence[:XLSX_CELL_CHARACTERS]
        rows.append([change.kind, *triple, confidence, change.origin, before, sheet, evidence])
    percent = styles.with_format(None, PERCENT)
    for number, values in enumerate(rows, max(rows_in(root), default=0) + 1):
        row = child(root.find("{*}sheetData"), "row", r=str(number))
        for at, value in enumerate(values):
            cell = child(row, "c", r=f"{xl_col_to_name(at)}{number}")
            if isinstance(value, Typed):
                cell.set("s", percent)
            elif number == 1:
                cell.set("s", styles.coloured(None))
            set_value(cell, value if isinstance(value, Typed) else NOT_IN_XLSX.sub("?", value), [])


def _new_sheet(package: Package) -> Element:
    key, root = package.add("worksheet", _EMPTY)
    tabs = package.book.find("{*}sheets")
    number = max(int(tab.get("sheetId")) for tab in tabs) + 1
    child(tabs, "sheet", name=CHANGES_SHEET, sheetId=str(number)).set(link_key(tabs[0]), key)
    for at, width in enumerate(_WIDTHS, 1):
        child(
            root.find("{*}cols"), "col", min=str(at), max=str(at), width=str(width), customWidth="1"
        )
    return root
