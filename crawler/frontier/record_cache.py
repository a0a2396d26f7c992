"""A bounded cache of the catalog's URL records, with one object for each URL."""

from array import array
from collections.abc import Iterable
from weakref import WeakValueDictionary

from index_store.catalog.records import UrlRecord
from index_store.catalog.writer import CatalogWriter


class RecordCache:
    def __init__(self, catalog: CatalogWriter, max_size: int) -> None:
        self._catalog, self._max_size = catalog, max_size
        self._is_complete = catalog.is_empty
        self._records_by_url: dict[str, UrlRecord] = {}
        self._records_by_id: dict[int, UrlRecord] = {}
        self._evicted = WeakValueDictionary[int, UrlRecord]()
        """Those that are still in use, and may have changed since they were written."""

    def find_record(self, url: str) -> UrlRecord | None:
        if (record := self._records_by_url.get(url)) or self._is_complete:
            return record
        record = self._catalog.get_record(url)
        return record and self.cache_record(record)

    def cache_record(self, record: UrlRecord) -> UrlRecord:
        """Return the one object for `record`, which was just read from the catalog."""
        cached = self._records_by_id.get(record.id)
        return cached or self._add_record(self._evicted.pop(record.id, record))

    def get_or_create_record(self, url: str) -> UrlRecord:
        if (record := self._records_by_url.get(url) or self.find_record(url)) is None:
            record = self._add_record(UrlRecord(self._catalog.allocate_url_id(), url))
            self._catalog.save_record(record)
        return record

    def get_or_create_ids(self, urls: Iterable[str]) -> array[int]:
        get_cached, load = self._records_by_url.get, self.get_or_create_record
        return array("I", [(get_cached(url) or load(url)).id for url in urls])

    def get_record_by_id(self, url_id: int) -> UrlRecord:
        if (record := self._records_by_id.get(url_id)) is None:
            record = self._evicted.pop(url_id, None) or self._catalog.get_record_by_id(url_id)
            assert record is not None
            self._add_record(record)
        return record

    def _add_record(self, record: UrlRecord) -> UrlRecord:
        self._records_by_url[record.url] = self._records_by_id[record.id] = record
        return record

    def evict_if_full(self) -> None:
        if len(self._records_by_id) > self._max_size:
            self._catalog.flush_records()
            self._is_complete = False
            self._records_by_url.clear()
            self._evicted.update(self._records_by_id)
            self._records_by_id.clear()
