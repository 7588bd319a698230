"""Opening a file in a real spreadsheet."""

import shutil
import subprocess

import pytest


def resaved(path):
    """The workbook that LibreOffice saves after opening a file."""
    if not (program := shutil.which("soffice")):
        pytest.skip("there is no `soffice` on PATH")
    folder = path.parent / "libreoffice"
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, path]
    if path.suffix == ".csv" and not path.read_bytes().isascii():
        # Without its import dialogue it overlooks the byte-order mark. 76 means UTF-8.
        command.append("--infilter=CSV:44,34,76")
    subprocess.run(command, check=True, capture_output=True)
    return folder / f"{path.stem}.xlsx"
