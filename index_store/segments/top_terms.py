"""Each page's most frequent stems, counted for a whole batch as it is inverted."""

import numpy as np

from index_store.analysis.frequencies import KEYWORD_COUNT
from index_store.segments.analysis_cache import AnalysisCache
from index_store.segments.arrays import Array, compute_offsets, expand_ranges, find_group_starts
from index_store.segments.fields import FIELD_COUNT, Field

_INDEX_BITS = 26
"""For a token's index in its batch. The same width holds a term ordinal or a count."""
_INDEX_MASK = (1 << _INDEX_BITS) - 1
_PAGES_PER_PASS = 64


def format_top_terms(
    chunks: Array, field_chunks: Array, cache: AnalysisCache, form_terms: Array
) -> list[bytes]:
    """Return "form count form count…" for each page, by count and then first occurrence.

    A stem is stored as its first surface form, because stemming is not idempotent.
    """
    starts = field_chunks[Field.BODY :: FIELD_COUNT]
    lengths = field_chunks[Field.BOILERPLATE + 1 :: FIELD_COUNT] - starts
    keyword_forms = cache.token_forms[cache.token_keyword_flags]
    offsets = compute_offsets(cache.token_keyword_flags)[compute_offsets(cache.token_counts)]
    keyword_counts = np.diff(offsets)
    words: list[list[bytes]] = [[] for _ in starts]
    for first in range(0, len(starts), _PAGES_PER_PASS):
        rows = slice(first, first + _PAGES_PER_PASS)
        body = chunks.take(expand_ranges(starts[rows], lengths[rows]))
        counts = keyword_counts.take(body)
        forms = keyword_forms.take(expand_ranges(offsets.take(body), counts))
        page_sizes = np.diff(compute_offsets(counts)[compute_offsets(lengths[rows])])
        for page, count, index in _select_top_terms(form_terms.take(forms), page_sizes):
            words[first + page].append(b"%b %d" % (cache.forms[forms[index]], count))
    return list(map(b" ".join, words))


def _select_top_terms(terms: Array, page_sizes: Array) -> list[list[int]]:
    """Return the page, count and first index of each page's top `terms`."""
    keys = (np.arange(len(page_sizes)) << 2 * _INDEX_BITS).repeat(page_sizes)
    keys |= terms << _INDEX_BITS | np.arange(len(terms))
    keys.sort()
    firsts = find_group_starts(keys >> _INDEX_BITS)
    keys = keys.take(firsts) & ~(_INDEX_MASK << _INDEX_BITS)
    keys |= (_INDEX_MASK - np.diff(firsts, append=len(terms))) << _INDEX_BITS
    keys.sort()
    bounds = keys.searchsorted(np.arange(len(page_sizes) + 1) << 2 * _INDEX_BITS)
    keys = keys.take(expand_ranges(bounds[:-1], np.minimum(np.diff(bounds), KEYWORD_COUNT)))
    columns = keys >> 2 * _INDEX_BITS, ~keys >> _INDEX_BITS & _INDEX_MASK, keys & _INDEX_MASK
    rows: list[list[int]] = np.column_stack(columns).tolist()
    return rows
