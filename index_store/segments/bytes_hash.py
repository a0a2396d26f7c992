"""A vectorized hash table that interns byte strings without creating Python objects."""

import os

import numpy as np

from index_store.segments.arrays import Array
from index_store.segments.bytes_array import BytesArray

PADDING = 8
"""The number of bytes required after the last string of a buffer."""
_PREFIX_MASKS = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_MAX_MIXED_BYTES = 64
_BUCKETS_PER_STRING = 3
_EMPTY = -1


class BytesHash:
    """Strings of up to 8 bytes are their own keys, and longer ones are keyed by a 64-bit hash.

    Among two million long strings, the probability of any collision is 1e-7. The multipliers are
    random, to prevent crafted collisions. Strings must not contain NUL.
    """

    def __init__(self) -> None:
        self._multipliers = np.frombuffer(os.urandom(16), np.uint64) | 1
        self._count = 0
        self._keys = np.zeros(0, np.uint64)
        self._resize(12)

    def intern_strings(self, text: bytes, starts: Array, lengths: Array) -> tuple[Array, Array]:
        """Return each string's id, and the index of one occurrence of each new string."""
        keys = self._compute_keys(text, starts, lengths)
        ids = self._look_up_ids(keys)
        missing = (ids == _EMPTY).nonzero()[0]
        new_keys, inverse = np.unique(keys.take(missing), return_inverse=True)
        ids[missing] = inverse + self._count
        new_indexes = np.empty(len(new_keys), np.intp)
        new_indexes[inverse] = missing
        self._insert_keys(new_keys)
        return ids, new_indexes

    def intern_array(self, strings: BytesArray) -> tuple[Array, BytesArray]:
        """Return the id of each of `strings`, and the new ones in order of id."""
        text = b"".join([strings.text.data, bytes(PADDING)])
        starts = strings.starts[:-1].astype(np.int64, copy=False)
        ids, new_indexes = self.intern_strings(text, starts, strings.get_lengths())
        return ids, strings.take(new_indexes)

    def _compute_keys(self, text: bytes, starts: Array, lengths: Array) -> Array:
        words = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
        keys: Array = words[starts]
        keys &= _PREFIX_MASKS.take(lengths, mode="clip")
        longer = (lengths > 8).nonzero()[0]
        for offset in range(8, _MAX_MIXED_BYTES, 8):
            remaining = lengths.take(longer) - offset
            next_words = words[starts.take(longer) + offset]
            next_words &= _PREFIX_MASKS.take(remaining, mode="clip")
            keys[longer] = self._mix_keys(keys.take(longer)) ^ next_words
            longer = longer[remaining > 8]
        spans = zip(starts[longer].tolist(), lengths[longer].tolist(), strict=True)
        hashes = [hash(text[start : start + length]) for start, length in spans]
        keys[longer] = np.array(hashes, np.int64).view(np.uint64)
        return keys

    def _mix_keys(self, keys: Array) -> Array:
        for multiplier in self._multipliers:
            keys *= multiplier
            keys ^= keys >> 32
        return keys

    def _compute_buckets(self, keys: Array) -> Array:
        buckets: Array = keys * 0x9E3779B97F4A7C15  # 2**64 over the golden ratio
        buckets >>= 64 - self._bits
        return buckets.view(np.int64)

    def _look_up_ids(self, keys: Array) -> Array:
        buckets = self._compute_buckets(keys)
        ids: Array = self._table.take(buckets)
        collisions = (self._keys.take(ids) != keys).nonzero()[0]
        while len(collisions := collisions[ids.take(collisions) != _EMPTY]):
            buckets[collisions] += 1
            ids[collisions] = probed_ids = self._table.take(buckets.take(collisions), mode="wrap")
            collisions = collisions[self._keys.take(probed_ids) != keys.take(collisions)]
        return ids

    def _insert_keys(self, keys: Array) -> None:
        first, self._count = self._count, self._count + len(keys)
        if self._count >= len(self._keys):
            self._resize((2 * _BUCKETS_PER_STRING * self._count).bit_length() - 1)
            first_unplaced = 0
        else:
            first_unplaced = first
        self._keys[first : self._count] = keys
        # The last write to a bucket wins, so reverse the ids: early strings are the frequent ones.
        ids = np.arange(first_unplaced, self._count)[::-1]
        buckets = self._compute_buckets(self._keys.take(ids))
        while len(ids):
            is_free = self._table.take(buckets) == _EMPTY
            self._table[buckets[is_free]] = ids[is_free]
            collided = self._table.take(buckets) != ids
            ids, buckets = ids[collided], (buckets[collided] + 1) % len(self._table)

    def _resize(self, bits: int) -> None:
        self._bits = bits
        self._table = np.full(2**bits, _EMPTY, np.int32)
        capacity = 2**bits // _BUCKETS_PER_STRING + 1
        self._keys = np.append(self._keys, np.zeros(capacity - len(self._keys), np.uint64))
