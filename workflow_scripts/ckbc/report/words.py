"""Lists, seeds and sample sizes, as a sentence has them."""

from collections.abc import Iterable, Sequence


def in_a_sentence(names: Iterable[object], last: str = "and") -> str:
    *others, final = map(str, names)
    return f"{', '.join(others)} {last} {final}" if others else final


def seeds_label(seeds: Sequence[int]) -> str:
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {in_a_sentence(seeds)}"


def shots_label(shots: int | str) -> str:
    return "Full" if shots == "full" else f"{shots}-shot"
