"""An owner's documents as paragraphs of text, each with its place. Nothing is ever fetched."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ckbc.cache import Cache, user_cache
from ckbc.errors import CkbcError, first_line
from ckbc.files import digest, sha256
from ckbc.kb.text import normalise_space
from ckbc.progress import Progress, counted

log = logging.getLogger(__name__)

# Raise it with any change to how a file is read: what was read is cached.
_VERSION = 1
_MOST_MEGABYTES, _FILES_AT_ONCE, _FILES_NAMED = 200, 500, 10
_BLOCKS = {"p", "li", "dt", "div", "pre", "blockquote", "caption", "br", "tr", "section"}


class Paragraph(NamedTuple):
    """A paragraph, or a heading."""

    text: str
    place: str
    """Such as "page 3" or "line 12"."""
    level: int = 0
    """For a heading, its depth from 1."""


class Document(NamedTuple):
    """One file, or one record of a file."""

    source: str
    title: str
    paragraphs: list[Paragraph]


Parts = list[tuple[str, list[Paragraph]]]
"""A file's documents, each with its title if it has one."""


def read_documents(paths: Iterable[Path]) -> list[Document]:
    """Read files and folders, and name the files that give no text."""
    files = {file: name for path in paths for file, name in _files_in(path)}
    cache, progress = Cache(user_cache("documents.sqlite")), Progress("Reading", len(files))
    documents, unread, names = [], [], list(files.items())
    for start in range(0, len(names), _FILES_AT_ONCE):
        block = names[start : start + _FILES_AT_ONCE]
        keys = {file: _key(file) for file, _ in block}
        stored, new = cache.get(filter(None, keys.values())), {}
        for file, name in block:
            try:
                content = stored.get(keys[file]) or json.dumps(_parts_of(file)).encode()
            except CkbcError as error:
                unread.append(f"{name} ({error})")
                continue
            if keys[file] not in stored:
                new[keys[file]] = content
            documents += [
                Document(name, title or file.stem, [Paragraph(*one) for one in paragraphs])
                for title, paragraphs in json.loads(content)
            ]
        cache.put(new)
        progress.advance(len(block))
    if unread:
        more = [f"and {len(unread) - _FILES_NAMED:,} more"] * (len(unread) > _FILES_NAMED)
        log.warning("\n  ".join(["These files give no text:", *unread[:_FILES_NAMED], *more]))
    log.info(f"Read {counted(len(documents), 'document')}.")
    return documents


def _files_in(path: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file with its name from the given folder on. Hidden files are left out."""
    if not path.exists():
        raise CkbcError(f"There is no file or folder {path}. Check the path after --docs.")
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        inside = file.relative_to(path).parts
        if file.is_file() and not any(part.startswith((".", "~$")) for part in inside):
            yield file, "/".join([path.resolve().name, *inside])


def _key(file: Path) -> str:
    try:
        readable = file.suffix.lower() in _READERS and file.stat().st_size <= _MOST_MEGABYTES * 1e6
        return digest(_VERSION, file.suffix.lower(), sha256(file)) if readable else ""
    except OSError:
        return ""


def _parts_of(file: Path) -> Parts:
    if not (read := _READERS.get(file.suffix.lower())):
        raise CkbcError("it is not text, Markdown, HTML, PDF, Word or JSON Lines")
    try:
        if file.stat().st_size > _MOST_MEGABYTES * 1e6:
            raise ValueError(f"it is over {_MOST_MEGABYTES} MB")
        parts = read(file)
    except UnicodeDecodeError:
        raise CkbcError("it is not in UTF-8; save it so") from None
    except Exception as error:  # A damaged file can make a parser raise anything.
        raise CkbcError(first_line(error)) from error
    tidy = (
        (
            title,
            [one._replace(text=text) for one in paragraphs if (text := normalise_space(one.text))],
        )
        for title, paragraphs in parts
    )
    if not (found := [part for part in tidy if part[1]]):
        raise CkbcError("it has none; a scan needs text recognition first")
    return found


def _paragraphs(text: str, place: Callable[[int], str]) -> list[Paragraph]:
    """Split a text at its empty lines, list items and Markdown headings."""
    found, is_open = list[Paragraph](), False
    for number, line in enumerate(text.split("\n"), 1):
        if heading := re.match(r"(#{1,6}) +(.*)", line):
            found.append(Paragraph(heading[2], place(number), len(heading[1])))
        elif is_open and re.fullmatch(r"(={3,}|-{3,})\s*", line):
            found[-1] = found[-1]._replace(level=1 + line.startswith("-"))
        elif is_open and not re.match(r"\s*([-*•|]|\d+\.) ", line):
            found[-1] = found[-1]._replace(text=f"{found[-1].text} {line}")
        else:
            found.append(Paragraph(line, place(number)))
        is_open = bool(line.strip()) and not found[-1].level
    return found


def _read_text(file: Path) -> Parts:
    return [("", _paragraphs(file.read_text(encoding="utf-8-sig"), "line {}".format))]


def _read_records(file: Path) -> Parts:
    """Take each record's `text`, or else its longest string."""
    parts = []
    for number, line in enumerate(file.read_text(encoding="utf-8-sig").split("\n"), 1):
        record = json.loads(line) if line.strip() else {}
        fields = record.items() if isinstance(record, dict) else [("text", record)]
        texts = {name.lower(): value for name, value in fields if isinstance(value, str)}
        text = texts.get("text") or max(texts.values(), key=len, default="")
        title = texts.get("title") or texts.get("name") or " "
        parts.append((title, _paragraphs(text, f"line {number}".format)))
    return parts


def _read_html(file: Path) -> Parts:
    from lxml import etree, html

    root = html.document_fromstring(file.read_bytes(), _html_parser(file))
    title = root.findtext(".//title") or ""
    etree.strip_elements(
        root, "head", "script", "style", "template", etree.Comment, with_tail=False
    )
    found = [Paragraph("", "line 1")]
    for event, element in etree.iterwalk(root, ("start", "end")):
        level = int(element.tag[1]) if re.fullmatch("h[1-6]", str(element.tag)) else 0
        if level or element.tag in _BLOCKS:
            found.append(Paragraph("", f"line {element.sourceline}", level * (event == "start")))
        text = element.text if event == "start" else element.tail
        gap = " " * (element.tag in ("td", "th", "dd"))
        found[-1] = found[-1]._replace(text=f"{found[-1].text}{gap}{text or ''}")
    return [(title, found)]


def _html_parser(file: Path) -> object:
    from lxml import html

    # Without a declared encoding, lxml would take Latin-1.
    declared = re.search(rb"(?i)<meta[^>]+charset", file.read_bytes())
    return html.HTMLParser(encoding=None if declared else "utf-8")


def _read_pdf(file: Path) -> Parts:
    from pypdf import PdfReader

    pages = enumerate(PdfReader(file).pages, 1)
    texts = ((f"page {number}", page.extract_text()) for number, page in pages)
    return [("", [one for place, text in texts for one in _paragraphs(text, place.format)])]


def _read_word(file: Path) -> Parts:
    import docx
    from docx.table import Table

    found = []
    for number, block in enumerate(docx.Document(str(file)).iter_inner_content(), 1):
        place = f"paragraph {number}"
        if isinstance(block, Table):
            found += [
                Paragraph(" ".join(one.text for one in row.cells), place) for row in block.rows
            ]
        else:
            style = re.fullmatch(r"Title|Heading (\d)", (block.style and block.style.name) or "")
            found.append(Paragraph(block.text, place, int(style[1] or 1) if style else 0))
    return [("", found)]


_READERS: dict[str, Callable[[Path], Parts]] = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ".rst"), _read_text),
    **dict.fromkeys((".html", ".htm"), _read_html),
    **dict.fromkeys((".jsonl", ".ndjson"), _read_records),
    ".pdf": _read_pdf,
    ".docx": _read_word,
}
