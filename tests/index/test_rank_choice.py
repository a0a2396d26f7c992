"""The choice of a ranking."""


def test_hybrid_needs_vectors(build_index, run_cli):
    assert build_index({"a": "otter"}).ranks() == ("bm25", "vsm")
    assert "--semantic" in run_cli("search", "otter", "--rank=hybrid", status=2).stderr
    assert "--semantic" in run_cli("similar", "1", "--rank=hybrid", status=2).stderr


def test_vsm_scores_a_known_identifier_as_one_stem(build_index):
    filler = " ".join(f"word{n}" for n in range(50))
    index = build_index(
        {
            "exact": f"max_pool_size {filler}",
            "parts": {"title": "Pool size", "text": "max"},
            "x": "x",
        }
    )
    assert [hit.title for hit in index.search("max_pool_size", rank="vsm")] == [""]
    assert index.search("pool_size_max", rank="vsm")[0].title == "Pool size"
