"""Traverses an HTML tree, and collects its inline content into paragraphs."""

import re
from collections.abc import Callable
from typing import Any

from selectolax.lexbor import LexborNode

from index_store.markdown import inline
from index_store.markdown.blocks import Block, Container, Section
from index_store.markdown.inline import CODE_END, CODE_START, LINE_BREAK, escape_text, finish_inline

type Handler = Callable[[Any, LexborNode], None]

_PERMALINK_CHARACTERS = "¶#§🔗\u200b\uf0c1"
_CONTROL_CLASS = re.compile("copy|clipboard|table-tab")


class InlineRenderer:
    def __init__(self, base_url: str, block_handlers: dict[str | None, Handler]) -> None:
        self.blocks: list[Block] = []
        self.anchors: list[tuple[str, int]] = []
        """Each id, with the index of the block that it is in or precedes."""
        self.element_ends: dict[str, tuple[int, str | None]] = {}
        """By id, the index after a block element's last block, and its tag."""
        self._resolve_link = inline.LinkResolver(base_url).resolve
        self._block_handlers = block_handlers
        self._markup: list[str] = []
        self._plain: list[str] = []
        self._containers: tuple[Container, ...] = ()
        self._open_sections = [Section(0, (), "", 0)]
        self._in_code = self._in_emphasis = self._in_heading = False

    def render_block(self, node: LexborNode) -> None:
        self._end_paragraph()
        self._render_content(node)
        self._end_paragraph()

    def _render_content(self, node: LexborNode | None, is_single: bool = False) -> None:
        """Render the children of `node`, or with `is_single`, `node` itself.

        Most of the conversion's time is in this loop, so it makes few calls.
        """
        if node is not None and not is_single:
            node = node.first_child
        while node is not None:
            if (text := node.text_content) is not None:
                if self._markup or not text.isspace():
                    self._plain.append(text)
                    self._markup.append(
                        f"{CODE_START}{text}{CODE_END}" if self._in_code else escape_text(text)
                    )
            elif render := _HANDLERS.get(tag := node.tag):
                if anchor := node.id:
                    self._add_anchor(anchor)
                render(self, node)
            elif (render := self._block_handlers.get(tag)) and not self._in_heading:
                if self._markup:
                    self._end_paragraph()
                if anchor := node.id:
                    self._add_anchor(anchor)
                render(self, node)
                if self._markup:
                    self._end_paragraph()
                if anchor:
                    self.element_ends.setdefault(anchor, (len(self.blocks), tag))
            elif node.is_element_node:
                self._add_anchor(node.id)
                self._render_separated(node)
            node = None if is_single else node.next

    def _add_anchor(self, anchor: str | None) -> None:
        if anchor:
            self.anchors.append((anchor, len(self.blocks)))

    def _take_inline(self) -> tuple[str, str]:
        """Return the pending inline content as Markdown and as plain text, and reset it."""
        markup, plain_text = "".join(self._markup), "".join(self._plain)
        self._markup, self._plain = [], []
        if LINE_BREAK not in markup:
            return finish_inline(markup), plain_text
        return "\n".join(filter(None, map(finish_inline, markup.split(LINE_BREAK)))), plain_text

    def _end_paragraph(self) -> None:
        if self._markup:
            text, plain_text = self._take_inline()
            if text:
                section = self._open_sections[-1]
                self.blocks.append(Block("paragraph", text, plain_text, self._containers, section))

    def _render_separated(self, node: LexborNode) -> None:
        self._markup.append(" ")
        self._render_content(node)
        self._markup.append(" ")

    def _render_button(self, node: LexborNode) -> None:
        if not _CONTROL_CLASS.search(node.attributes.get("class") or ""):
            self._render_separated(node)

    def _render_line_break(self, _: LexborNode) -> None:
        self._markup.append(LINE_BREAK)
        self._plain.append(LINE_BREAK)

    def _render_code(self, node: LexborNode) -> None:
        was_in_code, self._in_code = self._in_code, True
        self._render_content(node)
        self._in_code = was_in_code

    def _render_wrapped(self, node: LexborNode, opening: str, closing: str) -> None:
        markup, start = self._markup, len(self._markup)
        markup.append("")  # so that leading whitespace is kept
        self._render_content(node)
        if markup is self._markup:  # otherwise `node` contains blocks
            markup[start:] = [inline.wrap_inline("".join(markup[start:]), opening, closing)]

    def _render_emphasis(self, node: LexborNode) -> None:
        if self._in_code or self._in_emphasis or self._in_heading:
            return self._render_content(node)
        self._in_emphasis = True
        delimiters = inline.STRONG if node.tag in ("b", "strong") else inline.EMPHASIS
        self._render_wrapped(node, *delimiters)
        self._in_emphasis = False
        return None

    def _render_as_html(self, node: LexborNode) -> None:
        """For an element that changes the meaning, and has no CommonMark syntax."""
        self._render_wrapped(node, f"<{node.tag}>", f"</{node.tag}>")

    def _render_link(self, node: LexborNode) -> None:
        attributes = node.attributes
        if "name" in attributes:
            self._add_anchor(attributes["name"])
        reference = attributes.get("href") or ""
        is_internal = reference[:1] == "#"
        if is_internal or self._in_heading:
            text = node.text_lexbor().strip()
            if "headerlink" in (attributes.get("class") or "") or (
                text and not text.strip(_PERMALINK_CHARACTERS)
            ):
                return None
        if (
            not reference
            or (is_internal and self._in_heading)
            or not (url := self._resolve_link(reference))
        ):
            return self._render_content(node)
        markup, start = self._markup, len(self.blocks)
        if markup and markup[-1][-1:] == "!":  # "![" starts an image
            markup[-1] = markup[-1][:-1] + "\\!"
        pending_count = len(markup)
        self._render_wrapped(node, "[", f"]({url})")
        if markup is not self._markup:  # a link around blocks, such as a card
            start += bool("".join(markup[:pending_count]).strip())
            for block in self.blocks[start:]:
                if block.kind in ("paragraph", "heading"):
                    block.text = f"[{block.text}]({url})"
                    break
        return None

    def _render_image(self, node: LexborNode) -> None:
        attributes = node.attributes
        text = escape_text(attributes.get("alt") or "")
        reference = attributes.get("data-src") or attributes.get("src")
        url = reference and self._resolve_link(reference)
        self._markup.append(f"![{text}]({url})" if url else text)

    def _render_input(self, node: LexborNode) -> None:
        if node.attributes.get("type") == "checkbox" and self._containers:
            self._markup.append("[x] " if "checked" in node.attributes else "[ ] ")

    def _skip_element(self, node: LexborNode) -> None:
        pass


def map_tags(handlers: dict[str, Handler]) -> dict[str | None, Handler]:
    return {tag: handler for tags, handler in handlers.items() for tag in tags.split()}


_HANDLERS = map_tags(
    {
        "abbr acronym bdi bdo big cite data font ins mark nobr q rb ruby small span "
        "time u": InlineRenderer._render_content,
        "a": InlineRenderer._render_link,
        "b dfn em i strong var": InlineRenderer._render_emphasis,
        "code kbd samp tt": InlineRenderer._render_code,
        "del s strike sub sup": InlineRenderer._render_as_html,
        "br": InlineRenderer._render_line_break,
        "button": InlineRenderer._render_button,
        "img": InlineRenderer._render_image,
        "input": InlineRenderer._render_input,
        "annotation annotation-xml base rp rt script select style svg template "
        "wbr": InlineRenderer._skip_element,
    }
)
