"""The SQLite file that holds people's work, and raters' answers in it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ckbc.errors import CkbcError
from ckbc.evaluation.rating_tasks import Answers, Ratings, Task
from ckbc.files import atomic, check_version

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"ckbc")
_SQLITE_START = b"SQLite format 3\0"
_WAIT_SECONDS = 60
_VERSION = "SELECT coalesce(max(id), 0) FROM ratings WHERE rater = ? AND task_id = ?"


class Store:
    """Opening and reading one changes nothing on disk, whatever its version."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        if not path.exists():
            if not create:
                raise CkbcError(f"There is no review store {path}. Check the path.")
            _create(path)
        with self._connection() as database:
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            application, version = database.execute(query).fetchone()
        if application != _APPLICATION_ID:
            raise CkbcError(f"{path} is not a review store. Name another file.")
        check_version(path, version, FORMAT_VERSION)

    def _read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        with self._connection() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Writers take turns, and what one wrote is on disk when its block ends."""
        with self._connection() as database, database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        # No write-ahead log: the store stays one file, and works on a cluster's shared disk.
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, _WAIT_SECONDS, uri=True)) as database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.Error as error:
            raise CkbcError(
                f"Cannot use {self.path}: {error}. Check that it is a review store, that you may "
                "write it, and that the disk has room."
            ) from error


def is_store(path: Path) -> bool:
    """Rather than a file of triples."""
    if path.suffix == ".sqlite":
        return True
    with suppress(OSError), path.open("rb") as file:  # The reader explains a wrong path.
        return file.read(len(_SQLITE_START)) == _SQLITE_START
    return False


def version_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def migrate(database: sqlite3.Connection) -> None:
    """Bring it to the newest version, within the transaction that is open."""
    for version in range(version_of(database) + 1, FORMAT_VERSION + 1):
        script = Path(__file__).with_name(f"schema_{version}.sql" if version > 1 else "schema.sql")
        # One statement at a time, since `executescript` would commit first.
        statement = ""
        for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                database.execute(statement)
                statement = ""
        database.execute(f"PRAGMA user_version = {version}")


def _create(path: Path) -> None:
    with atomic(path, sqlite3.Error) as partial, closing(sqlite3.connect(partial)) as database:
        database.execute("BEGIN")
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        migrate(database)
        database.commit()


class StaleRatingError(Exception):
    """The task was rated again, as in another tab, after this form was shown."""


class RatingStore(Store):
    """Its table is the same in every version, so its file is never migrated."""

    def add(
        self, request: str, rater: str, task: Task, answers: Answers, replaces: int | None = None
    ) -> None:
        """`replaces` is the `version` that the rater was shown, which must still be the latest."""
        with self._transaction() as database:
            [latest] = database.execute(_VERSION, (rater, task.id)).fetchone()
            repeated = database.execute("SELECT 1 FROM ratings WHERE request = ?", [request])
            if replaces not in (None, latest) and not repeated.fetchone():
                raise StaleRatingError
            database.execute(
                "INSERT INTO ratings (request, rater, task_id, task, answers) "
                "VALUES (?, ?, ?, ?, ?) ON CONFLICT (request) DO NOTHING",
                (request, rater, task.id, task.model_dump_json(), answers.model_dump_json()),
            )

    def version(self, rater: str, task_id: str) -> int:
        """A number that changes with each rating of the task; 0 before the first."""
        return self._read(_VERSION, rater, task_id)[0][0]

    def ratings(self) -> Ratings:
        rows = self._read("SELECT rater, task_id, answers FROM ratings ORDER BY id")
        return {(rater, task): Answers.model_validate_json(given) for rater, task, given in rows}

    def of_rater(self, rater: str) -> dict[str, Answers]:
        """By task id, in the order of first rating."""
        rows = self._read("SELECT task_id, answers FROM ratings WHERE rater = ? ORDER BY id", rater)
        return {task: Answers.model_validate_json(given) for task, given in rows}


def ratings_in(path: Path) -> Ratings:
    """None so far, if the store has not been made yet."""
    return RatingStore(path).ratings() if path.exists() else {}
