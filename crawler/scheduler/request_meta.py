"""Sets the `meta` and headers that a frontier request needs for its download."""

from typing import Literal

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES

from crawler.config.credentials import get_trusted_origins
from crawler.extensions.session import CrawlSession
from crawler.fetch.slots import make_undelayed_slot_meta, select_host_slot
from crawler.fetch.types import FETCH_CONTEXT, FRONTIER_REQUEST, LINK_FILTER, PAGE, FetchContext
from crawler.frontier.host_queues import DIRECTORY_CONCURRENCY
from crawler.frontier.request import VISIT_COOKIES, FrontierRequest, RequestKind
from index_store import urls

_DOWNLOAD_META_PREFIXES = ("sitesift_", "download_", "redirect_", "retry_times")
_PROXY_META_KEYS = ("proxy", "_auth_proxy", "_scheme_proxy")
_AUTH_META_KEYS = ("http_user", "http_pass")


def build_redirect_request(source: Request, url: str) -> Request:
    """It inherits the callback and `meta`; headers and credentials only on the same origin."""
    is_same_origin = urls.get_origin(url) == urls.get_origin(source.url)
    has_own_proxy = "_scheme_proxy" not in source.meta
    dropped_keys = (
        *_DOWNLOAD_META_PREFIXES,
        *(() if has_own_proxy else _PROXY_META_KEYS),
        *(() if is_same_origin else _AUTH_META_KEYS),
    )
    meta = {key: value for key, value in source.meta.items() if not key.startswith(dropped_keys)}
    headers = {
        name: values
        for name, values in source.headers.items()
        if (has_own_proxy if name == b"Proxy-Authorization" else is_same_origin)
        and not name.startswith((b"If-", b"Cookie"))
    }
    return source.replace(url=url, meta=meta | {"verbatim_url": True}, headers=headers, cookies={})


class RequestPreparer:
    def __init__(self, crawler: Crawler, session: CrawlSession) -> None:
        settings, seeds = crawler.settings, session.seeds
        self._crawler, self._is_master = crawler, session.is_master
        self._needs_body = session.user_components.reads_responses
        # The HTTP cache would store a 304 as the page.
        self._sends_validators = not settings.getbool("HTTPCACHE_ENABLED")
        has_own_agent = (settings.getpriority("USER_AGENT") or 0) > SETTINGS_PRIORITIES["project"]
        self._user_agent = None if has_own_agent else settings["USER_AGENT"]
        self._credential_origins = frozenset(
            origin
            for seed in seeds
            if seed.options.needs_credentials
            for origin in get_trusted_origins(seed.url)
        )
        self._seeds_by_origin = {urls.get_origin(seed.url): seed for seed in seeds}
        self._contexts: dict[tuple[int, int, str, bool], FetchContext] = {}

    def prepare_request(self, request: Request, frontier_request: FrontierRequest) -> None:
        meta, seed, kind = request.meta, frontier_request.seed, frontier_request.kind
        meta.pop(PAGE, None)
        meta.pop(LINK_FILTER, None)
        meta[FRONTIER_REQUEST], meta["depth"] = frontier_request, frontier_request.depth
        meta[FETCH_CONTEXT] = self._get_context(frontier_request)
        if frontier_request.cookies:
            meta.setdefault(VISIT_COOKIES, list(frontier_request.cookies))
        if kind in (RequestKind.PAGE, RequestKind.PROBE):
            meta.setdefault("dont_redirect", True)
        if kind is RequestKind.LISTING or (seed.is_directory and kind is not RequestKind.EXTRA):
            meta |= make_undelayed_slot_meta(self._crawler, "directory", DIRECTORY_CONCURRENCY)
            meta |= {"download_handler": "directory", "dont_cache": True}
        else:
            meta.setdefault("download_slot", select_host_slot(self._crawler, frontier_request.url))
            if self._is_master:
                meta["download_handler"] = "cluster"
            if seed.options.ignore_robots:
                meta["dont_obey_robotstxt"] = True
        if seed.options.contact and self._user_agent:
            request.headers.setdefault(
                "User-Agent", f"{self._user_agent} (+{seed.options.contact})"
            )
        if self._sends_validators or seed.is_directory:
            if frontier_request.etag:
                request.headers["If-None-Match"] = frontier_request.etag
            if frontier_request.if_modified_since:
                request.headers["If-Modified-Since"] = frontier_request.if_modified_since

    def _get_context(self, request: FrontierRequest) -> FetchContext:
        seed = host_seed = request.seed
        if len(self._seeds_by_origin) > 1 and not seed.is_directory:
            # A private seed's pages stay reachable if a public seed links to them first.
            host_seed = self._seeds_by_origin.get(urls.get_origin(request.url), seed)
        is_list = request.kind in (RequestKind.SITEMAP, RequestKind.LISTING)
        kind: Literal["page", "sitemap"] = "sitemap" if is_list else "page"
        is_seed = request.depth == 0 and request.kind is RequestKind.PAGE
        key = seed.id, host_seed.id, kind, is_seed
        if key not in self._contexts:
            self._contexts[key] = FetchContext(
                host_seed.url,
                kind,
                seed.options.extraction_options,
                self._credential_origins,
                seed.options.ca_bundle or host_seed.options.ca_bundle,
                self._needs_body,
                is_seed=is_seed,
            )
        return self._contexts[key]
