"""The three tools. Their docstrings and parameter descriptions are written for the model."""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult
from pydantic import Field

from index_store.api import Hit, Index
from index_store.errors import NotFoundError
from index_store.mcp.replies import PageLink, PageListReply, PageReply, SearchHit, SearchReply
from index_store.utils.formatting import format_count
from index_store.utils.text_breaks import find_chunk_end

MAX_HITS = 20
MAX_PAGE_CHARS = 80_000
MAX_LISTED_PAGES = 500
MAX_LIST_OFFSET = 100_000
_MAX_NAMED_SITES = 10
_MAX_TITLE_CHARS = 200
_CACHED_PAGE_COUNT = 16


def describe_sites(index: Index) -> str:
    counts = index.facets()["site"]
    names = [
        f"{site or 'local files'} ({format_count(count, 'page')})"
        for site, count in islice(counts.items(), _MAX_NAMED_SITES)
    ]
    if len(counts) > len(names):
        names.append(format_count(len(counts) - len(names), "more site"))
    return f"The index holds {', '.join(names)}." if names else ""


class Tools:
    def __init__(self, get_index: Callable[[], Index]) -> None:
        self._open_index = get_index
        # `version` is part of the key, so a refresh invalidates the entry.
        self._get_markdown: Callable[[str, str], str] = lru_cache(_CACHED_PAGE_COUNT)(
            lambda url, version: get_index().get_markdown(url)
        )

    def search(
        self,
        query: Annotated[str, Field(description="Keywords, an identifier or a question.")],
        limit: Annotated[int, Field(ge=1, le=MAX_HITS, description="The number of hits.")] = 5,
        site: Annotated[str | None, Field(description="Only this host.")] = None,
        path: Annotated[
            str | None, Field(description="Only URL paths with this prefix, such as /library/.")
        ] = None,
    ) -> Annotated[CallToolResult, SearchReply]:
        """Search the indexed sites. Each hit has a page's best passage, which is often enough to
        answer from, and the URL of its section, to cite or to pass to read_page. Use "quotes" for
        an exact phrase and -word to exclude a word. If the hits miss, retry with the terms that
        the site itself would use.
        """
        index = self._get_index()
        if not query.strip():
            raise ToolError("query is empty. Give keywords, or call list_pages to browse.")
        results = index.search(query, limit, site=site, path=path)
        note = None
        if results.corrected:
            note = f"The query was respelled. These hits are for: {results.corrected}"
        elif results.suggestion:
            note = f"If the query is misspelled, try: {results.suggestion}"
        elif not results:
            filters = ", or omit site and path" if site or path else ""
            note = f"Try fewer or other words{filters}. {_describe_coverage(index)}"
        hits = [_convert_hit(hit) for hit in results]
        return SearchReply(total=results.total, hits=hits, note=note).to_tool_result()

    def read_page(
        self,
        url: Annotated[str, Field(description="A URL from search, list_pages or a page's link.")],
        offset: Annotated[int, Field(ge=0, description="The previous reply's next_offset.")] = 0,
        max_chars: Annotated[
            int, Field(ge=1, description=f"The reply's length, capped at {MAX_PAGE_CHARS}.")
        ] = 20_000,
    ) -> Annotated[CallToolResult, PageReply]:
        """Read an indexed page as Markdown. A URL with a #fragment gives only that section; omit
        the fragment for the whole page. A long page comes in parts, each of which gives the
        offset of the next. It reads the stored copy, and can't fetch other URLs.
        """
        index = self._get_index()
        try:
            version = index.get_page_version(url)
        except NotFoundError:
            raise ToolError(
                "url is not a page of the index, and this server fetches nothing. "
                f"Find the page with search or list_pages. {_describe_coverage(index)}"
            ) from None
        try:
            markdown = self._get_markdown(url, version)
        except NotFoundError:
            raise ToolError(
                "The page has no section with that #fragment. Omit it to read the whole page."
            ) from None
        total_chars = len(markdown)
        if offset and offset >= total_chars:
            raise ToolError(
                f"offset ({offset}) is past the end of the text, which has {total_chars} "
                "characters. Start again with offset=0."
            )
        end = find_chunk_end(markdown, offset, min(max_chars, MAX_PAGE_CHARS))
        reply = PageReply(url=url, markdown=markdown[offset:end], total_chars=total_chars)
        if end < total_chars:
            reply.next_offset = end
            reply.note = (
                f"Characters {offset} to {end} of {total_chars}. "
                f"To continue, call read_page with the same url and offset={end}."
            )
        elif not markdown:
            reply.note = "The page has no text."
        return reply.to_tool_result()

    def list_pages(
        self,
        prefix: Annotated[
            str, Field(description="The start of a URL, or of a path such as /library/.")
        ] = "",
        limit: Annotated[
            int, Field(ge=1, le=MAX_LISTED_PAGES, description="The number of pages.")
        ] = 50,
        offset: Annotated[int, Field(ge=0, description="The previous reply's next_offset.")] = 0,
    ) -> Annotated[CallToolResult, PageListReply]:
        """List the URLs and titles of indexed pages, sorted by URL. Use it to see how a site is
        organized or what a directory contains. To find a topic, use search.
        """
        index = self._get_index()
        if offset > MAX_LIST_OFFSET:
            raise ToolError(f"offset ({offset}) exceeds {MAX_LIST_OFFSET}. Give a longer prefix.")
        pages = list(islice(index.pages_with_prefix(prefix), offset, offset + limit + 1))
        reply = PageListReply(
            pages=[PageLink(url=p.url, title=p.title[:_MAX_TITLE_CHARS]) for p in pages[:limit]]
        )
        if len(pages) > limit:
            reply.next_offset = offset + limit
            reply.note = (
                f"To continue, call list_pages with the same prefix and offset={offset + limit}."
            )
        elif not pages:
            remedy = "a smaller offset" if offset else "a shorter prefix"
            reply.note = f"No pages. Try {remedy}. {_describe_coverage(index)}"
        return reply.to_tool_result()

    def _get_index(self) -> Index:
        try:
            index = self._open_index()
        except NotFoundError as error:
            raise ToolError(f"Tell the user: {error} Then retry; no restart is needed.") from None
        if index.is_empty():
            command = "crawl URL" if index.is_local else "sync"
            remedy = _describe_crawl(index) or f"Ask the user to run `sitesift {command}`."
            raise ToolError(f"The index has no pages yet. {remedy}")
        return index


def _convert_hit(hit: Hit) -> SearchHit:
    section = hit.section
    return SearchHit(
        url=section.url if section else hit.url,
        title=hit.short_title[:_MAX_TITLE_CHARS],
        section=section.title[:_MAX_TITLE_CHARS] if section else None,
        passage=hit.passage,
    )


def _describe_crawl(index: Index) -> str:
    if not index.is_local:
        return ""
    status = index.status()
    if status.running:
        return "A crawl is running, so more pages may appear: retry in a few seconds."
    return status.advice and f"It is incomplete. Tell the user: {status.advice}"


def _describe_coverage(index: Index) -> str:
    return f"{describe_sites(index)} {_describe_crawl(index)}".strip()
