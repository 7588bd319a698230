"""The two questions about a passage: what it says, and whether it says a given statement."""

from collections.abc import Sequence
from typing import NamedTuple

from ckbc.models.interface import LIST_MARK, Prompt
from ckbc.models.statements import NO, YES


class Hint(NamedTuple):
    """What a question shows of the knowledge base, for the type and style of its answer."""

    values: Sequence[str]
    words: str = ""
    """How another subject's document puts the first object of its `cell`."""
    cell: Sequence[str] = ()


NOT_STATED = "not stated"
_INSTRUCTION = (
    "Complete each statement from the text above it, with the fewest of the text's own words. Give "
    "all the answers that it has. The brackets show how it was done for another subject. If the "
    f"text does not say so, answer: {NOT_STATED}"
)
# Model-written, about subjects that do not exist. Without hints here, a model copies the real one.
_EXAMPLES = {
    "Ilse Brandvold (born 2 March 1958) is a Norwegian sculptor who works in Ghent, Belgium. She "
    "studied at the Bergen Academy and at Leiden University, and married the poet Tom Aske, a son "
    "of the painter Nils Aske.": [
        (
            "The date of birth of Ilse Brandvold is",
            Hint(["1877"], "Ana Ruiz ( born 9 May 1902", ["9 May 1902"]),
            "2 March 1958",
        ),
        (
            "The place of birth of Ilse Brandvold is",
            Hint(["Osaka"], "He was born in Lyon", ["Lyon"]),
            NOT_STATED,
        ),
        (
            "Ilse Brandvold is educated at",
            Hint(["Eton"], "graduated from Yale", ["Yale", "Brown University"]),
            "Bergen Academy; Leiden University",
        ),
        ("The father of Ilse Brandvold is", Hint(["Otto Lind"]), NOT_STATED),
        (
            "The nationality of Ilse Brandvold is",
            Hint(["Irish"], "is a retired Greek", ["Greek"]),
            "Norwegian",
        ),
        (
            "The place of work of Ilse Brandvold is",
            Hint(["Paris"], "has a studio in Turin", ["Turin"]),
            "Ghent",
        ),
    ],
    "The Corvane 40 is a pump that Halden Works of Moss has sold since 2011. It replaced the "
    "Corvane 30. The housing is bronze and the shaft is steel. The unit weighs 18 kg.": [
        (
            "The successor of Corvane 40 is",
            Hint(["Model B"], "was followed by the Mark II", ["Mark II"]),
            NOT_STATED,
        ),
        (
            "Corvane 40 is made of",
            Hint(["oak"], "has a frame of tin", ["tin", "glass"]),
            "bronze; steel",
        ),
        ("The designer of Corvane 40 is", Hint(["Ana Ruiz"]), NOT_STATED),
        (
            "Corvane 40 is part of",
            Hint(["Nordic Council"], "the third book of the Ember trilogy", ["Ember trilogy"]),
            NOT_STATED,
        ),
        (
            "The seller of Corvane 40 is",
            Hint(["Lidl"], "is on sale at Harrods", ["Harrods"]),
            "Halden Works",
        ),
    ],
}
_CHECKS = (
    (
        "Ilse Brandvold. She married the poet Tom Aske.",
        "The spouse of Ilse Brandvold is Tom Aske",
        YES,
    ),
    (
        "Ilse Brandvold. She is a sculptor who works in Ghent.",
        "The place of birth of Ilse Brandvold is Ghent",
        NO,
    ),
    (
        "Night Tide. It is the second album by Lorna Vey.",
        "The producer of Night Tide is Lorna Vey",
        NO,
    ),
    ("Corvane 40. The housing is bronze.", "Corvane 40 is made of bronze", YES),
    ("Corvane 40. Halden Works has sold it since 2011.", "The country of Corvane 40 is 2011", NO),
    ("Lake Orm. It is a lake in Telemark, Norway.", "The country of Lake Orm is Norway", YES),
    ("Jon Asker. He later moved to Turin.", "The place of death of Jon Asker is Turin", NO),
)


def asking(about: str, text: str, opening: str, hint: Hint) -> Prompt:
    """Ask for the end of a statement about a text."""
    turns: list[str] = []
    for example, statements in _EXAMPLES.items():
        for number, (start, shown, answer) in enumerate(statements):
            turns += [f"\nText: {example}\n" * (not number) + _statement(start, shown), answer]
    turns[0] = "\n".join(filter(None, [_INSTRUCTION, about, turns[0]]))
    return _prompt(turns, f"Text: {text}\n{_statement(opening, hint)}")


def checking(text: str, sentence: str) -> Prompt:
    """Ask whether a text says what a sentence does."""
    turns = [turn for *example, verdict in _CHECKS for turn in (f"\n{_check(*example)}", verdict)]
    turns[0] = f"Say whether each text clearly states the claim. A guess is a {NO}.\n{turns[0]}"
    return _prompt(turns, _check(text, sentence))


def _prompt(turns: Sequence[str], last: str) -> Prompt:
    context = "\n".join(map(" ".join, zip(turns[::2], turns[1::2], strict=True)))
    return Prompt(f"{context}\n", last, (*turns, last))


def _check(text: str, sentence: str) -> str:
    return f"Text: {text}\nClaim: {sentence}\nStated:"


def _statement(opening: str, hint: Hint) -> str:
    values, cell = (f"{LIST_MARK} ".join(texts) for texts in (hint.values, hint.cell))
    parts = {f"such as {values}": values, f'elsewhere "{hint.words}" gave {cell}': cell}
    shown = ", ".join(part for part, holds in parts.items() if holds)
    return f"Q: {opening} ...{f' ({shown})' if shown else ''}\nA:"
