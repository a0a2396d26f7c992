"""Scrapy's retries, with more of them for a server that asks the client to wait."""

from scrapy import Request
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.http import Response

from crawler.fetch.responses import parse_retry_after
from crawler.fetch.types import FRONTIER_REQUEST

_RETRIES_WHEN_RATE_LIMITED = 6
_MAX_DELAY_SECONDS = 60
_ROBOTS_DELAY_SECONDS = 0.2


class RetryAfterMiddleware(RetryMiddleware):
    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        status, meta = response.status, request.meta
        if status not in self.retry_http_codes or (status == 501 and request.method == "HEAD"):
            return response
        retry_after, is_robots = parse_retry_after(response), meta.get("is_robotstxt_request")
        if self.max_retry_times and (retry_after is not None or status == 429) and not is_robots:
            meta.setdefault(
                "max_retry_times", max(self.max_retry_times, _RETRIES_WHEN_RATE_LIMITED)
            )
        result = super().process_response(request, response)
        if isinstance(result, Request) and FRONTIER_REQUEST not in meta:  # no host queue delays it
            default = _ROBOTS_DELAY_SECONDS * result.meta["retry_times"] if is_robots else 0
            result.meta["delay"] = min(retry_after or default, _MAX_DELAY_SECONDS)
        return result
