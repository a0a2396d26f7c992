"""Peak memory of crawls that meet many URLs: frontier.py [URL_COUNT...].

Each page links to 2,000 new URLs in scope, and --max-pages ends the crawl with all of them queued.
"""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from common import SITESIFT, WORK_DIRECTORY, print_table
from generated_site import make_word
from timing import measure_time_and_memory, remove_directory

from index_store import open_index

LINKS_PER_PAGE = 2000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("-")[2].removeprefix("/") or "0"
        if not name.isdigit():
            return self.send_error(404)
        first = int(name) * LINKS_PER_PAGE + 1
        links = (f"/page/{make_word(n)}-{n}" for n in range(first, first + LINKS_PER_PAGE))
        anchors = "".join(f'<a href="{link}"></a>' for link in links)
        text = " ".join(make_word(first + offset) for offset in range(100))
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<title>{make_word(first)}</title><p>{text}</p>{anchors}".encode())

    def log_message(self, *arguments):
        pass


def measure_crawl(url, url_count):
    index = remove_directory(WORK_DIRECTORY / "frontier")
    options = ["--max-pages", url_count // LINKS_PER_PAGE, "--index", index]
    seconds, megabytes = measure_time_and_memory(SITESIFT, "crawl", url, *options)
    met_count = sum(open_index(index).status().outcomes.values())
    return f"{met_count:,}", f"{seconds:.0f} s", f"{megabytes:.0f} MB"


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        counts = map(int, sys.argv[1:] or [500_000, 5_000_000])
        print_table(["URLs met", "time", "peak memory"], (measure_crawl(url, n) for n in counts))
