"""Large generated sites: scale.py [crawl] [build] [use]. `use` needs what `build` makes."""

import asyncio
import random
import socket
import subprocess
import sys
import time
import urllib.request
from array import array
from contextlib import closing
from statistics import median

from assistants import call_tool, create_client
from common import SITESIFT, WORK_DIRECTORY, print_table
from generated_site import Generator, make_word, start_site
from timing import measure_time_and_memory, remove_directory, time_command, time_each_call

from index_store import open_index
from index_store.catalog.outcomes import INDEXED
from index_store.catalog.reader import CatalogReader
from index_store.catalog.records import PageState, ParseData, Signatures, UrlRecord
from index_store.catalog.writer import CatalogWriter
from index_store.document import Document
from index_store.web import json_api, pages
from index_store.web.options import Options
from index_store.web.status_page import STATUS_VIEWS

CRAWL_PAGE_COUNT, INDEX_PAGE_COUNT = 100_000, 1_000_000
LARGE_INDEX = WORK_DIRECTORY / "million"
SITE = "https://generated.test/"


def measure_crawl():
    index = remove_directory(WORK_DIRECTORY / "hundred-thousand")
    with start_site(CRAWL_PAGE_COUNT) as [url]:
        elapsed, megabytes = measure_time_and_memory(SITESIFT, "crawl", url, "--index", index)
    with closing(CatalogReader(index)) as catalog:
        times = sorted(record.fetched_at for record in catalog.iter_records_with_content())
    assert len(times) == CRAWL_PAGE_COUNT
    first, overall_rate = 10_000 / (times[9_999] - times[0]), CRAWL_PAGE_COUNT / elapsed
    summary = (
        f"{overall_rate:.0f} pages/s, {overall_rate / first:.0%} of the rate on the first 10,000"
    )
    yield [f"crawl of {CRAWL_PAGE_COUNT:,} pages, whole process", summary, "80%"]
    yield ["its memory", f"{megabytes:.0f} MB", "1,000 MB"]


def fill_catalog(directory, page_count):
    generator = Generator(page_count)
    with closing(CatalogWriter(remove_directory(directory), "a benchmark")) as catalog:
        for number in range(page_count):
            title, text, links = generator.make_page(number)
            record = UrlRecord(
                catalog.allocate_url_id(), f"{SITE}{number}", depth=0, crawl_order=number
            )
            parse_data = ParseData(
                Signatures(number, 0), None, array("I", [n + 1 for n in links]), 10
            )
            texts = "\n".join(make_word(n % 1000) for n in links)
            record.document = catalog.add_document(
                Document(title, text), parse_data, texts, 2000, 0
            )
            catalog.set_outcome(record, INDEXED)
            catalog.set_page(record.id, PageState(record.document, True), parse_data)
            if number % 50_000 == 0:
                catalog.commit()
        catalog.commit()


def measure_build():
    fill_catalog(LARGE_INDEX, INDEX_PAGE_COUNT)
    elapsed, megabytes = measure_time_and_memory(SITESIFT, "reindex", "--index", LARGE_INDEX)
    segments = sum(file.stat().st_size for file in (LARGE_INDEX / "whoosh").iterdir())
    catalog = (LARGE_INDEX / "catalog.sqlite").stat().st_size
    sizes = f"segments {segments / 1e9:.2f} GB, catalog {catalog / 1e9:.2f} GB"
    yield [
        f"index of {INDEX_PAGE_COUNT:,} pages",
        f"{elapsed:.0f} s, {megabytes:.0f} MB; {sizes}",
        "4,000 MB",
    ]


def measure_usage():
    generator, rng, index = Generator(INDEX_PAGE_COUNT), random.Random(2), open_index(LARGE_INDEX)

    def sample_query(lengths):
        words, start = (
            generator.make_page(rng.randrange(INDEX_PAGE_COUNT))[1].split(),
            rng.randrange(290),
        )
        return " ".join(words[start : start + rng.choice(lengths)])

    for name, queries in {
        "queries": [sample_query((1, 2, 3)) for _ in range(500)],
        "phrases": [f'"{sample_query((2, 3))}"' for _ in range(500)],
    }.items():
        times = time_each_call(lambda query: [hit.url for hit in index.search(query)], queries)
        summary = f"median {median(times) * 1e3:.1f} ms, p99 {times[494] * 1e3:.0f} ms"
        yield [name, summary, "10 ms, 250 ms"]
    with start_site(20) as [url]:
        small = remove_directory(WORK_DIRECTORY / "small")
        time_command(SITESIFT, "crawl", url, "--index", small)
        large_ms, small_ms = (
            median(time_each_call(lambda f: open_index(f).close(), [directory] * 20)) * 1e3
            for directory in (LARGE_INDEX, small)
        )
        yield ["opening", f"{large_ms:.1f} ms; {small_ms:.1f} ms for 20 pages", "the same"]
        page, common = f"{SITE}77777", make_word(0)
        commands = {
            "search": ("search", common),
            "search --sort date": ("search", common, "--sort", "date"),
            "search after:": ("search", f"{common} after:1960"),
            "search, misspelled": ("search", f"{make_word(400_000)}qqq"),
            "search, two indexes": ("search", common, "--index", small),
            **{name: (name, page) for name in ("page", "read", "why", "similar")},
            **{name: (name,) for name in ("status", "broken", "words", "pages", "check")},
            "remove": ("remove", f"{SITE}{random.randrange(INDEX_PAGE_COUNT)}"),  # a new one
            "crawl of one page": ("crawl", url, "--depth", 0),
            "crawl, again": ("crawl", url, "--depth", 0),
        }
        for name, command in commands.items():
            elapsed, megabytes = measure_time_and_memory(SITESIFT, *command, "--index", LARGE_INDEX)
            memory = f", {megabytes:.0f} MB" if elapsed > 1 else ""
            yield [f"`{name}`", f"{elapsed:.2f} s{memory}", ""]
    for name, line_count in (("report", 150_000), ("export", 10_000)):
        first_lines = f"{SITESIFT} {name} --index {LARGE_INDEX} | head -n {line_count}"
        elapsed, megabytes = measure_time_and_memory("sh", "-c", first_lines)
        yield [f"`{name}`, its first 10,000 pages", f"{elapsed:.1f} s, {megabytes:.0f} MB", ""]
    yield from measure_web_routes(page, common)
    yield from asyncio.run(measure_mcp_tools(page, common))


async def measure_mcp_tools(page, common):
    calls = {
        "search": {"query": common},
        "read_page": {"url": page},
        "list_pages": {"prefix": "/7"},
    }
    started = time.perf_counter()
    async with create_client(LARGE_INDEX) as client:
        rows = [["`mcp`, until it is ready", f"{time.perf_counter() - started:.2f} s", ""]]
        for name, arguments in calls.items():
            started = time.perf_counter()
            await call_tool(client, name, arguments)
            rows.append([f"its `{name}`, first call", f"{time.perf_counter() - started:.2f} s", ""])
    return rows


def measure_web_routes(page, common):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    paths = [endpoint.path for endpoint in json_api.PUBLIC_ENDPOINTS + json_api.STATUS_ENDPOINTS]
    query_string = f"q={common}&stem={common}&url={page}&full=1"
    paths += [*pages.list_views(Options()), *STATUS_VIEWS]
    routes = [f"{path}?{query_string}" for path in paths]
    routes.append(f"/api/complete?q={common[:1]}")
    command = [SITESIFT, "serve", "--port", str(port), "--index", LARGE_INDEX]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        time.sleep(3)
        try:
            slowest, route = max((time_route(port, route), route) for route in routes)
        finally:
            server.terminate()
    yield ["the slowest web route, first call", f"{slowest:.2f} s, {route.partition('?')[0]}", ""]


def time_route(port, route):
    url = f"http://127.0.0.1:{port}{route}"
    return time_each_call(lambda url: urllib.request.urlopen(url).read(), [url])[0]


if __name__ == "__main__":
    parts = {"crawl": measure_crawl, "build": measure_build, "use": measure_usage}
    rows = (row for name in sys.argv[1:] or parts for row in parts[name]())
    print_table(["work", "result", "target"], rows)
