"""Inverting a batch of pages: from their text to each term's sorted positions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from index_store.analysis.stemming import SUBWORD_TAG, TAG_BITS
from index_store.segments.analysis_cache import AnalysisCache
from index_store.segments.arrays import Array, compute_offsets, expand_ranges
from index_store.segments.bytes_array import BytesArray
from index_store.segments.bytes_hash import PADDING
from index_store.segments.fields import BLOCK_BITS, KEYWORD_PREFIX, count_blocks
from index_store.segments.segment import SegmentReader
from index_store.segments.top_terms import format_top_terms

_CHUNK_BATCH_SIZE = 2**16
_NO_TOKEN = -(1 << 62)


class InvertedBatch(NamedTuple):
    """The inverted index of a batch of pages, before impacts are computed."""

    terms: BytesArray
    """Sorted."""
    position_starts: Array
    positions: Array
    field_lengths: Array
    block_offsets: Array
    """For each block, its byte offset in the text of its field."""
    forms: BytesArray
    """The sorted surface forms, for spelling correction and completion."""
    form_keys: Array
    """For each form, `term_ord << TAG_BITS | tag`."""
    top_terms: Sequence[bytes] = ()
    """For each page of a new batch, as `format_top_terms` gives them."""


def read_inverted_batch(segment: SegmentReader) -> InvertedBatch:
    return InvertedBatch(
        segment.terms,
        np.asarray(segment.position_starts),
        segment.positions,
        segment.field_lengths,
        segment.block_offsets,
        segment.forms,
        segment.form_keys,
    )


def invert_pages(field_texts: list[bytes], cache: AnalysisCache) -> InvertedBatch:
    """Invert pages, given as FIELD_COUNT consecutive `field_texts` for each."""
    chunks, chunk_offsets = cache.intern_chunks(b" ".join([b"", *field_texts, b" " * PADDING]))
    field_offsets = (
        compute_offsets(np.fromiter(map(len, field_texts), np.int64, len(field_texts)) + 1) + 1
    )
    field_chunks = chunk_offsets.searchsorted(field_offsets.astype(np.uint32))

    positions = np.zeros(len(chunks) + 1, np.int32)
    np.cumsum(cache.position_counts[chunks], out=positions[1:])
    field_starts = positions[field_chunks]
    field_lengths = np.diff(field_starts)
    field_blocks = compute_offsets(count_blocks(field_lengths))
    padding = ((field_blocks[:-1] << BLOCK_BITS) - field_starts[:-1]).astype(np.int32)
    positions = positions[:-1]
    positions += padding.repeat(np.diff(field_chunks))

    block_starts = np.arange(field_blocks[-1], dtype=np.int32) << BLOCK_BITS
    block_bytes = chunk_offsets.take(positions.searchsorted(block_starts, "right") - 1)
    block_offsets = block_bytes - field_offsets[:-1].repeat(np.diff(field_blocks))

    vocabulary = _BatchVocabulary(chunks, cache)
    keys = vocabulary.make_sort_keys(chunks, positions)
    keys.sort()
    position_starts = keys.searchsorted(np.arange(len(vocabulary.terms) + 1) << 32)
    return InvertedBatch(
        vocabulary.terms,
        position_starts - position_starts[0],
        keys[position_starts[0] :].astype(np.uint32),
        field_lengths,
        block_offsets.astype(np.uint32),
        vocabulary.forms,
        vocabulary.form_keys,
        format_top_terms(chunks, field_chunks, cache, vocabulary.form_terms),
    )


class _BatchVocabulary:
    """The sorted terms and forms of the `cache` entries that `chunks` use."""

    def __init__(self, chunks: Array, cache: AnalysisCache) -> None:
        chunk_freqs = np.bincount(chunks, minlength=len(cache.position_counts))
        used = chunk_freqs.nonzero()[0]
        counts = cache.token_counts.take(used)
        tokens = expand_ranges(compute_offsets(cache.token_counts).take(used), counts)
        token_forms = cache.token_forms.take(tokens)
        forms = np.bincount(token_forms).nonzero()[0]

        term_ords, terms = cache.terms.compute_ordinals(forms)
        self.terms = cache.terms.take(terms)
        self.form_terms = form_terms = np.zeros(len(cache.forms), np.int64)
        form_terms[forms] = term_ords
        is_keyword = cache.forms.text.take(cache.forms.starts.take(forms)) == KEYWORD_PREFIX[0]
        forms = cache.forms.compute_ordinals(forms[~is_keyword])[1]
        self.forms = cache.forms.take(forms)
        self.form_keys = form_terms.take(forms) << TAG_BITS | cache.tags.take(forms)

        self._token_keys = form_terms.take(token_forms) << 32 | cache.tags.take(token_forms)
        self._token_keys[cache.token_subword_flags.take(tokens)] |= SUBWORD_TAG
        self._token_keys += cache.token_offsets.take(tokens) << TAG_BITS
        self._first_tokens = np.zeros(len(chunk_freqs), np.int64)
        self._first_tokens[used] = first_tokens = compute_offsets(counts)[:-1]
        self._first_keys = np.full(len(chunk_freqs), _NO_TOKEN)
        self._first_keys[used[counts > 0]] = self._token_keys.take(first_tokens[counts > 0])
        self._token_counts = cache.token_counts
        self._key_count = int(chunk_freqs.take(used) @ np.maximum(counts, 1))

    def make_sort_keys(self, chunks: Array, positions: Array) -> Array:
        """Return `term_ord << 32 | position` per token; negative for a chunk with no token."""
        keys, key_count = np.empty(self._key_count, np.int64), 0
        has_more = self._token_counts > 1
        for first in range(0, len(chunks), _CHUNK_BATCH_SIZE):
            batch = chunks[first : first + _CHUNK_BATCH_SIZE].astype(np.intp)
            shifted = positions[first : first + _CHUNK_BATCH_SIZE].astype(np.int64) << TAG_BITS
            np.add(
                self._first_keys.take(batch), shifted, out=keys[key_count : key_count + len(batch)]
            )
            key_count += len(batch)
            # Most chunks have one token, so only the others are expanded.
            multi_token = has_more.take(batch).nonzero()[0]
            batch, shifted = batch.take(multi_token), shifted.take(multi_token)
            counts = self._token_counts.take(batch) - 1
            extra_keys = self._token_keys.take(
                expand_ranges(self._first_tokens.take(batch) + 1, counts)
            )
            np.add(
                extra_keys,
                shifted.repeat(counts),
                out=keys[key_count : key_count + len(extra_keys)],
            )
            key_count += len(extra_keys)
        return keys
