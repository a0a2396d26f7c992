"""A generated site: pages of 300 Zipf-distributed words and ten links each.

As a script: generated_site.py PAGES LATENCY HOSTS serves it on loopback, and prints its ports.
With a fourth argument, it has ETags and a sitemap, and a GET of /edit changes 1% of the pages.
"""

import asyncio
import random
import re
import string
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np

VOCABULARY = 500_000
WORDS_PER_PAGE = 300
HTML_HEADER = b"Content-Type: text/html; charset=utf-8\r\n"


def make_word(rank):
    letters = []
    rank += 26 * 26
    while rank:
        rank, letter = divmod(rank, 26)
        letters.append(string.ascii_lowercase[letter])
    return "".join(letters)


class Generator:
    def __init__(self, pages):
        self.pages = pages
        self.words = np.array([make_word(rank) for rank in range(VOCABULARY)], object)
        self._shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1))

    def make_page(self, number):
        """Return the page's title, text and link targets. The first four links form a tree."""
        rng = np.random.default_rng(number)
        words = self.words[self._shares.searchsorted(rng.random(WORDS_PER_PAGE) * self._shares[-1])]
        children = [n for n in range(4 * number + 1, 4 * number + 5) if n < self.pages]
        others = rng.integers(0, number + 1, 10 - len(children)).tolist()
        return " ".join(words[:4]), " ".join(words[4:]), children + others

    def make_html(self, number):
        title, text, links = self.make_page(number)
        anchors = " ".join(f'<a href="/{n or ""}">{make_word(n % 1000)}</a>' for n in links)
        return f"<!doctype html><title>{title}</title><p>{text}<p>{anchors}".encode()


class Server(asyncio.Protocol):
    def __init__(self, bodies, latency):
        self.bodies, self.latency = bodies, latency

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, request):
        status, headers, body = self.build_response(request.split(b" ", 2)[1][1:] or b"0", request)
        reply = b"HTTP/1.1 %b\r\n%bContent-Length: %d\r\n\r\n%b" % (
            status,
            headers,
            len(body),
            body,
        )
        asyncio.get_running_loop().call_later(self.latency, self.transport.write, reply)

    def build_response(self, name, request):
        if name.isdigit():
            return b"200 OK", HTML_HEADER, self.bodies[int(name)]
        return b"404 No", HTML_HEADER, b""


class EditableServer(Server):
    def __init__(self, bodies, latency, revisions):
        super().__init__(bodies, latency)
        self.revisions = revisions

    def build_response(self, name, request):
        if name == b"edit":
            rng = random.Random(sum(self.revisions))
            for number in rng.sample(range(len(self.bodies)), len(self.bodies) // 100):
                self.revisions[number] += 1
                self.bodies[number] += b"<p>Revised."
            return b"200 OK", b"", b""
        if name == b"sitemap.xml":
            return b"200 OK", b"Content-Type: application/xml\r\n", self.build_sitemap()
        status, headers, body = super().build_response(name, request)
        if name.isdigit():
            etag = b'"%d"' % self.revisions[int(name)]
            if re.search(rb"(?i)\nif-none-match: " + etag, request):
                return b"304 Not Modified", b"", b""
            headers += b"ETag: %b\r\n" % etag
        return status, headers, body

    def build_sitemap(self):
        port = self.transport.get_extra_info("sockname")[1]
        entries = "".join(
            f"<url><loc>http://127.0.0.1:{port}/{number or ''}</loc><lastmod>"
            f"2024-01-{revision + 1:02}T12:{number // 60 % 60:02}:{number % 60:02}Z</lastmod></url>"
            for number, revision in enumerate(self.revisions)
        )
        return f"<urlset>{entries}</urlset>".encode()


async def run_server(pages, latency, hosts, is_editable):
    generator = Generator(pages)
    bodies = [generator.make_html(number) for number in range(pages)]
    loop = asyncio.get_running_loop()
    protocol = partial(EditableServer, revisions=[0] * pages) if is_editable else Server
    servers = [
        await loop.create_server(partial(protocol, bodies, latency), "127.0.0.1", 0)
        for _ in range(hosts)
    ]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.Event().wait()


@contextmanager
def start_site(pages, latency=0.0, hosts=1, is_editable=False):
    """Serve the site from a subprocess, and yield the URL of each host."""
    command = [sys.executable, __file__, str(pages), str(latency), str(hosts)]
    command += ["editable"] if is_editable else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield [f"http://127.0.0.1:{port}/" for port in server.stdout.readline().split()]
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(
        run_server(int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), len(sys.argv) > 4)
    )
