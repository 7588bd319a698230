"""Download a dataset's missing files, and list the checksums of all of them."""

from pathlib import Path

from ckbc.config.schema import Download, Split
from ckbc.errors import CkbcError
from ckbc.files import sha256, write_json
from ckbc.formats.download import provide, verify


def main(
    manifest: Path,
    paths: dict[Split, Path],
    downloads: list[Download],
    verify_checksums: bool,
    marks: dict[Split, str | None],
) -> None:
    for download in downloads:
        provided = [paths[split] for split in download.provides]
        provide(provided, download.urls, download.sha256, download.archive)
        if verify_checksums and not download.archive:
            verify(provided[0], download.sha256)
    for path in paths.values():
        if not path.is_file():
            raise CkbcError(f"There is no file {path}. Check the dataset's path in the config.")
    files = {
        split: {"name": path.name, "sha256": sha256(path), "mark": marks[split]}
        for split, path in paths.items()
    }
    write_json(manifest, {"format_version": 1, "files": files})
