"""Spelling correction and completion."""

from itertools import product

import pytest
from index.index_builder import get_names, write_index


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    pages = {
        "1": "postgres replication with asyncio.gather in utf8",
        "2": "postgres table, and postal tables",
        "3": "postgres table cable Größe",
    }
    return write_index(tmp_path_factory.mktemp("spelling") / "index", pages)


@pytest.mark.parametrize(
    ("query", "corrected"),
    [
        ("postgers", "postgres"),
        ("ostgres", "postgres"),
        ("Postgrez replicaton", "postgres replication"),
        ("tabke", "table"),
        ("postgres xable", "postgres table"),
        ("asyncio.gahter", "asyncio.gather"),
        ("Größx", "grösse"),
        ("postgers -cable", "postgres -cable"),
        ("title:postgers", "title:postgres"),
        ("postgers path:postgers", "postgres path:postgers"),
        ("postgers “postgers”", "postgres “postgers”"),
        ("+postgers", None),
        ('"postgers"', None),
        ("table -postgers", None),
        ("cable", None),
        ("utf9", None),
        ("zzzzqqq", None),
    ],
)
def test_unknown_word_is_corrected(index, query, corrected):
    results = index.search(query)
    assert (results.query, results.corrected) == (query, corrected)
    if corrected:
        assert get_names(results) == get_names(index.search(corrected))


@pytest.mark.parametrize(
    ("query_text", "completions"),
    [
        ("pos", ["postgres", "postal"]),
        ("Big TAB", ["Big table"]),
        ("asyncio.", ["asyncio.gather"]),
        ("pos ", []),
        ("wit", []),
        ("", []),
    ],
)
def test_completions_are_ordered_by_frequency(index, query_text, completions):
    assert index.complete(query_text) == completions


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
def test_partial_word_is_not_corrected(index, rank):
    results = index.search("replicatio", partial=True, rank=rank)
    assert (get_names(results), results.corrected) == (["1"], None)


SMALL_SITE = {"1": "sql portal, with a lost house", "2": "en route to the table"}


@pytest.mark.parametrize(
    ("query", "corrected", "suggestion"),
    [
        ("SSL", None, "sql"),
        ("cost", None, "lost"),
        ("env", None, "en"),
        ("portugal", None, "portal"),
        ("mouse", None, "house"),
        ("ROUTA", None, "route"),
        ("routa", "route", None),
        ("lsot", "lost", None),
        ("lst house", "lost house", None),
        ("cost portal", None, "lost portal"),
        ("cost tabel", "cost table", "lost table"),
        ("table", None, None),
    ],
)
def test_doubtful_correction_is_only_suggested(build_index, query, corrected, suggestion):
    results = build_index(SMALL_SITE).search(query).to_dict()
    assert (results["corrected"], results["suggestion"]) == (corrected, suggestion)


def test_large_vocabulary_corrects_shorter_words(build_index):
    words = " ".join(map("".join, product("bdfgjkmqvwz", repeat=4)))
    index = build_index({**SMALL_SITE, "3": words})
    assert index.search("losr").corrected == "lost"
    assert [index.search(query).corrected for query in ("SSL", "env", "portugal")] == [None] * 3


def test_command_prints_the_suggestion(build_index, run_cli):
    build_index(SMALL_SITE)
    output = run_cli("search", "cost")
    assert (output.stdout, output.stderr.splitlines()[0]) == ("", "Did you mean: lost")


def test_completion_is_the_base_form_of_its_stem(build_index):
    assert build_index({"a": "encodable encode encoding"}).complete("enc") == ["encode"]


def test_prefix_is_not_scored_as_a_rare_term(build_index):
    others = {str(number): f"encoding page{number}" for number in range(20)}
    index = build_index(
        {"json": "json encoding", "more": "json parsing", "odd": "enc here", **others}
    )
    hits = [hit.url.rpartition("/")[2] for hit in index.search("json enc", partial=True)]
    assert hits[:2] == ["json", "more"]


def test_completion_avoids_rare_surface_forms(build_index):
    pages = {str(number): "create" if number % 3 else "creates" for number in range(20)}
    assert build_index({**pages, "odd": "O_CREAT"}).complete("cre") == ["create"]


def test_identifier_of_known_words_is_corrected_but_a_dotted_name_is_not(build_index):
    index = build_index({"1": "gen_server can sever list.sorts, and sport"})
    assert index.search("gen_sever").corrected == "gen_server"
    assert index.search("list.sport").corrected is None
