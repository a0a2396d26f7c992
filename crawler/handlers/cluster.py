"""The master's download handler. It has a worker perform each request."""

import os
from typing import Self

from msgspec.structs import replace
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from crawler.cluster.master import DEFAULT_MAX_BATCH, Master
from crawler.cluster.protocol import CrawlConfig, FetchRequest
from crawler.config.credentials import get_trusted_origins
from crawler.extensions.session import get_session
from crawler.fetch.errors import TRANSIENT_ERRORS, RequestRejectedError
from crawler.fetch.types import BODY_SIZE, FETCH_CONTEXT, PAGE, FetchContext
from index_store import urls
from index_store.catalog.outcomes import ReasonCode
from index_store.errors import SitesiftError


class ClusterDownloadHandler:
    lazy = False

    def __init__(self, crawler: Crawler) -> None:
        session = get_session(crawler)
        assert session
        self._session = session
        config = CrawlConfig(
            f"{session.catalog.get_meta('id', str)}-{session.crawl_id}",
            os.urandom(8).hex(),
            session.options.get("batch", DEFAULT_MAX_BATCH),
            sorted({seed.options.render for seed in session.seeds if seed.options.render}),
            crawler.settings.getfloat("WORKER_SILENCE"),
        )
        self._master = Master(session.options["redis"], config, session, crawler.stats)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        context: FetchContext = request.meta[FETCH_CONTEXT]
        url = urls.normalize_url(request.url, "about:blank") or context.seed_url
        origins = context.credential_origins & get_trusted_origins(url)
        headers = [(name, value) for name, values in request.headers.items() for value in values]
        context = replace(context, credential_origins=origins, ca_bundle=None)
        response = await self._master.fetch(
            FetchRequest(request.url, context, request.method, headers, request.body)
        )
        if response.latency is not None:
            request.meta["download_latency"] = response.latency
        if error := response.error:
            if error.code == ReasonCode.SIGN_IN_REQUIRED:  # the worker's login has failed
                self._session.fail(SitesiftError(error.message))
            if response.is_transient and error.code in TRANSIENT_ERRORS:
                raise TRANSIENT_ERRORS[error.code](error.message)
            raise RequestRejectedError(error, response.status)
        request.meta[BODY_SIZE] = response.size
        if page := response.page or response.rejection:
            request.meta[PAGE] = page
        response_headers = Headers(response.headers)
        response_class = responsetypes.from_args(response_headers, request.url)
        return response_class(request.url, response.status, response_headers, response.body)

    async def close(self) -> None:
        await self._master.close(self._session.frontier.is_done, bool(self._session.error))
