"""Word documents. Each heading starts a section."""

import re
from collections.abc import Iterator
from html import escape
from io import BytesIO
from itertools import islice

import docx
from docx.document import Document
from docx.exceptions import PythonDocxError
from docx.opc.part import Part
from docx.oxml.exceptions import XmlchemyError

from crawler.extract import conversion
from crawler.extract.archive import Element, get_attribute, get_local_name, open_archive, parse_xml
from crawler.extract.office_properties import read_properties
from crawler.extract.page import Page, RawContent

_HEADING_STYLE = re.compile(r"heading (\d)|title", re.IGNORECASE)
_BODY_OUTLINE_LEVEL = 9
_MAX_STYLE_DEPTH = 20
_NOTE_PARTS = ("/footnotes", "/endnotes")
_RUN_CHARACTERS = {"tab": " ", "ptab": " ", "br": "<br>", "cr": "<br>", "noBreakHyphen": "-"}
# Tracked deletions, and the copy of a text box that is for older readers.
_SKIPPED_TAGS = frozenset({"del", "moveFrom", "Fallback", "pPr", "rPr", "rt"})


def extract(source: RawContent) -> Page:
    with open_archive(source.body, PythonDocxError, XmlchemyError) as archive:
        properties = read_properties(archive)
        content = _Converter(docx.Document(BytesIO(source.body))).render_document()
    return conversion.parse_converted(content, source, **properties)


class _Converter:
    """Walks the XML, as `Document.paragraphs` omits insertions, content controls and text boxes."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._part: Part = document.part
        self._budget = conversion.SizeBudget()
        self._styles = {
            get_attribute(style, "styleId"): style
            for style in document.styles.element.iterfind("{*}style")
        }
        self._numbered_levels = set(self._list_numbered_levels())

    def render_document(self) -> str:
        parts = [self._render_blocks(self._document.element.body)]
        for part in self._find_parts(_NOTE_PARTS):
            self._part = part  # each part has its own link targets
            parts.append(self._render_blocks(parse_xml(part.blob)))
        return "".join(parts)

    def _find_parts(self, relationship_types: tuple[str, ...]) -> list[Part]:
        return [
            relationship.target_part
            for relationship in self._document.part.rels.values()
            if relationship.reltype.endswith(relationship_types)
        ]

    def _list_numbered_levels(self) -> Iterator[tuple[str, str]]:
        """Yield the numId and the ilvl of each list level that has no bullet."""
        for part in self._find_parts(("/numbering",)):
            root = parse_xml(part.blob)
            definitions = {
                get_attribute(definition, "abstractNumId"): definition
                for definition in root.iterfind("{*}abstractNum")
            }
            for instance in root.iterfind("{*}num"):
                for level in definitions.get(_get_value(instance, "{*}abstractNumId"), ()):
                    if _get_value(level, "{*}numFmt") not in ("", "bullet"):
                        yield get_attribute(instance, "numId"), get_attribute(level, "ilvl")

    def _render_blocks(self, parent: Element) -> str:
        return conversion.render_blocks(self._iter_blocks(parent))

    def _iter_blocks(self, parent: Element) -> Iterator[tuple[int, str, str]]:
        for element in parent:
            name = get_local_name(element)
            if name == "p":
                if content := self._render_runs(element).strip():
                    yield self._format_paragraph(element, content)
            elif name == "tbl":
                rows = (
                    [self._render_blocks(cell) for cell in _iter_outermost(row, "tc")]
                    for row in _iter_outermost(element, "tr")
                )
                yield 0, "", conversion.render_table(rows, self._budget)
            elif name not in _SKIPPED_TAGS:
                yield from self._iter_blocks(element)

    def _format_paragraph(self, paragraph: Element, content: str) -> tuple[int, str, str]:
        chain = list(islice(self._iter_style_chain(paragraph), _MAX_STYLE_DEPTH))

        def get_property(path: str) -> str:
            return next(filter(None, (_get_value(element, path) for element in chain)), "")

        level = get_property("{*}pPr/{*}outlineLvl")
        if heading := _HEADING_STYLE.fullmatch(get_property("{*}name")):
            return 0, "", conversion.render_heading(int(heading[1] or 1), content)
        if level and int(level) < _BODY_OUTLINE_LEVEL:
            return 0, "", conversion.render_heading(int(level) + 1, content)
        if (list_id := get_property("{*}pPr/{*}numPr/{*}numId")) not in ("", "0"):
            level = get_property("{*}pPr/{*}numPr/{*}ilvl") or "0"
            tag = "ol" if (list_id, level) in self._numbered_levels else "ul"
            return max(int(level), 0) + 1, tag, content
        return 0, "", f"<p>{content}</p>"

    def _iter_style_chain(self, paragraph: Element) -> Iterator[Element]:
        yield paragraph
        style = self._styles.get(_get_value(paragraph, "{*}pPr/{*}pStyle"))
        while style is not None:
            yield style
            style = self._styles.get(_get_value(style, "{*}basedOn"))

    def _render_runs(self, parent: Element) -> str:
        parts = []
        for element in parent:
            name = get_local_name(element)
            if name == "t":
                parts.append(escape(element.text or ""))
            elif name in _RUN_CHARACTERS:
                parts.append(_RUN_CHARACTERS[name])
            elif name == "hyperlink":
                relationship = self._part.rels.get(get_attribute(element, "id"))
                url = relationship.target_ref if relationship else ""
                parts.append(conversion.render_link(url, self._render_runs(element)))
            elif name == "p":  # in a text box
                parts.append(f"<br>{self._render_runs(element)}<br>")
            elif name not in _SKIPPED_TAGS:
                parts.append(self._render_runs(element))
        return "".join(parts)


def _get_value(element: Element, path: str) -> str:
    return get_attribute(element.find(path), "val")


def _iter_outermost(parent: Element, local_name: str) -> Iterator[Element]:
    """A content control may wrap a row or a cell."""
    for element in parent:
        if get_local_name(element) == local_name:
            yield element
        else:
            yield from _iter_outermost(element, local_name)
