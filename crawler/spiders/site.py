"""The CrawlSpider. Its rules choose the links to follow, and `parse_page` yields the items."""

import html
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.link import Link
from scrapy.settings import BaseSettings
from scrapy.spiders import CrawlSpider, Rule
from twisted.python.failure import Failure

from crawler.config import settings_validation, site_settings
from crawler.config.components import find_user_components, list_components
from crawler.config.options import (
    OPTIONS,
    Options,
    merge_config_file,
    parse_scrapy_settings,
    validate_options,
)
from crawler.extensions.session import SESSION_CONFIG, SessionConfig, get_session
from crawler.extract.llms_txt import is_llms_txt, read_llms_txt
from crawler.extract.page import Page, RawContent
from crawler.extract.sitemap import read_sitemap
from crawler.fetch.responses import get_page, has_content
from crawler.fetch.types import CHILD_SITEMAPS, FRONTIER_REQUEST, LASTMODS, PAGE
from crawler.frontier.request import FrontierRequest, RequestKind
from crawler.items import PageItem
from crawler.linkextractors import PageLinkExtractor
from crawler.pipelines.whoosh import WhooshPipeline
from crawler.scheduler import get_scheduler
from index_store.document import Document
from index_store.errors import UsageError

_RULE_META_KEYS = {"rule", "rule_name", "link_text", "verbatim_url", "depth"}


class SiteSpider(CrawlSpider):
    name = "site"
    rules: Sequence[Rule] = (Rule(PageLinkExtractor(), callback="parse_page", follow=True),)

    @classmethod
    def parse_arguments(cls, arguments: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
        """Split `-a` arguments into the crawl's options and a subclass's own arguments."""
        own = {
            name: value
            for name, value in arguments.items()
            if cls is not SiteSpider and name.replace("-", "_") not in OPTIONS
        }
        options = {name: value for name, value in arguments.items() if name not in own}
        return merge_config_file(validate_options(options, " in -a")), own

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        site_settings.apply_project_defaults(settings)

    @classmethod
    def from_crawler(
        cls, crawler: Crawler, *args: Any, crawl_options: Options | None = None, **kwargs: Any
    ) -> Self:
        options, kwargs = (crawl_options, kwargs) if crawl_options else cls.parse_arguments(kwargs)
        spider = super().from_crawler(crawler, *args, **kwargs)
        if spider.start_urls and "seed" not in options and "seeds" not in options:
            options = options | {"seed": list(spider.start_urls)}
        # `scrapy shell` has frozen the settings, and `scrapy fetch` and `parse` replace start().
        # These, and a subclass with its own start() and no seed, run without a frontier.
        has_seeds = "seed" in options or "seeds" in options
        is_debugging = crawler.settings.frozen or cls.start.__module__.startswith("scrapy.")
        if not is_debugging and (has_seeds or cls.start is SiteSpider.start):
            spider._enable_frontier(options, kwargs)
        return spider

    def _enable_frontier(self, options: Options, own_arguments: Mapping[str, Any]) -> None:
        settings = self.settings
        settings.setdict(parse_scrapy_settings(options), priority="spider")
        site_settings.apply_project_defaults(settings)
        settings_validation.check_setting_values(settings)
        pipelines = list_components(settings, "ITEM_PIPELINES")
        if not any(issubclass(pipeline, WhooshPipeline) for pipeline in pipelines):
            raise UsageError("ITEM_PIPELINES turns WhooshPipeline off, and a crawl needs it.")
        user_components = find_user_components(self, own_arguments, settings)
        if not user_components.fingerprint:
            settings_validation.check_setting_names(settings, options)
        site_settings.add_frontier_components(settings, user_components, "redis" in options)
        settings_validation.check_frontier_settings(settings, options)
        settings.set(SESSION_CONFIG, SessionConfig(options, user_components))

    async def start(self) -> AsyncIterator[Any]:
        if session := get_session(self.crawler):
            for seed in session.seeds:
                yield self.build_request(FrontierRequest(seed.url, seed, 0))
            get_scheduler(self.crawler).start_traversal()

    # Callbacks

    def parse_page(self, response: Response, **kwargs: Any) -> Iterator[Any]:
        """Yields the page's item, unless the page is noindex or can't be read."""
        page = get_page(response)
        if page and not page.noindex:
            url = response.url
            frontier_request = response.meta.get(FRONTIER_REQUEST) if response.request else None
            is_page = frontier_request and frontier_request.kind is RequestKind.PAGE
            if frontier_request and is_page and "redirect_urls" not in response.meta:
                url = frontier_request.url  # the request's own may hold a session id or an API key
            yield PageItem.from_document(url, page.document)

    def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        return self.parse_with_rules(response, self.parse_start_url, kwargs)

    def parse_start_url(self, response: Response, **kwargs: Any) -> Any:
        return self.parse_page(response, **kwargs)

    def parse_sitemap(self, response: Response) -> Iterator[Request]:
        """A sitemap's URLs pass through the rules like the links of a page."""
        if response.request and has_content(response.request, response):
            page_urls, response.meta[CHILD_SITEMAPS] = self._read_listed_urls(response)
            page_urls = list(dict.fromkeys(page_urls))
            response.meta[PAGE] = Page(
                Document(content_type="text/xml"), page_urls, "", len(page_urls)
            )
            yield from self._requests_to_follow(response)

    def _read_listed_urls(self, response: Response) -> tuple[list[str], list[str]]:
        """The page URLs and the child URLs of a sitemap or an llms.txt."""
        if any(map(is_llms_txt, [response.url, *response.meta.get("redirect_urls", ())])):
            content_type = (response.headers.get("Content-Type") or b"").decode("latin-1")
            return read_llms_txt(RawContent(response.url, content_type, response.body))
        session = get_session(self.crawler)
        log_message = session.log_message if session else self.logger.warning
        lastmods = response.meta[LASTMODS] = []
        return read_sitemap(
            response.body,
            response.url,
            lambda cause: log_message(f"Read only part of the sitemap {response.url}: {cause}."),
            lambda url, lastmod: lastmods.append((url, lastmod)),
        )

    def _ignore(self, result: Response | Failure) -> None:
        """The callback and errback of a probe, whose result only the frontier reads."""

    def _handle_error(self, failure: Failure) -> Any:
        """The frontier records download errors itself, so only a rule's errback needs them."""
        request: Request = failure.request  # type: ignore[attr-defined]
        if get_session(self.crawler):
            get_scheduler(self.crawler).tracker.record_exception(request, failure.value)
        return self._errback(failure) if "rule" in request.meta else None

    # Building requests

    def _requests_to_follow(self, response: Response) -> Iterator[Request]:
        if (page := get_page(response)) is None:
            return
        if not isinstance(response, HtmlResponse) or "html" not in page.document.content_type:
            # CrawlSpider follows only HTML, but sitemaps and Markdown have links too.
            anchors = "".join(f'<a href="{html.escape(url)}"></a>' for url in page.links)
            response = HtmlResponse(
                response.url, body=anchors, encoding="utf-8", request=response.request
            )
        depth = response.meta.get("depth", 0) + 1 if response.request else 1
        for request in filter(None, super()._requests_to_follow(response)):
            request.meta["depth"] = depth  # for the middlewares that precede the depth middleware
            yield request

    def _build_request(self, rule_index: int, link: Link) -> Request:
        # Without verbatim_url, Request would re-encode the URL, and some would name other pages.
        meta = {
            "rule": rule_index,
            "rule_name": self.rules[rule_index].name,
            "link_text": link.text,
            "verbatim_url": True,
        }
        return Request(link.url, self._callback, errback=self._handle_error, meta=meta)

    def build_request(self, frontier_request: FrontierRequest) -> Request:
        url = frontier_request.location or frontier_request.url
        if frontier_request.kind is RequestKind.PROBE:
            meta = {"verbatim_url": True, "dont_cache": True}
            return Request(url, self._ignore, errback=self._ignore, meta=meta, dont_filter=True)
        is_page = frontier_request.kind is RequestKind.PAGE
        rule_index = self._find_rule(frontier_request.url) if is_page else None
        if frontier_request.depth and rule_index is not None:
            return self._build_request(rule_index, Link(url))
        return Request(
            url,
            self.parse if is_page else self.parse_sitemap,
            errback=self._handle_error,
            meta={"verbatim_url": True},
            dont_filter=not is_page,
        )

    def is_rebuildable(self, request: Request) -> bool:
        return (
            request.callback == self._callback
            and not (request.headers or request.cookies or request.cb_kwargs)
            and request.meta.keys() <= _RULE_META_KEYS
            and request.meta.get("rule") == self._find_rule(request.url)
        )

    def has_page_callback(self, request: Request) -> bool:
        return request.callback in (None, self._callback, self.parse, self.parse_page)

    def _find_rule(self, url: str) -> int | None:
        matches = (getattr(rule.link_extractor, "matches", bool)(url) for rule in self.rules)
        return next((index for index, is_match in enumerate(matches) if is_match), None)
