"""Scrapy's settings do what its documentation says, or are refused."""

import base64
import itertools
import json
import threading

import pytest
from support.command import wait_until
from support.crawling import block_until_set, list_fetched_pages, make_article, make_linked_pages
from support.site import StubResponse


def list_page_intervals(site):
    times = [entry.time for entry in site.log if not entry.path.endswith((".txt", ".xml"))]
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def test_the_http_cache_serves_a_second_crawl(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a"]}))
    settings = ["-s", "HTTPCACHE_ENABLED=1", "-s", f"HTTPCACHE_DIR={sitesift.directory / 'cache'}"]
    sitesift.crawl(site.url(), "--header", "X-Token: token-secret", *settings)
    site.log.clear()
    assert "2 new" in sitesift.crawl(site.url(), "--index", "second", *settings)
    assert site.log == []
    cached = [path for path in (sitesift.directory / "cache").rglob("*") if path.is_file()]
    assert cached and not any(b"token-secret" in path.read_bytes() for path in cached)


def test_autothrottle_delays_requests(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a", "/b"]}))
    site.pages = {path: StubResponse(html, delay=0.1) for path, html in site.pages.items()}
    settings = ["ENABLED=1", "START_DELAY=0.5", "TARGET_CONCURRENCY=0.2"]
    sitesift.crawl(site.url(), *(f"-sAUTOTHROTTLE_{setting}" for setting in settings))
    assert min(list_page_intervals(site)) > 0.3


def test_download_slots_set_a_hosts_delay_and_concurrency(serve, sitesift):
    event, paths = threading.Event(), [f"/{letter}" for letter in "abcdefghijklmnop"]
    wide = serve({path: block_until_set(event, make_article(path)) for path in paths})
    delayed = serve(make_linked_pages({"/": ["/a", "/b"]}))
    slots = {"wide.test": {"concurrency": 12}, "delayed.test": {"delay": 0.5}}
    seeds = [f"http://wide.test:{wide.port}{path}" for path in paths]
    seeds.append(f"http://delayed.test:{delayed.port}/")
    process = sitesift.start("crawl", *seeds, "-s", f"DOWNLOAD_SLOTS={json.dumps(slots)}")
    wait_until(lambda: len(list_fetched_pages(wide)) >= 12 and "/b" in delayed.requested_paths)
    assert len(list_fetched_pages(wide)) == 12
    event.set()
    process.communicate(timeout=60)
    assert sum(list_page_intervals(delayed)) > 0.8


@pytest.mark.parametrize(("is_enabled", "expected"), [(1, "id=1"), (0, None)])
def test_cookies_enabled(serve, sitesift, is_enabled, expected):
    home = StubResponse(make_article("/", "/a"), 200, {"Set-Cookie": "id=1"})
    site = serve({"/": home, "/a": make_article("/a")})
    sitesift.crawl(site.url(), "-s", f"COOKIES_ENABLED={is_enabled}")
    assert [entry.headers.get("Cookie") for entry in site.log if entry.path == "/a"] == [expected]


@pytest.mark.parametrize(
    ("settings", "expected_counts"),
    [
        (["RETRY_TIMES=4"], [5, 1]),
        (["RETRY_ENABLED=0"], [1, 1]),
        (["RETRY_HTTP_CODES=404"], [1, 3]),
    ],
)
def test_retry_settings(serve, sitesift, settings, expected_counts):
    site = serve({"/": make_article("/", "/500", "/404"), "/500": StubResponse(status=500)})
    sitesift.crawl(site.url(), *(f"-s{setting}" for setting in settings))
    assert [site.requested_paths.count(path) for path in ("/500", "/404")] == expected_counts


def test_http_auth_and_url_length_limit(serve, sitesift):
    long_path = "/" + "x" * 60
    site = serve(make_linked_pages({"/": ["/a", long_path]}))
    settings = [
        "HTTPAUTH_USER=ann",
        "HTTPAUTH_PASS=secret",
        f"HTTPAUTH_DOMAIN=127.0.0.1:{site.port}",
    ]
    settings += ["URLLENGTH_LIMIT=50", "LOG_LEVEL=DEBUG"]
    assert "secret" not in sitesift.crawl(site.url(), *(f"-s{setting}" for setting in settings))
    expected = f"Basic {base64.b64encode(b'ann:secret').decode()}"
    assert {entry.headers.get("Authorization") for entry in site.log} == {expected}
    assert sitesift.list_paths() == ["/", "/a"]
    assert "longer than 50" in sitesift.diagnose_url(site.url(long_path)).reason


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("JOBDIR=state", "the index holds the crawl's state"),
        ("DEPTH_PRIORITY=1", "--order"),
        ("SCHEDULER=scrapy.core.scheduler.Scheduler", "FrontierScheduler"),
        ("REDIRECT_ENABLED=False", "REDIRECT_MAX_TIMES"),
        ("DNS_TIMEOUT=5", "system's resolver"),
        ("DOWNLOAD_TIMOUT=5", "Did you mean DOWNLOAD_TIMEOUT?"),
        ('DOWNLOAD_SLOTS={"a.test": 1}', "malformed"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused_with_the_reason(sitesift, setting, message):
    stderr = sitesift.crawl("http://127.0.0.1:1/", "-s", setting, status=2)
    assert message in stderr and stderr.count("\n") == 1
    assert not sitesift.index.exists()
