"""The list of decisions, undoing them, and what they give: an export, or the merged file."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import TYPE_CHECKING

from flask import Flask, g, render_template, send_file
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from ckbc.config.read_options import ReadOptions
from ckbc.errors import CkbcError
from ckbc.formats.notes import keep_note
from ckbc.formats.suffixes import format_suffix
from ckbc.formats.writing import write_own_file
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.wording import Wording
from ckbc.review.merging import merge_changes
from ckbc.review.outcomes import partial_bulk_warning
from ckbc.review.server import read_form
from ckbc.review.stores.candidate_store import triple_of
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.filters import Filter
from ckbc.review.visits import Number, go_back, notify

if TYPE_CHECKING:
    from ckbc.review.open_model import ReviewModel

_DECISIONS_PER_PAGE = 50


class UndoForm(BaseModel):
    decision: Number = 0
    action: Number = 0
    """It is given in place of a decision."""


def add_decisions(
    app: Flask, store: DecisionStore, wording: Wording, model: "ReviewModel | None"
) -> None:
    @app.post("/undo")
    def undo() -> ResponseReturnValue:
        asked = read_form(UndoForm)
        undone, theirs = (
            store.undo_action(asked.action) if asked.action else store.undo(asked.decision)
        )
        if theirs:
            notify(
                f"{'Undone, but a' if undone else 'Nothing was undone: a'} colleague's decision "
                f"stands, by which “{wording.sentence(triple_of(theirs[0]))}” is "
                f"{theirs[0]['verdict']}."
            )
        return go_back(show=undone[0]["candidate"] if undone and not undone[0]["bulk"] else None)

    @app.get("/decided")
    def decided() -> str:
        verdicts = store.verdicts()
        accepted = {triple: row for triple, row in verdicts.items() if row["verdict"] == "accepted"}
        frames = {row["relation"]: wording.frame(row["relation"]) for row in store.progress()}
        return render_template(
            "decided.html",
            decisions=store.decided(_DECISIONS_PER_PAGE, g.view.start, g.view, frames),
            found=store.count_decided(g.view, frames),
            per_page=_DECISIONS_PER_PAGE,
            verdicts=verdicts,
            accepted=set(accepted),
            in_bulk=sum(row["bulk"] is not None for row in accepted.values()),
            changes=store.changes() if store.is_audit else None,
            reopened=store.undecided(g.view.show),
            undone=store.undone(g.view.show),
            retained=model.retained(store.id) if model else set(),
        )

    @app.get("/accepted.<any(parquet, tsv, csv, jsonl, xlsx):suffix>")
    def export(suffix: str) -> ResponseReturnValue:
        with TemporaryDirectory() as folder:
            path, table = Path(folder, f"accepted.{suffix}"), store.export()
            try:
                write_own_file(table.schema, table.to_batches(), path)
            except CkbcError as error:
                raise CkbcError(str(error).replace(str(path), path.name)) from None
            keep_note(table.schema, path)
            content = BytesIO(path.read_bytes())
        return send_file(content, as_attachment=True, download_name=path.name)


def add_merging(app: Flask, store: DecisionStore, kb: KnowledgeBase) -> None:
    """Add the button that writes the merged file beside the store, and sends it to the browser."""
    assert kb.path
    source, one_at_a_time = kb.path, Lock()
    # A real file, since a later merge goes by where the earlier ones wrote.
    stem = Path(source.name.removesuffix(".gz")).stem
    out = store.path.absolute().with_name(f"{stem}.merged{format_suffix(source)}")

    @app.post("/merge")
    def merge() -> str:
        with one_at_a_time:
            merged = merge_changes(source, store.path, out, kb.options, ReadOptions())
        waiting = 0 if store.is_audit else store.count_waiting(Filter())
        warning = partial_bulk_warning(merged)
        return render_template(
            "merged.html", merged=merged, out=out, waiting=waiting, warning=warning
        )

    @app.get("/merged")
    def merged_file() -> ResponseReturnValue:
        if not out.is_file():
            raise CkbcError(f"There is no {out.name}. Go back, and merge again.")
        return send_file(BytesIO(out.read_bytes()), as_attachment=True, download_name=out.name)
