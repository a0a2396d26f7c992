"""Search on OpenSearch: opensearch_cluster.py [failover] [relevance] [scale] [--url URL].

`failover` always starts two nodes. The others start one, unless --url names a running node.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from threading import Event

import relevance
from common import JUDGED_SITES, ROOT, SITESIFT, WORK_DIRECTORY, print_table, run_sitesift
from generated_site import Generator
from scale import fill_catalog
from timing import measure_time_and_memory, remove_directory, time_each_call

from index_store import SitesiftError, open_index

INSTALLATION = Path(os.environ.get("SITESIFT_OPENSEARCH", WORK_DIRECTORY / "opensearch"))
SINGLE_PORT, SURVIVOR_PORT, KILLED_PORT = 19400, 19401, 19402
FAILOVER_PAGE_COUNT, CLIENT_COUNT, LOAD_SECONDS = 3000, 4, 8


def send_request(url, method="GET", body=None):
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=180) as response:
        return json.load(response)


@contextmanager
def run_node(port, *settings):
    remove_directory(INSTALLATION / f"node-{port}")
    command = ["bash", ROOT / "scripts" / "opensearch", INSTALLATION, str(port), *settings]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_node(process, port):
    while process.poll() is None:
        with suppress(OSError):
            send_request(f"http://127.0.0.1:{port}/_cluster/health")
            return f"http://127.0.0.1:{port}"
        time.sleep(0.5)
    raise SystemExit(f"The node exited. See {INSTALLATION}/node-{port}/logs.")


@contextmanager
def allocate_location(url, name):
    name = f"sitesift-bench-{name}-{os.getpid()}"
    try:
        yield f"opensearch+{url}/{name}"
    finally:
        send_request(f"{url}/{name}*", "DELETE")


def build_generated_index(page_count):
    directory = WORK_DIRECTORY / f"opensearch-{page_count}"
    if not (directory / "complete").exists():
        fill_catalog(directory, page_count)
        run_sitesift("reindex", "--index", directory)
        (directory / "complete").touch()
    return directory


def sample_queries(page_count, query_count, lengths, seed):
    generator, rng = Generator(page_count), random.Random(seed)
    queries = []
    for _ in range(query_count):
        words, start = generator.make_page(rng.randrange(page_count))[1].split(), rng.randrange(290)
        queries.append(" ".join(words[start : start + rng.choice(lengths)]))
    return queries


def fetch_answer(index, query):
    results = index.search(query)
    return results.total, [hit.url for hit in results]


def measure_failover(_options):
    """Two nodes have no quorum without one, so only the survivor may be the cluster manager."""
    directory = build_generated_index(FAILOVER_PAGE_COUNT)
    settings = (
        f"discovery.seed_hosts=127.0.0.1:{SURVIVOR_PORT + 100}",
        f"cluster.initial_cluster_manager_nodes=node-{SURVIVOR_PORT}",
    )
    with (
        run_node(SURVIVOR_PORT, *settings) as survivor,
        run_node(KILLED_PORT, *settings, "node.roles=data") as killed,
    ):
        url = wait_for_node(survivor, SURVIVOR_PORT)
        wait_for_node(killed, KILLED_PORT)
        shards = {"settings": {"number_of_shards": 2, "number_of_replicas": 1}}
        template = {"index_patterns": ["failover"], "template": shards}
        send_request(f"{url}/_index_template/failover", "PUT", template)
        location = f"opensearch+{url},127.0.0.1:{KILLED_PORT}/failover"
        run_sitesift("sync", location, "--index", directory)
        send_request(f"{url}/_cluster/health?wait_for_status=green&wait_for_nodes=2&timeout=120s")
        send_request(f"{url}/failover/_refresh", "POST")
        with open_index(location) as index:
            before, after = run_query_load(index, killed)
    for name, outcomes in (("before", before), ("after", after)):
        summary = ", ".join(f"{outcomes.count(o):,} {o}" for o in ("correct", "wrong", "failed"))
        yield [f"answers {name} kill -9 of one of two nodes", summary, "none wrong or short"]


def run_query_load(index, process):
    """Kill `process` under load. Return the outcomes of the queries that end before and after."""
    queries = sample_queries(FAILOVER_PAGE_COUNT, 50, (1, 2, 3), seed=1)
    expected = {query: fetch_answer(index, query) for query in queries}
    assert any(urls for _, urls in expected.values())
    is_killed, is_done, before, after = Event(), Event(), [], []

    def run_client(seed):
        rng = random.Random(seed)
        while not is_done.is_set():
            query = rng.choice(queries)
            try:
                outcome = "correct" if fetch_answer(index, query) == expected[query] else "wrong"
            except SitesiftError as error:
                outcome = "failed"
                print(error, file=sys.stderr)
            (after if is_killed.is_set() else before).append(outcome)

    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        clients = executor.map(run_client, range(CLIENT_COUNT))
        time.sleep(LOAD_SECONDS)
        is_killed.set()
        process.kill()
        time.sleep(LOAD_SECONDS)
        is_done.set()
        list(clients)
    return before, after


def measure_relevance(options):
    for name in JUDGED_SITES:
        directory, cases = WORK_DIRECTORY / f"judged-{name}", relevance.load_judgments(name)
        if not directory.exists():
            relevance.build_index(name)
        with allocate_location(options.url, name) as location:
            run_sitesift("sync", location, "--index", directory)
            with open_index(directory) as local, open_index(location) as remote:
                local_mrr, remote_mrr = (
                    relevance.compute_mean_score(name, search, cases)
                    for search in (
                        lambda query: [hit.url for hit in local.search(query, rank="bm25")],
                        relevance.make_search_function(remote),
                    )
                )
        yield [f"{name}, MRR@10", f"{remote_mrr:.3f}; local {local_mrr:.3f}", "within .04"]


def measure_scale(options):
    page_count = options.pages
    directory = build_generated_index(page_count)
    with allocate_location(options.url, "scale") as location:
        command = SITESIFT, "sync", location, "--index", directory
        elapsed, megabytes = measure_time_and_memory(*command)
        summary = f"{page_count / elapsed:,.0f} pages/s, {megabytes:.0f} MB"
        yield [f"sync of {page_count:,} pages", summary, "1,000 pages/s"]
        yield ["sync with no changes", f"{measure_time_and_memory(*command)[0]:.2f} s", ""]
        index_url = location.removeprefix("opensearch+")
        send_request(f"{index_url}/_flush", "POST")
        with open_index(location) as index:
            for query in sample_queries(page_count, 200, (1, 2, 3), seed=1):  # warms the JVM
                fetch_answer(index, query)
            for name, queries in {
                "queries": sample_queries(page_count, 500, (1, 2, 3), seed=2),
                "phrases": [f'"{q}"' for q in sample_queries(page_count, 500, (2, 3), seed=3)],
            }.items():
                times = time_each_call(lambda query: fetch_answer(index, query), queries)
                summary = f"median {median(times) * 1e3:.1f} ms, p99 {times[494] * 1e3:.0f} ms"
                yield [name, summary, "p99 250 ms"]
        store = send_request(f"{index_url}/_stats/store")["_all"]["primaries"]["store"]
        yield ["primary shards", f"{store['size_in_bytes'] / page_count:,.0f} bytes a page", ""]


def main():
    parts = {"failover": measure_failover, "relevance": measure_relevance, "scale": measure_scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--url", help="a running node, such as http://127.0.0.1:9200")
    parser.add_argument("--pages", type=int, default=100_000, help="the page count of `scale`")
    options = parser.parse_args()
    with ExitStack() as stack:

        def iter_rows():
            for name in options.parts or parts:
                if name != "failover" and not options.url:
                    process = stack.enter_context(run_node(SINGLE_PORT))
                    options.url = wait_for_node(process, SINGLE_PORT)
                yield from parts[name](options)

        print_table(["work", "result", "target"], iter_rows())


if __name__ == "__main__":
    main()
