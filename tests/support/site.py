"""A real HTTP server whose pages a test sets, and which logs each request."""

import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class StubResponse:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str | None = "text/html; charset=utf-8"
    delay: float = 0


@dataclass
class RecordedRequest:
    path: str
    headers: dict
    time: float
    status: int = 0


def make_page(title="", text="", links=(), head=""):
    anchors = " ".join(f'<a href="{link}">link</a>' for link in links)
    return f"<!doctype html><head><title>{title}</title>{head}</head><p>{text}</p>{anchors}"


def add_etag(html):
    def respond(request):
        is_same = request.headers.get("If-None-Match") == '"1"'
        return StubResponse("", 304) if is_same else StubResponse(html, 200, {"ETag": '"1"'})

    return respond


def make_redirect(location, status=302, **headers):
    return StubResponse(status=status, headers={"Location": location, **headers})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        recorded = RecordedRequest(self.path, dict(self.headers), time.monotonic())
        site.log.append(recorded)
        response = site.pages.get(self.path, site.fallback)
        if callable(response):
            response = response(self)
            if response is None:  # the function has written to the socket itself
                self.close_connection = True
                return
        if not isinstance(response, StubResponse):
            response = StubResponse(response)
        time.sleep(response.delay)
        body = response.body.encode() if isinstance(response.body, str) else response.body
        recorded.status = response.status
        self.send_response(response.status)
        if response.content_type:
            self.send_header("Content-Type", response.content_type)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.do_GET()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # the crawler disconnects deliberately in many tests


class Site:
    """`pages` maps a path to HTML, a StubResponse, or a function of the handler returning one."""

    def __init__(self, pages=None, tls=None):
        self.pages = dict(pages or {})
        self.fallback = StubResponse("not found", 404)
        self.log = []
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, path="/"):
        return self.origin + path

    @property
    def requested_paths(self):
        return [recorded.path for recorded in self.log]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
