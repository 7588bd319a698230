"""Selecting: which candidates are kept. It needs no model."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ckbc.config.settings import DecodingSettings, FilterSettings
from ckbc.errors import CkbcError
from ckbc.kb.text import normalise_space
from ckbc.kb.triples import Query, Triple, objects_by_query, to_queries, to_triples
from ckbc.pipeline.candidates import CANDIDATE_SCHEMA, rows_by_query, take

log = logging.getLogger(__name__)

_ROWS_AT_ONCE = 16_384
_NO_SCORES = (
    "The server gives no probabilities, so there are no scores to hold against a least score. "
    "Leave that out; the server's answers are cached."
)


def choose(candidates: pa.Table, settings: DecodingSettings, most: int | None = 1) -> pa.Table:
    """Keep for each query the sample that agrees best with the rest, or a search's `most` best."""
    texts, scores, samples = (
        candidates[name].to_pylist() for name in ("object", "score", "samples")
    )
    chosen = []
    for query, rows in rows_by_query(candidates).items():
        if settings.require_word:  # A server cannot be kept from an empty reply.
            rows = [row for row in rows if texts[row]] or rows
        if settings.avoid_subject:
            subject = query.subject.casefold()
            rows = [row for row in rows if texts[row].casefold() != subject] or rows
        if settings.choose == "agreement" and settings.beams == 1 and len(rows) > 1:
            rows = [rows[most_agreed([(texts[row], scores[row], samples[row]) for row in rows])]]
        chosen += rows[:most]
    return take(candidates.drop_columns("samples"), chosen)


def most_agreed(samples: Sequence[tuple[str, float | None, int]]) -> int:
    """Return the index of the (text, score, count) with the best summed BLEU-2 against the rest.

    This is minimum Bayes risk decoding. Ties go to the commoner text, then to the likelier.
    """
    from ckbc.evaluation.bleu import bleu2  # NLTK takes a second to load.

    counts: Counter[str] = Counter()
    for text, _, count in samples:
        counts[text] += count
    words = {text: set(text.split()) for text in counts}
    agreement = {
        text: sum(
            (count - 1 if other == text else count) * bleu2(text, [other])
            for other, count in counts.items()
            if words[text] & words[other]
        )
        for text in counts
    }
    ranks = [(agreement[text], counts[text], score or 0) for text, score, _ in samples]
    return ranks.index(max(ranks))


def distinct_objects(candidates: pa.Table, most: int, min_score: float | None) -> pa.Table:
    """Keep each query's first `most` objects that say different things, best score first.

    Those that were cut off are kept only where too few are whole.
    """
    texts = list(map(normalise_space, candidates["object"].to_pylist()))
    scores, cut_off, kept = candidates["score"].to_pylist(), candidates["cut_off"].to_pylist(), []
    if min_score is not None and any(
        score is None and text for score, text in zip(scores, texts, strict=True)
    ):
        raise CkbcError(_NO_SCORES)
    for rows in rows_by_query(candidates).values():
        rows = sorted((row for row in rows if texts[row]), key=cut_off.__getitem__)
        if most > 1:
            from ckbc.kb.english import drop_paraphrases  # NLTK takes a second to load.

            rows = [rows[place] for place in drop_paraphrases([texts[row] for row in rows])]
        rows = [row for row in rows[:most] if min_score is None or scores[row] >= min_score]
        kept += sorted(rows, key=lambda row: -(scores[row] or 0))
    return take(candidates.set_column(2, "object", pa.array(texts, pa.string())), kept)


def most_confident(
    candidates: pa.Table, most: int | None, min_confidence: float | None
) -> pa.Table:
    """Keep each query's `most` verified candidates that are likeliest to be true, in that order.

    One with a confidence of 0, such as the subject again, is never kept.
    """
    confidences, kept = candidates["confidence"].to_pylist(), []
    for rows in rows_by_query(candidates).values():
        rows = [row for row in rows if 0 < confidences[row] >= (min_confidence or 0)]
        kept += sorted(rows, key=lambda row: -confidences[row])[:most]
    return take(candidates, kept)


def with_known(candidates: pa.Table, known: Collection[Triple]) -> pa.Table:
    flags = [triple in known for triple in to_triples(candidates)]
    return candidates.append_column("known", pa.array(flags, pa.bool_()))


class Selection(NamedTuple):
    """The kept candidates, best first. Their cases take most room, so a query's are held once."""

    rows: pa.Table
    """The candidates, with `query`, a row of `queries`, in place of subject, relation and cases."""
    queries: pa.Table
    min_score: float | None
    """The least score that is kept (beta); None where nothing reaches it."""
    left_out: dict[str, int]

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the kept rows in batches, with the columns of a table of candidates."""
        for rows in self.rows.to_batches(_ROWS_AT_ONCE):
            query_rows = self.queries.take(rows["query"]).combine_chunks()
            columns = [
                (query_rows if name in query_rows.column_names else rows)[name]
                for name in CANDIDATE_SCHEMA.names
            ]
            yield from pa.table(columns, schema=CANDIDATE_SCHEMA).to_batches()


def filter_harvest(
    blocks: Iterable[pa.Table], settings: FilterSettings, known: Iterable[Triple]
) -> Selection:
    """Select the best-scored of all candidates, which come in blocks."""
    numbers: dict[Query, int] = {}
    slim, firsts = [], []
    for block in chain([CANDIDATE_SCHEMA.empty_table()], blocks):
        new = [rows[0] for query, rows in rows_by_query(block).items() if query not in numbers]
        firsts.append(take(block.select(["subject", "relation", "cases"]), new))
        query_numbers = [numbers.setdefault(query, len(numbers)) for query in to_queries(block)]
        slim.append(
            block.select(["object", "score", "cut_off"]).append_column(
                "query", pa.array(query_numbers, pa.int32())
            )
        )
    candidates = pa.concat_tables(slim).combine_chunks()
    kept, beta = _best_scored(candidates, settings)
    left_out = Counter({"with a low score": len(candidates) - len(kept)})
    if settings.tidy:
        reasons = _reasons_to_drop(kept, list(numbers), known)
        left_out.update(filter(None, reasons))
        kept = kept.filter(pa.array([not reason for reason in reasons], pa.bool_()))
    return Selection(kept, pa.concat_tables(firsts).combine_chunks(), beta, dict(+left_out))


def _best_scored(candidates: pa.Table, settings: FilterSettings) -> tuple[pa.Table, float | None]:
    """Return the candidates whose score reaches the threshold beta, best first, and beta."""
    beta = settings.min_score
    if candidates["score"].null_count:
        if beta is not None:
            raise CkbcError(_NO_SCORES)
        log.warning("The server gives no probabilities, so nothing is ranked or dropped by score.")
        return candidates, None
    scores = candidates["score"].to_numpy()
    ranked = np.argsort(-scores, kind="stable")
    if beta is None and (count := round(settings.keep * len(ranked))):
        beta = float(scores[ranked[count - 1]])
    return candidates.take(ranked[: 0 if beta is None else np.count_nonzero(scores >= beta)]), beta


def _reasons_to_drop(
    ranked: pa.Table, queries: Sequence[Query], known: Iterable[Triple]
) -> list[str]:
    """Return the reason to drop each row, which is empty for a row that stays."""
    from ckbc.kb.english import stems  # NLTK takes a second to load.

    known_objects, reasons = objects_by_query(known), [""] * len(ranked)
    numbers = ranked["query"].to_numpy()
    by_query = np.argsort(numbers, kind="stable")
    for rows in filter(len, np.split(by_query, np.flatnonzero(np.diff(numbers[by_query])) + 1)):
        query = queries[numbers[rows[0]]]
        objects = set(known_objects.get(query, ()))
        subject, seen = stems(query.subject), set(map(stems, objects))
        for row, candidate in zip(rows, ranked.take(rows).to_pylist(), strict=True):
            meaning = stems(candidate["object"])
            if candidate["object"] in objects:
                reasons[row] = "known already"
            elif meaning == subject:
                reasons[row] = "repeating the subject"
            elif candidate["cut_off"]:
                reasons[row] = "cut off at the token limit"
            elif meaning in seen:
                reasons[row] = "rewording a known or better one"
            else:
                seen.add(meaning)
    return reasons
