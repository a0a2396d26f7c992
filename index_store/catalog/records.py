"""The record types that catalog queries return."""

from array import array
from typing import Any, NamedTuple

import msgspec

from index_store.catalog.outcomes import Outcome
from index_store.document import StoredText


class UrlRecord(msgspec.Struct, weakref=True):
    """A URL, its outcome and its last response. The fields map to `schema.URL_COLUMNS`."""

    id: int
    url: str
    outcome: str = Outcome.PENDING
    reason: str = ""
    target: int | None = None
    """The URL id of the redirect target, or of the original if this is a duplicate."""
    seed: int | None = None
    depth: int | None = None
    crawl_order: int | None = None
    """The index in the traversal order. Stored in the column `position`."""
    crawl: int | None = None
    """The id of the crawl that last requested the URL."""
    status: int | None = None
    fetched_at: float | None = None
    etag: str | None = None
    modified: str | None = None
    options_hash: int | None = None
    """Of the options and components that produced `document`. None: read the page again."""
    document: int | None = None
    """The id of the last fetched document. A refresh may defer publishing it to the page."""
    reason_code: str | None = None
    error_code: str | None = None
    """Set if the last fetch failed and the URL keeps its previous result."""
    error: str | None = None


class Signatures(NamedTuple):
    content_hash: int
    """Covers all extracted data. Equal values mean that the page is unchanged."""
    text_hash: int
    """Covers the visible text. Equal values mean an exact duplicate."""


class ParseData(NamedTuple):
    """The fields of a stored document that the traversal needs."""

    signatures: Signatures
    canonical: int | None
    links: array[int]
    """URL ids, in document order."""
    followed_link_count: int
    """The number of leading `links` that may be followed. The rest are nofollow."""

    @property
    def followed_links(self) -> array[int]:
        return self.links[: self.followed_link_count]


class PageState(NamedTuple):
    document: int | None
    searchable: bool


class StoredPage(NamedTuple):
    """A searchable page, as IndexWriter reads it."""

    id: int
    document: int
    url: str
    language: str
    content_type: str
    text: StoredText


class DocumentMetadata(NamedTuple):
    title: str
    language: str
    content_type: str
    size: int
    last_modified: float
    stored_at: float


class CrawlRecord(NamedTuple):
    id: int
    plan: str
    state: str
    """running, interrupted, finished or failed."""
    started_at: float
    updated_at: float
    progress: dict[str, Any]
    stats: dict[str, Any]


class HeldBackSite(msgspec.Struct, frozen=True):
    """Pages of one site that keep their old text, because their new responses are in doubt."""

    origin: str
    page_count: int
    code: str
    cause: str
    """A sentence that names the site and the number of pages."""
    remedy: str
