"""Searching several indexes as one."""

import json
import random

import pytest
from index.index_builder import add_pages, get_names, make_url, write_index
from support.command import Sitesift

from index_store import NotFoundError, UsageError, open_index

WORDS = [f"{a}{b}" for a in ("ka", "lo", "mi", "ne", "su") for b in ("bar", "dot", "fen", "gul")]


def make_pages(rng, host, count, max_length):
    def make_text(length):
        return " ".join(rng.choices(WORDS, range(len(WORDS), 0, -1), k=length))

    return {
        f"http://{host}/{number}": {
            "title": make_text(rng.randint(1, 5)),
            "text": make_text(rng.randint(5, max_length)),
        }
        for number in range(count)
    }


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
def test_scores_equal_those_of_one_index_of_the_same_pages(tmp_path, rank):
    rng = random.Random(18)
    short, long = make_pages(rng, "a.test", 90, 30), make_pages(rng, "b.test", 120, 900)
    write_index(tmp_path / "a", short)
    write_index(tmp_path / "b", long)
    single = write_index(tmp_path / "all", short | long)
    combined = open_index([tmp_path / "a", tmp_path / "b"])
    for _ in range(40):
        query = rng.choice(["{} {} {} {}", "{}", '"{} {}"', "{} -{}", "{:.3}* {}", "title:{} {}"])
        query = query.format(*rng.sample(WORDS, 4))
        expected, actual = (index.search(query, 300, 0, rank) for index in (single, combined))
        assert {hit.url: hit.score for hit in actual} == pytest.approx(
            {hit.url: hit.score for hit in expected}, rel=1e-3
        ), query


@pytest.fixture
def directories(tmp_path):
    write_index(
        tmp_path / "old/docs",
        {"shared": "first copy of walrus", "a": {"text": "walrus tusks", "links": {"shared": "x"}}},
    )
    write_index(
        tmp_path / "new/docs",
        {
            "b": {"text": "walrus -rf whiskers", "links": {"c": "y"}},
            "c": "seal",
            "shared": "walrus",
        },
    )
    return [tmp_path / "old/docs", tmp_path / "new/docs"]


def test_hits_and_lookups_reach_the_index_that_has_the_page(directories):
    index = open_index(directories)
    hits = {hit.url: hit for hit in index.search("walrus")}
    assert {url: (hit.index, hit.snippet) for url, hit in hits.items()} == {
        make_url("shared"): ("old/docs", "first copy of walrus"),
        make_url("a"): ("old/docs", "walrus tusks"),
        make_url("b"): ("new/docs", "walrus -rf whiskers"),
    }
    assert len(index) == index.status().pages == 4
    assert sorted(get_names(index.pages())) == ["a", "b", "c", "shared"]
    assert all(index.page(page.id).url == page.url for page in index.pages())
    hit = hits[make_url("b")]
    assert index.page(hit.id).url == hit.url and index.page(hit.url).id == hit.id
    assert hit.children == [index.page(link.id).url for link in index.children(hit.id)]
    assert hit.children == [make_url("c")]
    assert "whiskers" in index.get_markdown(hit.url)
    assert sorted(get_names(index.similar(hit.url))) == ["a", "shared"]
    assert get_names(index.search("walrus -rf"))[0] == "b"
    assert index.why(make_url("c")).outcome == "indexed"
    with pytest.raises(NotFoundError):
        index.page(make_url("absent"))


def test_a_commit_to_either_index_is_seen(directories):
    index = open_index(directories)
    add_pages(directories[0], {"shared": None})
    add_pages(directories[1], {"d": "walrus pups"})
    assert {hit.url: hit.index for hit in index.search("walrus")} == {
        make_url("a"): "old/docs",
        **dict.fromkeys(map(make_url, ["b", "d", "shared"]), "new/docs"),
    }


def test_one_directory_named_twice_is_one_index(directories):
    index = open_index([directories[0], directories[0] / "../docs"])
    assert [hit.index for hit in index.search("walrus")] == [None, None]
    with pytest.raises(UsageError, match="empty"):
        open_index([])


def test_search_takes_several_indexes(directories, run_cli):
    options = [*("--index", directory) for directory in directories]
    for arguments in (["search", "walrus", *options], [*options, "search", "walrus"]):
        assert json.loads(run_cli(*arguments, "--json").stdout)["total"] == 3


@pytest.mark.parametrize("command", ["crawl", "status", "reindex", "export", "demo"])
def test_other_commands_refuse_a_second_index(tmp_path, command):
    result = Sitesift(tmp_path)(command, "--index", "a", "--index", "b", status=2)
    assert "takes one --index" in result.stderr
