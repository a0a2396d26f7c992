"""What a master and its workers keep in Redis. All of it is validated, and none of it pickled."""

import re
from typing import Annotated

import msgspec
import zstandard
from msgspec import Meta, Struct

from crawler.extract.page import Page
from crawler.fetch.types import STATUS_NO_RESPONSE, STATUS_NOT_SENT, FetchContext, is_content_status
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.errors import SitesiftError

VERSION = 2
CRAWL_CONFIG = "sitesift:crawl"
TASKS = "sitesift:tasks"
RESULTS = "sitesift:results"
WORKERS = "sitesift:workers"
GROUP = "workers"
FIELD = b"m"

MAX_MESSAGE_BYTES = 512 * 2**20
_HOST = r"[a-z0-9._~!$&'()*+,;=`{}\"-]+|\[[0-9a-f:]+\]"
_URL = re.compile(rf"https?://(?:{_HOST})(?::[0-9]{{1,5}})?/[!-~]*")
_MAX_NUMBER = 2**40
"""Above any real size, count or latency."""
_WORKER_OUTCOMES = (
    *(Outcome.FAILED, Outcome.TOO_LARGE, Outcome.UNSUPPORTED),
    *(Outcome.OUT_OF_SCOPE, Outcome.DUPLICATE),
)

type HeaderPairs = list[tuple[bytes, bytes]]


class CrawlConfig(Struct):
    """What a master tells all workers."""

    crawl_key: str
    """The same for a crawl that is resumed."""
    master_id: str
    """Different for each start of a master."""
    max_batch: Annotated[int, Meta(ge=1)]
    render_modes: list[str]
    lease_timeout: Annotated[float, Meta(gt=0)]
    """After this many seconds without a worker's heartbeat, its tasks are reassigned."""
    ended_at: float | None = None
    """By Redis's clock."""


class FetchRequest(Struct, omit_defaults=True):
    url: str
    context: FetchContext
    method: str = "GET"
    headers: HeaderPairs = []
    body: bytes = b""


class FetchResponse(Struct, omit_defaults=True, gc=False):
    status: int
    headers: HeaderPairs = []
    body: bytes = b""
    """Empty for a page, unless the master's spider reads it."""
    size: int = 0
    latency: float | None = None
    page: Page | None = None
    rejection: Reason | None = None
    """Why extraction gave no page."""
    error: Reason | None = None
    """Why the download gave no response."""
    is_transient: bool = False

    @property
    def outcome(self) -> Outcome:
        """For a worker's metrics. The master decides the stored outcome."""
        if reason := self.error or self.rejection:
            return reason.outcome
        if self.status in (404, 410):
            return Outcome.GONE
        is_redirect = 300 <= self.status < 400 and self.status != 304
        return (
            Outcome.FAILED
            if self.status >= 400
            else Outcome.REDIRECTED
            if is_redirect
            else Outcome.INDEXED
        )


class TaskMessage(Struct):
    key: str
    """Equal for the same request of the same crawl, so that any worker's late result counts."""
    request: FetchRequest


class ResultMessage(Struct):
    key: str
    response: FetchResponse


class Heartbeat(Struct):
    crawl_key: str
    name: str
    page_count: Annotated[int, Meta(ge=0, le=_MAX_NUMBER)]
    rate: Annotated[float, Meta(ge=0, le=_MAX_NUMBER)]
    sent_at: float


class BadMessageError(ValueError):
    pass


def make_worker_error(message: str, *, is_transient: bool = False) -> FetchResponse:
    status = STATUS_NO_RESPONSE if is_transient else STATUS_NOT_SENT
    reason = Reason(Outcome.FAILED, ReasonCode.WORKER, message)
    return FetchResponse(status, error=reason, is_transient=is_transient)


def encode(message: object) -> bytes:
    return bytes([VERSION]) + zstandard.compress(msgspec.msgpack.encode(message), 1)


def decode[T](encoded: bytes, message_type: type[T]) -> T:
    if encoded[:1] != bytes([VERSION]):
        raise BadMessageError("it is from another version of sitesift")
    try:
        if not 0 <= zstandard.frame_content_size(encoded[1:]) <= MAX_MESSAGE_BYTES:
            raise BadMessageError("it is too large")
        return msgspec.msgpack.decode(zstandard.decompress(encoded[1:]), type=message_type)
    except (zstandard.ZstdError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadMessageError(f"it is malformed: {error}") from None


def decode_results(encoded: bytes) -> list[ResultMessage]:
    return decode(encoded, list[ResultMessage])


def decode_crawl_config(encoded: bytes) -> CrawlConfig:
    try:
        return decode(encoded, CrawlConfig)
    except BadMessageError as error:
        raise SitesiftError(
            f"The master's message can't be read: {error}. Install the same sitesift everywhere."
        ) from None


def validate_response(request: FetchRequest, response: FetchResponse) -> FetchResponse:
    """`response`, or a transient error if it is invalid. Dropping it would loop for ever."""
    if error := _find_validation_error(request, response):
        message = f"its worker's result {error}; install the same sitesift everywhere"
        return make_worker_error(message, is_transient=True)
    return response


def _find_validation_error(request: FetchRequest, response: FetchResponse) -> str | None:
    page, reason = response.page, response.error or response.rejection
    if (
        not (STATUS_NOT_SENT if response.error else 100) <= response.status <= 999
        or not all(0 <= value <= _MAX_NUMBER for value in (response.size, response.latency or 0))
        or (page and not _is_consistent(page))
    ):
        return "has a number out of range"
    if page and not all(map(_URL.fullmatch, [*page.links, *filter(None, [page.canonical])])):
        return "has a malformed link"
    has_content = (
        is_content_status(response.status) and request.method != "HEAD" and not response.error
    )
    is_extracted = has_content and request.context.kind == "page"
    if bool(page or response.rejection) != is_extracted or (
        reason and (reason.outcome not in _WORKER_OUTCOMES or reason.code is None)
    ):
        return "does not match its request"
    return None


def _is_consistent(page: Page) -> bool:
    link_count = min(len(page.links), page.anchor_texts.count("\n") + 1)
    are_signatures_valid = 0 <= min(page.signatures) <= max(page.signatures) < 2**63
    return 0 <= page.followed_link_count <= link_count and are_signatures_valid
