"""Reports a callback's CloseSpider, for which Scrapy sends no spider_error signal."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from crawler.scheduler import get_scheduler


class CloseSpiderMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_exception(self, response: Response, exception: Exception) -> None:
        if isinstance(exception, CloseSpider):
            get_scheduler(self._crawler).tracker.record_exception(response.request, exception)
