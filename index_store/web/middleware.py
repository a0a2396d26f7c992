"""Middleware for Host validation, base path removal and security headers."""

from urllib.parse import unquote, urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from index_store.web.options import Options, is_loopback

_CONTENT_SECURITY_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _CONTENT_SECURITY_POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
]
_PUBLIC_ASSET_HEADERS = [*_HEADERS, (b"access-control-allow-origin", b"*")]
_PROXY_HEADER_PREFIXES = (
    *(b"forwarded", b"x-forwarded", b"via", b"x-real-ip", b"x-original-", b"x-client-ip"),
    *(b"true-client-ip", b"cf-connecting-ip", b"fastly-client-ip", b"cdn-loop", b"x-envoy-"),
)
_INVALID_HOST_RESPONSE = PlainTextResponse(
    "The Host header names another server. Behind a proxy, start sitesift with --public-url.\n", 400
)


def is_forwarded(scope: Scope) -> bool:
    """Return whether a proxy sent the request. A bare nginx adds no header, but uses HTTP/1.0."""
    return scope["http_version"] == "1.0" or any(
        name.startswith(_PROXY_HEADER_PREFIXES) for name, _ in scope["headers"]
    )


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, options: Options) -> None:
        self._app = app
        self._base = unquote(options.base)
        self._checks_host = is_loopback(options.host)
        self._public_host = urlsplit(options.public_url).hostname

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The dialog imports modules from other origins.
                is_asset = scope["path"].startswith("/static/") or scope["path"] == "/embed.js"
                headers = _PUBLIC_ASSET_HEADERS if is_asset else _HEADERS
                message["headers"] = [*message["headers"], *headers]
            await send(message)

        # Some proxies strip the base path and others forward it.
        if self._base and f"{scope['path']}/".startswith(f"{self._base}/"):
            scope["path"] = scope["path"].removeprefix(self._base) or "/"
        app = (
            _INVALID_HOST_RESPONSE
            if self._checks_host and self._is_invalid_host(scope)
            else self._app
        )
        await app(scope, receive, send_with_headers)

    def _is_invalid_host(self, scope: Scope) -> bool:
        """Return whether the Host header is not allowed. This prevents DNS rebinding."""
        try:
            host = urlsplit("//" + Headers(scope=scope).get("host", "localhost")).hostname or ""
        except ValueError:
            return True
        return host != self._public_host and not is_loopback(host)
