"""Finding the occurrences of a phrase in one segment."""

from collections.abc import Sequence

import numpy as np

from index_store.analysis.stemming import SUBWORD_TAG, TAG_BITS
from index_store.segments.arrays import Array
from index_store.segments.fields import TAG_MASK
from index_store.segments.segment import SegmentReader

_NO_POSITIONS = np.empty(0, np.uint32)
_POSITION_MASK = 0xFFFFFFFF ^ TAG_MASK
_MAX_MERGE_RATIO = 5
"""Below this length ratio, merging two lists is faster than binary search."""


def find_phrase_positions(
    segment: SegmentReader, forms: Sequence[str], *, subwords: bool = False
) -> Array:
    """Return the untagged start position of each occurrence of the phrase `forms`.

    A camelCase part matches only if `subwords` is set.
    """
    term_ords = [segment.find_term_ord(form) for form in forms]
    if not term_ords or min(term_ords) < 0:
        return _NO_POSITIONS
    lists = [(segment.get_positions(n), offset, n) for offset, n in enumerate(term_ords)]
    lists.sort(key=lambda item: len(item[0]))
    positions, offset, term_ord = lists[0]
    if not subwords and segment.has_subwords(term_ord):
        positions = positions.compress(positions & TAG_MASK != SUBWORD_TAG)
    matches = positions & _POSITION_MASK
    for positions, next_offset, term_ord in lists[1:]:
        # The array is unsigned, so add the two's complement to subtract.
        matches += ((next_offset - offset) << TAG_BITS) & 0xFFFFFFFF
        offset = next_offset
        skips_subwords = not subwords and segment.has_subwords(term_ord)
        matches = _intersect_positions(matches, positions, SUBWORD_TAG - skips_subwords)
    matches -= offset << TAG_BITS
    return matches


def _intersect_positions(candidates: Array, positions: Array, max_tag: int) -> Array:
    """Return the untagged `candidates` that occur in `positions` with a tag up to `max_tag`."""
    if len(positions) < _MAX_MERGE_RATIO * len(candidates):
        merged: Array = np.empty(len(candidates) + len(positions), np.uint32)
        merged[: len(candidates)] = candidates
        # Raise each lower tag to `max_tag`, so that a match is a difference of exactly that.
        raised = np.bitwise_or(positions, TAG_MASK, out=merged[len(candidates) :])
        if max_tag < TAG_MASK:
            raised -= TAG_MASK - max_tag
            np.maximum(raised, positions, out=raised)
        merged.sort(kind="stable")  # merges the two sorted runs
        return merged.compress(merged[1:] - merged[:-1] == max_tag)
    nearest = positions.take(positions.searchsorted(candidates), mode="clip")
    nearest ^= candidates
    return candidates.compress(nearest <= max_tag)
