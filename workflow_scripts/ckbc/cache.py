"""Results that are expensive to compute and safe to lose, cached by what they were made from."""

import hashlib
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from ckbc.errors import CkbcError
from ckbc.files import check_version

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER_VARIABLE = "CKBC_CACHE_DIR"
LIMIT_VARIABLE = "CKBC_CACHE_MB"
_USUAL_MEGABYTES = 1000
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# A value need not have a checksum, which is why they have a table of their own.
_TABLES = """
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS kept (key PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS checksums (key PRIMARY KEY, checksum) WITHOUT ROWID;
"""


def user_cache(name: str) -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or user_cache_path("ckbc")).expanduser() / name


class Cache:
    """A map from text keys to bytes, in one SQLite file that threads and processes may share.

    The file is the user's alone, and has only a checksum of each key. Any entry may be gone at any
    time: the oldest make room, and a damaged one is missing. Without the file the work goes on.
    """

    def __init__(
        self, path: Path, megabytes: int | None = None, folder_variable: str = FOLDER_VARIABLE
    ) -> None:
        self._path, self._folder_variable, self._warned = path, folder_variable, False
        self._most_bytes = (megabytes or _megabytes_allowed()) * 10**6

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        """Return the cached value of each key that has one."""
        query = (
            "SELECT CAST(value AS BLOB), checksum FROM kept LEFT JOIN checksums USING (key) "
            "WHERE key = ?"
        )
        return {
            key: value
            for key, (value, checksum) in self._select(query, keys).items()
            if value is not None and checksum in (None, zlib.crc32(value))
        }

    def having(self, keys: Iterable[str]) -> set[str]:
        """Return the keys that are cached, without loading values that may not fit in memory."""
        return set(self._select("SELECT 1 FROM kept WHERE key = ?", keys))

    def put(self, values: Mapping[str, bytes]) -> bool:
        """Store the values, and return whether that succeeded."""
        rows = [(_hash(key), value) for key, value in values.items()]
        checksums = [(key, zlib.crc32(value)) for key, value in rows]
        with self._warn_on_error():
            with self._opened() as database:
                database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", rows)
                database.executemany("INSERT OR REPLACE INTO checksums VALUES (?, ?)", checksums)
                self._make_room(database)
            return True
        return False

    def _select(self, query: str, keys: Iterable[str]) -> dict[str, tuple[Any, ...]]:
        found = {}
        with self._warn_on_error(), self._opened() as database:
            database.execute("BEGIN")
            for key in keys:
                if row := database.execute(query, [_hash(key)]).fetchone():
                    found[key] = row
        return found

    def _make_room(self, database: sqlite3.Connection) -> None:
        """Delete the oldest tenth of the entries, until the rest are within the limit."""
        used = (
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        oldest = "SELECT key FROM kept ORDER BY rowid LIMIT (SELECT count(*) / 10 + 1 FROM kept)"
        while database.execute(used).fetchone()[0] > self._most_bytes:
            database.execute(f"DELETE FROM checksums WHERE key IN ({oldest})")
            if not database.execute(f"DELETE FROM kept WHERE key IN ({oldest})").rowcount:
                break

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
            if self._path.stat().st_mode & 0o077:
                self._path.chmod(0o600)
            [version] = database.execute("PRAGMA user_version").fetchone()
            check_version(self._path, version, FORMAT_VERSION)
            if not database.execute("PRAGMA table_info(checksums)").fetchall():
                database.executescript(f"{_TABLES} PRAGMA user_version = {FORMAT_VERSION};")
            yield database

    @contextmanager
    def _warn_on_error(self) -> Iterator[None]:
        try:
            yield
        # SQLite's message about a damaged file may quote bytes that are no text.
        except (OSError, sqlite3.Error, UnicodeDecodeError, CkbcError) as error:
            outcome = f"The work goes on without. ${self._folder_variable} names another folder."
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _DAMAGED or isinstance(error, UnicodeDecodeError):
                with suppress(OSError):
                    self._path.unlink()
                    outcome = "It is started anew."
            if not self._warned:
                log.warning(f"Cannot use the cache {self._path} ({error}). {outcome}")
            self._warned = True


def _megabytes_allowed() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or str(_USUAL_MEGABYTES)
    if not text.isdecimal():
        raise CkbcError(f"${LIMIT_VARIABLE} is {text!r}. Set it to a whole number of megabytes.")
    return int(text)


def _hash(key: str) -> bytes:
    return hashlib.blake2b(key.encode(), digest_size=16).digest()
