"""A MkDocs hook that lets a page link to any file of the repository, as it can on GitHub.

A linked file outside docs/ is copied into the site, under repository/. A linked folder is shown as
its README, or else as a list of its files.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

_DOCS = Path(__file__).resolve().parent
_ROOT = _DOCS.parent
_RELATIVE_LINK = re.compile(r"(?<=\]\()[^():#\s]+(?=[)#])")


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the files that the pages link to, and point the links at them."""
    pages = [(file, _DOCS / file.src_uri) for file in files.documentation_pages()]

    def link_from(page: File, source: Path, link: str) -> str:
        target = (source.parent / link).resolve()
        if not (target.exists() and target.is_relative_to(_ROOT)):
            return link  # MkDocs reports it.
        if target.is_dir():
            target /= "README.md"
        if not files.get_file_from_path(_uri(target)):
            files.append(file := _copy(target, config))
            if file.is_documentation_page():
                pages.append((file, target))
        return _relative(Path(_uri(target)), Path(page.src_uri).parent)

    for page, source in pages:
        text = page.content_string
        for found in reversed(list(_RELATIVE_LINK.finditer(text))):
            text = text[: found.start()] + link_from(page, source, found[0]) + text[found.end() :]
        page.content_string = text


def _uri(path: Path) -> str:
    """Return a file's place in the site."""
    if path.is_relative_to(_DOCS):
        return _relative(path, _DOCS)
    return f"repository/{_relative(path, _ROOT)}"


def _copy(path: Path, config: MkDocsConfig) -> File:
    content = path.read_bytes() if path.exists() else _listing(path.parent)
    return File.generated(config, _uri(path), content=content, inclusion=InclusionLevel.NOT_IN_NAV)


def _listing(folder: Path) -> str:
    names = [_relative(path, folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    links = "".join(f"- [`{name}`]({name})\n" for name in names)
    return f"# `{_relative(folder, _ROOT)}/`\n\n{links}"


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path, start)).as_posix()
