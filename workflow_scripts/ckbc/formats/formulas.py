"""Keeping text in a CSV file from being run as a formula, by an apostrophe in front of it."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# How a formula begins, and the texts that begin so but are numbers.
FORMULA = r"(?s)^\s*[-+=@]."
SIGNED_NUMBER = r"^[-+][\d.,]+([eE][-+]?\d+)?%?$"


def guarded(text: str) -> str:
    """Put an apostrophe before a formula, even one that has some, so that this can be undone."""
    return f"'{text}" if _is_formula(text.lstrip("'")) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_formula(text.lstrip("'")) else text


def _is_formula(text: str) -> bool:
    return bool(re.match(FORMULA, text)) and not re.match(SIGNED_NUMBER, text)


def count_formulas(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type not in (pa.string(), pa.large_string()):
        return 0
    signed = column.filter(pc.match_substring_regex(column, FORMULA))
    return pc.match_substring_regex(signed, SIGNED_NUMBER).false_count
