"""Packed arrays of byte strings, with vectorized sorting and binary search."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from index_store.segments.arrays import Array, compute_offsets, expand_ranges

_TAKE_BATCH_SIZE = 4096
_NO_PREFIX_KEYS = np.empty(0, np.uint64)
_PADDING = np.zeros(8, np.uint8)
_PREFIX_MASKS = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


class BytesArray:
    """Newline-terminated strings. None may contain a newline or, if it is sorted, a NUL."""

    def __init__(self, text: Array, starts: Array, prefix_keys: Array = _NO_PREFIX_KEYS) -> None:
        self.text, self.starts = text, starts
        self._text, self._starts = text.data, starts.data
        # The first 8 bytes of each string as an integer, to search without slicing.
        self._prefix_keys = prefix_keys.data

    def __reduce__(self) -> tuple[type[Self], tuple[Array, ...]]:
        return type(self), (self.text, self.starts, np.asarray(self._prefix_keys))

    @classmethod
    def from_strings(cls, strings: Iterable[bytes]) -> Self:
        return cls.from_lines(b"\n".join([*strings, b""]))

    @classmethod
    def from_lines(cls, lines: bytes) -> Self:
        text = np.frombuffer(lines, np.uint8)
        return cls(text, np.append(0, (text == ord("\n")).nonzero()[0] + 1))

    @classmethod
    def concatenate(cls, arrays: Sequence[BytesArray]) -> Self:
        lengths = np.concatenate([np.diff(strings.starts) for strings in arrays])
        return cls(np.concatenate([strings.text for strings in arrays]), compute_offsets(lengths))

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], name: str) -> Self:
        prefix_keys = arrays.get(f"{name}_heads", _NO_PREFIX_KEYS)
        return cls(arrays[f"{name}_text"], arrays[f"{name}_starts"], prefix_keys)

    def to_arrays(self, name: str, *, searchable: bool) -> dict[str, Array]:
        """Return the arrays to store under `name`. If `searchable`, the strings must be sorted."""
        arrays = {f"{name}_text": self.text, f"{name}_starts": self.starts.astype(np.uint32)}
        if searchable:
            arrays[f"{name}_heads"] = _compute_prefix_keys(
                self._view_as_uint64(), self.starts[:-1], self.get_lengths()
            )
        return arrays

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> bytes:
        return self._text[self._starts[index] : self._starts[index + 1] - 1].tobytes()

    def get_range(self, start: int = 0, end: int | None = None) -> list[bytes]:
        return self._get_lines(start, len(self) if end is None else end).split(b"\n")[:-1]

    def decode_range(self, start: int, end: int) -> list[str]:
        return self._get_lines(start, end).decode().split("\n")[:-1]

    def _get_lines(self, start: int, end: int) -> bytes:
        return self._text[self._starts[start] : self._starts[end]].tobytes()

    def get_lengths(self) -> Array:
        return np.diff(self.starts).astype(np.int64, copy=False) - 1

    def take(self, indexes: Array) -> BytesArray:
        starts = self.starts.take(indexes).astype(np.int64, copy=False)
        lengths = self.starts.take(indexes + 1) - starts
        # Batched, as the gather index takes 8 bytes for each byte copied.
        batches = [
            slice(n, n + _TAKE_BATCH_SIZE) for n in range(0, len(starts) + 1, _TAKE_BATCH_SIZE)
        ]
        texts = [self.text.take(expand_ranges(starts[batch], lengths[batch])) for batch in batches]
        return BytesArray(np.concatenate(texts), compute_offsets(lengths))

    # Sorting

    def _view_as_uint64(self) -> Array:
        return np.ndarray(len(self.text), ">u8", np.append(self.text, _PADDING), strides=(1,))

    def compute_ordinals(self, indexes: Array | None = None) -> tuple[Array, Array]:
        """Return each string's ordinal among the distinct strings, and one index per ordinal.

        This is an MSD radix sort: only strings that tie on one group of bytes go to the next pass.
        """
        order = np.arange(len(self)) if indexes is None else indexes.astype(np.int64)
        permutation = np.arange(len(order))
        starts = self.starts.take(order).astype(np.int64, copy=False)
        lengths = self.starts.take(order + 1) - starts - 1
        words, is_first = self._view_as_uint64(), np.zeros(len(order), bool)
        unsorted, groups, step = permutation.copy(), np.zeros(len(order), np.uint64), 8
        tied = permutation.copy()
        while len(unsorted):
            keys = _compute_prefix_keys(words, starts, np.minimum(lengths, step))
            if step < 8:
                keys >>= 64 - 8 * step
                keys |= groups << 8 * step
            sort_order = keys.argsort()
            keys, tied, starts, lengths = (
                a.take(sort_order) for a in (keys, tied, starts, lengths)
            )
            permutation[unsorted] = tied
            differs = np.ones(len(keys) + 1, bool)
            np.not_equal(keys[1:], keys[:-1], out=differs[1:-1])
            is_first[unsorted] |= differs[:-1]
            # An exhausted string ties only with equal strings.
            still_tied = ((lengths >= step) & ~(differs[:-1] & differs[1:])).nonzero()[0]
            unsorted, tied = unsorted.take(still_tied), tied.take(still_tied)
            starts, lengths = starts.take(still_tied) + step, lengths.take(still_tied) - step
            groups = differs.take(still_tied).cumsum(dtype=np.uint64)
            step = (64 - int(groups[-1:].sum()).bit_length()) // 8
        ordinals = np.empty(len(order), np.int64)
        ordinals[permutation] = is_first.cumsum() - 1
        return ordinals, order.take(permutation[is_first])

    # Searching (requires arrays stored with searchable=True)

    def seek_ceil(self, string: bytes) -> int:
        """Return the index of the first string that is >= `string`."""
        prefix_key = int.from_bytes(string[:8].ljust(8, b"\0"))
        low = bisect_left(self._prefix_keys, prefix_key)
        if len(string) <= 8 and 0 not in string:  # NUL is also the padding byte
            return low
        return bisect_left(self, string, low, bisect_right(self._prefix_keys, prefix_key, low))

    def find(self, string: bytes) -> int:
        """Return the index of `string`, or -1."""
        index = self.seek_ceil(string)
        return index if index < len(self._prefix_keys) and self[index] == string else -1

    def find_prefix_range(self, prefix: bytes) -> tuple[int, int]:
        return self.seek_ceil(prefix), self.seek_ceil(prefix + b"\xff")


def _compute_prefix_keys(words: Array, starts: Array, lengths: Array) -> Array:
    prefix_keys: Array = words[starts].astype(np.uint64)
    prefix_keys &= _PREFIX_MASKS.take(lengths, mode="clip")
    return prefix_keys
