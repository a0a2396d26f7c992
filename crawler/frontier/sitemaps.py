"""Finds a seed's sitemaps and llms.txt files, and the pages that they list."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from crawler.config.crawl_plan import Seed, SeedGroup
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.lastmod import LastmodTracker
from crawler.frontier.request import FrontierRequest
from crawler.frontier.scope import Scope
from crawler.frontier.spill import SpillingQueue
from crawler.limits import MAX_SITEMAP_NESTING, MAX_SITEMAPS
from index_store import urls
from index_store.catalog.outcomes import ReasonCode
from index_store.catalog.records import UrlRecord
from index_store.utils.formatting import format_count

_DEFAULT_REFERENCES = ("/sitemap.xml", "sitemap.xml", "/llms.txt", "llms.txt")

type ListedUrls = Iterator[tuple[str, int, Seed]]
"""Each with its depth and seed."""


class SitemapReader:
    def __init__(
        self, crawldb: CrawlDb, fetch_queue: FetchQueue, log_message: Callable[[str], None]
    ) -> None:
        self.lastmods = LastmodTracker(crawldb, fetch_queue)
        self._crawldb = crawldb
        self._fetch_queue, self._log_message = fetch_queue, log_message
        self._robots_sitemaps: dict[str, list[str]] = {}

    def record_robots_sitemaps(self, origin: str, references: Iterable[str]) -> None:
        normalized = (urls.normalize_url(reference, f"{origin}/") for reference in references)
        self._robots_sitemaps[origin] = list(filter(None, normalized))

    def list_page_urls(
        self, group: SeedGroup, scope: Scope, seed_final_records: dict[Seed, UrlRecord]
    ) -> Steps[ListedUrls]:
        """`seed_final_records` has the record at the end of each seed's redirects."""
        start_urls = {
            seed: record.url
            for seed, record in seed_final_records.items()
            if record.document or scope.check_exclusions(record.url)
        } | {seed: seed.url for seed in group.seeds if seed.is_directory}
        listed = SpillingQueue[tuple[str, int, Seed]](self._crawldb.spill_store)
        pending: deque[tuple[FrontierRequest, int]] = deque()
        requested_urls: set[str] = set()
        declared_urls: set[str] = set()  # the others are defaults, whose absence is no error

        def enqueue_sitemaps(sitemap_urls: list[str], seed: Seed, nesting: int) -> None:
            for url in sitemap_urls if nesting <= MAX_SITEMAP_NESTING else ():
                is_new = url not in requested_urls and len(requested_urls) < MAX_SITEMAPS
                if is_new and scope.contains_host(url):
                    requested_urls.add(url)
                    pending.append((self._fetch_queue.enqueue_sitemap(url, seed), nesting))

        for seed, start_url in start_urls.items():
            default_urls = [
                urls.resolve_url(reference, start_url) or start_url
                for reference in _DEFAULT_REFERENCES
            ]
            # A directory's handler generates its sitemap.
            enqueue_sitemaps([seed.url] if seed.is_directory else default_urls, seed, 0)
        failures: list[str] = []
        has_lastmod = False
        while pending:
            request, nesting = pending.popleft()
            result = yield from self._fetch_queue.wait_for_result(request)
            if page := result.page:
                admitted_urls = page.links[: page.followed_link_count]
                for url in admitted_urls:
                    listed.append((url, 1, request.seed))
                has_lastmod |= self.lastmods.add_sitemap(result, set(admitted_urls))
                self._crawldb.limit_memory()
            child_urls = result.child_sitemaps
            if nesting == 0:  # robots.txt has been fetched by now, even if no page was due
                child_urls = (
                    self._robots_sitemaps.get(urls.get_origin(request.url), []) + child_urls
                )
            declared_urls.update(child_urls)
            enqueue_sitemaps(child_urls, request.seed, nesting + 1)
            if result.reason and (
                request.url in declared_urls or result.reason.code == ReasonCode.SIZE_LIMIT
            ):
                failures.append(f"{request.url}: {result.reason.message}")
        if failures:
            count = format_count(len(failures), "sitemap")
            self._log_message(f"Can't read {count}, such as {failures[0]}.")
        if not has_lastmod and self.lastmods.is_enabled(group):
            self.lastmods.add_warning(group.seeds[0].url, "no sitemap with a lastmod was found")
        return listed.drain()
