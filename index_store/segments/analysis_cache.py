"""A columnar cache of analysis results, so that each distinct chunk is analyzed once."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import numpy as np

from index_store.analysis.frequencies import StopWordFilter, is_keyword
from index_store.analysis.stemming import TermAnalyzer, hash_surface_form
from index_store.analysis.tokenizer import Token, is_cjk, tokenize_chunk
from index_store.segments.arrays import Array, compute_offsets
from index_store.segments.bytes_array import BytesArray
from index_store.segments.bytes_hash import BytesHash
from index_store.segments.fields import KEYWORD_PREFIX, LINE_BREAK, POSITION_INCREMENT_GAP

_BYTE_BATCH_SIZE = 2**19
_CHUNK_BATCH_SIZE = 1000
_KEYWORD_PREFIX, _LINE_BREAK = KEYWORD_PREFIX.decode(), LINE_BREAK.decode()


class AnalysisCache:
    """Maps chunks to tokens, and tokens to forms. A keyword term is one of each."""

    def __init__(self, analyzer: TermAnalyzer, stop_words: Collection[str]) -> None:
        self._analyzer = analyzer
        self._is_stop_word = StopWordFilter(analyzer, stop_words).is_stop_word
        self._chunks, self._forms = BytesHash(), BytesHash()
        # One row per chunk.
        self.position_counts = np.zeros(0, np.int32)
        self.token_counts = np.zeros(0, np.int32)
        # One row per token, grouped by chunk.
        self.token_forms = np.zeros(0, np.int32)
        self.token_offsets = np.zeros(0, np.int32)
        self.token_subword_flags = np.zeros(0, bool)
        self.token_keyword_flags = np.zeros(0, bool)
        """Whether the token counts toward its page's top stems."""
        # One row per surface form.
        self._form_roles = np.zeros(0, np.int8)
        """The `is_primary` at which a token of the form is a keyword, or -1."""
        self.forms = self.terms = BytesArray.from_strings([])
        self.tags = np.zeros(0, np.uint8)

    def intern_chunks(self, text: bytes) -> tuple[Array, Array]:
        """Return each chunk's id and byte offset.

        `text` starts with a space and ends in PADDING.
        """
        ids, starts, new_strings = [], [], list[bytes]()
        buffer, start = np.frombuffer(text, np.uint8), 0
        while start < len(text) - 1:
            end = text.index(b" ", min(start + _BYTE_BATCH_SIZE, len(text) - 1))
            is_text = buffer[start : end + 1] != ord(" ")
            edges = (is_text[1:] != is_text[:-1]).nonzero()[0]
            chunk_starts, lengths = edges[::2] + (start + 1), edges[1::2] - edges[::2]
            chunk_ids, new_indexes = self._chunks.intern_strings(text, chunk_starts, lengths)
            bounds = (
                chunk_starts.take(new_indexes).tolist(),
                (chunk_starts[new_indexes] + lengths[new_indexes]).tolist(),
            )
            new_strings += map(text.__getitem__, map(slice, *bounds, strict=True))
            ids.append(chunk_ids)
            starts.append(chunk_starts.astype(np.uint32))
            start = end
        if new_strings:
            self._analyze_new_chunks(new_strings)
        return np.concatenate(ids), np.concatenate(starts)

    def _analyze_new_chunks(self, chunks: list[bytes]) -> None:
        position_counts, counts, offsets, lines = (
            [self.position_counts],
            [self.token_counts],
            [self.token_offsets],
            [],
        )
        subword_flags, primary_arrays = [self.token_subword_flags], []
        for first in range(0, len(chunks), _CHUNK_BATCH_SIZE):
            joined = b" ".join(chunks[first : first + _CHUNK_BATCH_SIZE])
            texts = joined.decode(errors="replace").split(" ")
            token_lists = list(map(self._tokenize, texts))
            counts.append(np.fromiter(map(len, token_lists), np.int32, len(token_lists)))
            fields: list[Any] = list(chain.from_iterable(chain.from_iterable(token_lists)))
            forms, positions, primary_flags, subwords = (
                fields[Token._fields.index(name) :: len(Token._fields)]
                for name in ("surface_form", "position", "is_primary", "is_subword")
            )
            subword_flags.append(np.frombuffer(bytes(subwords), bool))
            lines.append("\n".join([*forms, ""]).encode())
            offsets.append(np.array(positions, np.int32))
            is_primary = np.frombuffer(bytes(primary_flags), np.uint8)
            primary_arrays.append(is_primary)
            position_counts.append(
                np.diff(compute_offsets(is_primary)[compute_offsets(counts[-1])]).astype(np.int32)
            )
            if _LINE_BREAK in texts:
                position_counts[-1][texts.index(_LINE_BREAK)] = POSITION_INCREMENT_GAP
        self.position_counts, self.token_counts = (
            np.concatenate(position_counts),
            np.concatenate(counts),
        )
        self.token_offsets = np.concatenate(offsets)
        self.token_subword_flags = np.concatenate(subword_flags)
        form_ids = self._intern_forms(b"".join(lines))
        is_keyword_token = self._form_roles.take(form_ids) == np.concatenate(primary_arrays)
        self.token_keyword_flags = np.append(self.token_keyword_flags, is_keyword_token)

    def _tokenize(self, chunk: str) -> list[Token]:
        if chunk[0] == _KEYWORD_PREFIX:
            return [Token(chunk, 0, True, 0, len(chunk))]
        tokens = tokenize_chunk(chunk)
        if self._analyzer.is_accent_sensitive and not chunk.isascii():
            return self._analyzer.add_unaccented_tokens(tokens)
        return tokens

    def _intern_forms(self, lines: bytes) -> Array:
        """Return the form ids of new tokens, whose surface forms are one per line in `lines`."""
        ids, new_strings = self._forms.intern_array(BytesArray.from_lines(lines))
        self.token_forms = np.concatenate([self.token_forms, ids])
        forms, compute_term = (
            new_strings.decode_range(0, len(new_strings)),
            self._analyzer.compute_term,
        )
        terms = BytesArray.from_strings(
            [form.encode() if form[0] == _KEYWORD_PREFIX else compute_term(form) for form in forms]
        )
        self.forms = BytesArray.concatenate([self.forms, new_strings])
        self.terms = BytesArray.concatenate([self.terms, terms])
        self.tags = np.append(
            self.tags, np.fromiter(map(hash_surface_form, forms), np.uint8, len(forms))
        )
        roles = np.fromiter(map(self._get_role, forms), np.int8, len(forms))
        self._form_roles = np.append(self._form_roles, roles)
        return ids

    def _get_role(self, form: str) -> int:
        return not is_cjk(form) if is_keyword(form) and not self._is_stop_word(form) else -1
