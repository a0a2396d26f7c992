import itertools
import os
import signal
import threading
import urllib.request
from contextlib import suppress

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from support.command import find_free_port, is_listening, wait_until
from support.crawling import block_until_set
from support.site import StubResponse, make_page

from crawler.cluster import protocol
from crawler.cluster.protocol import FetchRequest, FetchResponse
from crawler.extract.page import Page
from crawler.fetch.types import FetchContext
from index_store.document import Document

PAGE_COUNT = 120
# No lease expires by itself during a test: see expire_leases.
LEASE_SECONDS = 600
LONG_LEASE = ("-s", f"WORKER_SILENCE={LEASE_SECONDS}")


def make_page_tree(count=PAGE_COUNT, delay=0.05):
    def path(number):
        return f"/p{number}" if number else "/"

    return {
        path(n): StubResponse(
            make_page(
                f"Page {n}", f"common word{n}", map(path, range(3 * n + 1, min(3 * n + 4, count)))
            ),
            delay=delay,
        )
        for n in range(count)
    }


def expire_leases(redis, *workers):
    """Set the idle time of the tasks that `workers` have leased to more than LEASE_SECONDS."""
    import redis as client

    stream, idle_ms = (protocol.TASKS, protocol.GROUP), 2 * LEASE_SECONDS * 1000
    name_suffixes = tuple(f"-{worker.pid}".encode() for worker in workers)
    # ResponseError: the stream does not exist before or after the crawl.
    with client.Redis.from_url(redis.url, protocol=2) as server, suppress(client.ResponseError):
        for lease in server.xpending_range(*stream, "-", "+", 1000):
            if lease["consumer"].endswith(name_suffixes):
                server.xclaim(*stream, lease["consumer"], 0, [lease["message_id"]], idle=idle_ms)


def assert_exit_success(*processes):
    logs = [process.communicate(timeout=120)[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), logs
    assert not any("opensesame" in log or "Traceback" in log for log in logs), logs


def assert_index_complete(sitesift, site):
    assert sitesift.list_paths() == list(site.pages)
    assert sorted(sitesift.search_paths("common")) == sorted(site.pages)
    sitesift("check")


def test_workers_that_start_first_give_the_pages_of_a_local_crawl(serve, sitesift, redis):
    site, gate = serve(make_page_tree()), threading.Event()
    # Three concurrent tasks exceed one worker's --batch, so both workers must lease one.
    gated_paths = {"/p1", "/p2", "/p3"}
    site.pages |= {path: block_until_set(gate, site.pages[path]) for path in gated_paths}
    workers = [sitesift.start("worker", "--redis", redis.url, "--batch", 2) for _ in range(2)]
    for worker in workers:
        assert "Waiting for a master" in worker.stderr.readline()
    master = sitesift.start("crawl", site.url(), "--redis", redis.url, "-s", "DOWNLOAD_TIMEOUT=100")
    wait_until(lambda: gated_paths <= set(site.requested_paths))
    gate.set()
    assert_exit_success(master, *workers)

    assert_index_complete(sitesift, site)
    assert all(site.requested_paths.count(path) == 1 for path in [*site.pages, "/robots.txt"])
    [status] = sitesift.run_json("status")
    assert len(status["workers"]) == 2
    assert all(worker["pages"] and worker["last_contact"] for worker in status["workers"])
    assert sum(worker["pages"] for worker in status["workers"]) == len(site.requested_paths)
    assert "opensesame" not in str(status)
    sitesift("crawl", site.url(), "--index", "local")
    rankings = [
        [
            (hit["url"], hit["score"])
            for hit in sitesift.run_json("search", "common", *index)[0]["hits"]
        ]
        for index in ((), ("--index", "local"))
    ]
    assert rankings[0] == rankings[1]


@pytest.mark.parametrize("killed_role", ["worker", "master", "redis"])
def test_sigkill_loses_and_duplicates_no_page(serve, sitesift, redis, killed_role):
    site = serve(make_page_tree(delay=0.15))
    commands = {
        "master": ("crawl", site.url(), "--redis", redis.url, *LONG_LEASE),
        "worker": ("worker", "--redis", redis.url),
    }
    running = {name: sitesift.start(*command) for name, command in commands.items()}
    first_worker = running["worker"]
    wait_until(lambda: len(site.log) > 40)
    if killed_role == "redis":
        redis.kill()
        redis.start()
    else:
        running[killed_role].kill()
        running[killed_role].communicate()
        assert len(set(site.requested_paths)) < PAGE_COUNT
        running[killed_role] = sitesift.start(*commands[killed_role])
    if killed_role == "worker":
        wait_until(
            lambda: expire_leases(redis, first_worker) or running["master"].poll() is not None, 120
        )
    assert_exit_success(*running.values())
    assert_index_complete(sitesift, site)


def test_a_worker_runs_the_tasks_of_a_reply_that_it_never_read(serve, sitesift, redis):
    import redis as client

    site = serve(make_page_tree(4, delay=0))
    master = sitesift.start("crawl", site.url(), "--redis", redis.url, *LONG_LEASE)
    with client.Redis.from_url(redis.url, protocol=2) as server:
        wait_until(lambda: server.xlen(protocol.TASKS))
        worker = sitesift.start("worker", "--redis", redis.url)
        worker.send_signal(signal.SIGSTOP)
        name = f"{os.uname().nodename}-{worker.pid}"
        assert server.xreadgroup(protocol.GROUP, name, {protocol.TASKS: ">"})
        worker.send_signal(signal.SIGCONT)
    assert_exit_success(master, worker)
    assert_index_complete(sitesift, site)


def test_a_url_that_kills_its_workers_is_quarantined(serve, sitesift, redis):
    site = serve(make_page_tree(12, delay=0))
    workers, kill_events = [], threading.Semaphore(0)

    def kill_worker(handler):
        workers[-1].kill()
        kill_events.release()

    site.pages["/p2"] = kill_worker
    master = sitesift.start("crawl", site.url(), "--redis", redis.url, *LONG_LEASE)
    workers.append(sitesift.start("worker", "--redis", redis.url))

    def replace_killed_worker_and_check_exit():
        if kill_events.acquire(blocking=False):
            workers[-1].wait()
            workers.append(sitesift.start("worker", "--redis", redis.url))
        expire_leases(redis, *workers[:-1])
        return master.poll() is not None

    wait_until(replace_killed_worker_and_check_exit, 120)
    assert_exit_success(master, workers[-1])
    assert "set aside" in sitesift.run_why(site.url("/p2"))["reason"]
    assert set(sitesift.list_paths()) == set(site.pages) - {"/p2", "/p7", "/p8", "/p9"}


def test_robots_rate_page_limit_and_credentials_apply_across_workers(serve, sitesift, redis):
    site = serve(make_page_tree(30, delay=0))
    rules = "User-agent: *\nDisallow: /p1\nCrawl-delay: 0.2\n"
    site.pages["/robots.txt"] = StubResponse(rules, content_type="text/plain")
    header_option = ("--header", "X-Key: of-the-worker")
    workers = [sitesift.start("worker", "--redis", redis.url, *header_option) for _ in range(2)]
    crawl = ("crawl", site.url(), "--max-pages", 4, "--header", "X-Key: of-the-master")
    assert_exit_success(sitesift.start(*crawl, "--redis", redis.url), *workers)

    assert sitesift.list_paths() == ["/", "/p2", "/p3", "/p7"]
    assert "/p1" not in site.requested_paths
    assert all(b.time - a.time >= 0.2 for a, b in itertools.pairwise(site.log))
    assert {request.headers["X-Key"] for request in site.log} == {"of-the-worker"}


def test_a_worker_publishes_its_spool_on_startup(sitesift, redis):
    import redis as client

    spool = sitesift.directory / "spool"
    spool.mkdir()
    message = protocol.encode([protocol.ResultMessage("key", FetchResponse(404))])
    (spool / "left.results").write_bytes(message)
    server = client.Redis.from_url(redis.url, protocol=2)
    server.xgroup_create(protocol.TASKS, protocol.GROUP, mkstream=True)
    server.set(protocol.CRAWL_CONFIG, protocol.encode(protocol.CrawlConfig("c", "m", 1, [], 30)))
    port = find_free_port()
    worker = sitesift.start(
        "worker", "--redis", redis.url, "--spool", spool, "--metrics-port", port
    )

    [(_, fields)] = wait_until(lambda: server.xrange(protocol.RESULTS))
    assert fields == {protocol.FIELD: message}
    wait_until(lambda: not list(spool.glob("*.results")))
    assert b"sitesift_queue" in urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read()
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 130


def test_two_crawls_share_a_redis_over_tls(serve, sitesift, redis):
    authority, directory, port = trustme.CA(), sitesift.directory, find_free_port()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        directory / "key.pem"
    )
    redis.kill()
    redis.start(
        *("--tls-port", port, "--tls-auth-clients", "no"),
        *("--tls-cert-file", "key.pem", "--tls-key-file", "key.pem"),
    )
    sites, running = [serve(make_page_tree(5, 0)), serve(make_page_tree(9, 0))], []
    for number, site in enumerate(sites):
        url = f"rediss://:opensesame@127.0.0.1:{port}/{number}?ssl_ca_certs=ca.pem"
        running.append(sitesift.start("worker", "--redis", url, "--spool", f"spool{number}"))
        running.append(sitesift.start("crawl", site.url(), "--redis", url, "--index", number))
    assert_exit_success(*running)
    assert [len(sitesift.run_json("pages", "--index", number)) for number in (0, 1)] == [5, 9]


def test_an_unreachable_or_rejecting_redis_gives_a_one_line_error(serve, sitesift, redis):
    seed = serve(make_page_tree(1)).url()
    wrong_password_url = redis.url.replace("opensesame", "guesswork")
    unreachable_url = f"redis://:guesswork@127.0.0.1:{find_free_port()}"
    for command in (
        ("crawl", seed, "--redis", wrong_password_url),
        ("crawl", seed, "--redis", unreachable_url),
        ("worker", "--redis", wrong_password_url),
    ):
        [line] = sitesift(*command, status=1).stderr.splitlines()
        assert "Redis at redis://127.0.0.1" in line
        assert "guesswork" not in line


def test_a_crawl_serves_metrics_and_logs_json(serve, sitesift):
    import json

    port, gate = find_free_port(), threading.Event()
    site = serve({"/": make_page("Home", "text", ["/slow"])})
    site.pages["/slow"] = lambda handler: gate.wait(60) and make_page("Slow", "more")
    crawl = sitesift.start("crawl", site.url(), "--metrics-port", port, "--log-json")
    wait_until(lambda: is_listening(port))

    def get_metrics_after_first_page():
        text = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
        return "sitesift_pages 1.0" in text and text

    text = wait_until(get_metrics_after_first_page)
    gate.set()
    for name in ("fetched_bytes_total", 'urls{outcome="indexed"} 1', "queue 1", "index_lag"):
        assert f"sitesift_{name}" in text
    lines = [json.loads(line) for line in crawl.communicate(timeout=60)[1].splitlines()]
    assert "2 pages" in lines[0]["message"]
    assert sitesift.run_json("status")[0]["stats"]["downloader/response_status_count/200"] == 2


RESULTS = [
    protocol.ResultMessage("k", FetchResponse(200, page=Page(Document("T"), ["http://a/"], "x", 1)))
]


@given(st.integers(0, 200), st.binary(max_size=8), st.booleans())
def test_a_corrupt_message_is_rejected_or_valid(offset, corruption, is_in_payload):
    import zstandard

    encoded = protocol.encode(RESULTS)
    assert protocol.decode_results(encoded) == RESULTS
    original = zstandard.decompress(encoded[1:]) if is_in_payload else encoded
    corrupted = original[:offset] + corruption + original[offset + len(corruption) :]
    try:
        results = protocol.decode_results(
            encoded[:1] + zstandard.compress(corrupted) if is_in_payload else corrupted
        )
    except protocol.BadMessageError:
        return
    assert protocol.decode_results(protocol.encode(results)) == results
    for result in results:
        response = protocol.validate_response(FetchRequest("", FetchContext("")), result.response)
        assert response.error or response.page.followed_link_count <= len(response.page.links)


def test_a_malformed_result_does_not_stall_the_master(serve, sitesift, redis):
    import redis as client

    client.Redis.from_url(redis.url, protocol=2).xadd(protocol.RESULTS, {protocol.FIELD: b"junk"})
    site = serve(make_page_tree(5, 0))
    worker = sitesift.start("worker", "--redis", redis.url)
    stderr = sitesift("crawl", site.url(), "--redis", redis.url, *LONG_LEASE, timeout=60).stderr
    assert stderr.count("was dropped") == 1
    assert_exit_success(worker)
    assert_index_complete(sitesift, site)


def test_a_worker_returns_a_result_for_an_invalid_url(sitesift, redis):
    import redis as client

    server = client.Redis.from_url(redis.url, protocol=2)
    server.xgroup_create(protocol.TASKS, protocol.GROUP, mkstream=True)
    server.set(protocol.CRAWL_CONFIG, protocol.encode(protocol.CrawlConfig("c", "m", 1, [], 30)))
    for url in ("", "http://"):
        task = protocol.TaskMessage(url, FetchRequest(url, FetchContext(url)))
        server.xadd(protocol.TASKS, {protocol.FIELD: protocol.encode(task)})
    sitesift.start("worker", "--redis", redis.url)

    wait_until(lambda: server.xlen(protocol.RESULTS) == 2)
    for _, fields in server.xrange(protocol.RESULTS):
        [result] = protocol.decode_results(fields[protocol.FIELD])
        assert (result.response.outcome, result.response.is_transient) == ("failed", False)


def test_a_master_survives_a_malformed_task_and_invalid_results(sitesift, redis):
    import redis as client

    server, seed = (
        client.Redis.from_url(redis.url, protocol=2),
        f"http://127.0.0.1:{find_free_port()}/",
    )
    # The test is the only consumer, so this short timeout can expire no live worker's lease.
    master = sitesift.start("crawl", seed, "--redis", redis.url, "-s", "WORKER_SILENCE=1")
    wait_until(lambda: server.xlen(protocol.TASKS))
    malformed_id = server.xadd(protocol.TASKS, {b"other": b"junk"})
    server.xreadgroup(protocol.GROUP, "fake", {protocol.TASKS: ">"})
    wait_until(lambda: not server.xrange(protocol.TASKS, malformed_id, malformed_id))

    def respond_and_check_exit():
        with suppress(client.ResponseError):  # the master is recreating the stream
            for _, entries in server.xreadgroup(protocol.GROUP, "fake", {protocol.TASKS: ">"}):
                tasks = [
                    protocol.decode(f[protocol.FIELD], protocol.TaskMessage) for _, f in entries
                ]
                results = [
                    protocol.ResultMessage(
                        task.key,
                        FetchResponse(200, size=2**63 * (task.request.context.kind == "page")),
                    )
                    for task in tasks
                ]
                server.xadd(protocol.RESULTS, {protocol.FIELD: protocol.encode(results)})
        return master.poll() is not None

    wait_until(respond_and_check_exit)
    assert "Traceback" not in master.communicate()[1]
    assert "has a number out of range" in sitesift.run_why(seed)["reason"]
