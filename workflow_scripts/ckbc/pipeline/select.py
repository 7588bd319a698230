"""Selecting: which candidates are kept. It needs no model."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from ckbc.kb.reading import normalise_space
from ckbc.kb.triples import Triple, to_triples
from ckbc.pipeline.candidates import rows_by_query, take
from ckbc.settings import DecodingSettings, FilterSettings


def choose(candidates: pa.Table, settings: DecodingSettings, most: int = 1) -> pa.Table:
    """Each query's answers: the sample that agrees best with the rest, or the `most` best beams."""
    texts, scores, samples = (
        candidates[name].to_pylist() for name in ("object", "score", "samples")
    )
    chosen = []
    for query, rows in rows_by_query(candidates).items():
        if settings.avoid_subject:
            subject = query.subject.casefold()
            rows = [row for row in rows if texts[row].casefold() != subject] or rows
        if settings.beams == 1 and len(rows) > 1:
            rows = [rows[most_agreed([(texts[row], scores[row], samples[row]) for row in rows])]]
        chosen += rows[:most]
    return take(candidates.drop_columns("samples"), chosen)


def most_agreed(samples: Sequence[tuple[str, float, int]]) -> int:
    """The place of the (text, score, count) with the best BLEU-2 against each other one in turn.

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
    ranks = [(agreement[text], counts[text], score) for text, score, _ in samples]
    return ranks.index(max(ranks))


def distinct_objects(candidates: pa.Table, most: int, min_score: float | None) -> pa.Table:
    """Each query's first objects that are not empty and differ in more than case and spacing."""
    texts = list(map(normalise_space, candidates["object"].to_pylist()))
    scores, kept = candidates["score"].to_pylist(), []
    for rows in rows_by_query(candidates).values():
        firsts: dict[str, int] = {}
        for row in rows:
            if texts[row] and (min_score is None or scores[row] >= min_score):
                firsts.setdefault(texts[row].casefold(), row)
        kept += list(firsts.values())[:most]
    return take(candidates.set_column(2, "object", pa.array(texts, pa.string())), kept)


def with_known(candidates: pa.Table, known: Collection[Triple]) -> pa.Table:
    flags = [triple in known for triple in to_triples(candidates)]
    return candidates.append_column("known", pa.array(flags, pa.bool_()))


class Selection(NamedTuple):
    kept: pa.Table
    """Best first."""
    min_score: float | None
    """Beta; None where nothing reaches it."""
    left_out: dict[str, int]


def filter_harvest(
    candidates: pa.Table, settings: FilterSettings, known: Iterable[Triple]
) -> Selection:
    """The best-scored candidates of all queries together."""
    scores = candidates["score"].to_pylist()
    ranked = sorted(range(len(scores)), key=lambda row: -scores[row])
    beta = settings.min_score
    if beta is None and (count := round(settings.keep * len(ranked))):
        beta = scores[ranked[count - 1]]
    rows = [row for row in ranked if beta is not None and scores[row] >= beta]
    left_out = Counter({"with a low score": len(ranked) - len(rows)})
    if settings.tidy:
        rows = _tidy(candidates, rows, set(known), left_out)
    return Selection(take(candidates, rows), beta, dict(+left_out))


def _tidy(
    candidates: pa.Table, rows: list[int], known: set[Triple], left_out: Counter[str]
) -> list[int]:
    from ckbc.kb.folding import gist  # NLTK takes a second to load.

    triples, cut_off = to_triples(candidates), candidates["cut_off"].to_pylist()
    asked = {triple.query for triple in triples}
    said = {(triple.query, gist(triple.object)) for triple in known if triple.query in asked}
    kept = []
    for row in rows:
        triple, meaning = triples[row], gist(triples[row].object)
        if triple in known:
            left_out["known already"] += 1
        elif meaning == gist(triple.subject):
            left_out["repeating the subject"] += 1
        elif cut_off[row]:
            left_out["cut off at the token limit"] += 1
        elif (triple.query, meaning) in said:
            left_out["rewording a known or better one"] += 1
        else:
            said.add((triple.query, meaning))
            kept.append(row)
    return kept
