"""The shortcuts of top-k collection and phrase matching, compared with exhaustive results."""

import random

import pytest
from index.index_builder import get_names, search_names, write_index

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron"]


def make_sentences(rng, count):
    return " ".join(" ".join(rng.choices(WORDS, k=9)) + "." for _ in range(count))


@pytest.fixture(scope="module")
def listing_index(tmp_path_factory):
    """Posts and listings that quote them. Some of each have two versions."""
    rng = random.Random(1)
    texts = {f"post{n}": make_sentences(rng, 3) for n in range(40)}
    pages = {f"v2/{name}": {"title": name, "text": text} for name, text in texts.items()}
    for n in range(12):
        quoted = rng.sample(sorted(texts), 4)
        pages[f"v2/list{n}"] = {
            "title": f"list{n}",
            "text": "\n".join(texts[name] for name in quoted),
            "links": {f"v2/{name}": name for name in quoted},
        }
    for name in list(pages)[::3]:
        pages[name.replace("v2", "v1")] = pages[name]
    with write_index(tmp_path_factory.mktemp("listings") / "index", pages) as index:
        yield index


@pytest.mark.parametrize("options", [{}, {"rank": "vsm"}, {"sort": "date"}])
def test_top_hits_do_not_depend_on_the_limit(listing_index, options):
    signals, has_alternates = set(), False
    for query in [*WORDS, "amber birch", '"cedar delta"', "ember -post3", "fjord grove heron"]:
        expected = listing_index.search(query, limit=1000, **options)
        signals |= {part.signal for hit in expected for part in hit.explain()}
        has_alternates |= any(hit.alternates for hit in expected)
        for limit in (0, 1, 2, 5, 20):
            results = listing_index.search(query, limit=limit, **options)
            assert results.total == expected.total
            assert get_names(results) == get_names(expected[:limit])
            assert [hit.score for hit in results] == [hit.score for hit in expected[:limit]]
    assert "listing" in signals and has_alternates


def test_phrases_skip_camel_case_parts_at_any_frequency_ratio(build_index):
    rng = random.Random(2)
    weights = {"amber": 30, "birch": 20, "cedar": 1, "amberBirch": 10, "cedarAmber": 2}
    pages = {
        f"page{n}": " ".join(rng.choices(list(weights), list(weights.values()), k=8))
        for n in range(150)
    }
    index = build_index(pages)
    for length in (1, 2, 2, 3) * 10:
        phrase = " ".join(rng.choices(WORDS[:3], k=length))
        expected = sorted(name for name, text in pages.items() if f" {phrase} " in f" {text} ")
        assert search_names(index, f'"{phrase}"') == expected
