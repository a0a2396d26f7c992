"""The pages that get the costly signals."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from index_store.search.collector import select_top_candidates
from index_store.segments.arrays import Array, expand_ranges
from index_store.segments.fields import BLOCK_SHIFT, FIELD_COUNT
from index_store.segments.segment import SegmentReader

_WINDOW_SIZE = 50
_MAX_POSITIONS_PER_PAGE = 100
_START_AND_END = np.array([[0], [FIELD_COUNT]])


class RescoreWindow:
    """The top-scoring pages, selected on first use.

    They are selected across the segments, so a score does not depend on how pages are partitioned.
    """

    def __init__(self, segments: Sequence[SegmentReader], scores: Sequence[Array]) -> None:
        self._segments, self._scores = segments, scores

    @cached_property
    def docnums(self) -> list[Array]:
        """For each segment, in ascending order."""
        pairs = list(map(_select_top_pages, self._segments, self._scores, strict=True))
        scores = np.concatenate([scores for _, scores in pairs])
        is_selected = np.zeros(len(scores), bool)
        is_selected[(-scores).argsort(kind="stable")[:_WINDOW_SIZE]] = True
        selected, start = [], 0
        for docnums, _ in pairs:
            selected.append(docnums.compress(is_selected[start : start + len(docnums)]))
            start += len(docnums)
        return selected

    def filter_positions(self, segment_ord: int, positions: Array) -> Array:
        """Return up to _MAX_POSITIONS_PER_PAGE of `positions` for each page in the window."""
        field_rows = self.docnums[segment_ord] * FIELD_COUNT + _START_AND_END
        bounds = self._segments[segment_ord].field_blocks.take(field_rows) << BLOCK_SHIFT
        rows = positions.searchsorted(bounds)
        counts = np.minimum(rows[1] - rows[0], _MAX_POSITIONS_PER_PAGE)
        return positions.take(expand_ranges(rows[0], counts))


def _select_top_pages(segment: SegmentReader, scores: Array) -> tuple[Array, Array]:
    """Return ascending docnums that include the segment's best, and their boosted scores."""
    scores = scores * segment.static_boosts
    docnums = select_top_candidates(scores, _WINDOW_SIZE)
    return docnums, scores.take(docnums)
