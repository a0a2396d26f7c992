"""Loading what consecutive hits need with one NumPy or SQL call, on first access."""

from functools import cached_property
from itertools import groupby
from operator import itemgetter
from weakref import WeakKeyDictionary

import numpy as np

from index_store.search.passages import ByteRange
from index_store.search.searcher import QueryExecution
from index_store.segments.arrays import Array
from index_store.segments.fields import get_keyword_value, make_keyword_term
from index_store.segments.segment import SegmentReader

HIT_BATCH_SIZE = 50

type PageAddress = tuple[int, int]
"""A segment ordinal and a docnum."""

_type_names: WeakKeyDictionary[SegmentReader, Array] = WeakKeyDictionary()


class HitBatch:
    def __init__(self, execution: QueryExecution, pages: list[PageAddress]) -> None:
        self.execution, self._pages = execution, pages

    @cached_property
    def regions(self) -> dict[PageAddress, ByteRange | None]:
        """The byte range of each page's text that best matches the query."""
        regions: dict[PageAddress, ByteRange | None] = {}
        for segment_ord, group in groupby(sorted(self._pages), itemgetter(0)):
            pages = list(group)
            docnums = np.array([docnum for _, docnum in pages])
            regions.update(
                zip(pages, self.execution.find_regions(segment_ord, docnums), strict=True)
            )
        return regions

    @cached_property
    def duplicated_page_ids(self) -> set[int]:
        """The ids of the pages that have duplicates."""
        reader = self.execution.reader
        located = [reader.locate(reader.segments[n].page_ids.item(d)) for n, d in self._pages]
        return {
            reader.combine_id(member, member_id)
            for member in {member for member, _ in located}
            for member_id in member.catalog.list_duplicated_pages(
                [member_id for owner, member_id in located if owner is member]
            )
        }


def load_type_names(segment: SegmentReader) -> Array:
    """Return each docnum's value for the `type:` filter."""
    if (names := _type_names.get(segment)) is None:
        names = np.full(segment.max_doc, "", object)
        for term_ord in range(*segment.terms.find_prefix_range(make_keyword_term("type", ""))):
            docnums = segment.posting_docnums[segment.get_posting_rows(term_ord)]
            names[docnums] = get_keyword_value(segment.terms[term_ord])
        _type_names[segment] = names
    return names
