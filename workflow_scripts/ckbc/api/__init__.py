"""What `import ckbc` offers.

A mistake that the caller can mend raises `ckbc.errors.CkbcError`. Progress, and counts of what was
left out of a file, go to the `ckbc` logger.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from ckbc.api.arguments import (
    Destination,
    KnowledgeBase,
    Wording,
    checked,
    checked_path,
    chosen_queries,
    is_knowledge_base,
    read_options,
    table_of,
    triples_of,
)
from ckbc.api.recipes import FitRecipe, HarvestRecipe, VerifyRecipe, check_min_confidence
from ckbc.errors import LOADING
from ckbc.kb.templates import with_templates
from ckbc.settings import Device

if TYPE_CHECKING:
    from ckbc.api.model import Model

# Each function imports its own machinery: reading and scoring should not wait for PyTorch.


def read_triples(
    kb: KnowledgeBase,
    *,
    columns: Sequence[str | int] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    language: str = "en",
    wide: bool = False,
    split: str | None = None,
) -> pa.Table:
    """Read a knowledge base into a table with the text columns subject, relation and object.

    Args:
        kb: A file in any supported format, an Arrow table, or (subject, relation, object) rows.
        columns: A file's subject, relation and object columns, by name or counted from 1.
        sheet: The sheet of a workbook.
        encoding: A text file's encoding, if it is not UTF-8.
        language: The code of the language to take from a file of ConceptNet or RDF.
        wide: It has a row for each subject and a column for each relation. `columns` then names
            the subject's column and, unless all others are meant, the relations'.
        split: What separates the objects in a wide sheet's cell: by default ";" and line breaks.
    """
    return table_of(kb, read_options(columns, sheet, encoding, language, wide, split))


def fit(
    kb: KnowledgeBase,
    out: str | PathLike[str],
    *,
    model: str | PathLike[str] | None = None,
    retriever: str | PathLike[str] | None = None,
    minutes: float | None = None,
    phrases: Mapping[str, str] | None = None,
    seed: int | None = None,
    config: Mapping[str, Any] | str | PathLike[str] | None = None,
    device: Device = "auto",
    overwrite: bool = False,
    templates: Mapping[str, str] | None = None,
    lora: bool = False,
    wide: bool = False,
    split: str | None = None,
) -> "Model":
    """Train on a knowledge base, write a model folder, and return the model.

    An interrupted call goes on where it stopped when it is made again. The model's `held_out`
    has its scores on subjects that it was not trained on.

    Args:
        kb: A file, an Arrow table, or (subject, relation, object) rows.
        out: The model folder to write.
        model: The generator: an entry of the config's `models`, a hub name, or a folder.
        retriever: An entry of `retrievers`, or a sentence-transformers model's name or folder.
        minutes: A time budget. Training ends early to keep within it.
        phrases: Relations in words, where splitting the name at its capitals does not do.
        seed: Picks the held-out subjects, the data order and the dropout.
        config: Settings to lay over config.yaml, as a mapping or a YAML file; see its `fit`.
        device: `auto`, `cpu` or `cuda`.
        overwrite: Replace a model that is already at `out`.
        templates: Relations as sentences, such as "{subject} likes to eat {object}".
        lora: Train small adapters on a frozen model, by default the larger one that `load` uses.
        wide: As in `read_triples`.
        split: As in `read_triples`.
    """
    destination = Destination(checked_path(out, "out"), overwrite)
    recipe = FitRecipe.of(config, model, retriever, seed, device, minutes, lora)
    triples = triples_of(kb, wide=wide, split=split)
    wording = Wording.given(phrases, templates).of(triple.relation for triple in triples)

    with LOADING:
        from ckbc.api.fitting import fit_model

    fit_model(triples, wording, recipe, destination)
    return load(out, device=device)


def load(
    path: KnowledgeBase,
    *,
    case_base: KnowledgeBase | None = None,
    device: Device = "auto",
    model: str | PathLike[str] | None = None,
    server: str | None = None,
    retriever: str | PathLike[str] | None = None,
    phrases: Mapping[str, str] | None = None,
    templates: Mapping[str, str] | None = None,
    config: Mapping[str, Any] | str | PathLike[str] | None = None,
    wide: bool = False,
    split: str | None = None,
    verifier: str | PathLike[str] | None = None,
) -> "Model":
    """Open a model folder, or put an untrained model over a knowledge base.

    Args:
        path: A folder that `fit` or the workflow wrote. Or a knowledge base to take cases from: a
            file, an Arrow table, or (subject, relation, object) rows.
        case_base: Take cases from this knowledge base instead. The folder is not changed.
        device: `auto`, `cpu` or `cuda`.
        model: With a knowledge base: an entry of the config's `models`, a hub name, a folder, or
            the name that `server` has for it. The default is SmolLM2-1.7B-Instruct, 3.4 GB.
        server: An OpenAI-compatible address. It is sent the queries and their cases, and any key
            in $CKBC_API_KEY.
        retriever: With a knowledge base: an entry of `retrievers`, or a sentence-transformers
            model's name or folder.
        phrases: Relations in words, where splitting the name at its capitals does not do.
        templates: Relations as sentences, such as "{subject} likes to eat {object}".
        config: With a knowledge base: settings to lay over config.yaml; see its `complete`.
        verifier: The model for `complete(verify=True)`. By default it is `model` or, without that,
            SmolLM2-1.7B-Instruct.
        wide: As in `read_triples`.
        split: As in `read_triples`.
    """
    from ckbc.api.opening import ModelOptions, open_model

    options = ModelOptions(
        device, model, server, retriever, config, Wording.given(phrases, templates), verifier
    )
    triples = triples_of(path, wide=wide, split=split) if is_knowledge_base(path) else None
    place = checked_path(path, "path") if isinstance(path, str | PathLike) else None
    cases = None if case_base is None else triples_of(case_base, wide=wide, split=split)
    return open_model(place, triples, cases, options)


def score(
    predictions: KnowledgeBase,
    references: KnowledgeBase,
    *,
    train: KnowledgeBase | None = None,
    against: KnowledgeBase | None = None,
    all_metrics: bool = False,
    as_typed: bool = False,
    by: Literal["relation"] | None = None,
    top: int = 1,
    out: str | PathLike[str] | None = None,
    language: str = "en",
    wide: bool = False,
    split: str | None = None,
) -> dict[str, Any]:
    """The workflow's metrics for anyone's predictions, matched to the references by query.

    Of a query's predictions the one with the best `score` counts, or else the first. A query of
    the references without a prediction scores 0.

    Args:
        predictions: A file, an Arrow table, (subject, relation, object) rows, or completions.
        references: The true triples.
        train: The training triples, for `novel_triples` and `novel_objects`.
        against: A second system's predictions. The result then has `first`, `second`, and their
            `difference`, with a `value` and a 95% interval from `low` to `high` for each metric.
        all_metrics: Add the ATOMIC-2020 paper's BLEU-1 to 4, ROUGE-L and CIDEr.
        as_typed: Keep "none" and closing full stops in the references, as that paper does.
        by: With "relation", the result also has the same for each, under `by_relation`.
        top: Score the mean of each query's best `top` predictions.
        out: A file for each query's scores. Its suffix gives the format.
        language: As in `read_triples`, for the files of `references` and `train`.
        wide: Likewise.
        split: Likewise.
    """
    from ckbc.api.scoring import score_systems
    from ckbc.kb.writing import check_output_path

    systems = [predictions] if against is None else [predictions, against]
    file = None if out is None else checked_path(out, "out")
    if file:
        given = (one for one in (*systems, references, train) if isinstance(one, str | PathLike))
        check_output_path(file, *(checked_path(one, "out") for one in given))
    reading = (as_typed, language, wide, split)
    known = None if train is None else triples_of(train, *reading)
    true = triples_of(references, *reading)
    return score_systems(systems, true, known, all_metrics, by, top, file)


def harvest(
    kb: KnowledgeBase,
    out: str | PathLike[str] | None = None,
    *,
    subjects: Iterable[str] | None = None,
    relations: Iterable[str] | None = None,
    templates: Mapping[str, str] | None = None,
    keep: float | None = None,
    min_score: float | None = None,
    model: str | PathLike[str] | None = None,
    retriever: str | PathLike[str] | None = None,
    seed: int | None = None,
    config: Mapping[str, Any] | str | PathLike[str] | None = None,
    device: Device = "auto",
    phrases: Mapping[str, str] | None = None,
    server: str | None = None,
    wide: bool = False,
    split: str | None = None,
    verify: bool = False,
    min_confidence: float | None = None,
    verifier: str | PathLike[str] | None = None,
) -> pa.Table:
    """Generate new triples for a knowledge base's subjects and relations.

    The table has them best first, with a `score` from 0 to 1 and the context in `cases`.

    Args:
        kb: A file, an Arrow table, or (subject, relation, object) rows.
        out: A file, whose suffix gives the format, to write. With one, an interrupted call goes
            on where it stopped when it is made again.
        subjects: Only these subjects.
        relations: Only these relations. With `subjects`, each is asked of each subject.
        templates: Relations as sentences, such as "{subject} likes to eat {object}".
        keep: Keep this best-scored share of the candidates.
        min_score: Or keep those with at least this score.
        model: A causal model: an entry of the config's `models`, a hub name, or a folder.
        retriever: An entry of `retrievers`, or a sentence-transformers model's name or folder.
        seed: Picks the contexts' lengths and orders, and the data order.
        config: Settings to lay over config.yaml, as a mapping or a YAML file; see its `harvest`.
        device: `auto`, `cpu` or `cuda`.
        phrases: Relations in words, to stand between subject and object.
        server: An OpenAI-compatible address that has `model`. Nothing is tuned, and it samples.
        verify: Give each triple a `confidence`, put the likeliest to be true first, and keep those
            from `min_confidence`.
        min_confidence: By default 0.5. It implies `verify`.
        verifier: The model that verifies: by default the server's, or SmolLM2-1.7B-Instruct.
        wide: As in `read_triples`.
        split: As in `read_triples`.
    """
    from ckbc.kb.writing import check_output_holds, check_output_path, write_table
    from ckbc.resuming import folder_beside

    file = None if out is None else checked_path(out, "out")
    if file:
        check_output_path(file, checked_path(kb, "kb") if isinstance(kb, str | PathLike) else None)
    check_min_confidence(min_confidence)
    verifying = None
    if checked(verify, bool, "verify", "True or False") or min_confidence is not None or verifier:
        name, address = (model, server) if server and not verifier else (verifier, None)
        verifying = VerifyRecipe.of(config, name, address, device)
        keep = 1 if keep is None and min_score is None else keep
    recipe = HarvestRecipe.of(config, model, retriever, keep, min_score, seed, device, server)
    triples = list(dict.fromkeys(triples_of(kb, wide=wide, split=split)))
    queries = chosen_queries(triples, subjects, relations)
    wording = Wording.given(phrases, templates).of(triple.relation for triple in triples)
    sentences = wording.sentences()

    if file:
        # Each beam gives about one object. How many reach a least score is not known yet.
        kept = recipe.settings.filter.keep if recipe.settings.filter.min_score is None else 0
        kept = 0 if verifying else kept
        rows = round(len(queries) * recipe.settings.search.beams * kept)
        check_output_holds(file, chain.from_iterable(queries), rows)

    with LOADING:
        from ckbc.api.harvesting import harvest_triples, verified_harvest

    unfiltered = recipe.settings.model_dump(exclude={"filter"})
    job = (triples, queries, sentences.templates, recipe.model, recipe.retriever, unfiltered)
    with folder_beside(file, "harvest", *job) if file else TemporaryDirectory() as folder:
        table = harvest_triples(triples, queries, sentences, recipe, Path(folder))
        if verifying:
            table = verified_harvest(table, triples, queries, wording, verifying, min_confidence)
        table = with_templates(table, (wording.guessed() if verifying else sentences).templates)
        if file:
            write_table(table, file)
    return table
