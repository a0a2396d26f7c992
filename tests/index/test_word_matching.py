"""Words that are typed differently from how a page writes them."""

import os

import pytest
from index.index_builder import add_pages, get_highlights, get_names, search_names

from index_store.admin.reindex import rebuild_index
from index_store.admin.report import iter_report_lines

SPELLINGS = [
    ("wifi", "Wi-Fi", "wi fi"),
    ("email", "e-mail", "e mail"),
    ("oncall", "On-call", "on call"),
    ("ohare", "O’Hare", "o hare"),
    ("Webhooks", "web-hooks", "web hooks"),
    ("utf8", "UTF-8", "utf 8"),
]


@pytest.mark.parametrize(("joined", "hyphenated", "split"), SPELLINGS)
def test_spellings_find_each_other_with_the_typed_form_first(
    build_index, joined, hyphenated, split
):
    pages = {"joined": joined, "hyphenated": hyphenated, "split": split, "other": "wife"}
    index = build_index({name: f"Read {text} notes" for name, text in pages.items()})
    assert get_names(index.search(joined)) == ["joined", "hyphenated", "split"]
    for query in (hyphenated, split):
        assert get_names(index.search(query)) == ["hyphenated", "split", "joined"]


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
@pytest.mark.parametrize(
    ("query", "text", "language", "highlights"),
    [
        ("wifi", "Wi-Fi", "en", ["Wi", "Fi"]),
        ("endtoend", "end-to-end", "en", ["end", "to", "end"]),
        ("web hooks", "Webhooks", "en", ["Webhooks"]),
        ("kuber", "Kubernetes", "en", ["Kubernetes"]),
        ("Versicherung", "Fahrradversicherung", "de", ["Fahrradversicherung"]),
        ("Fahrrad", "Fahrradversicherung", "de", ["Fahrradversicherung"]),
        ("Zeitung", "Tageszeitungen", "de", ["Tageszeitungen"]),
        ("Häuser", "Krankenhaus", "de", ["Krankenhaus"]),
        ("verzekering", "fietsverzekeringen", "nl", ["fietsverzekeringen"]),
        ("försäkring", "cykelförsäkringen", "sv", ["cykelförsäkringen"]),
        ("forsikring", "rejseforsikring", "da", ["rejseforsikring"]),
        ("forsikring", "reiseforsikringen", "nb", ["reiseforsikringen"]),
        ("vakuutus", "matkavakuutus", "fi", ["matkavakuutus"]),
        ("biztosítás", "utasbiztosítás", "hu", ["utasbiztosítás"]),
        ("ספרייה", "הספרייה", "he", ["הספרייה"]),
        ("הספרייה", "ובספרייה", "he", ["ובספרייה"]),
        ("مكتبة", "وبالمكتبة", "ar", ["وبالمكتبة"]),
        ("مكتبة", "للمكتبة", "", ["للمكتبة"]),
        ("ılıca", "ILICA", "tr", ["ILICA"]),
        ("KADINLARIN", "kadın", "tr", ["kadın"]),
        ("izmir", "İZMİR", "tr", ["İZMİR"]),
        ("bakı", "BAKI", "az", ["BAKI"]),
        ("बाजार", "बाज़ार", "hi", ["बाज़ार"]),
        ("1403", "۱۴۰۳", "fa", ["۱۴۰۳"]),
        ("٢٠٢٤", "२०२४", "hi", ["२०२४"]),
        ("2567", "ปี๒๕๖๗", "th", ["๒๕๖๗"]),
        ("كيفيت", "کیفیت", "fa", ["کیفیت"]),
        ("احمد", "أحمد", "", ["أحمد"]),
        ("🚀", "Launch🚀", "en", ["🚀"]),
        ("❤", "❤️", "en", ["❤️"]),
        ("👍🏽", "👍", "en", ["👍"]),
        ("🇫🇷", "🇩🇪🇫🇷", "en", ["🇫🇷"]),
    ],
)
def test_word_is_found_and_highlighted(build_index, query, text, language, highlights, rank):
    page = {"text": f"{'filler ' * 200}{text} filler", "language": language}
    index = build_index({"1": page, "2": "his wife"})
    assert search_names(index, query, rank=rank) == ["1"]
    assert get_highlights(index.search(query, rank=rank)[0]) == highlights


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("wifi", "body title"),
        ("+wifi", "body title"),
        ("title:wifi", "title"),
        ("wifi AND router", "body"),
        ("wifi -router", "title"),
        ("web hooks type:html", "joined"),
        ('"wifi"', ""),
        ("+rout", ""),
        ("4 7", ""),
    ],
)
def test_variants_follow_the_query_syntax(build_index, query, expected):
    index = build_index(
        {
            "body": "Wi-Fi router",
            "title": {"title": "Wi-Fi", "text": "setup"},
            "joined": "Webhooks 47",
            "scattered": "fi before wi",
        }
    )
    assert search_names(index, query) == expected.split()
    assert search_names(index, "type:html", within=[query]) == expected.split()


def test_variant_in_a_deleted_page_does_not_prevent_correction(build_index, index_directory):
    index = build_index({"1": "Wi-Fi", "2": "wife", "3": "fi wi"})
    assert search_names(index, "wifi") == ["1"]
    add_pages(index_directory, {"1": None})
    assert index.search("wifi").suggestion == "wife"


@pytest.mark.parametrize(("query", "text"), [("4.7.2", "v4.7.2"), ("v8.3", "8.3")])
def test_version_ranks_above_its_scattered_numbers(build_index, query, text):
    index = build_index(
        {"steps": "Steps 2, 4 and 7, then 3 in V8", "release": f"We released {text} early today"}
    )
    hits = index.search(query)
    assert (get_names(hits), hits.corrected) == (["release", "steps"], None)
    assert get_highlights(hits[0]) == [text]


def test_compound_ranks_below_the_word_and_needs_a_compounding_language(build_index):
    texts = {"compound": "Fahrrad fahr", "word": "Rad fahr", "accidental": "Konrad fahr"}
    pages = {name: {"text": text, "language": "de"} for name, text in texts.items()}
    index = build_index({**pages, "english": "understanding"})
    assert get_names(index.search("Rad")) == ["word", "compound"]
    assert search_names(index, "standing") == []


def test_indexed_word_is_not_completed(build_index):
    assert search_names(build_index({"1": "post", "2": "postgres"}), "post") == ["1"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('"new phone"', "phone"),
        ('"new iphone"', "iphone"),
        ("phone", "iphone phone"),
        ("+phone", "iphone phone"),
        ("ronald -java", "script"),
        ("ronald NOT java", "script"),
        ("ronald -javascript", "java"),
    ],
)
def test_phrases_and_exclusions_ignore_camel_case_parts(build_index, query, expected):
    index = build_index(
        {
            "iphone": "new iPhone",
            "phone": "new phone",
            "script": "Ronald uses JavaScript",
            "java": "Ronald uses Java and JavaBeans",
        }
    )
    assert search_names(index, query) == expected.split()


def test_camel_case_part_is_a_spelling_candidate(build_index):
    assert build_index({"1": "getElementById"}).search("elemnet").corrected == "element"


@pytest.mark.parametrize(
    ("language", "filler", "topic"),
    [("ru", "и в на что 2024", "выдра"), ("ar", "في من على إلى ٢٠٢٤", "نهر")],
)
def test_top_stems_exclude_stop_words_and_numbers(build_index, language, filler, topic):
    texts = {"1": f"{filler} {filler} {topic}", "related": topic, "unrelated": filler}
    index = build_index(
        {name: {"text": text, "language": language} for name, text in texts.items()}
    )
    [(stem, count)] = index.search(f'"{filler} {topic}"')[0].keywords
    assert topic.startswith(stem)
    assert list(iter_report_lines(index))[3] == f"{stem} {count}"
    assert get_names(index.similar(1)) == ["related"]


def test_stop_words_apply_only_to_pages_in_their_language(build_index, index_directory):
    index = build_index(
        {
            "article": {"text": "die Katze", "language": "de"},
            "river": {"text": "ein Fluss", "language": "de"},
            "english": "cells die",
        }
    )
    assert search_names(index, "die Fluss") == ["english", "river"]
    assert search_names(index, "die") == ["article", "english"]
    rebuild_index(index_directory, stop_words=os.devnull)
    assert search_names(index, "die Fluss") == ["article", "english", "river"]
