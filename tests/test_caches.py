"""A cache or saved work that is lost or damaged costs time, and nothing else."""

import random
import shutil
import sqlite3
import sys
from contextlib import closing

import pyarrow as pa
import pytest

import ckbc
from ckbc.cache import Cache
from ckbc.resuming import WorkDir
from servers import chatting

VALUES = {f"key {number}": f"value {number}".encode() * 20 for number in range(100)}


@pytest.mark.parametrize("seed", range(30))
def test_a_damaged_cache_gives_right_values_or_none(tmp_path, seed):
    path, rng = tmp_path / "cache.sqlite", random.Random(seed)
    Cache(path).put(VALUES)
    content = bytearray(path.read_bytes())
    start = rng.randrange(len(content))
    content[start : start + 40 if seed % 3 else None] = rng.randbytes(40)
    path.write_bytes(content)
    assert Cache(path).get(VALUES).items() <= VALUES.items()
    Cache(path).put(VALUES)


def test_a_cache_that_is_no_database_starts_anew(tmp_path):
    (path := tmp_path / "cache.sqlite").write_bytes(b"junk" * 1000)
    cache = Cache(path)
    assert (cache.get(VALUES), cache.put(VALUES), cache.get(VALUES)) == ({}, True, VALUES)


def test_a_cache_without_checksums_is_read(tmp_path):
    Cache(path := tmp_path / "cache.sqlite").put(VALUES)
    with closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE checksums")
    assert Cache(path).get(VALUES) == VALUES


def test_the_oldest_entries_make_room(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_MB", "1")
    cache = Cache(path := tmp_path / "cache.sqlite")
    for block in range(8):
        cache.put({f"{block} {number}": bytes(4000) for number in range(100)})
        assert 400_000 < path.stat().st_size <= 10**6
    assert cache.having(["0 99", "7 0"]) == {"7 0"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_cache_is_the_users_alone(tmp_path):
    Cache(path := tmp_path / "ckbc/cache.sqlite").put(VALUES)
    path.chmod(0o644)
    Cache(path).get(VALUES)
    assert [one.stat().st_mode & 0o777 for one in (path.parent, path)] == [0o700, 0o600]


@pytest.mark.parametrize("fault", ["deleted", "damaged"])
def test_verifying_outlives_its_cache(tmp_path, monkeypatch, fault):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(folder := tmp_path / "cache"))
    triples = [(f"thing{number}", "IsA", "tool") for number in range(100)]

    def reply(request):
        if len(asked) == 99 and fault == "deleted":  # The first block of 96 is saved by now.
            shutil.rmtree(folder)
        elif len(asked) == 99:
            (folder / "answers.sqlite").write_bytes(b"junk" * 1000)
        return "Yes" if "1" in request["messages"][-1]["content"] else "No"

    with chatting(reply) as (url, asked):
        config, kb = {"server": {"concurrency": 1}}, [("cat", "HasA", "tail")]
        table = ckbc.verify(triples, kb=kb, server=url, model="m", config=config)
    believed = [confidence > 0.5 for confidence in table["confidence"].to_pylist()]
    assert believed == ["1" in subject for subject, _, _ in triples]


@pytest.mark.parametrize("length", [0, 40, -4])
def test_a_cut_off_block_is_made_again(tmp_path, length):
    table, workdir = pa.table({"object": ["a", "b"]}), WorkDir(tmp_path, "job")
    workdir.table(lambda: table, "block")
    path = workdir.path("block")
    path.write_bytes(path.read_bytes()[:length])
    assert workdir.table(lambda: table, "block") == table
    assert workdir.table(pytest.fail, "block") == table
