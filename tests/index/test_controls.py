"""Synonyms, boosts and pins."""

import random

import pytest
from index.index_builder import add_pages, get_highlights, get_names, make_url, search_names

from index_store.store.index_config import IndexSettings

PAGES = {
    "car": "a car for sale",
    "auto": "automobiles for sale",
    "city": "hotels in New York",
    "scattered": "York has new hotels",
    "short": "NY hotels",
    "docs/laptop": "a laptop for sale",
    "notebook": "a notebook",
    "plans?tier=pro": "what it costs",
    "zh": "电脑",
    "zh2": "计算机",
}
SYNONYMS = (
    "# vehicles\ncar, automobile\n\nNY, new york  # places\nlaptop => notebook\n电脑, 计算机\n"
)
PLANS = "plans?tier=pro"


@pytest.fixture
def configure(build_index, run_cli, tmp_path):
    """Return a function that gives options to `reindex`, and returns the Index."""
    index = build_index(PAGES)
    (tmp_path / "synonyms.txt").write_text(SYNONYMS)

    def reindex(*arguments):
        run_cli("reindex", *arguments)
        return index

    return reindex


def get_signals(hit):
    assert sum(part.score for part in hit.explain()) == pytest.approx(hit.score, rel=1e-5)
    return {part.signal: part.words for part in hit.explain()}


def test_synonyms_expand_the_query(configure):
    index = configure("--synonyms", "synonyms.txt")
    for query, expected in {
        "cars": "auto car",
        "+automobile sale": "auto car",
        '"car"': "car",
        "sale -car": "auto docs/laptop",
        "ny": "city short",
        "new york": "city scattered short",
        "york": "city scattered",
        "laptop": "docs/laptop notebook",
        "notebook": "notebook",
        "电脑": "zh zh2",
    }.items():
        assert search_names(index, query) == expected.split(), query
    assert search_names(index, "car", rank="vsm") == ["auto", "car"]
    typed, synonym = index.search("car")
    assert get_names([typed, synonym]) == ["car", "auto"]
    assert get_signals(synonym)["synonym"] == "car → automobile"
    assert get_highlights(synonym) == ["automobiles"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a => b => c", "more than one =>"),
        ("tv =>", "nothing after =>"),
        ("=> tv", "nothing before =>"),
        ("tv television", "no comma"),
        ("tv; telly, box", "';' in place of a comma"),
        ("tv -> telly, box", "'->' in place of a comma"),
        ("tv, ???", "no word in '???'"),
        ("tv, " + "word " * 13, "more than 12 words"),
    ],
)
def test_bad_synonym_line_is_reported(configure, run_cli, tmp_path, line, cause):
    (tmp_path / "bad.txt").write_text(f"a, b\n\n{line}\n")
    message = run_cli("reindex", "--synonyms", "bad.txt", status=2).stderr
    assert "bad.txt, line 3" in message
    assert cause in message


@pytest.mark.parametrize(
    "argument",
    [
        *(f"--boost={value}" for value in ("/a", "/a=x", "=2", "/a=0", "/a=-1", "/a=nan")),
        *(f"--pin={value}" for value in ("a", "a=", "=http://site.test/", "a=/plans")),
    ],
)
def test_bad_boost_or_pin_is_rejected(configure, run_cli, argument):
    assert (
        f"is not a {argument[2:].partition('=')[0]}"
        in run_cli("reindex", argument, status=2).stderr
    )


def test_stored_boost_out_of_range_is_invalid():
    assert IndexSettings(boosts=(("/a", 2.0),)).is_valid()
    assert not IndexSettings(boosts=(("/a", -2.0),)).is_valid()


def test_controls_stay_until_cleared(configure):
    def get_state(index):
        return (
            len(index.search("car")),
            len(index.search("price")),
            index.search("notebook")[0].score,
        )

    *_, score = initial = get_state(configure())
    configure("--synonyms=synonyms.txt", "--boost=/notebook=2", f"--pin=price={make_url(PLANS)}")
    assert get_state(configure()) == (2, 1, pytest.approx(2 * score))
    assert get_state(configure("--synonyms=", "--boost=", "--pin=")) == initial


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
def test_top_hits_are_selected_by_boosted_score(build_index, run_cli, rank):
    rng = random.Random(1)
    index = build_index(
        {
            f"{rng.choice('aaabc')}/page{n}": "otter " * rng.randint(1, 9)
            + f"word{n} " * (n % 23 + 1)
            for n in range(500)
        }
        | {"other": "heron"}
    )
    factors = {"a": 0.5, "b": 1, "c": 1.2}
    expected = {
        hit.url: hit.score * factors[hit.url.split("/")[3]] * (3 if hit.url.endswith("77") else 1)
        for hit in index.search("otter", 500, rank=rank)
    }
    run_cli("reindex", "--boost=/a/*=0.5", "--boost=/c/*=1.2", "--boost=*77=3")
    hits = [hit for offset in (0, 10) for hit in index.search("otter", 10, offset, rank)]
    assert [hit.score for hit in hits] == pytest.approx(sorted(expected.values())[::-1][:20])
    assert [hit.score for hit in hits] == pytest.approx([expected[hit.url] for hit in hits])
    assert any("boost" in signals for signals in list(map(get_signals, hits)))


def test_pinned_pages_come_first(configure, index_directory):
    index = configure(
        *(f"--pin=For Sale={make_url(name)}" for name in (PLANS, "docs/laptop", "missing")),
        f"--pin=a=b={make_url('car')}",
        f"--pin=hotelz={make_url('car')}",
    )
    results = index.search("for sale!")
    assert (results.total, get_names(results)[:2]) == (4, [PLANS, "docs/laptop"])
    assert [hit.to_dict()["pinned"] for hit in results] == [True, True, False, False]
    assert ["pin" in get_signals(hit) for hit in results] == [True, True, False, False]
    assert results[0].score >= results[1].score >= results[2].score
    assert results[0].snippet == "what it costs"
    paged = [index.search("for sale", 1, offset)[0] for offset in range(4)]
    assert [(hit.url, hit.score) for hit in paged] == [(hit.url, hit.score) for hit in results]
    assert index.search("for sale", 0).total == 4
    assert get_names(index.search("for sale", partial=True))[0] == PLANS
    assert search_names(index, "for sale path:/docs") == ["docs/laptop"]
    assert search_names(index, "for sale", path="/car") == ["car"]
    assert PLANS not in search_names(index, "for sale -costs")
    assert PLANS not in search_names(index, "sale")
    assert get_names(index.search("a=b"))[0] == "car"
    assert search_names(index, "hotelz") == ["car"]
    add_pages(index_directory, {PLANS: None})
    assert search_names(index, "for sale") == ["auto", "car", "docs/laptop"]


def test_pinned_version_replaces_its_group(build_index, run_cli):
    page = {"title": "Guide", "text": "how to install the program on a server, step by step"}
    index = build_index({"v1/guide": page, "v2/guide": page})
    assert search_names(index, "install") == ["v2/guide"]
    run_cli("reindex", f"--pin=install={make_url('v1/guide')}")
    assert search_names(index, "install") == ["v1/guide"]
    assert "pin" in get_signals(index.search("install")[0])
