"""Which URLs belong to a crawl."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

lazy from tldextract import TLDExtract

from crawler.config.crawl_plan import SeedGroup
from crawler.config.seeds import file_url_to_path
from crawler.frontier.action_urls import check_state_change
from crawler.frontier.static_files import StaticFiles
from crawler.frontier.url_patterns import has_repeated_segments
from crawler.limits import MAX_REDIRECTS, MAX_URL_LENGTH
from index_store import urls
from index_store.catalog.outcomes import REMOVED, Outcome, Reason, ReasonCode

_LOGOUT_URL = re.compile(r"(?:\b|_|(?<=[a-z])(?=[LS]))(?i:(?:log|sign)[-_]?(?:out|off))(?![a-z])")
_FILE_NAME = re.compile(r"\.[a-zA-Z]\w*$")
_LOGIN_URL = re.compile(
    r"//(?:login|sso|signin|accounts|auth)\.|/(?:(?:wp-|user_?)?log[-_]?[io]n|sign[-_]?in|sso|saml2?"
    r"|oauth2?|authorize|openid-connect|adfs)(?:\.\w+)?/?(?:\?|$)",
    re.IGNORECASE,
)
_EXCLUDED = Reason(Outcome.OUT_OF_SCOPE, ReasonCode.EXCLUDED, "it matches --exclude")
_REPEATED = Reason(Outcome.TRAP, ReasonCode.TRAP, "its path or its parameters repeat themselves")


class UrlPolicy(NamedTuple):
    """What Scrapy's settings and components add to a seed's options."""

    max_url_length: int = MAX_URL_LENGTH
    """0 is no limit."""
    max_redirects: int = MAX_REDIRECTS
    has_spider_filter: bool = False
    """Whether the user's rules or spider middlewares may drop links."""


def is_login_url(url: str) -> bool:
    return bool(_LOGIN_URL.search(url))


class Scope:
    def __init__(self, group: SeedGroup, removals: list[str], policy: UrlPolicy) -> None:
        options = group.options
        self._max_url_length, self.max_redirects, self.has_spider_filter = policy
        self._is_directory = group.seeds[0].is_directory
        self.avoids_traps = not options.follow_traps and not self._is_directory
        self._kind = "path" if self._is_directory else options.scope
        self._excluded_prefixes = group.excluded_prefixes
        self._own_files, *self._sibling_files = [
            StaticFiles(file_url_to_path(source).resolve(), group.seeds[0].url)
            if source.startswith("file:")
            else None
            for source in (group.seeds[0].source, *group.sibling_sources)
        ]
        self._is_included = urls.compile_globs(options.include) if options.include else None
        self._is_excluded = urls.compile_globs(options.exclude)
        self._is_removed = urls.compile_globs(removals)
        self._has_credentials = options.needs_credentials
        self._path_prefixes_by_site: dict[str, set[str]] = {}
        for seed in group.seeds:
            self.add_seed(seed.url)

    def add_seed(self, url: str, links: Iterable[str] | None = None) -> None:
        """`links` tell whether /docs is a directory or a page in /."""
        path = urls.get_path_and_query(url).partition("?")[0].partition("#")[0]
        directory, _, name = path.rpartition("/")
        child_prefix = f"{urls.get_origin(url)}{path}/"
        is_directory = name and not _FILE_NAME.search(name)
        if is_directory and (links is None or any(link.startswith(child_prefix) for link in links)):
            directory = path
        prefix = f"{directory}/" if self._kind == "path" else "/"
        self._path_prefixes_by_site.setdefault(self._get_site(url), set()).add(prefix)

    def _get_site(self, url: str) -> str:
        authority = urls.get_authority(url)
        return _get_registered_domain(authority) if self._kind == "domain" else authority

    def contains_host(self, url: str) -> bool:
        return self._kind == "web" or self._get_site(url) in self._path_prefixes_by_site

    def is_foreign(self, url: str) -> bool:
        """Whether this directory lacks `url`, and a seed with the same base URL may have it."""
        if not self._own_files or not self._sibling_files or self._own_files.find_file_for_url(url):
            return False
        return any(files is None or files.find_file_for_url(url) for files in self._sibling_files)

    def check_exclusions(self, url: str) -> Reason | None:
        """Why the user wants `url` out of the index, if so."""
        return REMOVED if self._is_removed(url) else _EXCLUDED if self._is_excluded(url) else None

    def check_url(self, url: str) -> Reason | None:
        """Why a link to `url` is not followed, if so."""
        if self._kind != "web":
            prefixes = self._path_prefixes_by_site.get(self._get_site(url))
            if prefixes is None or not _has_path_prefix(url, prefixes):
                return _make_scope_reason(self._format_scope_message(prefixes is not None))
        if url.startswith(self._excluded_prefixes) or self.is_foreign(url):
            return _make_scope_reason("it is in another seed's part of the site")
        if reason := self.check_exclusions(url):
            return reason
        if self._is_included and not self._is_included(url):
            return _make_scope_reason("it matches no --include")
        if 0 < self._max_url_length < len(url):
            message = f"the URL is longer than {self._max_url_length:,} characters"
            return Reason(Outcome.TOO_LARGE, ReasonCode.SIZE_LIMIT, message)
        if self._has_credentials and _LOGOUT_URL.search(urls.get_path_and_query(url)):
            return _make_scope_reason("it looks like a log-out link; if not, give it as a seed")
        if not self._is_directory and (reason := check_state_change(url)):
            return reason
        return _REPEATED if self.avoids_traps and has_repeated_segments(url) else None

    def _format_scope_message(self, is_on_site: bool) -> str:
        if self._is_directory:
            return "it is outside the directory"
        if is_on_site:
            return "it is outside the seed's path; --scope host would include it"
        if self._kind == "domain":
            return "it is on another domain; --scope web would include it"
        return "it is on another host; --scope domain or --scope web would include it"


def _make_scope_reason(message: str) -> Reason:
    return Reason(Outcome.OUT_OF_SCOPE, ReasonCode.SCOPE, message)


def _has_path_prefix(url: str, prefixes: set[str]) -> bool:
    """Looks up each ancestor directory, so the time does not grow with the number of seeds."""
    if "/" in prefixes:
        return True
    path, end = urls.get_path_and_query(url), 0
    while (end := path.find("/", end + 1)) > 0:
        if path[: end + 1] in prefixes:
            return True
    return False


@cache
def _load_suffix_list() -> TLDExtract:
    # Only the bundled list: downloading a newer one would contact a third party.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@cache
def _get_registered_domain(authority: str) -> str:
    parts = _load_suffix_list()(authority)
    if parts.suffix:
        return f"{parts.domain}.{parts.suffix}"
    # An IP address, or a name under an intranet's own suffix such as .internal.
    return f"{parts.subdomain.rpartition('.')[2]}.{parts.domain}".lstrip(".")
