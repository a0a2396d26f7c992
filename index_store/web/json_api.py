"""The JSON endpoints."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from index_store import models
from index_store.api import Index, Results
from index_store.web import schemas
from index_store.web.parameters import Parameters

MAX_LIMIT = 100


class Endpoint(NamedTuple):
    path: str
    handler: Callable[[Index, Parameters], object]
    summary: str
    parameters: str
    """Space-separated parameter names. Required ones end in "!"."""
    response_type: object


def search_pages(index: Index, params: Parameters) -> Results:
    query, paging = params.get_required("q"), params.get_paging(MAX_LIMIT)
    return index.search(
        query,
        *paging,
        partial=params.get_bool("partial"),
        sort=params.get_sort(),
        **params.get_filters(),
    )


def find_similar(index: Index, params: Parameters) -> Results:
    page, paging = params.get_page_reference(), params.get_paging(MAX_LIMIT)
    return index.similar(page, *paging, sort=params.get_sort(), **params.get_filters())


def complete_query(index: Index, params: Parameters) -> schemas.Completions:
    query = params.get_required("q")
    limit = params.get_int("limit", 8, maximum=MAX_LIMIT)
    return schemas.Completions(query, index.complete(query, limit))


def get_suggestions(index: Index, params: Parameters) -> tuple[str, list[str]]:
    result = complete_query(index, params)
    return result.query, result.completions


def get_page(index: Index, params: Parameters) -> models.PageInfo:
    return index.page(params.get_page_reference())


def list_words(index: Index, params: Parameters) -> list[models.WordCount]:
    return _paginate(index.words(params.get_text("prefix")), params)


def get_facets(index: Index, params: Parameters) -> dict[str, dict[str, int]]:
    return index.facets()


def get_health(index: Index, params: Parameters) -> schemas.Health:
    return schemas.Health("ok", len(index))


def get_status(index: Index, params: Parameters) -> models.IndexStatus:
    return index.status()


def diagnose_url(index: Index, params: Parameters) -> models.UrlDiagnosis:
    return index.why(params.get_required("url"))


def list_broken_links(index: Index, params: Parameters) -> list[models.BrokenLink]:
    return _paginate(index.broken(), params)


def _paginate[T](items: Iterable[T], params: Parameters) -> list[T]:
    offset = params.get_int("offset")
    return list(
        islice(items, offset, offset + params.get_int("limit", MAX_LIMIT, maximum=MAX_LIMIT))
    )


_RESULT_PARAMETERS = "limit offset rank sort full explain site path lang type within all_of any_of"
_SEARCH_PARAMETERS = f"q! {_RESULT_PARAMETERS} partial log"
PUBLIC_ENDPOINTS = [
    Endpoint("/api/search", search_pages, "Search", _SEARCH_PARAMETERS, models.ResultsJson),
    Endpoint(
        "/api/similar",
        find_similar,
        "Similar pages",
        f"url id {_RESULT_PARAMETERS}",
        models.ResultsJson,
    ),
    Endpoint(
        "/api/complete", complete_query, "Complete the last word", "q! limit", schemas.Completions
    ),
    Endpoint(
        "/api/suggest", get_suggestions, "Completions for OpenSearch", "q!", tuple[str, list[str]]
    ),
    Endpoint("/api/page", get_page, "A page's details", "url id", models.PageInfo),
    Endpoint("/api/words", list_words, "The stems", "prefix limit offset", list[models.WordCount]),
    Endpoint("/api/facets", get_facets, "The filters' values", "", dict[str, dict[str, int]]),
    Endpoint("/health", get_health, "Health check", "", schemas.Health),
]
STATUS_ENDPOINTS = [
    Endpoint("/api/status", get_status, "The index and its crawl", "", models.IndexStatus),
    Endpoint("/api/why", diagnose_url, "A URL's crawl outcome", "url!", models.UrlDiagnosis),
    Endpoint(
        "/api/broken", list_broken_links, "Broken links", "limit offset", list[models.BrokenLink]
    ),
]
