"""robots.txt, robots tags, and rate limits."""

import itertools
import threading
import time
from email.utils import formatdate

import pytest
from support.command import wait_until
from support.crawling import (
    block_until_set,
    list_fetched_pages,
    make_article,
    make_linked_pages,
    make_text_response,
    make_word,
    respond_in_sequence,
)
from support.site import StubResponse, make_redirect

RULES = "User-agent: *\nDisallow: /secret\n"
OBEYED = {
    "plain": make_text_response(RULES),
    "with a BOM": make_text_response("\ufeff" + RULES),
    "in UTF-16": make_text_response(RULES.encode("utf-16")),
    "behind a redirect": make_redirect("/rules"),
    "after a transient error": respond_in_sequence(
        make_text_response("", 503), make_text_response(RULES)
    ),
    "served as HTML": StubResponse(RULES),
    "after 400 KiB of comments": make_text_response("# filler\n" * 45_000 + RULES),
    "before megabytes more": make_text_response(RULES + "# filler\n" * 300_000),
    "with groups for sitesift and *": make_text_response(
        "User-agent: *\nDisallow: /\n\nUser-agent: SiteSift/1.0\nDisallow: /secret\n"
    ),
    "with a group for a prefix of sitesift": make_text_response(
        f"User-agent: site\nDisallow: /\n\n{RULES}"
    ),
    "with old Mac line ends": make_text_response(f"#\rUser-agent: site\rDisallow: /\r\r{RULES}"),
    "with an invalid delay": make_text_response(f"{RULES}Crawl-delay: soon\nCrawl-delay: -1\n"),
}
IGNORED = {
    "404": StubResponse("User-agent: *\nDisallow: /", 404),
    "403": make_text_response(RULES, 403),
}
IGNORED["endless redirects"] = make_redirect("/robots.txt")
UNREADABLE = {
    "500": make_text_response("", 500),
    "429": make_text_response("", 429),
    "timeout": StubResponse(RULES, delay=30),
}


def get_request_intervals(site):
    return [later.time - earlier.time for earlier, later in itertools.pairwise(site.log)]


@pytest.fixture(scope="module")
def robots_crawls(make_crawl_fixture):
    """Map each case to its site and its crawler. Only the timeout case has a short timeout."""
    sites, crawlers = {}, {}
    for name, response in (OBEYED | IGNORED | UNREADABLE).items():
        pages = make_linked_pages({"/": ["/open", "/secret"]}) | {
            "/robots.txt": response,
            "/rules": make_text_response(RULES),
        }
        sites[name], crawlers[name] = make_crawl_fixture(pages)
    timeout_site, timeout_crawler = sites.pop("timeout"), crawlers["timeout"]
    timeout_crawler.crawl(timeout_site.url(), "-s", "DOWNLOAD_TIMEOUT=2", status=1)
    sitesift = crawlers["plain"]
    sitesift.crawl(*(site.url() for site in sites.values()))
    crawls = {name: (site, sitesift) for name, site in sites.items()}
    return crawls | {"timeout": (timeout_site, timeout_crawler)}


@pytest.mark.parametrize("name", OBEYED)
def test_robots_txt_is_obeyed(robots_crawls, name):
    site, sitesift = robots_crawls[name]
    assert "/open" in site.requested_paths and "/secret" not in site.requested_paths
    assert sitesift.get_outcome(site.url("/secret")) == "robots"


@pytest.mark.parametrize("name", IGNORED)
def test_a_missing_robots_txt_allows_all(robots_crawls, name):
    site, sitesift = robots_crawls[name]
    assert sitesift.get_outcome(site.url("/secret")) == "indexed"


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_robots_txt_is_retried_and_then_nothing_is_fetched(robots_crawls, name):
    site, sitesift = robots_crawls[name]
    assert site.requested_paths == ["/robots.txt"] * 3
    assert f"{site.url()}: robots.txt can't be read" in sitesift.stderr


def test_ignore_robots_and_contact_options_apply(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/secret"]}) | {"/robots.txt": make_text_response(RULES)})
    sitesift.crawl(site.url(), "--ignore-robots", "--contact", "https://example.test/bot")
    assert sitesift.list_paths() == ["/", "/secret"]
    [agent] = {request.headers["User-Agent"] for request in site.log}
    assert agent.startswith("sitesift/") and agent.endswith(" (+https://example.test/bot)")


def make_robots_meta(content, name="robots"):
    return {"head": f'<META NAME="{name}" CONTENT="{content}">'}


TAGS = [  # the directive, whether the page is searchable, whether its link is followed
    (make_robots_meta("NOINDEX", "ROBOTS"), False, True),
    (make_robots_meta("nofollow"), True, False),
    (make_robots_meta("none"), False, False),
    (make_robots_meta("noindex", "sitesift"), False, True),
    (make_robots_meta("none", "googlebot"), True, True),
    (make_robots_meta("max-image-preview: none"), True, True),
    ({"header": "noindex"}, False, True),
    ({"header": "sitesift: noindex, nofollow"}, False, False),
    ({"header": "googlebot: noindex, nofollow"}, True, True),
    ({"rel": "noopener nofollow"}, True, False),
]


@pytest.fixture(scope="module")
def robots_tag_crawl(make_crawl_fixture):
    pages = make_linked_pages({"/": [f"/{number}" for number in range(len(TAGS))]})
    for number, (directive, _, _) in enumerate(TAGS):
        link = f'<a rel="{directive.get("rel", "")}" href="/{number}/child">more</a>'
        headers = {"X-Robots-Tag": directive["header"]} if "header" in directive else {}
        pages[f"/{number}"] = StubResponse(
            make_article(number, head=directive.get("head", "")) + link, 200, headers
        )
        pages[f"/{number}/child"] = make_article((number, "child"))
    site, sitesift = make_crawl_fixture(pages)
    sitesift.crawl(site.url())
    return site, sitesift


@pytest.mark.parametrize("number", range(len(TAGS)), ids=[str(tag[0]) for tag in TAGS])
def test_robots_tags_are_obeyed(robots_tag_crawl, number):
    (site, sitesift), (_, is_searchable, is_followed) = robots_tag_crawl, TAGS[number]
    assert bool(sitesift.search_paths(make_word(number))) == is_searchable
    assert (f"/{number}/child" in site.requested_paths) == is_followed


@pytest.fixture(scope="module")
def rate_limited_crawl(make_crawl_fixture):
    def make_retry_after_site(status, get_retry_after):
        first = iter([True])

        def respond(request):
            if next(first, False):
                return StubResponse("busy", status, {"Retry-After": get_retry_after()})
            return make_article("patient")

        return make_linked_pages({"/": ["/a"]}) | {"/a": respond}

    pages_by_site = {
        "delay": make_linked_pages({"/": ["/a", "/b"]})
        | {"/robots.txt": make_text_response("User-agent: *\nCrawl-delay: 1")},
        "429": make_retry_after_site(429, lambda: "2"),
        "503": make_retry_after_site(503, lambda: formatdate(time.time() + 3, usegmt=True)),
        "for a day": make_retry_after_site(503, lambda: "86400"),
        "flaky": make_linked_pages({"/": ["/a"]})
        | {"/a": respond_in_sequence(StubResponse("oops", 500), make_article("flaky"))},
    }
    sites = {}
    for name, pages in pages_by_site.items():
        sites[name], sitesift = make_crawl_fixture(pages)
    sitesift.crawl(*(site.url() for site in sites.values()))
    return sites, sitesift


def test_crawl_delay_is_honored(rate_limited_crawl):
    site, sitesift = rate_limited_crawl[0]["delay"], rate_limited_crawl[1]
    assert min(get_request_intervals(site)) >= 1
    assert sitesift.get_outcome(site.url("/b")) == "indexed"
    assert "asks for 1 s between requests" in sitesift.stderr


@pytest.mark.parametrize("name", ["429", "503"])
def test_retry_after_is_honored_and_the_page_is_indexed(rate_limited_crawl, name):
    site, sitesift = rate_limited_crawl[0][name], rate_limited_crawl[1]
    rejected, served = (request for request in site.log if request.path == "/a")
    assert served.time - rejected.time >= 2
    assert sitesift.get_outcome(site.url("/a")) == "indexed"


def test_a_host_with_a_retry_after_of_one_day_is_disabled(rate_limited_crawl):
    site, sitesift = rate_limited_crawl[0]["for a day"], rate_limited_crawl[1]
    assert site.requested_paths == ["/robots.txt", "/", "/a"]
    assert sitesift.get_outcome(site.url("/a")) == "failed"
    assert f"Gave up on 127.0.0.1:{site.port}, as the server asked for a pause" in sitesift.stderr


def test_a_transient_error_is_retried(rate_limited_crawl):
    assert rate_limited_crawl[1].get_outcome(rate_limited_crawl[0]["flaky"].url("/a")) == "indexed"


def test_rate_limits_requests_and_disallowed_urls_do_not_count(serve, sitesift):
    # At this rate, a slot for each disallowed URL would exceed the command's timeout.
    links = [f"/secret{number}" for number in range(1000)] + [f"/{name}" for name in "abcdef"]
    site = serve(make_linked_pages({"/": links}) | {"/robots.txt": make_text_response(RULES)})
    sitesift.crawl(site.url(), "--rate", 5)
    assert len(sitesift.list_paths()) == 7
    assert sum(get_request_intervals(site)) >= (len(site.log) - 1) / 5 * 0.95


def test_a_host_gets_eight_connections_and_blocks_no_other_host(serve, sitesift):
    gate, links = threading.Event(), [f"/{make_word(number)}" for number in range(20)]
    slow = serve({link: block_until_set(gate, make_article(link)) for link in links})
    fast = serve(make_linked_pages({"/": ["/a"], "/a": ["/b"], "/b": ["/c"]}))
    process = sitesift.start("crawl", *map(slow.url, links), fast.url())
    wait_until(lambda: "/c" in fast.requested_paths and len(list_fetched_pages(slow)) >= 8)
    wait_until(lambda: sitesift.search_paths(make_word("/c")))
    assert len(list_fetched_pages(slow)) == 8
    gate.set()
    process.communicate(timeout=60)
    assert len(sitesift.list_urls()) == 24
