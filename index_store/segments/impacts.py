"""Impacts: the query-independent part of BM25F, computed when a segment is written."""

from collections.abc import Sequence

import numpy as np

from index_store.segments.arrays import Array
from index_store.segments.fields import (
    BLOCK_SHIFT,
    BODY_FIELDS,
    FIELD_COUNT,
    TAG_MASK,
    TITLE_FIELDS,
    TITLE_LIKE_FIELDS,
    Field,
)
from index_store.segments.segment import SegmentReader
from index_store.store.index_config import Weights

BM25_K1 = 3.0
BM25_DELTA = 0.3
"""The lower bound of a matching term's score, as in BM25+. It offsets length normalization."""
TITLE_LIKE_K1 = 4.0
IMPACT_SCALE = 65535

# The strength of length normalization, for each field.
BM25_B = dict.fromkeys(Field, 0.5) | {
    Field.TITLE: 0.75,
    Field.BODY: 0.4,
    Field.HEADINGS: 0.0,
    Field.ANCHORS: 0.0,
}


def compute_average_lengths(segments: Sequence[SegmentReader], *new_lengths: Array) -> list[float]:
    """Return the mean length of each field, over the pages in which it is not empty."""
    tables = [s.field_lengths.reshape(-1, FIELD_COUNT).compress(s.live_docs, 0) for s in segments]
    tables += [lengths.reshape(-1, FIELD_COUNT) for lengths in new_lengths]
    totals, counts = np.zeros((2, FIELD_COUNT))
    for table in tables:
        totals += np.einsum("ij->j", table, dtype=np.int64)  # `sum` is slow on short rows
        counts += np.einsum("ij->j", table > 0, dtype=np.int64)
    return list(totals / np.maximum(counts, 1))


def compute_field_weights(
    field_lengths: Array, averages: Sequence[float], weights: Weights
) -> Array:
    """Return the weight of one occurrence in each field of each page."""
    field_weights = np.array([getattr(weights, field.name.lower(), 0.0) for field in Field])
    b = np.array([BM25_B[field] for field in Field])
    norms: Array = field_lengths.reshape(-1, FIELD_COUNT) / np.maximum(averages, 1)
    norms *= b
    norms += 1 - b
    return np.divide(field_weights, norms, out=np.empty(norms.shape, np.float32)).ravel()


def compute_impacts(weighted_freqs: Array, title_like_freqs: Array, weights: Weights) -> Array:
    """Return a term's impact in a page, from 0 to 1, given its weighted frequencies.

    TITLE_LIKE_FIELDS also saturate separately. Otherwise a long page that repeats a term would
    score as high as the page whose subject it is.
    """
    impacts = weighted_freqs / (BM25_K1 + weighted_freqs) + weights.naming * title_like_freqs / (
        TITLE_LIKE_K1 + title_like_freqs
    )
    normalized: Array = (impacts + BM25_DELTA) / (1 + weights.naming + BM25_DELTA)
    return normalized


def compute_min_impact(weights: Weights) -> float:
    """Return the part of every impact that BM25_DELTA contributes."""
    return BM25_DELTA / (1 + weights.naming + BM25_DELTA)


class PostingsBuilder:
    """Aggregates the positions of one segment into postings."""

    def __init__(self, block_fields: Array, field_weights: Array, weights: Weights) -> None:
        self._block_fields, self._weights = block_fields, weights
        self._field_weights = field_weights
        page_count = len(field_weights) // FIELD_COUNT
        self._title_like_weights = field_weights * np.tile(TITLE_LIKE_FIELDS, page_count)
        self._docnums = np.arange(page_count, dtype=np.uint16).repeat(FIELD_COUNT)
        # Title frequencies use the high 32 bits, so one sum yields them and the body's.
        self._freq_units = np.tile(BODY_FIELDS + (TITLE_FIELDS.astype(np.int64) << 32), page_count)

    def build_postings(
        self, positions: Array, term_starts: Array
    ) -> tuple[Array, dict[str, Array]]:
        """Return each term's posting offset, and the posting columns. No term may be empty."""
        field_rows = self._block_fields.take(positions >> BLOCK_SHIFT)
        # Collapse each term's positions to one row per field before scoring.
        rows = _find_run_starts(field_rows, term_starts)
        counts = np.diff(rows)
        field_rows = field_rows.take(rows[:-1]).astype(np.intp)
        docnums, term_rows = self._docnums.take(field_rows), rows.searchsorted(term_starts)
        posting_starts = _find_run_starts(docnums, term_rows)
        posting_of_row = np.zeros(len(field_rows), np.intp)
        posting_of_row[posting_starts[1:-1]] = 1
        posting_of_row.cumsum(out=posting_of_row)
        posting_starts = posting_starts[:-1]

        def sum_by_posting(values: Array) -> Array:
            totals = np.zeros(len(posting_starts), values.dtype)
            np.add.at(totals, posting_of_row, values)
            return totals

        freqs = counts.astype(np.float32)
        weighted_freqs = sum_by_posting(freqs * self._field_weights.take(field_rows))
        title_like_freqs = sum_by_posting(freqs * self._title_like_weights.take(field_rows))
        impacts = compute_impacts(weighted_freqs, title_like_freqs, self._weights)
        packed_freqs = sum_by_posting(counts * self._freq_units.take(field_rows))
        tag_bits = np.uint16(1) << (positions.astype(np.uint16) & TAG_MASK)
        return posting_starts.searchsorted(term_rows), {
            "pages": docnums.take(posting_starts),
            "impacts": (impacts * IMPACT_SCALE).clip(1, IMPACT_SCALE).astype(np.uint16),
            "form_tags": np.bitwise_or.reduceat(tag_bits, rows.take(posting_starts)),
            "body_counts": np.minimum(packed_freqs & 0xFFFFFFFF, 65535).astype(np.uint16),
            "title_counts": np.minimum(packed_freqs >> 32, 255).astype(np.uint8),
        }


def _find_run_starts(values: Array, breaks: Array) -> Array:
    """Return the offset of each run of equal `values`, then the end. `breaks` also start runs."""
    starts = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:-1])
    starts[breaks] = True
    return starts.nonzero()[0]
