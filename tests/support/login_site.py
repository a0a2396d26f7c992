"""A site behind a sign-in form, with a CSRF token and sessions that can lapse."""

import itertools
import threading
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl

from support.crawling import make_article
from support.site import StubResponse, make_page, make_redirect

USER, PASSWORD = "ann@example.org", "p&ss:wörd-secret"
DEFAULT_FORM = """<form method=post><input type=hidden name=csrf value={token}>
<input name=username><input type=password name=password><button>Log in</button></form>"""
DEFAULT_FIELDS = {"username": USER, "password": PASSWORD}


def get_cookies(request):
    return {name: m.value for name, m in SimpleCookie(request.headers.get("Cookie", "")).items()}


class LoginSite:
    def __init__(self, site, form=DEFAULT_FORM, expected_fields=DEFAULT_FIELDS, page_count=3):
        self.site, self.form, self.expected_fields = site, form, expected_fields
        self.paths = ["/", *(f"/p{number}" for number in range(1, page_count))]
        self.pages = {path: make_article(path) for path in self.paths}
        self.pages["/"] = make_article("/", *self.paths[1:])
        self.denial = make_redirect("/entrance?next=/")
        self.requests_per_session = self.max_logins = 10**6
        self.submissions = []
        self.arguments = ("--login", site.url("/entrance"), "--auth", f"{USER}:{PASSWORD}")
        self._remaining_requests = {}
        self._tokens, self._lock = itertools.count(), threading.Lock()
        site.pages["/entrance"] = site.pages["/submit"] = self._handle_login
        site.pages["/robots.txt"] = "User-agent: *\nDisallow: /entrance\nDisallow: /submit"
        site.pages |= dict.fromkeys(self.paths, self.handle_page)

    def make_form_page(self):
        token = f"t{next(self._tokens)}"
        html = make_page("Entrance") + self.form.format(token=token)
        return StubResponse(html, 200, {"Set-Cookie": f"csrftoken={token}; Path=/"})

    def _handle_login(self, request):
        if request.command == "GET":
            return self.make_form_page()
        fields = dict(parse_qsl(request.body.decode(), keep_blank_values=True))
        self.submissions.append(fields)
        expected = self.expected_fields | {"csrf": get_cookies(request).get("csrftoken")}
        if request.headers.get("Referer") != self.site.url("/entrance"):
            return StubResponse("", 403)
        if fields != expected or len(self.submissions) > self.max_logins:
            return self.make_form_page()
        session = f"session-secret-{len(self.submissions)}"
        self._remaining_requests[session] = self.requests_per_session
        return make_redirect("/no-such-profile", **{"Set-Cookie": f"sid={session}; Path=/"})

    def handle_page(self, request):
        session = get_cookies(request).get("sid")
        with self._lock:
            if not self._remaining_requests.get(session):
                return self.denial
            self._remaining_requests[session] -= 1
        return self.pages[request.path]
