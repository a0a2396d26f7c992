"""Reads one commit of a local index as the pages that `sync` sends."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from index_store.errors import DamagedIndexError
from index_store.opensearch.documents import SyncedPage
from index_store.search.reader_manager import IndexReader, ReaderManager
from index_store.search.results import MAX_DUPLICATE_URLS
from index_store.segments.arrays import Array, find_group_starts
from index_store.segments.link_graph import LinkGraph

MAX_PARENTS, MAX_ALIASES = 100, 1000
_PRIOR_STEP = 0.005
"""Priors are rounded to this relative step, so that a small change in PageRank resends nothing."""


def compute_hash(*values: object) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.msgpack.encode(values, order="deterministic"))


@contextmanager
def open_commit(directory: Path) -> Generator[LocalCommit]:
    with closing(ReaderManager(directory)) as manager:
        while True:
            reader = manager.get()
            with reader.catalog.snapshot():
                reader.catalog.get_revision()  # the first read fixes the snapshot
                # A document is purged only after a later commit, so the snapshot has them all.
                if manager.get() is reader:
                    yield LocalCommit(reader)
                    return


class LocalCommit:
    """A page is addressed by its row, as in PageRelations."""

    def __init__(self, reader: IndexReader) -> None:
        self.reader, self.catalog = reader, reader.catalog
        # The id of a deleted page is replaced by 0, which no URL has.
        self._row_page_ids = np.concatenate(
            [np.empty(0, np.uint32), *(s.page_ids * s.live_docs for s in reader.segments)]
        )
        self.page_ids: Array = self._row_page_ids[self._row_page_ids > 0]

    def compute_signals_hash(self) -> str:
        """Hash what can change a page's document without giving the page a new revision."""
        manifest, relations = self.reader.manifest, self.reader.relations
        crawl = self.catalog.get_last_crawl()
        return compute_hash(
            self.catalog.get_meta("id", str),
            manifest.optimized_revision,
            manifest.templates,
            self._row_page_ids[relations.members].tobytes(),
            find_group_starts(relations.member_labels).tobytes(),
            crawl and (crawl.id, crawl.state),  # a crawl may change only aliases and depths
        )

    def iter_all_pages(self, source: str) -> Iterator[SyncedPage]:
        """Yield the pages in crawl order, in which LinkGraph reads anchor text efficiently."""
        graph = LinkGraph(self.catalog)
        rows = np.argsort(self._row_page_ids)
        sorted_ids = self._row_page_ids[rows]
        indexes = np.isin(graph.page_ids, self.page_ids).nonzero()[0]
        graph_rows = rows[sorted_ids.searchsorted(graph.page_ids[indexes])]
        for index, row in zip(indexes, graph_rows, strict=True):
            yield self._load_page(source, row, graph.get_anchor_text(int(index)))
        # A running crawl may have removed pages from the catalog since this commit.
        yield from self.iter_pages(source, self.page_ids[~np.isin(self.page_ids, graph.page_ids)])

    def iter_pages(self, source: str, page_ids: Array) -> Iterator[SyncedPage]:
        """Yield those of `page_ids` in this commit. As in a new segment, they lack anchor text."""
        for row in np.isin(self._row_page_ids, page_ids).nonzero()[0]:
            yield self._load_page(source, row, b"")

    def _load_page(self, source: str, row: int, anchor_text: bytes) -> SyncedPage:
        reader, catalog, relations = self.reader, self.catalog, self.reader.relations
        segment_ord = int(relations.offsets.searchsorted(row, "right")) - 1
        segment, docnum = reader.segments[segment_ord], int(row - relations.offsets[segment_ord])
        page_id, document_id = segment.page_ids.item(docnum), segment.document_ids.item(docnum)
        record = catalog.get_record_by_id(page_id)
        text, metadata = catalog.get_text(document_id), catalog.get_metadata(document_id)
        if not (record and text and metadata):
            raise DamagedIndexError(
                f"The catalog lacks page {page_id} of the segments. Run: sitesift reindex"
            )
        members = relations.list_group_members(segment_ord, docnum)
        member_urls = [s.get_url_and_title(n)[0] for s, n in members]
        aliases = catalog.list_alias_urls(page_id, MAX_ALIASES)
        alternates = list(member_urls)
        if aliases or len(members) > 1:
            member_ids = [s.page_ids.item(n) for s, n in members]
            alternates += catalog.list_duplicate_urls(member_ids, MAX_DUPLICATE_URLS)
        parent_count, parents = catalog.summarize_inlinks(page_id, MAX_PARENTS)
        prior_steps = round(math.log(segment.static_boosts.item(docnum)) / _PRIOR_STEP)
        return SyncedPage(
            source=source,
            page_id=page_id,
            url=record.url,
            text=text,
            template=reader.get_template(record.url),
            main_content=catalog.get_main_content(document_id),
            metadata=metadata,
            depth=record.depth,
            anchor_text=anchor_text,
            prior=math.exp(prior_steps * _PRIOR_STEP),
            group_url=member_urls[0] if len(members) > 1 else "",
            preference=segment.preferences.item(docnum),
            alternates=[url for url in dict.fromkeys(alternates) if url != record.url],
            aliases=aliases,
            parents=parents,
            parent_count=parent_count,
            children=[url for _, url in catalog.get_outlinks(page_id)],
            top_words=reader.get_top_words(segment, docnum),
        )
