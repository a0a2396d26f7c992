"""Follows each request from the scheduler to its result, whatever components do with it.

The downloader reports a response, an exception or a replacement request. A response is complete
once it has left Scrapy's scraper, so no middleware or pipeline has to cooperate.
"""

from collections.abc import Callable
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler.extensions.session import CrawlSession
from crawler.extract.page import Page
from crawler.fetch.errors import classify_exception
from crawler.fetch.responses import classify_response, has_content
from crawler.fetch.types import FRONTIER_REQUEST, LINK_FILTER, PAGE, STATUS_NOT_SENT, FetchResult
from crawler.frontier.request import VISIT_COOKIES, FrontierRequest, RequestKind
from crawler.items import convert_item
from crawler.scheduler.spider_output import SpiderOutput
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_ITEM_DROPPED = Reason(Outcome.OUT_OF_SCOPE, ReasonCode.ITEM_DROPPED, "an item pipeline dropped it")
_REPLACEMENT_DROPPED = Reason(
    Outcome.FAILED,
    ReasonCode.COMPONENT_ERROR,
    "a middleware replaced its request by one that was filtered, or did so endlessly",
)


class RequestTracker:
    def __init__(
        self,
        crawler: Crawler,
        session: CrawlSession,
        filter_links: Callable[[SpiderOutput, list[str]], list[str]],
        on_redirect: Callable[[FrontierRequest, str], None],
    ) -> None:
        self.downloading: dict[Request, FrontierRequest] = {}
        self.replacements: dict[Request, FrontierRequest] = {}
        """What middlewares returned instead of a response, until the scheduler accepts it."""
        self.outputs: dict[int | None, SpiderOutput] = {}
        """By request id, for the responses that are in the scraper."""
        self._crawler, self._session = crawler, session
        self._filter_links, self._on_redirect = filter_links, on_redirect
        crawler.signals.connect(self._record_item, signals.item_scraped)
        crawler.signals.connect(self._record_dropped_item, signals.item_dropped)
        crawler.signals.connect(self._record_error, signals.item_error)
        crawler.signals.connect(self._record_error, signals.spider_error)

    def record_download(self, request: Request, output: Response | Request | Failure) -> None:
        if (frontier_request := self.downloading.pop(request, None)) is None:
            return
        self._session.host_queues.release_slot(frontier_request)
        if isinstance(output, Request):
            self.replacements[output] = frontier_request
        elif frontier_request.kind is RequestKind.EXTRA:
            if isinstance(output, Response) and request.method == "GET":
                frontier, result = self._session.frontier, classify_response(request, output)
                self._session.run_write_step(
                    frontier.remove_item_if_gone, frontier_request.url, result
                )
        elif isinstance(output, Failure):
            # A cancelled download says nothing about its URL, which stays pending.
            error = output.value
            if error and not self._session.is_stopping and not isinstance(error, CloseSpider):
                self._report(frontier_request, request, classify_exception(error))
        elif not has_content(request, output):
            self._report(frontier_request, request, classify_response(request, output))
        elif frontier_request.kind is RequestKind.PROBE:
            result, page = classify_response(request, output), request.meta.get(PAGE)
            if isinstance(page, Page):
                result.page, result.location = (
                    (None, page.redirect) if page.redirect else (page, None)
                )
            self._report(frontier_request, request, result)
        else:
            has_filter = self._session.user_components.has_spider_filter
            result = classify_response(request, output)
            pending = SpiderOutput(frontier_request, request, result, {} if has_filter else None)
            output.request = request
            self.outputs[request.id] = pending
            request.meta[LINK_FILTER] = lambda urls: self._filter_links(pending, urls)

    def collect_finished(self) -> None:
        """Report the requests that Scrapy has finished with since the last call."""
        while self.replacements:
            self._report_dropped_replacement(*self.replacements.popitem())
        slot = self._crawler.engine.scraper.slot
        active = slot.active if slot else ()
        for output in [each for each in self.outputs.values() if each.request not in active]:
            del self.outputs[output.request.id]
            if output.is_discarded:
                continue
            result = output.build_result(bool(self._session.user_components.fingerprint))
            self._report(output.frontier_request, output.request, result)
            for item in output.items:
                self._session.add_item(item)

    def record_ignored(self, frontier_request: FrontierRequest, request: Request) -> None:
        self._report(frontier_request, request, classify_exception(IgnoreRequest()))

    def record_exception(self, request: Request | None, error: BaseException | None) -> None:
        if request and (output := self.outputs.get(request.id)):
            message = f"a spider, middleware or pipeline raised {type(error).__name__}"
            output.reason = Reason(Outcome.FAILED, ReasonCode.COMPONENT_ERROR, message)
            output.is_discarded |= isinstance(error, CloseSpider)

    def _report(
        self, frontier_request: FrontierRequest, request: Request, result: FetchResult
    ) -> None:
        for key in (FRONTIER_REQUEST, LINK_FILTER, PAGE):
            request.meta.pop(key, None)  # reference cycles would keep the page in memory
        if result.location:
            frontier_request.cookies = tuple(request.meta.get(VISIT_COOKIES, ()))
            self._on_redirect(frontier_request, result.location)
        self._session.run_write_step(self._session.frontier.record_result, frontier_request, result)

    def _report_dropped_replacement(self, request: Request, dropped: FrontierRequest) -> None:
        result = FetchResult(STATUS_NOT_SENT, _REPLACEMENT_DROPPED)
        target_url = dropped.seed.normalize_url(request.url, request.url)
        is_moved = target_url != dropped.url and request.method == "GET"
        if dropped.kind is RequestKind.PAGE and is_moved and not request.dont_filter:
            result = FetchResult(STATUS_NOT_SENT, location=request.url)
        if dropped.kind is not RequestKind.EXTRA:
            self._report(dropped, request, result)

    def _find_output(self, response: object) -> SpiderOutput | None:
        request = response.request if isinstance(response, Response) else None
        return self.outputs.get(request.id) if request else None

    def _record_item(self, item: Any, response: object) -> None:
        output = self._find_output(response)
        indexable = convert_item(item, output.frontier_request.url if output else None)
        if output and indexable:
            output.items.append(indexable)
        elif output:
            output.result.is_replayable = False
        elif indexable:
            self._session.add_item(indexable)

    def _record_dropped_item(self, response: object) -> None:
        if output := self._find_output(response):
            output.reason = output.reason or _ITEM_DROPPED

    def _record_error(self, response: object, failure: Failure) -> None:
        if isinstance(response, Response):
            self.record_exception(response.request, failure.value)
