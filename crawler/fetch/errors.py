"""Scrapy's download exceptions, and the reason that each gives a URL."""

from scrapy.exceptions import (
    CannotResolveHostError,
    DecompressionError,
    DownloadCancelledError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    IgnoreRequest,
    ResponseDataLossError,
)

from crawler.fetch.types import STATUS_NO_RESPONSE, STATUS_NOT_SENT, FetchResult
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

MALFORMED_RESPONSE = "the response was truncated or malformed"


class RequestRejectedError(IgnoreRequest):
    """A rule of the crawl rejects the request or its response. It is never retried."""

    def __init__(self, reason: Reason, status: int = STATUS_NOT_SENT) -> None:
        super().__init__(reason.message)
        self.reason, self.status = reason, status


class ResponseTooLargeError(DownloadCancelledError):
    def __init__(self, max_bytes: int) -> None:
        size = f"{max_bytes >> 20} MB" if max_bytes >= 2**20 else f"{max_bytes:,} bytes"
        super().__init__(f"it is over {size}; -s DOWNLOAD_MAXSIZE allows more")


class TlsError(DownloadFailedError):
    pass


class ProxyError(DownloadConnectionRefusedError):
    pass


class WorkerError(DownloadFailedError):
    pass


# Subclasses precede their bases.
TRANSIENT_ERRORS: dict[ReasonCode, type[Exception]] = {
    ReasonCode.TIMEOUT: DownloadTimeoutError,
    ReasonCode.DNS: CannotResolveHostError,
    ReasonCode.PROXY: ProxyError,
    ReasonCode.TLS: TlsError,
    ReasonCode.WORKER: WorkerError,
    ReasonCode.CONNECTION: DownloadConnectionRefusedError,
    ReasonCode.MALFORMED_RESPONSE: DownloadFailedError,
}


def classify_exception(error: BaseException) -> FetchResult:
    if isinstance(error, RequestRejectedError):
        return FetchResult(error.status, error.reason)
    if isinstance(error, ResponseTooLargeError):
        return FetchResult(200, Reason(Outcome.TOO_LARGE, ReasonCode.SIZE_LIMIT, str(error)))
    if isinstance(error, IgnoreRequest):
        message = "a downloader middleware ignored the request"
        return FetchResult(
            STATUS_NOT_SENT, Reason(Outcome.OUT_OF_SCOPE, ReasonCode.REQUEST_IGNORED, message)
        )
    if isinstance(error, ResponseDataLossError | DecompressionError):
        code, message = ReasonCode.MALFORMED_RESPONSE, MALFORMED_RESPONSE
    elif codes := [code for code, kind in TRANSIENT_ERRORS.items() if isinstance(error, kind)]:
        code, message = codes[0], str(error)
    else:
        # Its own message could quote a credential.
        code = ReasonCode.COMPONENT_ERROR
        message = f"a downloader component raised {type(error).__name__}"
    return FetchResult(STATUS_NO_RESPONSE, Reason(Outcome.FAILED, code, message))
