"""robots.txt by RFC 9309, on Scrapy's middleware and Protego."""

import asyncio
import re
import time
from typing import Any, NamedTuple, Self

from msgspec.structs import replace
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.robotstxt import ProtegoRobotParser, RobotParser
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler
from w3lib.encoding import html_to_unicode

from crawler.extensions.session import get_session
from crawler.fetch.errors import RequestRejectedError, classify_exception
from crawler.fetch.responses import classify_status
from crawler.fetch.types import (
    FETCH_CONTEXT,
    FRONTIER_REQUEST,
    STATUS_NO_RESPONSE,
    TRANSIENT_STATUS_CODES,
    FetchContext,
)
from crawler.limits import MAX_ROBOTS_BYTES, MAX_WAIT_SECONDS
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_MAX_REDIRECTS = 10
_CACHE_SECONDS = 86_400
_INHERITED_META_KEYS = ("download_handler", "download_slot", "proxy")
_FILE_ERROR_CODES = (ReasonCode.TIMEOUT, ReasonCode.SIZE_LIMIT, ReasonCode.REQUEST_IGNORED)
_AGENT_LINE = re.compile(rb"(?i)(?<![^\r\n])([ \t]*user[- ]?agent[ \t]*:?[ \t]*)([a-z_-]+)[^\r\n]*")


class ExactAgentParser(ProtegoRobotParser):
    """Protego would apply a group for `site` to us, and miss one for `sitesift/1.0`."""

    @classmethod
    def from_crawler(cls, crawler: Crawler, robotstxt_body: bytes) -> Self:
        token = (crawler.settings["ROBOTSTXT_USER_AGENT"] or "").lower().encode()
        body = robotstxt_body.removeprefix("\ufffd".encode())  # a damaged byte-order mark
        if token:
            body = _AGENT_LINE.sub(
                lambda match: match[1] + (token if match[2].lower() == token else b"another"), body
            )
        return cls(body, None)


class _Rules(NamedTuple):
    parser: RobotParser | None
    rejection: tuple[Reason, int] | None = None
    """The reason and status for every URL of an origin whose robots.txt can't be read."""


class RobotsMiddleware(RobotsTxtMiddleware):
    """The parent allows everything after a 5xx, parses error pages and ignores Crawl-delay."""

    # The parent's versions serve only its own robots.txt requests.
    process_response = process_exception = None  # type: ignore[assignment]

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._session = get_session(crawler)
        self._rules: dict[str, tuple[asyncio.Future[_Rules], float]] = {}
        if self._session:  # the crawl's summary reports a disallowed seed
            crawler.signals.disconnect(self._response_received, signals.response_received)

    async def process_request(self, request: Request) -> None:  # type: ignore[override]
        url = urlparse_cached(request)
        if request.meta.get("dont_obey_robotstxt") or url.scheme not in ("http", "https"):
            return
        try:
            self.process_request_2(await self.robot_parser(request), request)
        except RequestRejectedError:
            raise
        except IgnoreRequest:
            message = f"{url.scheme}://{url.netloc}/robots.txt disallows it"
            reason = Reason(Outcome.ROBOTS, ReasonCode.ROBOTS_DISALLOWED, message)
            raise RequestRejectedError(reason) from None

    async def robot_parser(self, request: Request) -> RobotParser | None:
        url, now = urlparse_cached(request), time.monotonic()
        origin = f"{url.scheme}://{url.netloc}"
        if origin not in self._rules or self._rules[origin][1] < now:
            loading = asyncio.ensure_future(self._load_rules(origin, request))
            self._rules[origin] = loading, now + _CACHE_SECONDS
        future = self._rules[origin][0]
        rules = future.result() if future.done() else await future
        if rules.rejection:
            raise RequestRejectedError(*rules.rejection)
        return rules.parser

    async def _load_rules(self, origin: str, trigger: Request) -> _Rules:
        request = _build_robots_request(origin, trigger)
        self._stats.inc_value("robotstxt/request_count")
        try:
            response = await self.crawler.engine.download_async(request)
        except Exception as error:
            self._stats.inc_value(f"robotstxt/exception_count/{type(error)}")
            result = classify_exception(error)
            assert result.reason
            if isinstance(error, IgnoreRequest) and str(error) == "max redirections reached":
                return await self._apply_rules(origin, trigger, Response(request.url, 404))
            if result.reason.code in _FILE_ERROR_CODES:
                return _reject_origin(result.reason.message)
            return _Rules(None, (result.reason, result.status))  # the host itself is unreachable
        self._stats.inc_value("robotstxt/response_count")
        self._stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        if response.status in TRANSIENT_STATUS_CODES:
            return _reject_origin(classify_status(response.status).message)
        return await self._apply_rules(origin, trigger, response)

    async def _apply_rules(self, origin: str, trigger: Request, response: Response) -> _Rules:
        body = response.body if 200 <= response.status < 300 else b""
        if len(body) > MAX_ROBOTS_BYTES:
            body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
        text = html_to_unicode("text/plain; charset=utf-8", body)[1]
        parser = build_from_crawler(self._parserimpl, self.crawler, text.encode())
        await self.crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=trigger, response=response
        )
        agent = self._robotstxt_useragent or self._default_useragent
        if self._session:
            self._session.frontier.add_sitemaps(origin, parser.sitemaps())
            if text:
                self._session.frontier.set_robots_filter(
                    origin, lambda url: parser.allowed(url, agent)
                )
        delay = parser.crawl_delay(agent) or 0
        if not delay <= MAX_WAIT_SECONDS:
            return _reject_origin(f"it asks for {delay:g} s between requests, which is too long")
        await self._apply_crawl_delay(origin, trigger, delay)
        return _Rules(parser if text else None)

    async def _apply_crawl_delay(self, origin: str, trigger: Request, delay: float) -> None:
        frontier_request = trigger.meta.get(FRONTIER_REQUEST)
        if self._session and frontier_request:
            if delay > 0:
                self._session.log_message(
                    f"{origin}/robots.txt asks for {delay:g} s between requests."
                )
            delay = self._session.host_queues.set_crawl_delay(frontier_request, delay)
            await asyncio.sleep(delay)
            self._session.host_queues.allow_full_concurrency(frontier_request, delay)
            self._session.wake_engine()
        elif delay > 0:
            downloader = self.crawler.engine.downloader
            key = downloader.get_slot_key(trigger)
            if slot := downloader.slots.get(key):
                slot.delay = delay = max(slot.delay, delay)
            downloader.per_slot_settings.setdefault(key, {})["delay"] = delay


def _build_robots_request(origin: str, trigger: Request) -> Request:
    meta: dict[str, Any] = {k: trigger.meta[k] for k in _INHERITED_META_KEYS if k in trigger.meta}
    meta |= {"dont_obey_robotstxt": True, "is_robotstxt_request": True, "allow_offsite": True}
    meta["redirect_ttl"] = _MAX_REDIRECTS
    context = trigger.meta.get(FETCH_CONTEXT) or FetchContext(trigger.url)
    meta[FETCH_CONTEXT] = replace(context, kind="robots", needs_body=False)
    headers = {"User-Agent": agent} if (agent := trigger.headers.get("User-Agent")) else {}
    return Request(f"{origin}/robots.txt", NO_CALLBACK, headers=headers, meta=meta)


def _reject_origin(cause: str) -> _Rules:
    message = f"robots.txt can't be read, so nothing may be fetched: {cause}"
    reason = Reason(Outcome.ROBOTS, ReasonCode.ROBOTS_UNAVAILABLE, message)
    return _Rules(None, (reason, STATUS_NO_RESPONSE))
