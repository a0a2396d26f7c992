"""Boolean matching of a query tree against one segment."""

from collections.abc import Container
from urllib.parse import unquote

import numpy as np

from index_store.analysis.stemming import get_primary_language
from index_store.document import get_type_name
from index_store.search.dates import load_dates, parse_filter_date
from index_store.search.phrases import find_phrase_positions
from index_store.search.query import (
    DATE_FILTERS,
    AndQuery,
    FilterQuery,
    NotQuery,
    PageIdsQuery,
    QueryNode,
    TextKind,
    TextQuery,
)
from index_store.search.reader_manager import IndexReader
from index_store.search.terms import (
    expand_prefix,
    get_all_forms,
    get_primary_forms,
    get_trailing_prefix,
)
from index_store.segments.arrays import Array, expand_ranges
from index_store.segments.fields import (
    FIELD_COUNT,
    PHRASE_FIELDS,
    TITLE_FIELDS,
    get_keyword_value,
    make_keyword_term,
)
from index_store.segments.segment import SegmentReader
from index_store.urls import get_authority, normalize_url


def collect_posting_rows(segment: SegmentReader, term_ords: Array) -> Array:
    starts = np.asarray(segment.posting_starts)
    return expand_ranges(starts[term_ords], starts[term_ords + 1] - starts[term_ords])


class Matcher:
    """Matches one query. A PLAIN token matches only if it is in `scored_forms`."""

    def __init__(
        self, reader: IndexReader, segment: SegmentReader, scored_forms: Container[str]
    ) -> None:
        self._reader = reader
        self.segment = segment
        self._scored_forms = scored_forms
        self.similar_docnums: Array | None = None
        """The pages that a retriever found by meaning, which match any PLAIN clause."""
        self._phrases: dict[tuple[TextQuery, bool], Array] = {}

    def find_phrase_fields(self, text: TextQuery, *, subwords: bool = False) -> Array:
        """Return the field row of each occurrence of the phrase `text`."""
        if (text, subwords) not in self._phrases:
            field_rows = self.segment.get_field_rows(
                find_phrase_positions(self.segment, get_primary_forms(text.text), subwords=subwords)
            )
            allowed = TITLE_FIELDS if text.in_title else PHRASE_FIELDS
            is_allowed = allowed.take(
                field_rows - field_rows // FIELD_COUNT * FIELD_COUNT
            )  # NumPy's % is slow
            self._phrases[text, subwords] = field_rows.compress(is_allowed)
        return self._phrases[text, subwords]

    def find_prefix_rows(self, text: TextQuery) -> Array:
        rows = collect_posting_rows(
            self.segment, expand_prefix(self.segment, get_trailing_prefix(text.text))
        )
        return rows[self.segment.title_freqs[rows] > 0] if text.in_title else rows

    def compute_mask(self, node: QueryNode, *, subwords: bool = True) -> Array:
        """Return whether each docnum matches `node`. Deleted pages are not excluded."""
        if isinstance(node, FilterQuery) and node.name in DATE_FILTERS:
            dates = load_dates(self._reader, self.segment)
            start = int(parse_filter_date(node.name, node.value))
            return dates >= start if node.name == "after" else dates < start
        if isinstance(node, TextQuery | FilterQuery):
            mask = np.zeros(self.segment.max_doc, bool)
            docnums = (
                self._match_text(node, subwords)
                if isinstance(node, TextQuery)
                else self._match_filter(node)
            )
            mask[docnums.astype(np.intp)] = True  # faster than NumPy's own cast
            if self.similar_docnums is not None and _is_plain(node):
                mask[self.similar_docnums] = True
            return mask
        if isinstance(node, PageIdsQuery):
            return np.isin(self.segment.page_ids, node.page_ids)
        if isinstance(node, NotQuery):
            return ~self.compute_mask(node.operand, subwords=False)
        if not node.operands:
            return np.full(self.segment.max_doc, isinstance(node, AndQuery))
        mask = self.compute_mask(node.operands[0], subwords=subwords)
        for operand in node.operands[1:]:
            operand_mask = self.compute_mask(operand, subwords=subwords)
            mask = mask & operand_mask if isinstance(node, AndQuery) else mask | operand_mask
        return mask

    def _match_text(self, text: TextQuery, subwords: bool) -> Array:
        if text.kind == TextKind.PREFIX:
            return self._get_row_docnums(self.find_prefix_rows(text), subwords)
        if text.kind == TextKind.PHRASE:
            return self.find_phrase_fields(text) // FIELD_COUNT
        if text.kind == TextKind.PLAIN and not text.in_title:
            forms = [form for form in get_all_forms(text.text) if form in self._scored_forms]
        elif len(forms := get_primary_forms(text.text)) > 1 or text.in_title:
            return self.find_phrase_fields(text, subwords=subwords) // FIELD_COUNT
        return self._get_docnums([self.segment.find_term_ord(form) for form in forms], subwords)

    def _get_docnums(self, term_ords: list[int], subwords: bool = True) -> Array:
        present = np.array([term_ord for term_ord in term_ords if term_ord >= 0], np.int64)
        return self._get_row_docnums(collect_posting_rows(self.segment, present), subwords)

    def _get_row_docnums(self, rows: Array, subwords: bool) -> Array:
        if not subwords:
            rows = rows[self.segment.form_tags[rows] != self.segment.subword_bit]
        return self.segment.posting_docnums[rows]

    def _match_filter(self, node: FilterQuery) -> Array:
        terms = self.segment.terms
        if node.name == "path":
            rows = self.segment.get_posting_rows(*terms.find_prefix_range(make_filter_term(node)))
            return self.segment.posting_docnums[rows]
        if node.name == "site":
            host, path = split_site_filter(node)
            start, end = terms.find_prefix_range(make_keyword_term("site", ""))
            sites = enumerate(map(get_keyword_value, terms.get_range(start, end)), start)
            docnums = self._get_docnums(
                [term_ord for term_ord, site in sites if _matches_host(site, host)]
            )
            return np.intersect1d(docnums, self._match_filter(path)) if path.value else docnums
        return self._get_docnums([terms.find(make_filter_term(node))])


def make_filter_term(node: FilterQuery) -> bytes:
    """Return the keyword term of a `lang:` or `type:` filter, or the term prefix of `path:`."""
    value = node.value.strip().lower()
    if node.name == "path":
        return make_keyword_term("path", "/" + unquote(value).removeprefix("/").rstrip("*"))
    if node.name == "lang":
        return make_keyword_term("lang", get_primary_language(value))
    return make_keyword_term("type", get_type_name(value.removeprefix(".")))


def split_site_filter(node: FilterQuery) -> tuple[str, FilterQuery]:
    """Return the ASCII host of a `site:` filter, and the filter for its path."""
    host, _, path = node.value.strip().lower().rpartition("//")[2].partition("/")
    if not host.isascii():
        host = get_authority(normalize_url(f"http://{host}/", "about:blank") or "http://?/")
    return host, FilterQuery("path", path)


def _is_plain(node: QueryNode) -> bool:
    return isinstance(node, TextQuery) and node.kind == TextKind.PLAIN and not node.in_title


def _matches_host(site: str, host: str) -> bool:
    """Return whether `site`, with or without its port, is `host` or a subdomain of it."""
    return any(f".{name}".endswith(f".{host}") for name in (site, site.rpartition(":")[0] or site))
