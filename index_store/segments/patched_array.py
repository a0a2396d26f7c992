"""Integer columns that are stored as narrow values, with a list of the rows that do not fit."""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from index_store.segments.arrays import Array
from index_store.segments.segment_file import Column

_MAX_BYTE = 255


class PatchedArray:
    """Indexed like an array: by a slice with no step, or by an array of rows."""

    def __init__(self, arrays: Mapping[str, Array], name: str, length: int) -> None:
        """A column with no patch arrays, as in format 1, is stored whole."""
        self._base = arrays[name] if name in arrays else np.broadcast_to(np.uint8(0), length)
        self._patch_rows = arrays.get(f"{name}_patch_rows", np.empty(0, np.uint32))
        self._patch_values = arrays.get(f"{name}_patch_values", self._base[:0])

    def __getitem__(self, rows: slice | Array) -> Array:
        values = self._base[rows].astype(self._patch_values.dtype)
        patch_rows = self._patch_rows
        if isinstance(rows, slice):
            start, end, _ = rows.indices(len(self._base))
            patches = slice(bisect_left(patch_rows.data, start), bisect_left(patch_rows.data, end))
            values[patch_rows[patches] - start] = self._patch_values[patches]
        elif len(patch_rows):
            # With another dtype, searchsorted would convert all of `patch_rows`.
            indexes = patch_rows.searchsorted(rows.astype(np.uint32))
            is_patched = patch_rows.take(indexes, mode="clip") == rows
            values[is_patched] = self._patch_values[indexes[is_patched]]
        return values


def pack_column(name: str, column: Column, *, is_sparse: bool) -> dict[str, Array]:
    """Return the arrays that store `column`. If `is_sparse`, every nonzero value is a patch."""
    values = np.concatenate(column) if isinstance(column, list) else column
    rows = (values > (0 if is_sparse else _MAX_BYTE)).nonzero()[0]
    patches = {f"{name}_patch_rows": rows.astype(np.uint32), f"{name}_patch_values": values[rows]}
    return patches if is_sparse else {name: values.astype(np.uint8), **patches}
