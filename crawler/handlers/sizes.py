"""How much of a response body is worth reading."""

from crawler.extract.formats import detect_format, make_unsupported_error
from crawler.fetch.errors import RequestRejectedError
from crawler.fetch.types import FetchContext
from crawler.limits import LARGE_FORMAT_FACTOR


def get_size_factor(context: FetchContext, content_type: str, url: str, file_name: str = "") -> int:
    """Return the multiple of DOWNLOAD_MAXSIZE that the body may reach.

    Raises RequestRejectedError for a page that neither extraction nor the user's code reads.
    """
    if context.kind == "sitemap":
        return LARGE_FORMAT_FACTOR
    detected = detect_format(content_type, url, file_name, context.is_seed)
    if detected is None and context.kind == "page" and not context.needs_body:
        raise RequestRejectedError(make_unsupported_error(content_type).reason, 200)
    return detected.size_factor if detected else 1
