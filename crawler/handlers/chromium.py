"""The download handler for Chromium, loaded on the first request that needs it."""

import asyncio
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
lazy from scrapy_playwright.handler import ScrapyPlaywrightDownloadHandler


class ChromiumDownloadHandler:
    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        self._handler: Any = ScrapyPlaywrightDownloadHandler(crawler)
        # The handler launches on engine_started, which has already been sent.
        self._launch_task = asyncio.ensure_future(self._handler._launch())

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        await asyncio.shield(self._launch_task)
        response: Response = await self._handler.download_request(request)
        return response

    async def close(self) -> None:
        await asyncio.wait([self._launch_task])
        await self._handler.close()
