"""The API behind the MCP tools: `Hit.passage` and `Index.pages_with_prefix`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from index.index_builder import ORIGIN, write_index

from index_store.search.passage_context import MAX_PASSAGE_LENGTH, expand_passage
from index_store.utils.text_breaks import find_chunk_end

SENTENCES = " ".join(f"Sentence {n} is about café número{n} and little else." for n in range(200))
URLS = [
    "file:///library/d",
    "http://b.test/library/a",
    "http://b.test/library/caf%C3%A9",
    "http://b.test/library_old",
    "https://a.test:8443/library/b",
]
texts = st.lists(
    st.tuples(st.sampled_from(["a", "é", "語", "🍐", " ", "b. ", "\n", "\f"]), st.integers(1, 700))
).map(lambda runs: "".join(text * count for text, count in runs))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    pages = {
        "api": {
            "text": "Intro\n\fsplit(path)\nSplits it.\n\fjoin(a)\n\fjoin(a, b)\nConcatenates.\n"
            "Raises TypeError.\n\fwalk(top)\nWalks it.",
            "sections": "split\tsplit(path)\njoin\tjoin(a)\njoin2\tjoin(a, b)\nwalk\twalk(top)",
        },
        "prose": SENTENCES,
        "described": {"text": "Nothing here.", "description": "About medlars."},
    }
    with write_index(tmp_path_factory.mktemp("passages") / "index", pages) as index:
        yield index


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("join", "join(a)\njoin(a, b)\nConcatenates.\nRaises TypeError."),
        ("TypeError", "join(a, b)\nConcatenates.\nRaises TypeError."),
        ("split", "split(path)\nSplits it."),
        ("medlars", "About medlars."),
    ],
)
def test_a_passage_is_the_whole_entry_or_description(index, query, expected):
    assert index.search(query)[0].passage == expected


def test_a_passage_of_a_long_block_has_whole_sentences(index):
    passage = index.search("número120")[0].passage
    assert "número120" in passage
    assert passage.startswith("…Sentence")
    assert passage.endswith("else.…")
    assert 1000 < len(passage) <= MAX_PASSAGE_LENGTH + 2


def test_a_passage_deep_in_an_entry_starts_with_its_signature():
    text = f"Intro\n\fget\nV get(K key)\n{SENTENCES}".encode()
    passage = expand_passage(text, text.index(b"Sentence 150"))
    assert passage.startswith("get\nV get(K key)\n…Sentence 14")


@given(texts, texts)
def test_a_passage_is_bounded_and_contains_the_match(before, after):
    passage = expand_passage(f"{before}MATCH{after}".encode(), len(before.encode()))
    assert "MATCH" in passage
    assert "\f" not in passage
    assert len(passage) <= MAX_PASSAGE_LENGTH + 2


@given(texts.filter(bool), st.integers(1, 3000))
def test_a_chunk_is_bounded_and_not_empty(text, max_length):
    start = len(text) // 2
    assert start < find_chunk_end(text, start, max_length) <= min(start + max_length, len(text))


def test_a_prefix_is_a_url_a_host_or_a_path(tmp_path):
    pages = {url: f"text {n}" for n, url in enumerate(reversed(URLS))}
    with write_index(tmp_path / "index", pages | {ORIGIN + "library/gone": None}) as index:
        for prefix, expected in {
            "": URLS,
            "/library/": URLS[:3] + URLS[4:],
            "library/*": URLS[:3] + URLS[4:],
            "/library/café": URLS[2:3],
            "/library_": URLS[3:4],
            "HTTP://B.test": URLS[1:4],
            "a.test:8443/lib": URLS[4:],
            "file:///library": URLS[:1],
            "/%": [],
        }.items():
            assert [page.url for page in index.pages_with_prefix(prefix)] == expected, prefix
