"""Combining searches as parsed trees. Joined texts would parse differently."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from index_store.errors import UsageError
from index_store.search.query import FILTERS, FilterQuery, OrQuery, QueryNode, validate_query
from index_store.search.query_plan import QueryPlan
from index_store.search.reader_manager import IndexReader
from index_store.search.searcher import QueryExecution

MAX_COMBINED_SEARCHES = 64


class Search(msgspec.Struct, frozen=True, omit_defaults=True):
    """A query with its filters, for `within` and `any_of`. They mean what they do in `search`."""

    query: str = ""
    site: str | None = None
    path: str | None = None
    lang: str | None = None
    type: str | None = None
    within: Sequence[str | Search] = ()
    any_of: Sequence[str | Search] = ()
    partial: bool = False


def build_execution(
    reader: IndexReader, search: Search, rank: str | None, excluded_page_id: int | None = None
) -> QueryExecution:
    return build_plan(partial(QueryExecution, reader), search, rank, excluded_page_id)


def build_plan[P: QueryPlan[Any]](
    create_plan: Callable[..., P],
    search: Search,
    rank: str | None,
    excluded_page_id: int | None = None,
) -> P:
    """`create_plan` takes the arguments of QueryExecution that follow `reader`."""
    filters: list[QueryNode] = [
        FilterQuery(name, value) for name in FILTERS if (value := getattr(search, name))
    ]
    alternatives: list[P] = []
    if search.within or search.any_of:
        if (count := _count_searches(search)) > MAX_COMBINED_SEARCHES:
            raise UsageError(
                f"It combines {count} searches, and the limit is {MAX_COMBINED_SEARCHES}. "
                "Combine fewer."
            )
        filter_rank = "bm25" if rank == "vsm" else rank  # they match the same pages
        for earlier in _list_searches(search.within):
            filters.append(build_plan(create_plan, earlier, filter_rank).to_filter_query())
        alternatives = [
            build_plan(create_plan, earlier, filter_rank)
            for earlier in _list_searches(search.any_of)
        ]
    if alternatives:
        filters.append(OrQuery(tuple(each.to_filter_query() for each in alternatives)))
    return create_plan(
        validate_query(search.query),
        rank,
        filters,
        partial=search.partial,
        excluded_page_id=excluded_page_id,
        fallback_texts=[*each.scoring_texts for each in alternatives],
    )


def _list_searches(searches: Sequence[str | Search]) -> list[Search]:
    searches = [searches] if isinstance(searches, str | Search) else searches
    return [Search(each) if isinstance(each, str) else each for each in searches]


def _count_searches(search: Search) -> int:
    parts = _list_searches(search.within) + _list_searches(search.any_of)
    return len(parts) + sum(map(_count_searches, parts))
