"""What query analysis needs from an index. A local index and OpenSearch both provide it."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from index_store.analysis.stemming import TermAnalyzer
from index_store.segments.arrays import Array
from index_store.store.index_config import IndexSettings

type Postings = tuple[Array, Array]
"""Docnums, and the impact in each."""


class Dictionary(Protocol):
    """The terms and surface forms of pages that share a stemmer, such as those of a segment."""

    analyzer: TermAnalyzer
    num_docs: int

    def find_term_ord(self, form: str, /) -> int:
        """Return a number that identifies the term of `form`, or -1 if no page has it."""

    def get_doc_freq(self, term_ord: int, /) -> int: ...

    def has_form(self, form: str) -> bool: ...

    def has_form_prefix(self, prefix: str) -> bool: ...

    def has_form_count(self, min_count: int) -> bool: ...

    def has_phrase(self, forms: Sequence[str]) -> bool: ...

    def list_forms_with_prefix(self, prefix: str, limit: int) -> list[str]: ...

    def list_forms_containing(self, part: str, limit: int) -> list[str]: ...

    def iter_similar_forms(self, form: str, max_edits: int) -> Iterable[tuple[str, int]]:
        """Yield each form near `form`, with its edit distance. A new first letter is one edit."""

    def iter_completions(self, prefix: str, limit: int) -> Iterable[tuple[str, int]]:
        """Yield one form of each frequent term with `prefix`, and its document frequency."""


class Vocabulary(Protocol):
    stop_words: frozenset[str]
    page_count: int
    settings: IndexSettings

    @property
    def dictionaries(self) -> Sequence[Dictionary]: ...

    @property
    def variant_cache(self) -> dict[str, list[Any]]:
        """The variants of single words."""

    def load_postings(self, forms: tuple[str, ...]) -> list[Postings | None] | None:
        """Return each local segment's postings of a phrase, or None if no live page has it."""

    def is_model_word(self, form: str) -> bool:
        """Return whether `form` is one token of the embedding model."""
