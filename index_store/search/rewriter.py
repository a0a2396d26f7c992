"""Query rewriting: other spellings of a query's words, with the index as the dictionary."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from index_store.analysis.tokenizer import is_cjk, tokenize_text
from index_store.search import compounds
from index_store.search.query import OrQuery, QueryNode, TextKind, TextQuery, map_texts
from index_store.search.synonyms import find_synonyms
from index_store.search.terms import get_primary_forms, look_up_term
from index_store.search.variants import Variant, VariantKind, load_variant
from index_store.search.vocabulary import Dictionary, Vocabulary

MAX_REWRITTEN_WORDS = 32
MAX_EXPANSIONS = 50
MIN_PREFIX_LENGTH = 4
_MAX_PARTS = 4
_MAX_SPLIT_LENGTH = 40
_MAX_SPLITS = 32
_MAX_CANDIDATES = 1000
_MAX_CACHED_WORDS = 20_000
_ARTICLES = ("a", "an", "the")
"""These never start a joined word: `a part` is not `apart`."""
_PARTICLES = ("on", "off", "in", "out", "up", "down", "over", "under", "self")
"""Stop words that start joined words: `on-call` is `oncall`, but `for mat` is not `format`."""
_VERSION = re.compile(r"(v?)\d+(?:\.\w+)+")


def find_variants(reader: Vocabulary, texts: Sequence[TextQuery]) -> list[Variant]:
    """Return the variants of the words of `texts`, except for phrases and prefixes."""
    variants: list[Variant] = []
    remaining_count = MAX_REWRITTEN_WORDS
    prefixes = [text.text for text in texts if text.kind == TextKind.PREFIX]
    for text in texts:
        if text.kind in (TextKind.PHRASE, TextKind.PREFIX) or remaining_count <= 0:
            continue
        tokens = list(tokenize_text(text.text))
        words = [token.surface_form for token in tokens if token.is_primary][:remaining_count]
        remaining_count -= len(words)
        found = [*_iter_joins(reader, words), *find_synonyms(reader, tokens, len(words))]
        for token in tokens:
            if not token.is_primary:
                found += _iter_versions(reader, token.surface_form)
        # A word that is part of a variant is complete.
        complete_words = {*prefixes, *(word for variant in found for word in variant.source)}
        for word in words:
            found += [
                variant
                for variant in _get_word_variants(reader, word)
                if variant.kind != VariantKind.COMPLETION
                or not (text.is_exact or word in complete_words)
            ]
        variants += found
    return list(dict.fromkeys(variants))


def expand_condition(condition: QueryNode, variants: Sequence[Variant]) -> QueryNode:
    """Return `condition` with each word also matching its `variants`, unless it is negated."""

    def expand_text(text: TextQuery) -> QueryNode:
        if text.kind in (TextKind.PHRASE, TextKind.PREFIX):
            return text
        words = get_primary_forms(text.text)
        quantifier = any if text.kind == TextKind.PLAIN else all
        alternatives = [
            TextQuery(" ".join(variant.forms), TextKind.IMPLICIT_PHRASE, text.in_title)
            for variant in variants
            if quantifier(word in variant.source for word in words)
        ]
        return OrQuery((text, *alternatives)) if alternatives else text

    return map_texts(condition, expand_text, skip_negated=True) if variants else condition


def _iter_joins(reader: Vocabulary, words: list[str]) -> Iterator[Variant]:
    for start, joined in enumerate(words[:-1]):
        if joined in _ARTICLES or is_cjk(joined):
            continue
        for end, word in enumerate(words[start + 1 : start + _MAX_PARTS], start + 2):
            if not _is_boundary(joined, word) or (
                end > start + 2 and not _is_prefix(reader, joined)
            ):
                break
            joined += word
            term = look_up_term(reader, joined)
            # The joined word may be a mere inflection of the first, as with `test s`.
            if (
                term.doc_freq
                and joined not in reader.stop_words
                and term.term_ords != look_up_term(reader, words[start]).term_ords
            ):
                yield from _load_variants(
                    reader, words[start:end], [(joined,)], VariantKind.SPELLING
                )


def _load_variants(
    reader: Vocabulary,
    source: Sequence[str],
    phrases: Iterable[tuple[str, ...]],
    kind: VariantKind,
) -> list[Variant]:
    variants = (load_variant(reader, tuple(source), forms, kind) for forms in phrases)
    return [variant for variant in variants if variant]


def _is_prefix(reader: Vocabulary, prefix: str) -> bool:
    return any(dictionary.has_form_prefix(prefix) for dictionary in reader.dictionaries)


def _is_boundary(left: str, right: str) -> bool:
    """Return whether a separator between `left` and `right` is optional: `4 7` is not `47`."""
    return not (left[-1].isdigit() and right[0].isdigit())


def _iter_versions(reader: Vocabulary, form: str) -> Iterator[Variant]:
    if match := _VERSION.fullmatch(form):
        other = form[1:] if match[1] else f"v{form}"
        source = (form, *get_primary_forms(form))
        yield from _load_variants(reader, source, [(other,)], VariantKind.SPELLING)


def _get_word_variants(reader: Vocabulary, word: str) -> list[Variant]:
    cache = reader.variant_cache
    if (variants := cache.get(word)) is None:
        if len(cache) >= _MAX_CACHED_WORDS:
            cache.clear()
        variants = cache[word] = _find_word_variants(reader, word)
    return variants


def _find_word_variants(reader: Vocabulary, word: str) -> list[Variant]:
    if word in reader.stop_words or is_cjk(word) or word.isdigit():
        return []
    is_known = look_up_term(reader, word).doc_freq > 0
    splits = {
        parts
        for dictionary in (reader.dictionaries if len(word) <= _MAX_SPLIT_LENGTH else ())
        for parts in islice(
            _iter_splits(dictionary, word, 2 if is_known else _MAX_PARTS), _MAX_SPLITS
        )
        if parts[0] not in _ARTICLES
        and (parts[0] not in reader.stop_words or parts[0] in _PARTICLES)
    }
    variants = _load_variants(reader, [word], sorted(splits), VariantKind.SPELLING)
    kind, forms = VariantKind.COMPOUND, compounds.list_prefixed_forms(word, is_known=is_known)
    for dictionary in reader.dictionaries:
        forms += islice(compounds.iter_compounds(dictionary, word), _MAX_CANDIDATES)
    forms = _select_words(reader, forms, word)
    if not (is_known or variants or forms) and len(word) >= MIN_PREFIX_LENGTH:
        kind = VariantKind.COMPLETION
        for dictionary in reader.dictionaries:
            forms += dictionary.list_forms_with_prefix(word, _MAX_CANDIDATES)
        forms = _select_words(reader, forms, word)
    return variants + _load_variants(reader, [word], [(form,) for form in forms], kind)


def _iter_splits(dictionary: Dictionary, word: str, max_parts: int) -> Iterator[tuple[str, ...]]:
    """Yield each way to split `word` into 2 to `max_parts` words of `dictionary`."""
    # A final letter is more often an inflection or a typo than a word.
    for index in range(1, len(word) - word[-1].isalpha()):
        left, right = word[:index], word[index:]
        if dictionary.has_form(left) and _is_boundary(left, right):
            if dictionary.find_term_ord(right) >= 0:
                yield left, right
            if max_parts > 2:
                yield from (
                    (left, *rest) for rest in _iter_splits(dictionary, right, max_parts - 1)
                )


def _select_words(reader: Vocabulary, forms: list[str], excluded: str) -> list[str]:
    """Return one of `forms` for each of the most frequent terms, except that of `excluded`."""
    terms = {
        tuple(term.term_ords): term
        for term in (look_up_term(reader, form) for form in sorted(set(forms), reverse=True))
        if term.doc_freq
    }
    if not terms:
        return []
    terms.pop(tuple(look_up_term(reader, excluded).term_ords), None)
    ranked = sorted(terms.values(), key=lambda term: -term.doc_freq)
    return [term.surface_form for term in ranked[:MAX_EXPANSIONS]]
