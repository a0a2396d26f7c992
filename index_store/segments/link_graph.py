"""Link-based ranking signals: anchor text and PageRank."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from urllib.parse import urlsplit

import numpy as np

from index_store.catalog.reader import MAX_ALIAS_HOPS, CatalogReader
from index_store.document import get_type_name
from index_store.segments.anchor_texts import AnchorTexts
from index_store.segments.arrays import Array, IdLookup
from index_store.segments.spill_file import SpillFile

DAMPING = 0.85
ITERATIONS = 25
SOURCE_FILE_BOOST = 0.25
"""The boost of a text file that is the source of the HTML page linking to it."""
BLOCK_SIZE = 2**17
"""The number of pages plus links in memory at a time. One page's links are never split."""


class LinkGraph:
    """The searchable pages, numbered in crawl order, and the links between them, on disk."""

    def __init__(self, catalog: CatalogReader) -> None:
        self._catalog = catalog
        self._spill = SpillFile(catalog.path.parent)
        self._block_count = 0
        with catalog.snapshot():
            rows = (row[:2] for row in catalog.iter_searchable_pages())
            self.page_ids, self.document_ids = np.fromiter(rows, np.dtype((np.int64, 2))).T
            page_count = len(self.page_ids)
            self.page_lookup = IdLookup(self.page_ids)
            self._anchors = AnchorTexts(self._spill, page_count, BLOCK_SIZE)
            self._is_html = np.zeros(page_count, bool)
            self._out_degrees = np.zeros(page_count, np.int32)
            page = 0
            while page < page_count:
                page = self._spill_block(page)

    def _spill_block(self, start: int) -> int:
        """Spill the links of the pages from `start` on. Return the next block's first page."""
        packed, link_counts, text_indexes = bytearray(), array("I"), array("I")
        indexes_by_text: defaultdict[bytes, int] = defaultdict(count().__next__)
        link_lists = self._catalog.iter_followed_links(map(int, self.document_ids[start:]))
        for page, (links, texts, content_type) in enumerate(link_lists, start):
            packed += links
            link_counts.append(len(texts))
            text_indexes.extend(map(indexes_by_text.__getitem__, texts))
            self._is_html[page] = get_type_name(content_type) == "html"
            if len(link_counts) + len(text_indexes) >= BLOCK_SIZE:
                break
        end = start + len(link_counts)
        sources = np.arange(start, end, dtype=np.int32).repeat(link_counts)
        targets = self._resolve_pages(np.frombuffer(packed, np.uint32))
        is_valid = (targets >= 0) & (targets != sources)
        sources, targets = sources[is_valid], targets[is_valid]
        self._out_degrees[start:end] = np.bincount(sources - start, minlength=end - start)
        self._spill.append_value(("edges", self._block_count), (sources, targets))
        self._anchors.add_block(list(indexes_by_text), targets, np.array(text_indexes)[is_valid])
        self._block_count += 1
        return end

    def _resolve_pages(self, url_ids: Array, max_hops: int = MAX_ALIAS_HOPS) -> Array:
        """Return the page index of each of `url_ids` after resolving aliases, or -1."""
        distinct_ids, inverse = np.unique(url_ids, return_inverse=True)
        pages = self.page_lookup.find_indexes(distinct_ids)
        if max_hops and (aliases := self._catalog.list_aliases(distinct_ids[pages < 0].tolist())):
            alias_ids, target_ids = np.array(aliases).T
            pages[distinct_ids.searchsorted(alias_ids)] = self._resolve_pages(
                target_ids, max_hops - 1
            )
        return pages[inverse]

    def iter_edge_blocks(self) -> Iterator[tuple[Array, Array]]:
        """Yield the source and the target of each link, sorted by source."""
        for block in range(self._block_count):
            yield from self._spill.iter_values(("edges", block))

    def get_anchor_text(self, page: int) -> bytes:
        """Return the anchor texts of the links to `page`, one per line.

        Each text is repeated log2(frequency) times, so that navigation links do not dominate.
        Calls are efficient in ascending order of `page`.
        """
        return self._anchors.get_text(int(page))

    def compute_pagerank(self) -> Array:
        """Return the PageRank of each page, scaled to a mean of 1."""
        size = len(self.page_ids)
        link_weights = DAMPING / np.maximum(self._out_degrees, 1)
        ranks = np.ones(size)
        for _ in range(ITERATIONS):
            shares, ranks = ranks * link_weights, np.zeros(size)
            for sources, targets in self.iter_edge_blocks():
                # Adds in link order, so rounding does not depend on BLOCK_SIZE.
                np.add.at(ranks, targets, shares.take(sources))
            ranks += 1 - ranks.sum() / max(size, 1)  # teleportation and dangling nodes
        return ranks

    def compute_static_boosts(self, pagerank_weight: float) -> Array:
        """Return the query-independent score multiplier of each page."""
        ranks = self.compute_pagerank()
        boosts: Array = (2 * ranks / (ranks + 1)) ** pagerank_weight
        boosts[self._find_source_files()] *= SOURCE_FILE_BOOST
        # An extreme `pagerank_weight` could underflow to 0, which marks a deleted page.
        return boosts.clip(1e-20, 1e20).astype(np.float32)

    def _find_source_files(self) -> Array:
        is_source_file = np.zeros(len(self.page_ids), bool)
        for sources, targets in self.iter_edge_blocks():
            is_candidate = ~self._is_html[targets] & self._is_html[sources]
            sources, targets = sources[is_candidate].tolist(), targets[is_candidate].tolist()
            stems = {page: self._load_file_stem(page) for page in {*sources, *targets}}
            for source, target in zip(sources, targets, strict=True):
                if stems[target] in (stems[source], "index"):
                    is_source_file[target] = True
        return is_source_file

    def _load_file_stem(self, page: int) -> str:
        url, *_ = self._catalog.get_identity(int(self.page_ids[page]), int(self.document_ids[page]))
        return urlsplit(url).path.rstrip("/").rpartition("/")[2].partition(".")[0]
