"""Sending searches to OpenSearch, and the Vocabulary of an index there."""

import re
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from index_store.errors import NotFoundError, UsageError
from index_store.opensearch import schema
from index_store.opensearch.client import (
    OpenSearchError,
    create_client,
    format_reason,
    translate_errors,
)
from index_store.opensearch.dictionary import RemoteDictionary
from index_store.opensearch.dsl import IS_PAGE, Json, match_any, match_term, match_terms
from index_store.opensearch.location import Location
from index_store.opensearch.lookups import LookupCache
from index_store.search.vocabulary import Postings
from index_store.store.index_config import IndexSettings

FACETS = ("site", "lang", "type")
_MAX_FACET_VALUES = 1000
_REFRESH_INTERVAL_FACTOR, _MAX_REFRESH_INTERVAL_SECONDS = 20, 60
"""Checking for changes takes about a twentieth of the time at most."""


class RemoteReader:
    """The statistics of one state of the index, and the lookups that were made in it."""

    def __init__(
        self, search: Callable[[Sequence[Json]], list[Json]], settings: IndexSettings
    ) -> None:
        self.search, self.settings = search, settings
        self.stop_words = frozenset(settings.stop_words)
        self.lookups = LookupCache(search)
        aggregations: Json = {
            name: {"terms": {"field": name, "size": _MAX_FACET_VALUES}}
            for name in (*FACETS, "stemmer", "is_grouped", "source")
        }
        aggregations["site"]["aggs"] = {"source": {"terms": {"field": "source", "size": 2}}}
        [response] = search([{"size": 0, "query": IS_PAGE, "aggs": aggregations}])
        results = response["aggregations"]
        counts = {
            name: {bucket["key"]: bucket["doc_count"] for bucket in result["buckets"]}
            for name, result in results.items()
        }
        self.facets: dict[str, dict[str, int]] = {name: counts[name] for name in FACETS}
        self.page_count: int = sum(counts["stemmer"].values())
        self.dictionaries = [
            RemoteDictionary(self.lookups, *item) for item in counts["stemmer"].items()
        ]
        clauses = [match_term("is_grouped", True)] if counts["is_grouped"].get(1) else []
        sites = results["site"]
        if sites["sum_other_doc_count"] and len(counts["source"]) > 1:
            clauses.append(IS_PAGE)
        elif shared := [b["key"] for b in sites["buckets"] if len(b["source"]["buckets"]) > 1]:
            clauses.append(match_terms("site", shared))
        self.collapsible_filter = match_any(clauses) if clauses else None
        """Matches the pages that may be one hit with another: by version, or by an equal URL."""

    @property
    def variant_cache(self) -> dict[str, list[Any]]:
        return {}  # variants that were computed from pending lookups must not be kept

    def load_postings(self, forms: tuple[str, ...]) -> list[Postings | None] | None:
        return [] if self.count_phrase(forms) else None

    def count_phrase(self, forms: Sequence[str]) -> int:
        return sum(dictionary.count_phrase(forms) for dictionary in self.dictionaries)

    def is_model_word(self, form: str) -> bool:
        return False


class RemoteReaderManager:
    """Provides a reader of the index's latest state."""

    def __init__(self, location: Location) -> None:
        self._location, self._client = location, create_client(location)
        self._lock = threading.Lock()
        self._version: object = None
        self._refresh_at = 0.0
        self._refresh_reader()

    def close(self) -> None:
        self._client.close()

    def get(self) -> RemoteReader:
        # Other threads keep the previous reader while one thread refreshes it.
        if time.monotonic() >= self._refresh_at and self._lock.acquire(blocking=False):
            try:
                self._refresh_reader()
            except (NotFoundError, UsageError) as error:  # the request itself is valid
                raise OpenSearchError(str(error)) from None
            finally:
                self._lock.release()
        return self.last_reader

    def _refresh_reader(self) -> None:
        started = time.monotonic()
        settings = self._fetch_settings()
        # Every write changes the sum of the sequence numbers.
        [response] = self._search([{"size": 0, "aggs": {"sum": {"sum": {"field": "_seq_no"}}}}])
        version = response["aggregations"]["sum"]["value"], response["hits"]["total"], settings
        if version != self._version:
            self.last_reader, self._version = RemoteReader(self._search, settings), version
        interval = (time.monotonic() - started) * _REFRESH_INTERVAL_FACTOR
        self._refresh_at = started + min(interval, _MAX_REFRESH_INTERVAL_SECONDS)

    def _fetch_settings(self) -> IndexSettings:
        with translate_errors(self._location):
            indexes = self._client.indices.get_mapping(
                index=self._location.index, filter_path="*.mappings._meta"
            )
        metas = [schema.parse_meta(index["mappings"]) for index in indexes.values()]
        if len(metas) != 1 or (meta := metas[0]) is None:
            raise UsageError(
                f"{self._location} is not an index of sitesift. Create one with: sitesift sync"
            )
        if not schema.is_current_version(meta):
            raise UsageError(
                f"{self._location} was written by another version of sitesift. "
                "Use that version, or sync to a new index."
            )
        return meta.settings

    def _search(self, bodies: Sequence[Json]) -> list[Json]:
        """Return one complete response for each of `bodies`, or raise."""
        if not bodies:
            return []
        lines = [line for body in bodies for line in ({}, body)]
        for _ in range(2):  # a replica may have replaced a failed shard
            with translate_errors(self._location):
                reply = self._client.msearch(body=lines, index=self._location.index)
            responses: list[Json] = reply["responses"]
            if not (failure := next(filter(None, map(_describe_failure, responses)), None)):
                return responses
        if re.search(r"maxClauseCount|too_many_\w*clauses", str(failure)):
            raise UsageError("The query has more clauses than OpenSearch allows. Shorten it.")
        raise OpenSearchError(
            f"A search of {self._location} failed: {failure}. Check the cluster's health and logs."
        )


def _describe_failure(response: Json) -> str | None:
    if error := response.get("error"):
        return format_reason(error if error.get("root_cause") else error.get("caused_by", error))
    if response["timed_out"]:
        return "it timed out"
    shards = response["_shards"]
    if missing_count := max(shards["failed"], shards["total"] - shards["successful"]):
        return f"{missing_count} of {shards['total']} shards did not respond"
    return None
