"""Finding the pages and passages whose embeddings are nearest to a query's."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from index_store.segments.arrays import Array, compute_offsets, expand_ranges
from index_store.segments.page_vectors import PageVectors
from index_store.segments.segment import SegmentReader

_SAMPLE_SIZE = 512
_RELIABLE_ROW_COUNT = 1000
"""The spread of fewer vectors is mostly noise, so it counts in proportion."""
_MIN_DEVIATION = 0.075
"""Unrelated texts' cosines have heavier tails than a small standard deviation would suggest."""
_MAX_FLOOR = 0.6
_EXTRA_DEVIATIONS = 1.3
"""How far the floor is above the best cosine that chance would give."""


class VectorIndex:
    """The vectors of all segments. A page's number is its segment's base plus its docnum."""

    def __init__(self, segments: Sequence[SegmentReader]) -> None:
        self._vectors = [segment.vectors for segment in segments if segment.vectors]
        self.bases = compute_offsets(np.array([s.max_doc for s in segments], np.int64))
        self._deleted = np.concatenate([~segment.live_docs for segment in segments]).nonzero()[0]
        self._row_count = sum(len(vectors.vectors) for vectors in self._vectors)
        step = self._row_count // _SAMPLE_SIZE + 1
        self._sample = np.concatenate(
            [v.get_unit_vectors(np.arange(0, len(v.vectors), step)) for v in self._vectors]
        )
        self.centroid = self._sample.mean(axis=0)

    def find_nearest_pages(self, query: Array, count: int) -> Array:
        """Return about the `count` nearest live pages, by the sign bits alone."""
        distances = np.concatenate([v.compute_hamming_distances(query) for v in self._vectors])
        distances[self._deleted] = len(query) + 1
        cutoff = min(int(np.bincount(distances).cumsum().searchsorted(count)), len(query))
        pages = (distances <= cutoff).nonzero()[0]
        nearest: Array = pages[distances[pages].argsort(kind="stable")[:count]]
        return nearest

    def compute_floor(self, query: Array) -> float:
        """Return the cosine above which a passage is unlikely to be near `query` by chance."""
        # Low quantiles, which relevant passages don't raise, 1 standard deviation apart.
        cosines = sorted((self._sample @ query).tolist())
        low, median = cosines[int(len(cosines) * 0.16)], cosines[len(cosines) // 2]
        deviations = math.sqrt(2 * math.log(self._row_count)) + _EXTRA_DEVIATIONS
        min_floor = deviations * _MIN_DEVIATION
        excess = max(median + deviations * (median - low) - min_floor, 0)
        return min(min_floor + excess * min(self._row_count / _RELIABLE_ROW_COUNT, 1), _MAX_FLOOR)

    def _iter_segments(self, pages: Array) -> Iterator[tuple[PageVectors, Array]]:
        """Yield each segment that has some of the sorted `pages`, with their docnums."""
        bounds = pages.searchsorted(self.bases).tolist()
        for n, vectors in enumerate(self._vectors):
            if bounds[n] < bounds[n + 1]:
                yield vectors, pages[bounds[n] : bounds[n + 1]] - self.bases[n]

    def get_page_vectors(self, pages: Array) -> tuple[Array, Array]:
        """Return the vector and the passage count of each of the sorted `pages`."""
        segments = list(self._iter_segments(pages))
        return (
            np.concatenate([v.get_unit_vectors(v.starts[docnums]) for v, docnums in segments]),
            np.concatenate([v.count_passages(docnums) for v, docnums in segments]),
        )

    def compute_passage_cosines(self, pages: Array, query: Array) -> Array:
        """Return the cosine of the best passage of each of the sorted `pages`."""
        best = []
        for vectors, docnums in self._iter_segments(pages):
            counts = vectors.count_passages(docnums)
            rows = expand_ranges(vectors.starts[docnums] + 1, counts)
            cosines = vectors.compute_cosines(rows, query)
            best.append(np.maximum.reduceat(cosines, compute_offsets(counts)[:-1]))
        return np.concatenate(best)

    def find_best_passage(self, segment_ord: int, docnum: int, query: Array) -> tuple[int, int]:
        vectors = self._vectors[segment_ord]
        rows = np.arange(vectors.starts[docnum] + 1, vectors.starts[docnum + 1])
        start, end = vectors.spans[rows[vectors.compute_cosines(rows, query).argmax()]].tolist()
        return start, end
