"""Scrapy's scheduler. It keeps the Requests that it is given until the frontier wants them."""

import asyncio
import time
from itertools import islice
from typing import Protocol, Self, cast

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.exceptions import DontCloseSpider
from scrapy.utils.misc import build_from_crawler, load_object

from crawler.dupefilters import LinkDupeFilter
from crawler.extensions.session import commit_due, get_session
from crawler.frontier.request import FrontierRequest, RequestKind, RevalidationStep
from crawler.limits import MAX_PREFETCHED, MAX_REPLACEMENTS
from crawler.scheduler.request_meta import RequestPreparer, build_redirect_request
from crawler.scheduler.spider_output import IS_SPIDER_RETRY, SpiderOutput
from crawler.scheduler.tracker import RequestTracker
from index_store import urls


class FrontierSpider(Protocol):
    def build_request(self, frontier_request: FrontierRequest) -> Request:
        """For a URL that no callback has yielded in this run, such as a stored link."""

    def is_rebuildable(self, request: Request) -> bool:
        """Whether `build_request` gives an equal request from its URL alone."""

    def has_page_callback(self, request: Request) -> bool: ...


def get_scheduler(crawler: Crawler) -> FrontierScheduler:
    return cast(FrontierScheduler, crawler.engine.scheduler)


class FrontierScheduler(BaseScheduler):
    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        session = get_session(crawler)
        assert session
        self.tracker = RequestTracker(crawler, session, self._filter_links, self._inherit_request)
        self._crawler, self._session, self._frontier = crawler, session, session.frontier
        self._spider = cast(FrontierSpider, crawler.spider)
        self._preparer = RequestPreparer(crawler, session)
        dupefilter_class = load_object(crawler.settings["DUPEFILTER_CLASS"])
        self._dupefilter: BaseDupeFilter = build_from_crawler(dupefilter_class, crawler)
        if isinstance(self._dupefilter, LinkDupeFilter):
            self._dupefilter.set_spill_store(session.spill_store)
        self._max_replacements = MAX_REPLACEMENTS + crawler.settings.getint("RETRY_TIMES")
        self._seed_urls = {seed.url for seed in session.seeds}
        self._requests_by_url: dict[str, Request] = {}
        self._extra_requests: set[FrontierRequest] = set()
        self._built_request: Request | None = None
        self._is_traversing = False
        self._timer: asyncio.TimerHandle | None = None
        crawler.signals.connect(self.tracker.collect_finished, commit_due)
        crawler.signals.connect(self._handle_spider_idle, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._dupefilter.open()

    def close(self, reason: str) -> None:
        self._dupefilter.close(reason)
        if self._timer:
            self._timer.cancel()

    def __len__(self) -> int:
        return self._session.host_queues.queued_count

    def has_pending_requests(self) -> bool:
        is_traversing = self._is_traversing and not self._frontier.is_done
        return is_traversing or bool(self._extra_requests or self.tracker.outputs)

    def start_traversal(self) -> None:
        """Until this call, only requests that are no links are sent, such as those of a login."""
        self._is_traversing = True
        self._session.wake_engine()

    def _handle_spider_idle(self) -> None:
        if not self._is_traversing:  # a subclass's start() has not called ours
            self.start_traversal()
            raise DontCloseSpider

    # Enqueueing

    def enqueue_request(self, request: Request) -> bool:
        if request is self._built_request:
            self._built_request = None
            self._dupefilter.request_seen(request)
            is_accepted = True
        elif replaced := self.tracker.replacements.get(request):
            if is_accepted := self._enqueue_replacement(request, replaced):
                del self.tracker.replacements[request]
        else:
            is_accepted = self._enqueue_spider_request(request)
        if is_accepted:
            self._crawler.stats.inc_value("scheduler/enqueued")
        return is_accepted

    def defer_request(self, request: Request) -> None:
        """Note a link that is too deep for now. A shorter path to its page may still be found."""
        parent = self.tracker.outputs.get(request.parent_id)
        url = self._get_link_url(request)
        if parent and url and self._admit_link(parent, request, url) and self._is_custom(request):
            self._requests_by_url.setdefault(url, request)

    def _enqueue_spider_request(self, request: Request) -> bool:
        parent = self.tracker.outputs.get(request.parent_id)
        url = self._get_link_url(request)
        if url:  # the dupe filter must see one spelling
            request.meta["verbatim_url"] = True
            request = request if url == request.url else request.replace(url=url)
        if url and (parent or self._spider.has_page_callback(request)):
            return self._enqueue_link(request, url, parent)
        if parent and parent.is_repeated_by(request):
            request.meta[IS_SPIDER_RETRY] = True
            is_retry = self._enqueue_replacement(request, parent.frontier_request)
            parent.is_discarded |= is_retry
            return is_retry
        if parent:
            parent.result.is_replayable = False
        if self._is_duplicate(request):
            return False
        seed = parent.frontier_request.seed if parent else self._frontier.current_seed
        url = urls.normalize_url(request.url, "about:blank") or seed.url
        extra = FrontierRequest(url, seed, request.meta.get("depth", 0), RequestKind.EXTRA)
        return self._push_request(extra, request)

    def _enqueue_link(self, request: Request, url: str, parent: SpiderOutput | None) -> bool:
        if (parent and not self._admit_link(parent, request, url)) or self._is_duplicate(request):
            return False
        if self._frontier.is_requested(url):
            self._dupefilter.log(request, cast(Spider, self._spider))
            return False
        # Beyond the limit, the spider builds the request again when the frontier wants it.
        if len(self._requests_by_url) < MAX_PREFETCHED or not self._spider.is_rebuildable(request):
            self._requests_by_url[url] = request
        if parent is None and url not in self._seed_urls:
            self._frontier.add_url(url, request.meta.get("depth", 0))
        return True

    def _enqueue_replacement(self, request: Request, replaced: FrontierRequest) -> bool:
        replaced.replacement_count += 1
        if replaced.replacement_count > self._max_replacements or self._is_duplicate(request):
            return False
        if replaced.kind is RequestKind.SITEMAP:
            url = urls.normalize_url(request.url, request.url)
            if not url or not self._frontier.is_host_in_scope(url):
                return False
        return self._push_request(replaced, request)

    def _push_request(self, frontier_request: FrontierRequest, request: Request) -> bool:
        frontier_request.replacement = request
        response = frontier_request.host_response
        is_first = response is not None and response.retry_after is not None
        self._session.host_queues.push_request(frontier_request, at_front=is_first)
        if frontier_request.kind is RequestKind.EXTRA:
            self._extra_requests.add(frontier_request)
        return True

    def _get_link_url(self, request: Request) -> str | None:
        """The normalized URL, if `request` is a plain GET that the frontier can order."""
        is_plain = request.method == "GET" and not request.body and not request.dont_filter
        if not is_plain or request.meta.get("skip_dupefilter_once"):
            return None
        if request.meta.get("verbatim_url") and not self._session.user_components.reads_responses:
            return request.url  # from our own link extractor
        return self._frontier.current_seed.normalize_url(request.url, request.url)

    def _is_duplicate(self, request: Request) -> bool:
        if request.meta.pop("skip_dupefilter_once", False) or request.dont_filter:
            return False
        if is_duplicate := self._dupefilter.request_seen(request):
            self._dupefilter.log(request, cast(Spider, self._spider))
        return is_duplicate

    def _is_custom(self, request: Request) -> bool:
        has_filter = self._session.user_components.has_spider_filter
        return has_filter and not self._spider.is_rebuildable(request)

    def _admit_link(self, parent: SpiderOutput, request: Request, url: str) -> bool:
        if parent.admitted_urls is not None:
            if "rule" in request.meta and parent.is_nofollow(url):
                return False
            if url != parent.frontier_request.url or parent.frontier_request.listed_urls:
                parent.admitted_urls[url] = None
        if self._is_custom(request):
            parent.result.is_replayable = False
        elif isinstance(self._dupefilter, LinkDupeFilter):
            self._dupefilter.mark_known(url)
        return True

    def _filter_links(self, output: SpiderOutput, links: list[str]) -> list[str]:
        if not isinstance(self._dupefilter, LinkDupeFilter):
            return links
        unseen = self._dupefilter.filter_unseen(links)
        if output.admitted_urls is not None:
            # The user's components see each link once, also for a later crawl's wider scope.
            output.admitted_urls |= dict.fromkeys(set(links).difference(unseen))
            return unseen
        for url in unseen:
            self._dupefilter.mark_known(url)
        capacity = max(MAX_PREFETCHED - len(self._requests_by_url), 0)
        return list(islice(filter(self._frontier.may_request, unseen), capacity))

    def _inherit_request(self, source: FrontierRequest, location: str) -> None:
        url = source.seed.normalize_url(location, source.url)
        if url and self._session.user_components.has_spider_filter:
            self._requests_by_url.setdefault(url, build_redirect_request(source.original, url))

    # Dequeueing

    def next_request(self) -> Request | None:
        self.tracker.collect_finished()
        if self._is_traversing:
            self._session.run_write_step(self._frontier.advance)
        pool = self._session.extractor_pool
        while not (pool and pool.is_full) and (frontier_request := self._frontier.pop_request()):
            self._extra_requests.discard(frontier_request)
            if request := self._take_request(frontier_request):
                self._preparer.prepare_request(request, frontier_request)
                self.tracker.downloading[request] = frontier_request
                self._crawler.stats.inc_value("scheduler/dequeued")
                return request
        self._schedule_wakeup()
        return None

    def _take_request(self, frontier_request: FrontierRequest) -> Request | None:
        if request := frontier_request.replacement:
            frontier_request.replacement = None
            return cast(Request, request)
        original: Request | None = frontier_request.original
        if original is None and frontier_request.kind is RequestKind.PAGE:
            original = self._requests_by_url.pop(frontier_request.url, None)
            frontier_request.original = original
            if original and not frontier_request.location:
                return original
        if original is None:
            request = frontier_request.original = self._spider.build_request(frontier_request)
        else:  # a revalidation step, or the server's own spelling of the URL
            request = original.replace(
                url=frontier_request.location or original.url,
                method="HEAD" if frontier_request.step is RevalidationStep.HEAD else "GET",
                headers={k: v for k, v in original.headers.items() if not k.startswith(b"If-")},
                dont_filter=True,
            )
        # Through the engine, for its request_scheduled signal, whose handlers may drop it.
        self._built_request = request
        self._crawler.engine.crawl(request)
        if self._built_request is None:
            return request
        self._built_request = None
        self.tracker.record_ignored(frontier_request, request)
        return None

    def _schedule_wakeup(self) -> None:
        tracker, ready_at = self.tracker, self._session.host_queues.next_ready_at
        if self._is_traversing and self._frontier.can_advance:
            self._session.wake_engine()
        elif self._frontier.is_done and not self.has_pending_requests():
            kinds = {request.kind for request in tracker.downloading.values()}
            if kinds == {RequestKind.PAGE}:  # prefetched past the page limit, and not awaited
                self._session.stop("finished")
        elif ready_at is not None:
            if self._timer:
                self._timer.cancel()
            delay = ready_at - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(delay, self._session.wake_engine)
