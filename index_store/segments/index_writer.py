"""Applying the catalog's changes to the segments."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from index_store import urls
from index_store.analysis import ANALYSIS_VERSION
from index_store.catalog.reader import CatalogReader
from index_store.catalog.records import StoredPage
from index_store.errors import DamagedIndexError
from index_store.segments import templates
from index_store.segments.arrays import Array
from index_store.segments.commits import (
    commit_segments,
    delete_unused_files,
    open_segments,
    require_disks,
)
from index_store.segments.embedding_model import delete_unused_models
from index_store.segments.multi_terms import count_terms
from index_store.segments.page_analyzer import TemplatedPage, analyze_in_worker
from index_store.segments.page_signals import PageSignals
from index_store.segments.segment import LARGE_INDEX_PAGES, SegmentReader
from index_store.segments.segment_builder import SegmentBuilder
from index_store.segments.segment_file import select_directory
from index_store.segments.segment_merger import merge_small_segments, optimize_segments
from index_store.store.atomic import write_atomically
from index_store.store.manifest import Manifest, SiteTemplate
from index_store.store.paths import MANIFEST, SEGMENTS
lazy from index_store.utils.worker_pool import map_in_workers

BATCH_BYTES = 4 * 2**20
"""Indexing a batch takes about eight times this much memory."""
REBUILD_BATCH_BYTES = 8 * 2**20
BATCH_PAGES = 8_000
OPTIMIZE_CHANGE_RATIO = 0.01
"""A large index is optimized once this fraction of its pages has changed."""
MIN_PAGES_PER_WORKER = 1000
"""A rebuild of fewer pages gains less from a worker process than its start costs."""
MAX_WORKERS = 8

type _Change = tuple[int, int, StoredPage | None]
"""A revision, a page id, and the page unless it was deleted."""


class IndexWriter:
    """The caller must hold the write lock. With `rebuild`, existing segments are discarded."""

    def __init__(self, directory: Path, *, rebuild: bool = False) -> None:
        self._directory = directory.absolute()
        self._catalog = CatalogReader(directory)
        self._settings = self._catalog.get_settings()
        self._segment_directory = self._directory / SEGMENTS
        self._segment_directory.mkdir(exist_ok=True)
        self._disks = [
            self._segment_directory,
            *map(Path, self._catalog.get_meta("disks", list[str])),
        ]
        self._builder = SegmentBuilder(self._catalog, self._settings, self._disks)
        self._segments: list[SegmentReader] = []
        committed = None
        try:
            committed, self._segments = open_segments(self._directory)
        except DamagedIndexError:
            if not rebuild and (directory / MANIFEST).exists():
                raise
        require_disks(self._disks)
        self._generation = committed.generation if committed else 0
        self._has_new_settings = committed is None or committed.settings != self._settings
        # A rebuild commits only once, so readers keep the old segments until it is complete.
        self._rebuilding = (
            rebuild
            or committed is None
            or committed.generation == 0
            or committed.settings.index_time_settings != self._settings.index_time_settings
            or committed.analysis_version != ANALYSIS_VERSION
            or committed.revision > self._catalog.get_revision()
        )
        if self._rebuilding or committed is None:
            committed, self._segments = Manifest(), []
        self._revision, self._optimized_revision = committed.revision, committed.optimized_revision
        self._term_count, self._templates = committed.term_count, dict(committed.templates)

    def close(self) -> None:
        self._catalog.close()

    def index_pending_changes(self, *, merge: bool = True) -> None:
        """Index all committed catalog changes. With `merge`, also merge small segments."""
        if self._rebuilding:
            self.finalize_index()
            return
        with self._catalog.snapshot():
            self._update_templates(relearn=False)
            for _ in self._index_changes():
                if merge:
                    self._segments = merge_small_segments(
                        self._builder, self._segments, is_provisional=True
                    )
                self._commit()

    def finalize_index(self) -> None:
        """Index pending changes, then update anchor text, PageRank and average field lengths."""
        with self._catalog.snapshot():
            self._update_templates(relearn=self._is_optimization_due())
            signals = PageSignals(self._builder)
            if self._rebuilding:
                self._index_all_pages(signals)
            else:
                for _ in self._index_changes():
                    self._commit()
            changes = self._revision - self._optimized_revision
            if self._is_optimization_due():
                self._segments = optimize_segments(self._builder, self._segments, signals)
                self._optimized_revision = self._revision
                self._term_count = count_terms(self._segments, self._settings.stop_words)
            elif changes:
                self._segments = merge_small_segments(self._builder, self._segments)
        if changes or self._rebuilding or self._has_new_settings:
            self._commit()
        self._rebuilding = False

    def _is_optimization_due(self) -> bool:
        changes = self._catalog.get_revision() - self._optimized_revision
        if self._rebuilding:
            return changes > 0
        pages = sum(segment.num_docs for segment in self._segments)
        return changes > (pages * OPTIMIZE_CHANGE_RATIO if pages > LARGE_INDEX_PAGES else 0)

    def rebalance_segments(self) -> None:
        """Move each segment to the directory that `select_directory` assigns to it."""
        if self._rebuilding:
            self.finalize_index()
        for segment_ord, segment in enumerate(self._segments):
            path = select_directory(segment.path.name, self._disks) / segment.path.name
            if path != segment.path:
                write_atomically(path, [segment.content])
                self._segments[segment_ord] = self._builder.open_segment(
                    path, segment.info.stemmer, segment.info.deleted
                )
        self._commit()

    def _commit(self) -> None:
        self._generation += 1
        manifest = Manifest(
            self._generation,
            self._revision,
            self._optimized_revision,
            self._term_count,
            self._settings,
            analysis_version=ANALYSIS_VERSION,
            templates=self._templates,
        )
        commit_segments(self._directory, manifest, self._segments)
        delete_unused_files(self._disks, self._segments)
        delete_unused_models(self._directory, self._settings.model)

    # New and changed pages

    def _update_templates(self, *, relearn: bool) -> None:
        """Learn the changed sites' templates, and index the pages again that this affects.

        Without `relearn`, a complete template stays.
        """
        catalog = self._catalog
        revision = self._optimized_revision if relearn else self._revision
        for origin in catalog.list_changed_origins(revision):
            old = self._templates.get(origin, SiteTemplate())
            if old.is_complete and not relearn:
                continue
            # A sample with prefetched pages would change at the end, and cause reindexing.
            first = catalog.list_first_documents(origin, templates.SAMPLE_SIZE, is_final=relearn)
            sample = map(catalog.get_text, first)
            new = self._templates[origin] = templates.learn_template(list(filter(None, sample)))
            if new == SiteTemplate():
                del self._templates[origin]
            if self._segments and (changed_lines := old.line_hashes ^ new.line_hashes):
                self._optimized_revision = 0  # the pages lose their anchor text
                affected = (
                    (self._revision, page.id, page)
                    for page in catalog.iter_origin_pages(origin, self._revision)
                    if not changed_lines.isdisjoint(templates.hash_lines(page.text.text))
                )
                for batch in _batch_changes(affected):
                    self._index_batch(batch)

    def _index_changes(self) -> Iterator[None]:
        """Index the catalog's changes, yielding after each batch."""
        for batch in _batch_changes(self._catalog.iter_changes(self._revision)):
            self._index_batch(batch)
            self._revision = batch[-1][0]
            yield

    def _index_all_pages(self, signals: PageSignals) -> None:
        """Write uncommitted segments of all pages, as input for `optimize_segments`."""
        page_count, analyzer = self._catalog.count_searchable(), self._builder.analyzer
        max_workers = min(page_count // MIN_PAGES_PER_WORKER, MAX_WORKERS)
        worker_count = min(os.process_cpu_count() or 1, max_workers)
        # Independent of the core count: the batches affect which unused forms a merge retains.
        max_pages = min(page_count // MAX_WORKERS, BATCH_PAGES) if max_workers > 1 else BATCH_PAGES
        changes = _batch_changes(self._catalog.iter_changes(0), REBUILD_BATCH_BYTES, max_pages)
        page_lists = map(self._attach_templates, changes)
        results = (
            map_in_workers(partial(analyze_in_worker, analyzer.options), page_lists, worker_count)
            if worker_count > 1
            else (analyzer.analyze_pages(pages) for pages in page_lists)
        )
        with closing(results):
            for batch in chain.from_iterable(results):
                self._segments.append(self._builder.write_batch(batch, []))
                if worker_count > 1:
                    signals.load_columns()  # once, while the workers have batches queued
        self._revision = self._catalog.get_revision()

    def _attach_templates(self, changes: list[_Change]) -> list[TemplatedPage]:
        get_template = self._templates.get
        return [(page, get_template(urls.get_origin(page.url))) for _, _, page in changes if page]

    def _index_batch(self, changes: list[_Change]) -> None:
        self._delete_pages(np.array([page_id for _, page_id, _ in changes]))
        for batch in self._builder.analyzer.analyze_pages(self._attach_templates(changes)):
            # Each may join the groups of the one before.
            self._segments.append(self._builder.build_segment(batch, self._segments))

    def _delete_pages(self, page_ids: Array) -> None:
        remaining = []
        for segment in self._segments:
            docnums = (np.isin(segment.page_ids, page_ids) & segment.live_docs).nonzero()[0]
            if len(docnums) == 0:
                remaining.append(segment)
            elif len(docnums) < segment.num_docs:
                remaining.append(
                    SegmentReader(
                        self._segment_directory, segment.make_info_with_deletions(docnums)
                    )
                )
        self._segments = remaining


def _batch_changes(
    changes: Iterable[_Change], max_bytes: int = BATCH_BYTES, max_pages: int = BATCH_PAGES
) -> Iterator[list[_Change]]:
    batch, size = [], 0
    for change in changes:
        batch.append(change)
        size += sum(map(len, change[2].text)) if change[2] else 0
        if size > max_bytes or len(batch) >= max_pages:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
