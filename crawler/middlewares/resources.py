"""Fails the crawl, and not the URL, when a download lacks descriptors or memory."""

import logging
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro

from crawler.extensions.session import get_session
from crawler.utils.resources import detect_exhaustion, resources_exhausted

logger = logging.getLogger(__name__)


class ResourceExhaustionMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._has_failed = False

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_exception(self, request: Request, exception: Exception) -> None:
        if self._has_failed or not (error := detect_exhaustion(exception)):
            return
        self._has_failed, crawler = True, self._crawler
        if session := get_session(crawler):
            session.fail(error)  # it records no result from now on
        elif not crawler.signals.send_catch_log(resources_exhausted, error=error):
            logger.error("%s", error)  # no receiver, so it is a plain Scrapy spider
            crawler.signals.connect(self._mark_crawl_failed, signals.engine_stopped)
            deferred_from_coro(crawler.engine.close_spider_async(reason="resources_exhausted"))

    def _mark_crawl_failed(self) -> None:
        self._crawler.stats.set_value("finish_reason_error", True)
