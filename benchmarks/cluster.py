"""Cluster scaling with the worker count, and the throughput of one master."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from common import SITESIFT, WORK_DIRECTORY, print_table
from generated_site import Generator, start_site
from timing import remove_directory, time_command

from crawler.cluster.protocol import FetchResponse
from crawler.cluster.spool import Spool
from crawler.cluster.worker import Worker
from crawler.extract.formats import RawContent, extract
from index_store import open_index

HOSTS, PAGES_PER_HOST, LATENCY, CONNECTIONS = 32, 300, 0.2, 16
THROUGHPUT_PAGES_PER_HOST = 1000
INDEX = WORK_DIRECTORY / "index"


@contextmanager
def start_redis():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        time.sleep(0.5)
        try:
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


def time_master(seeds, url, commands, pages, *prefix):
    """Return the master's wall time, with the workers already started."""
    workers = [
        subprocess.Popen(command, stderr=subprocess.PIPE, cwd=WORK_DIRECTORY)
        for command in commands
    ]
    for worker in workers:
        worker.stderr.readline()
    elapsed = time_command(
        *prefix, SITESIFT, "crawl", *seeds, "--redis", url, "--index", remove_directory(INDEX)
    )
    for worker in workers:
        worker.communicate()
    assert len(open_index(INDEX)) == pages
    return elapsed


def measure_scaling():
    times, pages = {}, HOSTS * PAGES_PER_HOST
    with start_site(PAGES_PER_HOST, LATENCY, HOSTS) as seeds:
        for count in (1, 4):
            with start_redis() as url:
                command = [SITESIFT, "worker", "--redis", url, "--batch", str(CONNECTIONS)]
                times[count] = time_master(seeds, url, [command] * count, pages)
            yield [
                f"{count} × {CONNECTIONS} connections",
                f"{pages / times[count]:.0f} pages/s",
                "",
            ]
    yield ["four workers against one", f"{times[1] / times[4]:.2f}×", "3.5×"]


def measure_master_throughput():
    """Pin the master and its indexer to one core. The worker returns precomputed results."""
    seeds = [f"http://127.0.0.1:{port}/" for port in range(1001, 1001 + HOSTS)]
    pages = HOSTS * THROUGHPUT_PAGES_PER_HOST
    with start_redis() as url:
        worker = ["taskset", "-c", "1", sys.executable, __file__, url, *seeds]
        elapsed = time_master(seeds, url, [worker], pages, "taskset", "-c", "0")
    yield ["one master on one core, indexing included", f"{pages / elapsed:.0f} pages/s", "2,000"]


def run_in_memory_worker(url, seeds):
    """A worker that opens no connection to any site."""
    generator, answers = Generator(THROUGHPUT_PAGES_PER_HOST), {}
    for number in range(THROUGHPUT_PAGES_PER_HOST):
        body = generator.make_html(number)
        for page_url in (f"{seed}{number or ''}" for seed in seeds):
            page = extract(RawContent(page_url, "text/html; charset=utf-8", body))
            answers[page_url] = FetchResponse(200, size=len(body), page=page)

    async def execute_task(task):
        return answers.get(task.url) or FetchResponse(404)

    worker = Worker(
        url, 256, Spool(WORK_DIRECTORY / "spool"), lambda line: print(line, file=sys.stderr)
    )
    asyncio.run(worker.run(lambda announcement: None, execute_task))
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1].startswith("redis://"):
        run_in_memory_worker(sys.argv[1], sys.argv[2:])
    parts = {"scaling": measure_scaling, "intake": measure_master_throughput}
    rows = (row for name in sys.argv[1:] or parts for row in parts[name]())
    print_table(["work", "result", "target"], rows)
