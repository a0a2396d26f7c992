"""`sitesift demo`: a small site about an invented island, crawled on loopback and searched."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from crawler.cli.runner import run_crawl
from index_store.catalog.reader import CatalogReader
from index_store.cli.main import COMMANDS, run_command
from index_store.errors import SitesiftError
from index_store.store.paths import CATALOG, format_index_option
from index_store.utils.formatting import print_message

_SITE_DIRECTORY = Path(__file__).with_name("site")
_SEED_PATH = "/skerry/"
_QUERY = '"tide tables" ferry'


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: object) -> None:
        pass


def _get_previous_port(index_directory: Path) -> int:
    """Return the previous demo's port, so that its pages are recrawled, or 0 for any port."""
    if not (index_directory / CATALOG).exists():
        return 0
    catalog = CatalogReader(index_directory)
    seeds = [url for _, url, _ in catalog.list_seeds()]
    catalog.close()
    if not all(url.startswith("http://127.0.0.1:") and url.endswith(_SEED_PATH) for url in seeds):
        raise SitesiftError(
            f"{index_directory} contains another site's index. Choose another --index."
        )
    return int(seeds[0].split("/")[2].partition(":")[2]) if seeds else 0


def run_demo(index: str) -> int:
    index_directory = Path(index).expanduser()
    address = "127.0.0.1", _get_previous_port(index_directory)
    try:
        server = ThreadingHTTPServer(
            address, partial(_QuietHandler, directory=str(_SITE_DIRECTORY))
        )
    except OSError as error:
        raise SitesiftError(
            f"Can't serve the demo site: {error.strerror}. Delete {index_directory}, and try again."
        ) from None
    seed = f"http://127.0.0.1:{server.server_port}{_SEED_PATH}"
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        print_message(f"$ sitesift crawl {seed}{format_index_option(index_directory)}")
        exit_status = run_crawl({"seed": [seed], "index": index_directory, "settings": []})
        server.shutdown()
    if exit_status:
        return exit_status
    print_message("")
    print_message(f"$ sitesift search '{_QUERY}'{format_index_option(index_directory)}")
    exit_status = run_command(["search", _QUERY, "--index", str(index_directory)], COMMANDS)
    print_message(
        "The demo site has now stopped. Its index can still be searched, but its links won't open."
    )
    return exit_status
