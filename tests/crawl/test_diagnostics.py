"""What a crawl says of itself: why, broken, status, its summary, and Scrapy's stats."""

import json
import os
import pty
import re

import pytest
from support.command import find_free_port
from support.crawling import make_article, make_linked_pages, make_text_response, make_word
from support.site import StubResponse, make_page

PAGES = make_linked_pages(
    {"/": ["/a", "/b", "/secret", "/missing"], "/a": ["/", "/b", "/missing", "/c"]}
) | {
    "/b": make_article("/b", "/a", "/error", "/photo", "http://example.test/"),
    "/c": make_article("/c", "/deep"),
    "/deep": make_article("/deep"),
    "/missing": StubResponse(status=404),
    "/error": StubResponse(status=500),
    "/photo": StubResponse(b"\x89PNG", content_type="image/png"),
    "/robots.txt": make_text_response("User-agent: *\nDisallow: /secret"),
}


@pytest.fixture(scope="module")
def crawled(make_crawl_fixture):
    site, sitesift = make_crawl_fixture(PAGES)
    feed = sitesift.directory / "items.jsonl"
    stderr = sitesift.run_scrapy("-a", f"seed={site.url()}", "-s", "DEPTH_LIMIT=2", "-o", feed)
    return site, sitesift, stderr


def test_scrapy_crawl_site_builds_the_index_and_feeds(crawled):
    site, sitesift, _ = crawled
    assert sitesift.get_depths() == {"/": 0, "/a": 1, "/b": 1, "/c": 2}
    assert sitesift.search_paths(make_word("/c")) == ["/c"]
    items = map(json.loads, (sitesift.directory / "items.jsonl").read_text().splitlines())
    assert {item["url"] for item in items} == set(sitesift.list_urls())
    assert not {"/deep", "/secret"} & set(site.requested_paths)
    assert sitesift.get_network_calls("connect") == {"127.0.0.1"}


def test_scrapys_stats_count_depth_duplicates_robots_and_each_outcome(crawled):
    stats = {name: int(value) for name, value in re.findall(r"'([\w/-]+)': (\d+)", crawled[2])}
    expected = {"request_depth_max": 2, "robotstxt/forbidden": 1, "robotstxt/request_count": 1}
    expected |= {"item_scraped_count": 4, "retry/count": 2, "sitesift/outcome/indexed": 4}
    expected |= {f"sitesift/outcome/{name}": 1 for name in ("too-deep", "gone", "out-of-scope")}
    assert {name: stats.get(name) for name in expected} == expected
    assert stats["dupefilter/filtered"] >= 3
    # Only Scrapy's own components write these.
    assert stats["depth/request_ignored_count"] == 1
    assert stats["retry/max_reached"] == 1
    assert stats["downloader/request_method_count/GET"] == len(crawled[0].log)


@pytest.mark.parametrize(
    ("path", "outcome", "sources", "advice"),
    [
        ("/secret", "robots", ["/"], "--ignore-robots"),
        ("/deep", "too-deep", ["/c"], "--depth"),
        ("/error", "failed", ["/b"], "--retry-failed"),
        ("/photo", "unsupported", ["/b"], "image/png"),
        ("/b#part", "indexed", ["/", "/a"], ""),
        ("/unheard-of", "unknown", [], "as a seed"),
    ],
)
def test_why_gives_the_outcome_the_links_and_the_remedy(crawled, path, outcome, sources, advice):
    site, sitesift, _ = crawled
    diagnosis = sitesift.run_why(site.url(path))
    assert (diagnosis["outcome"], diagnosis["linked_from"]) == (
        outcome,
        list(map(site.url, sources)),
    )
    assert advice in json.dumps(diagnosis)


def test_broken_lists_failed_links_with_the_pages_that_hold_them(crawled):
    site, sitesift, _ = crawled
    assert {link["url"]: link["linked_from"] for link in sitesift.run_json("broken")} == {
        site.url("/missing"): [site.url("/"), site.url("/a")],
        site.url("/error"): [site.url("/b")],
    }


def test_status_and_the_summary_tell_of_the_finished_crawl(crawled):
    _, sitesift, stderr = crawled
    [status] = sitesift.run_json("status")
    assert (status["pages"], status["pending"], status["running"]) == (4, 0, False)
    assert "4 new, 0 changed, 0 unchanged, 0 removed, 2 failed" in stderr
    assert status["crawl"]["progress"]["failed"] == 2
    assert f"Next: sitesift search 'some words' --index {sitesift.index}" in stderr


def test_scrapy_crawl_site_fails_as_sitesift_does(sitesift):
    assert "Did you mean max_pages?" in sitesift.run_scrapy("-a", "maxpages=1", status=2)
    seed = f"seed=http://127.0.0.1:{find_free_port()}/"
    assert "connection refused" in sitesift.run_scrapy("-a", seed, status=1)


NOINDEX = '<meta name="robots" content="noindex">'
POOR_CRAWLS = {
    "robots.txt": (
        {"/robots.txt": make_text_response("User-agent: *\nDisallow: /")},
        1,
        "--ignore-robots",
    ),
    "a broken robots.txt": (
        {"/robots.txt": make_text_response("", 503)},
        1,
        "robots.txt can't be read",
    ),
    "a missing page": ({}, 1, "404 Not Found. Check the URL"),
    "noindex": ({"/": make_article("home", head=NOINDEX)}, 1, "says noindex"),
    "a download": ({"/": StubResponse("PK", content_type="application/zip")}, 1, "application/zip"),
    "a login form": ({"/": make_page("Log in", '<input type="password">')}, 0, "--cookies"),
    "scripts": ({"/": '<div id="root"></div><script src="app.js"></script>'}, 0, "--render auto"),
    "the scope": ({"/": make_article("home", "http://docs.example.test/")}, 0, "--scope domain"),
}


@pytest.mark.parametrize("cause", POOR_CRAWLS)
def test_a_crawl_that_indexes_little_or_nothing_says_why(serve, sitesift, cause):
    pages, status, advice = POOR_CRAWLS[cause]
    stderr = sitesift.crawl(serve(pages).url(), status=status)
    assert advice in stderr
    assert status == 0 or stderr.count("\n") == 1


def test_a_mistyped_seed_is_named_and_does_not_come_back(sitesift):
    assert "name was not found" in sitesift.crawl("missing.test", status=1)
    assert "nothing to crawl" in sitesift.crawl(status=2)


def test_a_terminal_gets_a_progress_line(serve, sitesift):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", 0) as screen, os.fdopen(theirs, "wb"):
        site = serve(make_linked_pages({"/": ["/a"]}))
        assert sitesift.start("crawl", site.url(), stderr=theirs).wait(60) == 0
        os.set_blocking(ours, False)
        shown = screen.readall().decode()
    assert re.search(r"2 pages · 0 queued · \d+/s · 0 failed\r", shown)


def test_log_json_makes_each_line_an_object(serve, sitesift):
    stderr = sitesift.crawl(
        serve({"/": make_article("home")}).url(), "--log-json", "-s", "LOG_LEVEL=INFO"
    )
    assert {"sitesift", "scrapy.core.engine"} <= {
        json.loads(x)["logger"] for x in stderr.splitlines()
    }
