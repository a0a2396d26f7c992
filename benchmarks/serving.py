"""Load `sitesift serve` with wrk: alone, beside slow queries, during a crawl, and in Chinese.

    python benchmarks/serving.py INDEX SITE_URL

It works on a copy of INDEX. The site must be one that INDEX doesn't hold, so that the crawl writes.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from urllib.parse import urlencode

from index_store import open_index
from index_store.errors import SitesiftError

SITESIFT = [sys.executable, "-m", "crawler"]
QUERIES = 5000
CONNECTIONS = 8
CHINESE_MANUAL = Path("/usr/share/debian-reference")
ROUTES = {"API": "/api/search", "HTML page": "/"}

WRK_SCRIPT = """
local paths, at = {}, 0
function init(args) for line in io.lines(args[1]) do paths[#paths + 1] = line end end
function request() at = at % #paths + 1; return wrk.format("GET", paths[at]) end
function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  print(string.format('{"requests": %d, "seconds": %f, "p50": %f, "p99": %f, "errors": %d}',
    summary.requests, summary.duration / 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, errors))
end
"""


def sample_queries(index, timeout):
    """One to three words in a row from the pages' text, each query with ten hits or more."""
    rng = random.Random(1)
    stems = [stem.word for stem in index.words() if stem.word.isalpha() and stem.pages >= 3]
    queries, deadline = set(), time.monotonic() + timeout
    for stem in rng.sample(stems, len(stems)):
        for hit in index.search(stem, 5):
            words = re.findall(r"[^\W\d_]{2,}", hit.snippet.lower())
            start = rng.randrange(len(words) or 1)
            query = " ".join(words[start : start + rng.randint(1, 3)])
            if index.search(query, 0).total >= 10:
                queries.add(query)
        if len(queries) >= QUERIES or time.monotonic() > deadline:
            break
    return rng.sample(sorted(queries), len(queries))


def sample_chinese_queries(index):
    """Two to four consecutive Han characters from the pages' text, with ten hits or more."""
    rng = random.Random(1)
    text = " ".join(hit.snippet for word in "的是在用文件系统" for hit in index.search(word, 20))
    queries = sorted({run[: rng.randint(2, 4)] for run in re.findall("[一-鿿]{2,4}", text)})
    return [query for query in queries if index.search(query, 0).total >= 10]


def list_slow_paths(index):
    """Short prefixes, phrases of stop words, every stem by frequency, and long pages' stems."""
    rng = random.Random(1)
    queries = [" ".join(f"{letter}*" for letter in letters) for letters in permutations("acpst", 3)]
    queries += [f'"{a} {b}" OR "{b} {a}"' for a, b in permutations(["the", "of", "a", "to"], 2)]
    queries.append(" ".join(f"{a}{b}*" for a, b in permutations("aeiostrnclp", 2)))
    paths = [f"/api/search?{urlencode({'q': query, 'limit': 100})}" for query in queries]
    paths += ["/keywords?order=common"] * 10
    paths += [f"/page?id={hit.id}" for hit in index.search("index", 10)]
    return rng.sample(paths, len(paths))


@contextmanager
def start_process(*arguments, cores, **options):
    command = [*SITESIFT, *map(str, arguments)]
    with subprocess.Popen(
        command, text=True, preexec_fn=lambda: os.sched_setaffinity(0, cores), **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_load_test(address, paths, seconds):
    with tempfile.TemporaryDirectory() as directory:
        script, path_list = Path(directory, "load.lua"), Path(directory, "paths")
        script.write_text(WRK_SCRIPT)
        path_list.write_text("\n".join(paths))
        # wrk leaves responses that exceed its timeout out of the percentiles.
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "60s"]
        output = subprocess.check_output([*command, "-s", script, address, path_list], text=True)
    return json.loads(output.splitlines()[-1])


def print_result(name, run):
    print(
        f"{name:<32} {run['requests'] / run['seconds']:6,.0f} requests/s   "
        f"p50 {run['p50']:5.1f} ms   p99 {run['p99']:5.1f} ms   {run['errors']} errors"
    )
    return run["errors"]


@contextmanager
def start_server(index_directory, core):
    serve = ("serve", "--index", index_directory, "--port", 0)
    with start_process(*serve, cores=[core], stderr=subprocess.PIPE) as server:
        yield re.search(r"http://\S+", server.stderr.readline())[0]


def build_paths(route, queries):
    return [f"{route}?{urlencode({'q': query})}" for query in queries]


def measure_routes(label, address, queries, seconds):
    """Print each route's result and the ratio of their times, and return the error count."""
    if not queries:
        sys.exit(f"No {label} query has ten hits. Give a larger index.")
    error_count, rates = 0, []
    for name, route in ROUTES.items():
        paths = build_paths(route, queries)
        run_load_test(address, paths[::-1], 2 * seconds)  # other queries warm the caches
        run = run_load_test(address, paths, seconds)
        error_count += print_result(f"{label}, {name}", run)
        rates.append(max(run["requests"], 1) / run["seconds"])
    print(f"{label}: {len(queries):,} queries; HTML takes {rates[0] / rates[1]:.1f} times as long")
    return error_count


def measure_chinese(directory, core, seconds):
    site, index_directory = directory / "chinese-site", directory / "chinese-index"
    site.mkdir()
    for path in CHINESE_MANUAL.glob("*.zh-cn.html"):
        shutil.copy(path, site)
    subprocess.run([*SITESIFT, "crawl", site, "--index", index_directory], check=True)
    with open_index(index_directory) as index, start_server(index_directory, core) as address:
        return measure_routes("Chinese", address, sample_chinese_queries(index), seconds)


def measure_serving(options, directory):
    copy, seconds = directory / "index", options.seconds
    subprocess.run([*SITESIFT, "snapshot", copy, "--index", options.index], check=True)
    index = open_index(copy)
    queries, page_count = sample_queries(index, 3 * seconds), len(index)
    paths, slow_paths = build_paths(ROUTES["API"], queries), list_slow_paths(index)
    print(f"{page_count:,} pages, {CONNECTIONS} connections, one core")

    # The server has a core to itself, and wrk and the crawl share the rest.
    own, *others = sorted(os.sched_getaffinity(0))
    others = others or [own]
    os.sched_setaffinity(0, others)
    with start_server(copy, own) as address, ThreadPoolExecutor() as pool:
        error_count = measure_routes("English", address, queries, seconds)
        slow_run = pool.submit(run_load_test, address, slow_paths, seconds)
        run = run_load_test(address, paths, seconds)
        error_count += print_result("API, beside slow queries", run)
        print_result("the slow queries", slow_run.result())
        with start_process("crawl", options.site, "--index", copy, cores=others):
            deadline = time.monotonic() + 60
            while len(index) <= page_count:
                if time.monotonic() > deadline:
                    sys.exit("The crawl added no page in 60 s. Give a site that the index lacks.")
                time.sleep(0.2)
            page_count = len(index)
            run = run_load_test(address, paths, seconds)
            error_count += print_result("API, during a crawl", run)
            added_count = len(index) - page_count
    print(f"The crawl added {added_count:,} searchable pages in that time.")
    error_count += measure_chinese(directory, own, seconds)
    if added_count <= 0:
        sys.exit("No commit happened under load. Give a larger site, or more --seconds.")
    return int(error_count > 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", type=Path, help="an index's directory, which is left as it is")
    parser.add_argument("site", help="the URL of a site that the index doesn't hold")
    parser.add_argument("--seconds", type=int, default=20, help="of each run (default: 20)")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This needs wrk on PATH.")
    if not any(CHINESE_MANUAL.glob("*.zh-cn.html")):
        sys.exit("This needs the Debian package debian-reference-zh-cn.")
    try:
        open_index(options.index).close()
    except SitesiftError as error:
        sys.exit(str(error))
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(measure_serving(options, Path(directory)))


if __name__ == "__main__":
    main()
