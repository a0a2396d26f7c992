"""Scrapy's decompression, which here rejects a truncated body and explains an oversized one."""

import sys

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.exceptions import DecompressionError, IgnoreRequest
from scrapy.http import Response
from scrapy.utils._compression import _check_max_size

from crawler.fetch.errors import ResponseTooLargeError
from crawler.utils.decompression import DECODERS


class CompressionMiddleware(HttpCompressionMiddleware):
    def __init__(self, *, crawler: Crawler) -> None:
        super().__init__(crawler=crawler)
        self._lenient_middleware = HttpCompressionMiddleware(crawler=crawler)

    @staticmethod
    def _decode(body: bytes, encoding: bytes, max_size: int) -> bytes:
        decoded = DECODERS[encoding](body, max_size + 1 if max_size else sys.maxsize)
        _check_max_size(len(decoded), max_size)
        return decoded

    async def process_response(self, request: Request, response: Response) -> Request | Response:  # type: ignore[override]
        if not response.body or b"Content-Encoding" not in response.headers:
            return response
        try:
            # "partial": the handler read only a prefix. "dataloss": the user accepts truncation.
            if response.status >= 300 or {"partial", "dataloss"}.intersection(response.flags):
                return await self._lenient_middleware.process_response(request, response)
            return await super().process_response(request, response)
        except DecompressionError:
            if response.status < 300:
                raise
            return response  # the status of an error page stands, whatever its body
        except IgnoreRequest as error:
            if not hasattr(error.__cause__, "decompressed_size"):
                raise DecompressionError(str(error)) from None  # too many encodings
            raise ResponseTooLargeError(
                request.meta.get("download_maxsize", self._max_size)
            ) from None
