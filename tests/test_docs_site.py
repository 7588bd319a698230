"""The manual as a site. `make docs` checks its links."""

import re
import subprocess
import sys

import pytest
from lxml import html

import ckbc
from ckbc.config.overlays import WORKFLOW_DIR


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    subprocess.run(build, cwd=WORKFLOW_DIR, check=True)
    return folder


def test_nothing_is_fetched_from_another_host(site):
    addresses = [
        address
        for page in site.rglob("*.html")
        for address in html.parse(page).xpath("//@src | //link/@href")
    ]
    for sheet in site.rglob("*.css"):
        addresses += re.findall(r"url\(['\"]?([^)]+)", sheet.read_text())
    assert addresses
    assert not [address for address in addresses if re.match(r"(https?:)?//", address)]


def test_a_linked_file_of_the_repository_is_in_the_site(site):
    [link] = html.parse(site / "reference/config.html").xpath("//a[.='config.yaml']/@href")
    assert (site / "reference" / link).read_text() == (WORKFLOW_DIR / "config.yaml").read_text()


def test_the_reference_has_every_public_name_and_the_shared_options(site):
    api, commands = (html.parse(site / f"reference/{name}.html") for name in ("api", "commands"))
    assert {f"ckbc.{name}" for name in ckbc.__all__} <= set(api.xpath("//h2/@id"))
    assert {"kb", "sheet"} <= set(api.xpath("//h2[@id='ckbc.fill']/..//li/b/code/text()"))
    assert {"ckbc-fill", "ckbc-review-revise"} <= set(commands.xpath("//@id"))
    assert "--min-confidence" in commands.getroot().text_content()
