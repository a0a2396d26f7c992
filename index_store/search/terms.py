"""Looking up a query's terms in each segment."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from index_store.analysis.folding import fold_accents, fold_variants
from index_store.analysis.stemming import TAG_BITS
from index_store.analysis.stop_words import get_language_stop_words
from index_store.analysis.tokenizer import Token, find_last_token, is_cjk, tokenize_text
from index_store.search.query import TextKind, TextQuery
from index_store.search.vocabulary import Dictionary, Vocabulary
from index_store.segments.arrays import Array
from index_store.segments.segment import SegmentReader

_MIN_STOP_WORD_SHARE = 0.25
"""The library's lists also hold nouns, so a query drops only words in this share of the pages."""


class Term(NamedTuple):
    surface_form: str
    position: int
    is_positional: bool
    """Whether it takes part in proximity scoring. A whole identifier does not."""
    term_ords: list[int]
    """Its ordinal in each dictionary, or -1."""
    doc_freq: int
    """The number of pages that contain it."""


def look_up_term(
    reader: Vocabulary, form: str, position: int = 0, is_positional: bool = True
) -> Term:
    term_ords = []
    doc_freq = 0
    for dictionary in reader.dictionaries:
        term_ord = dictionary.find_term_ord(form)
        term_ords.append(term_ord)
        if term_ord >= 0:
            doc_freq += dictionary.get_doc_freq(term_ord)
    return Term(form, position, is_positional, term_ords, doc_freq)


def get_scoring_terms(reader: Vocabulary, texts: Sequence[TextQuery]) -> list[list[Term]]:
    """Return the scoring terms of each of `texts`. Stop words score only if nothing else does."""
    tokens = [
        [] if text.kind == TextKind.PREFIX else list(tokenize_text(text.text)) for text in texts
    ]
    terms = [_select_terms(reader, text_tokens, reader.stop_words) for text_tokens in tokens]
    if any(dictionary.analyzer.is_accent_sensitive for dictionary in reader.dictionaries):
        terms = _drop_language_stop_words(reader, terms)
    if any(terms) or any(text.kind == TextKind.PREFIX for text in texts):
        return terms
    return [_select_terms(reader, text_tokens, frozenset()) for text_tokens in tokens]


def _drop_language_stop_words(reader: Vocabulary, groups: list[list[Term]]) -> list[list[Term]]:
    """Remove each term from the segments in whose language it is a stop word, unless all are."""
    kept = [
        [term for term in map(partial(_mask_stop_word, reader), group) if term] for group in groups
    ]
    has_content = any(
        kept_term in group
        for kept_group, group in zip(kept, groups, strict=True)
        for kept_term in kept_group
    )
    return kept if has_content else groups


def _mask_stop_word(reader: Vocabulary, term: Term) -> Term | None:
    """Return `term` without the segments in which it is a stop word, or None if none is left."""
    term_ords = [
        -1
        if term_ord >= 0 and _is_stop_word(reader, dictionary, term.surface_form, term_ord)
        else term_ord
        for dictionary, term_ord in zip(reader.dictionaries, term.term_ords, strict=True)
    ]
    if term_ords == term.term_ords:
        return term
    return term._replace(term_ords=term_ords) if max(term_ords) >= 0 else None


def _is_stop_word(reader: Vocabulary, dictionary: Dictionary, form: str, term_ord: int) -> bool:
    stemmer = dictionary.analyzer.name
    return dictionary.get_doc_freq(term_ord) >= _MIN_STOP_WORD_SHARE * dictionary.num_docs and (
        fold_variants(form, stemmer) in get_language_stop_words(stemmer, reader.stop_words)
    )


def _select_terms(
    reader: Vocabulary, tokens: list[Token], stop_words: frozenset[str]
) -> list[Term]:
    terms: list[Term] = []
    primary = None
    is_known = False
    # A CJK bigram replaces its two unigrams.
    bigram_positions = {
        token.position for token in tokens if not token.is_primary and is_cjk(token.surface_form)
    }
    for token in tokens:
        if token.surface_form in stop_words:
            continue
        if is_cjk(token.surface_form):
            if not token.is_primary or bigram_positions.isdisjoint(
                (token.position - 1, token.position)
            ):
                terms.append(look_up_term(reader, token.surface_form, token.position))
        elif token.is_primary:
            primary = token
            terms.append(look_up_term(reader, token.surface_form, token.position))
            is_known = terms[-1].doc_freq > 0
        else:
            is_part = primary is not None and _is_subword(token, primary)
            if not (is_part and is_known):
                terms.append(
                    look_up_term(reader, token.surface_form, token.position, is_positional=is_part)
                )
    return terms


def _is_subword(token: Token, primary: Token) -> bool:
    return (
        token.position == primary.position
        and primary.start <= token.start
        and token.end <= primary.end
    )


def get_primary_forms(text: str) -> list[str]:
    return [token.surface_form for token in tokenize_text(text) if token.is_primary]


def get_all_forms(text: str) -> list[str]:
    return [token.surface_form for token in tokenize_text(text)]


def get_trailing_prefix(text: str) -> str:
    """Return the surface form of the last token of `text`, or an empty string."""
    token = find_last_token(text)
    return token.surface_form if token else ""


def expand_prefix(segment: SegmentReader, prefix: str) -> Array:
    """Return the term ordinals of all words that start with `prefix`."""
    first, last = segment.forms.find_prefix_range(prefix.encode())
    start, end = segment.terms.find_prefix_range(fold_accents(prefix).encode())
    # A stem may be shorter than the prefix, and an accented form may not start with it.
    stemmed = segment.form_keys[first:last] >> TAG_BITS
    outside = sorted(set(stemmed[(stemmed < start) | (stemmed >= end)].tolist()))
    return np.concatenate([np.arange(start, end), np.array(outside, np.int64)])
