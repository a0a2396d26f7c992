"""Merging inverted batches into the arrays of one segment."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from index_store.analysis import ANALYSIS_VERSION
from index_store.analysis.stemming import SUBWORD_TAG, TAG_BITS
from index_store.segments import impacts
from index_store.segments.arrays import Array, compute_offsets, expand_ranges, partition_rows
from index_store.segments.bytes_array import BytesArray
from index_store.segments.bytes_hash import BytesHash
from index_store.segments.fields import BLOCK_SHIFT, FIELD_COUNT, TAG_MASK, count_blocks
from index_store.segments.inverter import InvertedBatch
from index_store.segments.segment_file import Column
from index_store.store.index_config import Weights

# Terms are merged in ranges, to bound memory use and stay within the CPU cache.
_POSITION_BATCH_SIZE = 200_000
_THREAD_COUNT = 2
_DROPPED = -(1 << 62)


class MergeInput(NamedTuple):
    batch: InvertedBatch
    destinations: Array
    """For each field row of the batch, its row in the output, or -1 to drop it."""
    release_memory: Callable[[], None] = lambda: None
    """Drops the batch's memory-mapped pages from the RSS."""


def map_field_rows(pages: Array, field_mask: Array) -> Array:
    """Return `MergeInput.destinations` that map the masked fields of each page to `pages`."""
    rows = pages[:, None] * FIELD_COUNT + np.arange(FIELD_COUNT)
    destinations: Array = np.where((pages[:, None] >= 0) & field_mask, rows, -1).ravel()
    return destinations


def merge_batches(
    inputs: Sequence[MergeInput], page_count: int, averages: Sequence[float], weights: Weights
) -> dict[str, Column]:
    field_lengths = np.zeros(page_count * FIELD_COUNT, np.uint32)
    for batch, destinations, _ in inputs:
        keep_mask = destinations >= 0
        field_lengths[destinations[keep_mask]] = batch.field_lengths[keep_mask]
    field_blocks = compute_offsets(count_blocks(field_lengths))
    block_fields = np.arange(len(field_lengths), dtype=np.uint32).repeat(np.diff(field_blocks))
    block_offsets = np.zeros(len(block_fields), np.uint32)
    shifts = [_move_blocks(merge_input, field_blocks, block_offsets) for merge_input in inputs]
    field_weights = impacts.compute_field_weights(field_lengths, averages, weights)
    builder = impacts.PostingsBuilder(block_fields, field_weights, weights)

    batches = [batch for batch, _, _ in inputs]
    terms = _OrdinalMap([batch.terms for batch in batches])
    term_ords = terms.ords
    position_counts, posting_counts, term_tags = np.zeros((3, len(terms)), np.int64)

    def merge_range(bounds: tuple[int, int]) -> dict[str, Array]:
        positions, counts = _merge_positions(batches, term_ords, shifts, bounds)
        for merge_input in inputs:
            merge_input.release_memory()
        if len(positions) == 0:
            return {}
        present = counts.nonzero()[0]
        posting_starts, postings = builder.build_postings(
            positions, compute_offsets(counts[present])[:-1]
        )
        present += bounds[0]
        position_counts[slice(*bounds)] = counts
        posting_counts[present] = np.diff(posting_starts, append=len(postings["pages"]))
        term_tags[present] = np.bitwise_or.reduceat(postings["form_tags"], posting_starts)
        return postings | {"entries": positions}

    # NumPy releases the GIL, so the threads run in parallel.
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        ranges = executor.map(merge_range, _partition_terms(batches, term_ords, len(terms)))
        forms = _OrdinalMap([batch.forms for batch in batches])
        parts = list(filter(None, ranges))

    is_used = position_counts > 0
    return {
        **terms.select(is_used).to_arrays("terms", searchable=True),
        "entry_starts": compute_offsets(position_counts[is_used]).astype(np.uint32),
        "posting_starts": compute_offsets(posting_counts[is_used]).astype(np.uint32),
        **{name: [part[name] for part in parts] for name in parts[0]},
        "zone_lengths": field_lengths,
        "zone_weights": field_weights,
        "zone_blocks": field_blocks.astype(np.uint32),
        "block_zones": block_fields,
        "block_offsets": block_offsets,
        "analysis_version": np.array([ANALYSIS_VERSION], np.uint32),
        **_build_form_arrays(batches, term_ords, forms, term_tags),
    }


def _move_blocks(merge_input: MergeInput, field_blocks: Array, block_offsets: Array) -> Array:
    """Copy the block offsets of `merge_input`, and return the position delta of each block.

    The result is empty if no block moves.
    """
    batch, destinations, _ = merge_input
    counts = count_blocks(batch.field_lengths)
    keep_mask = (destinations >= 0).repeat(counts)
    moved = expand_ranges(field_blocks[destinations], counts)
    block_offsets[moved[keep_mask]] = batch.block_offsets[keep_mask]
    shifts = np.where(keep_mask, (moved - np.arange(len(moved))) << BLOCK_SHIFT, _DROPPED)
    return shifts if shifts.any() else shifts[:0]


class _OrdinalMap:
    """The union of sorted arrays. `ords` maps each array's ordinals to ordinals in the union."""

    def __init__(self, arrays: list[BytesArray]) -> None:
        if len(arrays) == 1:
            self._strings, self._order = arrays[0], np.arange(len(arrays[0]))
            self.ords = [self._order]
            return
        # Most strings are in several arrays, and a sort compares equal strings to their last byte.
        table, id_arrays, new_strings = BytesHash(), [], []
        for strings in arrays:
            ids, new = table.intern_array(strings)
            id_arrays.append(ids)
            new_strings.append(new)
        self._strings = BytesArray.concatenate(new_strings)
        ords, self._order = self._strings.compute_ordinals()
        self.ords = [ords.take(ids) for ids in id_arrays]

    def __len__(self) -> int:
        return len(self._order)

    def select(self, keep_mask: Array) -> BytesArray:
        if len(self.ords) == 1 and keep_mask.all():
            return self._strings
        return self._strings.take(self._order[keep_mask])


def _partition_terms(
    batches: list[InvertedBatch], term_ords: list[Array], term_count: int
) -> list[tuple[int, int]]:
    sizes = np.zeros(term_count, np.int64)
    for batch, batch_term_ords in zip(batches, term_ords, strict=True):
        sizes[batch_term_ords] += np.diff(batch.position_starts)
    return partition_rows(compute_offsets(sizes), _POSITION_BATCH_SIZE)


def _merge_positions(
    batches: list[InvertedBatch],
    term_ords: list[Array],
    shifts: list[Array],
    bounds: tuple[int, int],
) -> tuple[Array, Array]:
    """Return the merged positions of the terms in `bounds`, and the count for each term."""
    if len(batches) == 1 and not shifts[0].size:
        starts = batches[0].position_starts[bounds[0] : bounds[1] + 1]
        return batches[0].positions[starts[0] : starts[-1]], np.diff(starts)
    parts = []
    for batch, batch_term_ords, shift in zip(batches, term_ords, shifts, strict=True):
        first, last = batch_term_ords.searchsorted(bounds)
        starts = batch.position_starts[first : last + 1]
        positions = batch.positions[starts[0] : starts[-1]]
        part = (batch_term_ords[first:last] << 32).repeat(np.diff(starts))
        part += positions
        if shift.size:
            part += shift.take(positions >> BLOCK_SHIFT)
        parts.append(part)
    keys = np.concatenate(parts)
    keys.sort()
    starts = keys.searchsorted(np.arange(bounds[0], bounds[1] + 1) << 32)
    return keys[starts[0] :].astype(np.uint32), np.diff(starts)


def _build_form_arrays(
    batches: list[InvertedBatch], term_ords: list[Array], forms: _OrdinalMap, term_tags: Array
) -> dict[str, Array]:
    """Return the surface forms still in use, with their keys in the merged segment."""
    final_ords = (term_tags > 0).cumsum() - 1
    keys, used = np.zeros(len(forms), np.uint32), np.zeros(len(forms), bool)
    for batch, batch_term_ords, batch_form_ords in zip(batches, term_ords, forms.ords, strict=True):
        terms, tags = batch_term_ords[batch.form_keys >> TAG_BITS], batch.form_keys & TAG_MASK
        keys[batch_form_ords] = final_ords[terms] << TAG_BITS | tags
        used[batch_form_ords] = (term_tags[terms] >> tags | term_tags[terms] >> SUBWORD_TAG) & 1
    return {
        **forms.select(used).to_arrays("forms", searchable=True),
        "form_keys": keys[used],
    }
