"""Term frequencies of a stored page."""

from collections import Counter
from collections.abc import Collection

from index_store.analysis.folding import fold_variants
from index_store.analysis.stemming import TermAnalyzer
from index_store.analysis.stop_words import get_language_stop_words
from index_store.analysis.tokenizer import get_chunk_tokens, is_cjk, split_chunks
from index_store.document import StoredText

KEYWORD_COUNT = 5


class StopWordFilter:
    """The configured stop words, and those of the language of `analyzer`."""

    def __init__(self, analyzer: TermAnalyzer, stop_words: Collection[str]) -> None:
        self._stemmer, self._stop_words = analyzer.name, frozenset(stop_words)
        self._language_stop_words = get_language_stop_words(analyzer.name, stop_words)

    def is_stop_word(self, form: str) -> bool:
        return form in self._stop_words or (
            bool(self._language_stop_words)
            and fold_variants(form, self._stemmer) in self._language_stop_words
        )


def is_keyword(form: str) -> bool:
    """Return whether `form` can describe a page, which a number or an emoji cannot."""
    return form[0].isalpha() or any(map(str.isalpha, form))


def count_page_words(
    text: StoredText, analyzer: TermAnalyzer, stop_words: Collection[str]
) -> list[tuple[str, int]]:
    """Return each body term's first surface form and its count, the most frequent first."""
    is_stop_word = StopWordFilter(analyzer, stop_words).is_stop_word
    first_forms: dict[bytes, str] = {}
    counts: Counter[str] = Counter()
    for chunk, count in Counter(split_chunks(text.text + b" " + text.boilerplate)).items():
        for form, _, is_primary, *_ in get_chunk_tokens(chunk):
            # For CJK text, count bigrams instead of unigrams.
            if is_primary != is_cjk(form) and not is_stop_word(form):
                counts[first_forms.setdefault(analyzer.get_term(form), form)] += count
    return counts.most_common()
