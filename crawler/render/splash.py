"""Rendering in Splash, through scrapy-splash."""

import json
from pathlib import Path
from typing import Any

import scrapy.utils.url
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadTimeoutError
from scrapy.http import Response
from w3lib.url import canonicalize_url

from crawler.fetch.errors import classify_exception
from crawler.fetch.responses import classify_status
from crawler.fetch.slots import make_undelayed_slot_meta
from crawler.render import job as rendering
from crawler.render.job import RenderedPage, RenderJob
from crawler.render.selection import get_splash_url
from index_store import urls

# scrapy-splash imports this from a module where Scrapy no longer has it.
vars(scrapy.utils.url).setdefault("canonicalize_url", canonicalize_url)

import scrapy_splash  # noqa: E402

_SCRIPT = Path(__file__).with_name("splash.lua").read_text()


class SplashMiddleware(scrapy_splash.SplashMiddleware):
    """scrapy-splash's middleware, with the signatures of Scrapy 2.20."""

    def process_request(self, request: Request) -> Any:
        return super().process_request(request, self.crawler.spider)

    def process_response(self, request: Request, response: Response) -> Any:
        return super().process_response(request, response, self.crawler.spider)

    def _get_slot_key(self, request: Request) -> Any:
        return self.crawler.engine.downloader.get_slot_key(request)


class SplashRenderer:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._splash_url = urls.redact_url(get_splash_url(crawler.settings) or "")

    async def render(self, job: RenderJob) -> RenderedPage:
        options, timeout = (
            job.context.extraction_options,
            rendering.get_render_timeout(self._crawler),
        )
        hosts = [*map(urls.get_authority, (job.url, job.context.seed_url)), *options.render_hosts]
        arguments = {
            "lua_source": _SCRIPT,
            "timeout": timeout,
            "html": job.html,
            "hosts": dict.fromkeys(hosts, True),
            "user_agent": job.user_agent,
            "ready_script": rendering.READY_SCRIPT,
            "selector": options.wait_for or "",
            "selector_timeout": rendering.SELECTOR_TIMEOUT,
            "poll": rendering.POLL_SECONDS,
        }
        meta = make_undelayed_slot_meta(self._crawler, "splash", rendering.MAX_CONCURRENT_PAGES)
        request = scrapy_splash.SplashRequest(
            job.url,
            endpoint="execute",
            args=arguments,
            splash_url=self._splash_url,
            dont_send_headers=True,
            dont_process_response=True,
            meta=meta | {"download_timeout": timeout, "dont_cache": True, "allow_offsite": True},
        )
        try:
            response = await self._crawler.engine.download_async(request)
        except DownloadTimeoutError:
            raise rendering.make_timeout_error(self._crawler) from None
        except Exception as error:
            reason = classify_exception(error).reason
            raise rendering.make_render_error(
                f"Splash failed: {reason and reason.message}"
            ) from None
        if response.status == 504:
            raise rendering.make_timeout_error(self._crawler)
        if response.status != 200:
            message = classify_status(response.status).message
            raise rendering.make_render_error(f"Splash failed: {message}")
        result = json.loads(response.body)
        url = urls.normalize_url(result["url"], job.url, routes=True) or job.url
        return RenderedPage(url, result["html"], result.get("redirect_url"))
