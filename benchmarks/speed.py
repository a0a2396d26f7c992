"""sitesift beside the fastest alternatives, with default settings. Medians of three runs.

Arguments choose the parts, and the sites of `crawl` and `latency`; see --help. Tantivy is given all
the threads it asks for.
"""

import argparse
import random
import re
import sys
import time
from contextlib import contextmanager
from functools import cache, partial
from statistics import median
from urllib.parse import urlsplit
from urllib.request import urlopen

import peers
import wiki
from common import (
    SITES,
    SITESIFT,
    UNTUNED_SITES,
    WORK_DIRECTORY,
    iter_stored_pages,
    print_table,
    run_sitesift,
)
from delaying_proxy import start_proxy
from generated_site import start_site
from generated_sites import build_mkdocs_site, load_articles, serve_directory
from timing import measure_time_and_memory, remove_directory, time_command, time_each_call

from index_store import open_index

RUNS = 3
JDK_DIRECTORY = WORK_DIRECTORY / "sites/root/usr/share/doc/openjdk-17-jre-headless/api"
HTML_ONLY = ("--exclude", "*.txt")
INDEX, MIRROR = WORK_DIRECTORY / "index", WORK_DIRECTORY / "mirror"
LARGE_SITES = ("jdk", "linux", "libstdc++")
LATENCY_SECONDS = 0.05
REFRESH_PAGE_COUNT = 10_000


def measure_medians(*measures):
    """Return each measure's median. Runs are interleaved, so machine load affects all equally."""
    rounds = [[measure() for measure in measures] for _ in range(RUNS)]
    return [median(column) for column in zip(*rounds, strict=True)]


def make_row(work, ours, peer, peer_value, target, unit="s", scale=1):
    formatted = [
        f"{value * scale:,.{2 if scale == 1 else 0}f} {unit}" for value in (ours, peer_value)
    ]
    return [work, formatted[0], f"{peer}: {formatted[1]}", f"{peer_value / ours:.2f}×", target]


def time_crawl(*seed):
    return time_command(SITESIFT, "crawl", *seed, *HTML_ONLY, "--index", remove_directory(INDEX))


def time_wget(url, *options):
    wget = ["wget2", "-q", "-r", "-l", "inf", "--max-threads", 8, "-nH", "--reject", "*.txt"]
    # Status 8 is for the sites' broken links.
    return time_command(*wget, *options, "-P", remove_directory(MIRROR), url, allowed=(0, 8))


def time_pagefind(directory):
    output = remove_directory(WORK_DIRECTORY / "peer")
    return time_command(
        sys.executable, "-m", "pagefind", "--site", directory, "--output-path", output
    )


def time_omindex(directory):
    only_html = ["--mime-type-match=*.html:text/html", "--mime-type-match=*:ignore"]
    return time_command(
        "omindex",
        *only_html,
        "--db",
        remove_directory(WORK_DIRECTORY / "peer"),
        "--url",
        "/",
        directory,
    )


class FasterIndexer:
    """A measure that times Pagefind and omindex in its first call, and then only the faster."""

    def __init__(self, directory):
        self.name = None
        self._directory = directory

    def __call__(self):
        timers = {"Pagefind": time_pagefind, "omindex": time_omindex}
        names = [self.name] if self.name else timers
        seconds, self.name = min((timers[name](self._directory), name) for name in names)
        return seconds


def measure_site(label, url, target, *wget_options):
    indexer = FasterIndexer(MIRROR)
    ours, wget, indexing = measure_medians(
        partial(time_crawl, url), partial(time_wget, url, *wget_options), indexer
    )
    with open_index(INDEX) as index:
        work = f"URL to searchable, {label} ({len(index):,} pages)"
    return make_row(work, ours, f"wget2 + {indexer.name}", wget + indexing, target)


def measure_crawls(site_names):
    for name, url in (SITES | UNTUNED_SITES).items():
        if name in site_names:
            yield measure_site(name, url, "2×" if name in LARGE_SITES else "1.5×")


def measure_memory():
    command = [SITESIFT, "crawl", SITES["jdk"], "--index", remove_directory(INDEX)]
    yield ["memory for jdk", f"{measure_time_and_memory(*command)[1]:.0f} MB", "", "", "500 MB"]


@contextmanager
def serve_delayed_wiki():
    upstream_port = wiki.PORT + 1
    with wiki.start_wiki(upstream_port), start_proxy(upstream_port, LATENCY_SECONDS, wiki.PORT):
        time_crawl(wiki.URL)  # fills PHP's and MediaWiki's caches
        yield wiki.URL


@contextmanager
def serve_delayed_mkdocs_site():
    directory = remove_directory(WORK_DIRECTORY / "versioned-site")
    with (
        serve_directory(directory / "public") as upstream,
        start_proxy(urlsplit(upstream).port, LATENCY_SECONDS) as origin,
    ):
        build_mkdocs_site(directory, origin, load_articles())
        yield f"{origin}/"


DELAYED_SITES = {"mediawiki": serve_delayed_wiki, "mkdocs": serve_delayed_mkdocs_site}


def measure_crawls_with_latency(site_names):
    for name, serve_site in DELAYED_SITES.items():
        if name in site_names:
            with serve_site() as url:
                # Both indexers read only *.html, and a wiki's URLs have no suffix.
                label = f"{name} at {LATENCY_SECONDS * 1000:.0f} ms"
                yield measure_site(label, url, "2×", "--adjust-extension")


def measure_directory_indexing():
    indexer = FasterIndexer(JDK_DIRECTORY)
    ours, indexing = measure_medians(partial(time_crawl, JDK_DIRECTORY), indexer)
    yield make_row("directory to searchable, jdk", ours, indexer.name, indexing, "2×")


def measure_refreshes():
    with start_site(REFRESH_PAGE_COUNT, LATENCY_SECONDS, is_editable=True) as [url]:

        def time_refresh(*options):
            urlopen(f"{url}edit").close()
            seconds = time_command(SITESIFT, "crawl", *options, "--index", INDEX)
            with open_index(INDEX) as index:
                changed_count = index.status().stats["sitesift/pages/changed"]
            if changed_count != REFRESH_PAGE_COUNT // 100:
                sys.exit(f"A refresh with options {options} found {changed_count} changed pages.")
            return seconds

        time_crawl(url)
        ours, plain = measure_medians(partial(time_refresh, "--trust-lastmod"), time_refresh)
    work = (
        f"`--trust-lastmod`, {REFRESH_PAGE_COUNT:,} pages with 1% changed, "
        f"at {LATENCY_SECONDS * 1000:.0f} ms"
    )
    yield make_row(work, ours, "a plain refresh", plain, "20×")


def sample_queries(pages, rng, count, lengths):
    """Sample runs of consecutive words from `pages`, so term frequencies match the corpus."""
    queries = []
    while len(queries) < count:
        words = re.findall(r"\w+", rng.choice(pages)[2][:50_000].lower())
        start, length = rng.randrange(len(words) + 1), rng.choice(lengths)
        sample = words[start : start + length]
        if len(sample) == length and all(word.isalpha() for word in sample):
            queries.append(" ".join(sample))
    return queries


@cache
def build_corpus():
    """Return the directory of an index of all SITES, its pages, and plain and phrase queries."""
    directory = remove_directory(WORK_DIRECTORY / "all-sites")
    run_sitesift("crawl", *SITES.values(), *HTML_ONLY, "--index", directory)
    pages, rng = list(iter_stored_pages(directory)), random.Random(9)
    plain = sample_queries(pages, rng, 1000, (1, 2, 3))
    phrases = [f'"{query}"' for query in sample_queries(pages, rng, 1000, (2, 3))]
    return directory, pages, plain, phrases


def measure_queries(directory, run_peer_query, queries):
    """Return sitesift's and the peer's median seconds for a query."""
    with open_index(directory) as index:

        def run_query(query):
            results = index.search(query)
            return results.total, [(hit.url, hit.title) for hit in results]

        return measure_medians(
            lambda: median(time_each_call(run_query, queries)),
            lambda: median(time_each_call(run_peer_query, queries)),
        )


def measure_stock_whoosh():
    directory, pages, plain, _ = build_corpus()
    whoosh = peers.Whoosh(pages, WORK_DIRECTORY / "peer")
    ours, peer_value = measure_queries(directory, whoosh.run, plain[:200])
    yield make_row("a query of 1 to 3 words", ours, "stock Whoosh", peer_value, "50×", "µs", 1e6)


def measure_engines():
    directory, pages, plain, phrases = build_corpus()
    built = []

    def build_tantivy():
        built.clear()
        started = time.perf_counter()
        built.append(peers.Tantivy(pages, WORK_DIRECTORY / "tantivy"))
        return time.perf_counter() - started

    ours, peer_value = measure_medians(
        lambda: time_command(SITESIFT, "reindex", "--index", directory), build_tantivy
    )
    yield make_row(f"reindex, {len(pages):,} pages", ours, "Tantivy", peer_value, "1×")
    sizes = [
        sum(f.stat().st_size for f in d.iterdir())
        for d in (directory / "whoosh", WORK_DIRECTORY / "tantivy")
    ]
    yield make_row("size of the inverted index", sizes[0], "Tantivy", sizes[1], "0.4×", "MB", 1e-6)

    for work, queries in (("a query of 1 to 3 words", plain), ("a phrase", phrases)):
        ours, peer_value = measure_queries(directory, built[0].run, queries)
        yield make_row(work, ours, "Tantivy", peer_value, "1×", "µs", 1e6)

    def make_repeated_timer(*command):
        return lambda: median(time_command(*command) for _ in range(10))

    ours, peer_value = measure_medians(
        make_repeated_timer(SITESIFT, "search", "thread pool", "--index", directory),
        make_repeated_timer(sys.executable, "-c", "import numpy"),
    )
    yield make_row(
        "`sitesift search`, whole process", ours, "importing NumPy", peer_value, "0.5×", "ms", 1e3
    )


def main():
    site_names = [*SITES, *UNTUNED_SITES, *DELAYED_SITES]
    parts = {
        "crawl": lambda: measure_crawls(arguments.sites),
        "memory": measure_memory,
        "latency": lambda: measure_crawls_with_latency(arguments.sites),
        "directory": measure_directory_indexing,
        "lastmod": measure_refreshes,
        "engine": measure_engines,
        "whoosh": measure_stock_whoosh,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(parts), help="default: all")
    parser.add_argument("--sites", nargs="+", choices=site_names, default=site_names)
    arguments = parser.parse_args()
    rows = (row for name in arguments.parts or parts for row in parts[name]())
    print_table(["work", "sitesift", "beside", "ratio", "target"], rows)


if __name__ == "__main__":
    main()
