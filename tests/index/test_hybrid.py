"""Searching by meaning."""

import numpy as np
import pytest
from index.index_builder import add_pages, get_names, make_url, write_index
from support.embedding_models import SMALL_MODEL, require_model, write_model

from index_store import open_index
from index_store.admin.reindex import rebuild_index
from index_store.admin.remove import remove_pages
from index_store.search.reader_manager import ReaderManager
from index_store.semantic.model2vec import load_source_model

PAGES = {
    "garage": {"title": "Garage", "text": "We repair any car quickly."},
    "trade/used": {"title": "Used", "text": "A car for sale."},
    "clinic": {"title": "Clinic", "text": "The doctor has a fee."},
    "harbor": {"title": "Harbor", "text": "A boat crosses the ocean."},
    "empty": {"title": "", "text": ""},
}


@pytest.fixture
def build_semantic_index(index_directory, tmp_path):
    def build(pages=PAGES, model=None, **model_options):
        write_index(index_directory, pages)
        rebuild_index(
            index_directory, model=model or write_model(tmp_path / "model", **model_options)
        )
        return open_index(index_directory)

    return build


@pytest.mark.parametrize(
    "options", [{}, {"is_unigram": True}, {"has_mapping": True}, {"dimensions": 300}], ids=str
)
def test_a_page_is_found_with_none_of_the_words(build_semantic_index, options):
    index = build_semantic_index(**options)
    assert get_names(index.search("mend automobile")) == ["garage", "trade/used"]
    assert get_names(index.search("Physician")) == ["clinic"]
    assert index.search("mend automobile", rank="bm25").total == 0


@pytest.mark.parametrize("query", ["giraffe zebra", "xqzjvk", "physician_2", "§", "phys*"])
def test_a_query_about_nothing_on_the_site_has_no_hits(build_semantic_index, query):
    assert build_semantic_index().search(query).total == 0


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("automobile -sale", ["garage"]),
        ("automobile +sale", ["trade/used"]),
        ("automobile path:/trade", ["trade/used"]),
        ('automobile "any car"', ["garage"]),
        ("automobile AND quickly", []),
        ("car -automobile", ["garage", "trade/used"]),
        ("+automobile", []),
        ('"mend automobile"', []),
        ("title:automobile", []),
    ],
)
def test_the_query_language_binds(build_semantic_index, query, expected):
    assert sorted(get_names(build_semantic_index().search(query))) == expected


def test_the_best_passage_is_the_snippet_and_the_section(build_semantic_index):
    text = "\f" + "filler " * 640 + "\f" + "doctor fee " * 128 + "\f" + "filler " * 640
    page = {"text": text, "sections": "a\tFirst\nb\tSecond\nc\tThird"}
    [hit] = build_semantic_index({"long": page, "other": "boat"}).search("physician price")
    assert "doctor fee" in hit.snippet
    assert hit.section.title == "Second"


def test_paging_and_explanations_agree_across_segments(build_semantic_index, index_directory):
    rng = np.random.default_rng(1)
    words = ["car", "repair", "doctor", "fee", "ocean", "boat", "filler"]
    pages = [
        (f"p{n}", {"text": " ".join(rng.choice(words, 6)), "links": {f"p{n // 9}": "link"}})
        for n in range(300)
    ]
    index = build_semantic_index(dict(pages[:250]))
    add_pages(index_directory, dict(pages[240:]))
    query = "mend automobile doctor price"
    results = index.search(query, limit=1000)
    assert results.total == len(results) > 150
    paged = [hit for n in range(0, 300, 70) for hit in index.search(query, limit=70, offset=n)]
    assert [(hit.url, hit.score) for hit in paged] == [(hit.url, hit.score) for hit in results]
    assert "meaning" in [part.signal for part in results[0].explain()]
    for hit in results[::7]:
        assert sum(part.score for part in hit.explain()) == pytest.approx(hit.score, rel=1e-4)


def test_vectors_follow_changes_merges_and_removals(build_semantic_index, index_directory):
    index = build_semantic_index()
    add_pages(index_directory, {"garage": "The doctor is in.", "clinic": None})
    assert get_names(index.search("physician")) == ["garage"]
    for n in range(10):
        add_pages(index_directory, {f"zoo{n}": "giraffe" if n == 2 else f"filler {n}"})
    assert len(ReaderManager(index_directory).get().segments) < 10
    assert get_names(index.search("zebra")) == ["zoo2"]
    remove_pages(index_directory, make_url("zoo2"))
    assert index.search("zebra").total == 0
    assert get_names(index.search("automobile")) == ["trade/used"]


def test_an_index_without_pages_has_no_hits(build_semantic_index):
    assert build_semantic_index({}).search("automobile").total == 0


def test_a_real_model_finds_paraphrases(build_semantic_index):
    pages = {
        "refunds": {"title": "Refunds", "text": "Return an item within 30 days to be reimbursed."},
        "parking": {"title": "Parking", "text": "Leave your car in the garage behind the shop."},
        "jobs": {"title": "Careers", "text": "We are hiring engineers. Apply for a position."},
    }
    index = build_semantic_index(pages, require_model())
    assert get_names(index.search("employment opportunities")) == ["jobs"]
    assert get_names(index.search("vehicle storage")) == ["parking"]
    assert index.search("volcano eruption").total == 0


def test_tokens_agree_with_the_reference_tokenizer(build_semantic_index, index_directory):
    from huggingface_hub import try_to_load_from_cache
    from tokenizers import Tokenizer

    build_semantic_index(model=require_model())
    text = "Unbelievably naïve Übermensch asyncio 2024 网络 привет getElementById"
    reference = Tokenizer.from_file(try_to_load_from_cache(SMALL_MODEL, "tokenizer.json"))
    source = load_source_model(SMALL_MODEL)
    ids = reference.compile().encode(text, add_special_tokens=False).ids
    expected = source.embeddings[[n for n in ids if source.tokens[n] != "[UNK]"]]
    model = ReaderManager(index_directory).get().model
    token_ids = [token for _, tokens in model.encode_words(text) for token in tokens]
    actual = model.get_vectors(np.array(token_ids))
    assert np.abs(actual - expected).max() <= np.abs(expected).max() / 250


def test_a_search_within_another_keeps_what_that_found_by_meaning(build_semantic_index):
    index = build_semantic_index()
    assert get_names(index.search("quickly", within=["automobile"])) == ["garage"]
    assert index.search("sale", within=["automobile -sale"]).total == 0
