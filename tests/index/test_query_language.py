import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from index.index_builder import add_pages, get_names, search_names, write_index

from index_store import UsageError


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    index_directory = tmp_path_factory.mktemp("language") / "index"
    pages = {
        "cat": {"title": "Feline care", "text": "cat", "language": "en-GB"},
        "dog": {"title": "Canine care", "text": "dog"},
        "pets/both": {"text": "dog cat feline", "sections": "top\tPets"},
        "pets/fish": {"text": "fish catalog", "content_type": "application/pdf"},
        "old": "cat dog fish",
    }
    index = write_index(index_directory, pages)
    other = {"text": "cat fish café 数据库，os.path", "language": "de"}
    add_pages(index_directory, {"old": None, "http://docs.other.test:81/x": other})
    return index


OTHER = "http://docs.other.test:81/x"


@pytest.mark.parametrize(
    ("query", "pages"),
    [
        ("cat dog", f"cat dog {OTHER} pets/both"),
        ("+dog cat", "dog pets/both"),
        ("+cat +dog", "pets/both"),
        ("cat -dog", f"cat {OTHER}"),
        ('cat -"dog cat"', f"cat {OTHER}"),
        ("cat -(dog fish)", "cat"),
        ('"dog cat" fish', "pets/both"),
        ('"cat dog"', ""),
        ("cat AND dog", "pets/both"),
        ("dog OR fish", f"dog {OTHER} pets/both pets/fish"),
        ("cat NOT dog", f"cat {OTHER}"),
        ("cat AND NOT dog AND NOT fish", "cat"),
        ("cat AND (dog OR fish)", f"{OTHER} pets/both"),
        ("dog OR cat AND fish", f"dog {OTHER} pets/both"),
        ("dog OR (? AND ?)", "dog pets/both"),
        ("dog and fish", f"dog {OTHER} pets/both pets/fish"),
        ("cata*", "pets/fish"),
        ("feline-ca*", "cat pets/both"),
        ("ca* -care", f"{OTHER} pets/both pets/fish"),
        ("title:feline", "cat"),
        ('title:"canine care"', "dog"),
        ("title:fel*", "cat"),
        ("title:(feline OR canine)", "cat dog"),
        ("cat site:other.test", OTHER),
        ("cat site:ther.test", ""),
        ("cat -site:other.test", "cat pets/both"),
        ("site:site.test/pets", "pets/both pets/fish"),
        ("cat path:/pets", "pets/both"),
        ("cat lang:en", "cat"),
        ("cat (lang:en OR lang:de)", f"cat {OTHER}"),
        ("fish type:pdf", "pets/fish"),
        ("fish TYPE:html", OTHER),
        ("-dog", "dog pets/both"),
        ("", ""),
        ("  \t", ""),
    ],
)
@pytest.mark.parametrize("rank", ["bm25", "vsm"])
def test_query_matches_the_expected_pages(index, query, pages, rank):
    assert search_names(index, query, rank=rank) == pages.split()


def test_filters_can_be_passed_as_arguments(index):
    assert search_names(index, "cat dog", path="pets") == ["pets/both"]
    assert search_names(index, "cat", lang="de", site="other.test", type="html") == [OTHER]
    assert index.facets()["type"] == {"html": 4, "pdf": 1}


@pytest.mark.parametrize(
    ("earlier", "pages"), [("cat", [OTHER]), ("catalog -dog", ["pets/fish"]), ("dog", [])]
)
def test_a_search_within_earlier_results(index, earlier, pages):
    assert search_names(index, "fish", within=[earlier]) == pages


def test_pagination_has_no_gaps_or_overlaps(index):
    everything = get_names(index.search("cat dog fish"))
    paged = [
        get_names(index.search("cat dog fish", limit=2, offset=start)) for start in (0, 2, 4, 6)
    ]
    assert paged == [everything[:2], everything[2:4], everything[4:], []]
    assert index.search("cat", limit=0).total == 3


@pytest.mark.parametrize("query", ["ca*", '"dog cat"'])
def test_repeating_a_prefix_or_a_phrase_changes_nothing(index, query):
    once, often = (index.search(f"{query} " * times) for times in (1, 300))
    assert [(hit.url, hit.score) for hit in often] == [(hit.url, hit.score) for hit in once]


def test_query_over_the_length_limit_is_rejected(index):
    assert index.search("cat " * 1024).total == 3
    with pytest.raises(UsageError, match="4,096"):
        index.search("x" * 4097)


@pytest.mark.parametrize("unit", ["(", "(cat ", "NOT ", "-(", "cat AND ", '"', "数据", "a.", "c* "])
def test_maximum_length_query_of_one_repeated_token_is_searched(index, unit):
    query = (unit * 4096)[:2000] + " dog " + ")" * 2000
    assert index.search(query).query == query


WORDS = "cat dog fish care the dgo catt café 数据库 os.path C++ AND OR NOT"
SYNTAX = "title: site: path: lang: type: // %"
PIECES = [*WORDS.split(), *SYNTAX.split(), *'()"“”+-*:._#\\\0\u0301\ud800ﬁİ', *" " * 12]


@settings(max_examples=600)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join),
    st.sampled_from(["bm25", "vsm"]),
    st.booleans(),
)
def test_arbitrary_query_text_is_accepted(index, query, rank, partial):
    results = index.search(query, rank=rank, partial=partial)
    assert results.total == len(results)
    assert "old" not in get_names(results)
    for hit in results:
        assert sum(part.score for part in hit.explain()) == pytest.approx(hit.score, abs=1e-4)
        assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.marks)
    assert set(search_names(index, "cat", within=[query])) <= set(search_names(index, "cat"))
    assert all(
        index.search(completion).total
        for completion in index.complete(query.split(" ")[0])
        if completion.isalpha()
    )
