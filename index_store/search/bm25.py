"""The default ranking: BM25F, with bonuses for proximity, exact matches and the best passage."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from index_store.analysis.stemming import TAG_BITS, hash_surface_form
from index_store.search.bm25_weights import MAX_PAIRS, PREFIX_WEIGHT, Bm25Weights
from index_store.search.passages import (
    PASSAGE_BLOCKS,
    BestPassages,
    ByteRange,
    find_best_passages,
    list_byte_ranges,
)
from index_store.search.query import TextKind, TextQuery
from index_store.search.rescore_window import RescoreWindow
from index_store.search.retrievers import AnalyzedQuery
from index_store.search.terms import Term
from index_store.search.variants import Variant, compute_best_impacts
from index_store.segments.arrays import Array, find_group_starts
from index_store.segments.fields import (
    FIELD_COUNT,
    TAG_MASK,
    Field,
)
from index_store.segments.impacts import IMPACT_SCALE
from index_store.segments.segment import SegmentReader

# The weight of a term pair, by the second term's displacement from its query offset: -2 to 3.
_SLOP_WEIGHTS = np.array([0.4, 0.6, 1.0, 0.5, 0.3, 0.2], np.float32)
_MAX_BACKWARD_SLOP = 2
# Above this many positions, a pair is scored only within the RescoreWindow.
_MAX_PAIR_POSITIONS = 2000
_PAIR_K1 = 1.8
_MIN_IMPACT_SHARE = 0.02
_MAX_PASSAGE_TERMS = 24


class ScoreComponent(NamedTuple):
    """The score that one signal adds to each of `docnums`."""

    signal: str
    words: str
    docnums: Array
    values: Array | float


class Bm25(Bm25Weights):
    def __init__(self, query: AnalyzedQuery) -> None:
        reader, texts, terms, variants, matchers = query
        self._reader = reader
        super().__init__(reader, texts, terms, variants)
        self._matchers = matchers
        self._scored_passages: dict[int, tuple[Array, BestPassages]] = {}
        """Each segment's docnums in the RescoreWindow, and their best passages."""
        self._variant_components = [self._score_variants(*each) for each in self._varied_terms]
        self._prefix_components = [
            self._score_prefix(text) for text in texts if text.kind == TextKind.PREFIX
        ]

    def compute_scores(self, components: list[list[ScoreComponent]] | None = None) -> list[Array]:
        """Return each docnum's score before static boosts. Appends to `components` if given."""
        scores = [np.zeros(segment.max_doc, np.float32) for segment in self._reader.segments]
        for segment_ord, component in self._iter_components(scores):
            docnums = component.docnums.astype(np.intp, copy=False)  # faster than NumPy's own cast
            np.add.at(scores[segment_ord], docnums, component.values)
            if components is not None:
                components[segment_ord].append(component)
        return scores

    def get_static_boosts(self, segment_ord: int) -> Array:
        return self._reader.segments[segment_ord].static_boosts

    def find_passages(self, segment_ord: int, docnums: Array) -> list[ByteRange | None]:
        has_phrase = any(text.kind == TextKind.PHRASE for text, _ in self._texts)
        if not self._passage_weight or has_phrase or self._prefix_components:
            return [None] * len(docnums)
        segment = self._reader.segments[segment_ord]
        if segment_ord in self._scored_passages:
            scored_docnums, (scores, blocks) = self._scored_passages[segment_ord]
            rows = scored_docnums.searchsorted(docnums)
            if (scored_docnums.take(rows, mode="clip") == docnums).all():
                return list_byte_ranges(segment, docnums, BestPassages(scores[rows], blocks[rows]))
        best = find_best_passages(segment, docnums, self._list_passage_terms(segment_ord))
        return list_byte_ranges(segment, docnums, best)

    def _iter_components(self, scores: list[Array]) -> Iterator[tuple[int, ScoreComponent]]:
        """Yield each component with its segment's ordinal. The caller adds it to `scores`."""
        segments = self._reader.segments
        for segment_ord in range(len(segments)):
            for component in self._iter_term_components(segment_ord):
                yield segment_ord, component
        window = RescoreWindow(segments, scores)
        for text, terms in self._texts:
            positional_terms = [term for term in terms if term.is_positional and term.doc_freq]
            if text.kind == TextKind.PHRASE and positional_terms:
                idf = sum(self._term_weights[term.surface_form] for term in positional_terms)
                for n, matcher in enumerate(self._matchers):
                    field_rows = matcher.find_phrase_fields(text)
                    yield n, self._score_proximity(segments[n], text.text, field_rows, 1.0, idf)
            else:
                for first, second in pairwise(positional_terms[: MAX_PAIRS + 1]):
                    yield from self._score_pair(first, second, window)
        for n, docnums in enumerate(window.docnums if self._passage_weight and segments else ()):
            if len(docnums):
                best = find_best_passages(segments[n], docnums, self._list_passage_terms(n))
                self._scored_passages[n] = docnums, best
                matches = best.scores.nonzero()[0]
                values = best.scores.take(matches) * np.float32(self._passage_weight)
                yield n, ScoreComponent("best passage", "", docnums.take(matches), values)

    def _iter_term_components(self, segment_ord: int) -> Iterator[ScoreComponent]:
        segment = self._reader.segments[segment_ord]
        total = 0.0
        for term in self._terms.values():
            idf = self._term_weights[term.surface_form]
            total += idf
            if term.term_ords[segment_ord] >= 0:
                rows = segment.get_posting_rows(term.term_ords[segment_ord])
                base_score, tag = idf / IMPACT_SCALE, 1 << hash_surface_form(term.surface_form)
                values = (segment.form_tags[rows] & tag).astype(np.float32)
                values *= base_score * self._exact_form_weight / tag
                values += base_score
                values *= segment.impacts[rows]
                if self._impact_discount:
                    values -= base_score * self._impact_discount
                yield ScoreComponent(
                    "word", term.surface_form, segment.posting_docnums[rows], values
                )
        for components in self._prefix_components + self._variant_components:
            yield components[segment_ord]
        for signal, name_term, weight in self._name_terms:
            if (term_ord := segment.terms.find(name_term)) >= 0:
                docnums = segment.posting_docnums[segment.get_posting_rows(term_ord)]
                yield ScoreComponent(signal, "", docnums, weight * total)

    def _count_positions(self, term: Term) -> int:
        pairs = zip(self._reader.segments, term.term_ords, strict=True)
        return sum([s.position_starts[n + 1] - s.position_starts[n] for s, n in pairs if n >= 0])

    @cached_property
    def _passage_weights(self) -> list[tuple[Term, float]]:
        """A term's rarity among passages, which a menu on every page hardly affects."""
        segments = self._reader.segments
        passage_count = sum(len(segment.block_fields) for segment in segments) / PASSAGE_BLOCKS
        weights = []
        for form, term in self._terms.items():
            count = self._count_positions(term)
            query_weight = self._term_weights[form] / self._compute_idf(term.doc_freq)
            weights.append((term, query_weight * math.log(1 + passage_count / count)))
        return sorted(weights, key=lambda pair: -pair[1])[:_MAX_PASSAGE_TERMS]

    def _list_passage_terms(self, segment_ord: int) -> list[tuple[int, float]]:
        pairs = [(term.term_ords[segment_ord], weight) for term, weight in self._passage_weights]
        return [pair for pair in pairs if pair[0] >= 0]

    def _discount_impacts(self, impacts: Array) -> Array:
        return np.maximum(impacts - self._impact_discount, impacts * np.float32(_MIN_IMPACT_SHARE))

    def _score_pair(
        self, first: Term, second: Term, window: RescoreWindow
    ) -> Iterator[tuple[int, ScoreComponent]]:
        words = f"{first.surface_form} {second.surface_form}"
        idf = self._compute_pair_weight(first, second)
        counts = self._count_positions(first), self._count_positions(second)
        rare, common, slop_weights, max_backward = first, second, _SLOP_WEIGHTS, _MAX_BACKWARD_SLOP
        if counts[0] > counts[1]:
            rare, common, slop_weights = second, first, slop_weights[::-1]
            max_backward = len(slop_weights) - 1 - max_backward
        distance = common.position - rare.position
        for n, segment in enumerate(self._reader.segments):
            if min(rare.term_ords[n], common.term_ords[n]) < 0:
                continue
            rare_positions = segment.get_positions(rare.term_ords[n])
            if min(counts) > _MAX_PAIR_POSITIONS:
                if not len(window.docnums[n]):
                    continue
                rare_positions = window.filter_positions(n, rare_positions)
            common_positions = segment.get_positions(common.term_ords[n])
            starts = rare_positions | TAG_MASK
            starts += (((distance - max_backward) << TAG_BITS) - TAG_MASK) & 0xFFFFFFFF
            gaps = common_positions.take(common_positions.searchsorted(starts), mode="clip")
            gaps -= starts
            near = (gaps < len(slop_weights) << TAG_BITS).nonzero()[0]
            weights = slop_weights.take(gaps.take(near) >> TAG_BITS)
            field_rows = segment.get_field_rows(rare_positions.take(near))
            yield n, self._score_proximity(segment, words, field_rows, weights, idf)

    def _score_proximity(
        self,
        segment: SegmentReader,
        words: str,
        field_rows: Array,
        counts: Array | float,
        idf: float,
    ) -> ScoreComponent:
        docnums = field_rows // FIELD_COUNT
        group_offsets = find_group_starts(docnums)
        totals = np.add.reduceat(segment.field_weights.take(field_rows) * counts, group_offsets)
        totals /= totals + _PAIR_K1
        totals *= idf * self._proximity_weight
        return ScoreComponent("words together", words, docnums.take(group_offsets), totals)

    def _score_prefix(self, text: TextQuery) -> list[ScoreComponent]:
        """Score a prefix as one term, using its highest-impact expansion in each page."""
        matches = []
        for matcher in self._matchers:
            segment, rows = matcher.segment, matcher.find_prefix_rows(text)
            best = np.zeros(segment.max_doc, np.uint16)
            np.maximum.at(best, segment.posting_docnums[rows], segment.impacts[rows])
            docnums = ((best > 0) & segment.live_docs).nonzero()[0]
            matches.append((docnums, best[docnums]))
        idf = self._compute_idf(sum(len(docnums) for docnums, _ in matches))
        if text.text in self._term_weights:  # a prefix may also be a rare term
            self._term_weights[text.text] = min(self._term_weights[text.text], idf)
        scale = np.float32(PREFIX_WEIGHT * idf / IMPACT_SCALE)
        return [
            ScoreComponent("prefix", f"{text.text}*", docnums, self._discount_impacts(best) * scale)
            for docnums, best in matches
        ]

    def _score_variants(
        self, term: Term, variants: list[Variant], boost: float
    ) -> list[ScoreComponent]:
        """Score the amount by which each page's best variant of `term` exceeds `term` itself."""
        segments = self._reader.segments
        impacts = [compute_best_impacts(self._reader, n, variants) for n in range(len(segments))]
        # A rare variant must not outweigh the typed form.
        doc_freq = max(term.doc_freq, sum(map(np.count_nonzero, impacts)))
        scale = np.float32(boost * self._compute_idf(int(doc_freq)) / IMPACT_SCALE)
        components = []
        for segment, term_ord, gains in zip(segments, term.term_ords, impacts, strict=True):
            gains = self._discount_impacts(gains) if self._impact_discount else gains
            if term_ord >= 0:
                rows = segment.get_posting_rows(term_ord)
                gains[segment.posting_docnums[rows]] -= (
                    segment.impacts[rows] - self._impact_discount
                )
            docnums = (gains > 0).nonzero()[0]
            components.append(
                ScoreComponent("variant", term.surface_form, docnums, gains[docnums] * scale)
            )
        return components

    @cached_property
    def _scores_and_components(self) -> tuple[list[Array], list[list[ScoreComponent]]]:
        components: list[list[ScoreComponent]] = [[] for _ in self._reader.segments]
        return self.compute_scores(components), components

    def explain(self, segment_ord: int, docnum: int) -> list[tuple[str, str, float]]:
        """Return (signal, words, score) for each contribution to the score of `docnum`."""
        segment = self._reader.segments[segment_ord]
        scores, components = self._scores_and_components
        total = float(scores[segment_ord][docnum])
        lines = []
        for signal, words, docnums, values in components[segment_ord]:
            for row in (docnums == docnum).nonzero()[0].tolist():
                value = values if isinstance(values, float) else float(values[row])
                if signal == "word":
                    lines += self._explain_term(segment_ord, docnum, self._terms[words], row, value)
                else:
                    lines.append((signal, words, value))
        return [*lines, ("pagerank", "", total * (float(segment.static_boosts[docnum]) - 1))]

    def _explain_term(
        self, segment_ord: int, docnum: int, term: Term, row: int, value: float
    ) -> list[tuple[str, str, float]]:
        """Split a term's score among fields in proportion to their weighted frequencies."""
        segment, term_ord = self._reader.segments[segment_ord], term.term_ords[segment_ord]
        impact = float(
            segment.impacts[segment.get_posting_rows(term_ord)][row] - self._impact_discount
        )
        base_score = self._term_weights[term.surface_form] * impact / IMPACT_SCALE
        field_rows = segment.get_field_rows(
            segment.slice_positions(
                segment.get_positions(term_ord), docnum, Field(0), Field.KEYWORD_TERMS
            )
        )
        counts = np.bincount(field_rows % FIELD_COUNT, segment.field_weights[field_rows]).tolist()
        lines = [
            (Field(field).name.lower(), term.surface_form, base_score * count / sum(counts))
            for field, count in enumerate(counts)
            if count
        ]
        if value > base_score * 1.0001:
            lines.append(("exact form", term.surface_form, value - base_score))
        return lines
