"""Detects that two URLs hold one page."""

import re
from collections.abc import Container
from itertools import pairwise

from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.spill import SpillingDict
from index_store import urls
from index_store.analysis.tokenizer import SEPARATORS_TO_SPACES
from index_store.catalog.outcomes import Outcome
from index_store.catalog.records import UrlRecord
from index_store.catalog.variants import Variant, are_variants, parse_variant
from index_store.document import StoredText

_SIMILARITY_THRESHOLD, _SAME_TITLE_SIMILARITY_THRESHOLD = 0.9, 0.7
_MAX_ADDED_WORDS = 3
"""A print view may add this many words, although they make a short page dissimilar."""
_MAX_MIRRORS = 3
"""Of one text. More are likely a URL space that the server generates."""
_MIN_TWIN_OVERLAP, _MIN_HTML_OVERLAP = 0.6, 0.3
"""The fraction of a Markdown twin's word pairs, and of its HTML page's, that both must have."""
_HOME_PATH = re.compile(r"/(index\.\w+)?(\?|$)")


def _has_similar_text(first: StoredText, second: StoredText) -> bool:
    fewer, more = sorted((set(_split_words(each.text)) for each in (first, second)), key=len)
    if fewer <= more and len(more - fewer) <= min(_MAX_ADDED_WORDS, len(fewer)):
        return True
    is_same_title = first.title == second.title
    threshold = _SAME_TITLE_SIMILARITY_THRESHOLD if is_same_title else _SIMILARITY_THRESHOLD
    return len(fewer & more) / len(fewer | more) >= threshold


def has_twin_text(markdown_text: bytes, html_text: bytes) -> bool:
    """Compares word pairs, because two pages on one topic have most of their words in common."""
    twin_pairs, html_pairs = (
        set(pairwise([b"", *_split_words(text.lower())])) for text in (markdown_text, html_text)
    )
    return len(twin_pairs & html_pairs) >= max(
        1, _MIN_TWIN_OVERLAP * len(twin_pairs), _MIN_HTML_OVERLAP * len(html_pairs)
    )


def _split_words(text: bytes) -> list[bytes]:
    return [word.strip(b".") for word in text.translate(SEPARATORS_TO_SPACES).split()]


def _is_mirror(variant: Variant, other: Variant) -> bool:
    """Whether the URLs name one file in two directories, other than by a loop of relative links."""
    has_loop = len(set(variant.segments)) < len(variant.segments)
    return variant.key == other.key and variant != other and not has_loop


def _make_text_key(url: str, text_hash: int) -> str:
    return f"{text_hash:x} {urls.get_authority(url)}"


class DuplicateDetector:
    def __init__(self, crawldb: CrawlDb, published_ids: Container[int]) -> None:
        self._crawldb, self._published_ids = crawldb, published_ids
        self._first_ids = SpillingDict[str, int](crawldb.spill_store)
        """By host and text hash."""
        self._copy_ids: dict[int, dict[Variant, int]] = {}
        """For a first page's id, the pages with its text that a filter must find too."""

    def has_seen_text(self, url: str, text_hash: int) -> bool:
        return _make_text_key(url, text_hash) in self._first_ids

    def find_original(
        self, record: UrlRecord, text_hash: int, refreshed_seed_ids: Container[int | None]
    ) -> int | None:
        """The id of an earlier page of this host with the same text.

        A version, translation or mirror of that page is no duplicate: a search collapses them.
        `refreshed_seed_ids` are the seeds whose every page this crawl visits.
        """
        if not text_hash:
            return None
        first_id = record.id
        if record.outcome == Outcome.DUPLICATE and record.target:
            # A partial crawl may visit a duplicate and never its original.
            original = self._crawldb.get_record_by_id(record.target)
            if original.seed not in refreshed_seed_ids and self._is_unvisited(original, text_hash):
                first_id = original.id
        first_id = self._first_ids.setdefault(_make_text_key(record.url, text_hash), first_id)
        if first_id != record.id:
            first_id = self._register_copy(record, first_id)
        return first_id if first_id != record.id else None

    def _register_copy(self, record: UrlRecord, first_id: int) -> int:
        """Returns the id of the page that is indexed for `record`, which may be its own."""
        variant = parse_variant(record.url)
        first = parse_variant(self._crawldb.get_record_by_id(first_id).url)
        copy_ids = self._copy_ids.get(first_id, {})
        is_variant = are_variants(variant, first) and not variant.version.isdigit()
        if is_variant or (_is_mirror(variant, first) and len(copy_ids) < _MAX_MIRRORS):
            return self._copy_ids.setdefault(first_id, copy_ids).setdefault(variant, record.id)
        return copy_ids.get(variant, first_id)

    def _is_unvisited(self, original: UrlRecord, text_hash: int) -> bool:
        return (
            original.id not in self._published_ids
            and original.outcome == Outcome.INDEXED
            and original.document is not None
            and self._crawldb.get_parse_data(original).signatures.text_hash == text_hash
        )

    def is_near_duplicate(self, record: UrlRecord, canonical: UrlRecord) -> bool:
        """Whether to trust a page's rel=canonical."""
        assert record.document and canonical.document
        get_text = self._crawldb.catalog.get_text
        text, other = get_text(record.document), get_text(canonical.document)
        if not text or not other or not text.text.strip():
            return False
        is_home = _HOME_PATH.match(urls.get_path_and_query(record.url))
        if urls.get_path_and_query(canonical.url) == "/" and not is_home:
            # Many templates wrongly name the home page.
            return (text.title, text.text) == (other.title, other.text)
        return _has_similar_text(text, other)
