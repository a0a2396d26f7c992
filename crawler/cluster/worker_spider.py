"""A worker's spider. It has no frontier, and downloads and extracts what its master requests."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, Self

from msgspec.structs import replace
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.cluster import tasks
from crawler.cluster.protocol import CrawlConfig, FetchRequest, FetchResponse, make_worker_error
from crawler.cluster.worker import Worker
from crawler.config.client_config import CLIENT_CONFIG, ClientConfig
from crawler.config.site_settings import add_fetch_components
from crawler.extract.page import Page
from crawler.fetch.errors import RequestRejectedError, classify_exception
from crawler.fetch.responses import CHALLENGE_STATUS_CODES
from crawler.fetch.slots import select_host_slot
from crawler.fetch.types import FETCH_CONTEXT, PAGE
from crawler.frontier.request import VISIT_COOKIES, ReceivedCookie
from crawler.render.selection import require_renderer
from index_store import urls
from index_store.catalog.outcomes import ReasonCode
from index_store.errors import SitesiftError

_POLL_SECONDS = 0.2
# The master applies robots.txt, retries and redirects, for the whole cluster.
_MASTER_META = {"dont_obey_robotstxt": True, "dont_retry": True, "dont_redirect": True}


@dataclass
class WorkerContext:
    worker: Worker
    ca_bundle: str | None
    report_progress: Callable[[], None]
    is_interrupted: bool = False
    error: BaseException | None = None

    def interrupt(self) -> None:
        self.is_interrupted = True


class WorkerSpider(Spider):
    name = "worker"
    context: WorkerContext
    client: ClientConfig

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.settings.set(CLIENT_CONFIG, spider.client)
        add_fetch_components(crawler.settings)
        return spider

    async def start(self) -> AsyncIterator[Any]:
        context = self.context
        task = asyncio.create_task(context.worker.run(self._check_renderer, self._fetch))
        while not task.done() and not context.is_interrupted:
            await asyncio.wait([task], timeout=_POLL_SECONDS)
            context.report_progress()
            if context.error and not context.worker.leased_ids:  # the master has its result
                break
        await tasks.cancel_tasks(task)
        context.error = context.error or (None if task.cancelled() else task.exception())
        await self.crawler.engine.close_spider_async(reason="finished", mode="fast")
        return
        yield

    def _check_renderer(self, config: CrawlConfig) -> None:
        renderer = self.client.renderer
        for mode in config.render_modes:
            if renderer is None or mode not in ("auto", renderer):
                require_renderer("browser" if mode == "auto" else mode, self.settings)
                raise SitesiftError("This crawl renders in the browser. Leave out SPLASH_URL.")

    async def _fetch(self, fetch_request: FetchRequest) -> FetchResponse:
        url, context = fetch_request.url, fetch_request.context
        needs_credentials = urls.get_origin(url) in context.credential_origins
        if needs_credentials and not self.client.credentials.has_credentials(url):
            return make_worker_error(
                "its worker has no credentials; "
                "give each worker --auth, --header or --cookies, and any --login"
            )
        meta = _MASTER_META | {
            FETCH_CONTEXT: replace(context, ca_bundle=self.context.ca_bundle),
            "download_slot": select_host_slot(self.crawler, url),
            "verbatim_url": True,
            # The HTTP cache would store a 304 as the page.
            "dont_cache": any(name.startswith(b"If-") for name, _ in fetch_request.headers),
        }
        request = Request(
            url,
            method=fetch_request.method,
            headers=fetch_request.headers,
            body=fetch_request.body,
            meta=meta,
        )
        # The master keeps the cookies of a public site, so that all workers send the same.
        if header := request.headers.get("Cookie"):
            pairs = header.split(b"; ")
            request.meta[VISIT_COOKIES] = [ReceivedCookie(url, p + b"; Path=/") for p in pairs]
        is_private = needs_credentials or self.settings["HTTPAUTH_USER"]
        try:
            response = await self.crawler.engine.download_async(request)
            if is_private or not self.settings.getbool("COOKIES_ENABLED"):
                response.headers.pop("Set-Cookie", None)
            return _encode_response(response.request or request, response)
        except Exception as error:
            result = classify_exception(error)
            if result.reason and result.reason.code == ReasonCode.SIGN_IN_REQUIRED:
                self.context.error = SitesiftError(result.reason.message)
            is_transient = not isinstance(error, RequestRejectedError)
            return FetchResponse(result.status, error=result.reason, is_transient=is_transient)


def _encode_response(request: Request, response: Response) -> FetchResponse:
    context, page = request.meta[FETCH_CONTEXT], request.meta.get(PAGE)
    needs_body = context.kind != "page" or context.needs_body
    needs_body |= response.status in CHALLENGE_STATUS_CODES
    return FetchResponse(
        response.status,
        [
            (name, value)
            for name, values in response.headers.items()
            if name != b"Content-Encoding"
            for value in values
        ],
        response.body if needs_body else b"",
        len(response.body),
        request.meta.get("download_latency"),
        page if isinstance(page, Page) else None,
        None if isinstance(page, Page) else page,
    )
