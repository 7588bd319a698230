"""`ckbc.verify`, and the verifier that the other commands use."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ckbc.api.arguments import (
    KnowledgeBase,
    Name,
    Wording,
    checked,
    checked_path,
    read_options,
    triples_of,
)
from ckbc.api.recipes import Overlay, VerifyRecipe
from ckbc.cache import user_cache
from ckbc.errors import LOADING, CkbcError
from ckbc.evaluation.calibration import measures
from ckbc.kb.read_options import ReadOptions
from ckbc.kb.reading import read_rows
from ckbc.kb.reading.rows import Rows, free_column_name
from ckbc.kb.templates import Sentences, templates_in, with_templates
from ckbc.kb.triples import Triple, to_triples
from ckbc.kb.writing import check_output_holds, check_output_path, write_table
from ckbc.models.interface import LanguageModel
from ckbc.models.server import served
from ckbc.pipeline.learning import CACHE_FILE, says_nothing
from ckbc.pipeline.verify import Verifier
from ckbc.pretrained import Pretrained, announce_downloads, fetch
from ckbc.progress import counted
from ckbc.settings import Device, Precision
from ckbc.stores.decisions import DecisionStore
from ckbc.stores.store import is_store

log = logging.getLogger(__name__)

GivenLabels = KnowledgeBase | Mapping[Sequence[str], bool]
SCALE_IS_A_GUESS = (
    "With no labels, the scale of `confidence` is a guess: trust its order more than its values."
)


class Verified(NamedTuple):
    table: pa.Table
    held_out: dict[str, dict[str, float]]
    """The measures on the labels, by whether the others were learnt from. Empty without labels."""


class Loaded(NamedTuple):
    """The verifier's model, where its caller has that in memory anyway."""

    model: Callable[[], LanguageModel]
    pretrained: Pretrained
    precision: Precision


def verify(
    triples: KnowledgeBase,
    out: Name | None = None,
    *,
    kb: KnowledgeBase | None = None,
    labelled: GivenLabels | None = None,
    model: Name | None = None,
    server: str | None = None,
    phrases: Mapping[str, str] | None = None,
    templates: Mapping[str, str] | None = None,
    seed: int | None = None,
    config: Overlay = None,
    device: Device = "auto",
    wide: bool = False,
    split: str | None = None,
) -> pa.Table:
    """Give triples a `confidence`: their estimated chance of being true, from 0 to 1.

    The table has the input's rows in their order, with their other columns. What the model read
    is cached, so an interrupted call goes on, and one with more labels needs no model.

    Args:
        triples: A file, an Arrow table, or (subject, relation, object) rows.
        out: A file, whose suffix gives the format, to write the table to.
        kb: A knowledge base to learn from. Without one, `triples` is taken as one, and audited.
        labelled: Triples with a `label` column, a review store, or a dict from triple to True or
            False. How well it does on labels that it held out goes to the `ckbc` logger.
        model: A causal model: an entry of the config's `models`, a hub name, a folder, or the name
            that `server` has for it. The default is SmolLM2-1.7B-Instruct, 3.4 GB.
        server: An OpenAI-compatible address. It is sent the triples, and any key in $CKBC_API_KEY.
        phrases: Relations in words, to stand between subject and object.
        templates: Relations as sentences, such as "{subject} likes to eat {object}".
        seed: Picks the triples to learn from.
        config: Settings to lay over config.yaml, as a mapping or a YAML file; see its `verify`.
        device: `auto`, `cpu` or `cuda`.
        wide: As in `read_triples`, for `kb`, or for `triples` where they are audited.
        split: Likewise.
    """
    file = None if out is None else checked_path(out, "out")
    if file:
        check_output_path(file, *filter(None, map(_path_of, (triples, kb, labelled))))
    recipe = VerifyRecipe.of(config, model, server, device, seed)
    known = None if kb is None else triples_of(kb, wide=wide, split=split)
    reading = read_options(wide=wide, split=split) if kb is None else ReadOptions()
    wording = Wording.given(phrases, templates)
    verified = verify_rows(triples, reading, known, labelled, wording, recipe, file)
    for name, own in verified.held_out.items():
        log.info(f"{name}: {', '.join(f'{key} {value:.1f}' for key, value in own.items())}")
    return verified.table


def verify_rows(
    triples: KnowledgeBase,
    reading: ReadOptions,
    kb: Sequence[Triple] | None,
    labelled: GivenLabels | None,
    wording: Wording,
    recipe: VerifyRecipe,
    out: Path | None,
) -> Verified:
    source, rows = _path_of(triples), _rows_of(triples, "triples", reading)
    asked, labels = to_triples(rows.table), {} if labelled is None else labels_in(labelled)
    log.info(f"{source.name if source else 'The triples'}: {counted(len(asked), 'row')}")
    if out:
        check_output_holds(out, (text for triple in asked for text in triple), len(asked))
    if kb is None:
        kb = [one for one, label in zip(asked, rows.labels, strict=True) if label is not False]
    relations = {one.relation for one in (*asked, *kb, *labels) if all(one)}
    stored = templates_in(source) if source else {}
    before = Wording({}, {name: own for name, own in stored.items() if name in relations})
    sentences = wording.of(relations, before).guessed()
    show_guesses(sentences, {**stored, **wording.phrases, **wording.templates})

    verifier = open_verifier(recipe, sentences, kb)
    confidences = verifier.confidences([*asked, *labels], labels)
    held_out = {}
    if labels:
        true = list(labels.values())
        held_out = {
            "Without the labels": measures(verifier.confidences(list(labels)), true),
            "With them, on held-out subjects": measures(confidences[len(asked) :], true),
        }
    else:
        log.info(SCALE_IS_A_GUESS)
    if empty := sum(map(says_nothing, asked)):
        log.warning(f"Lacking a part, or only restating the subject, and so given 0: {empty:,}.")

    table, names = rows.table, rows.table.column_names
    if "confidence" in names:
        earlier = free_column_name("earlier_confidence", names)
        log.info(f"The input's own `confidence` is kept as `{earlier}`.")
        table = table.rename_columns({"confidence": earlier})
    table = table.append_column("confidence", pa.array(confidences[: len(asked)], pa.float64()))
    table = with_templates(table, sentences.templates)
    if out:
        write_table(table, out)
    return Verified(table, held_out)


def open_verifier(
    recipe: VerifyRecipe,
    sentences: Sentences,
    kb: Iterable[Triple],
    loaded: Loaded | None = None,
) -> Verifier:
    config, entry, settings = recipe.config, recipe.model, recipe.config.verify.settings()
    if loaded:
        settings = settings.model_copy(update={"precision": loaded.precision})
    else:
        announce_downloads(entry.source)
    pretrained = loaded.pretrained if loaded else fetch(entry.source)

    def open_model() -> LanguageModel:
        if pretrained.is_served:
            return served(pretrained, config.server_of(entry))
        with LOADING:
            from ckbc.api.estimates import announce_model
            from ckbc.devices import prepare_process
            from ckbc.models.local.model import LocalModel

        if recipe.whole_process:
            prepare_process()
        device = announce_model("Verifying", config, entry, settings.precision)
        size = config.inference_batch_size
        return LocalModel(pretrained.folder(), device, size, None, settings.precision)

    opener, cache_file = loaded.model if loaded else open_model, user_cache(CACHE_FILE)
    return Verifier(opener, pretrained, sentences, settings, cache_file, kb, entry.server)


def show_guesses(sentences: Sentences, given: Mapping[str, str]) -> None:
    if guesses := sentences.guesses(given):
        lines = "".join(f"\n  {name}={own}" for name, own in list(guesses.items())[:20])
        more = f"\n  and {len(guesses) - 20:,} more" if len(guesses) > 20 else ""
        log.info(
            f"Relations are worded so. Mend any that reads badly with --template:{lines}{more}"
        )


def labels_in(labelled: GivenLabels) -> dict[Triple, bool]:
    """A triple that is labelled both true and false is left out, and counted."""
    path = _path_of(labelled)
    if path and is_store(path):
        pairs = list(DecisionStore(path).labels().items())
    elif isinstance(labelled, Mapping):
        for label in labelled.values():
            checked(label, bool, "labelled", "True or False for each triple")
        triples = to_triples(read_rows(list(labelled)).table) if labelled else []
        pairs = list(zip(triples, labelled.values(), strict=True))
    else:
        rows = _rows_of(labelled, "labelled", ReadOptions())
        every = zip(to_triples(rows.table), rows.labels, strict=True)
        pairs = [(triple, label) for triple, label in every if label is not None]
    said = {(triple, label) for triple, label in pairs if all(triple)}
    labels = {one: own for one, own in pairs if (one, own) in said and (one, not own) not in said}
    name, disputed = path.name if path else "`labelled`", (len(said) - len(labels)) // 2
    if not labels:
        raise CkbcError(
            f"{name} has no labels. Give a file with a `label` column of 1 and 0, or a review "
            "store with decisions."
        )
    left_out = f"; left out {disputed:,} labelled both ways" if disputed else ""
    log.info(f"{name}: {counted(len(labels), 'label')}, {sum(labels.values()):,} true{left_out}")
    return labels


def _rows_of(given: Any, name: str, reading: ReadOptions) -> Rows:
    wanted = "a file's path, an Arrow table, or triples"
    return read_rows(_path_of(given) or checked(given, pa.Table | Iterable, name, wanted), reading)


def _path_of(given: Any) -> Path | None:
    return checked_path(given, "path") if isinstance(given, str | PathLike) else None
