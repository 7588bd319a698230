"""Answer each test query as a control does: with its nearest case's object, or a constant."""

from pathlib import Path

from ckbc.config.settings import CaseSettings
from ckbc.files import read_json
from ckbc.kb.triples import distinct_queries, read_parquet_triples, write_parquet
from ckbc.pipeline.candidates import as_predictions
from ckbc.pipeline.controls import best_constants, propose_constants, propose_nearest
from ckbc.provenance import write_summary
from ckbc.retrieval.cases import read_cases
from ckbc.retrieval.sources import case_source


def main(
    test: Path,
    base: Path,
    dev: Path,
    cases: list[Path],
    retriever: Path | None,
    predictions: Path,
    summary: Path,
    method: str,
    settings: CaseSettings,
    seed: int,
) -> None:
    queries, known = distinct_queries(read_parquet_triples(test)), read_parquet_triples(base)
    source = case_source(settings, known, read_cases(cases), seed)
    shown = {query: source.cases(query) for query in queries}
    if method == "copy":
        candidates = propose_nearest(shown)
    else:
        candidates = propose_constants(shown, best_constants(read_parquet_triples(dev), known))
    write_parquet(as_predictions(candidates), predictions)
    facts = {
        "models": {"pretrained": None, "retriever": retriever and read_json(retriever)},
        "queries_without_cases": sum(not query_cases for query_cases in shown.values()),
    }
    write_summary(summary, facts)
