"""Each page's best passage: a few consecutive blocks of its main text."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from index_store.segments.arrays import Array, expand_ranges
from index_store.segments.fields import BLOCK_BITS, BLOCK_SHIFT, FIELD_COUNT, Field
from index_store.segments.segment import SegmentReader

PASSAGE_BLOCKS = 3
"""About 100 words."""
MAX_REGION_BYTES = 30_000
_MARGIN_BYTES = 60
_MIN_BLOCK_BYTES = 2 << BLOCK_BITS
_PARAGRAPH_BLOCKS = 16
"""A region includes at least this many earlier blocks of its first chunk."""
_K1 = 1.2
_NEXT_BLOCK_WEIGHT = 0.7
_BODY_BOUNDS = np.array([[Field.BODY], [Field.BODY + 1]])

type ByteRange = tuple[int, int]


class BestPassages(NamedTuple):
    scores: Array
    blocks: Array
    """The first block of each passage."""


class _BlockLayout:
    """The body blocks of sorted `docnums`, concatenated with gaps that no passage spans."""

    def __init__(self, segment: SegmentReader, docnums: Array) -> None:
        blocks = segment.field_blocks.take(docnums * FIELD_COUNT + _BODY_BOUNDS)
        self._position_bounds = blocks << BLOCK_SHIFT
        blocks = blocks.astype(np.int64)
        self._lengths = blocks[1] - blocks[0] + PASSAGE_BLOCKS
        self._ends = self._lengths.cumsum()
        self._starts = self._ends - self._lengths
        self._shifts = self._starts - blocks[0]
        self.block_count = int(self._ends[-1]) if len(docnums) else 0

    def find_indexes(self, positions: Array) -> Array:
        """Return the index in the layout of the block of each of `positions` that is in a body."""
        rows = positions.searchsorted(self._position_bounds)
        counts = rows[1] - rows[0]
        indexes: Array = self._shifts.repeat(counts)
        indexes += positions.take(expand_ranges(rows[0], counts)) >> BLOCK_SHIFT
        return indexes

    def select_best(self, scores: Array) -> BestPassages:
        starts = self._starts
        for step in range(1, PASSAGE_BLOCKS):  # these start in a gap, and end in the next page
            scores[self._ends - step] = 0
        best_scores = np.maximum.reduceat(scores, starts)
        best = (scores == best_scores.repeat(self._lengths)).nonzero()[0]
        return BestPassages(best_scores, best.take(best.searchsorted(starts)) - self._shifts)


def find_best_passages(
    segment: SegmentReader, docnums: Array, weighted_terms: list[tuple[int, float]]
) -> BestPassages:
    """Score the passages of the sorted `docnums` by BM25, for each term ordinal and its weight."""
    layout = _BlockLayout(segment, docnums)
    count = layout.block_count
    scores = np.zeros(count, np.float32)
    for term_ord, weight in weighted_terms:
        indexes = layout.find_indexes(segment.get_positions(term_ord))
        block_freqs = np.bincount(indexes, minlength=count + PASSAGE_BLOCKS).astype(np.float32)
        freqs = block_freqs[:count] + block_freqs[1 : count + 1]
        for step in range(2, PASSAGE_BLOCKS):
            freqs += block_freqs[step : count + step]
        freqs /= np.add(freqs, _K1, out=block_freqs[:count])
        freqs *= weight
        scores += freqs
    return layout.select_best(scores)


def find_best_regions(
    segment: SegmentReader,
    docnums: Array,
    weighted_positions: list[tuple[Array, float]],
    min_length: int,
) -> list[ByteRange | None]:
    """Return the range of the two adjacent blocks whose distinct terms weigh most, in each page."""
    layout = _BlockLayout(segment, docnums)
    scores = np.zeros(layout.block_count)
    for positions, weight in weighted_positions:
        if len(indexes := layout.find_indexes(positions)):
            weights = np.zeros(layout.block_count)
            weights[indexes - 1] = weight * _NEXT_BLOCK_WEIGHT
            weights[indexes] = weight
            scores += weights
    return list_byte_ranges(segment, docnums, layout.select_best(scores), 2, min_length)


def list_byte_ranges(
    segment: SegmentReader,
    docnums: Array,
    best: BestPassages,
    block_count: int = PASSAGE_BLOCKS,
    min_length: int = 0,
) -> list[ByteRange | None]:
    """Return the range of each passage in its page's text, with context. It is None at score 0."""
    offsets, field_blocks = segment.block_offsets.data, segment.field_blocks.data
    ranges: list[ByteRange | None] = []
    for docnum, score, block in zip(
        docnums.tolist(), best.scores.tolist(), best.blocks.tolist(), strict=True
    ):
        if not score:
            ranges.append(None)
            continue
        row = docnum * FIELD_COUNT + Field.BODY
        start, last = offsets[block], field_blocks[row + 1] - 1
        # Offsets point to chunks, and one CJK chunk may span many blocks.
        depth = block - bisect_left(offsets, start, field_blocks[row], block)
        skipped = max(depth - _PARAGRAPH_BLOCKS, 0) * _MIN_BLOCK_BYTES
        end = start + MAX_REGION_BYTES + 3 * skipped
        after = bisect_right(offsets, offsets[min(block + block_count, last)], block, last + 1)
        if after < last:
            end = min(end, max(offsets[after], start + min_length))
        ranges.append((max(start + skipped - _MARGIN_BYTES, 0), end))
    return ranges
