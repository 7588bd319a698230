"""Keeping text in CSV and TSV from being run as a formula, by an apostrophe in front of it."""

import re

# How a formula begins, and the texts that begin so but are numbers.
_FORMULA = r"(?s)^\s*[-+=@]."
_SIGNED_NUMBER = r"^[-+][\d.,]+([eE][-+]?\d+)?%?$"


def guarded(text: str) -> str:
    """Put an apostrophe before a formula, even one that has some, so that this can be undone."""
    return f"'{text}" if _is_formula(text.lstrip("'")) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_formula(text.lstrip("'")) else text


def _is_formula(text: str) -> bool:
    return bool(re.match(_FORMULA, text)) and not re.match(_SIGNED_NUMBER, text)
