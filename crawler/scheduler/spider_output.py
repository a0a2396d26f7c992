"""Combines a response with what the spider yielded for it into a fetch result."""

import re
import unicodedata
from dataclasses import dataclass, field

from msgspec.structs import replace
from scrapy import Request

from crawler.extract.page import Page
from crawler.extract.signatures import compute_signatures
from crawler.fetch.types import CHILD_SITEMAPS, LASTMODS, PAGE, FetchResult
from crawler.frontier.request import FrontierRequest, RequestKind
from crawler.items import IndexableItem
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.document import Document

IS_SPIDER_RETRY = "sitesift_is_spider_retry"
"""A key of Request.meta."""
_NO_ITEM = Reason(
    Outcome.OUT_OF_SCOPE,
    ReasonCode.ITEM_DROPPED,
    "the spider or a middleware yielded no item for it",
)
_RETRIES_EXHAUSTED = Reason(
    Outcome.FAILED, ReasonCode.COMPONENT_ERROR, "the spider retried it, and yielded no item"
)
_NON_WORD = re.compile(r"\W+")
_NOT_PARSED = Reason(Outcome.FAILED, ReasonCode.COMPONENT_ERROR, "the spider did not parse it")


@dataclass(slots=True)
class SpiderOutput:
    frontier_request: FrontierRequest
    request: Request
    result: FetchResult
    admitted_urls: dict[str, None] | None
    """The links that passed the rules and the middlewares. None if nothing can drop a link."""
    items: list[IndexableItem] = field(default_factory=list)
    reason: Reason | None = None
    """Set if a component dropped an item or raised an exception."""
    is_discarded: bool = False
    """Set if the spider sends the request again, or closes the crawl."""

    def is_repeated_by(self, request: Request) -> bool:
        own = (self.request.method, self.request.url), ("GET", self.frontier_request.url)
        return (request.method, request.url) in own

    def is_nofollow(self, url: str) -> bool:
        page = self.request.meta.get(PAGE)
        return isinstance(page, Page) and url in page.links[page.followed_link_count :]

    def take_page_item(self) -> IndexableItem | None:
        """Remove and return the item for the response's own page, whose URL may have changed."""
        own = [item for item in self.items if item.url == self.frontier_request.url]
        item = own[-1] if own else self.items[0] if len(self.items) == 1 else None
        self.items = [other for other in self.items if item is None or other.url != item.url]
        return item

    def build_result(self, has_user_components: bool) -> FetchResult:
        """Items that are not the response's own page stay in `items`."""
        result, page = self.result, self.request.meta.get(PAGE)
        if self.frontier_request.kind is not RequestKind.PAGE:
            result.reason = self.reason or (None if page else _NOT_PARSED)
            result.page = self._keep_admitted_links(page) if page and not self.reason else None
            result.child_sitemaps = self.request.meta.get(CHILD_SITEMAPS, [])
            result.lastmods = self.request.meta.pop(LASTMODS, [])
            return result
        item = self.take_page_item()
        if isinstance(page, Page) and page.redirect:
            result.location = page.redirect
            return result
        if not isinstance(page, Page):
            if not item and not self.admitted_urls:
                result.reason = page or self.reason or _NOT_PARSED
                return result
            page = Page(Document())  # the user's callback has read a format that we do not
        # The text of a page that is not indexed is not stored.
        document = item.document if item and not page.noindex else Document()
        result.page = replace(self._keep_admitted_links(page), document=document)
        if page.noindex or (has_user_components and not _has_same_words(page.document, document)):
            result.page.main_content = None  # it would keep what a pipeline has removed
        result.noindex_document = page.document if page.noindex else None
        if item and not page.noindex:
            result.item_fields = item.extra_fields
            result.item_url = item.url if item.url != self.frontier_request.url else None
        elif not page.noindex:
            meta = self.request.meta
            is_exhausted = IS_SPIDER_RETRY in meta and "retry_times" in meta
            result.reason = self.reason or (_RETRIES_EXHAUSTED if is_exhausted else _NO_ITEM)
        has_failed = self.reason is not None and self.reason.outcome == Outcome.FAILED
        result.is_replayable &= not self.items and not has_failed
        if has_user_components:
            result.page.signatures = compute_signatures(result.page, result.item_fields)
        return result

    def _keep_admitted_links(self, page: Page) -> Page:
        """The admitted links become the followed ones, in document order."""
        if self.admitted_urls is None:
            return page
        texts = dict(zip(page.links, page.anchor_texts.split("\n"), strict=False))
        # A user's callback may yield links that extraction does not find.
        texts = dict.fromkeys([*page.links, *sorted(self.admitted_urls)], "") | texts
        links = sorted(texts, key=lambda url: url not in (self.admitted_urls or ()))
        return replace(
            page,
            links=links,
            anchor_texts="\n".join(map(texts.__getitem__, links)),
            followed_link_count=len(self.admitted_urls),
        )


def _has_same_words(extracted: Document, stored: Document) -> bool:
    """Whether the texts differ by no more than their normalization."""
    first, second = (unicodedata.normalize("NFC", each.text) for each in (extracted, stored))
    return first == second or _NON_WORD.sub("", first) == _NON_WORD.sub("", second)
