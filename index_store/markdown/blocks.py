"""A page as a flat list of blocks, so that a section is a slice of it."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from index_store.markdown.inline import escape_line_start, format_code_span, make_fence

QUOTE, BULLET = "> ", "- "


class Container(msgspec.Struct, eq=False, gc=False):
    """A list item or a block quote."""

    marker: str


class Section(msgspec.Struct, eq=False, gc=False):
    """The blocks from a heading, or from a definition term that has an anchor."""

    level: int
    heading_path: tuple[str, ...]
    anchor: str
    start: int
    end: int | None = None


class Block(msgspec.Struct, gc=False):
    kind: Literal["paragraph", "term", "heading", "code", "table"]
    text: str
    """Inline Markdown, or the literal text of a code block."""
    plain_text: str
    containers: tuple[Container, ...]
    section: Section
    language: str = ""


def format_blocks(blocks: Iterable[Block]) -> str:
    """Serialize `blocks`, with the markers and the indentation of their containers."""
    parts: list[str] = []
    started: set[Container] = set()
    previous: tuple[Container, ...] = ()
    was_item = False
    for block in blocks:
        text, separator, is_item = _format_block(block), "\n\n", False
        if block.containers:
            first_prefix = prefix = shared_prefix = ""
            for container in block.containers:
                marker = container.marker
                indent = marker if marker == QUOTE else " " * len(marker)
                first_prefix += indent if container in started else marker
                prefix += indent
                if container in previous:
                    shared_prefix = prefix
                is_item = container not in started and marker not in (QUOTE, "")
                started.add(container)
            # Only a bullet or the number 1 can interrupt a paragraph.
            is_sibling = len(previous) >= len(block.containers)
            is_tight = is_item and was_item and (is_sibling or marker in (BULLET, "1. "))
            separator = "\n" if is_tight else f"\n{shared_prefix.rstrip()}\n"
            text = first_prefix + text.replace("\n", "\n" + prefix)
        parts += separator, text
        previous, was_item = block.containers, is_item and block.kind != "table"
    return "".join(parts[1:]) + "\n" if parts else ""


def _format_block(block: Block) -> str:
    text = block.text
    match block.kind:
        case "heading":
            text = text.replace("\n", " ")
            if text.rpartition(" ")[2].strip("#") == "":  # it would be a closing sequence
                text = text[:-1] + "\\#"
            return f"{'#' * block.section.level} {text}"
        case "code":
            fence = make_fence(text, 3)
            return f"{fence}{block.language}\n{text}\n{fence}"
        case "table":
            return text
        case _ if "\n" in text:
            return "  \n".join(map(escape_line_start, text.split("\n")))
    return escape_line_start(text)


def format_cell(blocks: list[Block], depth: int) -> str:
    """Put `blocks` on one line. `depth` is the number of containers around the table."""
    if len(blocks) == 1 and blocks[0].kind == "paragraph":
        return blocks[0].text.replace("\n", "<br>").replace("|", "\\|")
    lines, started = [], set()
    for block in blocks:
        text = block.text
        if block.kind == "code":
            text = "\n".join(
                format_code_span(c) if (c := line.rstrip()) else "" for line in text.split("\n")
            )
        if len(block.containers) > depth and (item := block.containers[-1]) not in started:
            started.add(item)
            text = item.marker + text
        lines.append(text)
    return "\n".join(lines).replace("\n", "<br>").replace("|", "\\|")


def format_table(rows: list[list[str]], has_header: bool) -> str:
    width = max(map(len, rows))
    # A parser pads a short row, but drops the cells that exceed the header.
    header, *body = rows if has_header else [[], *rows]
    rows = [header + [""] * (width - len(header)), ["---"] * width, *body]
    return "\n".join([f"| {' | '.join(row)} |" for row in rows])
