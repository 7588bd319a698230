"""Revise and retain a model's candidates, or rate two systems, on a local page."""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ckbc.cli import shared
from ckbc.errors import CkbcError

if TYPE_CHECKING:
    from ckbc.api.arguments import Wording
    from ckbc.kb.triples import Triple
    from ckbc.review.open_model import OpenModel
    from ckbc.stores.decisions import DecisionStore

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(action: Callable[[Namespace], None]) -> ArgumentParser:
        own = actions.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        own.set_defaults(action=action)
        return own

    own = add(revise)
    own.add_argument("file", type=shared.path, nargs="?", metavar="FILE", help="the candidates")
    own.add_argument(
        "--model",
        help="a model folder or a knowledge base, to ask and to retain triples in; or with --kb, "
        "the name of a language model to ask about that",
    )
    own.add_argument(
        "--kb", type=shared.path, help="what is known (default: the model's case base)"
    )
    own.add_argument(
        "--store",
        type=shared.path,
        help="the decisions (default: FILE's name with .sqlite as its suffix)",
    )
    job = own.add_mutually_exclusive_group()
    job.add_argument(
        "--precision",
        type=_precision,
        metavar="P",
        help="such as 0.9: ask about a sample, and offer to accept unread as many of the rest as "
        "can be shown to be true that often",
    )
    job.add_argument(
        "--audit",
        action="store_true",
        help="FILE is a verified knowledge base: go through it, least likely first",
    )
    shared.add_server_option(own)
    shared.add_retriever_option(own)
    shared.add_config_option(own)
    shared.add_device_option(own)
    _add_address_options(own)
    shared.add_wording_options(own)
    shared.add_reading_options(own, "FILE")

    own = add(retain)
    own.add_argument("store", type=shared.path, metavar="STORE")
    own.add_argument("model", type=shared.path, metavar="KB|MODEL")
    own.add_argument("--undo", action="store_true", help="take this store's triples out again")
    shared.add_device_option(own)

    own = add(export)
    own.add_argument("store", type=shared.path, metavar="STORE")
    own.add_argument("out", type=shared.path, metavar="OUT", help=f"a {shared.OUTPUT_FORMATS} file")

    own = add(rate)
    own.add_argument(
        "tasks", type=shared.path, metavar="TASKS", help="such as results/paper/ratings/table3.json"
    )
    _add_address_options(own)


def _add_address_options(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8765, help="default: %(default)s; 0 picks one")
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a further name under which the page may be opened",
    )


def _precision(text: str) -> float:
    with suppress(ValueError):
        if 0.5 <= float(text) <= 0.99:
            return float(text)
    raise ArgumentTypeError(f"give a share from 0.5 to 0.99, such as 0.9, not {text!r}")


def main(options: Namespace) -> None:
    options.action(options)


def revise(options: Namespace) -> None:
    """Accept, edit or reject candidates, on a page."""
    from ckbc.api.arguments import Wording
    from ckbc.kb.templates import check_template
    from ckbc.review.revising_page import revising_app
    from ckbc.review.server import serve
    from ckbc.stores.decisions import DecisionStore

    file = options.file
    if not (file or options.model or options.store):
        raise CkbcError("Give a FILE of candidates, a --model to ask, or a --store to go on with.")
    if file and not file.is_file():
        raise CkbcError(f"There is no file {file}. `ckbc fill` with --out writes one.")
    if file and file.suffix == ".sqlite":
        raise CkbcError(f"{file} looks like a store. To go on with it, write --store {file}.")
    if options.audit and options.model:
        raise CkbcError("An audit has no use for a model's new triples. Leave out --model.")
    kb = _read_kb(options.kb, options) if options.kb else []
    if not options.model and (options.server or options.retriever or options.config):
        raise CkbcError(
            "--server, --retriever and --config are for a model. Name one with --model."
        )
    wording = Wording.given(**shared.wording(options))
    for relation, template in wording.templates.items():
        check_template(relation, template)
    model = _open_model(options, kb, wording) if options.model else None
    path = options.store or (file or Path("review")).with_suffix(".sqlite")
    store = DecisionStore(path, create=bool(file or model))
    if file:
        store.add_file(file, shared.reading_options(options), options.audit)
    _check_job(store, options)
    if model and not kb:
        kb = model.case_base(store.id)
    app = revising_app(store, kb, model, wording, options.precision)
    serve(app, options.host, options.port, options.allow_host)


def retain(options: Namespace) -> None:
    """Add the accepted triples to a model's cases. A knowledge base's file is not changed."""
    from ckbc.models.folder import ModelFolder
    from ckbc.pipeline import retain
    from ckbc.stores.decisions import DecisionStore

    store = DecisionStore(options.store)
    triples = set() if options.undo else store.accepted()
    if not options.model.is_file():
        ModelFolder.open(options.model)  # A wrong path is refused before PyTorch loads.

    from ckbc.devices import choose_device, prepare_process

    prepare_process()
    retain.retain(options.model, store.id, triples, choose_device(options.device, insist=True))
    log.info(f"Triples from {options.store} in the case base of {options.model}: {len(triples):,}")


def export(options: Namespace) -> None:
    """Write the accepted triples, with where each came from."""
    from ckbc.kb.writing import check_output_path, write_table
    from ckbc.stores.decisions import DecisionStore

    check_output_path(options.out, options.store)
    table = DecisionStore(options.store).export()
    write_table(table, options.out)
    log.info(f"Wrote {len(table):,} triples to {options.out}")


def rate(options: Namespace) -> None:
    """Collect the ratings for Table 3, on a page."""
    from ckbc.evaluation.rating_tasks import read_tasks
    from ckbc.review.rating_page import rating_app
    from ckbc.review.server import serve
    from ckbc.stores.store import RatingStore

    if not (options.tasks.is_file() and (tasks := read_tasks(options.tasks))):
        raise CkbcError(
            f"There are no tasks in {options.tasks}. `snakemake table3` draws them into "
            "<results_dir>/ratings/table3.json, once both runs of a cell are finished."
        )
    store = RatingStore(options.tasks.with_suffix(".sqlite"), create=True)
    serve(rating_app(tasks, store), options.host, options.port, options.allow_host)


def _read_kb(path: Path, options: Namespace) -> "list[Triple]":
    from ckbc.api.arguments import table_of
    from ckbc.kb.triples import to_triples

    return to_triples(table_of(path, shared.kb_options(options, options.file)))


def _check_job(store: "DecisionStore", options: Namespace) -> None:
    if store.is_audit and (options.precision or options.model):
        raise CkbcError(f"{store.path} holds an audit. Leave out --precision and --model.")
    if options.audit and not store.is_audit:
        raise CkbcError(f"{store.path} holds a review of candidates. Leave out --audit.")
    if (options.audit or options.precision) and not store.has("confidence"):
        raise CkbcError(
            f"The triples in {options.file or store.path} have no confidence, which "
            f"--{'audit' if options.audit else 'precision'} needs. `ckbc verify FILE --out FILE` "
            "gives them one."
        )


def _open_model(options: Namespace, kb: "list[Triple]", wording: "Wording") -> "OpenModel":
    from ckbc.api.arguments import is_knowledge_base
    from ckbc.models.folder import DESCRIPTION_FILE, ModelFolder

    path, name, triples = shared.path(options.model), None, None
    if is_knowledge_base(path):
        if options.server:
            raise CkbcError(
                f"With a server, write --kb {path} --model NAME, its name for the model."
            )
        triples = _read_kb(path, options)
    elif kb and not (path / DESCRIPTION_FILE).exists():
        path, name, triples = options.kb, options.model, kb
    else:
        ModelFolder.open(path)  # A wrong path is refused before PyTorch loads.

    from ckbc.api.opening import ModelOptions
    from ckbc.devices import prepare_process
    from ckbc.review.open_model import OpenModel

    prepare_process()
    passed = (options.device, name, options.server, options.retriever, options.config)
    return OpenModel(path, ModelOptions(*passed, wording), triples)
