"""OpenDocument text, spreadsheets and presentations. Headings, sheets and slides are sections."""

from collections.abc import Iterator
from html import escape

from crawler.extract import archive, conversion
from crawler.extract.archive import Element, get_attribute, get_local_name
from crawler.extract.office_properties import read_properties
from crawler.extract.page import Page, RawContent

_MANIFEST = "META-INF/manifest.xml"
_HTML_TAGS = {"p": "p", "list-item": "li", "list-header": "li"}
_WHITESPACE = {"s": " ", "tab": " ", "line-break": "<br>"}
_ROW_GROUPS = ("table-header-rows", "table-rows", "table-row-group")
_SKIPPED_TAGS = frozenset(
    {"annotation", "tracked-changes", "note", "binary-data", "ruby-text", "forms", "title", "desc"}
    | {"table-of-content", "page-number"}
)


def extract(source: RawContent) -> Page:
    with archive.open_archive(source.body) as file:
        if archive.parse_optional_member(file, _MANIFEST).find(".//{*}encryption-data") is not None:
            raise archive.make_encrypted_error()
        properties = read_properties(file)
        content = _Converter(archive.parse_xml(file.read("content.xml"))).render_document()
    return conversion.parse_converted(content, source, **properties)


class _Converter:
    def __init__(self, root: Element) -> None:
        self._root, self._budget = root, conversion.SizeBudget()
        self._numbered_styles = self._find_styles("{*}list-level-style-number", "level", "1")
        self._hidden_styles = self._find_styles("{*}table-properties", "display", "false")

    def _find_styles(self, tag: str, attribute: str, value: str) -> set[str]:
        return {
            get_attribute(element.getparent(), "name")
            for element in self._root.iterfind(f"{{*}}automatic-styles/*/{tag}")
            if get_attribute(element, attribute) == value
        }

    def render_document(self) -> str:
        parts = []
        for sheet in self._root.iterfind("{*}body/{*}spreadsheet/{*}table"):
            if get_attribute(sheet, "style-name") not in self._hidden_styles:
                parts.append(conversion.render_heading(2, escape(get_attribute(sheet, "name"))))
                parts.append(self._render_element(sheet))
        for number, slide in enumerate(self._root.iterfind("{*}body/{*}presentation/{*}page"), 1):
            parts.append(self._render_slide(number, slide))
        for text in self._root.iterfind("{*}body/{*}text"):
            parts += map(self._render_children, (text, *text.iter("{*}note-body")))
        return "".join(parts)

    def _render_slide(self, number: int, slide: Element) -> str:
        titles: list[str] = []
        shapes = []
        for shape in slide:
            if get_attribute(shape, "class") == "title":
                titles += map(self._render_children, shape.iter("{*}p"))
            else:
                shapes.append(self._render_element(shape))
        return conversion.render_slide(number, " ".join(titles), "".join(shapes))

    def _render_children(self, parent: Element) -> str:
        parts = [escape(parent.text or "")]
        for element in parent:
            parts += self._render_element(element), escape(element.tail or "")
        return "".join(parts)

    def _render_element(self, element: Element) -> str:
        name = get_local_name(element)
        if not name or name in _SKIPPED_TAGS:
            return ""
        if name in _WHITESPACE:
            return _WHITESPACE[name]
        if name == "table":
            return conversion.render_table(self._iter_rows(element), self._budget)
        content, style = self._render_children(element), get_attribute(element, "style-name")
        if name == "h" or (name == "p" and style == "Title"):
            level = int(get_attribute(element, "outline-level") or 1)
            return conversion.render_heading(level, content)
        if name == "a":
            return conversion.render_link(get_attribute(element, "href"), content)
        if name == "list":
            tag = "ol" if style in self._numbered_styles else "ul"
            return f"<{tag}>{content}</{tag}>"
        if name in _HTML_TAGS and content:
            return f"<{_HTML_TAGS[name]}>{content}</{_HTML_TAGS[name]}>"
        return content

    def _iter_rows(self, parent: Element) -> Iterator[list[str]]:
        for element in parent:
            name = get_local_name(element)
            if name in _ROW_GROUPS:
                yield from self._iter_rows(element)
            elif name == "table-row" and (cells := self._read_cells(element)):
                for _ in range(int(get_attribute(element, "number-rows-repeated") or 1)):
                    yield cells

    def _read_cells(self, row: Element) -> list[str]:
        """Trailing empty cells, which fill the sheet's whole width, are never expanded."""
        cells: list[str] = []
        empty_count = 0
        for cell in row:
            count = max(int(get_attribute(cell, "number-columns-repeated") or 1), 1)
            if content := self._render_children(cell).strip():
                self._budget.consume(empty_count + count)
                cells += [""] * empty_count + [content] * count
                empty_count = 0
            else:
                empty_count += count
        return cells
