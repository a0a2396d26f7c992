"""Scrapy's cookies, with a jar for each origin, because a session cookie is a credential.

That jar holds the cookies of the user, the login and the seed. Those that another page sets last
for its visit only: its retries, its redirects and its subresources.
"""

import re
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, cast

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.utils.httpobj import urlparse_cached

from crawler.config.client_config import CLIENT_CONFIG, ClientConfig
from crawler.fetch.types import FETCH_CONTEXT, FRONTIER_REQUEST, FetchContext
from crawler.frontier.request import VISIT_COOKIES, ReceivedCookie, RequestKind
from crawler.render.job import RENDERED_URL
from crawler.scheduler.scheduler import FrontierSpider
from index_store import urls

IS_LOGIN_REQUEST = "sitesift_is_login_request"
"""A key of Request.meta. Such a request has only the user's cookies and its visit's."""
_LOGIN_COUNT = "sitesift_cookie_login_count"
_MAX_RENDERED_VISITS = 1024
_MIN_TOKEN_LENGTH = 16
_SESSION_NAME = re.compile(rb"(?i)sess|sid(?![a-z])|token|auth|[cx]srf|jwt|ticket|^id$")
_PREFERENCE_NAME = re.compile(
    rb"(?i)lang|locale|culture|i18n|l10n|region|country|currency|theme|skin|view|sort|pref|setting"
)


class _OriginKey(str):
    """A `cookiejar` meta value that the user did not set."""


class OriginCookiesMiddleware(CookiesMiddleware):
    """Requests of other spiders share one jar, as in Scrapy."""

    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._login_cookies: list[ReceivedCookie] = []
        self._login_count = 0
        self._login_counts: dict[str, int] = {}
        """By origin, the last login whose cookies its jar has."""
        self._shared_values: dict[str, dict[bytes, bytes]] = {}
        """By origin and name, also for the cookies that have expired from its jar."""
        self._rendered_visits: dict[str, list[ReceivedCookie]] = {}

    def set_login_cookies(self, cookies: list[ReceivedCookie]) -> None:
        self._login_cookies = cookies
        self._login_count += 1

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        meta = request.meta
        context = meta.get(FETCH_CONTEXT)
        if context and ("cookiejar" not in meta or isinstance(meta["cookiejar"], _OriginKey)):
            url = urlparse_cached(request)
            origin = meta["cookiejar"] = _OriginKey(f"{url.scheme}://{url.netloc}")
            if origin in context.credential_origins:
                self._load_credentials(origin)
                meta[_LOGIN_COUNT] = self._login_count
            if context.extraction_options.render:
                self._share_visit(request, context)
            if (meta.get(VISIT_COOKIES) and not request.cookies) or IS_LOGIN_REQUEST in meta:
                jar = self._build_visit_jar(request, origin)
                self._call_with_jar(jar, super().process_request, request)
                return
        if request.cookies or meta.get("cookiejar") in self.jars:
            super().process_request(request)

    def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        meta = request.meta
        if b"Set-Cookie" not in response.headers or meta.get("dont_merge_cookies"):
            return response
        if not isinstance(origin := meta.get("cookiejar"), _OriginKey):
            return super().process_response(request, response)
        login_count = meta.get(_LOGIN_COUNT, self._login_count)
        if login_count != self._login_count or (login_count and "cached" in response.flags):
            return response  # its cookies would replace those of a later login
        self._debug_set_cookie(response)
        is_shared = self._shares_all_cookies(request)
        for header in response.headers.getlist("Set-Cookie"):
            cookie = ReceivedCookie(request.url, header)
            if is_shared or self._is_session_update(request, response, cookie):
                self._share_cookies(origin, [cookie])
            else:
                meta.setdefault(VISIT_COOKIES, []).append(cookie)
        return response

    def _shares_all_cookies(self, request: Request) -> bool:
        """Whether `request` is for a seed, or is one that the user's own code has made."""
        if (frontier_request := request.meta.get(FRONTIER_REQUEST)) is None:
            return _is_private_worker_page(request) and (
                request.url == request.meta[FETCH_CONTEXT].seed_url
            )
        if frontier_request.kind is not RequestKind.PAGE:
            return frontier_request.kind is RequestKind.EXTRA
        return (
            frontier_request.depth == 0
            or bool(request.cookies or request.body)
            or request.url not in (frontier_request.url, frontier_request.location)
            or not cast(FrontierSpider, self.crawler.spider).has_page_callback(request)
        )

    def _is_session_update(
        self, request: Request, response: Response, cookie: ReceivedCookie
    ) -> bool:
        """Whether `cookie` renews a shared one, as opposed to changing a preference."""
        if IS_LOGIN_REQUEST in request.meta:
            return False
        origin, (name, value) = request.meta["cookiejar"], _split_cookie(cookie.header)
        old_value = self._shared_values.get(origin, {}).get(name)
        if value == old_value or _PREFERENCE_NAME.search(name):
            return value == old_value
        is_redirect = b"Location" in response.headers
        if old_value is None:
            # The master follows redirects, and must not see the cookies of a private site.
            return is_redirect and _is_private_worker_page(request)
        if is_redirect and origin not in request.meta[FETCH_CONTEXT].credential_origins:
            return False  # a language link may store its choice inside the session cookie
        return bool(value) and (len(value) >= _MIN_TOKEN_LENGTH or bool(_SESSION_NAME.search(name)))

    def _load_credentials(self, origin: str) -> None:
        if origin not in self._login_counts:
            self._share_cookies(origin, self._list_user_cookies(origin))
            header = self._get_client().credentials.get_headers(f"{origin}/").get("Cookie", "")
            pairs = filter(None, header.encode().split(b";"))
            self._shared_values[origin] |= dict(map(_split_cookie, pairs))
        if self._login_counts.get(origin) != self._login_count:
            # Each applies by its own domain, so a login host may set one for the whole site.
            self._share_cookies(origin, self._login_cookies)
            self._login_counts[origin] = self._login_count

    def _get_client(self) -> ClientConfig:
        return cast(ClientConfig, self.crawler.settings[CLIENT_CONFIG])

    def _list_user_cookies(self, origin: str) -> list[ReceivedCookie]:
        client, url = self._get_client(), f"{origin}/"
        if client.extractor_pool is None:  # a master, whose requests pass through Redis
            return []
        cookies = client.credentials.get_cookies(url)
        return [ReceivedCookie(url, cookie.format_set_cookie().encode()) for cookie in cookies]

    def _share_cookies(self, origin: str, cookies: list[ReceivedCookie]) -> None:
        self._add_cookies(self.jars[origin], cookies)
        values = self._shared_values.setdefault(origin, {})
        values |= dict(_split_cookie(cookie.header) for cookie in cookies)

    def _share_visit(self, request: Request, context: FetchContext) -> None:
        """Give a rendered page and its subresources one list of cookies."""
        visits, meta = self._rendered_visits, request.meta
        if context.kind == "page":
            visits[request.url] = meta.setdefault(VISIT_COOKIES, [])
            if len(visits) > _MAX_RENDERED_VISITS:
                del visits[next(iter(visits))]
        elif meta.get(RENDERED_URL) in visits:
            meta[VISIT_COOKIES] = visits[meta[RENDERED_URL]]

    def _build_visit_jar(self, request: Request, origin: str) -> CookieJar:
        jar, received = CookieJar(), request.meta[VISIT_COOKIES]
        if IS_LOGIN_REQUEST in request.meta:
            is_trusted = origin in request.meta[FETCH_CONTEXT].credential_origins
            user_cookies = self._list_user_cookies(origin) if is_trusted else []
            self._add_cookies(jar, [*user_cookies, *received])
        else:
            for cookie in self.jars.get(origin, ()):
                jar.set_cookie(copy(cookie))
            self._add_cookies(jar, (c for c in received if urls.get_origin(c.url) == origin))
        return jar

    def _add_cookies(self, jar: CookieJar, cookies: Iterable[ReceivedCookie]) -> None:
        debug, self.debug = self.debug, False  # COOKIES_DEBUG has logged them on receipt
        for url, header in cookies:
            request = Request(url, meta={"verbatim_url": True})
            response = Response(url, headers={"Set-Cookie": header})
            self._call_with_jar(jar, super().process_response, request, response)
        self.debug = debug

    def _call_with_jar(
        self, jar: CookieJar, method: Callable[..., Any], request: Request, *arguments: Response
    ) -> None:
        """The parent's methods take their jar from `jars`, by the `cookiejar` meta value."""
        key, request.meta["cookiejar"] = request.meta.get("cookiejar"), jar
        self.jars[jar] = jar
        try:
            method(request, *arguments)
        finally:
            del self.jars[jar]
            request.meta["cookiejar"] = key


def _split_cookie(header: bytes) -> tuple[bytes, bytes]:
    name, _, value = header.partition(b";")[0].partition(b"=")
    return name.strip(), value.strip()


def _is_private_worker_page(request: Request) -> bool:
    meta = request.meta
    context: FetchContext = meta[FETCH_CONTEXT]
    is_private = meta["cookiejar"] in context.credential_origins
    return is_private and context.kind == "page" and FRONTIER_REQUEST not in meta
