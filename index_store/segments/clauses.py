"""Hashing the clauses of texts, by which a quotation is recognized."""

import string
from collections.abc import Sequence
from itertools import pairwise
from zlib import crc32

import numpy as np

from index_store.segments.arrays import Array, compute_offsets

CLAUSE_BYTES = 20
"""Hashed at each end of a clause, as a date may precede an excerpt and a cut may end it."""
# 0xE2 starts typographic dashes, quotes and the ellipsis in UTF-8.
_BOUNDARIES = string.punctuation.encode() + b"\f\xe2"
_BOUNDARIES_TO_NEWLINES = bytes.maketrans(_BOUNDARIES, b"\n" * len(_BOUNDARIES))
_CJK_BOUNDARIES = tuple(map(str.encode, "。，、"))
_LEADING_PADDING = np.isin(np.arange(256), [*range(0x80, 0xC0), ord(" ")])
_TRAILING_PADDING = np.isin(np.arange(256), list(b" \t\r\v"))


def hash_clauses(texts: Sequence[bytes]) -> list[list[int]]:
    """Return, for each of `texts`, the hashes of the start and the end of each long clause."""
    texts = list(map(_replace_cjk_boundaries, texts))
    joined = b"\n".join([b"", *texts, bytes(CLAUSE_BYTES)]).translate(_BOUNDARIES_TO_NEWLINES)
    buffer = np.frombuffer(joined, np.uint8)
    newlines = (buffer == ord("\n")).nonzero()[0]
    long_clauses = (np.diff(newlines) > CLAUSE_BYTES + 1).nonzero()[0]
    starts, ends = newlines.take(long_clauses) + 1, newlines.take(long_clauses + 1)

    head_starts = _skip_padding(buffer, starts, _LEADING_PADDING, 1)
    tail_ends = _skip_padding(buffer, ends - 1, _TRAILING_PADDING, -1) + 1
    tail_starts = np.maximum(tail_ends - CLAUSE_BYTES, starts)
    part_starts = np.column_stack([head_starts, tail_starts]).ravel()
    lengths = np.column_stack([ends, tail_ends]).ravel() - part_starts
    windows = np.ndarray(len(joined) - CLAUSE_BYTES + 1, f"V{CLAUSE_BYTES}", joined, strides=(1,))
    parts = windows[part_starts].tolist()
    short_parts = (lengths < CLAUSE_BYTES).nonzero()[0]
    for index, length in zip(short_parts.tolist(), lengths[short_parts].tolist(), strict=True):
        parts[index] = parts[index][:length]

    hashes = list(map(crc32, parts))
    text_offsets = compute_offsets(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) + 1
    bounds = (2 * starts.searchsorted(text_offsets)).tolist()
    return [hashes[start:end] for start, end in pairwise(bounds)]


def _replace_cjk_boundaries(text: bytes) -> bytes:
    for mark in _CJK_BOUNDARIES:
        if mark[0] in text:  # a search for one byte is many times faster than `replace`
            text = text.replace(mark, b"\n")
    return text


def _skip_padding(buffer: Array, offsets: Array, is_padding: Array, step: int) -> Array:
    """Move each of `offsets` by `step` until its byte is not padding. A newline never is."""
    offsets, indexes = offsets.copy(), np.arange(len(offsets))
    while len(indexes := indexes[is_padding.take(buffer.take(offsets.take(indexes)))]):
        offsets[indexes] += step
    return offsets
