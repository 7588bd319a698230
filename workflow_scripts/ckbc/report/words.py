"""Formatting lists, seeds and sample sizes for use in a sentence."""

from collections.abc import Iterable, Sequence


def join_words(names: Iterable[object], last: str = "and") -> str:
    *others, final = map(str, names)
    return f"{', '.join(others)} {last} {final}" if others else final


def seeds_label(seeds: Sequence[int]) -> str:
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {join_words(seeds)}"


def shots_label(shots: int | str) -> str:
    return "Full" if shots == "full" else f"{shots}-shot"
