"""Rendering in Chromium, which has no network of its own: the crawler fetches all that it loads."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from playwright.async_api import Error as BrowserError
from playwright.async_api import Page, Route
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy_playwright.page import PageMethod

from crawler.fetch.slots import make_undelayed_slot_meta
from crawler.render import job as rendering
from crawler.render.job import RenderedPage, RenderJob
from crawler.render.resources import SubresourceLoader
from index_store import urls

_LOADED_RESOURCE_TYPES = ("script", "xhr", "fetch", "stylesheet")


class BrowserRenderer:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._loader = SubresourceLoader(crawler)
        self._semaphore = asyncio.Semaphore(rendering.MAX_CONCURRENT_PAGES)

    async def render(self, job: RenderJob) -> RenderedPage:
        load = _PageLoad(job, self._loader)
        context = {"service_workers": "block", "accept_downloads": False}
        # Twice the semaphore's size, as a page that timed out may still be closing.
        meta = make_undelayed_slot_meta(
            self._crawler, "browser", 2 * rendering.MAX_CONCURRENT_PAGES
        )
        meta |= {
            "verbatim_url": True,
            "dont_cache": True,
            "dont_merge_cookies": True,
            "download_handler": "browser",
            "playwright": True,
            "playwright_context_kwargs": context | {"user_agent": job.user_agent},
            "playwright_include_page": True,
            "playwright_page_init_callback": load.prepare_page,
            "playwright_page_goto_kwargs": {"wait_until": "commit"},
            "playwright_page_methods": [PageMethod(load.wait_for_content)],
        }
        async with self._semaphore:
            try:
                timeout = rendering.get_render_timeout(self._crawler)
                async with asyncio.timeout(timeout) as load.deadline:
                    response = await self._crawler.engine.download_async(
                        Request(job.url, meta=meta)
                    )
            except TimeoutError:
                if not load.redirect_url:
                    raise rendering.make_timeout_error(self._crawler) from None
            except BrowserError as error:
                if not load.redirect_url:
                    cause = str(error).partition("\n")[0][:200]
                    raise rendering.make_render_error(f"the browser failed: {cause}") from None
            finally:
                await load.close()
        if load.redirect_url:
            return RenderedPage(job.url, redirect_url=load.redirect_url)
        url = urls.normalize_url(response.url, job.url, routes=True) or job.url
        return RenderedPage(url, response.text)


class _PageLoad:
    deadline: asyncio.Timeout

    def __init__(self, job: RenderJob, loader: SubresourceLoader) -> None:
        self._job, self._loader = job, loader
        self._page: Page | None = None
        self._pending_request_count = 0
        self.redirect_url: str | None = None

    async def prepare_page(self, page: Page, request: Request) -> None:
        self._page = page
        await page.add_init_script(rendering.READY_SCRIPT)
        await page.route("**", self._handle_route)

    async def _handle_route(self, route: Route) -> None:
        request = route.request
        with suppress(BrowserError):  # the page may have been closed meanwhile
            if request.is_navigation_request() and request.frame.parent_frame is None:
                if request.url.partition("#")[0] == self._job.url.partition("#")[0]:
                    return await route.fulfill(
                        body=self._job.html, content_type="text/html; charset=utf-8"
                    )
                self._record_redirect(request.url)
            elif request.resource_type in _LOADED_RESOURCE_TYPES:
                self._pending_request_count += 1
                try:
                    if resource := await self._loader.load_resource(request, self._job):
                        return await route.fulfill(**resource._asdict())
                finally:
                    self._pending_request_count -= 1
            await route.abort("aborted")

    def _record_redirect(self, url: str) -> None:
        self.redirect_url = self.redirect_url or url
        with suppress(RuntimeError):  # the load has already ended
            self.deadline.reschedule(0)

    async def wait_for_content(self, page: Page) -> None:
        deadline = time.monotonic() + rendering.SELECTOR_TIMEOUT
        script = "([s, n]) => document.readyState != 'loading' && window.__sitesiftReady(s, n)"
        selector = self._job.context.extraction_options.wait_for
        while not self.redirect_url and time.monotonic() < deadline:
            arguments: list[Any] = [selector, self._pending_request_count]
            if await page.evaluate(script, arguments):
                break
            await asyncio.sleep(rendering.POLL_SECONDS)
        if not self.redirect_url:
            await page.evaluate("window.__sitesiftExposeShadowRoots()")

    async def close(self) -> None:
        if self._page:
            with suppress(BrowserError, TimeoutError):
                await asyncio.wait_for(self._page.close(), 1)
