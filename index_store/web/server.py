"""Listening on a port, and running the application under uvicorn."""

import errno
import os
import socket
import sys

import uvicorn

from index_store.api import Index
from index_store.errors import SitesiftError
from index_store.utils.formatting import format_count
from index_store.web import bus_errors
from index_store.web.app import create_app
from index_store.web.connections import ACCEPT_BATCH_SIZE, BACKLOG, HttpProtocol, HttpServer
from index_store.web.options import Options
from index_store.web.telemetry import log

# A search releases the GIL often, and waits up to this long each time for another thread.
_SWITCH_INTERVAL_SECONDS = 0.0002


def run_server(index: Index, options: Options) -> None:
    config = uvicorn.Config(
        create_app(index, options),
        lifespan="on" if options.mcp else "off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=HttpProtocol,
        backlog=ACCEPT_BATCH_SIZE,
        timeout_graceful_shutdown=5,
    )
    bus_errors.install_handler()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    with _create_listener(options.host, options.port) as listener:
        host = f"[{options.host}]" if ":" in options.host else options.host
        address = f"http://{host}:{listener.getsockname()[1]}{options.base}/"
        public = f", for {options.public_url}/" if options.public_url else ""
        pages = format_count(len(index), "page")
        log.info("Serving %s at %s%s (Ctrl-C stops it)", pages, address, public)
        if options.mcp:
            log.info("The MCP endpoint is %s/mcp", options.public_url or address.rstrip("/"))
        HttpServer(config).run([listener])


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise SitesiftError(f"There is no host {host!r}. Give --host an address.") from None
    family, *_, address = min(addresses, key=lambda entry: entry[0])  # prefer IPv4
    try:
        listener = socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        option = "--host" if error.errno == errno.EADDRNOTAVAIL else "--port"
        cause = os.strerror(error.errno or 0)
        raise SitesiftError(
            f"Can't listen on {host}:{port}: {cause}. Choose another {option}."
        ) from None
    # Accepted sockets inherit TCP_NODELAY. Without it, delayed ACKs add 40 ms per response.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
