"""Builders for OpenSearch's query DSL. Text is only ever a JSON value, never query syntax."""

from collections.abc import Iterable, Sequence
from typing import Any

type Json = dict[str, Any]

IS_PAGE: Json = {"exists": {"field": "stemmer"}}
MATCH_NONE: Json = {"match_none": {}}


def match_term(field: str, value: object, boost: float = 1.0) -> Json:
    return {"term": {field: {"value": value, "boost": boost}}}


def match_terms(field: str, values: Iterable[object]) -> Json:
    return {"terms": {field: list(values)}}


def match_prefix(field: str, prefix: str) -> Json:
    return {"prefix": {field: {"value": prefix}}}


def match_phrase(field: str, terms: Sequence[str], boost: float = 1.0, slop: int = 0) -> Json:
    return {"match_phrase": {field: {"query": " ".join(terms), "boost": boost, "slop": slop}}}


def match_any(queries: Sequence[Json]) -> Json:
    """The score is the sum of the scores of `queries`."""
    if len(queries) > 1:
        return {"bool": {"should": queries}}
    return queries[0] if queries else MATCH_NONE


def match_best(queries: Sequence[Json]) -> Json:
    """The score is the highest of the scores of `queries`."""
    return {"dis_max": {"queries": queries}} if len(queries) > 1 else match_any(queries)


def match_all_of(queries: Sequence[Json]) -> Json:
    return {"bool": {"filter": queries}}


def negate_query(query: Json) -> Json:
    return {"bool": {"must_not": query}}


def filter_query(query: Json, *filters: Json) -> Json:
    return {"bool": {"must": query, "filter": filters}}


def score_constant(query: Json, score: float) -> Json:
    return {"constant_score": {"filter": query, "boost": score}}


def escape_regexp(text: str) -> str:
    """Return a Lucene regular expression that matches only `text`."""
    return "".join(c if c.isalnum() else f"\\{c}" for c in text)
