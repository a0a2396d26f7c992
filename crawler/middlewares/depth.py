"""Scrapy's depth limit, by the shortest path."""

from scrapy import Request
from scrapy.http import Response
from scrapy.spidermiddlewares.depth import DepthMiddleware

from crawler.scheduler import get_scheduler


class ShortestPathDepthMiddleware(DepthMiddleware):
    """A page's depth may still fall, so the scheduler remembers each request that this drops."""

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        if response is not None and response.request:
            # Request.replace() in another middleware makes the replaced request the parent.
            request.parent_id = response.request.id
        result = super().get_processed_request(request, response)
        if result is None:
            get_scheduler(self.crawler).defer_request(request)
        return result
