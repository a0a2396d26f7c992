"""The substring search finds the same tokens as tokenizing the whole text."""

import random

import pytest

from index_store.analysis.stemming import get_analyzer
from index_store.analysis.tokenizer import tokenize_with_offsets
from index_store.document import StoredText
from index_store.search import page_text
from index_store.search.term_finder import TermFinder

SAMPLE_TEXT = (
    "dying die hoping hope happy happiness possibility possible skies sky Ties tie a I it's "
    "getElementById element os.path.join snake_case C++ C# .NET v1.2 Café cafe cafe\u0301 ﬁle file "
    "İstanbul Straße Häuser haus membaca baca Книги книга 数据库 数据 𠮷野家 データ ﾃﾞｰﾀ 검색 "
    "ＡＰＩ api น้ำดื่ม 🦦"
)
WORDS = SAMPLE_TEXT.split()
SEPARATORS = [" ", " ", "\n", "\f", ", ", "? ", "-", "(", "，", "。", "\xa0", "—"]


@pytest.mark.parametrize("stemmer", ["english", "porter", "german", "indonesian", "none"])
def test_tokens_equal_those_of_the_tokenizer(stemmer):
    rng, analyzer = random.Random(1), get_analyzer(stemmer)
    for _ in range(150):
        text = "".join(word + rng.choice(SEPARATORS) for word in rng.choices(WORDS, k=20))
        query_tokens = tokenize_with_offsets(" ".join(rng.sample(WORDS, 4)))
        terms = {analyzer.get_term(token.surface_form) for token in query_tokens}
        expected = {
            (token.start, token.end)
            for token in tokenize_with_offsets(text)
            for form in (token.surface_form, analyzer.get_unaccented_form(token.surface_form))
            if form and analyzer.get_term(form) in terms
        }
        tokens = TermFinder(analyzer, terms, []).find_tokens(text)
        assert {token[:2] for token in tokens} == expected, text


def test_text_cache_evicts_the_least_recently_used_page(monkeypatch):
    page = page_text.PageText(StoredText._make([b"text"] * len(StoredText._fields)))
    monkeypatch.setattr(page_text, "MAX_TEXT_CACHE_BYTES", 2 * page.byte_count)
    cache = page_text.PageTextCache()
    cache.add(1, page)
    cache.add(2, page)
    cache.get(1)
    cache.add(3, page)
    assert [cache.get(document_id) for document_id in (1, 2, 3)] == [page, None, page]
