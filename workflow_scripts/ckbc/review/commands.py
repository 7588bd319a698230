"""The actions of `ckbc review`, as functions. Two of them serve a page until they are stopped."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack, cast

from pydantic import Field
from typing_extensions import TypedDict

from ckbc.config.options import (
    Answering,
    File,
    Flag,
    Names,
    Retrieving,
    Serving,
    Text,
    file_path,
    path_of,
    public,
)
from ckbc.config.settings import Device
from ckbc.errors import CkbcError
from ckbc.formats.outputs import writes_from
from ckbc.progress import counted

if TYPE_CHECKING:
    from ckbc.kb.knowledge_base import KnowledgeBase
    from ckbc.review.open_model import ReviewModel
    from ckbc.review.stores.decisions import DecisionStore

# Each function imports its own machinery, so that `ckbc --help` does not wait for it.

log = logging.getLogger(__name__)


class Listening(TypedDict, total=False):
    """Where a page is served.

    Args:
        host: The address to listen on; by default 127.0.0.1.
        port: The port; by default 8765. With 0, any free one.
        allow_host: Further host names under which the page may be opened.
    """

    host: Text | None
    port: int | None
    allow_host: Names | None


class Revising(Serving, Retrieving, Listening, total=False):
    """For the revising page, and the model behind it."""


@public
@writes_from("file", "kb", "model")
def revise(
    file: File | None = None,
    *,
    kb: File | None = None,
    store: File | None = None,
    precision: Annotated[float, Field(ge=0.5, le=0.99)] | None = None,
    audit: Flag = False,
    **options: Unpack[Revising],
) -> None:
    """Accept, edit or reject candidates, on a local web page.

    With `--model`, the page can also ask for new candidates, and retain accepted triples as cases.
    That is a model folder or a knowledge base or, with `--kb`, a language model.

    Example:
        ckbc review revise new.parquet --kb kb.xlsx --precision 0.9
        ckbc review revise audit.parquet --kb kb.xlsx --audit

    Args:
        file: The candidates.
        kb: The knowledge base; by default the model's case base. Candidates that it has already
            are left out, and the page can merge the decisions into a copy of it.
        store: The file for the decisions; by default the candidates' name with .sqlite.
        precision: A target precision, such as 0.9. You review a random sample, and can then accept
            in bulk as many of the rest as the sample shows to reach that precision.
        audit: Review a knowledge base that `ckbc verify` has checked, least likely triples first.
    """
    from ckbc.formats.inputs import Input, names_a_kb, options_for
    from ckbc.formats.rereading import read_as_before
    from ckbc.review.outcomes import noted_kb
    from ckbc.review.revising_page import revising_app
    from ckbc.review.server import serve
    from ckbc.review.stores.decisions import DecisionStore

    candidates, named = path_of(file), path_of(options["model"])
    _check_usage(candidates, store, precision, audit, options)
    model_kb = named if named and names_a_kb(named) else None
    inputs = Input(candidates, "predictions"), Input(kb), Input(model_kb)
    for_candidates, for_kb, for_model = options_for(options, *inputs)
    path = path_of(store) or (candidates or Path("review")).with_suffix(".sqlite")
    noted = (noted_kb(candidates) or noted_kb(path)) if kb or model_kb else None
    known = read_as_before(kb, for_kb, noted) if kb else None
    its_kb = read_as_before(model_kb, for_model, noted) if model_kb else None
    model = _open_model(named, its_kb, known, options) if named else None

    decisions = DecisionStore(path, create=bool(candidates or model))
    if candidates:
        decisions.add_file(candidates, for_candidates, audit)
    _check_store(decisions, candidates or path, precision, audit, bool(model))
    facts = known.triples if known else model.case_base(decisions.id) if model else []
    wording = options["phrases"], options["templates"]
    app = revising_app(decisions, facts, model, precision, *wording, kb=known or its_kb)
    serve(app, options["host"], options["port"], options["allow_host"])


@public
@writes_from("store")
def retain(store: File, model: File, *, undo: Flag = False, device: Device = "auto") -> None:
    """Add the accepted triples to a model's cases. A knowledge base's file is not changed.

    Example:
        ckbc review retain new.sqlite my-model

    Args:
        store: The review store.
        model: A model folder, or a knowledge base.
        undo: Take this store's triples out again.
        device: Where the retriever runs.
    """
    from ckbc.models.folder import ModelFolder
    from ckbc.pipeline import retain as retaining
    from ckbc.review.stores.decisions import DecisionStore

    decisions, place = DecisionStore(file_path(store)), file_path(model)
    triples = set() if undo else decisions.accepted()
    if not place.is_file():
        ModelFolder.open(place)  # A wrong path is refused before PyTorch loads.

    from ckbc.devices import choose_device

    retaining.retain(place, decisions.id, triples, choose_device(device, insist=True))
    log.info(f"Triples from {store} in the case base of {model}: {len(triples):,}")


@public
@writes_from("store")
def export(store: File, out: File) -> None:
    """Write the accepted triples, with where each came from.

    Example:
        ckbc review export new.sqlite accepted.xlsx

    Args:
        store: The review store.
        out: The file to write. Its suffix gives the format.
    """
    from ckbc.formats.notes import write_with_note
    from ckbc.formats.writing import output_path
    from ckbc.review.stores.decisions import DecisionStore

    target = output_path(out, store)
    table = DecisionStore(file_path(store)).export()
    write_with_note(table, target)
    log.info(f"Wrote {counted(len(table), 'triple')} to {out}")


@public
def rate(tasks: File, **options: Unpack[Listening]) -> None:
    """Collect human ratings of two systems for Table 3, on a local web page.

    Example:
        ckbc review rate results/paper/ratings/table3.json

    Args:
        tasks: The rating tasks that `snakemake table3` wrote.
    """
    from ckbc.evaluation.rating_tasks import read_tasks
    from ckbc.review.rating_page import rating_app
    from ckbc.review.server import serve
    from ckbc.review.stores.ratings import RatingStore

    path = file_path(tasks)
    if not (path.is_file() and (drawn := read_tasks(path))):
        raise CkbcError(
            f"There are no tasks in {path}. `snakemake table3` draws them into "
            "<results_dir>/ratings/table3.json, once both runs of a cell are finished."
        )
    app = rating_app(drawn, RatingStore(path.with_suffix(".sqlite"), create=True))
    serve(app, options["host"], options["port"], options["allow_host"])


def _check_usage(
    file: Path | None, store: File | None, precision: float | None, audit: bool, options: Revising
) -> None:
    """Refuse arguments that do not go together, before a store is made."""
    from ckbc.config.settings import check_template

    model = options["model"]
    if not (file or model or store):
        raise CkbcError("Give a FILE of candidates, a --model to ask, or a --store to go on with.")
    if file and not file.is_file():
        raise CkbcError(f"There is no file {file}. `ckbc fill` with --out writes one.")
    if file and file.suffix == ".sqlite":
        raise CkbcError(f"{file} looks like a store. To go on with it, write --store {file}.")
    if audit and precision:
        raise CkbcError("An audit accepts nothing in bulk. Give --audit or --precision.")
    if audit and model:
        raise CkbcError("An audit has no use for a model's new triples. Leave out --model.")
    if not model and (options["server"] or options["retriever"] or options["config"]):
        raise CkbcError(
            "--server, --retriever and --config are for a model. Name one with --model."
        )
    for relation, template in (options["templates"] or {}).items():
        check_template(relation, template)


def _check_store(
    store: "DecisionStore", source: Path, precision: float | None, audit: bool, has_model: bool
) -> None:
    """Refuse arguments that do not suit what the store holds."""
    if store.is_audit and (precision or has_model):
        raise CkbcError(f"{store.path} holds an audit. Leave out --precision and --model.")
    if audit and not store.is_audit:
        raise CkbcError(f"{store.path} holds a review of candidates. Leave out --audit.")
    if (audit or precision) and not store.has("confidence"):
        raise CkbcError(
            f"The triples in {source} have no confidence, which "
            f"--{'audit' if audit else 'precision'} needs. `ckbc verify FILE --out FILE` "
            "gives them one."
        )


def _open_model(
    named: Path, its_kb: "KnowledgeBase | None", known: "KnowledgeBase | None", options: Revising
) -> "ReviewModel":
    """Open what `model` names: a knowledge base, a language model for `known`, or a folder."""
    from ckbc.models.folder import DESCRIPTION_FILE, ModelFolder
    from ckbc.review.open_model import ReviewModel

    answering = cast(Answering, options)
    if its_kb and options["server"]:
        raise CkbcError(f"With a server, write --kb {named} --model NAME, its name for the model.")
    if not its_kb and known and not (named / DESCRIPTION_FILE).exists():
        return ReviewModel(known, answering)
    return ReviewModel(its_kb or ModelFolder.open(named), {**answering, "model": None})
