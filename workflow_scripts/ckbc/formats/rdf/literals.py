"""Whether a text is a value of a datatype."""

import re
from collections.abc import Container
from datetime import datetime

from pyoxigraph import NamedNode

from ckbc.formats.rdf.terms import RDF, XSD

INTEGER = r"[-+]?[0-9]+"
DECIMAL = r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)"
ZONE = r"(Z|[-+][0-9]{2}:[0-9]{2})?"
DAY = r"(?P<day>[0-9]{4}-[0-9]{2}-[0-9]{2})"
TIME = r"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]+)?"
PATTERNS = {
    **dict.fromkeys(["string", "normalizedString", "token", "langString"], r".*"),
    **dict.fromkeys(["double", "float"], rf"{DECIMAL}([eE]{INTEGER})?"),
    "decimal": DECIMAL,
    "boolean": "true|false|0|1",
    "anyURI": r"\S+",
    "date": DAY + ZONE,
    "time": TIME + ZONE,
    "dateTime": f"{DAY}T{TIME}{ZONE}",
    "gYear": rf"-?[0-9]{{4,}}{ZONE}",
}
ANY = float("inf")
BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}
BOUNDS = {
    "integer": (-ANY, ANY),
    "nonNegativeInteger": (0, ANY),
    "positiveInteger": (1, ANY),
    "nonPositiveInteger": (-ANY, 0),
    "negativeInteger": (-ANY, -1),
    **{name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in BITS.items()},
    **{f"unsigned{name.title()}": (0, 2**bits - 1) for name, bits in BITS.items()},
}


def is_known(datatype: NamedNode) -> bool:
    """Return whether there is a rule for a datatype's values."""
    return _name(datatype) in BOUNDS or _name(datatype) in PATTERNS


def is_value(text: str, datatype: NamedNode, shapes: Container[str]) -> bool:
    """Return whether a text fits a datatype. In an unknown one, it needs a known `shape`."""
    name = _name(datatype)
    if name in BOUNDS:
        least, most = BOUNDS[name]
        return bool(re.fullmatch(INTEGER, text)) and least <= float(text) <= most
    if name not in PATTERNS:
        return shape(text) in shapes
    found = re.fullmatch(PATTERNS[name], text)
    if found and "day" in found.groupdict():
        try:
            datetime.fromisoformat(found["day"])
        except ValueError:
            return False
    return bool(found)


def shape(text: str) -> str:
    """Return what the texts share that differ only in their numbers."""
    return re.sub(DECIMAL, "0", text)


def _name(datatype: NamedNode) -> str:
    return datatype.value.removeprefix(XSD).removeprefix(RDF)
