"""The two questions about a passage: what it says, and whether it says a given statement."""

from collections.abc import Sequence

from ckbc.models.interface import Prompt
from ckbc.models.statements import NO, YES

NOT_STATED = "not stated"
_INSTRUCTION = (
    "Complete each statement from the text above it, in the text's own words. If the text does "
    f"not say so, answer: {NOT_STATED}"
)
# Model-written, about subjects that do not exist.
_EXAMPLES = (
    (
        "Ilse Brandvold (born 2 March 1958) is a Norwegian sculptor who works in Ghent. She "
        "studied at the Bergen Academy and at Leiden University, and married the poet Tom Aske.",
        [
            ("The date of birth of Ilse Brandvold is", "9 May 1902; 1877", "2 March 1958"),
            ("The place of birth of Ilse Brandvold is", "Lyon; Osaka", NOT_STATED),
            ("Ilse Brandvold is educated at", "Yale", "Bergen Academy; Leiden University"),
            ("The father of Ilse Brandvold is", "John Hale", NOT_STATED),
        ],
    ),
    (
        "The Corvane 40 is a pump that Halden Works has sold since 2011. It replaced the Corvane "
        "30. The housing is bronze, and the unit weighs 18 kg.",
        [
            ("The successor of Corvane 40 is", "Model B", NOT_STATED),
            ("Corvane 40 is made of", "steel; oak", "bronze"),
            ("The designer of Corvane 40 is", "Ana Ruiz", NOT_STATED),
        ],
    ),
)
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


def asking(about: str, text: str, opening: str, like: str, case: str) -> Prompt:
    """Ask for the end of a statement, which is `like` some values and another text's `case`."""
    turns: list[str] = []
    for example, statements in _EXAMPLES:
        for number, (start, values, answer) in enumerate(statements):
            turns += [f"\nText: {example}\n" * (not number) + _statement(start, values), answer]
    turns[0] = "\n".join(filter(None, [_INSTRUCTION, about, turns[0]]))
    return _prompt(turns, f"Text: {text}\n{_statement(opening, like, case)}")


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


def _statement(opening: str, like: str, case: str = "") -> str:
    hints = [f"such as {like}"] * bool(like) + [f'another text says "{case}"'] * bool(case)
    hint = f" ({', '.join(hints)})" if hints else ""
    return f"Q: {opening} ...{hint}\nA:"
