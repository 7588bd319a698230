"""Results that are expensive to compute and safe to lose, cached by what they were made from."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from ckbc.files import check_version

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER_VARIABLE = "CKBC_CACHE_DIR"


def user_cache(name: str) -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or user_cache_path("ckbc")).expanduser() / name


class Cache:
    """A map from text keys to bytes, in one SQLite file that threads and processes may share.

    Only a checksum of each key is stored. Where the file cannot be used, the work goes on without.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._warned = path, False

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the cached value of each key that has one."""
        return self._select("value", keys)

    def having(self, keys: Iterable[str]) -> set[str]:
        """Return the keys that are cached, without loading values that may not fit in memory."""
        return set(self._select("1", keys))

    def put(self, values: Mapping[str, bytes]) -> bool:
        """Store the values, and return whether that succeeded."""
        rows = [(_hash(key), value) for key, value in values.items()]
        with self._warn_on_error():
            with self._opened() as database:
                database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", rows)
            return True
        return False

    def _select(self, column: Literal["value", "1"], keys: Iterable[str]) -> dict[str, bytes]:
        found = {}
        with self._warn_on_error(), self._opened() as database:
            database.execute("BEGIN")
            for key in keys:
                query = database.execute(f"SELECT {column} FROM kept WHERE key = ?", [_hash(key)])
                if row := query.fetchone():
                    found[key] = row[0]
        return found

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            check_version(self._path, version, FORMAT_VERSION)
            if not version:
                database.execute("CREATE TABLE IF NOT EXISTS kept (key PRIMARY KEY, value)")
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database

    @contextmanager
    def _warn_on_error(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._warned:
                log.warning(
                    f"Cannot use the cache {self._path} ({error}), so this work is not kept. If it "
                    f"is damaged, delete it; ${FOLDER_VARIABLE} names another folder."
                )
            self._warned = True


def _hash(key: str) -> bytes:
    return hashlib.blake2b(key.encode(), digest_size=16).digest()
