"""A workbook's archive of XML parts, and the links between them."""

import posixpath
import re
import zipfile
from copy import deepcopy
from html import unescape
from pathlib import Path
from typing import Any

from lxml import etree

from ckbc.files import numbered

Element = Any
_TYPES = "[Content_Types].xml"


def child(parent: Element, tag: str, **attributes: str) -> Element:
    """Append an element in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


class Package:
    """The parts that `tree` gave out are saved as they then are, and the others are copied."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = set(archive.namelist())
        self._trees: dict[str, Element] = {}
        self._dropped: set[str] = set()
        [self.book_name] = self.related("", "officeDocument").values()
        self.book = self.tree(self.book_name)

    def read(self, name: str) -> Element:
        """Parse a part that is not to be changed."""
        return etree.fromstring(self._archive.read(name), etree.XMLParser(resolve_entities=False))

    def tree(self, name: str) -> Element:
        """Return a part to change."""
        if name not in self._trees:
            self._trees[name] = self.read(name)
        return self._trees[name]

    def related(self, part: str, kind: str) -> dict[str, str]:
        """Return the names of the parts of one kind that a part links to, by the link's id."""
        folder, links = posixpath.dirname(part), _links_of(part)
        return {
            link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target")))[1:]
            for link in (self.read(links) if links in self._names else ())
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def sheet_part(self, name: str) -> str | None:
        """Return the part that holds the sheet of this name."""
        for tab in self.book.iter("{*}sheet"):
            if tab.get("name").casefold() == name.casefold():
                return self.related(self.book_name, "worksheet").get(tab.get(link_key(tab)))
        return None

    def mentioning(self, pattern: str) -> list[str]:
        """Return the XML parts, but the book's own, whose text matches a pattern."""
        return [
            name
            for name in sorted(self._names - {self.book_name})
            if name.endswith(".xml")
            and re.search(pattern, unescape(self._archive.read(name).decode(errors="replace")))
        ]

    def add(self, kind: str, content: str) -> tuple[str, Element]:
        """Give the book a new part, such as a "worksheet". Return the link's id, and the part."""
        folder, links = posixpath.dirname(self.book_name), self.tree(_links_of(self.book_name))
        names = (posixpath.join(folder, f"{stem}.xml") for stem in numbered(f"ckbc_{kind}"))
        name = next(name for name in names if name not in self._names)
        taken = {link.get("Id") for link in links}
        key = next(key for key in numbered("rId") if key != "rId" and key not in taken)
        link_kinds = etree.QName(link_key(self.book.find("{*}sheets/{*}sheet"))).namespace
        target = posixpath.basename(name)
        child(links, "Relationship", Id=key, Type=f"{link_kinds}/{kind}", Target=target)
        content_type = f"application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"
        child(self.tree(_TYPES), "Override", PartName=f"/{name}", ContentType=content_type)
        self._trees[name] = etree.fromstring(content.format(etree.QName(self.book).namespace))
        return key, self._trees[name]

    def drop(self, kind: str) -> None:
        """Take the book's parts of one kind out."""
        for key, name in self.related(self.book_name, kind).items():
            self._dropped.add(name)
            for entry in (*self.tree(_links_of(self.book_name)), *self.tree(_TYPES)):
                if entry.get("Id") == key or entry.get("PartName") == f"/{name}":
                    entry.getparent().remove(entry)

    def save(self, out: Path) -> None:
        """Write the workbook. The same edits give the same bytes."""
        added = [zipfile.ZipInfo(name) for name in self._trees if name not in self._names]
        with zipfile.ZipFile(out, "w") as copy:
            for member in (*self._archive.infolist(), *added):
                if member.filename in self._dropped:
                    continue
                if (tree := self._trees.get(member.filename)) is None:
                    content = self._archive.read(member)
                else:
                    content = etree.tostring(tree, encoding="UTF-8", standalone=True)
                copy.writestr(deepcopy(member), content, zipfile.ZIP_DEFLATED)


def link_key(tab: Element) -> str:
    """Return the name of the attribute by which a sheet's entry links to its part."""
    return next(name for name in tab.attrib if name.endswith("}id"))


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")
