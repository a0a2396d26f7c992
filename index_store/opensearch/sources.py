"""The sync state of each source, a crawl that feeds an index. It is in the index NAME.sources."""

import re
import time
from typing import Any

import msgspec
lazy import opensearchpy

from index_store.errors import UsageError
from index_store.opensearch.bulk import call_with_backoff, make_concurrent_sync_error
from index_store.opensearch.client import OpenSearchError
from index_store.opensearch.location import Location

_META = {"sitesift_sources": 1}
_INDEX_BODY = {
    "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-2"},
    "mappings": {
        "_meta": _META,
        "dynamic": False,
        "properties": {"name": {"type": "keyword"}, "seeds_hash": {"type": "keyword"}},
    },
}


class Source(msgspec.Struct, frozen=True):
    name: str
    index_uuid: str = ""
    """Tells the index from an earlier one of the same name."""
    first_seed: str = ""
    seeds_hash: str = ""
    version: int = 0
    """The external version of the last sync's writes, so that none by an earlier sync wins."""
    revision: int | None = None
    """The last catalog revision that was wholly accepted."""
    signals_hash: str = ""
    """Covers what can change a page without a new revision. If it differs, all are compared."""
    settings_hash: str = ""
    """Of the synonyms, boosts and pins at the last sync."""
    average_lengths: list[float] = []
    """The average field lengths with which the pages are scored."""
    is_complete: bool = False
    page_count: int = 0
    synced_at: float | None = None


def validate_source_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise UsageError(
            f"{name!r} is not a source name. Give up to 100 letters, digits, '.', '_' and '-'."
        )


def create_index(
    client: opensearchpy.OpenSearch, name: str, body: dict[str, Any]
) -> dict[str, Any]:
    """Create the index `name` unless it exists. Return its settings and mappings."""
    if not call_with_backoff(client.indices.exists, index=name):
        try:
            call_with_backoff(client.indices.create, index=name, body=body)
        except opensearchpy.RequestError as error:
            if error.error != "resource_already_exists_exception":
                raise
    return fetch_index_definition(client, name)


def fetch_index_definition(client: opensearchpy.OpenSearch, name: str) -> dict[str, Any]:
    definitions: list[dict[str, Any]] = [
        *call_with_backoff(client.indices.get, index=name).values()
    ]
    if len(definitions) != 1:
        raise OpenSearchError(f"{name} is an alias of several indexes. Give the name of one.")
    return definitions[0]


def require_all_shards(location: Location, reply: dict[str, Any]) -> dict[str, Any]:
    if reply.get("timed_out") or reply["_shards"]["failed"]:
        raise OpenSearchError(
            f"A shard of {location} failed or timed out. Check the cluster's health, and try again."
        )
    return reply


class SourceStore:
    """Records of a deleted index of the same name are ignored."""

    def __init__(
        self, client: opensearchpy.OpenSearch, location: Location, settings: dict[str, Any]
    ) -> None:
        """`settings` are those of the index at `location`, which may be an alias."""
        self._client, self._location = client, location
        self._index_uuid = settings["uuid"]
        self._index = f"{settings['provided_name']}.sources"
        self._write_condition: dict[str, Any] = {}
        if create_index(client, self._index, _INDEX_BODY)["mappings"].get("_meta") != _META:
            raise OpenSearchError(
                f"sitesift did not create the index {self._index}, where it keeps the sync state. "
                "Give another index name."
            )

    def load(self, name: str) -> Source | None:
        reply = call_with_backoff(self._client.get, index=self._index, id=name, ignore=404)
        if not reply.get("found"):
            return None
        return self._convert_record(reply)

    def _convert_record(self, record: dict[str, Any]) -> Source | None:
        source = msgspec.convert(record["_source"], Source)
        return source if source.index_uuid == self._index_uuid else None

    def list_sources(self, seeds_hash: str | None = None) -> list[Source]:
        query = {"term": {"seeds_hash": seeds_hash}} if seeds_hash else {"match_all": {}}
        body: dict[str, Any] = {"query": query, "sort": ["name"], "size": 1000}
        sources: list[Source] = []
        while True:
            reply = call_with_backoff(self._client.search, index=self._index, body=body)
            if not (hits := require_all_shards(self._location, reply)["hits"]["hits"]):
                return sources
            sources += filter(None, map(self._convert_record, hits))
            body["search_after"] = hits[-1]["sort"]

    def begin(self, source: Source) -> Source:
        """Record that `source` is being changed, and return it with a new version."""
        source = msgspec.structs.replace(
            source,
            index_uuid=self._index_uuid,
            # The clock keeps versions increasing if the record is lost.
            version=max(source.version + 1, time.time_ns() // 10**6),
            is_complete=False,
        )
        reply = self._save(source)
        self._write_condition = {
            "if_seq_no": reply["_seq_no"],
            "if_primary_term": reply["_primary_term"],
        }
        return source

    def commit(self, source: Source) -> None:
        """Record `source`, unless another sync has begun since `begin`."""
        try:
            self._save(source, **self._write_condition)
        except opensearchpy.ConflictError:
            if self.load(source.name) == source:  # the client retried an applied request
                return
            # The writes of both syncs may be mixed, so the next one must compare every page.
            self.begin(msgspec.structs.replace(self.load(source.name) or source, signals_hash=""))
            raise make_concurrent_sync_error(self._location) from None

    def delete(self, name: str) -> None:
        call_with_backoff(self._client.delete, index=self._index, id=name, refresh=True, ignore=404)

    def _save(self, source: Source, **condition: Any) -> Any:
        return call_with_backoff(
            self._client.index,
            index=self._index,
            id=source.name,
            body=msgspec.to_builtins(source),
            refresh=True,
            **condition,
        )
