"""A request as the frontier tracks it, from its host queue to its result."""

from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec import Struct

from crawler.config.crawl_plan import Seed

VISIT_COOKIES = "sitesift_visit_cookies"
"""A key of Request.meta: the ReceivedCookie list that only this page's visit sends."""


class ReceivedCookie(NamedTuple):
    url: str
    header: bytes
    """The value of Set-Cookie."""


class RequestKind(Enum):
    PAGE = auto()
    SITEMAP = auto()
    LISTING = auto()
    """Passes `listed_urls` through the spider's rules and middlewares, with no download."""
    PROBE = auto()
    """Gathers evidence about a site. Its page is never stored."""
    EXTRA = auto()
    """A spider's request that is no link, such as a POST. Only politeness applies to it."""


class RevalidationStep(Enum):
    CONDITIONAL_GET = auto()
    HEAD = auto()
    GET = auto()


class HostResponse(NamedTuple):
    """What one attempt shows about the host's load."""

    status: int
    latency: float
    retry_after: float | None = None
    error: str = ""


class FrontierRequest(Struct, eq=False):
    url: str
    seed: Seed
    depth: int
    kind: RequestKind = RequestKind.PAGE
    location: str | None = None
    """The spelling to request, where a server insists on its session parameter."""
    step: RevalidationStep = RevalidationStep.CONDITIONAL_GET
    etag: str | None = None
    if_modified_since: str | None = None
    redirect_count: int = 0
    """How many redirects the prefetcher followed to reach it."""
    cookies: tuple[ReceivedCookie, ...] = ()
    """Those of its redirect chain; after a redirect, its response's too."""
    listed_urls: list[str] | None = None
    host_response: HostResponse | None = None
    original: Any = None
    """The scheduler's first Scrapy Request for it."""
    replacement: Any = None
    """A Scrapy Request to send as it is, such as a retry."""
    replacement_count: int = 0

    @property
    def key(self) -> str:
        return self.url if self.kind is RequestKind.PAGE else f"{self.kind.name} {self.url}"
