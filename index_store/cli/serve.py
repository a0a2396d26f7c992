"""The `serve` command."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path

from index_store import urls
from index_store.api import open_index
from index_store.cli.main import Action, add_index_option, parse_non_negative_int
from index_store.mcp import require_sdk
from index_store.web import server
from index_store.web.options import Options
from index_store.web.telemetry import start_logging


def serve(parser: ArgumentParser) -> Action:
    add = parser.add_argument
    add("--host", default=Options.host, help="the address to listen on (default: %(default)s)")
    add(
        "--port",
        type=_parse_port,
        default=Options.port,
        help="0 selects a free port (default: 8000)",
    )
    add("--title", default=Options.title, metavar="TEXT", help="the name at the top of the page")
    add(
        "--public-url",
        type=_parse_public_url,
        metavar="URL",
        help="this server's URL behind a proxy",
    )
    add(
        "--allow-origin",
        type=_parse_origin,
        action="append",
        metavar="ORIGIN",
        help="a site whose pages may call the API, or * for all; may be repeated",
    )
    add(
        "--status",
        action=BooleanOptionalAction,
        help="show the status page, or with --no-status hide it "
        "(default: shown only on loopback, to direct requests, with no --public-url or --simple)",
    )
    add("--mcp", action="store_true", help="serve MCP at /mcp, for assistants (the mcp extra)")
    add("--simple", action="store_true", help="a page for visitors: no stems, scores or side pages")
    add("--metrics", action="store_true", help="serve Prometheus metrics at /metrics")
    add("--log-requests", action="store_true", help="log each request's route, status and time")
    add(
        "--query-log",
        type=lambda text: Path(text).expanduser(),
        metavar="FILE",
        help="append each search to this file, for the queries command",
    )
    add("--log-json", action="store_true", help="write messages as JSON lines")
    add_index_option(parser, repeatable=True, allows_remote=True)

    def run(arguments: Namespace) -> None:
        if arguments.mcp:
            require_sdk()
        options = Options(
            host=arguments.host.lower().strip("[]"),
            port=arguments.port,
            title=arguments.title,
            public_url=arguments.public_url or "",
            allowed_origins=tuple(arguments.allow_origin or ()),
            status_pages=arguments.status,
            mcp=arguments.mcp,
            is_simple=arguments.simple,
            metrics=arguments.metrics,
            log_requests=arguments.log_requests,
            query_log=arguments.query_log,
        )
        with open_index(arguments.index) as index:
            start_logging(arguments.log_json)
            server.run_server(index, options)

    return run


def _parse_port(text: str) -> int:
    if parse_non_negative_int(text) > 65535:
        raise ArgumentTypeError(f"{text} is not a port, from 0 to 65535")
    return int(text)


def _parse_public_url(text: str) -> str:
    url = urls.normalize_url(text, "about:blank")
    if url is None or "?" in text or "#" in text:
        raise ArgumentTypeError(f"{text!r} is not an address like https://example.org/search")
    return url.rstrip("/")


def _parse_origin(text: str) -> str:
    if text == "*":
        return text
    url = urls.normalize_url(text, "about:blank")
    if url is None or urls.get_path_and_query(url) != "/" or "*" in url:
        raise ArgumentTypeError(f"{text!r} is not an origin like https://example.org, with no path")
    return urls.get_origin(url)
