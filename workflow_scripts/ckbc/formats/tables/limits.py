"""How large a file may be, so that a wrong or hostile one cannot fill the memory or the disk."""

from ckbc.errors import CkbcError

MAX_CELL_CHARACTERS = 100_000
MAX_COLUMNS = 16_384
MAX_LINE_CHARACTERS = 1_000_000
MAX_UNPACKED_BYTES = 32 * 10**9
MAX_WHOLE_BYTES = 10**9
"""For the formats that are loaded whole."""
# Real knowledge bases pack 5 to 25 times; the ratio exposes a bomb long before the size does.
MAX_PACKING_RATIO = 100
ANY_RATIO_BYTES = 250 * 10**6

LONG_CELL = (
    f"has a cell of more than {MAX_CELL_CHARACTERS:,} characters, the limit. "
    "Shorten it, or close the quote that is open there."
)


def check_size(source: str, unpacked: int, packed: int, limit: int = MAX_UNPACKED_BYTES) -> None:
    if unpacked > limit:
        raise CkbcError(
            f"{source} holds more than {limit // 10**9} GB unpacked, the limit for its format. "
            "Split it, or keep only the rows and columns that you need."
        )
    if unpacked > max(ANY_RATIO_BYTES, MAX_PACKING_RATIO * packed):
        raise CkbcError(
            f"{source} unpacks to more than {ANY_RATIO_BYTES // 10**6} MB and "
            f"{MAX_PACKING_RATIO} times its size, the limit. If you trust it, save it as plain TSV."
        )
