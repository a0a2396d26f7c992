"""A Redis or a worker's machine that can't do the work gives an error, never an endless wait."""

import socketserver
import threading
from contextlib import contextmanager

import pytest
from support.command import find_free_port, wait_until
from support.crawling import block_until_set
from support.faults import inject_socket_error
from support.site import make_page

redis_client = pytest.importorskip("redis")


def assert_failure(process, expected):
    stderr = process.communicate(timeout=120)[1]
    assert process.returncode == 1 and expected in stderr, stderr
    assert "Traceback" not in stderr and "opensesame" not in stderr


class Redis6Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while header := self.rfile.readline():
            lines = [self.rfile.readline() for _ in range(2 * int(header[1:]))]
            is_info = lines[1] == b"INFO\r\n"
            self.wfile.write(b"$20\r\nredis_version:6.0.16\r\n" if is_info else b"+OK\r\n")


@contextmanager
def serve_redis_6_0(port):
    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Redis6Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def test_a_redis_older_than_6_2_is_refused(serve, sitesift):
    port = find_free_port()
    url = f"redis://127.0.0.1:{port}/0"
    waiting_worker = sitesift.start("worker", "--redis", url)
    assert "Waiting for Redis" in waiting_worker.stderr.readline()
    with serve_redis_6_0(port):
        master = sitesift.start("crawl", serve().url(), "--redis", url)
        for process in (master, waiting_worker):
            assert_failure(process, "is version 6.0.16. sitesift needs Redis 6.2 or later")


@pytest.mark.parametrize(
    ("problem", "expected"), [("cluster", "is in cluster mode"), ("full", "is out of memory")]
)
def test_an_unusable_redis_is_refused_at_the_start(serve, sitesift, redis, problem, expected):
    redis.kill()
    cluster_arguments = ["--cluster-enabled", "yes", "--cluster-port", find_free_port()]
    redis.start(*(cluster_arguments if problem == "cluster" else ["--maxmemory", 1]))
    master = sitesift.start("crawl", serve().url(), "--redis", redis.url)
    worker = sitesift.start("worker", "--redis", redis.url)
    for process in (master, worker):
        assert_failure(process, expected)


def test_a_redis_that_fills_during_a_crawl_fails_master_and_worker(serve, sitesift, redis):
    release = threading.Event()
    site = serve({"/": block_until_set(release, make_page("Home", "text"))})
    master = sitesift.start("crawl", site.url(), "--redis", redis.url)
    worker = sitesift.start("worker", "--redis", redis.url)
    wait_until(lambda: "/" in site.requested_paths)
    with redis_client.Redis.from_url(redis.url, protocol=2) as server:
        server.config_set("maxmemory", 1)
    release.set()
    for process in (master, worker):
        assert_failure(process, "is out of memory")


def test_a_worker_without_descriptors_exits_and_another_takes_its_urls(serve, sitesift, redis):
    site = serve({"/": make_page("Home", "text")})
    master = sitesift.start("crawl", site.url(), "--redis", redis.url, "-s", "WORKER_SILENCE=5")
    with inject_socket_error(sitesift, site.port, "EMFILE"):
        assert_failure(sitesift.start("worker", "--redis", redis.url), "ulimit -n")
    sitesift("worker", "--redis", redis.url)
    assert master.wait(120) == 0
    assert sitesift.list_paths() == ["/"]
