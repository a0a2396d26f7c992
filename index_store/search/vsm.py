"""The vector space model: weights of tf × idf / max(tf), and cosine similarity.

score = cosine(query, body) + TITLE_BOOST × cosine(query, title)

A vector's max(tf) divides all its weights alike, so it cancels in the cosine and is left out.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from index_store.search.passages import ByteRange
from index_store.search.query import TextKind
from index_store.search.reader_manager import IndexReader
from index_store.search.retrievers import AnalyzedQuery
from index_store.search.terms import (
    Term,
    expand_prefix,
    get_all_forms,
    get_trailing_prefix,
    look_up_term,
)
from index_store.search.variants import VariantKind
from index_store.segments.arrays import Array
from index_store.segments.multi_terms import compute_doc_freqs

TITLE_BOOST = 3.0
_MAX_PREFIX_TERMS = 200


def _expand_prefixes(reader: IndexReader, prefixes: list[str]) -> list[tuple[int, ...]]:
    """Return the shortest expansions of `prefixes`, each as its ordinal in every segment."""
    terms = {
        segment.terms[term_ord]
        for prefix in prefixes
        for segment in reader.segments
        for term_ord in expand_prefix(segment, prefix).tolist()
    }
    shortest = sorted(sorted(terms), key=len)[:_MAX_PREFIX_TERMS]
    return [tuple(segment.terms.find(term) for segment in reader.segments) for term in shortest]


def _count_pages(reader: IndexReader, term_ords: Sequence[int]) -> int:
    """Return the number of pages that have the term in their title or body."""
    return sum(
        int(compute_doc_freqs(segment, term_ord, term_ord + 1)[0])
        for segment, term_ord in zip(reader.segments, term_ords, strict=True)
        if term_ord >= 0
    )


def _drop_identifier_parts(reader: IndexReader, terms: list[Term]) -> list[Term]:
    """An identifier that pages contain is one stem. Its common parts would outweigh it."""
    part_counts = Counter(
        form
        for term in terms
        if not term.is_positional and _count_pages(reader, term.term_ords)
        for form in get_all_forms(term.surface_form)
        if form != term.surface_form
    )
    remaining = []
    for term in terms:
        part_counts[term.surface_form] -= 1
        if part_counts[term.surface_form] < 0:
            remaining.append(term)
    return remaining


class VectorSpace:
    # Keeps a match's score positive when its terms are in every page, so their idf is 0.
    _EPSILON = 1e-30

    def __init__(self, query: AnalyzedQuery) -> None:
        reader, texts = query.reader, query.texts
        self._reader = reader
        terms = _drop_identifier_parts(reader, [*terms for terms in query.text_terms])
        # A word that is in no page is replaced by its variants. Synonyms are always added.
        unknown = {term.surface_form for term in terms if not term.doc_freq}
        terms += [
            look_up_term(reader, form)
            for variant in query.variants
            if variant.kind == VariantKind.SYNONYM or not unknown.isdisjoint(variant.source)
            for form in variant.forms
        ]
        query_freqs = Counter(tuple(term.term_ords) for term in terms)
        query_freqs.update(
            _expand_prefixes(
                reader, [get_trailing_prefix(t.text) for t in texts if t.kind == TextKind.PREFIX]
            )
        )
        self._query_vector = []
        for term_ords, count in query_freqs.items():
            if doc_freq := _count_pages(reader, term_ords):
                idf = math.log2(reader.page_count / doc_freq)
                self._query_vector.append((term_ords, idf, count * idf))
        self._query_norm = math.hypot(*(weight for _, _, weight in self._query_vector)) or 1.0

    def _compute_cosines(self, segment_ord: int) -> tuple[Array, Array]:
        segment = self._reader.segments[segment_ord]
        stop_ords = self._reader.stop_term_ords[segment_ord]
        cosines = []
        columns = (segment.body_freqs, segment.title_freqs)
        for counts, norms in zip(columns, self._reader.vector_norms[segment_ord], strict=True):
            products = np.zeros(segment.max_doc)
            for term_ords, idf, weight in self._query_vector:
                if term_ords[segment_ord] >= 0:
                    rows = segment.get_posting_rows(term_ords[segment_ord])
                    products[segment.posting_docnums[rows]] += counts[rows] * (
                        idf * weight + self._EPSILON
                    )
                    if term_ords[segment_ord] in stop_ords:  # a queried stop word joins the vector
                        norms, docnums = norms.copy(), segment.posting_docnums[rows]
                        norms[docnums] = np.hypot(norms[docnums], counts[rows] * idf)
            cosines.append(products / (np.where(norms, norms, 1) * self._query_norm))
        return cosines[0], cosines[1]

    def compute_scores(self) -> list[Array]:
        cosines = map(self._compute_cosines, range(len(self._reader.segments)))
        return [body + TITLE_BOOST * title for body, title in cosines]

    def get_static_boosts(self, segment_ord: int) -> Array:
        return self._reader.segments[segment_ord].live_docs

    def find_passages(self, segment_ord: int, docnums: Array) -> list[ByteRange | None]:
        return [None] * len(docnums)

    def explain(self, segment_ord: int, docnum: int) -> list[tuple[str, str, float]]:
        body, title = self._compute_cosines(segment_ord)
        return [
            ("body cosine", "", float(body[docnum])),
            (f"title cosine × {TITLE_BOOST:g}", "", TITLE_BOOST * float(title[docnum])),
        ]
