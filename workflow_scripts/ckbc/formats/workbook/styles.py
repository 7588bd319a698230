"""A workbook's cell styles: their number formats, and the colour of what a merge wrote."""

import re
from copy import deepcopy
from functools import cached_property

from lxml import etree

from ckbc.formats.workbook.package import Element, Package, child

COLOUR = "FFFFF2B3"
GENERAL = "0"
PERCENT = "9"
_BUILT_IN = {
    **dict.fromkeys([PERCENT, "10"], "%"),
    **dict.fromkeys(map(str, [*range(14, 23), *range(27, 37), 45, 46, 47, *range(50, 59)]), "d"),
    GENERAL: "",
    "49": "",
}
_PLAIN = (
    '<styleSheet xmlns="{}"><fonts><font/></fonts><fills><fill><patternFill patternType="none"/>'
    '</fill><fill><patternFill patternType="gray125"/></fill></fills><borders><border/></borders>'
    '<cellXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellXfs></styleSheet>'
)


class Styles:
    """A style is a cell's attribute `s`: a place in the workbook's list, to which this adds."""

    def __init__(self, package: Package) -> None:
        names = list(package.related(package.book_name, "styles").values())
        self._root = package.tree(names[0]) if names else package.add("styles", _PLAIN)[1]
        self._styles = list(self._root.iterfind("{*}cellXfs/{*}xf"))
        self._places = {etree.tostring(style): str(at) for at, style in enumerate(self._styles)}
        self._codes = _BUILT_IN | {
            one.get("numFmtId"): one.get("formatCode")
            for one in self._root.iterfind("{*}numFmts/{*}numFmt")
        }

    def number_format(self, style: str | None) -> str:
        """Return the id of a style's number format."""
        return self._styles[int(style or 0)].get("numFmtId", GENERAL)

    def shows(self, number_format: str) -> str:
        """Return what a format is made for: a "date", a "percent", a "number", or "" for any."""
        code = re.sub(
            r'(?i)"[^"]*"|\[[^\]]*\]|[\\_*].|general|@', "", self._codes.get(number_format, "0")
        )
        if re.search("(?i)[dmyhs]", code):
            return "date"
        return "percent" if "%" in code else "number" if code else ""

    def with_format(self, style: str | None, number_format: str) -> str | None:
        """Return a style with another number format."""
        if number_format == self.number_format(style):
            return style
        return self._changed(style, numFmtId=number_format, applyNumberFormat="1")

    def coloured(self, style: str | None) -> str:
        """Return a style with the background of an addition."""
        return self._changed(style, fillId=self._fill, applyFill="1")

    def uncoloured(self, style: str | None) -> str | None:
        """Return a style without the background that an earlier merge gave it."""
        is_ours = self._styles[int(style or 0)].get("fillId") in self._our_fills
        return self._changed(style, fillId="0") if is_ours else style

    @cached_property
    def _our_fills(self) -> list[str]:
        fills = enumerate(self._root.iterfind("{*}fills/{*}fill"))
        ours = f"{{*}}patternFill/{{*}}fgColor[@rgb='{COLOUR}']"
        return [str(at) for at, fill in fills if fill.find(ours) is not None]

    @cached_property
    def _fill(self) -> str:
        if self._our_fills:
            return self._our_fills[0]
        fills = self._root.find("{*}fills")
        child(
            child(child(fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=COLOUR
        )
        fills.set("count", str(len(fills)))
        self._our_fills.append(str(len(fills) - 1))
        return self._our_fills[0]

    def _changed(self, style: str | None, **attributes: str) -> str:
        new: Element = deepcopy(self._styles[int(style or 0)])
        new.attrib.update(attributes)
        if (key := etree.tostring(new)) not in self._places:
            self._places[key] = str(len(self._styles))
            self._styles.append(new)
            self._styles[0].getparent().append(new)
            new.getparent().set("count", str(len(self._styles)))
        return self._places[key]
