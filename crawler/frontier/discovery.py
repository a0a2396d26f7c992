"""Turns a visited page's links into queue entries, and keeps each URL's shortest depth."""

import math
from collections.abc import Iterable

from crawler.config.crawl_plan import Seed, SeedGroup
from crawler.extract.llms_txt import MARKDOWN_HINT
from crawler.frontier.action_urls import check_action
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.fetch_queue import FetchQueue
from crawler.frontier.order import BreadthFirstQueue, InlinkPriorityQueue, QueueEntry
from crawler.frontier.scope import Scope
from crawler.frontier.spill import SpillingDict, SpillingSet
from crawler.frontier.traps import LinkSource, TrapDetector
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import ParseData

_NOFOLLOW = Reason(
    Outcome.OUT_OF_SCOPE,
    ReasonCode.NOT_FOLLOWED,
    "only nofollow links lead to it; give it as a seed to crawl it",
)
FILTERED_BY_SPIDER = Reason(
    Outcome.OUT_OF_SCOPE,
    ReasonCode.NOT_FOLLOWED,
    "the spider's rules, a spider middleware or nofollow excludes the links to it",
)


class LinkDiscovery:
    def __init__(
        self, group: SeedGroup, scope: Scope, crawldb: CrawlDb, fetch_queue: FetchQueue
    ) -> None:
        options = group.options
        store, is_prioritized = crawldb.spill_store, options.order == "most-linked"
        self.queue = InlinkPriorityQueue(store) if is_prioritized else BreadthFirstQueue(store)
        self.max_depth = math.inf if options.depth is None else options.depth
        self.seen_ids = SpillingSet[int](store)
        self.visited_depths = SpillingDict[int, int](store)
        self.markdown_referrers = SpillingDict[int, str](store)
        """By the id of a URL that matches MARKDOWN_HINT, the first page that links to it."""
        self.traps = TrapDetector(crawldb, self._has_new_link) if scope.avoids_traps else None
        self._seed_ids = {seed.id for seed in group.seeds}
        self._unfollowed_reason = FILTERED_BY_SPIDER if scope.has_spider_filter else _NOFOLLOW
        self._scope, self._crawldb, self._fetch_queue = scope, crawldb, fetch_queue

    def expand_links(self, page: QueueEntry, parse_data: ParseData) -> None:
        followed_ids, seen_ids = parse_data.followed_links, self.seen_ids
        get_record, depth = self._crawldb.get_record_by_id, page.depth + 1
        if new_ids := seen_ids.filter_absent(followed_ids):
            source = self.traps.get_source(page.record.url) if self.traps else None
            for url_id in new_ids:
                record = get_record(url_id)
                if MARKDOWN_HINT.search(record.url):
                    self.markdown_referrers.setdefault(url_id, page.record.url)
                self.discover_url(QueueEntry(record, depth, page.seed), source)
        for url_id in seen_ids.filter_absent(parse_data.links[parse_data.followed_link_count :]):
            if self._fetch_queue.is_pending(get_record(url_id).url):
                continue
            record = get_record(url_id)
            reason = self._scope.check_url(record.url) or self._unfollowed_reason
            self._crawldb.mark_skipped(record, reason)
        if isinstance(self.queue, InlinkPriorityQueue):
            self.relax_depths(followed_ids, depth, page.seed)
            self.queue.count_inlinks(followed_ids)

    def check_link(self, url: str) -> Reason | None:
        """Why a page's link to `url` is not followed, if so."""
        return self._scope.check_url(url) or (check_action(url) if self.traps else None)

    def _has_new_link(self, url_ids: Iterable[int]) -> bool:
        get_record = self._crawldb.get_record_by_id
        new_ids = self.seen_ids.filter_absent(url_ids)
        return any(not self.check_link(get_record(url_id).url) for url_id in new_ids)

    def discover_url(self, entry: QueueEntry, source: LinkSource | None = None) -> None:
        """`source` is the page that links to it, unless traps are followed."""
        record = entry.record
        if record.id in self.seen_ids:
            return
        is_skipped = self._fetch_queue.skipped_ids.get(record.id) in self._seed_ids
        if is_skipped and entry.depth <= self.max_depth:
            self.queue.push(entry)  # it is in scope, and what a sitemap lists is no trap
        elif reason := (self.check_link if source else self._scope.check_url)(record.url):
            self._crawldb.mark_skipped(record, reason)
        elif entry.depth > self.max_depth:
            message = f"it is more than {self.max_depth} links from the seed"
            self._crawldb.mark_skipped(
                record, Reason(Outcome.TOO_DEEP, ReasonCode.DEPTH_LIMIT, message)
            )
            if isinstance(self.queue, InlinkPriorityQueue):
                self.queue.defer_url(record.id)  # a shorter path may still be found
                return
        else:
            if self.traps and source:
                entry.candidate = self.traps.classify_link(record.url, entry.depth, source)
            self.queue.push(entry)
        self.seen_ids.add(record.id)

    def relax_depths(self, url_ids: Iterable[int], new_depth: int, seed: Seed) -> None:
        """Outside breadth-first order, a later page may give a shorter path to seen URLs."""
        if not isinstance(self.queue, InlinkPriorityQueue):
            return
        worklist = [(url_id, new_depth) for url_id in url_ids]
        for url_id, depth in worklist:
            old_depth = self.visited_depths.get(url_id)
            if old_depth is None and self.queue.lower_depth(url_id, depth):
                continue
            if url_id not in self.seen_ids:
                self.discover_url(QueueEntry(self._crawldb.get_record_by_id(url_id), depth, seed))
            elif depth < (old_depth or 0):
                record = self._crawldb.get_record_by_id(url_id)
                self.visited_depths[url_id] = depth
                if record.seed in self._seed_ids:
                    record.depth = depth
                    self._crawldb.catalog.save_record(record)
                if record.document:
                    links = self._crawldb.get_parse_data(record).followed_links
                    worklist += [(link, depth + 1) for link in links]
                elif record.target:
                    worklist.append((record.target, depth))
