"""The weights of a query's terms and signals, which a local index and OpenSearch both apply."""

import math

import numpy as np

from index_store.search.query import TextQuery
from index_store.search.terms import Term
from index_store.search.variants import Variant
from index_store.search.vocabulary import Vocabulary
from index_store.segments.fields import make_definition_term, make_exact_title_term
from index_store.segments.impacts import IMPACT_SCALE, compute_min_impact

MAX_PAIRS = 24
PREFIX_WEIGHT = 0.7
_SUBWORD_WEIGHT = 0.25
"""The weight of an identifier's parts when the whole identifier is in the index."""
_DEFINITION_WEIGHT = 0.3
_QUESTION_WORDS = 4
"""The following reach their full effect at this many words, and have none on a single word."""
_PASSAGE_WEIGHT = 0.25
_QUESTION_PROXIMITY_GAIN, _QUESTION_EXACT_FORM_LOSS = 0.7, 0.7
_QUESTION_DELTA_LOSS = 0.95
"""A long page has most words of a question somewhere, so their mere presence counts for less."""


class Bm25Weights:
    def __init__(
        self,
        reader: Vocabulary,
        texts: list[TextQuery],
        terms: list[list[Term]],
        variants: list[Variant],
    ) -> None:
        self._page_count = reader.page_count
        self._texts = list(zip(texts, terms, strict=True))
        word_count = sum(term.is_positional for group in terms for term in group)
        share = min(max(word_count - 1, 0) / (_QUESTION_WORDS - 1), 1)
        weights = reader.settings.weights
        self._passage_weight = share * _PASSAGE_WEIGHT * min(weights.body, 1)
        self._proximity_weight = weights.proximity * (1 + share * _QUESTION_PROXIMITY_GAIN)
        self._exact_form_weight = weights.exact_form * (1 - share * _QUESTION_EXACT_FORM_LOSS)
        min_impact = IMPACT_SCALE * compute_min_impact(weights)
        self._impact_discount = np.float32(share * _QUESTION_DELTA_LOSS * min_impact)
        self._terms: dict[str, Term] = {}
        self._term_weights: dict[str, float] = {}
        """Each term's idf, multiplied by its weight in the query."""
        variants_by_form: dict[str, list[Variant]] = {}
        for variant in variants:
            for form in variant.source:
                variants_by_form.setdefault(form, []).append(variant)
        self._varied_terms: list[tuple[Term, list[Variant], float]] = []
        """Each term that has variants, with them and its weight in the query."""
        for group in terms:
            identifiers = " ".join(
                [
                    term.surface_form
                    for term in group
                    if not term.is_positional
                    and (term.doc_freq or term.surface_form in variants_by_form)
                ]
            )
            for term in group:
                form = term.surface_form
                boost = _SUBWORD_WEIGHT if term.is_positional and form in identifiers else 1.0
                if term.doc_freq:
                    weight = boost * self._compute_idf(term.doc_freq)
                    self._terms[form] = term
                    self._term_weights[form] = self._term_weights.get(form, 0) + weight
                if form in variants_by_form:
                    self._varied_terms.append((term, variants_by_form.pop(form), boost))
        query_text = " ".join([text.text for text in texts])
        self._name_terms = [("exact title", make_exact_title_term(query_text), weights.exact_title)]
        if (name := query_text.strip()).isidentifier():
            weight = _DEFINITION_WEIGHT * min(weights.headings, 1)
            self._name_terms.append(("definition", make_definition_term(name.encode()), weight))

    def _compute_idf(self, doc_freq: int) -> float:
        return math.log(1 + (self._page_count - doc_freq + 0.5) / (doc_freq + 0.5))

    def _compute_pair_weight(self, first: Term, second: Term) -> float:
        return 2 * math.sqrt(
            self._term_weights[first.surface_form] * self._term_weights[second.surface_form]
        )
