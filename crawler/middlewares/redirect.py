"""Scrapy's redirects, for robots.txt, sitemaps, subresources and the user's own requests."""

from scrapy import Request
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.http import Response


class QuietRedirectMiddleware(RedirectMiddleware):
    def _spider_opened(self) -> None:
        """The parent warns if RefererMiddleware is off, which it is by default here."""
        if self.crawler.settings.getbool("REFERER_ENABLED"):
            super()._spider_opened()

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if (
            response.status not in self.redirect_http_codes
            and "redirect_http_codes" not in request.meta
        ):
            return response
        return super().process_response(request, response)
