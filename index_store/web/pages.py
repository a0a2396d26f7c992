"""The HTML views. The scripts fetch these same pages, so the UI works without JavaScript."""

import heapq
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from index_store.api import Index, Results, Search
from index_store.errors import UsageError
from index_store.search.query import FILTERS
from index_store.segments.segment import LARGE_INDEX_PAGES
from index_store.web.options import Options
from index_store.web.parameters import MAX_WITHIN, Parameters

MAX_HITS = 50
MAX_SELECTED_STEMS = 100
TERMS_PER_PAGE = 120
_MAX_COMPLETIONS = 6
_FILTER_LABELS = {"site": "Site", "path": "Path", "lang": "Language", "type": "Type"}


class TemplateResult(NamedTuple):
    template: str
    values: dict[str, Any]


class Redirect(NamedTuple):
    path: str


type View = Callable[[Index, Parameters], TemplateResult | Redirect]


class FilterChip(NamedTuple):
    label: str
    removal_url: str


def show_search(index: Index, params: Parameters, *, is_simple: bool = False) -> TemplateResult:
    query, filters = params.get_text("q"), params.get_filters()
    params.get_int("limit", minimum=1, maximum=MAX_HITS)
    limit, offset, rank = paging = params.get_paging(MAX_HITS)
    sort, ranks, is_partial = params.get_sort(), index.ranks(), params.get_bool("partial")
    completions: list[str] = []
    results: Results | None = None
    if not query.strip() and not is_simple and (url := params.get_text("similar")):
        results = index.similar(url, *paging, sort=sort, **filters)
    elif query.strip() or filters["any_of"]:
        search = partial(index.search, query, *paging, sort=sort, **filters)
        results = search(partial=is_partial)
        if is_partial or results.corrected or results.suggestion or not results.total:
            completions = index.complete(query, _MAX_COMPLETIONS)
        if completions and not is_partial:
            # The last word has completions, so treat it as a prefix, not as a misspelling.
            results, is_partial = search(partial=True), True
    values = {
        "query": query,
        "results": results,
        "similar_page": None if results is None else results.similar_page,
        "is_partial": is_partial,
        "filter_chips": _list_filter_chips(params),
        "within_texts": params.get_list("within", MAX_WITHIN),
        "completions": [text for text in completions if text.lower() != query.lower()],
        "limit": limit,
        "offset": offset,
        "rank": rank or ranks[0],
        "ranks": ranks,
        "sort": sort,
        "filters": filters,
        "facets": index.facets(),
        "page_count": len(index),
    }
    return TemplateResult("search.html", values)


def _list_filter_chips(params: Parameters) -> list[FilterChip]:
    chips = []

    def add_chip(label: str, name: str, remaining: object = "") -> None:
        chips.append(FilterChip(label, params.build_query_string(offset="", **{name: remaining})))

    for name, label in _FILTER_LABELS.items():
        if value := params.get_text(name):
            add_chip(f"{label}: {value}", name)
    within = params.get_list("within", MAX_WITHIN)
    for text in within:
        add_chip(f"Within: {text}", "within", [other for other in within if other != text])
    for name, label in (("all_of", "Within"), ("any_of", "Any of")):
        if searches := params.get_searches(name):
            add_chip(f"{label}: {', '.join(map(_describe_search, searches))}", name)
    if params.get_text("rank") == "vsm":
        add_chip("Vector space ranking", "rank")
    if params.get_sort() == "date":
        add_chip("Newest first", "sort")
    return chips


def _describe_search(search: str | Search) -> str:
    if isinstance(search, str):
        return search
    parts = [search.query, " or ".join(map(_describe_search, search.any_of))]
    parts += [f"{name}:{value}" for name in FILTERS if (value := getattr(search, name))]
    parts += [f"within {_describe_search(each)}" for each in search.within]
    return " ".join(filter(None, parts))


def show_page(index: Index, params: Parameters) -> TemplateResult:
    return TemplateResult("page.html", {"page": index.page(params.get_page_reference())})


def show_keywords(index: Index, params: Parameters) -> TemplateResult:
    prefix = params.get_text("letter") or params.get_text("prefix").strip()
    offset = params.get_int("offset")
    # Sorting by frequency scans all terms, so it is not the default for a large index.
    orders = ("common", "alphabet") if len(index) <= LARGE_INDEX_PAGES else ("alphabet", "common")
    order = params.get_choice("order", orders)
    end = offset + TERMS_PER_PAGE + 1
    # A whole word also selects its stem, which it may not be a prefix of.
    own_stems = [
        entry
        for stem in index.find_stems(prefix)
        for entry in islice(index.words(stem), 1)
        if entry.word == stem
    ]
    words = chain(own_stems, (entry for entry in index.words(prefix) if entry not in own_stems))
    ordered = heapq.nlargest(end, words, attrgetter("pages")) if order == "common" else words
    stems = list(islice(ordered, offset, end))
    values = {
        "prefix": prefix,
        "order": order,
        "offset": offset,
        "page_size": TERMS_PER_PAGE,
        "stems": stems[:TERMS_PER_PAGE],
        "has_more": len(stems) > TERMS_PER_PAGE,
        "selected_stems": params.get_list("stem", MAX_SELECTED_STEMS),
    }
    return TemplateResult("keywords.html", values)


def search_stems(index: Index, params: Parameters) -> Redirect:
    stems = params.get_list("stem", MAX_SELECTED_STEMS)
    if not stems:
        raise UsageError("No keyword is selected. Go back and select at least one.")
    query = " ".join(map(index.word_for, stems))
    return Redirect(
        "/" + params.build_query_string(q=query, rank="vsm", stem="", prefix="", order="")
    )


def show_history(index: Index, params: Parameters) -> TemplateResult:
    return TemplateResult("history.html", {})


def list_views(options: Options) -> dict[str, View]:
    """Return the public views by path."""
    if options.is_simple:
        return {"/": partial(show_search, is_simple=True)}
    return {
        "/": show_search,
        "/page": show_page,
        "/keywords": show_keywords,
        "/keywords/search": search_stems,
        "/history": show_history,
    }
