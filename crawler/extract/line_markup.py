"""Converts a line-oriented markup language, such as AsciiDoc or Org, to HTML."""

import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from html import escape

from crawler.extract import conversion
from crawler.extract.page import Page, RawContent
from crawler.extract.text import decode_text


class LineConverter(ABC):
    """Handles paragraphs, lists and inline markup. A subclass gives the syntax and other blocks."""

    list_item: re.Pattern[str]
    """Has the groups `marker`, `ordinal` and `text`."""
    inline: re.Pattern[str]
    """Has the groups `url`, `label`, `code`, `strong` and `em`."""

    def __init__(self, source: RawContent) -> None:
        self._source = source
        self._lines = deque(line.rstrip() for line in decode_text(source).split("\n"))
        self._metadata: dict[str, str] = {}
        self._budget = conversion.SizeBudget()

    @abstractmethod
    def _read_block(self, line: str) -> str | None:
        """Return the HTML of the block that `line` starts, or None if `line` is running text."""

    @abstractmethod
    def _get_list_depth(self, marker: str) -> int: ...

    def extract_page(self) -> Page:
        content = conversion.render_blocks(self._iter_blocks())
        get_field = self._metadata.get
        return conversion.parse_converted(
            content,
            self._source,
            title=get_field("title", ""),
            description=get_field("description", ""),
            keywords=" ".join(get_field(name, "") for name in ("keywords", "tags", "filetags")),
            language=get_field("lang") or get_field("language", ""),
        )

    def _iter_blocks(self) -> Iterator[tuple[int, str, str]]:
        depth, tag = 0, ""
        pending: list[str] = []
        while self._lines or pending:
            line = self._lines.popleft() if self._lines else ""
            block = self._read_block(line) if line else ""
            item = self.list_item.fullmatch(line) if block is None else None
            if pending and (block is not None or item):
                content = self._render_inline(" ".join(pending))
                yield depth, tag, content if depth else f"<p>{content}</p>"
                depth, pending = 0, []
            if item:
                depth, tag = self._get_list_depth(item["marker"]), "ol" if item["ordinal"] else "ul"
                pending.append(item["text"])
            elif block is None:
                pending.append(line)
            elif block:
                yield 0, "", block

    def _read_until(self, is_end: Callable[[str], bool]) -> str:
        """Consume lines through the closing delimiter, and return those before it."""
        lines = []
        while self._lines and not is_end(line := self._lines.popleft()):
            lines.append(line)
        return "\n".join(lines)

    def _render_table(self, rows: list[list[str]]) -> str:
        cells = ([self._render_inline(cell.strip()) for cell in row] for row in rows)
        return conversion.render_table(cells, self._budget)

    def _render_inline(self, text: str) -> str:
        parts, offset = [], 0
        for match in self.inline.finditer(text):
            parts.append(escape(text[offset : match.start()]))
            offset = match.end()
            if url := match["url"]:
                parts.append(self._render_link(url, match["label"] or url))
            else:
                tag = match.lastgroup or ""
                content = escape(match[tag]) if tag == "code" else self._render_inline(match[tag])
                parts.append(f"<{tag}>{content}</{tag}>")
        return "".join(parts) + escape(text[offset:])

    @abstractmethod
    def _render_link(self, target: str, label: str) -> str: ...
