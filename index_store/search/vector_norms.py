"""The norms of the tf-idf page vectors, for the vector space model."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from index_store.segments.arrays import Array, partition_rows
from index_store.segments.bytes_hash import BytesHash
from index_store.segments.multi_terms import compute_doc_freqs
from index_store.segments.segment import SegmentReader

_POSTING_BATCH_SIZE = 2**17
"""Terms are read in ranges that stay within the CPU cache."""


def compute_vector_norms(
    segments: list[SegmentReader], stop_term_ords: list[set[int]]
) -> list[tuple[Array, Array]]:
    """For each segment, return the norms of its pages' body and title vectors."""
    page_count = sum(segment.num_docs for segment in segments)
    # NumPy releases the GIL, so the threads run in parallel.
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        segment_doc_freqs = executor.map(_compute_segment_doc_freqs, segments)
        table = BytesHash()
        term_ids = [table.intern_array(segment.terms)[0] for segment in segments]
        doc_freqs = np.zeros(sum(map(len, term_ids)), np.int64)
        for ids, counts in zip(term_ids, segment_doc_freqs, strict=True):
            doc_freqs[ids] += counts

        def compute_norms(segment_ord: int) -> tuple[Array, Array]:
            idfs = np.log2(page_count / np.maximum(doc_freqs.take(term_ids[segment_ord]), 1))
            idfs[list(stop_term_ords[segment_ord])] = 0
            return _compute_segment_norms(segments[segment_ord], idfs)

        return list(executor.map(compute_norms, range(len(segments))))


def _list_term_ranges(segment: SegmentReader) -> list[tuple[int, int]]:
    return partition_rows(np.asarray(segment.posting_starts), _POSTING_BATCH_SIZE)


def _compute_segment_doc_freqs(segment: SegmentReader) -> Array:
    ranges = _list_term_ranges(segment)
    return np.concatenate([compute_doc_freqs(segment, start, end) for start, end in ranges])


def _compute_segment_norms(segment: SegmentReader, idfs: Array) -> tuple[Array, Array]:
    squares = np.zeros((2, segment.max_doc))
    for start, end in _list_term_ranges(segment):
        rows = segment.get_posting_rows(start, end)
        docnums = segment.posting_docnums[rows].astype(np.intp)
        posting_idfs = idfs[start:end].repeat(np.diff(segment.posting_starts[start : end + 1]))
        for totals, freqs in zip(squares, (segment.body_freqs, segment.title_freqs), strict=True):
            weights = freqs[rows] * posting_idfs
            np.add.at(totals, docnums, np.square(weights, out=weights))
    body, title = np.sqrt(squares)
    return body, title
