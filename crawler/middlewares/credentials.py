"""Adds --auth and --header to requests for the seeds' origins."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from crawler.config.client_config import CLIENT_CONFIG
from crawler.config.credentials import Credentials
from crawler.fetch.types import FETCH_CONTEXT

_ADDED_HEADERS = "sitesift_credential_headers"


class CredentialsMiddleware:
    """It removes the headers after the download, so that no redirect or cache copies them."""

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        credentials: Credentials = crawler.settings[CLIENT_CONFIG].credentials
        if credentials.is_empty:
            raise NotConfigured
        return cls(credentials)

    def process_request(self, request: Request) -> None:
        context, url = request.meta.get(FETCH_CONTEXT), urlparse_cached(request)
        origin = f"{url.scheme}://{url.netloc}"
        if context is None or origin not in context.credential_origins:
            return
        headers = self._credentials.get_headers(f"{origin}/")
        if "Cookie" in headers and (jar_cookies := request.headers.get("Cookie")):
            headers["Cookie"] = f"{jar_cookies.decode(errors='replace')}; {headers['Cookie']}"
        request.headers.update(headers)
        request.meta[_ADDED_HEADERS] = [*headers, "Cookie"]

    def process_response(self, request: Request, response: Response) -> Response:
        self._remove_headers(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._remove_headers(request)

    def _remove_headers(self, request: Request) -> None:
        for name in request.meta.pop(_ADDED_HEADERS, ()):
            request.headers.pop(name, None)
