"""Deciding whether a query's unknown word is a typing error, or a word that the site lacks."""

from collections.abc import Sequence

lazy from rapidfuzz.distance import OSA

from index_store.analysis.tokenizer import tokenize_with_offsets
from index_store.search.query import replace_word
from index_store.search.spelling import correct_term
from index_store.search.vocabulary import Vocabulary

MAX_CORRECTED_WORDS = 8
LARGE_VOCABULARY_SIZE = 10_000
"""With this many surface forms, an index has most of the words that its users type."""


def respell_query(
    reader: Vocabulary, query_text: str, unknown_forms: Sequence[str]
) -> tuple[str | None, str | None]:
    """Return the query with its probable typos corrected, and with its doubtful ones too.

    Each is None if it makes no further change.
    """
    corrected = suggestion = query_text
    for form in unknown_forms[:MAX_CORRECTED_WORDS]:
        # A word of the embedding model's vocabulary is a paraphrase, not a typing error.
        if reader.is_model_word(form) or not (replacement := correct_term(reader, form)):
            continue
        if _is_probable_typo(reader, corrected, form, replacement):
            corrected = replace_word(corrected, form, replacement)
        elif replacement in reader.stop_words:
            continue
        suggestion = replace_word(suggestion, form, replacement)
    return (
        corrected if corrected != query_text else None,
        suggestion if suggestion != corrected else None,
    )


def _is_probable_typo(reader: Vocabulary, query_text: str, form: str, replacement: str) -> bool:
    tokens = list(tokenize_with_offsets(query_text))
    if not (token := next((t for t in tokens if t.surface_form == form), None)):
        return False
    if len(form) >= _compute_min_length(
        reader, query_text[token.start : token.end], form, replacement
    ):
        return True
    # A page that has the replacement beside the query's adjacent word confirms it.
    phrases = [
        (word.surface_form, replacement)
        if word.position < token.position
        else (replacement, word.surface_form)
        for word in tokens
        if word.is_primary
        and abs(word.position - token.position) == 1
        and word.surface_form not in reader.stop_words
    ]
    return any(
        dictionary.has_phrase(phrase) for phrase in phrases for dictionary in reader.dictionaries
    )


def _compute_min_length(reader: Vocabulary, typed: str, form: str, replacement: str) -> int:
    """Return the length from which two real words are unlikely to differ as these two do."""
    is_large = any(
        dictionary.has_form_count(LARGE_VOCABULARY_SIZE) for dictionary in reader.dictionaries
    )
    if OSA.distance(form, replacement) > 1:
        length = 9
    elif sorted(form) == sorted(replacement):
        length = 3 if is_large else 4
    elif is_large:
        length = 4
    else:
        length = 5 if form[0] == replacement[0] else 7  # many words rhyme
    # Capitals mark an acronym or a name.
    return length + (2 if typed.isupper() else typed != typed.lower())
