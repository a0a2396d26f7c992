"""The download handler for a built site's directory. It responds as a static server would."""

import html
import mimetypes
import os
import re
from collections.abc import Iterator
from email.utils import formatdate
from pathlib import Path
from typing import Self
from urllib.parse import quote

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response, XmlResponse
from scrapy.responsetypes import responsetypes

from crawler.config.seeds import file_url_to_path
from crawler.extract.formats import find_format_by_name, get_suffix
from crawler.fetch.errors import RequestRejectedError, ResponseTooLargeError
from crawler.fetch.types import FETCH_CONTEXT, FRONTIER_REQUEST, STATUS_NOT_MODIFIED
from crawler.frontier.request import FrontierRequest, RequestKind
from crawler.frontier.static_files import INDEX_FILES, StaticFiles
from crawler.handlers.sizes import get_size_factor
from index_store import urls
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

# Python's own table, which is the same on every machine.
_CONTENT_TYPES = mimetypes.MimeTypes().types_map[True]
_SERVER_FILE = re.compile(r"(?:.*/)?404\.html?|robots\.txt")
_FOR_THE_SERVER = Reason(
    Outcome.UNSUPPORTED, ReasonCode.EXCLUDED, "it is the site's error page or its robots.txt"
)
_NOT_A_FILE = Reason(
    Outcome.UNSUPPORTED,
    ReasonCode.EXCLUDED,
    "it is neither a regular file nor a symbolic link to one in the directory",
)
_NO_SUCH_FILE = Reason(Outcome.GONE, ReasonCode.HTTP_ERROR, "the directory has no such file")


class StaticSite(StaticFiles):
    def __init__(self, root: Path, base_url: str, max_size: int) -> None:
        super().__init__(root, base_url)
        self._max_size = max_size
        self._is_served = not base_url.startswith("file:")

    def list_urls(self) -> Iterator[str]:
        for directory, subdirectories, names in os.walk(self._root):
            subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
            prefix = f"{directory}/"[len(self._root) + 1 :]
            for name in sorted(names):
                if not name.startswith("."):
                    yield self._build_url(prefix + name)

    def build_response(self, request: Request) -> Response:
        if (file := self.find_file_for_url(request.url)) is None:
            if self._is_unreadable_entry(request.url):
                raise RequestRejectedError(_NOT_A_FILE, 200)
            raise RequestRejectedError(_NO_SUCH_FILE, 404)
        if _SERVER_FILE.fullmatch(file) and request.meta[FETCH_CONTEXT].kind == "page":
            raise RequestRejectedError(_FOR_THE_SERVER, 200)
        full_path = f"{self._root}/{file}"
        if not self._is_real_directory[full_path.rpartition("/")[0]]:
            # Through a symbolic link, a directory could contain itself endlessly.
            file = os.path.realpath(full_path)[len(self._root) + 1 :]
        if (url := self._build_url(file)) != request.url:
            return Response(request.url, 301, {"Location": url})
        try:
            return self._read_file(request, file)
        except OSError as error:
            reason = Reason(
                Outcome.FAILED, ReasonCode.CONTENT, f"it can't be read: {error.strerror}"
            )
            raise RequestRejectedError(reason, 500) from None

    def _is_unreadable_entry(self, url: str) -> bool:
        """A server answers 404 for a directory with no index, but a file: link to it works."""
        if (path := self._get_relative_path(url)) is None:
            return False
        entry = Path(self._root, path.lstrip("/"))
        return os.path.lexists(entry) and not (self._is_served and entry.is_dir())

    def _read_file(self, request: Request, file: str) -> Response:
        content_type = _guess_content_type(file.rpartition("/")[2])
        factor = get_size_factor(request.meta[FETCH_CONTEXT], content_type, request.url)
        max_size = self._max_size * factor
        with open(f"{self._root}/{file}", "rb", buffering=0) as stream:  # noqa: PTH123
            status = os.fstat(stream.fileno())
            etag = f"{status.st_ctime_ns}-{status.st_mtime_ns}-{status.st_size}".encode()
            if etag == request.headers.get(b"If-None-Match"):
                return Response(request.url, STATUS_NOT_MODIFIED)
            if 0 < max_size < status.st_size:
                raise ResponseTooLargeError(max_size)
            body = stream.read()
        modified = formatdate(status.st_mtime, usegmt=True)
        headers = Headers({"Content-Type": content_type, "ETag": etag, "Last-Modified": modified})
        return responsetypes.from_mimetype(content_type)(request.url, headers=headers, body=body)

    def _build_url(self, file: str) -> str:
        directory, slash, name = file.rpartition("/")
        if self._is_served and name in INDEX_FILES and self._find_file(directory + slash) == file:
            file = directory + slash
        escaped = quote(file, safe="/!$&'()*+,;=:@[]|", errors="surrogateescape")
        return urls.normalize_url(f"./{escaped}", self._base_url) or self._base_url


def _guess_content_type(name: str) -> str:
    if named := find_format_by_name(name):
        return named.media_types[0]
    content_type = _CONTENT_TYPES.get(get_suffix(name), "application/octet-stream")
    return "text/x-source" if content_type == "text/plain" else content_type


def _build_sitemap_response(url: str, page_urls: Iterator[str] | list[str]) -> Response:
    entries = "".join(f"<url><loc>{html.escape(page_url)}</loc></url>" for page_url in page_urls)
    return XmlResponse(url, body=f"<urlset>{entries}</urlset>", encoding="utf-8")


class DirectoryDownloadHandler:
    """It also serves the frontier's listing requests, as sitemaps."""

    lazy = True

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._sites: dict[str, StaticSite] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings.getint("DOWNLOAD_MAXSIZE"))

    async def download_request(self, request: Request) -> Response:
        frontier_request: FrontierRequest = request.meta[FRONTIER_REQUEST]
        if frontier_request.listed_urls is not None:
            return _build_sitemap_response(request.url, frontier_request.listed_urls)
        seed = frontier_request.seed
        if seed.source not in self._sites:
            root = file_url_to_path(seed.source).resolve()
            self._sites[seed.source] = StaticSite(root, seed.url, self._max_size)
        if frontier_request.kind is RequestKind.SITEMAP:
            return _build_sitemap_response(request.url, self._sites[seed.source].list_urls())
        return self._sites[seed.source].build_response(request)

    async def close(self) -> None:
        self._sites.clear()
