"""The frontier's interface: add a URL, pop a request, record its result."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from crawler.config.crawl_plan import Seed, SeedGroup
from crawler.extract.page import Page
from crawler.fetch.types import STATUS_NOT_MODIFIED, FetchResult
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.discovery import FILTERED_BY_SPIDER
from crawler.frontier.fetch_queue import FetchQueue, RecrawlPolicy, Steps
from crawler.frontier.host_queues import HostQueues
from crawler.frontier.prefetch import Prefetcher
from crawler.frontier.publisher import PagePublisher
from crawler.frontier.request import FrontierRequest, RequestKind, RevalidationStep
from crawler.frontier.revalidation import get_next_step
from crawler.frontier.review import CrawlReview, SiteAlert
from crawler.frontier.scope import Scope, UrlPolicy
from crawler.frontier.session_monitor import SessionMonitor
from crawler.frontier.sitemaps import SitemapReader
from crawler.frontier.spill import SpillingQueue
from crawler.frontier.suspects import SuspectCollector
from crawler.frontier.traversal import Traversal
from crawler.frontier.visitor import YIELD_TO_LOOP
from index_store import urls
from index_store.catalog.duplicates import promote_orphaned_duplicates
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.records import PageState, UrlRecord

_MAX_HOST_BACKLOG = 200
_INVALID_REDIRECT = Reason(
    Outcome.FAILED, ReasonCode.INVALID_URL, "it redirects to something that is no web address"
)


class FrontierProgress(NamedTuple):
    fetched_count: int
    fetched_bytes: int
    queued_count: int
    change_counts: Counter[str]


class CrawlReport(NamedTuple):
    seed_final_records: list[tuple[Seed, UrlRecord]]
    indexed_count: int
    alerts: list[SiteAlert]
    skipped_count: int
    """The pages that `--trust-lastmod` did not request."""
    lastmod_warnings: list[str]


class Frontier:
    def __init__(
        self,
        crawldb: CrawlDb,
        groups: list[SeedGroup],
        host_queues: HostQueues,
        log_message: Callable[[str], None],
        recrawl_policy: RecrawlPolicy,
        url_policy: UrlPolicy,
        stall_seconds: float = 1.0,
    ) -> None:
        """After waiting `stall_seconds` for one URL, even a limited crawl prefetches past it."""
        self._crawldb, self._host_queues, self._stall_seconds = crawldb, host_queues, stall_seconds
        self._fetch_queue = FetchQueue(crawldb, host_queues, recrawl_policy)
        self._seeds = [seed for group in groups for seed in group.seeds]
        seeds_by_id = {seed.id: seed for seed in self._seeds}
        crawldb.spill_store.share_type(Seed, lambda seed: seed.id, seeds_by_id.__getitem__)
        absent_seed_ids = {seed_id for seed_id, _, _ in crawldb.catalog.list_seeds()}
        absent_seed_ids -= {seed.id for seed in self._seeds}
        self._suspects = SuspectCollector(crawldb, self._fetch_queue)
        self._sessions = SessionMonitor(self._fetch_queue, host_queues)
        self._publisher = PagePublisher(crawldb, self._suspects, absent_seed_ids)
        self._sitemaps = SitemapReader(crawldb, self._fetch_queue, log_message)
        self.set_robots_filter = self._sitemaps.lastmods.set_robots_filter
        removals = crawldb.catalog.list_removals()
        self._traversals = [
            Traversal(
                group,
                Scope(group, removals, url_policy),
                crawldb,
                self._fetch_queue,
                self._publisher,
                log_message,
            )
            for group in groups
        ]
        self._select_traversal(self._traversals[0])
        self._steps: Steps | None = self._run_traversals()
        self._awaited_key, self._awaited_since = YIELD_TO_LOOP, 0.0
        self._root_depths: dict[str, int] = {}
        self._deferred_items: dict[int, tuple[Page, bytes | None]] = {}
        """Those for URLs that the frontier fetches too."""
        self._early_records: list[UrlRecord] = []
        self._fetched_count = self._fetched_bytes = 0

    @property
    def is_done(self) -> bool:
        return self._steps is None

    @property
    def can_advance(self) -> bool:
        """Whether `advance` has work that waits for no result."""
        return not self.is_done and not self._fetch_queue.is_pending(self._awaited_key)

    @property
    def current_seed(self) -> Seed:
        """The seed whose options apply to a URL that no page links to."""
        return self._traversal.group.seeds[0]

    def may_request(self, url: str) -> bool:
        """Whether a link to `url` is likely to need a Request."""
        fetch_queue = self._fetch_queue
        if fetch_queue.is_prefetch_paused:
            return False
        record = self._crawldb.find_record(url) if fetch_queue.skipped_ids else None
        is_skipped = record and record.id in fetch_queue.skipped_ids
        return not is_skipped and not self._traversal.scope.check_url(url)

    def is_host_in_scope(self, url: str) -> bool:
        return self._traversal.scope.contains_host(url)

    def is_requested(self, url: str) -> bool:
        return self._crawldb.get_or_create_record(url).id in self._fetch_queue.requested_ids

    def is_published(self, url_id: int) -> bool:
        return url_id in self._publisher.published_ids

    def get_progress(self) -> FrontierProgress:
        queued_count = max(len(self._fetch_queue), len(self._traversal.discovery.queue))
        return FrontierProgress(
            self._fetched_count, self._fetched_bytes, queued_count, self._publisher.change_counts
        )

    def add_url(self, url: str, depth: int) -> None:
        """Add a URL that no page links to. It is visited after the linked pages."""
        self._root_depths[url] = min(depth, self._root_depths.get(url, depth))
        self._steps = self._steps or self._visit_roots()

    def add_sitemaps(self, origin: str, references: Iterable[str]) -> None:
        """Add the sitemaps that an origin's robots.txt declares."""
        self._sitemaps.record_robots_sitemaps(origin, references)

    def add_item(self, url: str, page: Page, item_fields: bytes | None) -> int | None:
        """Index an item that is no fetched page. Returns its id, unless it is rejected."""
        if self._traversal.scope.check_exclusions(url):
            return None
        record = self._crawldb.get_or_create_record(url)
        if self.is_requested(url):
            self._deferred_items[record.id] = page, item_fields
        else:
            self._crawldb.store_item(record, page, item_fields)
        return record.id

    def remove_item_if_gone(self, url: str, result: FetchResult) -> None:
        """For the result of a request that is no link."""
        if result.reason and result.reason.outcome == Outcome.GONE:
            record = self._crawldb.get_or_create_record(url)
            if record.reason_code == ReasonCode.ITEM:
                self._crawldb.catalog.set_page(record.id, PageState(None, False))
                self._crawldb.clear_result(record, result.reason)

    def pop_request(self) -> FrontierRequest | None:
        """A request whose host is ready. It holds a slot of that host until its release."""
        while request := self._host_queues.pop_ready_request():
            if request.kind is not RequestKind.PAGE:
                break
            if not self.is_done:
                self._set_validators(request)
                break
            self._host_queues.release_slot(request)  # prefetched, and no longer wanted
            self._fetch_queue.cancel_request(request)
        return request

    def record_result(self, request: FrontierRequest, result: FetchResult) -> None:
        self._host_queues.release_slot(request)
        if request.kind is RequestKind.PAGE:
            record = self._crawldb.get_or_create_record(request.url)
            if step := get_next_step(request.step, record, result):
                request.step = step
                self._host_queues.push_request(request, at_front=True)
                return
            if request.step is RevalidationStep.HEAD:
                # The 304 stands even if HEAD failed, because some servers support only GET.
                result = FetchResult(STATUS_NOT_MODIFIED)
            if request.seed.options.needs_credentials:
                is_login_page = record.reason_code == ReasonCode.LOGIN_PAGE
                was_indexed = record.outcome == Outcome.INDEXED and not is_login_page
                self._sessions.record_page(request, result, was_indexed)
            if record.reason_code != ReasonCode.RENAME_TARGET or not self.is_published(record.id):
                self._store_result(record, request, result)
        elif request.kind is RequestKind.SITEMAP and result.page:
            self._record_sitemap(request, result.page, result.child_sitemaps)
        elif request.kind is RequestKind.PROBE:
            self._sessions.record_probe(request, result)
        self._fetched_count += request.kind is not RequestKind.LISTING
        self._fetched_bytes += result.size
        self._fetch_queue.complete_request(request, result)
        self.advance()

    def advance(self) -> None:
        """Run the traversal until it waits for a result, or yields to the event loop."""
        self._crawldb.limit_memory()
        if self._steps and self.can_advance:
            key = next(self._steps, None)
            self._steps = None if key is None else self._steps
            self._awaited_key, self._awaited_since = key or YIELD_TO_LOOP, time.monotonic()

    def publish_prefetched(self) -> None:
        """Call it periodically, so that one slow page delays neither fetching nor searching."""
        scope = self._traversal.scope
        for record in self._early_records:
            if not self.is_published(record.id) and not scope.check_exclusions(record.url):
                self._publisher.publish_provisionally(record)
        self._early_records.clear()
        self._prefetcher.discard_visited()
        is_stalled = time.monotonic() - self._awaited_since > self._stall_seconds
        is_starved = is_stalled and not self._host_queues.queued_count
        if not self.is_done and (self._prefetcher.is_eager or is_starved):
            self._prefetcher.prefetch_outlinks()

    def finish(self, is_confirmed: Callable[[str], bool]) -> CrawlReport:
        """Apply the deferred changes, and undo what was prefetched but never visited.

        `is_confirmed(origin)` tells whether the user has accepted that site's changes.
        """
        catalog = self._crawldb.catalog
        for url_id, item in self._deferred_items.items():
            record = self._crawldb.get_record_by_id(url_id)
            if record.reason_code == ReasonCode.ITEM_DROPPED or record.depth == 0:
                self._crawldb.store_item(record, *item)
        seed_records = [p for each in self._traversals for p in each.seed_final_records.items()]
        new_count = len(self._publisher.new_ids)
        review = CrawlReview(self._crawldb, self._publisher, self._seeds, is_confirmed)
        alerts = review.apply_changes(
            self._suspects,
            [record for _, record in seed_records],
            self._sessions.list_ended_sessions(),
        )
        self._publisher.lost_pages.save_counts(self._fetch_queue.requested_ids)
        self._clear_unreached_urls()
        promote_orphaned_duplicates(catalog)  # last, as it bypasses the cached records
        indexed_count = sum(traversal.indexed_count for traversal in self._traversals)
        withdrawn_count = new_count - len(self._publisher.new_ids)
        lastmods = self._sitemaps.lastmods
        lastmods.save_lastmods()
        skipped_count = lastmods.save_skipped_pages(self._publisher.published_ids)
        return CrawlReport(
            seed_records,
            indexed_count - withdrawn_count,
            alerts,
            skipped_count,
            lastmods.list_warnings(),
        )

    def _clear_unreached_urls(self) -> None:
        crawldb, unreached_reason = self._crawldb, self._select_unreached_reason()
        url_ids = chain(
            crawldb.catalog.iter_unreached_ids(crawldb.crawl_id or 0),
            self._publisher.iter_unreached_ids(self._fetch_queue.requested_ids),
        )
        for url_id in SpillingQueue(crawldb.spill_store, url_ids).drain():
            crawldb.limit_memory()
            crawldb.catalog.set_page(url_id, PageState(None, False))
            messages = (traversal.trap_messages.get(url_id) for traversal in self._traversals)
            message = next(filter(None, messages), None)
            reason = Reason(Outcome.TRAP, ReasonCode.TRAP, message) if message else unreached_reason
            crawldb.clear_result(crawldb.get_record_by_id(url_id), reason)

    def _record_sitemap(self, request: FrontierRequest, page: Page, children: list[str]) -> None:
        if not page.links and not children:
            self._suspects.note_catch_all(request.url)
        for url in page.links[page.followed_link_count :]:
            record = self._crawldb.get_or_create_record(url)
            if record.outcome == Outcome.PENDING and not self.is_requested(url):
                self._crawldb.mark_skipped(record, FILTERED_BY_SPIDER)

    def _select_traversal(self, traversal: Traversal) -> None:
        self._traversal = traversal
        self._prefetcher = Prefetcher(traversal, self._crawldb, self._fetch_queue)

    def _run_traversals(self) -> Steps:
        for traversal in self._traversals:
            self._select_traversal(traversal)
            yield from traversal.run(self._sitemaps)
            yield from self._visit_roots()
            yield from self._sessions.verify_sessions()
            yield from self._suspects.probe_sites(traversal.scope, self.current_seed)
            yield from self._visit_roots()  # those that were added meanwhile

    def _visit_roots(self) -> Steps:
        while self._root_depths:
            # Sorted, because they arrive in the order of the responses.
            roots = sorted((depth, url) for url, depth in self._root_depths.items())
            self._root_depths = {}
            seed = self.current_seed
            yield from self._traversal.visit_roots([(url, depth, seed) for depth, url in roots])

    def _set_validators(self, request: FrontierRequest) -> None:
        record = self._crawldb.get_or_create_record(request.url)
        is_conditional = (
            request.step is RevalidationStep.CONDITIONAL_GET
            and record.document
            and record.options_hash == request.seed.options_hash
        )
        request.etag = record.etag if is_conditional else None
        request.if_modified_since = record.modified if is_conditional else None

    def _store_result(
        self, record: UrlRecord, request: FrontierRequest, result: FetchResult
    ) -> None:
        seed = request.seed
        if (location := result.location) is not None:
            result.location = seed.normalize_url(location, request.url)
            spelling = urls.resolve_url(location, request.url)
            if result.location is None:
                result.reason = _INVALID_REDIRECT
            elif spelling and spelling != result.location:
                self._fetch_queue.set_location(result.location, spelling.partition("#")[0])
        self._crawldb.store_result(record, result, seed.options_hash)
        if record.crawl_order is None:
            record.seed, record.depth = seed.id, request.depth
        if record.url == self._awaited_key or self.is_done:
            return
        if record.document:
            self._early_records.append(record)
        self._prefetcher.record_early_result(record, request)
        backlog = len(self._host_queues.get_queue(request).requests)
        if self._prefetcher.is_eager and backlog < _MAX_HOST_BACKLOG:
            self._prefetcher.prefetch_outlinks()

    def _select_unreached_reason(self) -> Reason:
        if any(traversal.remaining_pages <= 0 for traversal in self._traversals):
            message = "the crawl had reached its page limit"
            return Reason(Outcome.OVER_LIMIT, ReasonCode.PAGE_LIMIT, message)
        if self._crawldb.catalog.get_outcome_counts().get(Outcome.TRAP):
            message = "only pages that were cut as a trap link to it"
            return Reason(Outcome.TRAP, ReasonCode.TRAP, message)
        message = "only pages outside the crawl link to it"
        return Reason(Outcome.OUT_OF_SCOPE, ReasonCode.UNREACHED, message)
