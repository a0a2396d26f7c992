"""AsciiDoc: headings, lists, tables, listings, links and the header's attributes."""

import re
from html import escape
from itertools import batched

from crawler.extract import conversion
from crawler.extract.line_markup import LineConverter
from crawler.extract.page import Page, RawContent

_HEADING = re.compile(r"(={1,6}|#{1,6}) +(.+)")
_ATTRIBUTE = re.compile(r":!?([\w-]+)!?:(?: +(.*))?")
_ATTRIBUTE_REFERENCE = re.compile(r"\{([\w-]+)\}")
_SOURCE_STYLE = re.compile(r"\[(?:source)?, *([\w+#-]++).*\]")
_LISTING_DELIMITER = re.compile(r"-{4,}|\.{4,}|\+{4,}|(```)(\w*)")
# Comments, block attributes, block macros, and the delimiters of blocks that hold ordinary text.
_IGNORED_LINE = re.compile(
    r"//.*|\[(?!\d+\] ).*\]|\w+::[^\s\[]*+\[.*\]|={4,}|\*{4,}|_{4,}|--|\+|'''|<<<"
)


class _Converter(LineConverter):
    list_item = re.compile(r"\s*(?P<marker>\*+|-|(?P<ordinal>\.+|\d+\.)) +(?P<text>.*)")
    inline = re.compile(
        r"\b(?P<url>(?:https?://|link:|xref:|image:)[^\s\[]{1,2000}+)\[(?P<label>[^\[\]]*+)\]"
        r"|`\+?(?P<code>[^`]+?)\+?`"
        r"|(?<![\w*])\*\*?(?P<strong>[^\s*][^*]*+)\*\*?(?!\w)"
        r"|(?<!\w)__?(?P<em>[^\s_][^_]*+)__?(?!\w)"
    )
    _language = ""

    def _read_block(self, line: str) -> str | None:
        if heading := _HEADING.fullmatch(line):
            return conversion.render_heading(len(heading[1]), self._render_inline(heading[2]))
        if attribute := _ATTRIBUTE.fullmatch(line):
            self._metadata[attribute[1]] = attribute[2] or ""
        elif style := _SOURCE_STYLE.fullmatch(line):
            self._language = style[1]
        elif delimiter := _LISTING_DELIMITER.fullmatch(line):
            language, self._language = delimiter[2] or self._language, ""
            return conversion.render_code(self._read_until((delimiter[1] or line).__eq__), language)
        elif line.startswith("////"):
            self._read_until(line.__eq__)
        elif line.startswith("|==="):
            return self._render_table(_split_rows(self._read_until(line.__eq__)))
        elif re.match(r"\.[^\s.]", line):  # a block's title
            return f"<p>{self._render_inline(line[1:])}</p>"
        elif not _IGNORED_LINE.fullmatch(line):
            return None
        return ""

    def _get_list_depth(self, marker: str) -> int:
        return 1 if marker[0].isdigit() else len(marker)

    def _render_inline(self, text: str) -> str:
        return super()._render_inline(_ATTRIBUTE_REFERENCE.sub(self._expand_attribute, text))

    def _expand_attribute(self, reference: re.Match[str]) -> str:
        # Without braces, a value can't be expanded again in nested markup.
        value = self._metadata.get(reference[1], reference[1]).replace("{", "")
        self._budget.consume(len(value))
        return value

    def _render_link(self, target: str, label: str) -> str:
        if target.startswith("image:"):
            return f'<img alt="{escape(label)}">'
        # An xref names a page of the built site, not a file.
        url = "" if target.startswith("xref:") else target.removeprefix("link:")
        return conversion.render_link(url, escape(label))


def _split_rows(table: str) -> list[list[str]]:
    """A row may span lines, so the first line, or the first group of lines, gives the width."""
    table = table.strip()
    width = table.partition("\n")[0].count("|")
    if width < 2:
        width = table.partition("\n\n")[0].count("|")
    return [list(row) for row in batched(table.split("|")[1:], max(width, 1), strict=False)]


def extract(source: RawContent) -> Page:
    return _Converter(source).extract_page()
