"""The modification or publication time that a page declares."""

import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
lazy from email.utils import parsedate_to_datetime

from selectolax.lexbor import LexborHTMLParser, LexborNode

lazy from crawler.extract.html_features import Features

DATE_NAMES = (
    *("article:modified_time", "og:updated_time", "dcterms.modified", "dc.date.modified"),
    *("datemodified", "last-modified", "last_modified_at", "lastmod", "modified", "updated"),
    *("article:published_time", "datepublished", "dcterms.issued", "dc.date.issued"),
    *("dcterms.date", "dc.date", "dcterms.created", "pubdate", "date"),
)
"""Of meta tags, properties and front matter fields, in lowercase. The preferred one is first."""
MIN_YEAR = 1990
"""Unset dates are written as the start of the year 1, 1601, 1970 or 1980."""
_MAX_FUTURE_SECONDS = 86_400
"""A time without a zone is read as UTC, so it may be ahead."""
_DAY = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?!\d)")
_JSON_LD_DATE = re.compile(r'"(dateModified|datePublished)"\s*:\s*"([^"]*)"')


def parse_first_date(values: Iterable[str]) -> float | None:
    """Return the timestamp of the first of `values` that is a plausible ISO 8601 or HTTP date."""
    for value in values:
        if (date := _parse_date(value.strip())) and date.year >= MIN_YEAR:
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
            if seconds <= time.time() + _MAX_FUTURE_SECONDS:
                return seconds
    return None


def _parse_date(value: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(value)
    with suppress(ValueError, OverflowError):
        if day := _DAY.match(value):
            return datetime(int(day[1]), int(day[2]), int(day[3]), tzinfo=UTC)
        return parsedate_to_datetime(value)
    return None


def select_date(fields: Mapping[str, str]) -> float | None:
    return parse_first_date(fields[name] for name in DATE_NAMES if name in fields)


def find_html_date(
    tree: LexborHTMLParser, features: Features, scripts: list[LexborNode], meta: Mapping[str, str]
) -> float | None:
    """`meta` has the content of each meta tag by its name. A name's first occurrence counts."""
    fields = dict(meta)
    for script in scripts if features.json_ld else ():
        if "ld+json" in (script.attributes.get("type") or ""):
            for name, value in _JSON_LD_DATE.findall(script.text()):
                fields.setdefault(name.lower(), value)
    for node in tree.css("time[itemprop], time[pubdate]") if features.times else ():
        attributes = node.attributes
        for name in (attributes.get("itemprop") or "pubdate").lower().split():
            fields.setdefault(name, attributes.get("datetime") or node.text())
    return select_date(fields)
