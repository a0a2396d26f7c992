"""One attempt to sign in: load the form, submit it, and judge the answer."""

import re

from msgspec.structs import replace
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.config.credentials import Login, get_trusted_origins
from crawler.extract.page import ExtractionOptions
from crawler.fetch.errors import classify_exception
from crawler.fetch.responses import classify_response
from crawler.fetch.slots import select_host_slot
from crawler.fetch.types import FETCH_CONTEXT, FetchContext
from crawler.frontier.request import VISIT_COOKIES, ReceivedCookie
from crawler.limits import MAX_REDIRECTS
from crawler.middlewares.cookies import IS_LOGIN_REQUEST
from crawler.middlewares.login_form import LoginForm, asks_for_second_factor, find_login_form
from index_store import urls
from index_store.errors import SitesiftError

_USE_COOKIES = "sign in with a browser, and give its cookies.txt as --cookies instead of --login."
_CHECK_PASSWORD = (
    "Check --auth and --login-field. If the form needs scripts, a captcha or a second factor, "
    f"{_USE_COOKIES}"
)
_REJECTION = re.compile(rb"(?i)invalid|incorrect|wrong|failed|denied|try again")
_REJECTED_CREDENTIALS = re.compile(
    rb"(?i)(?:invalid|incorrect|wrong) (?:\w+ ){0,3}(?:password|credentials)|login failed"
)
_ERROR_PARAMETER = re.compile(r"[?&](?:login_?)?(?:err(?:or)?|fail(?:ed|ure)?)(?:=(?!0|false)|&|$)")
_MARKUP = re.compile(rb"(?is)<(script|style)\b.*?(?:</\1|\Z)|<[^<>]*>")
_MAX_REJECTION_BYTES = 2**16


class LoginError(SitesiftError):
    def __init__(self, login: Login, cause: str, advice: str = _CHECK_PASSWORD) -> None:
        super().__init__(f"Can't sign in at {urls.redact_url(login.url)}: {cause}. {advice}")


class LoginFlow:
    def __init__(self, crawler: Crawler, login: Login, trigger: Request) -> None:
        """`trigger` is the request that needs the session."""
        self._crawler, self._login = crawler, login
        self._trusted_origins = get_trusted_origins(login.url)
        self._user_agent = trigger.headers.get("User-Agent")
        self._context: FetchContext = replace(
            trigger.meta[FETCH_CONTEXT],
            seed_url=login.url,
            kind="resource",
            extraction_options=ExtractionOptions(),
        )
        self._cookies: list[ReceivedCookie] = []

    async def sign_in(self) -> list[ReceivedCookie]:
        """Submit the password once. Returns the session's cookies, or raises LoginError."""
        login = self._login
        page = await self._follow_redirects(Request(login.url))
        form = find_login_form(page)
        if form is None and page.status >= 400:
            raise LoginError(login, f"the server answered {page.status}", "Check --login.")
        if form is None or (request := form.build_request(login)) is None:
            raise LoginError(
                login,
                "that page has no form that posts a password without scripts",
                f"Check --login, or {_USE_COOKIES}",
            )
        self._check_origin(page.url)
        cookie_count = len(self._cookies)
        answer = await self._follow_redirects(request)
        self._check_answer(form, answer, has_new_cookies=len(self._cookies) > cookie_count)
        return self._cookies

    def _check_answer(self, form: LoginForm, answer: Response, *, has_new_cookies: bool) -> None:
        next_form = find_login_form(answer)
        if next_form and next_form.field_names == form.field_names:
            raise LoginError(self._login, "the site rejected the user or the password")
        if asks_for_second_factor(answer):
            advice = f"For such a site, {_USE_COOKIES}"
            raise LoginError(self._login, "the site asks for a second factor", advice)
        # After a redirect, an error may be about the landing page alone.
        is_direct = answer.request is not None and answer.request.method == "POST"
        if answer.status == 401 or (is_direct and answer.status >= 400):
            raise LoginError(self._login, f"the server answered {answer.status} to the form")
        # A rejection may start an anonymous session too, so its text must then name the cause.
        text = _get_visible_text(answer)
        if (
            _ERROR_PARAMETER.search(answer.url)
            or (not has_new_cookies and _REJECTION.search(text))
            or (is_direct and _REJECTED_CREDENTIALS.search(text))
        ):
            raise LoginError(self._login, "the site rejected the user or the password")

    def _check_origin(self, url: str) -> None:
        if (origin := urls.get_origin(url)) not in self._trusted_origins:
            raise LoginError(
                self._login,
                f"it would send the password to another origin, {origin}",
                f"If you trust that one, give its sign-in page as --login. Or {_USE_COOKIES}",
            )

    async def _follow_redirects(self, request: Request) -> Response:
        for _ in range(MAX_REDIRECTS):
            response = await self._download(request)
            location = classify_response(request, response).location
            if not location or not (url := urls.resolve_url(location, request.url)):
                return response
            request = request.replace(url=url) if response.status in (307, 308) else Request(url)
        raise LoginError(self._login, "it redirects in a loop", f"Check --login, or {_USE_COOKIES}")

    async def _download(self, request: Request) -> Response:
        if has_password := request.method == "POST":
            self._check_origin(request.url)
        if self._user_agent:
            request.headers["User-Agent"] = self._user_agent
        meta = {
            **dict.fromkeys(("dont_redirect", "dont_cache", "dont_obey_robotstxt"), True),
            "dont_retry": has_password,
            "allow_offsite": True,
            "download_slot": select_host_slot(self._crawler, request.url),
            FETCH_CONTEXT: self._context,
            IS_LOGIN_REQUEST: True,
            VISIT_COOKIES: self._cookies,
        }
        try:
            return await self._crawler.engine.download_async(request.replace(meta=meta))
        except Exception as error:
            reason = classify_exception(error).reason
            assert reason
            raise LoginError(self._login, reason.message, "Check --login.") from None


def _get_visible_text(response: Response) -> bytes:
    return _MARKUP.sub(b" ", response.body[:_MAX_REJECTION_BYTES])
