"""Builds the HTML that structured formats are converted to, and extracts a Page from it."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from itertools import count

from crawler.extract.html import parse_html
from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.limits import MAX_PAGE_BYTES
from index_store.catalog.outcomes import Outcome

_HEADING_WITHOUT_ID = re.compile(r"<h([1-6])>")
_EMPTY_CELL = "<td></td>"


class SizeBudget:
    """Limits one file's HTML while it is built, as a few bytes can stand for millions of cells."""

    def __init__(self) -> None:
        self._remaining = MAX_PAGE_BYTES

    def consume(self, size: int) -> None:
        self._remaining -= size
        if self._remaining < 0:
            raise PageRejectedError(
                Outcome.TOO_LARGE, f"it unpacks to more than {MAX_PAGE_BYTES >> 20} MB of content"
            )


def render_heading(level: int, content: str) -> str:
    """`content` is HTML, as in the other functions here that take it."""
    level = min(max(level, 1), 6)
    return f"<h{level}>{content}</h{level}>"


def render_slide(number: int, title: str, content: str) -> str:
    """The first slide's title is the h1, and so the default title of the page."""
    level = 1 if number == 1 and title.strip() else 2
    return render_heading(level, title.strip() or f"Slide {number}") + content


def render_link(url: str, content: str) -> str:
    return f'<a href="{escape(url)}">{content}</a>' if url else content


def render_code(code: str, language: str = "") -> str:
    attribute = f' class="language-{escape(language)}"' if language else ""
    return f"<pre><code{attribute}>{escape(code)}</code></pre>"


def render_table(rows: Iterable[Sequence[str]], budget: SizeBudget) -> str:
    """Each cell is HTML. Empty rows, and empty cells at the end of a row, are omitted."""
    parts = []
    for row in rows:
        budget.consume(len(_EMPTY_CELL) + len(row))
        if any(row):
            end = next(index for index in range(len(row), 0, -1) if row[index - 1])
            budget.consume(sum(map(len, row)) + end * len(_EMPTY_CELL))
            parts.append(f"<tr><td>{'</td><td>'.join(row[:end])}</td></tr>")
    return f"<table>{''.join(parts)}</table>" if parts else ""


def render_blocks(blocks: Iterable[tuple[int, str, str]]) -> str:
    """Join blocks of (list depth, list tag, HTML). Depth 0 is outside any list."""
    parts: list[str] = []
    open_tags: list[str] = []
    for depth, tag, content in (*blocks, (0, "", "")):
        while len(open_tags) > depth or (0 < depth == len(open_tags) and open_tags[-1] != tag):
            parts.append(f"</li></{open_tags.pop()}>")
        if depth > len(open_tags):
            open_tags.append(tag)
            parts.append(f"<{tag}><li>")
        elif depth:
            parts.append("</li><li>")
        parts.append(content)
    return "".join(parts)


def parse_converted(
    content: str,
    source: RawContent,
    *,
    title: str = "",
    description: str = "",
    keywords: str = "",
    language: str = "",
    date: float | None = None,
    adds_heading_ids: bool = True,
) -> Page:
    if adds_heading_ids:
        numbers = count(1)
        content = _HEADING_WITHOUT_ID.sub(
            lambda tag: f'<h{tag[1]} id="section-{next(numbers)}">', content
        )
    head = f"<title>{escape(title)}</title>" if title else ""
    # Each viewer derives its own anchors, so links to fragments can't be checked.
    markup = f"{head}<main>{content}</main>".encode(errors="replace")
    page = parse_html(markup, source, has_all_anchors=False)
    page.is_app_shell = page.is_login_page = False
    page.declared_date = date or page.declared_date
    document = page.document
    document.description = " ".join(description.split()) or document.description
    document.keywords = " ".join(keywords.split()) or document.keywords
    document.language = language or document.language
    return page
