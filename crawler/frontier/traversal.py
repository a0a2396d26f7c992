"""One seed group's crawl order.

The traversal visits URLs strictly in order, and waits if the next has no result yet. Depths, the
page limit, duplicates and traps are all decided in that order, so none depends on response timing.
A resumed crawl traverses again, over the results that the catalog holds.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import batched, chain

from crawler.config.crawl_plan import Seed, SeedGroup
from crawler.config.seeds import file_url_to_path
from crawler.frontier.action_urls import check_action, check_state_change
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.discovery import FILTERED_BY_SPIDER, LinkDiscovery
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.held_links import HeldLinks
from crawler.frontier.order import BreadthFirstQueue, QueueEntry
from crawler.frontier.publisher import PagePublisher
from crawler.frontier.scope import Scope
from crawler.frontier.sitemaps import SitemapReader
from crawler.frontier.spill import SpillingDict, SpillingQueue
from crawler.frontier.static_files import StaticFiles
from crawler.frontier.visitor import PageVisitor
from crawler.limits import MAX_PREFETCHED
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import UrlRecord

_PRIORITY_PREFETCH_COUNT = 8
_RENAME_ENDED = Reason(Outcome.OUT_OF_SCOPE, ReasonCode.UNREACHED, "no item has this URL any more")


class Traversal:
    def __init__(
        self,
        group: SeedGroup,
        scope: Scope,
        crawldb: CrawlDb,
        fetch_queue: FetchQueue,
        publisher: PagePublisher,
        log_message: Callable[[str], None],
    ) -> None:
        self.group, self.scope = group, scope
        self.discovery = LinkDiscovery(group, scope, crawldb, fetch_queue)
        self.seed_final_records: dict[Seed, UrlRecord] = {}
        """The record at the end of each seed's redirects."""
        self._store = crawldb.spill_store
        self.trap_messages = SpillingDict[int, str](self._store)
        """By URL id, for those that were cut; some may have been prefetched."""
        self._traps, self._held_links = self.discovery.traps, HeldLinks(self._store)
        self._crawldb, self._fetch_queue, self._publisher = crawldb, fetch_queue, publisher
        self._visitor = PageVisitor(
            group, scope, self.discovery, crawldb, fetch_queue, publisher, log_message
        )
        self._page_limit = group.options.max_pages or math.inf

    @property
    def indexed_count(self) -> int:
        return self._visitor.indexed_count

    @property
    def remaining_pages(self) -> float:
        return self._page_limit - self._visitor.indexed_count

    def run(self, sitemaps: SitemapReader) -> Steps:
        if self._traps:
            self._traps.share_patterns()
        fetch_queue, listed = self._fetch_queue, None
        list_urls = partial(
            sitemaps.list_page_urls, self.group, self.scope, self.seed_final_records
        )
        fetch_queue.is_prefetch_paused = sitemaps.lastmods.may_skip_pages(self.group, self.scope)
        yield from self._visit_seeds()
        if fetch_queue.is_prefetch_paused:
            listed = yield from list_urls()
            yield from sitemaps.lastmods.skip_unchanged_pages(self.group, self.scope)
            fetch_queue.is_prefetch_paused = False
        yield from self._drain_queue()
        if self.discovery.max_depth == math.inf and self.remaining_pages > 0:
            yield from self.visit_roots(listed or (yield from list_urls()))
        elif listed is None and sitemaps.lastmods.is_enabled(self.group):
            yield from list_urls()  # only to record each lastmod
        yield from self._visit_stored_pages()

    def visit_roots(self, roots: Iterable[tuple[str, int, Seed]]) -> Steps:
        """Visit URLs that no visited page links to, each with its depth and seed."""
        for url, depth, seed in roots:
            yield from self._visitor.yield_if_due()
            record = self._crawldb.get_or_create_record(url)
            self.discovery.discover_url(QueueEntry(record, depth, seed))
        yield from self._drain_queue()

    def _visit_seeds(self) -> Steps:
        get_record = self._crawldb.get_or_create_record
        seeds = [
            seed
            for seed in self.group.seeds
            if not self.scope.is_foreign(seed.url) and not _lacks_index_file(seed)
        ]
        entries = [QueueEntry(get_record(seed.url), 0, seed) for seed in seeds]
        for entry in entries:
            self.discovery.seen_ids.add(entry.record.id)
        for entry in entries[: self.group.options.max_pages]:
            self._fetch_queue.enqueue_if_due(entry.record, 0, entry.seed)
        for entry in entries:
            if self.remaining_pages > 0:
                final_record = yield from self._visitor.visit_url(entry, is_seed=True)
                self.seed_final_records[entry.seed] = final_record
            else:
                self._mark_over_limit(entry.record)
        # Only now, because any seed's redirect may have widened the scope.
        self._visitor.expand_visited_pages()

    def _visit_stored_pages(self) -> Steps:
        """Visit the pages of earlier crawls that no link has led to."""
        is_full_crawl = self.group.is_full_crawl and not self._visitor.has_skipped_links
        if not is_full_crawl and not self.group.options.exclude:
            return
        seeds = {seed.id: seed for seed in self.group.seeds}
        entries, rename_targets = SpillingQueue[QueueEntry](self._store), []
        for url_id in SpillingQueue(
            self._store, self._crawldb.catalog.iter_stored_ids(seeds)
        ).drain():
            self._crawldb.limit_memory()
            if url_id in self._publisher.published_ids:
                continue
            record = self._crawldb.get_record_by_id(url_id)
            if record.crawl_order is None and record.crawl == self._crawldb.crawl_id:
                continue  # prefetched, and never reached
            if reason := self.scope.check_exclusions(record.url) or self._check_action(record):
                self._remove_page(record, reason)
            elif is_full_crawl and record.reason_code == ReasonCode.RENAME_TARGET:
                rename_targets.append(record)
            elif is_full_crawl and not self.scope.is_foreign(record.url):
                entries.append(QueueEntry(record, record.depth or 0, seeds[record.seed or 0]))
        lost_entries = self._list_lost_pages(seeds) if is_full_crawl else []
        for batch in batched(chain(entries.drain(), lost_entries), MAX_PREFETCHED, strict=False):
            yield from self._visit_stored_entries(list(batch))
        yield from self._drain_queue()
        for record in rename_targets:
            if record.id not in self._publisher.published_ids:
                self._remove_page(record, _RENAME_ENDED)

    def _visit_stored_entries(self, entries: list[QueueEntry]) -> Steps:
        if self.scope.has_spider_filter:
            entries = yield from self._filter_by_rules(entries)
        for entry in entries:
            self._fetch_queue.enqueue_if_due(entry.record, entry.depth, entry.seed)
        for entry in entries:
            yield from self._visitor.visit_url(entry)
            self._visitor.expand_visited_pages()

    def _check_action(self, record: UrlRecord) -> Reason | None:
        """For a URL that an earlier crawl stored. A searchable page stays, unless it is unsafe."""
        if self.group.seeds[0].is_directory or record.depth == 0:
            return None
        is_useless = self._traps and record.outcome != Outcome.INDEXED
        return check_state_change(record.url) or (check_action(record.url) if is_useless else None)

    def _list_lost_pages(self, seeds: dict[int, Seed]) -> list[QueueEntry]:
        lost_pages = self._publisher.lost_pages
        records = [
            record
            for record in lost_pages.list_records(seeds)
            if record.id not in self._publisher.published_ids
            and not self.scope.check_url(record.url)
        ]
        lost_pages.rechecked_ids.update(record.id for record in records)
        return [QueueEntry(r, r.depth or 0, seeds[r.seed or 0]) for r in records]

    def _filter_by_rules(self, entries: list[QueueEntry]) -> Steps[list[QueueEntry]]:
        """Remove the stored pages that the spider no longer follows, and return the others."""
        stored_urls = [entry.record.url for entry in entries]
        admitted = yield from self._fetch_queue.filter_by_rules(stored_urls, entries[0].seed)
        if admitted is None:
            return []
        for entry in entries:
            if entry.record.url not in admitted:
                self._remove_page(entry.record, FILTERED_BY_SPIDER)
        return [entry for entry in entries if entry.record.url in admitted]

    def _remove_page(self, record: UrlRecord, reason: Reason) -> None:
        self._crawldb.clear_result(record, reason)
        self._publisher.publish_page(record)

    def _drain_queue(self) -> Steps:
        queue = self.discovery.queue
        limit = math.inf if isinstance(queue, BreadthFirstQueue) else _PRIORITY_PREFETCH_COUNT
        while queue or self._release_held_links():
            yield from self._visitor.yield_if_due()
            entry = queue.pop()
            if self._traps and entry.candidate:
                self._traps.release_prefetch(entry.candidate)
            if self.remaining_pages <= 0:
                self._mark_over_limit(entry.record)
            elif entry.candidate and (reason := self._check_trap(entry)):
                self.trap_messages[entry.record.id] = reason.message
                self._held_links.add_link(entry.candidate, reason, entry)
                self._crawldb.mark_skipped(entry.record, reason)
            else:
                self._fetch_queue.enqueue_if_due(entry.record, entry.depth, entry.seed)
                self.prefetch_queued(min(self.remaining_pages, limit) - 1)
                yield from self._visit_entry(entry)

    def _visit_entry(self, entry: QueueEntry) -> Steps:
        is_unvisited = entry.record.id not in self.discovery.visited_depths
        record = yield from self._visitor.visit_url(entry)
        if self._traps and entry.candidate and is_unvisited:
            self._traps.record_visit(
                entry.candidate, entry.record.url, record, record.id in self._visitor.recent_ids
            )
        self._visitor.expand_visited_pages()

    def _release_held_links(self) -> bool:
        for entry in self._held_links.release_links(self._check_trap):
            self.trap_messages.pop(entry.record.id)
            self.discovery.queue.push(entry)
        return bool(self.discovery.queue)

    def prefetch_queued(self, max_count: float) -> None:
        max_count = min(max_count, MAX_PREFETCHED)
        for entry in self.discovery.queue.get_prefetch_candidates(max_count, self._may_prefetch):
            if not entry.candidate or entry.candidate.is_prefetched:
                self._fetch_queue.enqueue_if_due(entry.record, entry.depth, entry.seed)

    def _may_prefetch(self, entry: QueueEntry) -> bool:
        """Whether prefetching may go past `entry`, with or without requesting it."""
        if not self._traps or not entry.candidate:
            return True
        return self._traps.reserve_prefetch(entry.candidate) or bool(self._check_trap(entry))

    def _check_trap(self, entry: QueueEntry) -> Reason | None:
        if not self._traps or not entry.candidate:
            return None
        return self._traps.check_candidate(entry.candidate)

    def _mark_over_limit(self, record: UrlRecord) -> None:
        message = f"the crawl had reached its {self._page_limit:,} pages"
        self._crawldb.mark_skipped(
            record, Reason(Outcome.OVER_LIMIT, ReasonCode.PAGE_LIMIT, message)
        )


def _lacks_index_file(seed: Seed) -> bool:
    """Whether `seed` is a directory whose own URL has no page. Only its listing is crawled."""
    if not seed.is_directory:
        return False
    files = StaticFiles(file_url_to_path(seed.source).resolve(), seed.url)
    return files.find_file_for_url(seed.url) is None
