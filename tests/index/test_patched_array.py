"""PatchedArray, compared with the array that it stores."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from index_store.segments.patched_array import PatchedArray, pack_column

COLUMNS = st.lists(st.sampled_from([0, 1, 254, 255, 256, 257, 65535]), min_size=1, max_size=30)


@given(COLUMNS, st.sampled_from(["sparse", "dense", "unpacked"]), st.data())
def test_indexing_returns_the_stored_values(column, layout, data):
    expected = np.array(column, np.uint16)
    arrays = {"counts": expected}
    if layout != "unpacked":
        arrays = pack_column("counts", np.array_split(expected, 2), is_sparse=layout == "sparse")
    patched = PatchedArray(arrays, "counts", len(expected))
    rows = st.integers(0, len(expected) - 1)
    for key in (
        slice(None),
        slice(data.draw(rows), data.draw(rows) + 1),
        np.array(data.draw(st.lists(rows)), np.int64),
    ):
        assert patched[key].tolist() == expected[key].tolist()
