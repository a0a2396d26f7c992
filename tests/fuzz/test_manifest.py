"""Manifests with a valid checksum and invalid content."""

import json
import os
import shutil
import zlib
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from index.index_builder import add_pages, search_names, write_index

from index_store import open_index
from index_store.admin.check import check_index
from index_store.admin.reindex import rebuild_index
from index_store.errors import DamagedIndexError

KEY_PATHS = [
    *[(name,) for name in ("generation", "revision", "polished", "words", "segments")],
    *[("settings", name) for name in ("stemmer", "stop_words")],
    *[("settings", "weights", name) for name in ("title", "proximity", "pagerank")],
    *[("segments", 0, name) for name in ("file", "stemmer", "deleted")],
    *[("whoosh_contents", number) for number in (0, 1)],
]
VALUES = [-1, 0, 99, 2**63, 1e308, "", "x", "\0", "..", "AAAA", "x" * 300, [], [""], None]


@pytest.fixture(scope="module")
def edit_manifest(tmp_path_factory):
    """Return a function that copies an index and replaces one value of its manifest."""
    original, copy = (tmp_path_factory.mktemp("manifest") / "index" for _ in range(2))

    def edit(key_path, change):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(original, copy)
        manifest = json.loads((copy / "manifest.json").read_text())["manifest"]
        container = reduce(getitem, key_path[:-1], manifest)
        container[key_path[-1]] = change(container[key_path[-1]]) if callable(change) else change
        checksum = zlib.crc32(json.dumps(manifest).encode())
        file = {"format": 1, "checksum": checksum, "manifest": manifest}
        (copy / "manifest.json").write_text(json.dumps(file))
        return copy

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda descriptor: None)
        write_index(original, {"a": "cat dog", "b": "cat"}).close()
        add_pages(original, {"b": "fish cat"})
        yield edit


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60)
@given(st.sampled_from(KEY_PATHS), st.sampled_from(VALUES))
def test_any_manifest_is_read_or_rejected_and_reindex_repairs_it(edit_manifest, key_path, value):
    index_directory = edit_manifest(key_path, value)
    problems = check_index(index_directory)
    try:
        with open_index(index_directory) as index:
            index.status()
            for hit in index.search("cat dog"):
                hit.to_dict(full=True, explain=True)
                index.page(hit.id)
    except DamagedIndexError as error:
        assert problems and "sitesift reindex" in str(error)
    assert rebuild_index(index_directory) == 2
    assert search_names(open_index(index_directory), "cat") == ["a", "b"]


@pytest.mark.parametrize(
    ("key_path", "value", "cause"),
    [
        (("revision",), 2**63, "a count"),
        (("segments", 0, "file"), "\0", "misnamed"),
        (("segments", 0, "file"), "..", "misnamed"),
        (("segments",), lambda segments: segments * 2, "listed twice"),
        (("whoosh_contents", 0), "\0", "misnamed"),
        (("settings", "stemmer"), "klingon", "stemmer"),
        (("settings", "weights", "proximity"), 1e308, "weight"),
    ],
)
def test_check_reports_invalid_manifest_values(edit_manifest, key_path, value, cause):
    [problem] = check_index(edit_manifest(key_path, value))
    assert "manifest.json is damaged" in problem and cause in problem
