"""What the frontier and the downloader exchange. Nothing here imports Scrapy."""

from typing import Final, Literal

from msgspec import Struct

from crawler.extract.page import ExtractionOptions, Page
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.document import Document

STATUS_NO_RESPONSE = 0
STATUS_NOT_SENT = -1
STATUS_NOT_MODIFIED = 304
TRANSIENT_STATUS_CODES = frozenset({STATUS_NO_RESPONSE, 408, 425, 429, *range(500, 600)})
TEMPORARY_REDIRECT_CODES = (302, 303, 307)
PERMANENT_REDIRECT_CODES = (301, 308)
_NO_CONTENT_CODES = (202, 204, 205, 206)
BOT_CHECK = Reason(Outcome.FAILED, ReasonCode.BOT_CHECK, "it answers with a bot check")

# Keys of Request.meta
FETCH_CONTEXT: Final = "sitesift_context"
FRONTIER_REQUEST: Final = "sitesift_frontier_request"
PAGE: Final = "sitesift_page"
"""The extracted Page, or the Reason why there is none."""
CHILD_SITEMAPS: Final = "sitesift_child_sitemaps"
LASTMODS: Final = "sitesift_lastmods"
LINK_FILTER: Final = "sitesift_link_filter"
"""A function from a page's links to those that still need a Request."""
BODY_SIZE: Final = "sitesift_body_size"
"""Set if the body stayed on a worker."""


def is_content_status(status: int) -> bool:
    """Whether the body of a response to a plain GET is the whole page."""
    return 200 <= status < 300 and status not in _NO_CONTENT_CODES


class FetchContext(Struct, frozen=True, omit_defaults=True, gc=False):
    """The seed's options that middlewares and handlers apply to a request."""

    seed_url: str
    """Its address decides whether private addresses may be reached."""
    kind: Literal["page", "robots", "sitemap", "resource"] = "page"
    extraction_options: ExtractionOptions = ExtractionOptions()
    credential_origins: frozenset[str] = frozenset()
    """The origins that may receive the user's credentials."""
    ca_bundle: str | None = None
    needs_body: bool = False
    """Whether user code may read the body, whatever its status and media type."""
    is_seed: bool = False
    """Whether the request is for a seed, or for a target of its redirects."""


class FetchResult(Struct, gc=False):
    """What became of a request, after its response has passed the spider and the pipelines."""

    status: int = STATUS_NO_RESPONSE
    reason: Reason | None = None
    """Why nothing is indexed. If `page` is set too, its links are still followed."""
    location: str | None = None
    """The target of a redirect, as the server spelled it."""
    has_robots_tags: bool = False
    etag: str | None = None
    modified: str | None = None
    """The Last-Modified header, as a validator."""
    last_modified: float | None = None
    date: float | None = None
    size: int = 0
    page: Page | None = None
    noindex_document: Document | None = None
    """The text of a noindex page, which is never stored. Many error pages are noindex."""
    child_sitemaps: list[str] = []
    lastmods: list[tuple[str, str]] = []
    """For a sitemap, the URL and the `lastmod` of each entry that has one."""
    item_url: str | None = None
    """The item's URL, if a spider or a pipeline changed it."""
    item_fields: bytes | None = None
    """The item's fields beyond PageItem's, as JSON."""
    is_replayable: bool = True
    """Whether the stored page and links reproduce all that the spider yielded for it."""
