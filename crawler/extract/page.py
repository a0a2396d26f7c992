"""The input options and the result of extraction."""

import re

from msgspec import Struct
lazy from w3lib.encoding import html_to_unicode

from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.document import Document

LOGIN_TITLE = re.compile(r"\b(?:log|sign)[ -]?(?:in|on)\b|authenticat", re.IGNORECASE)


class ExtractionOptions(Struct, frozen=True, omit_defaults=True):
    """The options that decide what is extracted. The catalog stores a hash of their JSON."""

    render: str | None = None
    wait_for: str | None = None
    render_hosts: tuple[str, ...] = ()
    content_selector: str | None = None
    drop_selector: str | None = None
    ignore_noindex: bool = False
    """Whether to ignore robots meta tags and X-Robots-Tag headers."""


class RawContent(Struct, array_like=True, gc=False):
    """A response to extract. Each format's module has `extract(source) -> Page`."""

    url: str
    content_type: str
    body: bytes
    options: ExtractionOptions = ExtractionOptions()
    robots_tags: tuple[str, ...] = ()
    link_header: str = ""
    refresh_header: str = ""
    is_seed: bool = False
    original_encoding: str | None = None
    """The response's encoding, if `body` has been converted from it."""
    file_name: str = ""
    """From the Content-Disposition header."""
    language_header: str = ""

    def decode(self) -> tuple[str, str]:
        """Return the encoding and the text."""
        return html_to_unicode(self.content_type, self.body, url=self.url)

    def text(self) -> str:
        return self.decode()[1]


class Page(Struct, gc=False):
    """The result of one parse."""

    document: Document
    links: list[str] = []
    """Distinct and normalized, in document order, with the nofollow links last."""
    anchor_texts: str = ""
    """A line for each link, with tabs between its texts."""
    followed_link_count: int = 0
    canonical: str | None = None
    redirect: str | None = None
    """The target of an immediate refresh."""
    noindex: bool = False
    is_login_page: bool = False
    is_app_shell: bool = False
    """Whether scripts seem to write its content."""
    signatures: tuple[int, int] = (0, 0)
    peripheral_hash: int = 0
    """Of the text outside the main content, other than navigation. Only in the text hash."""
    anchor_data: bytes | None = None
    """A packed AnchorData. In no hash, as many sites generate new ids for each response."""
    main_content: bytes | None = None
    """The main content as compressed HTML."""
    declared_date: float | None = None
    """The timestamp of its last modification, or else of its publication. In no hash."""


class PageRejectedError(Exception):
    """A response yields no page. `sitesift why` shows the message."""

    def __init__(
        self, outcome: Outcome, message: str, code: ReasonCode = ReasonCode.CONTENT
    ) -> None:
        super().__init__(message)
        self.reason = Reason(outcome, code, message)
