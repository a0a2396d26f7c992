"""A segment's embeddings: for each page, one of the whole page and then one per passage."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from index_store.segments.arrays import Array, compute_offsets, expand_ranges

VECTOR_SCALE = 127
"""The length of a stored vector."""
_BATCH_ROWS = 256
"""Their floats fit in the CPU cache."""


class PageVectors(NamedTuple):
    vectors: Array
    spans: Array
    """For each vector, its start and end byte in the page's text."""
    starts: Array
    """For each page, its first row in `vectors`; and then the row count."""
    signs: Array
    """The sign bits of the pages' vectors, with one column per page, for a fast scan."""

    @classmethod
    def from_rows(cls, vectors: Array, spans: Array, row_counts: Array) -> Self:
        starts = compute_offsets(row_counts)
        return cls(vectors, spans, starts, pack_signs(vectors[starts[:-1]]))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        starts = arrays["vector_starts"]
        return cls(
            arrays["vectors"].reshape(starts[-1], -1),
            arrays["vector_spans"].reshape(-1, 2),
            starts,
            arrays["vector_signs"].reshape(-1, len(starts) - 1),
        )

    @classmethod
    def merge(cls, inputs: Sequence[tuple[PageVectors, Array]], page_count: int) -> Self:
        """Each input comes with the new docnum of each of its pages, or -1."""
        counts = np.zeros(page_count, np.int64)
        for source, new_docnums in inputs:
            counts[new_docnums[new_docnums >= 0]] = np.diff(source.starts)[new_docnums >= 0]
        starts = compute_offsets(counts)
        vectors = np.empty((starts[-1], inputs[0][0].vectors.shape[1]), np.int8)
        spans = np.empty((starts[-1], 2), np.uint32)
        for source, new_docnums in inputs:
            docnums = (new_docnums >= 0).nonzero()[0]
            targets = new_docnums[docnums]
            old_rows = expand_ranges(source.starts[docnums], counts[targets])
            new_rows = expand_ranges(starts[targets], counts[targets])
            vectors[new_rows], spans[new_rows] = source.vectors[old_rows], source.spans[old_rows]
        return cls.from_rows(vectors, spans, counts)

    def to_arrays(self) -> dict[str, Array]:
        names = ("vectors", "vector_spans", "vector_starts", "vector_signs")
        return {name: array.ravel() for name, array in zip(names, self, strict=True)}

    def count_passages(self, docnums: Array) -> Array:
        counts: Array = self.starts[docnums + 1] - self.starts[docnums] - 1
        return counts

    def get_unit_vectors(self, rows: Array) -> Array:
        return self.vectors.take(rows, axis=0) * np.float32(1 / VECTOR_SCALE)

    def compute_cosines(self, rows: Array, query: Array) -> Array:
        """`query` is a unit vector."""
        batches = (rows[n : n + _BATCH_ROWS] for n in range(0, len(rows), _BATCH_ROWS))
        products = [self.vectors.take(b, axis=0).astype(np.float32) @ query for b in batches]
        return np.concatenate(products) / VECTOR_SCALE

    def compute_hamming_distances(self, query: Array) -> Array:
        """Return the number of sign bits in which each page's vector differs from `query`."""
        distances: Array = np.bitwise_count(self.signs ^ pack_signs(query[None])).sum(0, np.int16)
        return distances


def pack_signs(vectors: Array) -> Array:
    bits = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), bool)
    bits[:, : vectors.shape[1]] = vectors > 0
    return np.ascontiguousarray(np.packbits(bits, axis=1).view(np.uint64).T)


def normalize_vectors(vectors: Array) -> Array:
    """Scale each row to length 1. A zero row stays zero."""
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
    return unit
