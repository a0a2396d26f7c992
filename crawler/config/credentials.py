"""Credentials from the options and the seed URLs. They are never written to disk."""

import base64
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crawler.config.options import Options
from crawler.config.seeds import SeedInput
from index_store import urls
from index_store.errors import UsageError
from index_store.utils.input_files import read_text

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*+([^\x00-\x08\x0a-\x1f\x7f]*)", re.ASCII)
# Python's own cookie jar leaves a session cookie's expiry empty.
_EXPIRY = re.compile(r"(?:-?[0-9]++(?:\.[0-9]+)?)?")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Cookie(NamedTuple):
    domain: str
    includes_subdomains: bool
    path: str
    secure: bool
    name: str
    value: str

    def matches_host(self, url: str) -> bool:
        host = re.sub(r":\d+$", "", urls.get_authority(url))
        return host == self.domain or (
            self.includes_subdomains and host.endswith(f".{self.domain}")
        )

    def format_set_cookie(self) -> str:
        """Omits Domain, because each origin has its own jar."""
        return f"{self.name}={self.value}; Path={self.path}{'; Secure' * self.secure}"


@dataclass(frozen=True)
class Login:
    url: str
    user: str = field(repr=False)
    password: str = field(repr=False)
    fields: dict[str, str] = field(repr=False)


class Credentials:
    def __init__(self, options: Options, seeds: list[SeedInput]) -> None:
        self._headers = dict(map(_parse_header, options.get("header", [])))
        if ":" not in options.get("auth", ":"):
            raise UsageError("--auth has no password. Write it like: --auth user:password")
        self.login = _parse_login(options)
        if "auth" in options and not self.login:
            self._headers |= _make_basic_auth_header(options["auth"])
        self._cookies = _read_cookie_file(options["cookies"]) if "cookies" in options else []
        seed_urls = [seed.url for seed in seeds if seed.url.startswith("http")]
        if self._cookies and seed_urls and not any(map(self._has_cookies, seed_urls)):
            raise UsageError(
                f"{options['cookies']} contains no valid cookie for "
                f"{urls.get_authority(seed_urls[0])}. Log in on that host, and export again."
            )
        self._basic_auth_by_origin = {
            origin: _make_basic_auth_header(seed.userinfo)
            for seed in seeds
            if seed.userinfo
            for origin in get_trusted_origins(seed.url)
        }

    def _has_cookies(self, url: str) -> bool:
        return bool(self.get_cookies(url))

    @property
    def is_empty(self) -> bool:
        return not (self.login or self._headers or self._cookies or self._basic_auth_by_origin)

    def has_credentials(self, url: str) -> bool:
        has_auth_headers = self._headers or urls.get_origin(url) in self._basic_auth_by_origin
        return bool(self.login or has_auth_headers) or self._has_cookies(url)

    def get_headers(self, url: str) -> dict[str, str]:
        return self._headers | self._basic_auth_by_origin.get(urls.get_origin(url), {})

    def get_cookies(self, url: str) -> list[Cookie]:
        """The cookies for the host of `url`, whatever their paths."""
        return [cookie for cookie in self._cookies if cookie.matches_host(url)]


def get_trusted_origins(seed: str) -> set[str]:
    """Return the origins that may receive a seed's credentials: its own, and the https one."""
    origin = urls.get_origin(seed)
    return {origin, origin.replace("http:", "https:", 1)}


def _parse_login(options: Options) -> Login | None:
    if "login" not in options:
        if "login_field" in options:
            raise UsageError("--login-field needs the page with its form. Add: --login URL")
        return None
    if "auth" not in options:
        raise UsageError("--login needs a user and a password. Add: --auth user:password")
    url = options["login"]
    if url.startswith(("/", ".")) or not (url := urls.parse_user_url(url)).startswith("http"):
        raise UsageError("--login is not a whole URL. Write it like: https://example.org/login")
    pairs = [pair.partition("=") for pair in options.get("login_field", [])]
    if not all(name and equals for name, equals, _ in pairs):
        raise UsageError("A --login-field has no value. Write it like: --login-field domain=staff")
    user, _, password = options["auth"].partition(":")
    return Login(url, user, password, {name: value for name, _, value in pairs})


def _parse_header(raw_header: str) -> tuple[str, str]:
    if not (match := _HEADER.fullmatch(raw_header)):
        raise UsageError("A --header is malformed. Write it like: --header 'Name: value'")
    return match[1].title(), match[2]


def _make_basic_auth_header(userinfo: str) -> dict[str, str]:
    token = base64.b64encode((userinfo if ":" in userinfo else f"{userinfo}:").encode()).decode()
    return {"Authorization": f"Basic {token}"}


def _read_cookie_file(path: Path) -> list[Cookie]:
    # http.cookiejar rejects a file with no header line, and includes cookies in its errors.
    cookies = []
    for line_number, line in enumerate(read_text(path, "the cookie file").split("\n"), 1):
        line = line.strip().removeprefix("#HttpOnly_")
        if not line or line.startswith("#"):
            continue
        # Tabs turn into spaces when the text is pasted from a terminal.
        separator = "\t" if line.count("\t") >= 5 else None
        fields = [field.strip() for field in line.split(separator, maxsplit=6)]
        if len(fields) < 6 or not _EXPIRY.fullmatch(fields[4]) or _CONTROL_CHARACTER.search(line):
            raise UsageError(
                f"{path}, line {line_number}, is not a cookie. "
                "Export a cookies.txt in Netscape format."
            )
        domain, subdomains, cookie_path, secure, expires, name, value = [*fields, ""][:7]
        if not 0 < float(expires or 0) < time.time():
            includes_subdomains, https_only = subdomains.upper() == "TRUE", secure.upper() == "TRUE"
            host = re.sub(r"^\.|:\d+$", "", domain.lower())
            cookies.append(Cookie(host, includes_subdomains, cookie_path, https_only, name, value))
    if not cookies:
        raise UsageError(f"{path} contains no unexpired cookie. Log in, and export again.")
    return cookies
