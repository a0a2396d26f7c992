"""Converts an HTML tree to blocks, sections and anchors in one traversal."""

import re
from collections.abc import Collection
from functools import lru_cache

from selectolax.lexbor import LexborNode

from index_store.markdown import tables
from index_store.markdown.blocks import (
    BULLET,
    QUOTE,
    Block,
    Container,
    Section,
    format_cell,
    format_table,
)
from index_store.markdown.code import find_language, is_doxygen_listing, read_code, read_code_table
from index_store.markdown.inline import LINE_BREAK
from index_store.markdown.inline_renderer import Handler, InlineRenderer, map_tags
from index_store.utils.parsing import parse_bounded_int

_ADMONITION_CLASS = re.compile(
    r"(?<!\S)(?:(?:theme-)?admonition|(?:markdown-)?alert|callout|caution|important|note|tip|"
    r"warning)(?!\S)"
)
_TERM_LEVEL = 7


@lru_cache(maxsize=1024)
def _is_admonition(classes: str) -> bool:
    return bool(_ADMONITION_CLASS.search(classes))


class Renderer(InlineRenderer):
    def __init__(self, base_url: str, preferred_anchors: Collection[str]) -> None:
        """Of a heading's ids, one in `preferred_anchors` becomes the anchor of its section."""
        super().__init__(base_url, _HANDLERS)
        self._preferred_anchors = preferred_anchors
        self._outer_section_count = 1  # a heading in a quote or a definition can't close these

    def _render_heading(self, node: LexborNode) -> None:
        is_term = node.tag == "dt"
        self._in_heading = True
        if is_term and "sig" in (node.attributes.get("class") or "").split():
            self._render_code(node)  # a Sphinx signature
        else:
            self._render_content(node)
        self._in_heading = False
        text, plain_text = self._take_inline()
        if not text:
            return
        anchor = self._select_anchor(node)
        if not is_term or anchor in self._preferred_anchors:
            level = _TERM_LEVEL if is_term else int((node.tag or "")[1])
            self._open_section(level, plain_text, anchor)
        for container in () if is_term else self._containers:
            if container.marker == BULLET:  # a list of sections is only layout
                container.marker = ""
        section = self._open_sections[-1]
        self.blocks.append(
            Block("term" if is_term else "heading", text, plain_text, self._containers, section)
        )

    def _select_anchor(self, heading: LexborNode) -> str:
        candidates = [name for name, index in self.anchors[-8:] if index == len(self.blocks)]
        previous = heading.prev
        if previous and previous.tag in ("a", "span") and not previous.first_child:
            candidates.append(previous.id or previous.attributes.get("name") or "")
        preferred = [name for name in candidates if name in self._preferred_anchors]
        return (preferred or candidates or [""])[-1]

    def _open_section(self, level: int, title: str, anchor: str) -> None:
        sections = self._open_sections
        while len(sections) > self._outer_section_count and sections[-1].level >= level:
            sections.pop().end = len(self.blocks)
        title = " ".join(title.replace(LINE_BREAK, " ").split())
        sections.append(
            Section(level, (*sections[-1].heading_path, title), anchor, len(self.blocks))
        )

    def _render_scoped(self, node: LexborNode, render: Handler) -> None:
        """Render an element whose sections and containers end with it."""
        containers, outer_count = self._containers, self._outer_section_count
        self._outer_section_count = len(self._open_sections)
        render(self, node)
        self._end_paragraph()
        while len(self._open_sections) > self._outer_section_count:
            self._open_sections.pop().end = len(self.blocks)
        self._containers, self._outer_section_count = containers, outer_count

    def _render_quote(self, node: LexborNode) -> None:
        containers = self._containers
        self._containers += (Container(QUOTE),)
        self._render_scoped(node, Renderer._render_content)
        self._containers = containers

    def _render_division(self, node: LexborNode) -> None:
        classes = node.attributes.get("class") or ""
        if _is_admonition(classes):
            self._render_quote(node)
        elif classes == "fragment" and is_doxygen_listing(node):
            self._render_listing(node)
        elif "summary-table" in classes and (rows := tables.list_grid_rows(node)):
            self._render_rows(rows, has_header=True)
        else:
            self._render_content(node)

    def _render_list(self, node: LexborNode) -> None:
        containers, is_ordered = self._containers, node.tag == "ol"
        number = parse_bounded_int(node.attributes.get("start") or "1", 0, 10**8) or 1
        for child in node.iter(include_text=True):
            if child.tag == "li":
                self._end_paragraph()
                self._containers = (*containers, Container(f"{number}. " if is_ordered else BULLET))
                number += 1
            self._render_content(child, is_single=True)
        self._end_paragraph()
        self._containers = containers

    def _render_definitions(self, node: LexborNode) -> None:
        """Each term is a list item that contains its definitions."""
        containers = self._containers
        for child in node.iter(include_text=True):
            for entry in child.iter(include_text=True) if child.tag == "div" else (child,):
                if entry.tag == "dt":
                    self._end_paragraph()
                    self._containers = (*containers, Container(BULLET))
                self._render_content(entry, is_single=True)

    def _render_listing(self, node: LexborNode, code: str = "") -> None:
        if code := code or read_code(node):
            self.anchors += [(child.id or "", len(self.blocks)) for child in node.css("[id]")]
            section = self._open_sections[-1]
            self.blocks.append(
                Block("code", code, code, self._containers, section, find_language(node))
            )

    def _render_table(self, node: LexborNode) -> None:
        for child in node.iter():
            if child.tag == "caption":
                self._render_content(child, is_single=True)
        rows = tables.list_rows(node)
        if code := read_code_table(rows):
            self._render_listing(node, code)
        elif rows:
            first_cells = [cell for cell in rows[0] if cell]
            group = first_cells and first_cells[0].parent and first_cells[0].parent.parent
            is_head = bool(group and group.tag == "thead")
            self._render_rows(rows, has_header=is_head or all(c.tag == "th" for c in first_cells))

    def _render_rows(self, rows: list[tables.Row], *, has_header: bool) -> None:
        blocks, start, anchor_count = self.blocks, len(self.blocks), len(self.anchors)
        section, depth = self._open_sections[-1], len(self._containers)
        cell_blocks: list[list[list[Block]]] = []
        for row in rows:
            cell_blocks.append([])
            row_node = row[0].parent if row and row[0] else None
            self._add_anchor(row_node.id if row_node and row_node.tag == "tr" else None)
            for cell in row:
                cell_start = len(blocks)
                if cell:
                    self._render_content(cell, is_single=True)
                cell_blocks[-1].append(blocks[cell_start:])
        columns = {index for row in cell_blocks for index, cell in enumerate(row) if cell}
        # A layout table's content stays as blocks.
        if len(columns) < (1 if has_header else 2) or any(
            b.section is not section or b.kind == "table" for b in blocks[start:]
        ):
            return
        filled_rows = [row for row in cell_blocks if any(row)]
        text = format_table(
            [[format_cell(cell, depth) for cell in row] for row in filled_rows],
            has_header and any(cell_blocks[0]),
        )
        plain_text = LINE_BREAK.join(
            ["".join([b.plain_text for cell in row for b in cell]) for row in filled_rows]
        )
        blocks[start:] = [Block("table", text, plain_text, self._containers, section)]
        for index, (anchor, _) in enumerate(self.anchors[anchor_count:], anchor_count):
            self.anchors[index] = anchor, start
            self.element_ends[anchor] = start + 1, "table"


_HANDLERS = map_tags(
    {
        "address article caption center dd details dialog fieldset figcaption figure footer form "
        "header hgroup hr legend li main nav p section summary td th": Renderer._render_content,
        "aside div": Renderer._render_division,
        "blockquote": Renderer._render_quote,
        "dl": lambda renderer, node: renderer._render_scoped(node, Renderer._render_definitions),
        "dt h1 h2 h3 h4 h5 h6": Renderer._render_heading,
        "menu ol ul": Renderer._render_list,
        "pre": Renderer._render_listing,
        "table": Renderer._render_table,
    }
)
