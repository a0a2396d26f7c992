"""Ranking by keywords and by meaning: BM25, plus the cosines of static embeddings."""

import re
from collections.abc import Container
from itertools import pairwise

import numpy as np

from index_store.search.bm25 import Bm25
from index_store.search.passages import ByteRange
from index_store.search.query import TextKind
from index_store.search.retrievers import AnalyzedQuery, Explanation
from index_store.segments.arrays import Array
from index_store.segments.page_vectors import normalize_vectors

_CANDIDATE_COUNT = 100
"""How many pages are scored by meaning: this many by keywords, and this many by their vectors."""
_MAX_PASSAGES = 5_000
"""Candidates beyond this many passages are scored by their page's vector alone."""
_MIN_WEIGHT, _MAX_WEIGHT = 0.005, 1.5
"""The weight of a cosine, where the best keyword score is 1."""
_NAME_WORDS, _QUESTION_WORDS = 2, 4
"""The weight rises from its minimum to its maximum between these counts of content words."""
_PASSAGE_SHARE = 0.6
_FEEDBACK_WEIGHT = 0.4
_FEEDBACK_PAGES = 5
_MIN_BYTES_PER_TOKEN = 3
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai
_IDENTIFIER = re.compile(r"[_\d]|\w[.:/]+\w|[a-z][A-Z]")

type _Words = list[tuple[str, list[int]]]


class Hybrid:
    """Pages are numbered across segments, as in `VectorIndex`."""

    def __init__(self, query: AnalyzedQuery) -> None:
        self._reader = reader = query.reader
        self._keywords = Bm25(query)
        self._scores = self._keywords.compute_scores()
        self._pages = np.zeros(0, np.int64)
        self._signals: dict[str, Array] = {}
        """The score that each signal adds to each of `_pages`."""
        self._unmatched_pages: set[int] = set()
        """The candidates that have none of the query's words."""
        text = " ".join([text.text for text in query.texts if text.kind != TextKind.PREFIX])
        words = reader.model.encode_words(text)
        token_ids = np.array([token for _, tokens in words for token in tokens], np.int64)
        self._vector = normalize_vectors(reader.model.get_vectors(token_ids).sum(axis=0))
        if not reader.page_count or not self._vector.any():
            return
        word_count = _count_content_words(text, words, reader.stop_words)
        has_plain_text = any(t.kind == TextKind.PLAIN and not t.in_title for t in query.texts)
        can_match = has_plain_text and word_count > 0 and _is_known(words, reader.stop_words)
        similar = self._score_candidates(word_count, can_match)
        bases, added = reader.vector_index.bases, np.sum([*self._signals.values()], axis=0)
        for n, (start, end) in enumerate(pairwise(self._pages.searchsorted(bases).tolist())):
            docnums = self._pages[start:end] - bases[n]
            self._scores[n][docnums] += added[start:end]
            query.matchers[n].similar_docnums = docnums[similar[start:end]]

    def _score_candidates(self, word_count: int, can_match: bool) -> Array:
        """Set `_pages` and `_signals`. Return whether each page matches by meaning alone."""
        index, query = self._reader.vector_index, self._vector
        keyword_scores = np.concatenate(self._scores)
        boosts = np.concatenate([segment.static_boosts for segment in self._reader.segments])
        self._pages = pages = np.union1d(
            _select_best(keyword_scores * boosts, _CANDIDATE_COUNT),
            index.find_nearest_pages(query, _CANDIDATE_COUNT),
        )
        keyword_scores = keyword_scores[pages]
        self._unmatched_pages = set(pages[keyword_scores == 0].tolist())
        weight = float(
            np.interp(word_count, (_NAME_WORDS, _QUESTION_WORDS), (_MIN_WEIGHT, _MAX_WEIGHT))
        )
        weight = weight * float(keyword_scores.max()) or 1.0

        vectors, passage_counts = index.get_page_vectors(pages)
        page_cosines = vectors @ query
        order = (-keyword_scores - weight * page_cosines).argsort(kind="stable")
        count = max(int(passage_counts[order].cumsum().searchsorted(_MAX_PASSAGES)), 1)
        rows = np.sort(order[:count])
        passage_cosines = page_cosines.copy()
        passage_cosines[rows] = index.compute_passage_cosines(pages[rows], query)
        similar: Array = np.maximum(passage_cosines, page_cosines) >= index.compute_floor(query)
        similar &= can_match
        is_hit = similar | (keyword_scores > 0)

        cosines = _PASSAGE_SHARE * passage_cosines + (1 - _PASSAGE_SHARE) * page_cosines
        self._signals["meaning"] = weight * is_hit * cosines.clip(0)
        if word_count > _NAME_WORDS and len(pages) > 2 * _FEEDBACK_PAGES:
            # Pseudo-relevance feedback: what the best hits share, beyond what the whole site does.
            best = _select_best(keyword_scores + self._signals["meaning"], _FEEDBACK_PAGES)
            vectors = normalize_vectors(vectors - index.centroid)
            topic = normalize_vectors(np.arange(1, len(best) + 1) ** -0.5 @ vectors[best])
            feedback = _FEEDBACK_WEIGHT * (vectors @ topic).clip(0)
            self._signals["near the best hits"] = weight * is_hit * feedback
        return similar

    def compute_scores(self) -> list[Array]:
        return [scores.copy() for scores in self._scores]

    def get_static_boosts(self, segment_ord: int) -> Array:
        return self._keywords.get_static_boosts(segment_ord)

    def explain(self, segment_ord: int, docnum: int) -> Explanation:
        *lines, (prior_signal, _, prior_score) = self._keywords.explain(segment_ord, docnum)
        boost = float(self.get_static_boosts(segment_ord)[docnum])
        for signal, values in self._signals.items():
            page = self._reader.vector_index.bases[segment_ord] + docnum
            if value := float(values[self._pages == page].sum()):
                lines.append((signal, "", value))
                prior_score += value * (boost - 1)
        return [*lines, (prior_signal, "", prior_score)]

    def find_passages(self, segment_ord: int, docnums: Array) -> list[ByteRange | None]:
        """A passage with the query's words is preferred, as it shows why the page is a hit."""
        index = self._reader.vector_index
        ranges = self._keywords.find_passages(segment_ord, docnums)
        for row, docnum in enumerate(docnums.tolist()):
            if index.bases[segment_ord] + docnum in self._unmatched_pages:
                ranges[row] = index.find_best_passage(segment_ord, docnum, self._vector)
        return ranges


def _select_best(scores: Array, count: int) -> Array:
    """Return the indexes of the `count` highest positive `scores`, the highest first."""
    indexes = (scores > 0).nonzero()[0]
    if len(indexes) > count:
        positive = scores[indexes]
        indexes = indexes[positive >= np.partition(positive, -count)[-count]]
    best: Array = indexes[(-scores[indexes]).argsort(kind="stable")[:count]]
    return best


def _count_content_words(text: str, words: _Words, stop_words: Container[str]) -> int:
    """An identifier such as `os.path.join` is a name, so it does not count."""
    spaced_count = sum(
        word.lower() not in stop_words and not _IDENTIFIER.search(word) for word in text.split()
    )
    unspaced_count = sum(
        min(len(tokens), len(word) // 2) for word, tokens in words if word >= _FIRST_UNSPACED_SCRIPT
    )
    return max(spaced_count, unspaced_count)


def _is_known(words: _Words, stop_words: Container[str]) -> bool:
    """Return whether the model knows most content words. It splits others into tiny tokens."""
    flags = [
        0 < len(tokens) <= max(len(word.encode()) / _MIN_BYTES_PER_TOKEN, 1)
        for word, tokens in words
        if word.lower() not in stop_words
    ]
    return 2 * sum(flags) > len(flags)
