"""Requests each URL at most once in a crawl, and only if its stored result is due."""

import time
from collections.abc import Generator
from typing import NamedTuple

from crawler.config.crawl_plan import Seed
from crawler.fetch.types import TRANSIENT_STATUS_CODES, FetchResult
from crawler.frontier.crawldb import CrawlDb, has_failed
from crawler.frontier.host_queues import HostQueues
from crawler.frontier.request import FrontierRequest, ReceivedCookie, RequestKind
from crawler.frontier.spill import SpillingDict, SpillingSet
from index_store.catalog.outcomes import HELD_BACK_CODES, PENDING, Outcome, ReasonCode
from index_store.catalog.records import UrlRecord

type Steps[T = None] = Generator[str, None, T]
"""A generator that yields the key of each request whose result it waits for."""


class RecrawlPolicy(NamedTuple):
    max_age: float | None = None
    retry_failed: bool = False
    trust_lastmod: bool = False


class FetchQueue:
    def __init__(self, crawldb: CrawlDb, host_queues: HostQueues, policy: RecrawlPolicy) -> None:
        self.requested_ids = SpillingSet[int](crawldb.spill_store)
        self.skipped_ids = SpillingDict[int, int](crawldb.spill_store)
        """The pages whose sitemap `lastmod` is unchanged, each with a seed whose scope has it."""
        self.is_prefetch_paused = False
        """Set until `skipped_ids` is complete."""
        self._crawldb, self._host_queues, self.policy = crawldb, host_queues, policy
        self._pending_keys: set[str] = set()
        self._results: dict[str, FetchResult] = {}
        self._locations: dict[str, str] = {}
        self._redirect_cookies: dict[str, tuple[ReceivedCookie, ...]] = {}

    def __len__(self) -> int:
        return len(self._pending_keys)

    def is_pending(self, key: str) -> bool:
        return key in self._pending_keys

    def is_due(self, record: UrlRecord, seed: Seed) -> bool:
        if record.id in self.requested_ids:
            return False
        if record.fetched_at is None or record.error_code in HELD_BACK_CODES:
            return True
        is_outdated = record.document is not None and record.options_hash != seed.options_hash
        if record.id in self.skipped_ids and not is_outdated:
            return False
        if record.crawl == self._crawldb.crawl_id:  # fetched before an interruption
            is_transient = has_failed(record) and record.status in TRANSIENT_STATUS_CODES
            is_unread = is_outdated and record.options_hash is None
            return is_transient or is_unread or self._needs_new_verdict(record, seed)
        max_age, retry_failed, _ = self.policy
        if retry_failed and has_failed(record):
            return True
        if max_age is None:
            return not retry_failed
        # A time in the future is from a wrong clock.
        return is_outdated or not 0 <= time.time() - record.fetched_at < max_age

    def _needs_new_verdict(self, record: UrlRecord, seed: Seed) -> bool:
        """The evidence about denials and noindex pages does not outlast a process."""
        is_denied = record.outcome in (Outcome.FAILED, Outcome.REDIRECTED, Outcome.NOINDEX)
        if seed.options.needs_credentials:
            return is_denied or record.reason_code == ReasonCode.LOGIN_PAGE
        is_noindex = record.outcome == Outcome.NOINDEX
        return is_noindex and self._crawldb.is_searchable(record)

    def enqueue_if_due(
        self, record: UrlRecord, depth: int, seed: Seed, redirect_count: int = 0
    ) -> None:
        if self.is_due(record, seed):
            self.requested_ids.add(record.id)
            self._crawldb.mark_skipped(record, PENDING)
            self._enqueue(FrontierRequest(record.url, seed, depth, redirect_count=redirect_count))

    def requeue_url(
        self, record: UrlRecord, depth: int, seed: Seed, cookies: tuple[ReceivedCookie, ...] = ()
    ) -> None:
        location = self._locations.get(record.url)
        self._enqueue(FrontierRequest(record.url, seed, depth, location=location, cookies=cookies))

    def get_redirect_cookies(self, records: list[UrlRecord]) -> tuple[ReceivedCookie, ...]:
        """The cookies that the redirects of `records` have set in this run."""
        cookies = (c for record in records for c in self._redirect_cookies.get(record.url, ()))
        return tuple(dict.fromkeys(cookies))

    def set_location(self, url: str, location: str) -> None:
        """Remember how a redirect spelled `url`, for `requeue_url`."""
        self._locations[url] = location

    def enqueue_sitemap(self, url: str, seed: Seed) -> FrontierRequest:
        return self._enqueue(FrontierRequest(url, seed, 0, RequestKind.SITEMAP))

    def enqueue_probe(self, url: str, seed: Seed) -> FrontierRequest:
        return self._enqueue(FrontierRequest(url, seed, 0, RequestKind.PROBE))

    def _enqueue(self, request: FrontierRequest) -> FrontierRequest:
        self._pending_keys.add(request.key)
        self._host_queues.push_request(request, at_front=request.kind is RequestKind.PROBE)
        return request

    def complete_request(self, request: FrontierRequest, result: FetchResult) -> None:
        self._pending_keys.discard(request.key)
        if request.kind is not RequestKind.PAGE:
            self._results[request.key] = result
        elif request.cookies and result.location:
            self._redirect_cookies[request.url] = request.cookies

    def cancel_request(self, request: FrontierRequest) -> None:
        self._pending_keys.discard(request.key)
        self.requested_ids.discard(self._crawldb.get_or_create_record(request.url).id)

    def fetch_page(self, record: UrlRecord, depth: int, seed: Seed) -> Steps:
        """Return once `record` holds this crawl's result."""
        self.enqueue_if_due(record, depth, seed)
        while record.url in self._pending_keys:
            yield record.url

    def wait_for_result(self, request: FrontierRequest) -> Steps[FetchResult]:
        """The result of a request that is not for a page."""
        while request.key in self._pending_keys:
            yield request.key
        return self._results.pop(request.key)

    def filter_by_rules(self, urls: list[str], seed: Seed) -> Steps[set[str] | None]:
        """The `urls` that the spider's rules and middlewares admit. None if they failed."""
        request = FrontierRequest(seed.url, seed, 0, RequestKind.LISTING, listed_urls=urls)
        page = (yield from self.wait_for_result(self._enqueue(request))).page
        return set(page.links[: page.followed_link_count]) if page else None
