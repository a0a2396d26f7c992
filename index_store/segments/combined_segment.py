"""A segment as it reads when its index is searched together with others."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from index_store.segments.arrays import Array, compute_offsets, expand_ranges
from index_store.segments.impacts import PostingsBuilder, compute_field_weights
from index_store.segments.segment import SegmentReader
from index_store.store.index_config import Weights


class CombinedSegment(SegmentReader):
    """Shares the arrays of `segment`, except those that depend on the rest of the index."""

    def __init__(self, segment: SegmentReader, index_ord: int, index_count: int) -> None:
        vars(self).update(vars(segment))
        self.page_ids, self.document_ids, self.group_labels, self.quotes = (
            ids.astype(np.int64) * index_count + index_ord
            for ids in (self.page_ids, self.document_ids, self.group_labels, self.quotes)
        )

    def hide_pages(self, docnums: Array) -> None:
        self.info = self.make_info_with_deletions(docnums)
        self._apply_deletions()

    def apply_statistics(self, averages: Sequence[float], weights: Weights) -> None:
        """Score with the field length `averages` of all the indexes, not the stored ones."""
        self.field_weights = compute_field_weights(self.field_lengths, averages, weights)
        self.impacts = cast(Array, _LazyImpacts(self, weights))


class _LazyImpacts:
    """Indexed like the impacts array. It computes a term's impacts when they are first read."""

    def __init__(self, segment: SegmentReader, weights: Weights) -> None:
        self._positions = segment.positions
        self._position_starts = np.asarray(segment.position_starts)
        self._posting_starts = np.asarray(segment.posting_starts)
        self._builder = PostingsBuilder(segment.block_fields, segment.field_weights, weights)
        self._impacts = np.zeros(len(segment.posting_docnums), np.uint16)  # no impact is 0

    def __getitem__(self, rows: slice | Array) -> Array:
        if not (impacts := self._impacts[rows]).all():
            row_numbers = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
            missing = row_numbers[impacts == 0].astype(self._posting_starts.dtype)
            self._compute_impacts(
                np.unique(self._posting_starts.searchsorted(missing, "right") - 1)
            )
        return self._impacts[rows]

    def _compute_impacts(self, term_ords: Array) -> None:
        rows, _ = _expand_terms(self._posting_starts, term_ords)
        entries, counts = _expand_terms(self._position_starts, term_ords)
        _, columns = self._builder.build_postings(
            self._positions.take(entries), compute_offsets(counts)[:-1]
        )
        self._impacts[rows] = columns["impacts"]


def _expand_terms(starts: Array, term_ords: Array) -> tuple[Array, Array]:
    """Return the rows of `term_ords`, and the row count of each."""
    counts = starts[term_ords + 1] - starts[term_ords]
    return expand_ranges(starts[term_ords], counts), counts
