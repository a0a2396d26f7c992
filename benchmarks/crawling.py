"""Crawling under latency, refreshing, and rendering. Splash is timed if SPLASH_URL is set."""

import os
from statistics import median

from common import SITES, SITESIFT, WORK_DIRECTORY, print_table, run_sitesift
from generated_site import start_site
from timing import remove_directory, time_command

from index_store import open_index

INDEX = WORK_DIRECTORY / "index"


def time_crawl(*arguments):
    return time_command(SITESIFT, "crawl", *arguments, "--index", remove_directory(INDEX))


def get_stats():
    with open_index(INDEX) as index:
        return index.status().stats


def iter_rows():
    pages, latency = 5000, 0.05
    with start_site(pages, latency) as [url]:
        rate = pages / time_crawl(url)
    share = rate / (8 / latency)
    yield ["50 ms of latency, whole process", f"{rate:.0f} pages/s, {share:.0%} of the most", "90%"]

    time_crawl(SITES["jdk"])
    before = {file.name: file.stat().st_mtime_ns for file in (INDEX / "whoosh").iterdir()}
    elapsed = time_command(SITESIFT, "crawl", "--index", INDEX)
    after = {file.name: file.stat().st_mtime_ns for file in (INDEX / "whoosh").iterdir()}
    bodies, written = (
        get_stats().get("downloader/response_status_count/200", 0),
        len(after.items() - before.items()),
    )
    yield [
        "refresh of unchanged jdk",
        f"{elapsed:.1f} s, {bodies} bodies, {written} files",
        "0 and 0",
    ]

    splash = os.environ.pop("SPLASH_URL", None)
    for name in ("postgresql", "python", "jdk"):
        pairs = [
            (time_crawl(SITES[name]), time_crawl(SITES[name], "--render", "auto")) for _ in range(3)
        ]
        plain, auto = map(median, zip(*pairs, strict=True))
        summary = f"{get_stats().get('sitesift/rendered', 0)} rendered, {auto / plain - 1:+.1%}"
        yield [f"`--render auto`, {name}", summary, "0, under 5%"]
    renderers = {"browser": ()} | ({"splash": ("-s", f"SPLASH_URL={splash}")} if splash else {})
    for name, settings in renderers.items():
        elapsed = time_crawl(SITES["postgresql"], "--max-pages", 200, "--render", name, *settings)
        yield [f"`--render {name}`, postgresql", f"{200 / elapsed:.1f} pages/s", ""]
    run_sitesift("check", "--index", INDEX)


if __name__ == "__main__":
    print_table(["work", "result", "target"], iter_rows())
