"""The status page."""

from itertools import islice

from index_store.api import Index
from index_store.web.pages import TemplateResult, View
from index_store.web.parameters import Parameters

BROKEN_LINKS_PER_PAGE = 20
MAX_INLINE_SOURCES = 50


def show_status(index: Index, params: Parameters) -> TemplateResult:
    offset, url = params.get_int("offset"), params.get_text("url").strip()
    broken = list(islice(index.broken(anchors=False), offset, offset + BROKEN_LINKS_PER_PAGE + 1))
    values = {
        "status": index.status(),
        "url": url,
        "diagnosis": index.why(url) if url else None,
        "max_sources": MAX_INLINE_SOURCES,
        "offset": offset,
        "page_size": BROKEN_LINKS_PER_PAGE,
        "broken": broken[:BROKEN_LINKS_PER_PAGE],
        "has_more": len(broken) > BROKEN_LINKS_PER_PAGE,
    }
    return TemplateResult("status.html", values)


STATUS_VIEWS: dict[str, View] = {"/status": show_status}
