"""Finds the HTML page of which a Markdown file is the twin."""

from collections.abc import Iterator

from crawler.extract.llms_txt import MARKDOWN_HINT, list_html_urls
from crawler.frontier.crawldb import CrawlDb
from crawler.frontier.dedup import has_twin_text
from crawler.frontier.discovery import LinkDiscovery
from crawler.frontier.fetch_queue import FetchQueue, Steps
from crawler.frontier.order import QueueEntry
from crawler.frontier.scope import Scope
from index_store.catalog.records import UrlRecord
from index_store.document import get_type_name

_TWIN_TYPES = ("text/markdown", "text/mdx", "text/plain")


class TwinDetector:
    def __init__(
        self, scope: Scope, discovery: LinkDiscovery, crawldb: CrawlDb, fetch_queue: FetchQueue
    ) -> None:
        self._scope, self._discovery = scope, discovery
        self._crawldb, self._fetch_queue = crawldb, fetch_queue

    def find_html_page(self, twin: UrlRecord, entry: QueueEntry) -> Steps[UrlRecord | None]:
        """The fetched HTML page that has the text of `twin`, if `twin` is Markdown."""
        if not MARKDOWN_HINT.search(twin.url) or self._get_content_type(twin) not in _TWIN_TYPES:
            return None
        known_urls, guessed_urls = [], []
        for url in self._iter_candidate_urls(twin):
            record = self._crawldb.find_record(url)
            if record and record.id in self._discovery.seen_ids:
                known_urls.append(url)
            else:
                guessed_urls.append(url)
        for url in known_urls + guessed_urls:
            if url in guessed_urls and not (yield from self._check_guess(url, twin, entry)):
                continue
            record = self._crawldb.get_or_create_record(url)
            yield from self._fetch_queue.fetch_page(record, entry.depth, entry.seed)
            if get_type_name(self._get_content_type(record)) == "html" and has_twin_text(
                self._get_text(twin), self._get_text(record)
            ):
                return record
        return None

    def _iter_candidate_urls(self, twin: UrlRecord) -> Iterator[str]:
        candidates = list_html_urls(twin.url)
        if referrer_url := self._discovery.markdown_referrers.get(twin.id):
            candidates.append(referrer_url)
        return (url for url in dict.fromkeys(candidates) if not self._discovery.check_link(url))

    def _check_guess(self, url: str, twin: UrlRecord, entry: QueueEntry) -> Steps[bool]:
        """Whether to fetch `url`, which no link has led to, as a page."""
        if self._discovery.max_depth == 0:
            return False
        if self._scope.has_spider_filter and not (
            yield from self._fetch_queue.filter_by_rules([url], entry.seed)
        ):
            return False
        record = self._crawldb.find_record(url)
        if record and record.document and record.crawl_order is not None:
            return True
        if twin.crawl != self._crawldb.crawl_id:
            return False  # `twin` was not due, so neither is the guess
        # A probe stores nothing, so a wrong guess is neither a failure nor a page.
        request = self._fetch_queue.enqueue_probe(url, entry.seed)
        page = (yield from self._fetch_queue.wait_for_result(request)).page
        return page is not None and has_twin_text(
            self._get_text(twin), page.document.text.encode(errors="replace")
        )

    def _get_content_type(self, record: UrlRecord) -> str:
        metadata = self._crawldb.catalog.get_metadata(record.document) if record.document else None
        return metadata.content_type if metadata else ""

    def _get_text(self, record: UrlRecord) -> bytes:
        stored = self._crawldb.catalog.get_text(record.document or 0)
        return stored.text if stored else b""
