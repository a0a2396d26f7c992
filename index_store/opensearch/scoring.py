"""Translating the signals of `Bm25` to OpenSearch queries whose scores add up."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from index_store.opensearch import dsl
from index_store.opensearch.dictionary import RemoteDictionary
from index_store.opensearch.dsl import Json
from index_store.opensearch.matching import FilterTranslator, match_keyword_term
from index_store.opensearch.reader import RemoteReader
from index_store.opensearch.schema import POSITIONAL_FIELDS
from index_store.search.bm25_weights import MAX_PAIRS, PREFIX_WEIGHT, Bm25Weights
from index_store.search.query import TextKind, TextQuery
from index_store.search.terms import Term, get_primary_forms, get_trailing_prefix
from index_store.search.variants import Variant
from index_store.segments.impacts import IMPACT_SCALE, compute_min_impact

_MAX_COMPONENTS, _MIN_COMPONENTS_PER_STEMMER = 80, 12
"""Bounds the components of a query, so that it stays within OpenSearch's 1,024 clauses."""
_MAX_EXPANSIONS = 12
_PAIR_SLOP = 2
_MIN_COMMON_DOC_FREQ, _MIN_COMMON_SHARE = 5000, 0.1
"""A pair of terms that are both this frequent is slow to match and adds little."""
_PHRASE_FACTORS = {"title": 1.6, "labels": 1.3, "text": 0.8}
"""These stand in for the field weights, which apply only to the impacts of single terms."""


class ScoreClause(NamedTuple):
    signal: str
    words: str
    query: Json


class Scorer(Bm25Weights):
    def __init__(
        self,
        reader: RemoteReader,
        texts: list[TextQuery],
        terms: list[list[Term]],
        variants: list[Variant],
    ) -> None:
        super().__init__(reader, texts, terms, variants)
        self._reader = reader
        self._min_impact = compute_min_impact(reader.settings.weights)
        self._base_impact = self._min_impact - float(self._impact_discount) / IMPACT_SCALE
        self._prefix_weights: dict[TextQuery, float] = {}
        for text in texts:
            if text.kind == TextKind.PREFIX:
                queries = [FilterTranslator(d).translate_node(text) for d in reader.dictionaries]
                idf = self._compute_idf(sum(map(reader.lookups.count, queries)))
                self._prefix_weights[text] = PREFIX_WEIGHT * idf
                if text.text in self._term_weights:  # a prefix may also be a rare term
                    self._term_weights[text.text] = min(self._term_weights[text.text], idf)

    def _compute_idf(self, doc_freq: int) -> float:
        # A count may be newer than `page_count`, and a boost can't be negative.
        return super()._compute_idf(min(doc_freq, self._page_count))

    def match_scored_pages(self, dictionary_ord: int) -> Json:
        """Return a filter for the pages that have a term, a variant or a prefix of the query."""
        dictionary = self._reader.dictionaries[dictionary_ord]
        phrases = {variant.forms for _, variants, _ in self._varied_terms for variant in variants}
        forms = [form for form, term in self._terms.items() if term.term_ords[dictionary_ord] >= 0]
        forms += sorted(phrase[0] for phrase in phrases if len(phrase) == 1)
        return dsl.match_any(
            [dsl.match_terms(dictionary.impacts_field, map(dictionary.find_term, forms))]
            + [dictionary.match_phrase(p, POSITIONAL_FIELDS) for p in sorted(phrases) if len(p) > 1]
            + list(map(FilterTranslator(dictionary).translate_node, self._prefix_weights))
        )

    def list_clauses(self, dictionary_ord: int) -> list[ScoreClause]:
        limit = max(_MAX_COMPONENTS // len(self._reader.dictionaries), _MIN_COMPONENTS_PER_STEMMER)
        return list(islice(self._iter_clauses(dictionary_ord), limit))

    def _iter_clauses(self, dictionary_ord: int) -> Iterator[ScoreClause]:
        """Yield the most important first."""
        dictionary = self._reader.dictionaries[dictionary_ord]
        total = sum(self._term_weights.values())
        for signal, name_term, weight in self._name_terms:
            query = dsl.score_constant(match_keyword_term(name_term), weight * total)
            yield ScoreClause(signal, "", query)
        for text, weight in self._prefix_weights.items():
            yield ScoreClause(
                "prefix", f"{text.text}*", self._score_prefix(dictionary, text, weight)
            )
        forms = [form for form, term in self._terms.items() if term.term_ords[dictionary_ord] >= 0]
        forms.sort(key=lambda form: -self._term_weights[form])
        queries = {f: [self._score_term(dictionary, f, self._term_weights[f])] for f in forms}
        for term, variants, boost in self._varied_terms:
            doc_freq = sum(self._reader.count_phrase(variant.forms) for variant in variants)
            weight = boost * self._compute_idf(max(term.doc_freq, doc_freq))
            queries.setdefault(term.surface_form, []).extend(
                self._score_variant(dictionary, variant, weight)
                for variant in variants[:_MAX_EXPANSIONS]
            )
        for form, alternatives in queries.items():
            yield ScoreClause("word", form, dsl.match_best(alternatives))
        yield from self._iter_proximity_clauses(dictionary)
        for form in forms:
            weight = self._term_weights[form] * self._exact_form_weight
            has_form = dsl.match_term(dictionary.forms_field, form)
            impact = dsl.match_term(dictionary.impacts_field, dictionary.find_term(form), weight)
            required = [impact, dsl.score_constant(has_form, weight * self._min_impact)]
            yield ScoreClause("exact form", form, {"bool": {"must": required}})

    def _score_term(self, dictionary: RemoteDictionary, form: str, weight: float) -> Json:
        field, term = dictionary.impacts_field, dictionary.find_term(form)
        base = dsl.score_constant(dsl.match_term(field, term), weight * self._base_impact)
        return {"bool": {"must": [dsl.match_term(field, term, weight), base]}}

    def _score_variant(self, dictionary: RemoteDictionary, variant: Variant, weight: float) -> Json:
        weight *= variant.kind.value
        if len(variant.forms) == 1:
            return self._score_term(dictionary, variant.forms[0], weight)
        discount = self._min_impact - self._base_impact
        return _score_phrase(dictionary, variant.forms, weight * (1 - 2 * discount))

    def _score_prefix(self, dictionary: RemoteDictionary, text: TextQuery, weight: float) -> Json:
        forms = dictionary.list_forms_with_prefix(get_trailing_prefix(text.text))
        terms = list(dict.fromkeys(map(dictionary.find_term, forms)))[: 2 * _MAX_EXPANSIONS]
        matches = FilterTranslator(dictionary).translate_node(text)
        impacts = [dsl.match_term(dictionary.impacts_field, term, weight) for term in terms]
        base = dsl.score_constant(matches, weight * self._base_impact)
        return {"bool": {"must": base, "should": dsl.match_best(impacts)}}

    def _iter_proximity_clauses(self, dictionary: RemoteDictionary) -> Iterator[ScoreClause]:
        max_doc_freq = max(_MIN_COMMON_DOC_FREQ, _MIN_COMMON_SHARE * self._page_count)
        for text, terms in self._texts:
            terms = [term for term in terms if term.is_positional and term.doc_freq]
            if text.kind == TextKind.PHRASE and terms:
                idf = sum(self._term_weights[term.surface_form] for term in terms)
                forms = get_primary_forms(text.text)
                query = _score_phrase(dictionary, forms, idf * self._proximity_weight)
                yield ScoreClause("words together", text.text, query)
                continue
            for first, second in pairwise(terms[: MAX_PAIRS + 1]):
                if min(first.doc_freq, second.doc_freq) <= max_doc_freq:
                    forms = [first.surface_form, second.surface_form]
                    weight = self._compute_pair_weight(first, second) * self._proximity_weight
                    slop = _PAIR_SLOP + max(second.position - first.position - 1, 0)
                    query = _score_phrase(dictionary, forms, weight, slop)
                    yield ScoreClause("words together", " ".join(forms), query)


def _score_phrase(
    dictionary: RemoteDictionary, forms: Sequence[str], weight: float, slop: int = 0
) -> Json:
    terms = list(map(dictionary.find_term, forms))
    return dsl.match_best(
        [
            dsl.match_phrase(dictionary.get_field(name), terms, weight * factor, slop)
            for name, factor in _PHRASE_FACTORS.items()
        ]
    )
