"""Conformance with third-party sites and test suites."""

import json
from types import SimpleNamespace

import pytest
from support.crawling import list_fetched_pages
from support.requirements import require_data
from support.site import StubResponse

from crawler.extract.formats import RawContent
from crawler.middlewares.robots import ExactAgentParser
from index_store import urls


def load_saved_site(directory):
    files = (file for file in directory.rglob("*") if file.is_file())
    return {
        f"/{f.relative_to(directory)}": StubResponse(f.read_bytes(), 200, {}, "text/html")
        for f in files
    }


@pytest.mark.parametrize(("depth", "page_count"), list(enumerate([1, 2, 3, 6, 8, 9])))
def test_the_cs50_letters_site_has_its_known_pages_at_each_depth(
    serve, sitesift, depth, page_count
):
    site = serve(load_saved_site(require_data("cs50-tse/site/letters")))
    sitesift.crawl(site.url("/index.html"), "--depth", depth)
    assert len(sitesift.list_paths()) == len(list_fetched_pages(site)) == page_count
    assert sitesift.get_network_calls("resolve") | sitesift.get_network_calls("connect") == {
        "127.0.0.1"
    }


def test_the_comp4321_site_has_its_known_depths(serve, sitesift):
    site = serve(load_saved_site(require_data("comp4321/site")))
    sitesift.crawl(site.url("/testpage.htm"))
    rows = map(str.split, require_data("comp4321/pages.tsv").read_text().splitlines())
    assert list(sitesift.get_depths().items()) == [(f"/{path}", int(depth)) for path, depth in rows]


KNOWN_ROBOTS_MISMATCHES = {
    "they compare URLs without normalising escapes, against RFC 9309": [110, 112, 113],
    "they disallow /robots.txt itself, which RFC 9309 always allows": [193, 199, 203, 344],
}


def test_robots_txt_parsing_matches_googles_cases():
    def is_allowed(case):
        body = (
            bytes.fromhex(case["robots_hex"]) if "robots_hex" in case else case["robots"].encode()
        )
        text = RawContent(case["url"], "text/plain; charset=utf-8", body).text()
        crawler = SimpleNamespace(settings={"ROBOTSTXT_USER_AGENT": case["agent"]})
        parser = ExactAgentParser.from_crawler(crawler, text.encode())
        return parser.allowed(case["url"], case["agent"])

    cases = json.loads(require_data("robots/cases.json").read_text())
    mismatches = [
        number for number, case in enumerate(cases) if is_allowed(case) != case["allowed"]
    ]
    assert mismatches == sorted(
        number for numbers in KNOWN_ROBOTS_MISMATCHES.values() for number in numbers
    )


@pytest.fixture(scope="module")
def url_cases():
    cases = json.loads(require_data("wpt-url/urltestdata.json").read_text())
    return [case for case in cases if isinstance(case, dict)]


def test_urls_resolve_as_in_a_browser(url_cases):
    """A link always has a base, so a case without one gets a base that adds nothing."""
    mismatches = [
        case
        for case in url_cases
        if urls.resolve_url(case["input"], case["base"] or "about:blank") != case.get("href")
    ]
    # The remaining case is invalid only when it has no base.
    assert [(case["input"], case["base"]) for case in mismatches] == [("#", None)]


def test_only_http_urls_are_crawled_and_normalization_preserves_the_host(url_cases):
    for case in url_cases:
        base = case["base"] or "about:blank"
        url = urls.normalize_url(case["input"], base)
        if case.get("protocol") in ("http:", "https:"):
            assert urls.get_origin(url) == f"{case['protocol']}//{case['host']}"
            assert urls.normalize_url(url, url) == url
        elif not base.startswith("file:"):
            assert url is None
