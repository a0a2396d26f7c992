"""The scripts and data that a rendered page loads, fetched under the crawl's address check."""

import asyncio
from typing import NamedTuple

from msgspec.structs import replace
from playwright.async_api import Request as BrowserRequest
from scrapy import Request
from scrapy.crawler import Crawler

from crawler.config.credentials import get_trusted_origins
from crawler.fetch.slots import make_undelayed_slot_meta
from crawler.fetch.types import FETCH_CONTEXT
from crawler.render.job import RENDERED_URL, RenderJob
from index_store import urls

_MAX_CACHED_BYTES = 64 * 2**20
# The body is passed on decompressed, and cookies stay in the crawler's jars.
_DROPPED_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "set-cookie", "host")


class Resource(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class SubresourceLoader:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._cache: dict[tuple[str, str], asyncio.Future[Resource | None]] = {}
        self._cached_bytes = 0

    async def load_resource(self, request: BrowserRequest, job: RenderJob) -> Resource | None:
        if request.resource_type in ("xhr", "fetch"):
            return await self._download(request, job)
        # Every page of a site loads the same scripts.
        key = request.url, job.context.seed_url
        if self._cached_bytes > _MAX_CACHED_BYTES:
            self._cache, self._cached_bytes = {}, 0
        is_first = key not in self._cache
        if is_first:
            self._cache[key] = asyncio.ensure_future(self._download(request, job))
        resource = await asyncio.shield(self._cache[key])
        if resource is None or resource.status >= 500:
            self._cache.pop(key, None)
        elif is_first:
            self._cached_bytes += len(resource.body)
        return resource

    async def _download(self, browser_request: BrowserRequest, job: RenderJob) -> Resource | None:
        url, crawler = browser_request.url, self._crawler
        if not url.startswith(("http://", "https://")):
            return None
        origins = job.context.credential_origins & get_trusted_origins(job.url)
        concurrency = crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        meta = make_undelayed_slot_meta(
            crawler, f"resources {urls.get_authority(url)}", concurrency
        )
        meta |= {"verbatim_url": True, RENDERED_URL: job.url}
        meta[FETCH_CONTEXT] = replace(job.context, kind="resource", credential_origins=origins)
        request = Request(
            url,
            method=browser_request.method,
            body=browser_request.post_data_buffer,
            headers=_filter_headers(browser_request.headers),
            meta=meta,
        )
        try:
            response = await crawler.engine.download_async(request)
        except Exception, asyncio.CancelledError:  # the page sees a network error
            return None
        headers = _filter_headers(
            {str(k): v for k, v in response.headers.to_unicode_dict().items()}
        )
        return Resource(response.status, headers, response.body)


def _filter_headers(headers: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _DROPPED_HEADERS}
