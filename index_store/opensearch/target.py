"""The OpenSearch index that `sync` writes to."""

from array import array
from collections.abc import Generator, Iterable
from contextlib import closing, contextmanager, suppress
from itertools import batched
from typing import Any

import msgspec
import numpy as np
lazy import opensearchpy

from index_store.opensearch import schema
from index_store.opensearch.bulk import call_with_backoff, send_actions
from index_store.opensearch.client import OpenSearchError, create_client, translate_errors
from index_store.opensearch.location import Location
from index_store.opensearch.sources import (
    Source,
    SourceStore,
    create_index,
    fetch_index_definition,
    require_all_shards,
)
from index_store.segments.arrays import Array
from index_store.store.index_config import IndexSettings

_BATCH_SIZE = 5000
_SCROLL_TIMEOUT = "5m"


def encode_action(operation: str, source: Source, page_id: int) -> bytes:
    """Return the first line of a bulk action. A retry has the same version, hence external_gte."""
    metadata = {
        "_id": f"{source.name}:{page_id}",
        "version": source.version,
        "version_type": "external_gte",
    }
    return msgspec.json.encode({operation: metadata}) + b"\n"


@contextmanager
def open_target(location: Location, settings: IndexSettings | None = None) -> Generator[Target]:
    """With `settings`, create the index if it is missing, and require that they match it."""
    with translate_errors(location), closing(create_client(location)) as client:
        if settings:
            definition = create_index(client, location.index, schema.build_index_body(settings))
        else:
            definition = fetch_index_definition(client, location.index)
        if (meta := schema.parse_meta(definition["mappings"])) is None:
            raise OpenSearchError(
                f"sitesift did not create the index {location}, so it left it unchanged. "
                "Give another index name."
            )
        if settings:
            _require_same_analysis(location, meta, settings)
        yield Target(client, location, definition["settings"]["index"])


def _require_same_analysis(
    location: Location, meta: schema.IndexMeta, settings: IndexSettings
) -> None:
    if not schema.is_current_version(meta):
        raise OpenSearchError(
            f"Another version of sitesift created {location}. Sync to a new index name."
        )
    for name in ("stemmer", "stop_words", "weights"):
        if getattr(meta.settings, name) != getattr(settings, name):
            raise OpenSearchError(
                f"{location} and the local index differ in their {name.replace('_', ' ')}. "
                "Match them with sitesift reindex, or sync to a new index name."
            )


class Target:
    def __init__(
        self, client: opensearchpy.OpenSearch, location: Location, index_settings: dict[str, Any]
    ) -> None:
        self.client, self.location = client, location
        self.sources = SourceStore(client, location, index_settings)

    def _call(self, request: Any, **arguments: Any) -> Any:
        return call_with_backoff(request, index=self.location.index, **arguments)

    def refresh(self) -> None:
        """Make all accepted writes searchable."""
        require_all_shards(self.location, self._call(self.client.indices.refresh))

    def save_settings(self, settings: IndexSettings) -> None:
        self._call(self.client.indices.put_mapping, body={"_meta": schema.build_meta(settings)})

    def count_pages(self, source_name: str) -> int:
        reply = self._call(self.client.count, body={"query": {"term": {"source": source_name}}})
        return int(require_all_shards(self.location, reply)["count"])

    def fetch_hashes(self, source_name: str) -> tuple[Array, Array]:
        """Return the sorted ids of the source's pages, and the content hash of each."""
        self.refresh()
        body = {
            "query": {"term": {"source": source_name}},
            "_source": False,
            "stored_fields": "_none_",
            "docvalue_fields": ["page_id", "content_hash"],
            "sort": ["_doc"],
            "size": _BATCH_SIZE,
        }
        page_ids, hashes = array("q"), array("Q")
        reply = self._call(self.client.search, body=body, scroll=_SCROLL_TIMEOUT)
        total = reply["hits"]["total"]["value"]
        while hits := require_all_shards(self.location, reply)["hits"]["hits"]:
            page_ids.extend(hit["fields"]["page_id"][0] for hit in hits)
            hashes.extend(int(hit["fields"]["content_hash"][0], 16) for hit in hits)
            scroll = {"scroll_id": reply["_scroll_id"], "scroll": _SCROLL_TIMEOUT}
            reply = call_with_backoff(self.client.scroll, body=scroll)
        with suppress(opensearchpy.TransportError):  # it expires anyway
            self.client.clear_scroll(body={"scroll_id": reply["_scroll_id"]})
        if len(page_ids) != total:  # a retried request skips a batch
            raise OpenSearchError(
                f"{self.location} listed {len(page_ids):,} of {total:,} pages. Sync again."
            )
        order = np.argsort(page_ids)
        return np.array(page_ids)[order], np.array(hashes)[order]

    def delete_pages(self, source: Source, page_ids: Iterable[int]) -> int:
        """Return the number of `page_ids` that existed."""
        actions = (encode_action("delete", source, int(page_id)) for page_id in page_ids)
        return sum(
            send_actions(self.client, self.location, list(batch))["deleted"]
            for batch in batched(actions, _BATCH_SIZE, strict=False)
        )
