"""Checking acceptances in bulk: each stands only as long as its sample shows its precision.

A store checks that at the end of each transaction, so that no reader need know of it.
"""

import json
import sqlite3
from itertools import groupby

from ckbc.review.precision import Round
from ckbc.review.stores.filters import EDITED

FALSE_IN_A_ROW = 20
"""So many of a bulk's triples, found false one after another, outweigh any sample."""
BULKS = """
    SELECT *, (SELECT count(*) FROM decisions WHERE bulk = bulks.id AND NOT undone) AS count
    FROM bulks ORDER BY id
"""
_LABELS = f"""
    SELECT c.id, d.verdict = 'accepted' AND NOT {EDITED}
    FROM decisions d CROSS JOIN candidates c ON c.id = d.candidate
    WHERE NOT d.undone AND d.bulk IS NULL
"""


def read_round(database: sqlite3.Connection, number: int, cache: dict[int, Round]) -> Round:
    """Return a round, which never changes once it is stored."""
    if number not in cache:
        query = "SELECT candidate, draw FROM ranked WHERE round = ? ORDER BY place"
        rows = database.execute(query, [number]).fetchall()
        [risks] = database.execute("SELECT risks FROM rounds WHERE id = ?", [number]).fetchone()
        sizes = {int(size): risk for size, risk in json.loads(risks).items()}
        cache[number] = Round([row[0] for row in rows], [row[1] for row in rows], sizes)
    return cache[number]


def read_labels(database: sqlite3.Connection) -> dict[int, bool]:
    """Return whether a person accepted each candidate unedited, in the order of deciding."""
    return {number: bool(true) for number, true in database.execute(f"{_LABELS} ORDER BY d.id")}


def is_disproved(database: sqlite3.Connection, round_: int) -> bool:
    """Return whether people found a long run of false triples among a round's bulk."""
    checked = database.execute(
        f"{_LABELS} AND EXISTS (SELECT 1 FROM decisions b JOIN bulks ON bulks.id = b.bulk "
        "WHERE b.candidate = c.id AND round = ?) ORDER BY d.id",
        [round_],
    )
    runs = groupby(true for _, true in checked)
    return any(len(list(run)) >= FALSE_IN_A_ROW for true, run in runs if not true)


def withdraw_unsupported(database: sqlite3.Connection, cache: dict[int, Round]) -> None:
    """Undo each acceptance in bulk whose precision the decisions no longer show."""
    for bulk in [row for row in database.execute(BULKS) if row["count"]]:
        round_, labels = read_round(database, bulk["round"], cache), read_labels(database)
        holds = round_.shows(bulk["size"], labels, bulk["precision"], bulk["count"])
        if not holds or is_disproved(database, bulk["round"]):
            number = [bulk["id"]]
            database.execute(
                "UPDATE decisions SET undone = 1 WHERE bulk = ? AND NOT undone", number
            )
            database.execute("UPDATE bulks SET withdrawn = 1 WHERE id = ?", number)
