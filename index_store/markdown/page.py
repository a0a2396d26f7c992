"""A page as Markdown: whole, by section, or from an anchor."""

import html
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from index_store.document import SECTION_MARK, StoredText
from index_store.errors import NotFoundError, suggest
from index_store.markdown.blocks import Block, Section, format_blocks
from index_store.markdown.inline import LINE_BREAK
from index_store.markdown.renderer import Renderer
from index_store.segments.templates import hash_lines
from index_store.store.manifest import SiteTemplate

_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n"))
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROL_BYTES, b" " * len(_CONTROL_BYTES))


class PageSource(NamedTuple):
    url: str
    main_content: str | None
    """HTML. If it is None, the Markdown is made from `text`."""
    text: StoredText
    template: SiteTemplate | None


class MarkdownSection(NamedTuple):
    heading_path: tuple[str, ...]
    anchor: str | None
    markdown: str


def convert_page(source: PageSource, anchor: str = "") -> str:
    """Return the page as Markdown, or the section of `anchor`, which may be percent-encoded."""
    page = _RenderedPage(source)
    return page.format_anchor(anchor) if anchor else format_blocks(page.list_blocks())


def convert_sections(source: PageSource) -> Iterator[MarkdownSection]:
    """Yield each section without its subsections, so that every block is in exactly one."""
    blocks_by_section: dict[Section, list[Block]] = {}
    for block in _RenderedPage(source).list_blocks():
        blocks_by_section.setdefault(block.section, []).append(block)
    for section, blocks in blocks_by_section.items():
        yield MarkdownSection(section.heading_path, section.anchor or None, _format_excerpt(blocks))


def find_anchor(reference: str | int, page_url: str) -> str:
    """Return the fragment of the URL `reference`, without a hash route that `page_url` has."""
    fragment = str(reference).strip().partition("#")[2].partition(":~:")[0]
    if "#" in page_url:
        return fragment.partition("#")[2]
    return "" if fragment in ("/", "!/", "!") else fragment


class _RenderedPage:
    def __init__(self, source: PageSource) -> None:
        self._url = source.url
        lines = source.text.sections.decode().split("\n")
        self._headings = {
            anchor: title for anchor, _, title in (s.partition("\t") for s in lines) if anchor
        }
        self._template_lines = _find_template_lines(source)
        try:
            self._renderer = self._render(source.main_content or _convert_text_to_html(source.text))
        except RecursionError:
            self._renderer = self._render(_convert_text_to_html(source.text))
        self._blocks = self._renderer.blocks

    def _render(self, markup: str) -> Renderer:
        encoded = markup.encode(errors="replace").translate(_CONTROLS_TO_SPACES)
        # Fewer nodes to traverse, with the same result.
        encoded = encoded.replace(b"<wbr>", b"").replace(b"</div>\n<div", b"</div><div")
        tree = LexborHTMLParser(encoded, options=LexborDocumentOptions.WO_EVENTS)
        base = tree.head and tree.head.first_child
        renderer = Renderer((base and base.attributes.get("href")) or self._url, self._headings)
        if tree.body:
            renderer.render_block(tree.body)
        return renderer

    def list_blocks(self, start: int = 0, end: int | None = None) -> list[Block]:
        """Return a slice of the blocks, without the lines of the site's template.

        A heading or a term such as "Parameters" stays if other content is under it.
        """
        if not self._template_lines:
            return self._blocks[start:end]
        kept: list[Block] = []
        next_index = len(self._blocks)
        for index in reversed(range(len(self._blocks))[start:end]):
            block = self._blocks[index]
            lines = block.plain_text.split(LINE_BREAK)
            keys = [key for line in lines if (key := _remove_whitespace(line))]
            if not self._template_lines.isdisjoint(keys):
                if not self._template_lines.issuperset(keys):
                    block = self._remove_template_lines(block, keys)
                elif not kept or not _is_label_of(block, kept[-1], next_index):
                    continue
            kept.append(block)
            next_index = index
        return kept[::-1]

    def _remove_template_lines(self, block: Block, keys: list[str]) -> Block:
        lines = block.text.split("\n")
        if block.kind != "paragraph" or len(lines) != len(keys):
            return block
        pairs = zip(lines, keys, strict=True)
        return replace(
            block, text="\n".join(line for line, key in pairs if key not in self._template_lines)
        )

    def format_anchor(self, anchor: str) -> str:
        for name in (anchor, unquote(anchor)):
            if span := self._find_span(name):
                return _format_excerpt(self.list_blocks(*span) or self._blocks[slice(*span)])
        if anchor.lower() == "top":  # as in a browser
            return format_blocks(self.list_blocks())
        names = list(self._headings) or [name for name, _ in self._renderer.anchors]
        suggestion = suggest(f"#{unquote(anchor)[:200]}", [f"#{name}" for name in names])
        raise NotFoundError(
            f"{self._url} has no anchor #{anchor}. "
            f"{suggestion or 'Omit the anchor to read the whole page.'}"
        )

    def _find_span(self, anchor: str) -> tuple[int, int | None] | None:
        blocks = self._blocks
        sections = list(dict.fromkeys(block.section for block in blocks))
        start = next((s.start for s in sections if s.anchor == anchor), None)
        if start is None:
            start = next((i for name, i in self._renderer.anchors if name == anchor), None)
        if start is None and anchor in self._headings:  # the id is outside the main content
            title = _remove_whitespace(self._headings[anchor])
            matches = (
                s
                for s in sections
                if s.level and _remove_whitespace(s.heading_path[-1]).startswith(title)
            )
            start = next((section.start for section in matches), 0)
        if start is None or not blocks:
            return None
        start = min(start, len(blocks) - 1)
        block, section = blocks[start], blocks[start].section
        end, tag = self._renderer.element_ends.get(anchor, (start, ""))
        if section.level and section.start == start and tag != "section":
            while _shares_definition(blocks, section):
                section = blocks[section.start + 1].section
            return start, section.end and max(section.end, end)
        return start, end if end > start and block.kind != "term" else section.end


def _shares_definition(blocks: list[Block], section: Section) -> bool:
    """Whether `section` is only a term, and the next term has the definition of both."""
    return (
        section.end == section.start + 1
        and [block.kind for block in blocks[section.start : section.start + 2]] == ["term"] * 2
        and blocks[section.start + 1].section.start == section.end
    )


def _is_label_of(label: Block, block: Block, block_index: int) -> bool:
    if label.kind == "heading":
        return label.section.end is None or block_index < label.section.end
    return (
        label.kind == "term" and bool(label.containers) and label.containers[-1] in block.containers
    )


def _format_excerpt(blocks: list[Block]) -> str:
    """Serialize `blocks` without the containers around the first."""
    if not blocks or not (outer := blocks[0].containers):
        return format_blocks(blocks)
    return format_blocks(
        replace(b, containers=tuple(c for c in b.containers if c not in outer)) for b in blocks
    )


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _find_template_lines(source: PageSource) -> set[str]:
    """Return the lines that `apply_template` removes from this page, without whitespace."""
    if not source.template or not (line_hashes := source.template.line_hashes):
        return set()
    pairs = list(zip(source.text.text.split(b"\n"), hash_lines(source.text.text), strict=True))
    lines = [line for line, line_hash in pairs if line_hash in line_hashes]
    return {_remove_whitespace(line.decode()) for line in lines if len(lines) < len(pairs)}


def _convert_text_to_html(text: StoredText) -> str:
    """Return the stored text as paragraphs, with a heading for each of its sections."""
    sections = text.sections.decode().split("\n") if text.sections else []
    # In a PDF or a text file, a line is not a paragraph.
    separator = "<br>" if not sections or sections[0].startswith("page=") else "<p>"
    has_lines = b"\n" in text.text  # format 1 stores a page as one line
    parts = []
    bodies = text.text.decode().split(SECTION_MARK)
    for section, body in zip_longest(["", *sections], bodies, fillvalue=""):
        anchor, _, heading = section.partition("\t")
        lines = body.strip().split("\n")
        if heading:
            if separator == "<p>" and lines[0].startswith(heading):
                if has_lines:
                    heading = lines.pop(0).removesuffix(" #")
                else:  # `heading` may be truncated within a word
                    word_end, _, lines[0] = lines[0].removeprefix(heading).partition(" ")
                    heading += word_end
            parts.append(f'<h2 id="{html.escape(anchor)}">{html.escape(heading)}</h2>')
        parts.append(f"<p>{separator.join(map(html.escape, lines))}</p>")
    return "".join(parts)
