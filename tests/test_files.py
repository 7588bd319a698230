"""A file or folder is whole or absent, whoever else writes and wherever a writer is cut off."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ckbc.files import as_private_as, atomic, write_text


def folder_with(path, text):
    path.mkdir()
    (path / "weights").write_text(text)


def test_two_writers_of_one_file_never_publish_each_others_half(tmp_path):
    path = tmp_path / "out.tsv"
    with atomic(path) as slow, slow.open("w") as stream:
        print("first half", file=stream, flush=True)
        write_text(path, "quick")
        assert path.read_text() == "quick"
        print("second half", file=stream, flush=True)
    assert path.read_text() == "first half\nsecond half\n"
    assert list(tmp_path.iterdir()) == [path]


def test_what_a_killed_writer_left_is_cleared_by_the_next(tmp_path):
    script = (
        "import os, pathlib, ckbc.files\n"
        "with ckbc.files.atomic(pathlib.Path('out')) as partial:\n"
        "    partial.write_text('half'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob(".partial*"))) == 1
    write_text(tmp_path / "out", "whole")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("rename", [1, 2, 3])
def test_ctrl_c_at_any_point_of_replacing_a_folder_leaves_a_whole_one(
    tmp_path, monkeypatch, rename, after
):
    path, calls, real = tmp_path / "model", [], Path.rename
    folder_with(path, "old")

    def interrupted(source, target):
        calls.append(source)
        if after or len(calls) != rename:
            real(source, target)
        if len(calls) == rename:
            raise KeyboardInterrupt
        return target

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic(path) as partial:
        folder_with(partial, "new")
    assert (path / "weights").read_text() == ("new" if (rename, after) >= (2, True) else "old")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_folder_made_from_a_private_file_is_private(tmp_path):
    (tmp_path / "kb.csv").touch(0o600)
    with as_private_as(tmp_path / "kb.csv"), atomic(tmp_path / "model") as partial:
        folder_with(partial, "new")
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in ("model", "model/weights")]
    assert modes == [0o700, 0o600]


def test_files_are_flushed_through_a_handle_that_can_write(tmp_path, monkeypatch):
    """Windows refuses any other. Writing nothing fails on it here too."""
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda handle: flushed.append(os.write(handle, b"")))
    write_text(tmp_path / "out", "text")
    assert flushed == [0]
