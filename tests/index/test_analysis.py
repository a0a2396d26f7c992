"""Languages, stems and stop words."""

import pytest
from index.index_builder import add_pages, get_names, search_names
from support.requirements import require_data

from index_store.admin.reindex import rebuild_index
from index_store.analysis.stemming import get_analyzer
from index_store.utils.input_files import read_stop_words


@pytest.mark.parametrize(
    ("language", "text", "query"),
    [
        ("de", "Die Häuser", "haus"),
        ("fr-CA", "les chevaux", "cheval"),
        ("es", "la información", "informacion"),
        ("es", "las canciones", "canción"),
        ("ru", "новые книги", "книга"),
        ("el", "ΟΔΟΣ", "οδός"),
        ("tr", "İstanbul", "istanbul"),
        ("ar", "كِتَاب", "كتاب"),
        ("hi", "किताबें", "किताब"),
        ("xx", "connections", "connected"),
        ("", "Ｆｕｌｌ ﬁle", '"full file"'),
        ("", "the author’s notes", '"author notes"'),
        ("zh", "使用Python编程", "python"),
        ("zh", "我的猫很好", "猫"),
        ("ja", "ﾃﾞｰﾀを保存", "データ"),
        ("ko", "서울에서 만나요", "서울"),
    ],
)
def test_page_without_a_declared_language_is_found(build_index, language, text, query):
    index = build_index({"1": {"text": text, "language": language}, "2": "something else"})
    assert search_names(index, query) == ["1"]


def test_cjk_words_do_not_match_nonadjacent_characters(build_index):
    index = build_index(
        {"whole": "使用数据库保存", "part": "这些数据很好", "scattered": "库中有据可数"}
    )
    assert get_names(index.search("数据库")) == ["whole", "part"]
    assert search_names(index, '"数据库"') == ["whole"]


def test_an_identifier_of_stop_words_is_found_after_a_longer_word(build_index):
    index = build_index({"1": "set __all__ here", "2": "multiprocessing", "3": "all of it"})
    assert search_names(index, "multiprocessing __all__") == ["1", "2"]


def test_stop_words_rank_only_when_the_query_has_nothing_else(build_index):
    index = build_index({"1": "the the the", "2": "a river"})
    assert search_names(index, "the river") == ["2"]
    assert search_names(index, "the") == ["1"]


def test_phrase_does_not_span_fields_or_pages(build_index):
    index = build_index(
        {"1": {"title": "red", "text": "green", "boilerplate": "blue"}, "2": "black"}
    )
    for phrase in ('"red green"', '"green blue"', '"blue black"'):
        assert search_names(index, phrase) == []


def test_porter_gives_the_published_stems():
    lines = require_data("porter/pairs.tsv").read_text().splitlines()
    pairs = [line.split("\t") for line in lines]
    term = get_analyzer("porter").compute_term
    # "s" has an empty stem, which can't be a term.
    wrong = [word for word, stem in pairs if term(word).decode() != (stem or word)]
    assert len(pairs) > 40_000
    assert wrong == []


@pytest.mark.parametrize(
    ("stemmer", "stem"), [("english", "generous"), ("porter", "gener"), ("none", "generously")]
)
def test_stemmer_setting_applies_to_later_pages(
    build_index, run_cli, index_directory, stemmer, stem
):
    index = build_index({"1": "generously"})
    run_cli("reindex", "--stemmer", stemmer)
    add_pages(index_directory, {"2": {"text": "generously", "language": "en"}})
    assert [(word.word, word.pages) for word in index.words()] == [(stem, 2)]


def test_english_pages_are_stemmed_as_english_whatever_the_default(build_index, index_directory):
    index = build_index({"en": {"text": "running", "language": "en"}, "undeclared": "chevaux"})
    rebuild_index(index_directory, stemmer="french")
    assert search_names(index, "run cheval") == ["en", "undeclared"]


def test_custom_stop_words_replace_the_defaults(build_index, run_cli, tmp_path):
    index = build_index({"1": "the river bank"})
    (tmp_path / "stop.txt").write_text("river\n")
    run_cli("reindex", "--stop-words", "stop.txt")
    assert index.page(1).words == {"the": 1, "bank": 1}
    assert search_names(index, '"the river bank"') == ["1"]


@pytest.mark.parametrize(
    "content",
    [
        "über\nthe\nc#\n".encode(),
        "\ufeffÜber\r\n\r\nThe \r\nC#".encode(),
        "über\nthe\nc#\n".encode("utf-16"),
        '# my list\n"über", "the"; c# | a language\n'.encode(),
    ],
)
def test_stop_word_list_is_read_in_any_encoding_or_layout(tmp_path, content):
    (tmp_path / "stop.txt").write_bytes(content)
    assert read_stop_words(tmp_path / "stop.txt") == ["über", "the", "c#"]
