"""What every ranking is given, and what it must provide."""

from typing import NamedTuple, Protocol

from index_store.search.matching import Matcher
from index_store.search.passages import ByteRange
from index_store.search.query import TextQuery
from index_store.search.reader_manager import IndexReader
from index_store.search.terms import Term
from index_store.search.variants import Variant
from index_store.segments.arrays import Array

type Explanation = list[tuple[str, str, float]]
"""The signal, words and score of each contribution to a page's score."""


class AnalyzedQuery(NamedTuple):
    reader: IndexReader
    texts: list[TextQuery]
    """The clauses that score."""
    text_terms: list[list[Term]]
    """The terms of each of `texts`."""
    variants: list[Variant]
    matchers: list[Matcher]
    """One for each segment."""


class Retriever(Protocol):
    """Scores the pages for one query. Conditions, filters and collapsing are applied afterwards."""

    def __init__(self, query: AnalyzedQuery) -> None: ...

    def compute_scores(self) -> list[Array]:
        """Return a new array for each segment: scores before static boosts, 0 for no match."""

    def get_static_boosts(self, segment_ord: int) -> Array:
        """Return each docnum's multiplier, which is 0 for a deleted page."""

    def explain(self, segment_ord: int, docnum: int) -> Explanation:
        """The contributions sum to the score times the static boost."""

    def find_passages(self, segment_ord: int, docnums: Array) -> list[ByteRange | None]:
        """Return the range of text that best answers the query in each of the sorted `docnums`."""
