"""A TCP proxy on loopback that adds latency to each request."""

import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress


def relay_bytes(source, destination, latency):
    with suppress(OSError):
        while chunk := source.recv(2**16):
            time.sleep(latency)
            destination.sendall(chunk)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_WR)


class ProxyHandler(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
            for connection in (self.request, upstream):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            arguments = self.request, upstream, self.server.latency
            threading.Thread(target=relay_bytes, args=arguments, daemon=True).start()
            relay_bytes(upstream, self.request, 0)


class ProxyServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128


@contextmanager
def start_proxy(upstream_port, latency, port=0):
    """Yield the proxy's origin. `latency` is in seconds."""
    with ProxyServer(("127.0.0.1", port), ProxyHandler) as server:
        server.upstream_port, server.latency = upstream_port, latency
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
