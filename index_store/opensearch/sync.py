"""Brings an OpenSearch index up to date with a local index."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from threading import Event

import msgspec
import numpy as np
from msgspec.structs import replace

from index_store import urls
from index_store.errors import NotFoundError, UsageError
from index_store.opensearch.bulk import send_actions
from index_store.opensearch.changes import LocalCommit, compute_hash, open_commit
from index_store.opensearch.client import OpenSearchError
from index_store.opensearch.documents import SyncedPage, build_document
from index_store.opensearch.location import parse_location
from index_store.opensearch.sources import Source, validate_source_name
from index_store.opensearch.target import Target, encode_action, open_target
from index_store.segments.impacts import compute_average_lengths
from index_store.store.index_config import IndexSettings
from index_store.store.paths import is_location
from index_store.utils.worker_pool import map_in_workers

_BATCH_BYTES, _BATCH_PAGES = 2**20, 500
_MAX_WORKERS = 4
_CONCURRENT_REQUESTS = 2
_MAX_LENGTH_DRIFT = 0.25
"""Every page is sent again once an average field length has changed by this fraction."""
_MIN_DRIFT_LENGTH = 20
"""In positions. A shorter average counts as this long, so that a word or two is no drift."""

type _Batch = list[tuple[SyncedPage, str]]
"""Pages, each with its content hash."""


class SyncSummary(msgspec.Struct):
    source: str
    page_count: int
    sent_count: int = 0
    removed_count: int = 0


def sync_index(
    directory: str | os.PathLike[str],
    location: str,
    *,
    source: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> SyncSummary:
    """Make the pages of `source` at `location` equal those of the latest commit in `directory`.

    `source` defaults to the catalog's id. `on_progress` gets the pages read, and their total.
    """
    parsed_location = parse_location(location)
    if is_location(os.fspath(directory)):
        raise UsageError("sync reads a local index. Give its directory as --index.")
    if source is not None:
        validate_source_name(source)
    with (
        open_commit(Path(directory).expanduser()) as commit,
        open_target(parsed_location, commit.reader.manifest.settings) as target,
    ):
        return _SyncRun(commit, target, source, on_progress).run()


def list_sources(location: str) -> list[Source]:
    with open_target(parse_location(location)) as target:
        return target.sources.list_sources()


def drop_source(location: str, name: str) -> int:
    """Remove the source `name` and its pages. Return the number of pages."""
    validate_source_name(name)
    with open_target(parse_location(location)) as target:
        source, (page_ids, _) = target.sources.load(name), target.fetch_hashes(name)
        if source is None and not len(page_ids):
            raise NotFoundError(
                f"There is no source {name!r}. See: sitesift sync {target.location} --list"
            )
        source = target.sources.begin(replace(source or Source(name), signals_hash=""))
        removed_count = target.delete_pages(source, page_ids)
        target.refresh()
        target.sources.delete(name)
        return removed_count


class _SyncRun:
    def __init__(
        self,
        commit: LocalCommit,
        target: Target,
        name: str | None,
        on_progress: Callable[[int, int], None] | None,
    ) -> None:
        self._commit, self._target, self._on_progress = commit, target, on_progress
        self._manifest = commit.reader.manifest
        self._source = self._load_source(name)
        self._summary = SyncSummary(self._source.name, commit.reader.page_count)

    def _load_source(self, name: str | None) -> Source:
        catalog, sources = self._commit.catalog, self._target.sources
        seeds = [urls.redact_url(url) for _, url, _ in catalog.list_seeds()]
        seeds_hash = compute_hash(sorted(seeds))
        source = sources.load(source_name := name or catalog.get_meta("id", str))
        # A snapshot or a new crawl has a new catalog id, and would duplicate every page.
        if not (source or name) and seeds and (others := sources.list_sources(seeds_hash)):
            raise UsageError(
                f"The source {others[0].name} has the same seeds as this index. To replace its "
                f"pages, give --source {others[0].name}. To keep both, give a new --source name."
            )
        first_seed = seeds[0] if seeds else ""
        return replace(source or Source(source_name), first_seed=first_seed, seeds_hash=seeds_hash)

    def run(self) -> SyncSummary:
        previous, revision = self._source, self._manifest.revision
        signals_hash = self._commit.compute_signals_hash()
        settings_hash = _hash_query_settings(self._manifest.settings)
        # Only a change is saved, so that a source without synonyms does not erase another's.
        if settings_hash != (previous.settings_hash or _hash_query_settings(IndexSettings())):
            self._target.save_settings(self._manifest.settings)
        is_synced = False
        if (
            previous.signals_hash == signals_hash
            and previous.revision is not None
            and previous.revision <= revision
        ):
            is_current = previous.is_complete and previous.revision == revision
            if is_current and previous.settings_hash == settings_hash and self._has_all_pages():
                return self._summary
            self._sync_changed_pages(previous.revision)
            is_synced = self._has_all_pages()
        if not is_synced:
            self._sync_all_pages()
            if not self._has_all_pages():
                raise OpenSearchError(
                    f"{self._target.location} has the wrong page count for the source "
                    f"{previous.name}. Stop any other writer of that source, and sync again."
                )
        self._target.sources.commit(
            replace(
                self._source,
                revision=revision,
                signals_hash=signals_hash,
                settings_hash=settings_hash,
                is_complete=True,
                page_count=self._summary.page_count,
                synced_at=time.time(),
            )
        )
        return self._summary

    def _has_all_pages(self) -> bool:
        return self._target.count_pages(self._source.name) == self._summary.page_count

    def _sync_changed_pages(self, revision: int) -> None:
        self._source = self._target.sources.begin(self._source)
        page_ids = np.fromiter(self._commit.catalog.iter_changed_page_ids(revision), np.int64)
        is_live = np.isin(page_ids, self._commit.page_ids)
        pages = self._commit.iter_pages(self._source.name, page_ids)
        self._apply_changes(self._hash_pages(pages, int(is_live.sum())), page_ids[~is_live])

    def _sync_all_pages(self) -> None:
        """Compare the hash of every page, which depends on no recorded state."""
        self._source = self._target.sources.begin(
            replace(self._source, signals_hash="", average_lengths=self._select_average_lengths())
        )
        remote_ids, remote_hashes = self._target.fetch_hashes(self._source.name)

        def is_changed(item: tuple[SyncedPage, str]) -> bool:
            index = remote_ids.searchsorted(page_id := item[0].page_id)
            is_present = index < len(remote_ids) and remote_ids[index] == page_id
            return not is_present or remote_hashes.item(index) != int(item[1], 16)

        pages = self._commit.iter_all_pages(self._source.name)
        self._apply_changes(
            filter(is_changed, self._hash_pages(pages, self._summary.page_count)),
            remote_ids[~np.isin(remote_ids, self._commit.page_ids)],
        )

    def _select_average_lengths(self) -> list[float]:
        old = self._source.average_lengths
        new = list(map(float, compute_average_lengths(self._commit.reader.segments)))
        is_close = old and all(
            abs(a - b) <= _MAX_LENGTH_DRIFT * max(a, _MIN_DRIFT_LENGTH)
            for a, b in zip(old, new, strict=True)
        )
        return old if is_close else new

    def _hash_pages(
        self, pages: Iterable[SyncedPage], total: int
    ) -> Iterator[tuple[SyncedPage, str]]:
        for page_count, page in enumerate(pages, 1):
            yield page, compute_hash(page, self._source.average_lengths)
            if self._on_progress:
                self._on_progress(page_count, total)

    def _apply_changes(
        self, pages: Iterable[tuple[SyncedPage, str]], removed_ids: Iterable[int]
    ) -> None:
        target, batches = self._target, _batch_pages(pages)
        encode = partial(_encode_batch, self._source, self._manifest.settings)
        is_stopped = Event()
        send = partial(send_actions, target.client, target.location, is_stopped=is_stopped)
        first_batches = list(islice(batches, 3))
        with ExitStack() as stack:
            requests: Iterable[list[bytes]] = map(encode, first_batches)
            if len(first_batches) == 3:  # fewer are encoded sooner than a worker starts
                worker_count = min(os.process_cpu_count() or 1, _MAX_WORKERS)
                encoded = map_in_workers(encode, chain(first_batches, batches), worker_count)
                requests = stack.enter_context(closing(encoded))
            executor = ThreadPoolExecutor(_CONCURRENT_REQUESTS)
            stack.callback(executor.shutdown, cancel_futures=True)
            stack.callback(is_stopped.set)  # or Ctrl-C would wait for the backoff to end
            for results in executor.map(send, requests, buffersize=_CONCURRENT_REQUESTS + 1):
                self._summary.sent_count += results.total()
        # Last, so that a page that has moved to a new URL is never absent.
        self._summary.removed_count += target.delete_pages(self._source, removed_ids)
        target.refresh()


def _hash_query_settings(settings: IndexSettings) -> str:
    return compute_hash(settings.synonyms, settings.boosts, settings.pins)


def _batch_pages(pages: Iterable[tuple[SyncedPage, str]]) -> Iterator[_Batch]:
    batch, size = [], 0
    for page, content_hash in pages:
        batch.append((page, content_hash))
        size += sum(map(len, page.text)) + len(page.main_content or "")
        size += sum(map(len, chain(page.parents, page.children)))
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_PAGES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _encode_batch(source: Source, settings: IndexSettings, batch: _Batch) -> list[bytes]:
    actions = []
    for page, content_hash in batch:
        document = build_document(page, settings, source.average_lengths)
        document |= {"source": source.name, "content_hash": content_hash}
        action = encode_action("index", source, page.page_id)
        actions.append(b"%b%b\n" % (action, msgspec.json.encode(document)))
    return actions
