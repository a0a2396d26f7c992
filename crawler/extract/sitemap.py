"""Sitemaps: XML, an index of sitemaps, an RSS or Atom feed, or plain text, each optionally gzipped.

The XML is scanned, not parsed. Sitemaps made from templates are often ill-formed, and after its
first error libxml2 drops every `&amp;`, which corrupts the later URLs.
"""

import gzip
import html
import re
import zlib
from collections.abc import Callable
from datetime import UTC, datetime, time
from html.entities import html5
from io import BytesIO
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from crawler.extract.dates import MIN_YEAR
from crawler.limits import LARGE_FORMAT_FACTOR, MAX_PAGE_BYTES
from index_store import urls

_MAX_BYTES = MAX_PAGE_BYTES * LARGE_FORMAT_FACTOR
# An unclosed construct extends to the end of the input, so that no text is scanned twice.
_COMMENT = r"<!--.*?(?:-->|\Z)"
_CDATA = r"<!\[CDATA\[(?P<literal>.*?)(?:\]\]>|\Z)"
_MARKUP = re.compile(
    rf"{_COMMENT}|{_CDATA}"
    r"|<(?P<closes>/?)(?P<prefix>[\w.-]++:)?"
    r"(?P<name>url|sitemap|item|entry|loc|lastmod|link|image|source)(?P<attributes>[\s/][^<>]*+)?>",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s([\w:]++)\s*+=\s*+(["'])(.*?)\2""", re.DOTALL)
_LOCATION_TAG_BY_ENTRY_TAG = {"url": "loc", "sitemap": "loc", "item": "link", "entry": "link"}
_ESCAPED = re.compile(
    rf"{_COMMENT}|{_CDATA}|&(?P<entity>\w++;)|(?P<number>&#(?:[0-9]{{1,8}}|x[0-9a-fA-F]{{1,8}});)",
    re.DOTALL,
)
_LINE = re.compile(r"(?im)^[ \t]*(https?://.*)")
_MAX_ZONE_LAG_SECONDS = 12 * 3600
"""How far the westernmost time zone is behind UTC."""


class Lastmod(NamedTuple):
    """A `lastmod`, as timestamps."""

    start: float
    end: float
    """Until this time, the page could change again and keep the same `lastmod`."""


def parse_lastmod(text: str) -> Lastmod | None:
    """Return None unless `text` is a plausible ISO 8601 date, with or without a time."""
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        return None
    if date.year < MIN_YEAR:
        return None
    # Site generators write a plain date as midnight.
    precision = 86_400 if date.time() == time.min else 1 if date.second else 60
    start = (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()
    return Lastmod(start, start + precision + (0 if date.tzinfo else _MAX_ZONE_LAG_SECONDS))


def read_sitemap(
    body: bytes,
    url: str,
    report_truncation: Callable[[str], None] = lambda cause: None,
    report_lastmod: Callable[[str, str], None] = lambda page_url, lastmod: None,
) -> tuple[list[str], list[str]]:
    """Return the page URLs and the sitemap URLs in `body`. Both are empty if it is invalid.

    If only a prefix of `body` can be read, `report_truncation` is called with the cause.
    `report_lastmod` is called for each page that has a `lastmod`.
    """
    body, outer_cause = _decompress_gzip(body)
    body, inner_cause = _decompress_gzip(body)  # some servers compress a sitemap.xml.gz again
    text = html_to_unicode(None, body)[1].lstrip("\ufeff \t\r\n")
    if cause := outer_cause or inner_cause:
        report_truncation(cause)
        if not text.startswith("<"):
            text = text[: text.rfind("\n") + 1]  # the last line may be a partial URL
    pages, sitemaps, lastmods = _scan_xml(text)
    if not (pages or sitemaps or text.startswith("<")):
        pages = _LINE.findall(text.replace("\r", "\n"))
    page_urls = _normalize_urls(pages, url)
    for index, lastmod in lastmods.items():
        if index < len(page_urls) and (page_url := page_urls[index]):
            report_lastmod(page_url, lastmod)
    return list(filter(None, page_urls)), list(filter(None, _normalize_urls(sitemaps, url)))


def _decompress_gzip(body: bytes) -> tuple[bytes, str | None]:
    """Return the readable prefix of gzip data, and the cause if that is not all of it."""
    if not body.startswith(b"\x1f\x8b"):
        return body, None
    content = bytearray()
    try:
        with gzip.GzipFile(fileobj=BytesIO(body)) as file:
            while chunk := file.read1(2**16):
                content += chunk
                if len(content) > _MAX_BYTES:
                    cause = f"it exceeds {_MAX_BYTES / 2**20:g} MiB when decompressed; split it"
                    return bytes(content), cause
    except OSError, EOFError, zlib.error:
        return bytes(content), "its gzip data is truncated or corrupt"
    return bytes(content), None


def _scan_xml(text: str) -> tuple[list[str], list[str], dict[int, str]]:
    """Return the page references, the sitemap references, and each `lastmod` by page index."""
    pages: list[str] = []
    sitemaps: list[str] = []
    lastmods: dict[int, str] = {}
    entry = start_tag = None
    entry_index: int | None = None  # of the entry's own location in `pages`
    in_foreign_element = False
    for tag in _MARKUP.finditer(text):
        name, is_end_tag, attributes = tag["name"], tag["closes"], tag["attributes"] or ""
        if name == "link" and "href" in attributes:  # Atom's link, or a translation's xhtml:link
            values = {key: value for key, _, value in _ATTRIBUTE.findall(attributes)}
            if entry and not in_foreign_element and values.get("rel", "alternate") == "alternate":
                pages.append(_unescape_text(values.get("href", "")))
        elif attributes.endswith("/"):
            continue
        elif name in ("image", "source"):  # each has a location of its own
            in_foreign_element = not is_end_tag
        elif name in _LOCATION_TAG_BY_ENTRY_TAG:
            if name == "url" and entry and entry["name"] in ("item", "entry"):
                continue  # a feed's image has a <url>
            entry, start_tag, in_foreign_element = None if is_end_tag else tag, None, False
            lastmods.pop(len(pages), None)  # its entry had no location
            entry_index = None
        elif (
            entry
            and not in_foreign_element
            and tag["prefix"] == entry["prefix"]
            and name in ("lastmod", _LOCATION_TAG_BY_ENTRY_TAG[entry["name"]])
        ):
            if is_end_tag and start_tag and start_tag["name"] == name:
                value = _unescape_text(text[start_tag.end() : tag.start()])
                if name == "lastmod":
                    if entry["name"] == "url":  # it may precede the location
                        lastmods[len(pages) if entry_index is None else entry_index] = value
                elif entry["name"] == "sitemap":
                    sitemaps.append(value)
                else:
                    entry_index = len(pages)
                    pages.append(value)
            start_tag = None if is_end_tag else tag
    return pages, sitemaps, lastmods


def _unescape_text(text: str) -> str:
    is_plain = "&" not in text and "<" not in text
    return (text if is_plain else _ESCAPED.sub(_unescape_match, text)).strip()


def _unescape_match(match: re.Match[str]) -> str:
    if match["entity"]:  # html.unescape would find a © in `&copyright;`
        return html5.get(match["entity"], match[0])
    return html.unescape(match["number"]) if match["number"] else match["literal"] or ""


def _normalize_urls(references: list[str], base: str) -> list[str | None]:
    return [urls.normalize_url(reference, base) if reference else None for reference in references]
