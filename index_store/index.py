"""The class that `open_index` returns."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from index_store import models
from index_store.analysis.folding import fold_accents
from index_store.analysis.frequencies import count_page_words
from index_store.analysis.stemming import get_analyzer, select_stemmer
from index_store.catalog.outcomes import Outcome
from index_store.catalog.reader import CatalogReader
from index_store.catalog.records import DocumentMetadata
from index_store.document import StoredText
from index_store.errors import UsageError
from index_store.search import spelling
from index_store.search.combination import Search, build_execution
from index_store.search.page_lookup import find_record, load_page
from index_store.search.query import validate_query
from index_store.search.reader_manager import ReaderManager
from index_store.search.results import Results, make_hits
from index_store.search.searcher import QueryExecution, list_ranks, validate_sort
from index_store.search.terms import get_primary_forms, get_trailing_prefix
from index_store.segments import multi_terms
from index_store.utils.formatting import format_iso_time
lazy from index_store.diagnostics import diagnose_url, get_status, iter_broken_links
lazy from index_store.markdown.page import PageSource, convert_page, find_anchor
lazy from index_store.search.combined_reader import CombinedReaderManager
lazy from index_store.search.url_prefixes import iter_pages_with_prefix

_OUTCOME_PRIORITIES: dict[str, int] = {
    Outcome.INDEXED: 1,
    Outcome.OUT_OF_SCOPE: -1,
    Outcome.UNKNOWN: -2,
}
"""Which index answers `why`, where several have met the URL."""


def get_default_limit(rank: str | None) -> int:
    return 50 if rank == "vsm" else 10


class Index:
    """A thread-safe reader that sees new commits automatically."""

    is_local = True
    """Whether it has a catalog, which listing words and inspecting the crawl require."""

    def __init__(self, folder: Path, *others: Path) -> None:
        self.folder = folder
        self._readers = (
            CombinedReaderManager([folder, *others]) if others else ReaderManager(folder)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._readers.close()

    def __len__(self) -> int:
        return self._readers.get().page_count

    def is_empty(self) -> bool:
        return not len(self)

    def require_intact(self) -> None:
        """Raise DamagedIndexError if a segment's checksum is wrong. This reads every segment."""
        for member in self._readers.get().members:
            for segment in member.segments:
                segment.require_intact()

    # Searching

    def search(
        self,
        query: str,
        limit: int | None = None,
        offset: int = 0,
        rank: str | None = None,
        *,
        site: str | None = None,
        path: str | None = None,
        lang: str | None = None,
        type: str | None = None,
        within: Sequence[str | Search] = (),
        any_of: Sequence[str | Search] = (),
        partial: bool = False,
        sort: str = "relevance",
    ) -> Results:
        """Search. `partial` makes the last word a prefix.

        Hits must also match each of `within`, and one of `any_of`, which rank them if `query` is
        empty.
        """
        started = time.perf_counter()
        query = validate_query(query)
        search = Search(query, site, path, lang, type, within, any_of, partial)
        return self._run_search(search, limit, offset, rank, sort, started)

    def _run_search(
        self,
        search: Search,
        limit: int | None,
        offset: int,
        rank: str | None,
        sort: str,
        started: float,
    ) -> Results:
        execution = build_execution(self._readers.get(), search, rank)
        return _collect_results(execution, search.query, limit, offset, rank, sort, started)

    def similar(
        self,
        page: str | int,
        limit: int | None = None,
        offset: int = 0,
        rank: str | None = None,
        *,
        sort: str = "relevance",
        **filters: Any,
    ) -> Results:
        """Search for the five most frequent stems of `page`, excluding that page.

        `filters` are those of `search`.
        """
        started = time.perf_counter()
        reader = self._readers.get()
        member, record, _, metadata, _ = load_page(reader, page)
        page_id = reader.combine_id(member, record.id)
        query = " ".join(
            form
            for segment_ord, docnum in reader.find_page(page_id)
            for form, _ in reader.get_top_words(reader.segments[segment_ord], docnum)
        )
        execution = build_execution(reader, Search(query, **filters), rank, page_id)
        results = _collect_results(execution, query, limit, offset, rank, sort, started)
        results.similar_page = models.PageSummary(page_id, record.url, metadata.title, record.depth)
        return results

    def ranks(self) -> tuple[str, ...]:
        """Return the values of `rank` that this index supports, the default first."""
        return list_ranks(self._readers.get())

    def complete(self, query: str, limit: int = 8) -> list[str]:
        """Return `query` with its last word completed, the most likely completion first."""
        return spelling.complete_query(self._readers.get(), validate_query(query), limit)

    def facets(self) -> dict[str, dict[str, int]]:
        """Return the page count of each value of the site, lang and type filters."""
        segments = self._readers.get().segments
        return {
            name: multi_terms.count_facet_values(segments, name)
            for name in ("site", "lang", "type")
        }

    # Pages and words

    def pages(self) -> Iterator[models.PageSummary]:
        """Yield the searchable pages in crawl order."""
        reader = self._readers.get()
        return (*reader.summarize_pages(m, m.catalog.list_pages()) for m in reader.members)

    def pages_with_prefix(self, prefix: str) -> Iterator[models.PageSummary]:
        """Yield the searchable pages whose URL or path starts with `prefix`, in URL order."""
        return iter_pages_with_prefix(self._readers.get(), prefix)

    def get_page_version(self, page: str | int) -> str:
        """Return an opaque cache key that changes whenever the page's stored content does."""
        _, record, document_id, metadata, _ = load_page(self._readers.get(), page)
        return f"{record.id}-{document_id}-{metadata.stored_at}"

    def page(self, page: str | int, *, parents: bool = True) -> models.PageInfo:
        """Look up a page by URL or id.

        `parents=False` skips the inlink query, which can be slow.
        """
        reader = self._readers.get()
        member, record, _, metadata, text = load_page(reader, page)
        return build_page_info(
            models.PageSummary(
                reader.combine_id(member, record.id), record.url, metadata.title, record.depth
            ),
            metadata,
            text,
            select_stemmer(metadata.language, member.settings.stemmer),
            reader.stop_words,
            parents=[url for _, url in member.catalog.get_inlinks(record.id)] if parents else [],
            children=[url for _, url in member.catalog.get_outlinks(record.id)],
        )

    def get_markdown(self, page: str | int) -> str:
        """Return a page as Markdown, or for a URL with a fragment, that section."""
        member, record, document_id, _, text = load_page(self._readers.get(), page)
        main_content = member.catalog.get_main_content(document_id)
        source = PageSource(record.url, main_content, text, member.get_template(record.url))
        alias = find_record(member, page) if isinstance(page, str) else None  # may be a hash route
        return convert_page(source, find_anchor(page, (alias or record).url))

    def parents(self, page_id: int) -> list[models.Link]:
        return self._list_links(CatalogReader.get_inlinks, page_id)

    def children(self, page_id: int) -> list[models.Link]:
        return self._list_links(CatalogReader.get_outlinks, page_id)

    def _list_links(
        self, get_links: Callable[[CatalogReader, int], list[tuple[int, str]]], page_id: int
    ) -> list[models.Link]:
        reader = self._readers.get()
        member, member_id = reader.locate(page_id)
        links = get_links(member.catalog, member_id)
        return [models.Link(reader.combine_id(member, url_id), url) for url_id, url in links]

    def word(self, word: str) -> Iterator[models.Posting]:
        """Yield a posting for each page that contains the stem of `word`, which may be a stem."""
        form = get_trailing_prefix(word)
        if (
            len(word.split()) != 1
            or not form
            or any(part not in form for part in get_primary_forms(word))
        ):
            raise UsageError(f"{word!r} is not one word. For several, use: sitesift search")
        for url, body, title in multi_terms.iter_postings(self._readers.get().segments, form):
            yield models.Posting(url, len(body), body, len(title), title)

    def words(self, prefix: str = "") -> Iterator[models.WordCount]:
        """Yield the stems that start with `prefix`, sorted, without stop words."""
        reader = self._readers.get()
        start = fold_accents(prefix.casefold()).encode(errors="replace")
        terms = multi_terms.iter_terms(reader.segments, reader.stop_words, start)
        return (models.WordCount(*pair) for pair in terms)

    def find_stems(self, word: str) -> list[str]:
        """Return the indexed stems of `word`: at most one for each stemmer in the index."""
        form = get_trailing_prefix(word)
        return sorted(
            {
                segment.terms[term_ord].decode()
                for segment in self._readers.get().segments
                if form and (term_ord := segment.find_term_ord(form)) >= 0
            }
        )

    def word_for(self, stem: str) -> str:
        """Return a query word that matches `stem`, as stemming is not idempotent."""
        return multi_terms.find_surface_form(self._readers.get().segments, stem)

    # The crawl

    def why(self, url: str) -> models.UrlDiagnosis:
        diagnoses = [diagnose_url(member, url) for member in self._readers.get().members]
        return max(diagnoses, key=lambda d: _OUTCOME_PRIORITIES.get(d.outcome, 0))

    def broken(self, *, anchors: bool = True) -> Iterator[models.BrokenLink]:
        """Links that fail, and what else the last crawl could not read, such as a local file.

        Links to missing anchors come last. `anchors=False` skips them, as they take a full scan.
        """
        return (*iter_broken_links(member, anchors) for member in self._readers.get().members)

    def status(self) -> models.IndexStatus:
        return get_status(self._readers.get())


def build_page_info(
    page: models.PageSummary,
    metadata: DocumentMetadata,
    text: StoredText,
    stemmer: str,
    stop_words: frozenset[str],
    *,
    parents: list[str],
    children: list[str],
) -> models.PageInfo:
    analyzer = get_analyzer(stemmer)
    words = count_page_words(text, analyzer, stop_words)
    return models.PageInfo(
        id=page.id,
        url=page.url,
        title=page.title,
        description=text.description.decode(),
        meta_keywords=text.keywords.decode(),
        content_type=metadata.content_type,
        language=metadata.language or None,
        size=metadata.size,
        last_modified=format_iso_time(metadata.last_modified),
        indexed_at=format_iso_time(metadata.stored_at),
        depth=page.depth,
        parents=parents,
        children=children,
        words={analyzer.get_term(form).decode(): count for form, count in words},
    )


def validate_paging(limit: int | None, offset: int, rank: str | None, sort: str) -> int:
    """Return `limit`, or its default."""
    limit = get_default_limit(rank) if limit is None else limit
    if limit < 0 or offset < 0:
        raise UsageError(
            f"limit ({limit}) and offset ({offset}) can't be negative. Give 0 or more."
        )
    validate_sort(sort)
    return limit


def _collect_results(
    execution: QueryExecution,
    query: str,
    limit: int | None,
    offset: int,
    rank: str | None,
    sort: str,
    started: float,
) -> Results:
    limit = validate_paging(limit, offset, rank, sort)
    total, top_docs = execution.collect_top_docs(
        min(offset + limit, execution.reader.page_count), sort
    )
    hits = make_hits(execution, top_docs[offset:])
    took_ms = (time.perf_counter() - started) * 1000
    return Results(query, total, execution.corrected, took_ms, hits, execution.suggestion)
