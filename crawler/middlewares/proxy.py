"""Scrapy's proxy support, with ALL_PROXY and with ports in NO_PROXY."""

from urllib.request import getproxies, proxy_bypass

from scrapy import Request
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.utils.httpobj import urlparse_cached


class ProxyMiddleware(HttpProxyMiddleware):
    def __init__(self, auth_encoding: str | None = "latin-1") -> None:
        super().__init__(auth_encoding)
        environment = getproxies()
        self.proxies = {
            scheme: self._get_proxy(url, "http")
            for scheme in ("http", "https")
            if (url := environment.get(scheme) or environment.get("all"))
        }

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        if "proxy" in request.meta or (
            self.proxies and not proxy_bypass(urlparse_cached(request).netloc)
        ):
            super().process_request(request)
