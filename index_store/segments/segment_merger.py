"""Merging small segments, and optimization: rewriting all segments with link signals."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial

import numpy as np

from index_store.segments.arrays import Array, IdLookup
from index_store.segments.fields import (
    FIELD_COUNT,
    Field,
    make_anchor_field_texts,
    make_field_mask,
)
from index_store.segments.impacts import compute_average_lengths
from index_store.segments.inverter import InvertedBatch, read_inverted_batch
from index_store.segments.listings import LEAD_SIZE, find_quotes
from index_store.segments.merge import MergeInput, map_field_rows
from index_store.segments.page_signals import PageSignals
from index_store.segments.page_vectors import PageVectors
from index_store.segments.segment import LARGE_INDEX_PAGES, MAX_PAGES, SegmentReader
from index_store.segments.segment_builder import SegmentBuilder

MAX_SEGMENT_BYTES = 192 * 2**20
"""Counts positions, postings and vectors. Writing a segment takes about twice this much memory."""
MERGE_FACTOR = 8
MAX_INCREMENTAL_MERGE_POSITIONS = 6_000_000
"""Larger merges are deferred to `finalize_index`, to bound commit and shutdown latency."""
MAX_PROVISIONAL_MERGE_POSITIONS = 250_000
MAX_PROVISIONAL_SEGMENTS = 48
"""Above this count, searches during a crawl need larger merges too."""

_ALL_FIELDS = make_field_mask(*Field)
_ANCHOR_FIELD = make_field_mask(Field.ANCHORS)
_RECOMPUTED_COLUMNS = {"priors": "static_boosts"} | {
    name: name for name in ("variant_keys", "group_labels", "preferences", "dates")
}
"""The page arrays that a merge copies and an optimization replaces, with their attributes."""


def merge_small_segments(
    builder: SegmentBuilder, segments: list[SegmentReader], *, is_provisional: bool = False
) -> list[SegmentReader]:
    """Return `segments` after merging MERGE_FACTOR of each size tier that has so many.

    With `is_provisional`, an optimization may discard the result, so costly merges are deferred.
    """
    max_positions = MAX_INCREMENTAL_MERGE_POSITIONS
    if is_provisional and len(segments) <= MAX_PROVISIONAL_SEGMENTS:
        max_positions = MAX_PROVISIONAL_MERGE_POSITIONS
    tiers: defaultdict[tuple[str, int], list[SegmentReader]] = defaultdict(list)
    for segment in segments:
        tier = int(math.log(len(segment.positions) + 10_000, MERGE_FACTOR))
        tiers[segment.info.stemmer, tier].append(segment)
    for tier_segments in tiers.values():
        group = tier_segments[:MERGE_FACTOR]
        if (
            len(group) == MERGE_FACTOR
            and sum(len(segment.positions) for segment in group) <= max_positions
            and sum(segment.num_docs for segment in group) <= MAX_PAGES
        ):
            page_ids = np.concatenate([segment.page_ids[segment.live_docs] for segment in group])
            averages = compute_average_lengths(segments)
            copy_columns = partial(_copy_page_columns, group, page_ids)
            merged = _rewrite_segments(builder, group, page_ids, averages, copy_columns)
            segments = [s for s in segments if s not in group] + [merged]

    return segments


def _copy_page_columns(segments: list[SegmentReader], page_ids: Array) -> dict[str, Array]:
    quotes = np.concatenate([segment.quotes for segment in segments])
    return {"quotes": _select_quotes(quotes, page_ids)} | {
        name: np.concatenate([getattr(s, attribute)[s.live_docs] for s in segments])
        for name, attribute in _RECOMPUTED_COLUMNS.items()
    }


def _select_quotes(quotes: Array, page_ids: Array) -> Array:
    return quotes[np.isin(quotes[:, 0], page_ids)].ravel()


def optimize_segments(
    builder: SegmentBuilder, segments: list[SegmentReader], signals: PageSignals
) -> list[SegmentReader]:
    """Rewrite the segments in crawl order, so that equal catalogs give equal indexes."""
    graph = signals.graph

    @cache
    def load_quotes() -> Array:
        keys = signals.load_columns()["variant_keys"]
        leads = _gather_lead_hashes(segments, graph.page_lookup, len(graph.page_ids))
        return find_quotes(builder.catalog, graph, leads, keys)

    def select_columns(pages: Array) -> dict[str, Array]:
        return {"quotes": _select_quotes(load_quotes(), graph.page_ids[pages])} | {
            name: column[pages] for name, column in signals.load_columns().items()
        }

    if len(graph.page_ids) > LARGE_INDEX_PAGES:
        load_quotes()  # otherwise it runs during the first merge, and adds to its peak memory
    averages = compute_average_lengths(segments)
    optimized = []
    for stemmer in sorted({segment.info.stemmer for segment in segments}):
        group = [segment for segment in segments if segment.info.stemmer == stemmer]
        sizes = np.zeros(len(graph.page_ids), np.int64)
        for segment in group:
            new_docnums = _map_docnums(segment, graph.page_lookup)
            sizes[new_docnums[new_docnums >= 0]] = _estimate_page_sizes(segment)[new_docnums >= 0]
            segment.release_memory()
        for pages in _partition_by_size(sizes):
            texts = (graph.get_anchor_text(page) for page in pages.tolist())
            anchors = builder.analyzer.invert_fields(
                stemmer, [z for text in texts for z in make_anchor_field_texts(text)]
            )
            builder.analyzer.clear_caches()  # the merge needs their memory
            page_ids, compute_columns = graph.page_ids[pages], partial(select_columns, pages)
            optimized.append(
                _rewrite_segments(builder, group, page_ids, averages, compute_columns, anchors)
            )
            for segment in group:
                segment.release_memory()
    return optimized


def _rewrite_segments(
    builder: SegmentBuilder,
    segments: list[SegmentReader],
    page_ids: Array,
    averages: list[float],
    compute_columns: Callable[[], dict[str, Array]],
    anchors: InvertedBatch | None = None,
) -> SegmentReader:
    """Write one segment of `page_ids`, in order, with new `anchors` if given."""
    lookup = IdLookup(page_ids)
    inputs, vectors = [], []
    stored_fields = [b""] * len(page_ids)
    documents = np.zeros(len(page_ids), np.int64)
    for segment in segments:
        new_docnums = _map_docnums(segment, lookup)
        docnums = (new_docnums >= 0).nonzero()[0]
        if len(docnums):
            segment.require_intact()  # or corruption would get a valid checksum
            field_mask = _ALL_FIELDS if anchors is None else ~_ANCHOR_FIELD
            destinations = map_field_rows(new_docnums, field_mask)
            inputs.append(
                MergeInput(read_inverted_batch(segment), destinations, segment.release_memory)
            )
            if segment.vectors:
                vectors.append((segment.vectors, new_docnums))
            documents[new_docnums[docnums]] = segment.document_ids[docnums]
            for docnum, new_docnum in zip(
                docnums.tolist(), new_docnums[docnums].tolist(), strict=True
            ):
                stored_fields[new_docnum] = segment.stored_fields[docnum]
    if anchors is not None:
        inputs.append(
            MergeInput(anchors, map_field_rows(np.arange(len(stored_fields)), _ANCHOR_FIELD))
        )
    return builder.write_segment(
        segments[0].info.stemmer,
        inputs,
        averages,
        stored_fields,
        lambda: {
            "page_ids": page_ids.astype(np.uint32),
            "documents": documents,
            "lead_hashes": _gather_lead_hashes(segments, lookup, len(page_ids)).ravel(),
            **compute_columns(),
            **(PageVectors.merge(vectors, len(page_ids)).to_arrays() if vectors else {}),
        },
    )


def _map_docnums(segment: SegmentReader, lookup: IdLookup) -> Array:
    """Return the index in `lookup` of each docnum of `segment`, or -1."""
    return np.where(segment.live_docs, lookup.find_indexes(segment.page_ids), -1).astype(np.int64)


def _gather_lead_hashes(segments: list[SegmentReader], lookup: IdLookup, page_count: int) -> Array:
    leads = np.zeros((page_count, LEAD_SIZE), np.uint32)
    for segment in segments:
        rows = _map_docnums(segment, lookup)
        leads[rows[rows >= 0]] = segment.lead_hashes[rows >= 0]
    return leads


def _estimate_page_sizes(segment: SegmentReader) -> Array:
    """Estimate each page's size in bytes, without anchor text, which depends on update history."""
    token_counts = segment.field_lengths.reshape(-1, FIELD_COUNT)[:, ~_ANCHOR_FIELD].sum(
        axis=1, dtype=np.int64
    )
    postings = np.bincount(
        segment.posting_docnums[segment.body_freqs[:] > 0], minlength=segment.max_doc
    )
    sizes: Array = 4 * token_counts + 8 * postings
    if segment.vectors:
        sizes += np.diff(segment.vectors.starts) * segment.vectors.vectors.shape[1]
    return sizes


def _partition_by_size(sizes: Array) -> Iterable[Array]:
    """Partition the indexes of nonzero `sizes` into groups that each fit in one segment."""
    pages = sizes.nonzero()[0]
    while len(pages):
        fit_count = sizes[pages[:MAX_PAGES]].cumsum().searchsorted(MAX_SEGMENT_BYTES)
        partition, pages = np.split(pages, [max(int(fit_count), 1)])
        yield partition
