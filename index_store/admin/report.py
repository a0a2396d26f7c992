"""The text of spider_result.txt."""

from collections.abc import Iterator
from itertools import islice

from index_store.analysis.frequencies import is_keyword
from index_store.api import Index
from index_store.errors import NotFoundError

SEPARATOR = "-" * 40


def iter_report_lines(index: Index, keywords: int = 10, links: int = 10) -> Iterator[str]:
    """Yield each page's title, URL, date and size, stems and child links, in crawl order."""
    for summary in index.pages():
        try:
            page = index.page(summary.id, parents=False)
        except NotFoundError:  # a running crawl has just removed it
            continue
        yield page.title or page.url
        yield page.url
        yield f"{page.last_modified}, {page.size}"
        stems = islice(filter(is_keyword, page.words), keywords or None)
        yield "; ".join(f"{stem} {page.words[stem]}" for stem in stems)
        yield from page.children[: links or None]
        yield SEPARATOR
