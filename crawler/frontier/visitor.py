"""Visits one URL: follows its redirects, detects a duplicate, and publishes the result."""

import math
import time
from collections.abc import Callable

from crawler.config.crawl_plan import SeedGroup
from crawler.frontier.crawldb import CrawlDb, has_unusable_links
from crawler.frontier.discovery import FILTERED_BY_SPIDER, LinkDiscovery
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.order import QueueEntry
from crawler.frontier.publisher import PagePublisher
from crawler.frontier.redirects import LOGIN_REDIRECT_TARGET, RedirectResolver
from crawler.frontier.scope import Scope
from crawler.frontier.twins import TwinDetector
from index_store import urls
from index_store.catalog.outcomes import INDEXED, Outcome, Reason, ReasonCode
from index_store.catalog.records import ParseData, UrlRecord
from index_store.catalog.variants import are_variants, parse_variant

YIELD_TO_LOOP = ""
"""Yielded instead of a request's key, to let the event loop run."""
_SECONDS_PER_YIELD = 0.02
_MAX_CANONICAL_HOPS = 3
_SAME_TEXT = Reason(Outcome.DUPLICATE, ReasonCode.SAME_TEXT, "it has the same text as")
_CANONICAL = Reason(Outcome.DUPLICATE, ReasonCode.CANONICAL, "its rel=canonical names")
_TWIN = _CANONICAL._replace(message="it is the Markdown version of")
_FOREIGN_CANONICAL = Reason(
    Outcome.OUT_OF_SCOPE,
    ReasonCode.NOT_FOLLOWED,
    "only a rel=canonical on another host names it; give it as a seed to crawl it",
)


class PageVisitor:
    def __init__(
        self,
        group: SeedGroup,
        scope: Scope,
        discovery: LinkDiscovery,
        crawldb: CrawlDb,
        fetch_queue: FetchQueue,
        publisher: PagePublisher,
        log_message: Callable[[str], None],
    ) -> None:
        self.indexed_count = 0
        self.has_skipped_links = False
        self.recent_ids: set[int] = set()
        """The URLs first visited since `expand_visited_pages`."""
        self._scope, self._discovery, self._crawldb = scope, discovery, crawldb
        self._fetch_queue, self._publisher, self._log_message = fetch_queue, publisher, log_message
        self._visited_depths = discovery.visited_depths
        self._redirects = RedirectResolver(scope, crawldb, fetch_queue, self._visited_depths)
        self._twins = TwinDetector(scope, discovery, crawldb, fetch_queue)
        self._first_seed_id = min(seed.id for seed in group.seeds)
        self._refreshed_seed_ids = {seed.id for seed in group.seeds if group.is_full_crawl}
        self._canonical_hops = 0
        self._yield_at = time.monotonic() + _SECONDS_PER_YIELD
        self._unexpanded: list[tuple[QueueEntry, ParseData]] = []

    def expand_visited_pages(self) -> None:
        for entry, parse_data in self._unexpanded:
            self._discovery.expand_links(entry, parse_data)
        self._unexpanded.clear()
        self.recent_ids.clear()

    def yield_if_due(self) -> Steps:
        """Let the event loop run, and the caches shrink, during a long run of steps."""
        self._crawldb.limit_memory()
        if time.monotonic() > self._yield_at:
            yield YIELD_TO_LOOP
            self._yield_at = time.monotonic() + _SECONDS_PER_YIELD

    def _mark_visited(self, record: UrlRecord, entry: QueueEntry) -> None:
        if record.id not in self._visited_depths:
            self.recent_ids.add(record.id)
        self._visited_depths[record.id] = entry.depth

    def visit_url(self, entry: QueueEntry, *, is_seed: bool = False) -> Steps[UrlRecord]:
        """Returns the record at the end of the URL's redirects."""
        record = entry.record
        if record.id in self._visited_depths:
            return record
        yield from self.yield_if_due()
        *aliases, record = yield from self._redirects.follow_redirects(entry, is_seed)
        for alias in aliases:
            self._publish_record(alias, entry)
        if record.id in self._visited_depths:
            self._discovery.relax_depths([record.id], entry.depth, entry.seed)
        elif record.document is None:
            if record.fetched_at is not None:
                self._publish_record(record, entry)
        elif aliases and record.reason_code == ReasonCode.LOGIN_PAGE:
            self._crawldb.clear_result(record, LOGIN_REDIRECT_TARGET)
            self._publish_record(record, entry)
        else:
            parse_data = self._crawldb.get_parse_data(record)
            if is_seed:
                self._widen_scope(entry, record, parse_data)
            yield from self._visit_page(record, entry, parse_data)
        return record

    def _widen_scope(self, entry: QueueEntry, record: UrlRecord, parse_data: ParseData) -> None:
        seed = entry.seed
        if urls.get_origin(record.url) != urls.get_origin(seed.url):
            self._log_message(f"{seed.url} redirects to {record.url}, so the crawl goes on there.")
        if not seed.is_directory:
            links = (self._crawldb.get_record_by_id(link).url for link in parse_data.links)
            self._scope.add_seed(record.url, links)

    def _visit_page(self, record: UrlRecord, entry: QueueEntry, parse_data: ParseData) -> Steps:
        self._mark_visited(record, entry)
        if record.id not in self._publisher.published_ids:
            if entry.depth == 0 and (reason := self._scope.check_exclusions(record.url)):
                self._crawldb.clear_result(record, reason)  # a seed, fetched only for its links
            elif record.reason_code == ReasonCode.RENAMED:
                self._publish_rename_target(record, entry, parse_data)
            elif record.outcome in (Outcome.INDEXED, Outcome.DUPLICATE):
                yield from self._detect_duplicate(record, entry, parse_data)
        self.indexed_count += record.outcome == Outcome.INDEXED
        self._publish_record(record, entry, parse_data)
        if self._scope.has_spider_filter and has_unusable_links(record):
            self.has_skipped_links = True
        else:
            self._unexpanded.append((QueueEntry(record, entry.depth, entry.seed), parse_data))

    def _publish_rename_target(
        self, record: UrlRecord, entry: QueueEntry, parse_data: ParseData
    ) -> None:
        target = self._crawldb.get_record_by_id(record.target or 0)
        if target.reason_code == ReasonCode.ITEM_DROPPED:  # its item took a second request
            self._publisher.reopen_page(target)
        elif target.id in self._publisher.published_ids:
            return
        reason = self._scope.check_exclusions(target.url)
        text_hash = parse_data.signatures.text_hash
        if not reason and (original_id := self._find_same_text(target, text_hash)):
            reason = self._describe_duplicate(_SAME_TEXT, original_id)
        if reason:
            self._crawldb.mark_skipped(target, reason)
            return
        self._crawldb.copy_document(record, target)
        self._fetch_queue.requested_ids.add(target.id)
        self.indexed_count += 1
        self._publish_record(target, entry, parse_data)

    def _detect_duplicate(
        self, record: UrlRecord, entry: QueueEntry, parse_data: ParseData
    ) -> Steps:
        relation, original_id = _CANONICAL, None
        if parse_data.canonical not in (None, record.id):
            original_id = yield from self._visit_canonical(record, entry, parse_data.canonical or 0)
        if not original_id:
            relation = _TWIN
            original_id = yield from self._visit_html_page(record, entry)
        if not original_id:
            relation = _SAME_TEXT
            original_id = self._find_same_text(record, parse_data.signatures.text_hash)
        error = record.error_code, record.error
        if original_id:
            reason = self._describe_duplicate(relation, original_id)
            self._crawldb.catalog.set_outcome(record, reason, original_id)
        elif record.outcome == Outcome.DUPLICATE:
            self._crawldb.catalog.set_outcome(record, INDEXED)
        record.error_code, record.error = error

    def _find_same_text(self, record: UrlRecord, text_hash: int) -> int | None:
        return self._publisher.duplicates.find_original(record, text_hash, self._refreshed_seed_ids)

    def _describe_duplicate(self, relation: Reason, original_id: int) -> Reason:
        original_url = self._crawldb.get_record_by_id(original_id).url
        return relation._replace(message=f"{relation.message} {original_url}")

    def _visit_html_page(self, twin: UrlRecord, entry: QueueEntry) -> Steps[int | None]:
        """Returns the id of the HTML page of which `twin` is the Markdown version, if any."""
        if not (page := (yield from self._twins.find_html_page(twin, entry))):
            return None
        yield from self.visit_url(QueueEntry(page, entry.depth, entry.seed))
        return page.id if self._is_published_page(page) else None

    def _is_published_page(self, record: UrlRecord) -> bool:
        is_page = record.outcome in (Outcome.INDEXED, Outcome.DUPLICATE)
        return is_page and record.id in self._publisher.published_ids

    def _visit_canonical(
        self, record: UrlRecord, entry: QueueEntry, canonical_id: int
    ) -> Steps[int | None]:
        """Returns `canonical_id` if `record` is a duplicate of that page."""
        if self._canonical_hops >= _MAX_CANONICAL_HOPS:
            return None
        canonical = self._crawldb.get_record_by_id(canonical_id)
        reason = self._scope.check_url(canonical.url)
        if not reason and urls.get_authority(canonical.url) != urls.get_authority(record.url):
            reason = _FOREIGN_CANONICAL
        is_unvetted = self._scope.has_spider_filter and canonical_id not in self._discovery.seen_ids
        if not reason and is_unvetted:
            admitted = yield from self._fetch_queue.filter_by_rules([canonical.url], entry.seed)
            reason = None if admitted else FILTERED_BY_SPIDER
        if reason:
            self._crawldb.mark_skipped(canonical, reason)
            return None
        yield from self._fetch_queue.fetch_page(canonical, entry.depth, entry.seed)
        if not canonical.document or not self._publisher.duplicates.is_near_duplicate(
            record, canonical
        ):
            return None
        self._canonical_hops += 1
        yield from self.visit_url(QueueEntry(canonical, entry.depth, entry.seed))
        self._canonical_hops -= 1
        if are_variants(parse_variant(record.url), parse_variant(canonical.url)):
            return None  # it stays indexed for filters, and a search collapses the two
        return canonical_id if self._is_published_page(canonical) else None

    def _publish_record(
        self, record: UrlRecord, entry: QueueEntry, parse_data: ParseData | None = None
    ) -> None:
        self._discovery.seen_ids.add(record.id)
        self._mark_visited(record, entry)
        if record.id in self._publisher.published_ids:
            return
        self._publisher.publish_page(record, parse_data)
        self._crawldb.release_parse_data(record)
        if record.id in self._publisher.foreign_ids:
            return
        # A page that several seeds reach belongs to the oldest of them, as long as it exists.
        is_unowned = record.crawl_order is None or record.id in self._publisher.new_ids
        if is_unowned or (record.seed or math.inf) >= self._first_seed_id:
            crawl_order = self._first_seed_id << 32 | len(self._visited_depths)
            placement = entry.seed.id, entry.depth, crawl_order
            if placement != (record.seed, record.depth, record.crawl_order):
                record.seed, record.depth, record.crawl_order = placement
                self._crawldb.catalog.save_record(record)
