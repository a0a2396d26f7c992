"""A loopback reverse proxy in front of a node, which adds TLS, a login or faults."""

import json
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class ProxyHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_bulk = "/_bulk" in self.path
        status, reply = self.server.intercept(self) or self.forward(self.body)
        content = b"" if self.command == "HEAD" else json.dumps(reply).encode()
        with suppress(OSError):  # the client may have been killed
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = handle_request

    def forward(self, body):
        with closing(HTTPConnection(self.server.upstream)) as connection:
            connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "{}")

    def log_message(self, *arguments):
        pass


@contextmanager
def run_proxy(location, intercept, ssl_context=None):
    """Yield the proxied `location`. `intercept(request)` returns (status, JSON), or None."""
    parts = urlsplit(location)
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.upstream, server.intercept = parts.netloc, intercept
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            scheme = "opensearch+https" if ssl_context else "opensearch+http"
            yield f"{scheme}://127.0.0.1:{server.server_port}{parts.path}"
        finally:
            server.shutdown()
