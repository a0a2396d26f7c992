"""NumPy helpers for offsets and ranges."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]


def compute_offsets(lengths: Array) -> Array:
    """Return the prefix sums of `lengths`, from 0 to the total inclusive."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of range(start, start + length) for each pair."""
    lengths = lengths.astype(np.int64, copy=False)
    ends = lengths.cumsum()
    indexes: Array = (starts - ends + lengths).repeat(lengths)
    indexes += np.arange(len(indexes))
    return indexes


def find_group_starts(keys: Array) -> Array:
    """Return the first index of each run of equal `keys`."""
    changes = np.empty(len(keys), bool)
    changes[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=changes[1:])
    return changes.nonzero()[0]


class IdLookup:
    """Finds ids in an array of distinct ids, with memory independent of the largest id."""

    def __init__(self, ids: Array) -> None:
        self._order = ids.argsort().astype(np.int32)
        self._sorted_ids = ids[self._order]

    def find_indexes(self, ids: Array) -> Array:
        """Return the index of each of `ids`, or -1."""
        if not len(self._order):
            return np.full(ids.shape, -1, np.int32)
        ranks = self._sorted_ids.searchsorted(ids).clip(max=len(self._order) - 1)
        return np.where(self._sorted_ids[ranks] == ids, self._order[ranks], -1)


def partition_rows(offsets: Array, batch_size: int) -> list[tuple[int, int]]:
    """Return consecutive ranges of rows, each of which spans about `batch_size` of `offsets`."""
    starts = find_group_starts(offsets[:-1] // batch_size).tolist()
    return list(pairwise([*starts, len(offsets) - 1]))
