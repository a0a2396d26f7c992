"""The Index of an OpenSearch location."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from index_store import models, urls
from index_store.errors import NotFoundError, UsageError
from index_store.index import Index, build_page_info, validate_paging
from index_store.opensearch import dsl
from index_store.opensearch.collector import collect_pages
from index_store.opensearch.documents import compute_url_id
from index_store.opensearch.dsl import Json
from index_store.opensearch.execution import RemoteExecution
from index_store.opensearch.hits import make_remote_hits
from index_store.opensearch.location import parse_location
from index_store.opensearch.pages import RemotePage, match_urls
from index_store.opensearch.reader import RemoteReaderManager
from index_store.opensearch.schema import MAX_RESULT_WINDOW
from index_store.search import spelling
from index_store.search.combination import Search, build_plan
from index_store.search.page_lookup import list_url_candidates
from index_store.search.query import validate_query
from index_store.search.results import Results
from index_store.search.terms import get_all_forms, look_up_term
from index_store.search.url_prefixes import expand_url_prefix
lazy from index_store.markdown.page import PageSource, convert_page, find_anchor

_LISTING_BATCH_SIZE = 250
_MAX_PREFIX_CLAUSES = 900


def _raise_unsupported(feature: str) -> NoReturn:
    raise UsageError(f"{feature} needs an index directory, and this index is in OpenSearch.")


class RemoteIndex(Index):
    is_local = False

    def __init__(self, location: str) -> None:
        self._remote_readers = RemoteReaderManager(parse_location(location))
        self.folder = Path(location)

    def close(self) -> None:
        self._remote_readers.close()

    def __len__(self) -> int:
        """The count at the last request, so that a health check does not wait for the cluster."""
        return self._remote_readers.last_reader.page_count

    def is_empty(self) -> bool:
        return not self._remote_readers.get().page_count

    def require_intact(self) -> None:
        """OpenSearch verifies its own files."""

    def _run_search(
        self,
        search: Search,
        limit: int | None,
        offset: int,
        rank: str | None,
        sort: str,
        started: float,
        excluded: RemotePage | None = None,
    ) -> Results:
        if rank not in (None, *self.ranks()):
            raise UsageError(f"An OpenSearch index has no ranking {rank!r}. Choose bm25.")
        limit = validate_paging(limit, offset, rank, sort)
        reader = self._remote_readers.get()
        # Otherwise every word would seem unknown at first, and its corrections be looked up.
        forms = get_all_forms(search.query)
        reader.lookups.resolve(lambda: [look_up_term(reader, form) for form in forms])
        create_plan = partial(RemoteExecution, reader)
        execution = reader.lookups.resolve(
            lambda: build_plan(create_plan, search, rank, excluded.id if excluded else None)
        )
        start = min(offset, MAX_RESULT_WINDOW)
        count = min(limit, MAX_RESULT_WINDOW - start)
        total, pages = collect_pages(
            execution, count, start if count else 0, sort, excluded.group if excluded else None
        )
        if count < limit and total > max(offset, MAX_RESULT_WINDOW):
            raise UsageError(
                f"OpenSearch returns only the first {MAX_RESULT_WINDOW:,} hits, and offset + limit "
                f"is {offset + limit:,}. Narrow the query."
            )
        hits, took_ms = make_remote_hits(execution, pages), (time.perf_counter() - started) * 1000
        return Results(
            search.query, total, execution.corrected, took_ms, hits, execution.suggestion
        )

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
        started, loaded = time.perf_counter(), self._load_page(page)
        search = Search(" ".join(form for form, _ in loaded.fields.top_words), **filters)
        results = self._run_search(search, limit, offset, rank, sort, started, loaded)
        results.similar_page = loaded.to_summary()
        return results

    def ranks(self) -> tuple[str, ...]:
        return ("bm25",)

    def complete(self, query: str, limit: int = 8) -> list[str]:
        reader, query = self._remote_readers.get(), validate_query(query)
        return reader.lookups.resolve(lambda: spelling.complete_query(reader, query, limit))

    def facets(self) -> dict[str, dict[str, int]]:
        return {name: dict(counts) for name, counts in self._remote_readers.get().facets.items()}

    def pages(self) -> Iterator[models.PageSummary]:
        """Yield the pages in URL order, as several crawls have no common order."""
        return self.pages_with_prefix("")

    def pages_with_prefix(self, prefix: str) -> Iterator[models.PageSummary]:
        reader = self._remote_readers.get()
        prefixes = expand_url_prefix(prefix, reader.facets["site"])
        if len(prefixes) > _MAX_PREFIX_CLAUSES:
            raise UsageError(
                "The index has too many sites to list a path on each. Give a full URL."
            )
        body: Json = {
            "query": dsl.match_any([dsl.match_prefix("url", each) for each in prefixes]),
            "size": _LISTING_BATCH_SIZE,
            "sort": ["url"],
            "track_total_hits": False,
            "_source": ["id", "url", "page.depth", "page.metadata"],
        }
        while hits := reader.search([body])[0]["hits"]["hits"]:
            for url, source in {hit["_source"]["url"]: hit["_source"] for hit in hits}.items():
                title, depth = source["page"]["metadata"][0], source["page"].get("depth")
                yield models.PageSummary(source["id"], url, title, depth)
            body["search_after"] = hits[-1]["sort"]

    def _load_page(self, page: str | int, *, main_content: bool = False) -> RemotePage:
        if isinstance(page, int):
            queries = [dsl.match_term("id", page)] if 0 <= page < 2**63 else []
        else:
            queries = [match_urls([url]) for url in dict.fromkeys(list_url_candidates(page))]
        body = {"size": 1, "sort": ["source"], "_source": True}
        if main_content:
            body["stored_fields"] = ["main_content"]
        for response in self._remote_readers.get().search([body | {"query": q} for q in queries]):
            for hit in response["hits"]["hits"]:
                return RemotePage(hit)
        if isinstance(page, int):
            raise NotFoundError(f"No page has the id {page}. Give its URL.")
        raise NotFoundError(f"{urls.parse_user_url(page)} is not a page of the index.")

    def get_page_version(self, page: str | int) -> str:
        loaded = self._load_page(page)
        return f"{loaded.document_id}-{loaded.fields.metadata.stored_at}"

    def page(self, page: str | int, *, parents: bool = True) -> models.PageInfo:
        loaded = self._load_page(page)
        return build_page_info(
            loaded.to_summary(),
            loaded.fields.metadata,
            loaded.stored_text,
            loaded.stemmer,
            self._remote_readers.get().stop_words,
            parents=list(loaded.fields.parents) if parents else [],
            children=list(loaded.fields.children),
        )

    def get_markdown(self, page: str | int) -> str:
        loaded = self._load_page(page, main_content=True)
        fields = loaded.fields
        source = PageSource(loaded.url, loaded.main_content, loaded.stored_text, fields.template)
        url = urls.parse_user_url(page) if isinstance(page, str) else ""  # may be a hash route
        return convert_page(
            source, find_anchor(page, url if url in loaded.source["aliases"] else loaded.url)
        )

    def parents(self, page_id: int) -> list[models.Link]:
        return [models.Link(compute_url_id(u), u) for u in self._load_page(page_id).fields.parents]

    def children(self, page_id: int) -> list[models.Link]:
        return [models.Link(compute_url_id(u), u) for u in self._load_page(page_id).fields.children]

    def word(self, word: str) -> NoReturn:
        _raise_unsupported("Listing postings")

    def words(self, prefix: str = "") -> NoReturn:
        _raise_unsupported("Listing words")

    def find_stems(self, word: str) -> NoReturn:
        _raise_unsupported("Listing words")

    def word_for(self, stem: str) -> NoReturn:
        _raise_unsupported("Searching by stem")

    def why(self, url: str) -> NoReturn:
        _raise_unsupported("A URL's crawl outcome")

    def broken(self, *, anchors: bool = True) -> NoReturn:
        _raise_unsupported("Listing broken links")

    def status(self) -> NoReturn:
        _raise_unsupported("The crawl status")
