"""MCP over stateless Streamable HTTP. SecurityMiddleware has already validated the Host header."""

import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from functools import partial, wraps

from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import Message, Receive, Scope, Send

from index_store import urls
from index_store.api import Index
from index_store.mcp.server import create_server
from index_store.web.connections import get_client_state
from index_store.web.executor import ClientState, JobCancelledError, TimeSlicedExecutor
from index_store.web.options import Options, is_loopback

MAX_REQUEST_BYTES = 64 * 1024
_INVALID_ORIGIN_RESPONSE = PlainTextResponse(
    "The Origin header names another site. To allow it, start sitesift with --allow-origin.\n", 403
)


_client_state: ContextVar[ClientState] = ContextVar("client_state")


def _schedule_tool(
    executor: TimeSlicedExecutor, tool: Callable[..., object]
) -> Callable[..., object]:
    """Run `tool` in the queue of the other requests, instead of in the SDK's thread pool."""

    @wraps(tool)
    async def run_tool(**arguments: object) -> object:
        try:
            return await executor.run(partial(tool, **arguments), _client_state.get(ClientState()))
        except JobCancelledError as error:
            raise ToolError(str(error)) from None

    return run_tool


class McpEndpoint:
    def __init__(
        self,
        index: Index,
        options: Options,
        executor: TimeSlicedExecutor,
        record_request: Callable[[int, float], None],
    ) -> None:
        server = create_server(lambda: index, partial(_schedule_tool, executor))
        server.streamable_http_app(  # creates the session manager
            json_response=True,
            stateless_http=True,
            max_request_body_size=MAX_REQUEST_BYTES,
            # The SDK's own checks know neither --public-url nor --allow-origin.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        self._session_manager = server.session_manager
        self._record_request = record_request
        self._origins = set(options.allowed_origins)
        if options.public_url:
            self._origins.add(urls.get_origin(f"{options.public_url}/"))
        self._app = CORSMiddleware(
            self._session_manager.handle_request,
            allow_origins=options.allowed_origins,
            allow_methods=["POST"],
            allow_headers=["*"],
        )

    def run_lifespan(self, app: Starlette) -> AbstractAsyncContextManager[None]:
        return self._session_manager.run()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        _client_state.set(get_client_state(scope))

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record_request(message["status"], time.perf_counter() - started)
            await send(message)

        is_allowed = self._is_allowed_origin(Headers(scope=scope))
        app = self._app if is_allowed else _INVALID_ORIGIN_RESPONSE
        await app(scope, receive, send_and_record)

    def _is_allowed_origin(self, headers: Headers) -> bool:
        origin = headers.get("origin")
        if origin is None or not self._origins.isdisjoint([origin, "*"]):
            return True
        # Under DNS rebinding Origin also matches Host, so a match counts only on loopback.
        is_same_origin = origin == f"http://{headers.get('host')}"
        return is_same_origin and is_loopback(urls.get_hostname(f"{origin}/"))
