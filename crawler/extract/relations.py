"""The URLs that a page names outside of its anchors: in <link>, <embed>, a refresh or a header."""

import re
from collections.abc import Iterator, Mapping

from crawler.extract.html_links import extract_links, is_media_file
from crawler.extract.llms_txt import MARKDOWN_HINT, list_html_urls
from crawler.extract.page import Page, RawContent
from index_store import urls

_FOLLOWED_RELATIONS = frozenset({"next", "prev", "previous"})
_FEED_TYPE = re.compile("rss|atom|json", re.IGNORECASE)
_LINK_VALUE = re.compile(r'<([^<>]*+)>((?:[^",<]|"(?:[^"\\]|\\.)*+")*+)')
_LINK_PARAMETER = re.compile(r';\s*+([\w*-]++)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"|([^\s;]*+))')
# The HTML standard's "shared declarative refresh steps".
_REFRESH = re.compile(
    r"""\s*+(?=[\d.])(?P<seconds>\d*+)[\d.]*+(?=[;,\s])\s*+[;,]?+\s*+(?:url\s*+=\s*+)?+
    (?:"(?P<double>[^"]*)|'(?P<single>[^']*)|(?P<bare>.*))""",
    re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE,
)

type Attributes = Mapping[str, str | None]


class Relations:
    """Collects references, starting with those in the response's headers."""

    def __init__(self, source: RawContent) -> None:
        self.references: list[str] = []
        """Those to follow as links."""
        self._source = source
        self._canonical: str | None = None
        self._default_language: str | None = None
        self._redirect: str | None = None
        # A header's reference is relative to the response's URL, whatever <base> says.
        for reference, parameters in _parse_link_header(source.link_header):
            self.add_link(parameters | {"href": urls.resolve_url(reference, source.url)})
        if source.refresh_header:
            self.add_refresh(source.refresh_header, source.url)

    def add_link(self, attributes: Attributes) -> None:
        if not (reference := attributes.get("href")):
            return
        relations = (attributes.get("rel") or "").lower().split()
        language = attributes.get("hreflang") if "alternate" in relations else None
        is_translation = language and not _FEED_TYPE.search(attributes.get("type") or "")
        if "canonical" in relations:
            self._canonical = self._canonical or reference
        if language and is_translation and language.strip().lower() == "x-default":
            self._default_language = self._default_language or reference
        is_followed = is_translation or not _FOLLOWED_RELATIONS.isdisjoint(relations)
        if "alternate" in relations and "markdown" in (attributes.get("type") or "").lower():
            # A twin whose URL is not named after its page is only recognized through this link.
            twin_url = urls.normalize_url(reference, self._source.url) or ""
            is_named_after_page = self._source.url in (twin_url, *list_html_urls(twin_url))
            is_followed = not is_named_after_page and bool(MARKDOWN_HINT.search(twin_url))
        if is_followed and "nofollow" not in relations:
            self.references.append(reference)

    def add_embedded(self, reference: str | None, declared_type: str | None) -> None:
        if reference and not is_media_file(reference, declared_type):
            self.references.append(reference)

    def add_refresh(self, content: str, base: str | None = None) -> None:
        """A delay of less than 2 seconds makes a redirect, and a longer one a link."""
        match = _REFRESH.match(content)
        reference = match and (match["double"] or match["single"] or match["bare"])
        if reference and base:
            reference = urls.resolve_url(reference, base)
        if match and reference:
            if match["seconds"].lstrip("0") in ("", "1"):
                self._redirect = self._redirect or reference
            else:
                self.references.append(reference)

    def set_targets(self, page: Page, base: str, encoding: str = "utf-8") -> None:
        """Set the canonical URL and the redirect target of `page`."""
        url, routes = self._source.url, self._source.options.render is not None
        canonical, default_language, redirect = [
            urls.normalize_url(urls.encode_query(reference, encoding), base, routes=routes)
            if reference
            else None
            for reference in (self._canonical, self._default_language, self._redirect)
        ]
        # A canonical is trusted only for nearly the same text, which is an untranslated copy.
        is_copy = canonical in (None, url) and default_language not in (None, url)
        page.canonical = default_language if is_copy else canonical
        page.redirect = redirect if redirect != url else None


def apply_header_relations(page: Page, source: RawContent) -> None:
    """For a format that has no links of its own."""
    relations = Relations(source)
    extract_links([], relations.references, page, source, source.url)
    relations.set_targets(page, source.url)


def _parse_link_header(header: str) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Yield the reference and the parameters of each RFC 8288 link about the response itself."""
    for reference, text in _LINK_VALUE.findall(header):
        pairs = reversed(_LINK_PARAMETER.findall(text))  # a parameter's first occurrence counts
        parameters = {name.lower(): quoted or bare for name, quoted, bare in pairs}
        if not parameters.get("anchor"):
            yield reference, parameters
