"""Listing pages by URL prefix, as range scans of the catalog's URL index."""

import heapq
from collections.abc import Collection, Iterator
from operator import attrgetter

from index_store import urls
from index_store.models import PageSummary
from index_store.search.reader_manager import IndexReader
from index_store.segments.multi_terms import count_facet_values


def iter_pages_with_prefix(reader: IndexReader, prefix: str) -> Iterator[PageSummary]:
    url_prefixes = expand_url_prefix(prefix, count_facet_values(reader.segments, "site"))

    def iter_member_pages(member: IndexReader) -> Iterator[PageSummary]:
        rows = (*member.catalog.iter_pages_with_prefix(each) for each in url_prefixes)
        return reader.summarize_pages(member, rows)

    return heapq.merge(*map(iter_member_pages, reader.members), key=attrgetter("url"))


def expand_url_prefix(prefix: str, sites: Collection[str]) -> list[str]:
    """Return the sorted URL prefixes for a URL, a host and path, or a path on any of `sites`."""
    prefix = prefix.strip().rstrip("*")
    if prefix in ("", "/"):
        return [""]
    if prefix.lower().startswith(("http://", "https://", "file://")):
        return [urls.parse_user_url(prefix)]
    host, _, path = prefix.partition("/")
    if host and host.lower() in sites:
        sites = [host.lower()]
    else:
        path = prefix.removeprefix("/")
    path = urls.get_path_and_query(urls.parse_user_url(f"http://localhost/{path}"))
    return sorted(
        f"{scheme}://{site}{path}" for site in sites for scheme in ("file", "http", "https")
    )
