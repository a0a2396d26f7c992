"""Crawls on a fake network, whose results are read without starting another process."""

import hashlib
import os
import subprocess
import sys

from index_store import open_index
from support.command import Sitesift, get_path
from support.requirements import ROOT
from support.site import StubResponse, make_page


class Crawler(Sitesift):
    def __init__(self, directory):
        super().__init__(directory)
        self._network_log = directory / "network.log"
        self._network_log.touch()
        paths = [str(ROOT / "tests/crawl/fake_network"), self.env.get("PYTHONPATH")]
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.env["NETWORK_LOG"] = str(self._network_log)
        self.stderr = ""

    def crawl(self, *arguments, status=0):
        self.stderr = self("crawl", *arguments, status=status).stderr
        return self.stderr

    def run_scrapy(self, *arguments, status=0):
        command = [sys.executable, "-m", "scrapy", "crawl", "site", *map(str, arguments)]
        command += ["-s", f"INDEX_DIR={self.index}"]
        completed = subprocess.run(
            command, cwd=ROOT, env=self.env, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in completed.stderr, completed.stderr
        assert completed.returncode == status, completed.stderr
        return completed.stderr

    def get_network_calls(self, operation):
        """Return the logged arguments of `operation`, which is "resolve" or "connect"."""
        lines = map(str.split, self._network_log.read_text().splitlines())
        return {argument for name, argument in lines if name == operation}

    def list_pages(self):
        with open_index(self.index) as index:
            return list(index.pages())

    def list_paths(self):
        return list(self.get_depths())

    def list_urls(self):
        return [entry.url for entry in self.list_pages()]

    def get_depths(self):
        return {get_path(entry.url): entry.depth for entry in self.list_pages()}

    def search_scores(self, query):
        with open_index(self.index) as index:
            results = index.search(query, limit=1000)
            hits = [] if results.corrected else results
            return [(get_path(hit.url), round(hit.score, 4)) for hit in hits]

    def search_paths(self, query):
        return [path for path, _ in self.search_scores(query)]

    def diagnose_url(self, url):
        with open_index(self.index) as index:
            return index.why(url)

    def get_outcome(self, url):
        return self.diagnose_url(url).outcome

    def get_status(self):
        with open_index(self.index) as index:
            return index.status()


def make_word(key):
    """Return a unique alphabetic word for `key`."""
    digest = hashlib.sha256(str(key).encode()).digest()
    return "".join("bcdfghjklmnpqrtvwxz"[byte % 19] for byte in digest[:9])


def make_article(key, *links, head=""):
    return make_page(
        f"About {make_word(key)}", f"This page tells of {make_word(key)}.", links, head
    )


def make_linked_pages(graph):
    """Build pages from a map of each path to its links, including link-only paths."""
    paths = dict.fromkeys([*graph, *(link for links in graph.values() for link in links)])
    return {
        path: make_article(path, *graph.get(path, ())) for path in paths if path.startswith("/")
    }


def make_text_response(text, status=200, **headers):
    return StubResponse(text, status, headers, "text/plain")


def make_sitemap(urls, kind="urlset"):
    tag = "url" if kind == "urlset" else "sitemap"
    entries = "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in urls)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>'
        f'<{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{kind}>'
    )


def respond_in_sequence(*responses):
    """Return a handler that serves `responses` in order, then repeats the last one."""
    remaining = list(responses)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def block_until_set(event, response):
    """Return a handler that blocks until `event` is set, then serves `response`."""
    return lambda request: response if event.wait(100) else None


def list_fetched_pages(site):
    return [
        path
        for path in site.requested_paths
        if not path.endswith(("/robots.txt", "/sitemap.xml", "/llms.txt"))
    ]
