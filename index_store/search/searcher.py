"""Executing one query: parsing, spelling correction, scoring and top-k collection."""

from collections.abc import Iterable, Sequence
from itertools import starmap

import numpy as np

from index_store.errors import UsageError
from index_store.search.bm25 import Bm25
from index_store.search.boosts import get_boosts
from index_store.search.collector import RankedDoc, select_top_candidates, select_top_docs
from index_store.search.dates import load_dates
from index_store.search.highlighter import Highlighter, Passage
from index_store.search.literal import LiteralMatcher, find_literal, has_operator_characters
from index_store.search.matching import Matcher
from index_store.search.page_text import PageText
from index_store.search.passages import ByteRange
from index_store.search.pins import find_pinned_pages
from index_store.search.query import (
    ParsedQuery,
    QueryNode,
    TextQuery,
)
from index_store.search.query_plan import QueryPlan
from index_store.search.reader_manager import IndexReader
from index_store.search.relations import RelationRescorer
from index_store.search.retrievers import AnalyzedQuery, Explanation, Retriever
from index_store.search.variants import VariantKind, find_best_variant
from index_store.search.vsm import VectorSpace
from index_store.segments.arrays import Array
lazy from index_store.search.hybrid import Hybrid

RANKS = ("hybrid", "bm25", "vsm")
SORTS = ("relevance", "date")
LITERAL_MATCH_BOOST = 3.0
"""The score multiplier for a page that literally contains a query with operator characters."""


def list_ranks(reader: IndexReader) -> tuple[str, ...]:
    """Return the rankings that the index supports, the default first."""
    return RANKS if reader.manifest.settings.model else RANKS[1:]


def validate_sort(sort: str) -> None:
    if sort not in SORTS:
        raise UsageError(f"There is no sort order {sort!r}. Choose {' or '.join(SORTS)}.")


def _select_retriever(reader: IndexReader, rank: str | None) -> type[Retriever]:
    ranks = list_ranks(reader)
    rank = ranks[0] if rank is None else rank
    if rank not in RANKS:
        raise UsageError(f"There is no ranking {rank!r}. Choose {' or '.join(ranks)}.")
    if rank not in ranks:
        problem = "this index has none" if len(reader.members) == 1 else "one model in every index"
        raise UsageError(
            f"The hybrid ranking needs vectors, and {problem}. "
            "Add them with: sitesift reindex --semantic"
        )
    return Bm25 if rank == "bm25" else VectorSpace if rank == "vsm" else Hybrid


class QueryExecution(QueryPlan[IndexReader]):
    def __init__(
        self,
        reader: IndexReader,
        query_text: str,
        rank: str | None = None,
        filters: Sequence[QueryNode] = (),
        *,
        partial: bool = False,
        excluded_page_id: int | None = None,
        fallback_texts: Sequence[TextQuery] = (),
    ) -> None:
        retriever = _select_retriever(reader, rank)
        self._literal_matcher = LiteralMatcher(reader)
        self._highlighters: dict[int, Highlighter] = {}
        self._rescorer: RelationRescorer | None = None
        self._boosts = get_boosts(reader)
        super().__init__(reader, query_text, filters, partial, excluded_page_id, fallback_texts)
        query_text = self._query_text
        forms = {term.surface_form for term in self._terms}
        self._matchers = [Matcher(reader, segment, forms) for segment in reader.segments]
        if self.pinned_pages:
            self._filter_pinned_pages()
        self._pinned_scores: dict[tuple[int, int], float] = {}
        self._literal_matches: list[tuple[int, int]] = []
        self._ranking = retriever(
            AnalyzedQuery(
                reader, self._query.texts, self._text_terms, self._variants, self._matchers
            )
        )
        if rank != "vsm" and has_operator_characters(query_text):
            self._literal_matches = self._literal_matcher.find_pages(query_text)

    def _has_matches(self, query: ParsedQuery) -> bool:
        return query.condition is None or any(
            (
                Matcher(self.reader, segment, set()).compute_mask(query.condition)
                & segment.live_docs
            ).any()
            for segment in self.reader.segments
        )

    def _has_literal_match(self, text: str) -> bool:
        return self._literal_matcher.has_literal_match(text)

    def _has_keyword_term(self, term: bytes) -> bool:
        return any(segment.terms.find(term) >= 0 for segment in self.reader.segments)

    def _find_pinned_pages(self) -> list[tuple[int, int]]:
        return find_pinned_pages(self.reader, self._query)

    def _filter_pinned_pages(self) -> None:
        condition = self._build_pin_condition()
        self.pinned_pages = [
            (segment_ord, docnum)
            for segment_ord, docnum in self.pinned_pages
            if self._matchers[segment_ord].compute_mask(condition)[docnum]
        ]

    def _list_extra_page_ids(self) -> list[int]:
        page_ids = [
            int(self.reader.segments[n].page_ids[docnum]) for n, docnum in self.pinned_pages
        ]
        if any(matcher.similar_docnums is not None for matcher in self._matchers):
            for matcher, (mask, _) in zip(self._matchers, self._score_segments(), strict=True):
                if (docnums := matcher.similar_docnums) is not None:
                    page_ids += matcher.segment.page_ids[docnums[mask[docnums]]].tolist()
        return page_ids

    def collect_top_docs(self, count: int, sort: str) -> tuple[int, list[RankedDoc]]:
        """Return the hit count, and the top `count` hits."""
        total = len(self.pinned_pages)
        ranked: list[RankedDoc] = []
        scored = self._score_segments()
        if not self.reader.relations.is_empty:
            term_ords = list({tuple(term.term_ords) for term in self._terms if term.doc_freq})
            self._rescorer = RelationRescorer(self.reader.relations, term_ords)
            # Otherwise a page with any score may be a top hit.
            is_by_score = sort == "relevance" and not self._boosts and not self.pinned_pages
            top_count = count if is_by_score else self.reader.page_count
            scored = self._rescorer.rescore_segments(scored, top_count, self._excluded_page_id)
        for segment_ord, (mask, scores) in enumerate(scored):
            if self.pinned_pages:
                self._remove_pinned_pages(segment_ord, mask, scores)
            match_count = int(np.count_nonzero(mask))
            total += match_count
            if match_count and count:
                ranked += self._rank_segment(segment_ord, mask, scores, count, sort)
        ranked.sort()
        for page in reversed(self.pinned_pages):
            # A pinned hit scores at least as much as the next, so that scores still descend.
            score = max(self._pinned_scores[page], -ranked[0][1] if ranked else 0.0)
            self._pinned_scores[page] = score
            ranked.insert(0, (0, -score, *page))
        return total, ranked[:count]

    def _remove_pinned_pages(self, segment_ord: int, mask: Array, scores: Array) -> None:
        """Keep the pinned pages' scores, and remove them and their versions from the matches."""
        for page in self.pinned_pages:
            if page[0] == segment_ord:
                self._pinned_scores[page] = float(scores[page[1]])
                if self._boosts:
                    factors = self._boosts.compute_factors(segment_ord, np.array(page[1:]))
                    self._pinned_scores[page] *= float(factors[0])
            for segment, docnum in self.reader.relations.list_group_members(*page):
                if segment is self.reader.segments[segment_ord]:
                    mask[docnum], scores[docnum] = False, 0

    def _rank_segment(
        self, segment_ord: int, mask: Array, scores: Array, count: int, sort: str
    ) -> list[RankedDoc]:
        dates = None
        if sort == "date":
            dates = load_dates(self.reader, self.reader.segments[segment_ord])
            docnums = select_top_candidates(dates * mask, count, mask)
            dates = dates.take(docnums)
        else:
            docnums = select_top_candidates(scores, count, mask)
            if self._boosts:
                docnums = self._boosts.extend_candidates(segment_ord, docnums, count, mask, scores)
        scores = scores.take(docnums)
        if self._boosts:
            scores = scores * self._boosts.compute_factors(segment_ord, docnums)
        return select_top_docs(segment_ord, docnums, scores, dates, count)

    def _score_segments(self) -> Iterable[tuple[Array, Array]]:
        return starmap(self._score_segment, enumerate(self._ranking.compute_scores()))

    def _score_segment(self, segment_ord: int, scores: Array) -> tuple[Array, Array]:
        """Return whether each docnum matches, and its score, which is 0 if it does not."""
        matcher, condition = self._matchers[segment_ord], self._query.condition
        for match_segment_ord, docnum in self._literal_matches:
            if match_segment_ord == segment_ord:
                scores[docnum] *= LITERAL_MATCH_BOOST
        scores *= self._ranking.get_static_boosts(segment_ord)
        if not condition and not self._filters and self._excluded_page_id is None:
            return scores > 0, scores  # a deleted page's static boost is 0
        mask = (
            matcher.compute_mask(condition) & matcher.segment.live_docs if condition else scores > 0
        )
        for filter_query in self._filters:
            mask &= matcher.compute_mask(filter_query)
        if self._excluded_page_id is not None:
            mask &= matcher.segment.page_ids != self._excluded_page_id
        scores *= mask
        return mask, scores

    def explain(self, segment_ord: int, docnum: int) -> Explanation:
        lines = self._ranking.explain(segment_ord, docnum)
        for index, (signal, form, score) in enumerate(lines):
            variants = [variant for variant in self._variants if form in variant.source]
            if signal == "variant" and variants:
                best = find_best_variant(variants, segment_ord, docnum)
                if best.kind == VariantKind.SYNONYM:
                    lines[index] = ("synonym", f"{form} → {' '.join(best.forms)}", score)
        if (segment_ord, docnum) in self._literal_matches:
            lines.append(
                ("as typed", "", (LITERAL_MATCH_BOOST - 1) * sum(line[2] for line in lines))
            )
        if self._rescorer:
            lines += self._rescorer.explain(segment_ord, docnum)
        if self._boosts:
            lines += self._boosts.explain(segment_ord, docnum, sum(line[2] for line in lines))
        if (pinned_score := self._pinned_scores.get((segment_ord, docnum))) is not None:
            lines.append(("pin", "", pinned_score - sum(line[2] for line in lines)))
        return lines

    def _get_highlighter(self, segment_ord: int) -> Highlighter:
        if segment_ord not in self._highlighters:
            segment = self.reader.segments[segment_ord]
            self._highlighters[segment_ord] = Highlighter(
                segment, segment_ord, self._query.texts, self._terms, self._variants
            )
        return self._highlighters[segment_ord]

    def find_regions(self, segment_ord: int, docnums: Array) -> list[ByteRange | None]:
        """Return the byte range to take a snippet from, for each of the sorted `docnums`."""
        regions = self._ranking.find_passages(segment_ord, docnums)
        if all(regions):
            return regions
        fallbacks = self._get_highlighter(segment_ord).find_regions(docnums)
        return [region or fallback for region, fallback in zip(regions, fallbacks, strict=True)]

    def get_passage(
        self, segment_ord: int, docnum: int, page: PageText, region: ByteRange | None
    ) -> Passage:
        offset = None
        if (segment_ord, docnum) in self._literal_matches:
            offset = find_literal(self._query_text, page.stored.text)
        return self._get_highlighter(segment_ord).get_passage(page, offset, region)
