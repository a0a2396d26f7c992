"""What a response's status and headers mean for its URL."""

import re
import time
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from http import HTTPStatus

from scrapy import Request
from scrapy.http import Response

from crawler.extract.formats import extract
from crawler.extract.page import ExtractionOptions, Page, PageRejectedError, RawContent
from crawler.fetch.error_phrases import Hint, find_hint
from crawler.fetch.types import (
    BODY_SIZE,
    BOT_CHECK,
    FETCH_CONTEXT,
    PAGE,
    STATUS_NOT_MODIFIED,
    FetchResult,
    is_content_status,
)
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_REDIRECT_STATUS_CODES = (301, 302, 303, 307, 308)
CHALLENGE_STATUS_CODES = (202, 401, 403, 405, 429, 503)
_CHALLENGE_HEADERS = {b"cf-mitigated", b"x-amzn-waf-action", b"x-vercel-mitigated"}
_TITLE = re.compile(rb"<title[^<>]{0,100}>([^<]{0,300})", re.IGNORECASE)
_LOGIN_HINT = (
    ReasonCode.AUTH_REQUIRED,
    "; if it needs a login, give --auth, --login, --header or --cookies",
)
_HINTS = {
    401: _LOGIN_HINT,
    403: _LOGIN_HINT,
    429: (ReasonCode.RATE_LIMITED, "; try a lower --rate"),
}
_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}
_RESTRICTIVE_TAG = re.compile(b"noindex|nofollow|none", re.IGNORECASE)
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_MAX_TIMESTAMP = 253_402_300_799  # the end of the year 9999

type HeaderValues = dict[bytes, list[bytes]]
"""By lowercase name."""


def read_headers(response: Response) -> HeaderValues:
    """One pass, because Scrapy's Headers scans all of its keys for each name that it lacks."""
    return {name.lower(): values for name, values in dict.items(response.headers)}


def get_header(headers: HeaderValues, name: bytes) -> str | None:
    values = headers.get(name)
    return values[0].decode(errors="replace") if values else None


def has_content(request: Request, response: Response) -> bool:
    return is_content_status(response.status) and request.method != "HEAD"


def classify_response(request: Request, response: Response) -> FetchResult:
    status, headers = response.status, read_headers(response)
    result = FetchResult(status, has_robots_tags=bool(_get_robots_tags(headers)))
    modified = get_header(headers, b"last-modified")
    if has_content(request, response):
        etag, date = get_header(headers, b"etag"), get_header(headers, b"date")
        result.last_modified, result.date = _parse_http_date(modified), _parse_http_date(date)
        result.size = request.meta.get(BODY_SIZE, len(response.body))
        # A page modified in this second could change again under the same date, and a 304
        # would not show that an X-Robots-Tag has been lifted.
        if (modified is None or modified != date) and not result.has_robots_tags:
            result.modified = modified
            result.etag = etag if etag and etag.isascii() else None
    elif status in _REDIRECT_STATUS_CODES and (location := response.headers.get(b"Location")):
        result.location = _decode_url_header(location)
    elif status == 200 or (status == STATUS_NOT_MODIFIED and _is_conditional(request)):
        result.modified = modified
    elif status in CHALLENGE_STATUS_CODES and _is_challenge(headers, response.body):
        result.reason = BOT_CHECK
    else:
        result.reason = classify_status(status)
    return result


def _is_challenge(headers: HeaderValues, body: bytes) -> bool:
    title = match[1].decode(errors="replace") if (match := _TITLE.search(body)) else ""
    return not _CHALLENGE_HEADERS.isdisjoint(headers) or find_hint(title) is Hint.BOT_CHECK


def classify_status(status: int) -> Reason:
    code, hint = _HINTS.get(status, (ReasonCode.HTTP_ERROR, ""))
    outcome = Outcome.GONE if status in (404, 410, 451) else Outcome.FAILED
    return Reason(outcome, code, f"the server answered {status}{_PHRASES.get(status, '')}{hint}")


def parse_retry_after(response: Response) -> float | None:
    """In seconds."""
    if response.status not in (429, 503):
        return None
    headers = read_headers(response)
    value = get_header(headers, b"retry-after")
    if value and re.fullmatch(r"\s*[0-9]{1,12}(\.[0-9]+)?\s*", value):
        return float(value)
    if (deadline := _parse_http_date(value)) is None:
        return None
    return max(deadline - (_parse_http_date(get_header(headers, b"date")) or time.time()), 0)


def build_raw_content(request: Request, response: Response) -> RawContent:
    context, headers = request.meta.get(FETCH_CONTEXT), read_headers(response)
    return RawContent(
        response.url,
        get_header(headers, b"content-type") or "",
        response.body,
        context.extraction_options if context else ExtractionOptions(),
        _get_robots_tags(headers),
        _decode_url_header(b",".join(headers.get(b"link", ()))),
        _decode_url_header(next(iter(headers.get(b"refresh", ())), b"")),
        bool(context and context.is_seed),
        file_name=parse_file_name(get_header(headers, b"content-disposition")),
        language_header=get_header(headers, b"content-language") or "",
    )


def parse_file_name(content_disposition: str | None) -> str:
    if not content_disposition:
        return ""
    message = Message()
    message["Content-Disposition"] = content_disposition
    return message.get_filename("").encode(errors="replace").decode()


def get_page(response: Response) -> Page | None:
    """The response's page, extracted in this process if no extractor process has done it."""
    request = response.request or Request(response.url)
    if PAGE not in request.meta and has_content(request, response):
        try:
            request.meta[PAGE] = extract(build_raw_content(request, response))
        except PageRejectedError as error:
            request.meta[PAGE] = error.reason
    page = request.meta.get(PAGE)
    return page if isinstance(page, Page) and not page.redirect else None


def _decode_url_header(value: bytes) -> str:
    """Bytes that are not UTF-8 are percent-encoded as received, as browsers do."""
    decoded = value.decode(errors="surrogateescape")
    return _UNDECODED_BYTE.sub(lambda match: f"%{ord(match[0]) & 255:X}", decoded)


def _is_conditional(request: Request) -> bool:
    return b"If-None-Match" in request.headers or b"If-Modified-Since" in request.headers


def _get_robots_tags(headers: HeaderValues) -> tuple[str, ...]:
    tags = headers.get(b"x-robots-tag", ())
    return tuple([tag.decode(errors="replace") for tag in tags if _RESTRICTIVE_TAG.search(tag)])


@lru_cache(maxsize=256)
def _parse_http_date(value: str | None) -> float | None:
    try:
        seconds = mktime_tz(parsed) if value and (parsed := parsedate_tz(value)) else -1
    except ValueError, OverflowError:
        return None
    return float(seconds) if 0 <= seconds <= _MAX_TIMESTAMP else None
