"""Searches that are merged or nested, and what a hit stores about its page."""

import random
from itertools import islice

import pytest
from index.index_builder import add_pages, get_names, make_url, search_names, write_index

from index_store import Search, UsageError
from index_store.analysis.frequencies import is_keyword

PAGES = {
    "sql/a": "a column that is NOT NULL",
    "sql/b": "null values",
    "sql/c": "create a tablespace",
    "sh/d": "run rm -rf on the tablespace",
    "sh/e": "rm removes (files",
    "sh/f": "unrelated words",
}
SEARCHES = [
    *map(Search, ["NOT NULL", "tablespace", "rm -rf", "rm -files", "(files", '"null values"']),
    Search("tablespace", path="/sql"),
    Search("unrel", partial=True),
    Search("tablespce"),
    Search("rm", within=["tablespace"]),
]


def test_merged_searches_match_their_union_and_nested_ones_their_intersection(tmp_path):
    index, rng = write_index(tmp_path / "index", PAGES), random.Random(19)

    def find(search):
        options = {name: getattr(search, name) for name in ("path", "partial", "within")}
        return set(get_names(index.search(search.query, **options)))

    for _ in range(60):
        first, second, third = rng.sample(SEARCHES, 3)
        union = find(first) | find(second)
        assert set(search_names(index, "", any_of=[first, second])) == union
        nested = search_names(index, "", within=[Search(any_of=[first, second]), third])
        assert set(nested) == union & find(third)


def test_a_merge_is_ranked_and_highlighted_by_its_searches(tmp_path):
    index = write_index(tmp_path / "index", PAGES)
    hits = index.search("", any_of=["tablespace", "rm"])
    assert get_names(hits)[0] == "sh/d" and all(hit.marks and hit.score for hit in hits)
    with pytest.raises(UsageError, match="limit is 64"):
        index.search("", any_of=["rm"] * 65)


def test_similar_takes_the_filters_of_search(tmp_path):
    index = write_index(tmp_path / "index", PAGES)
    assert sorted(get_names(index.similar(make_url("sh/d")))) == ["sh/e", "sql/c"]
    results = index.similar(make_url("sh/d"), path="/sql")
    assert get_names(results) == ["sql/c"] and results.similar_page.url == make_url("sh/d")


@pytest.mark.parametrize("language", ["en", "de"])
def test_stored_top_stems_equal_those_counted_from_the_text(tmp_path, language):
    rng = random.Random(language)
    text = "running runs the others und getName os.path 42 v2 🚀 网络配置 café Häuser c++ it's a_b"

    def make_page():
        body = " ".join(rng.choices(text.split(), k=rng.randrange(30)))
        return {"title": "common", "text": body, "boilerplate": "menu", "language": language}

    add_pages(tmp_path / "index", {str(number): make_page() for number in range(70)})
    index = write_index(tmp_path / "index", {"last": make_page()})
    hits = index.search("common", 100)
    assert len(hits) == 71
    for hit in hits:
        words = index.page(hit.id).words.items()
        assert hit.keywords == list(islice((w for w in words if is_keyword(w[0])), 5))


def test_link_summary_has_the_counts_and_the_first_links(tmp_path):
    pages = {str(n): {"text": "spoke", "links": {"hub": ""}} for n in range(8)}
    pages["hub"] = {"text": "center", "links": dict.fromkeys("7654321", "")}
    index = write_index(tmp_path / "index", pages)
    for hit in index.search("center spoke"):
        summary = hit.link_summary
        assert (summary.parent_count, summary.parents) == (len(hit.parents), (*hit.parents[:5],))
        assert (summary.child_count, summary.children) == (len(hit.children), (*hit.children[:5],))
    assert index.search("center")[0].children == list(map(make_url, "7654321"))
