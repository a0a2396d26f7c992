"""The ASGI application: routing and error handling."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from index_store.api import Index, Results
from index_store.errors import UsageError
from index_store.web import json_api, openapi, pages
from index_store.web.connections import get_client_state
from index_store.web.executor import JobCancelledError, TimeSlicedExecutor
from index_store.web.index_errors import IndexGuard
from index_store.web.middleware import SecurityMiddleware, is_forwarded
from index_store.web.options import Options
from index_store.web.parameters import Parameters
from index_store.web.query_log import QueryLog
from index_store.web.rendering import create_environment
from index_store.web.schemas import ErrorResponse
from index_store.web.status_page import STATUS_VIEWS
from index_store.web.telemetry import Metrics, log_request
lazy from index_store.web.mcp_endpoint import McpEndpoint

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_LONG_QUERY_BYTES = 500
_CLIENT_CLOSED_REQUEST = 499
_STATUS_PATHS = {*STATUS_VIEWS, *(endpoint.path for endpoint in json_api.STATUS_ENDPOINTS)}

type Handler = Callable[[Request], Response]


def create_app(index: Index, options: Options) -> ASGIApp:
    if options.status_pages and not index.is_local:
        raise UsageError("--status needs an index directory, not OpenSearch. Omit it.")
    options = replace(options, is_index_local=index.is_local)
    application = _Application(index, options)
    routes, lifespan = application.build_routes(), None
    if options.mcp:
        endpoint = McpEndpoint(
            index, options, application.executor, partial(application.record_request, "/mcp")
        )
        routes.append(Route("/mcp", endpoint))
        lifespan = endpoint.run_lifespan
    app = Starlette(
        routes=routes,
        lifespan=lifespan,
        exception_handlers={HTTPException: application.handle_http_error},
    )
    app.router.redirect_slashes = False  # behind a proxy, the redirect would use the wrong host
    return SecurityMiddleware(app, options)


def _make_json_response(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


class _Application:
    def __init__(self, index: Index, options: Options) -> None:
        self._index = index
        self._options = options
        self._templates = create_environment(options)
        self._public_templates = create_environment(replace(options, status_pages=False))
        self.executor = TimeSlicedExecutor()
        self._guard = IndexGuard(index)
        self._query_log = QueryLog(options.query_log) if options.query_log else None
        self._metrics = Metrics(index) if options.metrics else None
        self._endpoints = json_api.PUBLIC_ENDPOINTS + (
            json_api.STATUS_ENDPOINTS if options.shows_status else []
        )

    def build_routes(self) -> list[BaseRoute]:
        origins = self._options.allowed_origins
        routes: list[BaseRoute] = []
        for endpoint in self._endpoints:
            cors_origins = origins if endpoint in json_api.PUBLIC_ENDPOINTS else ()
            routes.append(
                self._make_route(endpoint.path, partial(self._respond_json, endpoint), cors_origins)
            )
        views = pages.list_views(self._options) | (
            STATUS_VIEWS if self._options.shows_status else {}
        )
        routes += [
            self._make_route(path, partial(self._respond_html, view))
            for path, view in views.items()
        ]
        if self._metrics:
            routes.append(Route("/metrics", self._metrics.serve_metrics))
        return [
            *routes,
            Route("/openapi.json", self._serve_openapi),
            Route("/opensearch.xml", self._serve_opensearch),
            Route("/embed.js", lambda request: FileResponse(_STATIC_DIRECTORY / "embed.js")),
            Mount("/static", StaticFiles(directory=_STATIC_DIRECTORY)),
        ]

    def _make_route(self, path: str, handler: Handler, origins: Sequence[str] = ()) -> Route:
        async def respond(request: Request) -> Response:
            started = time.perf_counter()
            try:
                response = await self._run_handler(path, handler, request)
            except HTTPException as error:
                response = await self.handle_http_error(request, error)
            self.record_request(path, response.status_code, time.perf_counter() - started)
            return response

        if not origins:
            return Route(path, respond)
        cors = Middleware(CORSMiddleware, allow_origins=origins)
        return Route(path, respond, methods=["GET", "OPTIONS"], middleware=[cors])

    async def _run_handler(self, path: str, handler: Handler, request: Request) -> Response:
        if path in _STATUS_PATHS and not self._shows_status(request.scope):
            raise HTTPException(404)
        job = partial(self._guard.call_handler, partial(handler, request))
        if path == "/health":  # bypasses the queue
            return await asyncio.to_thread(job)
        client = get_client_state(request.scope)
        client.is_slow |= len(request.scope["query_string"]) > _LONG_QUERY_BYTES
        try:
            return await self.executor.run(job, client)
        except JobCancelledError as error:
            status = _CLIENT_CLOSED_REQUEST if client.is_disconnected else 429
            raise HTTPException(status, str(error), {"Retry-After": "1"}) from None

    def _shows_status(self, scope: Scope) -> bool:
        options = self._options
        return options.shows_status and (options.status_pages or not is_forwarded(scope))

    def record_request(self, path: str, status: int, seconds: float) -> None:
        if self._metrics:
            self._metrics.record_request(path, status, seconds)
        if self._options.log_requests:
            log_request(path, status, seconds)

    def _respond_json(self, endpoint: json_api.Endpoint, request: Request) -> Response:
        params = Parameters(request)
        value = result = endpoint.handler(self._index, params)
        if isinstance(result, Results):
            value = result.to_dict(full=params.get_bool("full"), explain=params.get_bool("explain"))
            if self._query_log and endpoint.path == "/api/search":
                self._query_log.record_search(params, result)
        return _make_json_response(value)

    def _respond_html(self, view: pages.View, request: Request) -> Response:
        params = Parameters(request)
        result = view(self._index, params)
        if isinstance(result, pages.Redirect):
            return RedirectResponse(self._options.base + result.path, 303)
        text = self._render_template(request, result.template, params=params, **result.values)
        if self._query_log and (results := result.values.get("results")) is not None:
            self._query_log.record_search(params, results)
        return HTMLResponse(text)

    def _render_template(self, request: Request, template: str, /, **values: object) -> str:
        templates = self._templates if self._shows_status(request.scope) else self._public_templates
        return templates.get_template(template).render(values)

    def _get_base_url(self, request: Request) -> str:
        return self._options.public_url or str(request.base_url).removesuffix("/")

    def _serve_openapi(self, request: Request) -> Response:
        shows_status = self._shows_status(request.scope)
        endpoints = self._endpoints if shows_status else json_api.PUBLIC_ENDPOINTS
        ranks = self._guard.call_handler(self._index.ranks)
        document = openapi.build_document(endpoints, self._get_base_url(request), ranks)
        return _make_json_response(document)

    def _serve_opensearch(self, request: Request) -> Response:
        text = self._render_template(request, "opensearch.xml", address=self._get_base_url(request))
        return Response(text, media_type="application/opensearchdescription+xml")

    async def handle_http_error(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        path, status, message = request.scope["path"], error.status_code, error.detail
        if path in _STATUS_PATHS and not self._index.is_local:
            message = "The status pages need an index directory, and this index is in OpenSearch."
        elif path in _STATUS_PATHS and not self._shows_status(request.scope):
            message = "The status pages are off. To show them, start the server with --status."
        elif path == "/mcp":
            message = "MCP is off. To serve it, start the server with --mcp."
        elif status == 405:
            message = "This server changes nothing, so it only takes GET requests."
        elif message == "Not Found":
            message = "There is nothing at this address."
        if path.startswith(("/api/", "/health", "/openapi.json")):
            response = _make_json_response(ErrorResponse(message), status)
        else:
            response = HTMLResponse(
                self._render_template(request, "error.html", message=message), status
            )
        response.headers.update(error.headers or {})
        return response
