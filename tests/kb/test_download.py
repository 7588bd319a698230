import gzip
import hashlib
import io
import tarfile

import pytest

from ckbc.errors import CkbcError
from ckbc.formats.download import provide, verify
from servers import serving

CONTENT = gzip.compress(b"IsA\towl\tbird\t1.5\n" * 100)
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()
FILES = {"/good.gz": CONTENT, "/other.gz": gzip.compress(b"something else")}


@pytest.mark.parametrize("first", ["/gone.gz", "/cut/good.gz", "/other.gz"])
def test_the_second_address_makes_up_for_the_first(tmp_path, first):
    with serving(FILES) as (host, _):
        provide([tmp_path / "raw/a.gz"], [host + first, f"{host}/good.gz"], CHECKSUM, False)
    assert (tmp_path / "raw/a.gz").read_bytes() == CONTENT


def test_a_failed_download_gives_each_addresss_cause_and_leaves_nothing(tmp_path):
    with serving(FILES) as (host, _), pytest.raises(CkbcError) as failure:
        urls = [host + path for path in ("/gone.gz", "/cut/good.gz", "/other.gz")]
        provide([tmp_path / "a.gz"], urls, CHECKSUM, False)
    for cause in ("404", "cut off", "wrong checksum", "put it there"):
        assert cause in str(failure.value)
    assert not list(tmp_path.iterdir())


def test_an_archive_supplies_only_the_files_that_are_missing(tmp_path):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in ("./train.csv", "dev.csv", "../outside.csv"):
            member = tarfile.TarInfo(name)
            member.size = len(name)
            tar.addfile(member, io.BytesIO(name.encode()))
    paths = [tmp_path / "raw/train.csv", tmp_path / "raw/dev.csv"]
    paths[1].parent.mkdir()
    paths[1].write_text("mine")
    with serving({"/all.tgz": packed.getvalue()}) as (host, asked):
        for _ in range(2):
            provide(paths, [f"{host}/all.tgz"], hashlib.sha256(packed.getvalue()).hexdigest(), True)
    assert {path.name: path.read_text() for path in tmp_path.rglob("*.csv")} == {
        "train.csv": "./train.csv",
        "dev.csv": "mine",
    }
    assert len(asked) == 1


def test_a_file_with_another_checksum_is_refused_and_kept(tmp_path):
    (tmp_path / "a.gz").write_text("mine")
    with pytest.raises(CkbcError, match="verify_checksums=false"):
        verify(tmp_path / "a.gz", CHECKSUM)
    assert (tmp_path / "a.gz").read_text() == "mine"
