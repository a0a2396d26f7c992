"""A link extractor that reuses the extractor process's parse."""

from typing import Any

from scrapy.http import TextResponse
from scrapy.link import Link
from scrapy.linkextractors import LinkExtractor

from crawler.fetch.responses import get_page
from crawler.fetch.types import LINK_FILTER


class PageLinkExtractor(LinkExtractor):
    """Extracts the followable links of any format, by the WHATWG URL rules."""

    def __init__(
        self, allow: Any = (), deny: Any = (), allow_domains: Any = (), deny_domains: Any = ()
    ) -> None:
        super().__init__(allow, deny, allow_domains, deny_domains)
        self._has_filters = bool(allow or deny or allow_domains or deny_domains)

    def matches(self, url: str) -> bool:
        return not self._has_filters or super().matches(url)

    def extract_links(self, response: TextResponse) -> list[Link]:
        if (page := get_page(response)) is None:
            return []
        urls = page.links[: page.followed_link_count]
        if self._has_filters:
            urls = list(filter(self.matches, urls))
        if response.request and (filter_links := response.request.meta.get(LINK_FILTER)):
            urls = filter_links(urls)
        if not urls:
            return []
        texts = dict(zip(page.links, page.anchor_texts.split("\n"), strict=False))
        return [Link(url, texts.get(url, "").partition("\t")[0]) for url in urls]
