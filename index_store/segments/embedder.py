"""Embedding a batch of pages, with each distinct word tokenized once."""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from index_store.document import StoredText
from index_store.segments.arrays import Array, compute_offsets, expand_ranges
from index_store.segments.bytes_hash import PADDING, BytesHash
from index_store.segments.embedding_model import EmbeddingModel
from index_store.segments.page_vectors import VECTOR_SCALE, PageVectors, normalize_vectors
from index_store.semantic.tokenizer import replace_punctuation

PASSAGE_TOKENS = 128
_TITLE_WEIGHT = 0.5
"""The length of the title's vector in a page's vector, where that of the text is 1."""
_MAX_TITLE_BYTES = 500
_MAX_CACHED_WORDS = 1_000_000


class Embedder:
    def __init__(self, model: EmbeddingModel) -> None:
        model.require_intact()  # or corruption would spread to segments with valid checksums
        self._model = model
        self._tokenizer = model.load_tokenizer()
        self._clear_cache()

    def _clear_cache(self) -> None:
        self._words = BytesHash()
        self._token_counts = np.zeros(0, np.int32)
        self._token_ids = np.zeros(0, np.int32)

    def embed_pages(self, pages: Sequence[StoredText]) -> PageVectors:
        fields = [
            field
            for page in pages
            for field in (page.title[:_MAX_TITLE_BYTES], page.text or page.description)
        ]
        field_offsets = compute_offsets(np.array([len(field) + 1 for field in fields])) + 1
        token_ids, token_offsets = self._tokenize(b" ".join([b"", *fields, b" " * PADDING]))
        field_starts = token_offsets.searchsorted(field_offsets)

        # Each page has a row for its title, and then passages of equal length.
        text_starts, text_lengths = field_starts[1::2], np.diff(field_starts)[1::2]
        passage_counts = np.maximum(-(-text_lengths // PASSAGE_TOKENS), 1)
        row_counts = passage_counts + 1
        first_rows = compute_offsets(row_counts)[:-1]
        row_pages = np.arange(len(pages)).repeat(row_counts)
        ordinals = np.arange(len(row_pages)) - first_rows[row_pages]
        ends = text_starts[row_pages]
        ends += ordinals * text_lengths[row_pages] // passage_counts[row_pages]
        bounds = np.append(0, ends)

        vectors = self._sum_ranges(token_ids, bounds)
        titles = vectors[first_rows]
        vectors[first_rows] = 0
        texts = normalize_vectors(np.add.reduceat(vectors, first_rows))
        vectors += titles[row_pages]
        vectors[first_rows] = texts + _TITLE_WEIGHT * normalize_vectors(titles)
        quantized = (normalize_vectors(vectors) * VECTOR_SCALE).round().astype(np.int8)

        offsets = np.append(token_offsets, field_offsets[-1])[bounds]
        spans = np.column_stack([offsets[:-1], offsets[1:]]) - field_offsets[1::2][row_pages, None]
        spans = spans.clip(0, np.array([len(page.text) for page in pages])[row_pages, None])
        return PageVectors.from_rows(quantized, spans.astype(np.uint32), row_counts)

    def _tokenize(self, text: bytes) -> tuple[Array, Array]:
        """Return each token's id, and the byte offset of its word."""
        if len(self._token_counts) > _MAX_CACHED_WORDS:
            self._clear_cache()
        text = replace_punctuation(text)
        is_word = np.frombuffer(text, np.uint8) != ord(" ")
        edges = (is_word[1:] != is_word[:-1]).nonzero()[0] + 1
        starts, ends = edges[::2], edges[1::2]
        word_ids, new_indexes = self._words.intern_strings(text, starts, ends - starts)
        new_words = [
            self._tokenizer.encode_word(text[start:end].decode(errors="replace"))
            for start, end in edges.reshape(-1, 2)[new_indexes].tolist()
        ]
        self._token_counts = np.append(
            self._token_counts, np.fromiter(map(len, new_words), np.int32)
        )
        self._token_ids = np.append(
            self._token_ids, np.fromiter(chain.from_iterable(new_words), np.int32)
        )
        counts = self._token_counts.take(word_ids)
        rows = expand_ranges(compute_offsets(self._token_counts).take(word_ids), counts)
        return self._token_ids.take(rows), starts.repeat(counts)

    def _sum_ranges(self, token_ids: Array, bounds: Array) -> Array:
        """Return the sum of the tokens' vectors between each two consecutive `bounds`."""
        is_used = np.bincount(token_ids) > 0
        table = self._model.get_vectors(is_used.nonzero()[0])
        rows = (is_used.cumsum() - 1).take(token_ids)
        sums = np.zeros((len(bounds) - 1, table.shape[1]), np.float32)
        ones = np.ones(np.diff(bounds).max(), np.float32)
        # One small product per range stays in the CPU cache, unlike `np.add.reduceat`.
        for total, (start, end) in zip(sums, pairwise(bounds.tolist()), strict=True):
            np.dot(ones[: end - start], table.take(rows[start:end], axis=0), out=total)
        return sums
