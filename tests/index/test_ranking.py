import math
import random
from collections import Counter

import pytest
from index.index_builder import add_pages, get_names

from index_store import UsageError, open_index
from index_store.admin.reindex import rebuild_index


@pytest.mark.parametrize(
    "field", ["title", "headings", "description", "keywords", "emphasis", "alt"]
)
def test_field_match_increases_the_score(build_index, field):
    plain = {"text": "otter river"}
    index = build_index({"1": plain | {field: "heron"}, "2": plain | {field: "otter"}})
    assert get_names(index.search("otter")) == ["2", "1"]


@pytest.mark.parametrize(
    ("query", "worse", "better"),
    [
        ("otter dam", "otter river bank", "otter river dam"),
        ("otter dam", "otter b c d e f g h dam", "otter dam b c d e f g h"),
        ("running", "he run", "he running"),
        ("otter", {"text": "river", "boilerplate": "otter"}, {"text": "otter", "boilerplate": "x"}),
        ("how do I teach an otter to swim in a cold river?", "cold", "otter swim river"),
    ],
)
def test_better_of_two_similar_pages_ranks_first(build_index, query, worse, better):
    assert get_names(build_index({"1": worse, "2": better}).search(query)) == ["2", "1"]


def test_a_page_is_found_by_its_url_and_by_the_text_of_links_to_it(build_index):
    index = build_index(
        {"1": {"links": {"otters/care.html": "grooming"}}, "otters/care.html": "text"}
    )
    assert (
        get_names(index.search("otter"))
        == get_names(index.search("grooming"))
        == ["otters/care.html"]
    )


def test_inlinks_break_ties(build_index):
    index = build_index({"1": "otter", "2": "otter", "3": {"links": {"2": ""}}})
    assert get_names(index.search("otter")) == ["2", "1"]


def test_weights_are_settings(build_index, index_directory):
    index = build_index(
        {"1": {"title": "otter care", "text": "x"}, "2": {"title": "x", "text": "otter"}}
    )
    assert get_names(index.search("otter")) == ["1", "2"]
    rebuild_index(index_directory, weight=["title=0"])
    assert get_names(index.search("otter")) == ["2", "1"]


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
@pytest.mark.parametrize("query", ["otter dams", '"otter dams"', "ott*", "otter -x", "Otter dams"])
def test_the_explanation_sums_to_the_score(build_index, run_cli, query, rank):
    rich = {"title": "Otter dams", "text": "otter dams, otter -x", "headings": "Dams"}
    build_index(
        {"otter": rich, "2": {"text": "otter dams", "links": {"otter": "otter"}}, "3": "heron"}
    )
    [results] = run_cli("search", query, "--rank", rank, "--explain", "--json").objects
    assert len(results["hits"]) == 2
    for hit in results["hits"]:
        assert hit["score"] > 0
        assert sum(part["score"] for part in hit["explain"]) == pytest.approx(hit["score"], 1e-4)


def test_the_explanation_names_each_field_and_signal(build_index, run_cli):
    build_index({"1": {"title": "Otter dams", "text": "otter dams"}})
    output = run_cli("search", "otter dams", "--explain").stdout
    for line in ("title: otter", "body: dams", "words together", "exact title", "pagerank"):
        assert line in output


def test_vsm_is_tf_idf_over_max_tf_with_cosine_and_a_title_boost(index_directory):
    rng = random.Random(0)
    words = ["cat", "dog", "fish", "bird", "newt", "crab", "moth", "wasp"]
    pages = {}
    for _ in range(3):
        batch = {
            str(number): {
                "title": " ".join(rng.choices(words, k=rng.randint(0, 2))),
                "text": " ".join(rng.choices([*words, "the"], k=rng.randint(1, 9))),
            }
            for number in rng.sample(range(40), 20)
        }
        add_pages(index_directory, batch)
        pages |= batch

    def vector(text):
        tf = Counter(word for word in text.split() if word != "the")
        return {w: tf[w] * math.log2(len(pages) / doc_freq[w]) / max(tf.values()) for w in tf}

    def cosine(a, b):
        product = sum(a[word] * b.get(word, 0) for word in a)
        return product and product / math.hypot(*a.values()) / math.hypot(*b.values())

    pages["0"] = {"title": "", "text": "cat dog newt"}
    add_pages(index_directory, {"0": pages["0"]})
    doc_freq = Counter(w for p in pages.values() for w in {*" ".join(p.values()).split()})
    for query in ("cat", "dog the fish", "newt newt moth", '"cat dog" wasp'):
        query_vector = vector(query.replace('"', ""))
        scores = {
            name: cosine(query_vector, vector(page["text"]))
            + 3 * cosine(query_vector, vector(page["title"]))
            for name, page in pages.items()
            if '"' not in query or any("cat dog" in field for field in page.values())
        }
        hits = open_index(index_directory).search(query, rank="vsm")
        assert len(hits) > 0
        expected = {name: score for name, score in scores.items() if score}
        assert dict(zip(get_names(hits), [h.score for h in hits], strict=True)) == pytest.approx(
            expected
        )


def test_a_cosine_is_at_most_one_when_the_query_is_stop_words(build_index):
    index = build_index({"1": "who who who cat", "2": "dog"})
    assert index.search("who", rank="vsm")[0].score == pytest.approx(3 / math.hypot(3, 1))


def test_the_default_limit_is_10_and_50_for_vsm(build_index):
    index = build_index({str(number): "otter" for number in range(60)})
    assert [len(index.search("otter", rank=rank)) for rank in ("bm25", "vsm")] == [10, 50]
    with pytest.raises(UsageError, match="bm25 or vsm"):
        index.search("otter", rank="best")
