"""The steps of a search that precede scoring: parsing, respelling and finding variants."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from index_store.analysis.tokenizer import tokenize_text
from index_store.search import spelling
from index_store.search.query import (
    AndQuery,
    OrQuery,
    PageIdsQuery,
    ParsedQuery,
    QueryNode,
    TextKind,
    TextQuery,
    map_texts,
    parse_query,
    strip_unfinished_date,
)
from index_store.search.respelling import respell_query
from index_store.search.rewriter import expand_condition, find_variants
from index_store.search.terms import Term, get_all_forms, get_scoring_terms, get_trailing_prefix
from index_store.search.vocabulary import Vocabulary
from index_store.segments.fields import make_exact_title_term

_MATCH_ALL = AndQuery(())


class QueryPlan[V: Vocabulary](ABC):
    def __init__(
        self,
        reader: V,
        query_text: str,
        filters: Sequence[QueryNode],
        partial: bool,
        excluded_page_id: int | None,
        fallback_texts: Sequence[TextQuery],
    ) -> None:
        """`fallback_texts` score the pages that pass `filters`, if `query_text` is empty."""
        self.reader = reader
        self._filters = filters
        self._excluded_page_id = excluded_page_id
        self._fallback_texts = () if query_text.strip() else fallback_texts
        self.corrected: str | None = None
        self.suggestion: str | None = None
        if partial:
            query_text = strip_unfinished_date(query_text)
        self._parse_query(query_text, partial)
        has_unknown_terms = not all(term.doc_freq for term in self._terms)
        if has_unknown_terms and not self.pinned_pages and not self._fallback_texts:
            unknown_forms = self._find_unknown_forms()
            self.corrected, self.suggestion = respell_query(reader, query_text, unknown_forms)
            if self.corrected:
                self._parse_query(query_text := self.corrected, partial)
        if filters and not query_text.strip():
            self._query.condition = _MATCH_ALL

    @abstractmethod
    def _has_matches(self, query: ParsedQuery) -> bool: ...

    @abstractmethod
    def _has_literal_match(self, text: str) -> bool: ...

    @abstractmethod
    def _has_keyword_term(self, term: bytes) -> bool: ...

    @abstractmethod
    def _find_pinned_pages(self) -> list[tuple[int, int]]:
        """Return the back end's address of each page that is pinned for the query."""

    @abstractmethod
    def _list_extra_page_ids(self) -> list[int]:
        """Return the ids of the hits that need not contain the query's words."""

    def _parse_query(self, query_text: str, partial: bool) -> None:
        self._query_text = query_text
        self._query: ParsedQuery = parse_query(query_text, self._has_literal_match)
        if self._query.is_natural_language and not self._has_matches(self._query):
            self._query = ParsedQuery([TextQuery(query_text)])  # fall back to matching any term
        if self._query.condition and self._is_page_title(query_text):
            self._query.texts = [TextQuery(query_text)]
        is_typed = self._excluded_page_id is None
        self.pinned_pages = self._find_pinned_pages() if is_typed else []
        if self._fallback_texts:
            self._query.texts = list(dict.fromkeys(self._fallback_texts))
        self._trailing_prefix = ""
        if partial and self._query.condition is None and query_text[-1:].isalnum():
            self._trailing_prefix = get_trailing_prefix(query_text)
            if self._trailing_prefix and self._trailing_prefix not in self.reader.stop_words:
                self._query.texts.append(TextQuery(self._trailing_prefix, TextKind.PREFIX))
        self._text_terms = get_scoring_terms(self.reader, self._query.texts)
        self._terms: list[Term] = [*terms for terms in self._text_terms]
        scored_forms = {term.surface_form for term in self._terms}
        self._variants = [
            variant
            for variant in find_variants(self.reader, self._query.texts)
            if not scored_forms.isdisjoint(variant.source)
        ]
        if self._query.condition:
            self._query.condition = expand_condition(self._query.condition, self._variants)

    def _is_page_title(self, query_text: str) -> bool:
        """Return whether `query_text`, although it parses as syntax, is the title of a page."""
        is_known = self._has_keyword_term(make_exact_title_term(query_text))
        return is_known and self._has_literal_match(query_text)

    def _build_pin_condition(self) -> QueryNode:
        """A pinned page need not have the query's words, but phrases and filters apply."""
        condition = map_texts(
            self._query.condition or _MATCH_ALL,
            lambda text: text if text.in_title or text.kind == TextKind.PHRASE else _MATCH_ALL,
            skip_negated=True,
        )
        return AndQuery((condition, *self._filters))

    def _find_unknown_forms(self) -> list[str]:
        unknown = {term.surface_form for term in self._terms if not term.doc_freq}
        unknown -= {form for variant in self._variants for form in variant.source}
        if self._trailing_prefix and spelling.complete_query(self.reader, self._trailing_prefix, 1):
            unknown = {form for form in unknown if not self._trailing_prefix.endswith(form)}
        texts = [text.text for text in self._query.texts if not text.is_exact]
        tokens = [
            token
            for text in texts
            for token in tokenize_text(text)
            if token.surface_form in unknown
        ]
        # Correct a misspelled identifier as a whole, or else word by word. Skip a dotted name whose
        # words are all known, such as `list.sort`: it is probably intended.
        has_unknown_word = any(token.is_primary for token in tokens)
        identifiers = [
            w.surface_form for w in tokens if not w.is_primary and not w.surface_form.isalnum()
        ]
        identifiers = [form for form in identifiers if has_unknown_word or "." not in form]
        return list(
            dict.fromkeys(
                identifiers + [token.surface_form for token in tokens if token.is_primary]
            )
        )

    @property
    def scoring_texts(self) -> list[TextQuery]:
        return self._query.texts

    def to_filter_query(self) -> QueryNode:
        """Return a query that matches the same pages, for use as a filter of another."""
        scored = {term.surface_form for term in self._terms}

        def expand_plain(text: TextQuery) -> QueryNode:
            """Expand a PLAIN clause, which matches only in the query that scores its terms."""
            if text.kind != TextKind.PLAIN:
                return text
            return OrQuery(
                tuple(
                    TextQuery(f, TextKind.IMPLICIT_PHRASE)
                    for f in get_all_forms(text.text)
                    if f in scored
                )
            )

        condition = self._query.condition or expand_condition(
            OrQuery(tuple(self._query.texts)), self._variants
        )
        extra_pages = PageIdsQuery(tuple(self._list_extra_page_ids()))
        return AndQuery(
            (OrQuery((map_texts(condition, expand_plain), extra_pages)), *self._filters)
        )
