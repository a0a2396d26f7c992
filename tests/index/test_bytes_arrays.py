"""BytesHash and BytesArray, compared with dict and `sorted`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from index_store.segments.bytes_array import BytesArray
from index_store.segments.bytes_hash import PADDING, BytesHash

# Common prefixes, with lengths around each 8-byte boundary.
STRINGS = st.builds(
    lambda length, tail: b"x" * length + bytes(tail),
    st.sampled_from([0, 5, 7, 8, 14, 16, 62, 64, 90]),
    st.lists(st.sampled_from(b"\x01ax\xff"), min_size=1, max_size=3),
)


def intern_batch(table, strings):
    lines = BytesArray.from_strings(strings)
    text = lines.text.tobytes() + bytes(PADDING)
    return table.intern_strings(text, lines.starts[:-1], lines.get_lengths())


def assert_ids_match_a_dict(batches):
    table, known = BytesHash(), []
    for batch in batches:
        ids, new_indexes = intern_batch(table, batch)
        known += [batch[new_index] for new_index in new_indexes]
        assert [known[string_id] for string_id in ids] == batch
    assert len(set(known)) == len(known)


@given(st.lists(st.lists(STRINGS, min_size=1), max_size=4))
def test_only_equal_strings_share_an_id(batches):
    assert_ids_match_a_dict(batches)


def test_ids_are_stable_across_resizes():
    sample = np.random.default_rng(1).integers(0, 40_000, (8, 5000)) ** 2
    assert_ids_match_a_dict([[b"%d" % string_id for string_id in row] for row in sample])


@given(st.lists(STRINGS))
def test_ordinals_are_indexes_in_sorted_order(strings):
    ordinals, new_indexes = BytesArray.from_strings(strings).compute_ordinals()
    distinct = sorted(set(strings))
    assert [strings[new_index] for new_index in new_indexes] == distinct
    assert [distinct[ordinal] for ordinal in ordinals] == strings
