"""One spelling for each English word. A rule names its words where a pattern would catch others."""

import re
from unicodedata import normalize

_AMERICAN = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (
            "(arm|behavi|cand|clam|col|demean|endeav|fav|ferv|flav|harb|hon|hum|lab|neighb|od|parl"
            "|rig|rum|sav|savi|splend|tum|val|vap|vig)our",
            r"\1or",
        ),
        (r"(calib|cent|fib|lit|lust|meag|met|och|sab|scept|somb|spect|theat)re", r"\1er"),
        (r"(?<=\w{3}[iy])s(?=e[drs]?s?$|ing$|ation)", "z"),  # synthesiser
        (r"(?<=\w{3}[ae])ll(?=ed|ing|er)", "l"),  # traveller
        ("(savanna|veranda)h", r"\1"),
        ("ae(?=mi[ac]|sthe|olog|diatr|colog|ces$|val$)|(?<=^h)ae(?=m)", "e"),  # anaemia
        ("oe(?=sophag|strogen)|(?<=rrh)oe|(?<=^f)oe(?=t)", "e"),  # oestrogen
        (r"(?<=\w{3})ogue(?=s?$)", "og"),  # catalogue
        ("(def|off|lic)ence", r"\1ense"),
        ("^grey", "gray"),
        ("sulph", "sulf"),
        ("aluminium", "aluminum"),
    )
]
# English drops these words' accents. In others an accent may make the word, as in rosé.
_LOANWORD = re.compile(
    "(açaí|béchamel|brûlée|café|cajón|canapé|château|cliché|crème|crêpe|décor|entrée|façade|güiro"
    "|jalapeño|naïve|piñata|purée|sauté|soufflé)s?"
)
_NO_PLURAL = re.compile(
    r".{,3}|.*(ss|us|is)|arms|customs|glasses|goods|lens|means|news|odds|series|species|spectacles"
    "|(econom|electron|eth|mechan|opt|phys|polit|statist)ics|canvas|mars"
)
_PLURALS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(.|brown|calor|cook|mov|prair|smooth|zomb)ies", r"\1ie"),
        (r"(.+)ies", r"\1y"),
        (
            r"(.+(?:ss|x|zz|sh|[^a]ch|[eo]ach)|(?:ech|her|mang|mosquit|potat|tomat|volcan)o)es",
            r"\1",
        ),
        (r"(.*[^\W\d])s", r"\1"),
    )
]


def american(word: str) -> str:
    """Return a lower-case word as Americans spell it, as far as the rules go."""
    if _LOANWORD.fullmatch(word):
        return normalize("NFD", word).encode("ascii", "ignore").decode()
    for pattern, replacement in _AMERICAN:
        word = pattern.sub(replacement, word)
    return word


def singular(word: str) -> str:
    """Return the singular of a regular plural in lower case. Any other word stays as it is."""
    for pattern, replacement in () if _NO_PLURAL.fullmatch(word) else _PLURALS:
        if plural := pattern.fullmatch(word):
            return plural.expand(replacement)
    return word
