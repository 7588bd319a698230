"""Answer each test query with its nearest case's object, a constant, or a line of a file."""

from collections.abc import Sequence
from pathlib import Path

from ckbc.config.settings import CaseSettings
from ckbc.errors import CkbcError
from ckbc.files import read_json, sha256
from ckbc.formats.reading import read_predictions
from ckbc.kb.text import composed
from ckbc.kb.triples import Query, distinct_queries, read_parquet_triples, to_triples, write_parquet
from ckbc.own_code import checksums
from ckbc.pipeline.candidates import as_predictions, candidate_table
from ckbc.pipeline.controls import best_constants, propose_constants, propose_nearest
from ckbc.provenance import write_summary
from ckbc.retrieval.cases import read_cases
from ckbc.retrieval.own import own_cases
from ckbc.retrieval.sources import case_source


def main(
    test: Path,
    base: Path,
    dev: Path,
    cases: list[Path],
    retriever: Path | None,
    given: Path | None,
    predictions: Path,
    summary: Path,
    method: str,
    settings: CaseSettings,
    seed: int,
) -> None:
    queries, known = distinct_queries(read_parquet_triples(test)), read_parquet_triples(base)
    found = own_cases(settings, known, queries, seed) if settings.own_code else read_cases(cases)
    source = case_source(settings, known, found, seed)
    shown = {query: source.cases(query) for query in queries}
    if given:
        answers = _answers_in(given, queries, test)
        candidates = candidate_table(
            {query: [(answers[query], None, False)] for query in shown}, shown
        )
    elif method == "copy":
        candidates = propose_nearest(shown)
    else:
        candidates = propose_constants(shown, best_constants(read_parquet_triples(dev), known))
    write_parquet(as_predictions(candidates), predictions)
    facts = {
        "models": {"pretrained": None, "retriever": retriever and read_json(retriever)},
        "queries_without_cases": sum(not query_cases for query_cases in shown.values()),
        "own_code": checksums(*settings.own_code),
    }
    write_summary(summary, facts | ({"file": {str(given): sha256(given)}} if given else {}))


def _answers_in(file: Path, queries: Sequence[Query], sample: Path) -> dict[Query, str]:
    """Return each query's best prediction: by confidence, then by score, and else the first."""
    table = read_predictions(file)
    if ranks := [name for name in ("confidence", "score") if name in table.column_names]:
        table = table.sort_by([(name, "descending") for name in ranks])
    best = {tuple(map(composed, row.query)): row.object for row in reversed(to_triples(table))}
    if missing := [query for query in queries if tuple(map(composed, query)) not in best]:
        raise CkbcError(
            f"{file} lacks {len(missing):,} of the {len(queries):,} queries, such as "
            f"{tuple(missing[0])}. {sample} has them all. Where the system gave no answer, write "
            "an empty object."
        )
    return {query: best[tuple(map(composed, query))] for query in queries}
