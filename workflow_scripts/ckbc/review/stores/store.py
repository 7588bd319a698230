"""The SQLite file that holds people's work: opening it, upgrading it, and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ckbc.errors import CkbcError
from ckbc.files import atomic, check_version
from ckbc.kb.text import caseless
from ckbc.migrations import STORE_VERSION, store_version, upgrade_store

_APPLICATION_ID = int.from_bytes(b"ckbc")
_SQLITE_START = b"SQLite format 3\0"
_WAIT_SECONDS = 60


class Store:
    """A review's SQLite file. One of an older version is upgraded in memory until it is written."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        if not path.exists():
            if not create:
                raise CkbcError(f"There is no review store {path}. Check the path.")
            _create(path)
        self._upgraded_copy: sqlite3.Connection | None = None
        with self._connection() as database:
            if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise CkbcError(f"{path} is not a review store. Name another file.")
            check_version(path, store_version(database), STORE_VERSION)
            if store_version(database) < STORE_VERSION:
                self._upgraded_copy = _connect(":memory:")
                database.backup(self._upgraded_copy)
                upgrade_store(self._upgraded_copy)
                self._restore_invariants(self._upgraded_copy)

    def upgrade(self) -> None:
        """Upgrade the file itself, as before other threads or programs work on it."""
        with self._transaction():
            pass

    def _restore_invariants(self, database: sqlite3.Connection) -> None:
        """Update what depends on a change or an upgrade, before anyone reads the result."""

    def _first_row(self, query: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self._read(query, *values)), None)

    def _read(self, query: str, *values: Any) -> list[sqlite3.Row]:
        if self._upgraded_copy:
            return self._upgraded_copy.execute(query, values).fetchall()
        with self._connection() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Wait for other writers. What is written in the block is on disk when it ends."""
        with self._connection() as database, database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            upgrade_store(database)
            yield database
            self._restore_invariants(database)
        self._upgraded_copy = None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        # No write-ahead log: the store stays one file, and works on a cluster's shared disk.
        address = f"{self.path.absolute().as_uri()}?mode=rw"
        try:
            with closing(_connect(address)) as database:
                yield database
        except sqlite3.Error as error:
            raise CkbcError(
                f"Cannot use {self.path}: {error}. Check that it is a review store, that you may "
                "write it, and that the disk has room."
            ) from error


def is_store(path: Path) -> bool:
    """Return whether `path` is a review store, and not a file of triples."""
    if path.suffix == ".sqlite":
        return True
    with suppress(OSError), path.open("rb") as file:  # The reader explains a wrong path.
        return file.read(len(_SQLITE_START)) == _SQLITE_START
    return False


def _connect(address: str) -> sqlite3.Connection:
    database = sqlite3.connect(address, _WAIT_SECONDS, uri=True)
    database.row_factory = sqlite3.Row
    database.create_function("has_words", 2, _has_words, deterministic=True)
    return database


def _has_words(text: str, words: str) -> bool:
    text = caseless(text)
    return all(word in text for word in caseless(words).split())


def _create(path: Path) -> None:
    with atomic(path, sqlite3.Error) as partial, closing(sqlite3.connect(partial)) as database:
        database.execute("BEGIN")
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        upgrade_store(database)
        database.commit()
