"""Scrapy's aiohttp download handler, with the private-address check and per-format limits."""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from scrapy import Request, exceptions
from scrapy.core.downloader.handlers import _aiohttp
from scrapy.core.downloader.handlers._base_streaming import BaseStreamingDownloadHandler
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.utils._download_handlers import get_proxy_headers, make_response
from scrapy.utils._ssl import _make_ssl_context
from yarl import URL

from crawler.config.client_config import list_environment_ca_bundles
from crawler.config.session_settings import get_slot_limits
from crawler.fetch import errors
from crawler.fetch.responses import parse_file_name
from crawler.fetch.types import FETCH_CONTEXT, STATUS_NO_RESPONSE, FetchContext
from crawler.handlers import addresses
from crawler.handlers.addresses import AddressScope
from crawler.handlers.connections import LimitedConnector, get_connection_limiter
from crawler.handlers.sizes import get_size_factor
from crawler.limits import MAX_ROBOTS_BYTES
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode

_MAX_ERROR_BODY_BYTES = 2**16
_MAX_HEADER_BYTES = 2**16
_MAX_HEADER_COUNT = 1000
_LARGE_FILE_TIMEOUT_FACTOR = 6
_CLIENT_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError)
_PROXY_ERRORS = (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, ValueError)
_PRIVATE_ADDRESS = Reason(
    Outcome.OUT_OF_SCOPE,
    ReasonCode.PRIVATE_ADDRESS,
    "it leads to a private address, which its seed may not reach; give it as a seed",
)


class HttpDownloadHandler(_aiohttp.AiohttpDownloadHandler):
    """The parent has no hook for its connector, so this replaces its session."""

    experimental = False

    def __init__(self, crawler: Crawler) -> None:
        BaseStreamingDownloadHandler.__init__(self, crawler)
        self._fail_on_dataloss_warned = True  # the URL's outcome reports it
        self._sessions: dict[AddressScope, aiohttp.ClientSession] = {}
        self._ssl_contexts: dict[str | None, ssl.SSLContext] = {}
        self._seed_scopes = addresses.SeedAddressScopes()
        self._limiter = get_connection_limiter(crawler, self._pool_size_total)

    async def download_request(self, request: Request) -> Response:
        # Outside the timeout and the latency, because the wait for a connection is not the site's.
        async with self._limiter.request_semaphore:
            return await super().download_request(request)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    @asynccontextmanager
    async def _make_request(self, request: Request, timeout: float) -> AsyncIterator[Any]:
        # A request without a context is the user's own, such as one to Splash.
        context = request.meta.get(FETCH_CONTEXT) or FetchContext(request.url, "resource")
        is_stream = False
        try:
            async with (
                asyncio.timeout(timeout) as deadline,
                await self._send(request, context) as response,
            ):
                is_stream = response.content_length is None
                has_content = 200 <= response.status < 300 and request.method != "HEAD"
                if has_content and (factor := _get_size_factor(context, request, response)) > 1:
                    timeout *= _LARGE_FILE_TIMEOUT_FACTOR
                    deadline.reschedule(asyncio.get_running_loop().time() + timeout)
                    max_size = self._default_maxsize * factor
                    request.meta.setdefault("download_maxsize", max_size)
                yield response
        except _CLIENT_ERRORS as error:
            if is_stream and isinstance(error, TimeoutError):
                request.meta["dont_retry"] = True  # an endless body would only time out again
            raise _translate_error(error, timeout, bool(request.meta.get("proxy"))) from None

    async def _send(self, request: Request, context: FetchContext) -> aiohttp.ClientResponse:
        url = URL(request.url.partition("#")[0], encoded=True)
        scope = await self._seed_scopes.get_scope(context.seed_url)
        headers, proxy_headers = self._utf8_request_headers(request), get_proxy_headers(request)
        if proxy := self._extract_proxy_url_with_creds(request):
            if not proxy.lower().startswith("http"):
                raise ValueError("not an HTTP proxy")
            # The proxy connects to the host, so only its name can be checked, beforehand.
            if max(await addresses.resolve_address_scopes(url.host or ""), default=scope) > scope:
                raise addresses.BlockedAddressError
            scope = AddressScope.LINK_LOCAL
        needs_tls = url.scheme == "https" or proxy
        return await self._get_session(scope).request(
            request.method,
            url,
            headers=headers if url.scheme == "https" else [*headers, *proxy_headers],
            data=request.body or None,
            proxy=proxy,
            proxy_headers=dict(proxy_headers) or None,
            ssl=self._get_ssl_context(context.ca_bundle) if needs_tls else True,
            allow_redirects=False,
        )

    async def _read_response(self, response: Any, request: Request) -> Response:
        context = request.meta.get(FETCH_CONTEXT)
        if context is None or context.kind == "resource":
            return await super()._read_response(response, request)
        if 200 <= response.status < 300 and context.kind == "robots":
            return await self._read_prefix(response, request, MAX_ROBOTS_BYTES)
        if response.status >= 300 and not context.needs_body:
            return await self._read_prefix(response, request, _MAX_ERROR_BODY_BYTES)
        return await super()._read_response(response, request)

    async def _read_prefix(self, response: Any, request: Request, max_bytes: int) -> Response:
        """A longer body is truncated, not rejected."""
        headers, body = self._extract_headers(response), bytearray()
        async for chunk in self._iter_body_chunks(response):
            body += chunk
            if len(body) > max_bytes:
                break
        arguments = self._build_base_response_args(response, request, headers)
        flags = ["partial"] if len(body) > max_bytes else None
        return make_response(**arguments, body=bytes(body), flags=flags)

    @staticmethod
    def _request_headers(request: Request) -> Headers:
        """Copying costs more than all the rest of the header handling, so only if needed."""
        if request.meta.get("proxy"):
            return BaseStreamingDownloadHandler._request_headers(request)
        return request.headers

    @staticmethod
    def _extract_headers(response: aiohttp.ClientResponse) -> Headers:
        """Headers() converts each name and value, and these are bytes already."""
        names: dict[bytes, bytes] = {}
        headers = Headers()
        for name, value in response.raw_headers:
            dict.setdefault(headers, names.setdefault(name.lower(), name), []).append(value)
        return headers

    @staticmethod
    def _cancel_maxsize(size: int, limit: int, request: Request, *, expected: bool) -> NoReturn:
        raise errors.ResponseTooLargeError(limit)

    def _get_session(self, scope: AddressScope) -> aiohttp.ClientSession:
        # One for each scope, so that no seed reuses a connection that it may not open.
        if scope not in self._sessions:
            settings = self.crawler.settings
            connector = LimitedConnector(
                self._limiter,
                limit_per_host=max(limit for limit, _ in get_slot_limits(settings).values()),
                local_addr=self._bind_address,
                keepalive_timeout=self._keepalive_timeout or None,
                force_close=not self._keepalive_timeout,
                use_dns_cache=settings.getbool("DNSCACHE_ENABLED"),
                ttl_dns_cache=300,
                dns_cache_max_size=settings.getint("DNSCACHE_SIZE"),
                resolver=aiohttp.ThreadedResolver(),
                socket_factory=partial(addresses.create_checked_socket, scope),
            )
            self._sessions[scope] = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                response_class=_aiohttp._ClientResponse,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                max_line_size=_MAX_HEADER_BYTES,
                max_field_size=_MAX_HEADER_BYTES,
                max_headers=_MAX_HEADER_COUNT,
            )
        return self._sessions[scope]

    def _get_ssl_context(self, ca_bundle: str | None) -> ssl.SSLContext:
        """Created on first use, because loading the certificate authorities takes 0.1 s."""
        if ca_bundle not in self._ssl_contexts:
            context = self._ssl_contexts[ca_bundle] = _make_ssl_context(self.crawler.settings)
            # As in curl, a trusted intermediate certificate needs no root.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            for path in filter(None, [ca_bundle, *list_environment_ca_bundles()]):
                context.load_verify_locations(path)
        return self._ssl_contexts[ca_bundle]


def _get_size_factor(
    context: FetchContext, request: Request, response: aiohttp.ClientResponse
) -> int:
    file_name = parse_file_name(response.headers.get("Content-Disposition"))
    content_type = response.headers.get("Content-Type", "")
    return get_size_factor(context, content_type, request.url, file_name)


def _translate_error(error: Exception, timeout: float, is_proxied: bool) -> Exception:
    """With our own messages, because a library's may quote a header or a proxy's password."""
    cause = getattr(error, "certificate_error", None) or getattr(error, "os_error", None) or error
    if isinstance(cause, OSError) and cause.errno == addresses.BLOCKED_ERRNO:
        return errors.RequestRejectedError(_PRIVATE_ADDRESS)
    if isinstance(cause, ssl.SSLCertVerificationError):
        message = (
            f"its certificate is not trusted ({cause.verify_message}); "
            "for a private certificate authority, give --ca-bundle"
        )
        reason = Reason(Outcome.FAILED, ReasonCode.CERTIFICATE, message)
        return errors.RequestRejectedError(reason, STATUS_NO_RESPONSE)
    if isinstance(cause, ssl.SSLError):
        return errors.TlsError(f"TLS failed ({cause.reason}); if the site has none, use http://")
    if isinstance(error, TimeoutError):
        return exceptions.DownloadTimeoutError(
            f"it timed out after {timeout:g} s; -s DOWNLOAD_TIMEOUT allows more"
        )
    if is_proxied and isinstance(error, _PROXY_ERRORS):
        return errors.ProxyError(
            "the proxy failed, or is no HTTP proxy; "
            "check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY"
        )
    if isinstance(cause, socket.gaierror):
        return exceptions.CannotResolveHostError("the host's name was not found")
    if isinstance(cause, OSError) and cause.errno in errno.errorcode:
        detail = os.strerror(cause.errno or 0).lower()
        return exceptions.DownloadConnectionRefusedError(f"the connection failed ({detail})")
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return exceptions.DownloadConnectionRefusedError("the connection failed before a response")
    if isinstance(error, aiohttp.InvalidURL | ValueError):
        reason = Reason(Outcome.FAILED, ReasonCode.INVALID_URL, "it can't be requested over HTTP")
        return errors.RequestRejectedError(reason, STATUS_NO_RESPONSE)
    return exceptions.DownloadFailedError(errors.MALFORMED_RESPONSE)
