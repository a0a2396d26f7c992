"""Tells each host queue how its host responded, before a retry hides the response."""

import time
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import Response

from crawler.extensions.session import get_session
from crawler.fetch.errors import RequestRejectedError, classify_exception
from crawler.fetch.responses import classify_status, parse_retry_after
from crawler.fetch.types import FRONTIER_REQUEST, STATUS_NO_RESPONSE
from crawler.frontier.request import FrontierRequest, HostResponse
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_SENT_AT = "sitesift_sent_at"


class BackoffMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        session = get_session(crawler)
        assert session
        self._session, self._host_queues = session, session.host_queues

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        if frontier_request := request.meta.get(FRONTIER_REQUEST):
            if message := self._host_queues.get_queue(frontier_request).disabled_reason:
                reason = Reason(Outcome.FAILED, ReasonCode.HOST_DISABLED, message)
                raise RequestRejectedError(reason, STATUS_NO_RESPONSE)
            request.meta[_SENT_AT] = time.monotonic()
            request.meta.pop("download_latency", None)

    def process_response(self, request: Request, response: Response) -> Response:
        status = response.status
        error = classify_status(status).message if status >= 400 else ""
        self._record_response(request, status, parse_retry_after(response), error)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        result = classify_exception(exception)
        is_sent = result.status >= 0 and type(exception) is not DownloadCancelledError
        if is_sent and result.reason:
            self._record_response(request, result.status, None, result.reason.message)
        request.meta.pop(_SENT_AT, None)

    def _record_response(
        self, request: Request, status: int, retry_after: float | None, error: str
    ) -> None:
        if (sent_at := request.meta.pop(_SENT_AT, None)) is None:
            return  # the HTTP cache or another middleware has answered
        frontier_request: FrontierRequest = request.meta[FRONTIER_REQUEST]
        latency = request.meta.get("download_latency") or time.monotonic() - sent_at
        frontier_request.host_response = HostResponse(status, latency, retry_after, error)
        # A renderer goes back to the host, so its page keeps the slot until it is extracted.
        if not frontier_request.seed.options.render:
            self._host_queues.release_slot(frontier_request)
            self._session.wake_engine()
