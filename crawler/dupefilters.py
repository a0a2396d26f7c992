"""Scrapy's duplicate filter, with a bulk check that precedes the building of Requests."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.statscollectors import StatsCollector
from scrapy.utils.request import RequestFingerprinter
from xxhash import xxh3_128_digest

from crawler.frontier.spill import SpillingSet, SpillStore


class LinkDupeFilter(RFPDupeFilter):
    """Most of a page's links are known, and a Request for each would dominate a crawl's time."""

    _stats: StatsCollector
    _known_urls: SpillingSet[str]
    _seen_fingerprints: SpillingSet[bytes]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        dupefilter = super().from_crawler(crawler)
        dupefilter._stats = crawler.stats
        dupefilter.set_spill_store(SpillStore())
        return dupefilter

    def set_spill_store(self, store: SpillStore) -> None:
        self._known_urls, self._seen_fingerprints = SpillingSet(store), SpillingSet(store)

    def request_seen(self, request: Request) -> bool:
        old_count = len(self._seen_fingerprints)
        self._seen_fingerprints.add(self._fingerprint(request))
        return len(self._seen_fingerprints) == old_count

    def _fingerprint(self, request: Request) -> bytes:
        """A verbatim GET is identified by its URL, which costs far less than Scrapy's hash."""
        is_plain = request.method == "GET" and not request.body and request.meta.get("verbatim_url")
        if is_plain and type(self.fingerprinter) is RequestFingerprinter:
            return xxh3_128_digest(request.url.encode(errors="replace"))
        return super()._fingerprint(request)

    def mark_known(self, url: str) -> None:
        self._known_urls.add(url)

    def filter_unseen(self, urls: list[str]) -> list[str]:
        if self.debug:  # DUPEFILTER_DEBUG logs each duplicate Request
            return urls
        unseen = self._known_urls.filter_absent(urls)
        if len(unseen) < len(urls):
            self._stats.inc_value("dupefilter/filtered", len(urls) - len(unseen))
        return unseen
