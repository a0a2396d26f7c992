"""Signs in with --login before the first private request, and again when the session lapses."""

import asyncio
import logging
import time
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawler.config.client_config import CLIENT_CONFIG
from crawler.config.credentials import Login
from crawler.extensions.session import get_session
from crawler.extract.page import Page
from crawler.fetch.errors import RequestRejectedError
from crawler.fetch.responses import classify_response
from crawler.fetch.slots import select_host_slot
from crawler.fetch.types import FETCH_CONTEXT, PAGE, STATUS_NOT_MODIFIED
from crawler.frontier.request import VISIT_COOKIES
from crawler.frontier.session_monitor import asks_to_sign_in, is_sign_in
from crawler.middlewares.cookies import IS_LOGIN_REQUEST, OriginCookiesMiddleware
from crawler.middlewares.login_flow import LoginError, LoginFlow
from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_LOGIN_COUNT = "sitesift_login_count"
_IS_CHECK = "sitesift_is_session_check"
_IS_REPEATED = "sitesift_is_repeated"
# Limits on consecutive logins after which no denied page became readable.
_MAX_SPECULATIVE_LOGINS = 2
_MAX_FUTILE_LOGINS = 4

logger = logging.getLogger(__name__)


class LoginMiddleware:
    """One denial may be about its page, so it first asks again for a page that was readable."""

    def __init__(self, crawler: Crawler, login: Login) -> None:
        self._crawler, self._login = crawler, login
        self._attempt: asyncio.Future[None] | None = None
        self._lock = asyncio.Lock()
        self._login_count = self._futile_count = 0
        self._error: LoginError | None = None
        """Once it is set, the password is not sent again."""
        self._canary_url: str | None = None
        self._is_canary_private = False
        self._verified_at = 0.0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        client = crawler.settings.get(CLIENT_CONFIG)
        if client is None or client.credentials.login is None:
            raise NotConfigured
        return cls(crawler, client.credentials.login)

    async def process_request(self, request: Request) -> None:
        meta = request.meta
        context = meta.get(FETCH_CONTEXT)
        if context is None or IS_LOGIN_REQUEST in meta or _IS_CHECK in meta:
            return
        if urls.get_origin(request.url) not in context.credential_origins:
            return
        self._attempt = self._attempt or asyncio.ensure_future(self._sign_in(request))
        await asyncio.shield(self._attempt)
        self._stop_if_never_signed_in()
        if context.kind == "page" and request.method in ("GET", "HEAD"):
            meta[_LOGIN_COUNT] = self._login_count

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        meta = request.meta
        if (login_count := meta.pop(_LOGIN_COUNT, None)) is None:
            return response
        if not self._is_denied(request, response):
            if response.status in (200, STATUS_NOT_MODIFIED):
                self._record_success(request)
            return response
        received_at = time.monotonic()
        async with self._lock:
            is_explained = login_count != self._login_count or self._verified_at > received_at
            if not is_explained and not self._error:
                await self._renew_session(request)
        self._stop_if_never_signed_in()
        if login_count == self._login_count:
            return response
        repeated = request.replace(dont_filter=True)
        repeated.meta.pop(PAGE, None)
        repeated.meta.pop(VISIT_COOKIES, None)
        repeated.meta.update({_IS_REPEATED: True, "dont_cache": True})
        return repeated

    def _record_success(self, request: Request) -> None:
        if _IS_REPEATED in request.meta:
            self._futile_count = 0
        if not self._is_canary_private and (_IS_REPEATED in request.meta or not self._futile_count):
            self._canary_url = request.url

    def _stop_if_never_signed_in(self) -> None:
        """A later failure is left to the frontier, as a session that has ended."""
        if self._error and self._canary_url is None:
            if session := get_session(self._crawler):
                session.fail(self._error)
            reason = Reason(Outcome.FAILED, ReasonCode.SIGN_IN_REQUIRED, str(self._error))
            raise RequestRejectedError(reason)

    async def _sign_in(self, trigger: Request) -> None:
        try:
            cookies = await LoginFlow(self._crawler, self._login, trigger).sign_in()
        except LoginError as error:
            self._error = error
            if self._canary_url:
                session = get_session(self._crawler)
                (session.log_message if session else logger.warning)(str(error))
            return
        middleware = self._crawler.get_downloader_middleware(OriginCookiesMiddleware)
        assert middleware
        middleware.set_login_cookies(cookies)
        self._login_count += 1
        self._crawler.stats.inc_value("sitesift/logins")

    async def _renew_session(self, denied: Request) -> None:
        """Sign in again, unless the session proves valid."""
        started_at, max_logins = time.monotonic(), _MAX_FUTILE_LOGINS
        url = self._canary_url or denied.meta[FETCH_CONTEXT].seed_url
        if await self._is_readable(url, denied, is_anonymous=False):
            self._canary_url, self._verified_at = url, started_at
            if self._is_canary_private or not await self._is_readable(
                url, denied, is_anonymous=True
            ):
                self._canary_url, self._is_canary_private, self._futile_count = url, True, 0
                return
            # A public page proves nothing, and the login page always shows its form.
            max_logins = 0 if self._is_login_url(denied.url) else _MAX_SPECULATIVE_LOGINS
        elif self._canary_url is None:
            self._error = LoginError(self._login, f"{url} is still denied after the login")
            return
        if self._futile_count < max_logins:
            self._futile_count += 1
            self._attempt = asyncio.ensure_future(self._sign_in(denied))
            await asyncio.shield(self._attempt)

    async def _is_readable(self, url: str, denied: Request, *, is_anonymous: bool) -> bool:
        meta = {
            **dict.fromkeys((_IS_CHECK, "dont_redirect", "dont_cache", "verbatim_url"), True),
            "dont_merge_cookies": is_anonymous,
            "dont_obey_robotstxt": denied.meta.get("dont_obey_robotstxt", False),
            "download_slot": select_host_slot(self._crawler, url),
            FETCH_CONTEXT: denied.meta[FETCH_CONTEXT],
        }
        headers = {"User-Agent": agent} if (agent := denied.headers.get("User-Agent")) else {}
        request = Request(url, headers=headers, meta=meta)
        try:
            response = await self._crawler.engine.download_async(request)
        except Exception:  # a failed download is no evidence of a denial
            return True
        return not self._is_denied(response.request or request, response)

    def _is_denied(self, request: Request, response: Response) -> bool:
        result, page = classify_response(request, response), request.meta.get(PAGE)
        if isinstance(page, Page):
            result.page, result.location = page, page.redirect
            # Weak evidence must not fail a first login, so it counts once a page was read.
            if self._canary_url and (
                asks_to_sign_in(page.document)
                or (page.noindex and any(map(self._is_login_url, page.links)))
            ):
                return True
        target = result.location and urls.resolve_url(result.location, request.url)
        is_forbidden = result.status == 403
        return is_forbidden or is_sign_in(result) or bool(target and self._is_login_url(target))

    def _is_login_url(self, url: str) -> bool:
        """Whatever parameters `url` adds, such as the page to return to."""
        own, other = urlsplit(self._login.url), urlsplit(url)
        is_same_path = (own.netloc, own.path) == (other.netloc, other.path)
        return is_same_path and set(parse_qsl(own.query)) <= set(parse_qsl(other.query))
