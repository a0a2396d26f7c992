import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.command import wait_until
from support.site import make_page

from index_store.web.options import Options

STATUS_ROUTES = ["/status", "/api/status", "/api/why?url=x", "/api/broken"]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        ("rebound.example", 400),
        ("127.0.0.1.example", 400),
        ("[", 400),
    ],
)
def test_only_a_loopback_host_header_is_accepted(server, host, status):
    assert server.get("/health", {"Host": host}).status == status


@pytest.mark.parametrize("route", ["/", "/api/search", "/nothing", "/static/search.js"])
def test_every_response_has_a_content_security_policy(server, route):
    policy = server.get(route).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_nothing_can_be_written(server, method):
    assert server.get("/api/page?id=1", method=method).status == 405


def test_only_allowed_origins_may_call_and_never_the_status(server, site, crawled, start_server):
    def allowed(server, route, origin):
        return server.get(route, {"Origin": origin}).headers["Access-Control-Allow-Origin"]

    assert allowed(server, "/api/search?q=a", site.origin) == site.origin
    assert allowed(server, "/api/search?q=a", "http://other.example") is None
    assert allowed(server, "/api/status", site.origin) is None
    assert allowed(start_server("--index", crawled.index), "/api/search?q=a", site.origin) is None


def test_behind_a_proxy_it_uses_the_public_host_and_path(crawled, start_server):
    server = start_server("--index", crawled.index, "--public-url", "https://docs.example/find/")
    public = {"Host": "docs.example"}
    for route in ("/find/?q=cider", "/find?q=cider", "/?q=cider"):
        text = server.get(route, public).text
        assert 'action="/find/"' in text
        assert "/status" not in text
    assert server.get("/find/static/search.js", public).status == 200
    assert "https://docs.example/find/?q=" in server.get("/find/opensearch.xml", public).text
    selected = server.get("/find/keywords/search?stem=cider", public)
    assert selected.headers["Location"] == "/find/?q=cider&rank=vsm"
    assert server.get("/find/", {"Host": "other.example"}).status == 400
    for route in STATUS_ROUTES:
        response = server.get("/find" + route, public)
        assert (response.status, "--status" in response.text) == (404, True)


def test_status_pages_can_be_enabled(crawled, start_server):
    options = ("--public-url", "https://docs.example", "--status")
    server = start_server("--index", crawled.index, *options)
    assert [server.get(route).status for route in STATUS_ROUTES] == [200] * 4


@pytest.mark.parametrize(("host", "actual"), [("::1", True), ("0.0.0.0", False), ("box", False)])
def test_status_pages_are_off_beyond_loopback(host, actual):
    assert Options(host=host).shows_status == actual


def test_status_pages_are_off_by_default_on_the_simple_page():
    assert not Options(is_simple=True).shows_status
    assert Options(is_simple=True, status_pages=True).shows_status


def test_a_busy_port_or_a_missing_index_is_one_line(sitesift, crawled, server):
    busy = sitesift("serve", "--index", crawled.index, "--port", server.port, status=1)
    [line] = busy.stderr.splitlines()
    assert "in use" in line
    [line] = sitesift("serve", status=1).stderr.splitlines()
    assert "sitesift crawl" in line


@pytest.mark.parametrize(
    "option",
    [("--port", "70000"), ("--public-url", "/search"), ("--allow-origin", "https://a.example/x")],
)
def test_a_bad_option_is_named(sitesift, option):
    [line] = sitesift("serve", *option, status=2).stderr.splitlines()
    assert option[0] in line


@pytest.fixture
def default_sigint():
    """A shell's background job ignores SIGINT, and its child processes would inherit that."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("default_sigint")
def test_metrics_and_json_logs(crawled, server, start_server):
    assert server.get("/metrics").status == 404
    server = start_server("--index", crawled.index, "--metrics", "--log-json", "--log-requests")
    server.get("/api/search", q="cider")
    server.get("/api/search")
    families = text_string_to_metric_families(server.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert samples["sitesift_query_seconds_count", "/api/search"] == 2
    assert samples["sitesift_requests_total", "/api/search", "400"] == 1
    assert samples["sitesift_pages",] == len(crawled.list_paths())

    server.process.send_signal(signal.SIGINT)
    log = server.startup_message + server.process.stderr.read()
    assert server.process.wait() == 130
    assert [json.loads(line).get("status") for line in log.splitlines()] == [None, 200, 400]
    assert "cider" not in log


class LoadGenerator:
    """Sends searches continuously, and records every response."""

    def __init__(self, servers):
        self.responses = []
        self._done = threading.Event()
        self._pool = ThreadPoolExecutor(len(servers))
        self._futures = [self._pool.submit(self._send_requests, server) for server in servers]

    def _send_requests(self, server):
        while not self._done.wait(0.002):
            self.responses.append(server.get("/api/search", q="tide", full=1))

    def __enter__(self):
        wait_until(lambda: self.responses)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._pool.shutdown()
        for future in self._futures:
            future.result()

    def get_snippets(self):
        assert {response.status for response in self.responses} == {200}
        return {hit["snippet"] for response in self.responses for hit in response.json["hits"]}


def get_snippet(server):
    return server.get("/api/search", q="tide").json["hits"][0]["snippet"]


def test_new_commits_are_served_with_no_restart(serve, sitesift, start_server):
    site = serve({"/": make_page("Sea", "low tide")})
    sitesift("crawl", site.url())
    server = start_server()
    with LoadGenerator([server]) as traffic:
        site.pages["/"] = make_page("Sea", "high tide")
        sitesift("crawl")
        assert get_snippet(server) == "high tide"
    assert traffic.get_snippets() <= {"low tide", "high tide"}


def test_servers_switch_snapshots_with_no_failed_request(serve, sitesift, start_server, tmp_path):
    site = serve()
    for name in ("low", "high"):
        site.pages["/"] = make_page("Sea", f"{name} tide")
        sitesift("crawl", site.url())
        sitesift("snapshot", name)
    current, next_link = tmp_path / "current", tmp_path / "following"
    current.symlink_to(shutil.copytree(tmp_path / "low", tmp_path / "first"))
    servers = [start_server("--index", current) for _ in range(2)]
    with LoadGenerator(servers * 2) as traffic:
        for iteration, name in enumerate(["high", "low"] * 10):
            old = current.resolve()
            next_link.symlink_to(shutil.copytree(tmp_path / name, tmp_path / f"copy-{iteration}"))
            next_link.replace(current)
            assert [get_snippet(server) for server in servers] == [f"{name} tide"] * 2
            shutil.rmtree(old)
    assert traffic.get_snippets() == {"low tide", "high tide"}


def test_damaged_index_details_are_only_logged(crawled, start_server, tmp_path):
    crawled("snapshot", tmp_path / "copy")
    server = start_server("--index", tmp_path / "copy")
    (tmp_path / "copy" / "manifest.json").write_text("{")
    response = server.get("/health")
    assert response.status == 503
    assert str(tmp_path) not in response.text
    assert "manifest.json" in server.process.stderr.readline()
