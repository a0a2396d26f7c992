"""The variants that `--synonyms` gives a query's words."""

from collections.abc import Iterator
from itertools import islice
from weakref import WeakKeyDictionary

from index_store.analysis.stemming import TermAnalyzer
from index_store.analysis.tokenizer import Token
from index_store.search.variants import Variant, VariantKind, load_variant
from index_store.search.vocabulary import Vocabulary
from index_store.store.index_config import MAX_SYNONYM_WORDS

MAX_SYNONYMS = 100
"""For one clause of a query."""

type _Table = dict[tuple[bytes, ...], list[tuple[str, ...]]]
"""The targets of each rule, by the stems of each of its sources."""

_tables_by_reader: WeakKeyDictionary[Vocabulary, dict[TermAnalyzer, _Table]] = WeakKeyDictionary()


def find_synonyms(reader: Vocabulary, tokens: list[Token], word_count: int) -> list[Variant]:
    """Return the synonyms of each run of the first `word_count` words in `tokens`."""
    if not reader.settings.synonyms:
        return []
    matches = dict.fromkeys(islice(_iter_matches(reader, tokens, word_count), MAX_SYNONYMS))
    variants = (load_variant(reader, *match, VariantKind.SYNONYM) for match in matches)
    return [variant for variant in variants if variant]


def _iter_matches(
    reader: Vocabulary, tokens: list[Token], word_count: int
) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Yield the surface forms of some of `tokens`, and those of a synonym."""
    words = [token for token in tokens if token.is_primary][:word_count]
    for analyzer, table in _get_tables(reader).items():
        stems = tuple(analyzer.get_term(word.surface_form) for word in words)
        for start, first in enumerate(words):
            for end, last in enumerate(words[start : start + MAX_SYNONYM_WORDS], start + 1):
                for targets in table.get(stems[start:end], ()):
                    # Whole identifiers and CJK bigrams score too.
                    source = tuple(
                        token.surface_form
                        for token in tokens
                        if first.position <= token.position <= last.position
                    )
                    for forms in (tuple(target.split()) for target in targets):
                        if tuple(map(analyzer.get_term, forms)) != stems[start:end]:
                            yield source, forms


def _get_tables(reader: Vocabulary) -> dict[TermAnalyzer, _Table]:
    if (tables := _tables_by_reader.get(reader)) is None:
        tables = {dictionary.analyzer: {} for dictionary in reader.dictionaries}
        for analyzer, table in tables.items():
            for sources, targets in reader.settings.synonyms:
                for source in sources:
                    stems = tuple(map(analyzer.get_term, source.split()))
                    table.setdefault(stems, []).append(targets or sources)
        _tables_by_reader[reader] = tables
    return tables
