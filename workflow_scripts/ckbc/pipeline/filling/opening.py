"""Making a `Filler` from a knowledge base, its documents, and a caller's options."""

import logging
from collections.abc import Mapping, Sequence

from ckbc.config.options import Answering
from ckbc.config.recipes import complete_recipe, verifier_entry
from ckbc.config.schema import Config, RetrieverEntry
from ckbc.formats.documents import Document, Paragraph
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.kb.schema import RelationKind, relation_kinds
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording
from ckbc.pipeline.filling.filler import Filler
from ckbc.pipeline.filling.passages import Passages
from ckbc.pipeline.filling.questions import Style
from ckbc.pipeline.filling.rows import Rows
from ckbc.pipeline.preparing import LazyModel, lazy_model, name_vectors, open_verifier
from ckbc.pipeline.sending import EVERY_RELATION, RelationChoice
from ckbc.pretrained import announce_downloads

log = logging.getLogger(__name__)


def filler_over(
    triples: Sequence[Triple],
    wording: Wording,
    config: Config,
    model: LazyModel,
    retriever: RetrieverEntry | None = None,
    *,
    kb: KnowledgeBase | None = None,
    kinds: Mapping[str, RelationKind] | None = None,
    verifier: LazyModel | None = None,
    about: str = "",
    documents: Sequence[Document] | None = None,
) -> Filler:
    """Return a filler that knows these triples. `kb` tells of their columns and empty cells."""
    triples = [triple for triple in triples if all(triple)]
    relations = {triple.relation for triple in triples}
    empty = [query for query in (kb.inapplicable if kb else ()) if query.relation in relations]
    rows = Rows(triples, empty, kb.columns if kb else {}, name_vectors(config, retriever))
    kinds = {**relation_kinds(triples, wording.phrases), **(kinds or {})}
    passages = None
    if documents is not None:
        passages = Passages([*documents, *_of_free_text(rows)], rows.names)
        if model.server_url:
            log.info(f"Passages of your documents will be sent to {model.server_url}.")
    style = Style(wording, about, config.fill)
    return Filler(
        rows,
        kinds,
        style,
        model,
        lambda: open_verifier(config, verifier or model, wording, triples, about),
        passages,
    )


def open_filler(
    kb: KnowledgeBase,
    options: Answering,
    kinds: Mapping[str, RelationKind] | None = None,
    choice: RelationChoice = EVERY_RELATION,
    about: str = "",
    documents: Sequence[Document] | None = None,
) -> Filler:
    """Return a filler with the models that a caller's options name."""
    recipe = complete_recipe(options)
    config, settings = recipe.config, recipe.settings
    # A model that was named to answer verifies too, so that only one is loaded.
    entry = verifier_entry(config, options, recipe.model if options.get("model") else None)
    shown = choice.disclose(kb.relations, recipe.model.server, entry.server)
    announce_downloads(recipe.model.source, recipe.retriever.name)
    model = lazy_model(config, recipe.model, settings.decoding.precision, settings.prompt)
    verifier = (
        model if entry == recipe.model else lazy_model(config, entry, config.verify.precision)
    )
    triples = [triple for triple in kb.triples if triple.relation in shown]
    return filler_over(
        triples,
        kb.wording,
        config,
        model,
        recipe.retriever,
        kb=kb,
        kinds=kinds,
        verifier=verifier,
        about=about,
        documents=documents,
    )


def _of_free_text(rows: Rows) -> list[Document]:
    """Return each cell of free text as a document about its row."""
    return [
        Document(
            "the knowledge base",
            subject,
            [Paragraph(text, f"{column} of {subject}") for text in cell],
        )
        for column, cells in rows.by_relation.items()
        if rows.column(column).kind == "text"
        for subject, cell in cells.items()
    ]
