"""Fetching one page of hits, with pinned pages first and each group of versions as one hit."""

from typing import NamedTuple

from index_store.opensearch import dsl
from index_store.opensearch.dsl import Json
from index_store.opensearch.execution import RemoteExecution
from index_store.opensearch.pages import RemotePage
from index_store.search.relations import MIN_PREFERRED_SHARE

MAX_COUNTED_GROUPS = 10_000
"""The total is an estimate if more groups of versions match."""
_MAX_COMPARED_MEMBERS = 100
_TIE_BREAKERS = ["page_id", "id"]


class ScoredPage(NamedTuple):
    page: RemotePage
    score: float
    is_pinned: bool = False


def collect_pages(
    execution: RemoteExecution, limit: int, offset: int, sort: str, excluded_group: int | None
) -> tuple[int, list[ScoredPage]]:
    """Return the hit count, and `limit` hits from `offset`."""
    reader, pinned = execution.reader, execution.pinned_pages
    query = execution.query
    if excluded := [group for _, group in pinned] + [excluded_group] * (excluded_group is not None):
        query = dsl.filter_query(query, dsl.negate_query(dsl.match_terms("group", excluded)))
    pinned_ids = [page_id for page_id, _ in pinned[offset:]]
    body: Json = {
        "query": query,
        "from": max(offset - len(pinned), 0),
        # A pinned hit takes its score from the first of the others.
        "size": max(limit - len(pinned_ids), bool(pinned_ids)),
        "sort": [*([{"date": "desc"}] if sort == "date" else []), "_score", *_TIE_BREAKERS],
        "track_scores": True,
        "track_total_hits": True,
    }
    if reader.collapsible_filter:
        body |= {"collapse": {"field": "group"}, "aggs": _count_groups(reader.collapsible_filter)}
    response, *pinned_responses = reader.search(
        [body]
        + [
            _build_page_request(dsl.filter_query(execution.scoring_query, dsl.match_term("id", n)))
            for n in pinned_ids
        ]
    )
    pages = _parse_pages(response)
    if reader.collapsible_filter and sort != "date":
        pages = _select_preferred_versions(execution, pages)
    for page, score, _ in reversed([*_parse_pages(each) for each in pinned_responses]):
        pages.insert(0, ScoredPage(page, max(score, pages[0].score if pages else 0), True))
    return _parse_total(response) + len(pinned), pages[:limit]


def _build_page_request(query: Json) -> Json:
    return {"query": query, "size": 1}


def _parse_pages(response: Json) -> list[ScoredPage]:
    return [ScoredPage(RemotePage(hit), hit["_score"]) for hit in response["hits"]["hits"]]


def _count_groups(collapsible_filter: Json) -> Json:
    aggregations = {
        "exact": {"terms": {"field": "group", "size": MAX_COUNTED_GROUPS}},
        "estimate": {"cardinality": {"field": "group", "precision_threshold": MAX_COUNTED_GROUPS}},
    }
    return {"groups": {"filter": collapsible_filter, "aggs": aggregations}}


def _parse_total(response: Json) -> int:
    total: int = response["hits"]["total"]["value"]
    if groups := response.get("aggregations", {}).get("groups"):
        count = len(groups["exact"]["buckets"])
        if groups["exact"]["sum_other_doc_count"]:
            count = min(max(groups["estimate"]["value"], count), groups["doc_count"])
        total += count - groups["doc_count"]
    return total


def _select_preferred_versions(
    execution: RemoteExecution, pages: list[ScoredPage]
) -> list[ScoredPage]:
    """Replace each group's best match with its most preferred one, as `RelationRescorer` does."""
    search = execution.reader.search
    grouped = [index for index, (page, *_) in enumerate(pages) if page.source["is_grouped"]]
    bodies = [
        {
            "query": {
                "bool": {
                    "must": execution.query,
                    "filter": dsl.match_term("group", pages[index].page.group),
                    "should": execution.term_queries,
                }
            },
            "size": _MAX_COMPARED_MEMBERS,
            "sort": [{"preference": "desc"}, *_TIE_BREAKERS],
            "track_scores": True,
            "_source": False,
        }
        for index in grouped
    ]
    winners: dict[int, str] = {}
    for index, response in zip(grouped, search(bodies), strict=True):
        members, (best_page, best_score, _) = response["hits"]["hits"], pages[index]
        term_counts = [len(member.get("matched_queries", ())) for member in members]
        for member, term_count in zip(members, term_counts, strict=True):
            if (
                term_count == max(term_counts)
                or member["_score"] >= best_score * MIN_PREFERRED_SHARE
            ):
                if member["_id"] != best_page.document_id:
                    winners[index] = member["_id"]
                break
    requests = [_build_page_request(dsl.match_term("_id", each)) for each in winners.values()]
    for index, response in zip(winners, search(requests), strict=True):
        for page, *_ in _parse_pages(response):
            pages[index] = pages[index]._replace(page=page)
    return pages
