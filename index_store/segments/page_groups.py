"""Finds the groups of pages that are one hit: versions, untranslated copies and mirrors."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import pairwise

import numpy as np

from index_store.analysis.stemming import get_primary_language
from index_store.catalog.reader import CatalogReader
from index_store.catalog.variants import Variant, compute_version_rank, parse_variant
from index_store.segments.arrays import Array, find_group_starts
from index_store.segments.segment import SegmentReader

_WORD = re.compile(r"\w+")
_VERSION_IN_TITLE = re.compile(r"\bv?\d[\w.+-]*|\b(?:stable|latest|dev|version)\b")
_CURRENT_NAMES = ("stable", "latest", "current")
_MAX_COMPARED_BYTES = 20_000
_PEER_COUNT = 4
"""A page is compared with this many of the first and of the last pages of each kind."""
_MAX_INCREMENTAL_CANDIDATES = 200
"""A key that more indexed pages share is grouped only when the index is optimized."""
_MIN_LONG_SHINGLES = 30
_MAX_CACHED_TEXTS = 256
"""The shingles of one text take up to about 250 KB, and any number of pages may share a key."""
_CANONICAL_PENALTY = 1 << 50
"""For a page whose canonical is another member. It outweighs version and language."""
# The share of word pairs that two pages must have in common.
_WEAK_SIMILARITY, _SIMILARITY, _STRONG_SIMILARITY, _NEAR_IDENTITY = 0.2, 0.5, 0.8, 0.93


def _load_shingles(catalog: CatalogReader, document_id: int) -> set[int]:
    stored = catalog.get_text(document_id)
    text = stored.text[:_MAX_COMPARED_BYTES].decode(errors="ignore") if stored else ""
    return set(map(hash, pairwise(["", *_WORD.findall(text)])))


class _Page:
    def __init__(
        self,
        catalog: CatalogReader,
        load_shingles: Callable[[int], set[int]],
        row: int,
        page_id: int,
        document_id: int,
    ) -> None:
        self._load_shingles, self._document_id = load_shingles, document_id
        self.row, self.id = row, page_id
        url, self.title, self.text_hash, self.canonical = catalog.get_identity(page_id, document_id)
        self.variant = parse_variant(url)

    @cached_property
    def title_words(self) -> list[str]:
        """The title without version numbers."""
        text = _VERSION_IN_TITLE.sub(" ", self.title.lower())
        return [word for word in _WORD.findall(text) if word != self.variant.version]

    @property
    def shingles(self) -> set[int]:
        return self._load_shingles(self._document_id)

    @property
    def is_long(self) -> bool:
        """Short texts are similar whenever they share a template."""
        return len(self.shingles) >= _MIN_LONG_SHINGLES


def _compute_overlap(page: _Page, other: _Page) -> tuple[float, float]:
    """Return the share of the longer text, and of the shorter one, that both contain."""
    shorter, longer = sorted((len(page.shingles), len(other.shingles)))
    shared_count = len(page.shingles & other.shingles)
    return shared_count / max(longer, 1), shared_count / max(shorter, 1)


def _is_similar(page: _Page, other: _Page, threshold: float) -> bool:
    return _compute_overlap(page, other)[0] >= threshold


def _is_untranslated_copy(page: _Page, other: _Page) -> bool:
    # The copy may add a notice that there is no translation.
    similarity, containment = _compute_overlap(page, other)
    # "/hr/" and "/it/" may be departments, whose pages share a template under different titles.
    min_containment = _STRONG_SIMILARITY if page.title == other.title else _NEAR_IDENTITY
    return similarity >= _SIMILARITY and containment >= min_containment


def _is_other_version(page: _Page, other: _Page, has_explicit_version: bool) -> bool:
    """The less the URLs look like versions, the more similar the texts must be."""
    variants = page.variant, other.variant
    has_canonical = page.canonical == other.id or other.canonical == page.id
    has_same_name = has_canonical or page.title_words == other.title_words
    if any(variant.ends_with_version for variant in variants):  # or chapters, or release notes
        return has_same_name and _is_similar(page, other, _SIMILARITY)
    if has_canonical:
        return True
    if not has_explicit_version:  # or ids
        return has_same_name and page.is_long and _is_similar(page, other, _NEAR_IDENTITY)
    if not has_same_name:
        return page.is_long and _is_similar(page, other, _SIMILARITY)
    if page.title and any(variant.version in _CURRENT_NAMES for variant in variants):
        return True
    # "Release notes 1.1" and "Release notes 1.2" have the same name too.
    return _is_similar(page, other, _WEAK_SIMILARITY if page.title == other.title else _SIMILARITY)


def _select_peers(pages: list[_Page]) -> list[_Page]:
    return pages[:_PEER_COUNT] + pages[_PEER_COUNT:][-_PEER_COUNT:]


def _cluster_pages(pages: list[_Page]) -> list[list[_Page]]:
    """Put each page into the group of an earlier page that it matches, or into a new group.

    Groups are never merged, so an untranslated old version can't join two translations.
    """
    groups: list[list[_Page]] = []
    groups_by_row: dict[int, list[_Page]] = {}
    copies: dict[tuple[str, int], _Page] = {}
    versions: defaultdict[object, list[_Page]] = defaultdict(list)
    translations: defaultdict[object, list[_Page]] = defaultdict(list)
    versioned_bases = {
        page.variant.base for page in pages if page.variant.version.strip("0123456789")
    }

    def iter_matches(page: _Page) -> Iterator[_Page]:
        variant = page.variant
        if page.text_hash and (variant.origin, page.text_hash) in copies:
            yield copies[variant.origin, page.text_hash]
        for other in _select_peers(translations[variant.base, variant.version]):
            if other.variant.language != variant.language and _is_untranslated_copy(page, other):
                yield other
        for other in _select_peers(versions[variant.base, variant.language]):
            if other.variant.version != variant.version and _is_other_version(
                page, other, variant.base in versioned_bases
            ):
                yield other

    for page in pages:
        match = next(iter_matches(page), None)
        if match is None:
            groups.append([])
        group = groups_by_row[page.row] = groups_by_row[match.row] if match else groups[-1]
        group.append(page)
        copies.setdefault((page.variant.origin, page.text_hash), page)
        versions[page.variant.base, page.variant.language].append(page)
        translations[page.variant.base, page.variant.version].append(page)
    return groups


def _drop_unrelated_pages(pages: list[_Page]) -> list[_Page]:
    """Return the `pages` that share their base or their text with another. No other can match."""
    bases = Counter(page.variant.base for page in pages)
    text_hashes = Counter(page.text_hash for page in pages)
    return [p for p in pages if bases[p.variant.base] > 1 or text_hashes[p.text_hash] > 1]


@lru_cache(maxsize=1000)
def _rank_variant(version: str, language: str, seed_language: str, declared_language: str) -> int:
    primary = get_primary_language(language)
    rank = compute_version_rank(version)
    for is_met in (language == seed_language, primary in ("", declared_language), primary == "en"):
        rank = rank << 1 | is_met
    return rank


class PageGrouper:
    def __init__(self, catalog: CatalogReader) -> None:
        self._catalog = catalog

    @cached_property
    def _seed_languages(self) -> dict[str, tuple[str, str]]:
        """For each origin, the language in its first seed's URL and the one that it declares."""
        catalog = self._catalog
        languages: dict[str, tuple[str, str]] = {}
        for _, url, _ in catalog.list_seeds():
            declared = ""
            if record := catalog.get_record(url):
                record = catalog.resolve_alias(record)
                metadata = catalog.get_metadata(record.document or 0)
                url, declared = record.url, metadata.language if metadata else ""
            variant = parse_variant(url)
            languages.setdefault(variant.origin, (variant.language, get_primary_language(declared)))
        return languages

    def _compute_preference(self, variant: Variant) -> int:
        in_url, declared = self._seed_languages.get(variant.origin, ("", ""))
        return _rank_variant(variant.version, variant.language, in_url, declared)

    def build_columns(
        self,
        urls: Iterable[str],
        page_ids: Array,
        document_ids: Array,
        segments: Sequence[SegmentReader] = (),
    ) -> dict[str, Array]:
        """Return the group arrays of these pages, which may join the groups of `segments`."""
        keys, preferences = np.zeros(len(page_ids), np.uint32), np.zeros(len(page_ids), np.int64)
        for row, variant in enumerate(map(parse_variant, urls)):
            keys[row], preferences[row] = variant.key, self._compute_preference(variant)
        # A label of 0 marks the pages that have none yet.
        tables = [np.stack([keys, page_ids, document_ids, np.zeros_like(document_ids)])]
        for s in segments:
            rows = (np.isin(s.variant_keys, keys) & s.live_docs).nonzero()[0]
            columns = s.variant_keys, s.page_ids, s.document_ids, s.group_labels
            tables.append(np.stack([column[rows] for column in columns]))
        table = np.concatenate(tables, axis=1)
        labels = document_ids.copy()
        for group in self._iter_groups(table):
            old_labels = table[-1, [page.row for page in group]].tolist()
            label = next(filter(None, old_labels), None) or document_ids[group[0].row]
            member_ids = {page.id for page in group}
            for page in group:
                if page.row < len(labels):
                    labels[page.row] = label
                    if page.canonical != page.id and page.canonical in member_ids:
                        preferences[page.row] -= _CANONICAL_PENALTY
        return {"variant_keys": keys, "group_labels": labels, "preferences": preferences}

    def _iter_groups(self, table: Array) -> Iterator[list[_Page]]:
        keys, page_ids, document_ids, labels = table
        order = keys.argsort(kind="stable")
        bounds = np.append(find_group_starts(keys[order]), len(keys))
        load_shingles = lru_cache(_MAX_CACHED_TEXTS)(partial(_load_shingles, self._catalog))
        for bucket in (np.diff(bounds) > 1).nonzero()[0].tolist():
            rows = order[bounds[bucket] : bounds[bucket + 1]]
            if np.count_nonzero(labels[rows]) > _MAX_INCREMENTAL_CANDIDATES:
                continue
            pages = [
                _Page(self._catalog, load_shingles, row, int(page_ids[row]), int(document_ids[row]))
                for row in rows.tolist()
            ]
            pages = _drop_unrelated_pages(pages)
            pages.sort(key=lambda page: -self._compute_preference(page.variant))
            if pages:
                yield from _cluster_pages(pages)
                load_shingles.cache_clear()
