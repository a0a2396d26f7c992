"""Requests the links of pages that the traversal has not reached yet. It changes no result."""

from crawler.frontier.crawldb import CrawlDb, has_unusable_links
from crawler.frontier.fetch_queue import FetchQueue
from crawler.frontier.request import FrontierRequest
from crawler.frontier.spill import SpillingSet
from crawler.frontier.traps import Candidate
from crawler.frontier.traversal import Traversal
from crawler.limits import MAX_PREFETCHED
from index_store.catalog.outcomes import Outcome, ReasonCode
from index_store.catalog.records import UrlRecord

_MAX_SPECULATIVE_ITEMS = 5_000


class Prefetcher:
    def __init__(self, traversal: Traversal, crawldb: CrawlDb, fetch_queue: FetchQueue) -> None:
        options = traversal.group.options
        self.is_eager = options.order == "bfs" and options.max_pages is None
        """Whether the traversal is certain to want each link that is in scope."""
        self._traversal, self._crawldb, self._fetch_queue = traversal, crawldb, fetch_queue
        self._seed_ids = {seed.id for seed in traversal.group.seeds}
        self._early_results: dict[int, FrontierRequest] = {}
        self._checked_ids = SpillingSet[int](crawldb.spill_store)
        self._reservations: dict[int, Candidate] = {}
        self._prefetched_count = 0

    def record_early_result(self, record: UrlRecord, request: FrontierRequest) -> None:
        if request.seed.id not in self._seed_ids:
            return
        scope = self._traversal.scope
        if record.document:
            if len(self._early_results) < _MAX_SPECULATIVE_ITEMS:
                self._early_results[record.id] = request
        elif record.outcome == Outcome.REDIRECTED and record.target:
            target = self._crawldb.get_record_by_id(record.target)
            may_follow = request.depth and request.redirect_count < scope.max_redirects
            if may_follow and not scope.check_url(target.url):
                self._fetch_queue.enqueue_if_due(
                    target, request.depth, request.seed, request.redirect_count + 1
                )

    def discard_visited(self) -> None:
        discovery = self._traversal.discovery
        visited_ids = discovery.visited_depths
        self._early_results = {i: r for i, r in self._early_results.items() if i not in visited_ids}
        if discovery.traps:
            for url_id in [url_id for url_id in self._reservations if url_id in visited_ids]:
                discovery.traps.release_prefetch(self._reservations.pop(url_id))

    def prefetch_outlinks(self) -> None:
        if self._fetch_queue.is_prefetch_paused:
            return
        traversal, discovery = self._traversal, self._traversal.discovery
        traversal.prefetch_queued(traversal.remaining_pages)
        max_count = traversal.remaining_pages - len(discovery.queue)
        while self._early_results and self._has_capacity(max_count):
            url_id = next(iter(self._early_results))
            request = self._early_results.pop(url_id)
            if url_id not in discovery.visited_depths and request.depth < discovery.max_depth:
                self._prefetch_page_links(
                    self._crawldb.get_record_by_id(url_id), request, max_count
                )

    def _has_capacity(self, max_count: float) -> bool:
        return (
            self._prefetched_count < max_count
            and len(self._fetch_queue) < MAX_PREFETCHED
            and len(self._reservations) < _MAX_SPECULATIVE_ITEMS
        )

    def _prefetch_page_links(
        self, record: UrlRecord, request: FrontierRequest, max_count: float
    ) -> None:
        if not record.document or record.reason_code == ReasonCode.LOGIN_PAGE:
            return
        if has_unusable_links(record):
            return
        parse_data = self._crawldb.get_parse_data(record)
        discovery = self._traversal.discovery
        seen_ids, checked_ids = discovery.seen_ids, self._checked_ids
        source = discovery.traps and discovery.traps.get_source(record.url)
        for url_id in checked_ids.filter_absent(seen_ids.filter_absent(parse_data.followed_links)):
            if not self._has_capacity(max_count):
                break
            checked_ids.add(url_id)
            link = self._crawldb.get_record_by_id(url_id)
            is_due = self._fetch_queue.is_due(link, request.seed)
            if not is_due or discovery.check_link(link.url):
                continue
            if discovery.traps and source:
                candidate = discovery.traps.classify_link(
                    link.url, request.depth + 1, source, is_speculative=True
                )
                if not discovery.traps.reserve_prefetch(candidate):
                    continue
                self._reservations[url_id] = candidate
            self._fetch_queue.enqueue_if_due(link, request.depth + 1, request.seed)
            self._prefetched_count += 1
