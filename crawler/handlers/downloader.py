"""Scrapy's downloader, which also tells the scheduler how each request left it."""

import asyncio

from scrapy import Request, Spider
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.internet.defer import Deferred

from crawler.scheduler import get_scheduler

_STOP_GRACE_SECONDS = 0.3


class TrackingDownloader(Downloader):
    """No signal reports that a middleware has replaced a request, so this is a subclass."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._fetches: dict[Request, Deferred[Response | Request]] = {}

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        deferred = self._fetches[request] = super().fetch(request)
        return deferred.addBoth(self._report_output, request)

    def _report_output(self, output: Response | Request, request: Request) -> Response | Request:
        self._fetches.pop(request, None)
        get_scheduler(self.crawler).tracker.record_download(request, output)
        return output

    async def stop(self) -> int:
        """Also cancel what waits in a middleware, after some time for extraction to finish."""
        dropped_count = await super().stop()
        asyncio.get_running_loop().call_later(_STOP_GRACE_SECONDS, self._cancel_fetches)
        return dropped_count

    def _cancel_fetches(self) -> None:
        for deferred in list(self._fetches.values()):
            deferred.cancel()
