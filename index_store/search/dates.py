"""The pages' last-modified times, for `after:`, `before:` and sorting."""

import re
from contextlib import suppress
from weakref import WeakKeyDictionary
lazy from datetime import UTC, datetime

import numpy as np

from index_store.errors import UsageError
from index_store.search.reader_manager import IndexReader
from index_store.segments.arrays import Array
from index_store.segments.segment import SegmentReader

_catalog_dates: WeakKeyDictionary[SegmentReader, Array] = WeakKeyDictionary()


def parse_filter_date(name: str, value: str) -> float:
    """Return the start, in UTC, of the day, month or year `value` of the filter `name`."""
    if match := re.fullmatch(r"(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?))?)?", value):
        year, month, day = map(int, match.groups("1"))
        with suppress(ValueError):
            return datetime(year, month, day, tzinfo=UTC).timestamp()
    raise UsageError(f"{value[:40]!r} is not a date. Write it like {name}:2026-01-31.")


def load_dates(reader: IndexReader, segment: SegmentReader) -> Array:
    """Return each docnum's time in seconds. For a format 1 segment, the catalog has them."""
    if segment.dates is not None:
        return segment.dates
    if segment not in _catalog_dates:
        members, document_ids = zip(*map(reader.locate, segment.document_ids.tolist()), strict=True)
        dates = members[0].catalog.list_last_modified(list(document_ids))
        _catalog_dates[segment] = np.array(dates, np.int64)
    return _catalog_dates[segment]
