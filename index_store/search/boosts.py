"""The score multipliers of `--boost`."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from index_store.search.reader_manager import IndexReader
from index_store.search.retrievers import Explanation
from index_store.segments.arrays import Array
from index_store.urls import compile_globs


class UrlBoosts:
    """Matches a page's URL when the page first contends for a top rank, and caches the factor."""

    def __init__(self, reader: IndexReader) -> None:
        self._segments = reader.segments
        self._boosts = [
            (glob, compile_globs([glob]), factor)
            for glob, factor in reader.manifest.settings.boosts
        ]
        self.max_factor = math.prod(max(factor, 1) for _, _, factor in self._boosts)
        self._factors = [np.zeros(segment.max_doc) for segment in reader.segments]
        """0 for a page whose URL has not been matched yet."""

    def _list_matches(self, segment_ord: int, docnum: int) -> list[tuple[str, float]]:
        url, _ = self._segments[segment_ord].get_url_and_title(docnum)
        return [(glob, factor) for glob, is_match, factor in self._boosts if is_match(url)]

    def compute_factors(self, segment_ord: int, docnums: Array) -> Array:
        factors = self._factors[segment_ord]
        for docnum in docnums[factors.take(docnums) == 0].tolist():
            factors[docnum] = math.prod(f for _, f in self._list_matches(segment_ord, docnum))
        return factors.take(docnums)

    def extend_candidates(
        self, segment_ord: int, docnums: Array, count: int, mask: Array, scores: Array
    ) -> Array:
        """Given `docnums` with the top `count` before boosts, return those with the top after."""
        if len(docnums) < count:
            return docnums
        docnums = docnums.take(scores.take(docnums).argpartition(-count)[-count:])
        lower_bound = (scores.take(docnums) * self.compute_factors(segment_ord, docnums)).min()
        # The margin covers rounding.
        candidates: Array = mask & (scores >= lower_bound / self.max_factor * 0.9999)
        return candidates.nonzero()[0]

    def explain(self, segment_ord: int, docnum: int, score: float) -> Explanation:
        lines = []
        for glob, factor in self._list_matches(segment_ord, docnum):
            lines.append(("boost", f"{glob} × {factor:g}", score * (factor - 1)))
            score *= factor
        return lines


_boosts_by_reader: WeakKeyDictionary[IndexReader, UrlBoosts] = WeakKeyDictionary()


def get_boosts(reader: IndexReader) -> UrlBoosts | None:
    if not reader.manifest.settings.boosts:
        return None
    return _boosts_by_reader.get(reader) or _boosts_by_reader.setdefault(reader, UrlBoosts(reader))
