"""Downloading raw files. One that is already there is never replaced."""

import logging
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import requests
from urllib3.exceptions import HTTPError as TransferError

from ckbc.errors import CkbcError
from ckbc.files import atomic, sha256

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60


def provide(paths: Sequence[Path], urls: Sequence[str], checksum: str, archive: bool) -> None:
    """Fetch those of the files that are missing. An archive holds them under their own names."""
    missing = [path for path in paths if not path.exists()]
    if not missing:
        return
    with tempfile.TemporaryDirectory() as scratch:
        download = Path(scratch, "download")
        _download(urls, checksum, download, missing)
        for path in missing:
            with atomic(path) as partial:
                if archive:
                    _unpack(download, path.name, partial)
                else:
                    shutil.copyfile(download, partial)


def verify(path: Path, checksum: str) -> None:
    if (found := sha256(path)) != checksum:
        raise CkbcError(
            f"{path} is not the published file: its sha256 checksum is {found}, not {checksum}. "
            "Move it away, and it is downloaded again. If you changed it on purpose, pass "
            "`--config verify_checksums=false`."
        )


def _download(urls: Sequence[str], checksum: str, target: Path, wanted: Sequence[Path]) -> None:
    failures = []
    for url in urls:
        log.info(f"Downloading {url}")
        failure = _try_download(url, checksum, target)
        if failure is None:
            return
        failures.append(f"  {url}: {failure}")
    raise CkbcError(
        "\n".join([f"Cannot download {', '.join(map(str, wanted))}.", *failures])
        + "\nRun again when the network is back, or get the data elsewhere and put it there."
    )


def _try_download(url: str, checksum: str, target: Path) -> str | None:
    """Download one URL to `target`, and return what went wrong, or None."""
    try:
        # Some servers label a .gz file as compressed in transit; its checksum is of these bytes.
        with requests.get(
            url, stream=True, timeout=_TIMEOUT_SECONDS, headers={"Accept-Encoding": "identity"}
        ) as response:
            response.raise_for_status()
            with target.open("wb") as stream:
                shutil.copyfileobj(response.raw, stream)
    except requests.HTTPError as error:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    except requests.RequestException as error:
        return f"no connection ({type(error).__name__})"
    except TransferError:
        return f"the download was cut off after {target.stat().st_size:,} bytes"
    if (found := sha256(target)) != checksum:
        return f"wrong checksum: the sha256 is {found}, not {checksum}"
    return None


def _unpack(archive: Path, name: str, target: Path) -> None:
    with tarfile.open(archive) as tar, target.open("wb") as stream:
        members = (member for member in tar if Path(member.name) == Path(name))
        if (member := next(members, None)) is None or not (source := tar.extractfile(member)):
            raise CkbcError(f"The archive has no {name}. Check the dataset's `files`.")
        shutil.copyfileobj(source, stream)
