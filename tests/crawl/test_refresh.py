"""Crawling again: the index follows the site, and loses nothing to an outage."""

import os
import shutil
import threading
from email.utils import formatdate, parsedate_to_datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from support.crawling import (
    list_fetched_pages,
    make_article,
    make_linked_pages,
    make_text_response,
    make_word,
)
from support.site import Server, StubResponse, add_etag, make_page, make_redirect

BASE_TIMESTAMP = 1_600_000_000
NOINDEX = '<meta name="robots" content="noindex">'
NO_RETRIES = ("-s", "RETRY_TIMES=0")


def add_last_modified(html, modified=BASE_TIMESTAMP, robots=None):
    """As a file server: 304 for any If-Modified-Since that is not earlier."""
    headers = {"Last-Modified": formatdate(modified, usegmt=True)}
    headers |= {"X-Robots-Tag": robots} if robots else {}

    def respond(request):
        since = request.headers.get("If-Modified-Since")
        is_same = since and parsedate_to_datetime(since).timestamp() >= modified
        return StubResponse("", 304, headers) if is_same else StubResponse(html, 200, headers)

    return respond


def get_page_ids(sitesift):
    return {entry.url: entry.id for entry in sitesift.list_pages()}


LEAVING = {
    "/404": (StubResponse(status=404), "gone"),
    "/410": (StubResponse(status=410), "gone"),
    "/401": (StubResponse(status=401), "failed"),
    "/403": (StubResponse(status=403), "failed"),
    "/noindex": (make_article("/noindex", head=NOINDEX), "noindex"),
    "/header": (add_last_modified(make_article("/header"), robots="noindex"), "noindex"),
    "/disallowed": (make_article("/disallowed"), "robots"),
    "/excluded": (make_article("/excluded"), "out-of-scope"),
    "/deleted": (StubResponse(status=404), "gone"),
}
STAYING = {
    "/503": StubResponse(status=503),
    "/500": StubResponse(status=500),
    "/hang-up": lambda request: None,
    "/loop": make_redirect("/loop"),
    "/unlinked": make_article("/unlinked"),
}
UNCHANGED = [f"/still{number}" for number in range(10)]


@pytest.fixture(scope="module")
def refreshed(make_crawl_fixture):
    links = [
        "/original",
        *LEAVING,
        *STAYING,
        *UNCHANGED,
        "/hub",
        "/rolled",
        "/old",
        "/etag",
        "/freed",
    ]
    links += ["/copy", "/undated", "/mended"]
    pages = make_linked_pages({"/": links, "/hub": ["/child"]}) | dict.fromkeys(
        ("/original", "/copy"), make_article("twin")
    )
    site, sitesift = make_crawl_fixture(
        {path: add_last_modified(html) for path, html in pages.items()}
        | {"/etag": add_etag(pages["/etag"]), "/undated": pages["/undated"]}
        | {
            "/freed": add_last_modified(pages["/freed"], robots="noindex"),
            "/mended": StubResponse(status=404),
        }
    )
    sitesift.crawl(site.url())
    before = get_page_ids(sitesift)
    links = [link for link in links if link not in ("/deleted", "/unlinked", "/original")]
    site.pages |= {path: response for path, (response, _) in LEAVING.items()} | STAYING
    site.pages |= {
        "/": make_article("/", *links, "/added"),
        "/robots.txt": make_text_response("User-agent: *\nDisallow: /disallowed"),
        "/added": make_article("/added"),
        "/mended": make_article("/mended"),
        "/child": add_last_modified(make_article("newer"), BASE_TIMESTAMP + 60),
        "/rolled": add_last_modified(make_article("older"), BASE_TIMESTAMP - 60),
        "/old": make_redirect("/new", 301),
        "/new": make_article("/old"),
        "/freed": add_last_modified(pages["/freed"]),
        "/original": StubResponse(status=404),
    }
    site.log.clear()
    sitesift.crawl("--exclude", "/excluded")
    return site, sitesift, before


@pytest.mark.parametrize("path", LEAVING)
def test_a_page_leaves_on_evidence_about_it(refreshed, path):
    site, sitesift, _ = refreshed
    assert sitesift.search_paths(make_word(path)) == []
    assert sitesift.get_outcome(site.url(path)) == LEAVING[path][1]


@pytest.mark.parametrize("path", STAYING)
def test_a_page_keeps_its_text_through_a_transient_failure(refreshed, path):
    assert path in refreshed[0].requested_paths
    assert refreshed[1].search_paths(make_word(path)) == [path]


@pytest.mark.parametrize(("path", "text"), [("/child", "newer"), ("/rolled", "older")])
def test_a_changed_page_is_replaced_whatever_its_date(refreshed, path, text):
    assert refreshed[1].search_paths(make_word(text)) == [path]
    assert refreshed[1].search_paths(make_word(path)) == []


@pytest.mark.parametrize("path", ["/added", "/mended", "/freed"])
def test_a_page_that_has_come_is_added(refreshed, path):
    assert refreshed[1].search_paths(make_word(path)) == [path]


def test_a_moved_page_is_one_result_at_its_new_url(refreshed):
    assert refreshed[1].search_paths(make_word("/old")) == ["/new"]


def test_a_copy_takes_the_place_of_its_deleted_original(refreshed):
    assert refreshed[1].search_paths(make_word("twin")) == ["/copy"]


def test_unchanged_pages_are_not_downloaded(refreshed):
    statuses = {entry.path: entry.status for entry in refreshed[0].log}
    assert {statuses[path] for path in ("/hub", "/etag", *UNCHANGED)} == {304}


def test_page_ids_are_stable(refreshed):
    _, sitesift, before = refreshed
    after = get_page_ids(sitesift)
    assert len(before.items() & after.items()) == len(before.keys() & after.keys()) > 20


def test_the_summary_counts_each_kind_of_change(refreshed):
    assert "5 new, 3 changed, 14 unchanged, 11 removed, 4 failed" in refreshed[1].stderr


class FileHandler(SimpleHTTPRequestHandler):
    """That of `python -m http.server`, which sends no ETag, and no date with a 304."""

    def do_HEAD(self):
        if self.server.head_error:
            self.send_error(self.server.head_error)
        else:
            super().do_HEAD()

    def log_request(self, code):
        if self.path == "/a.html":
            self.server.log.append((self.command, code))


@pytest.fixture
def file_server(tmp_path, sitesift):
    """It has one page, which has been crawled."""
    with Server(("127.0.0.1", 0), partial(FileHandler, directory=tmp_path)) as server:
        server.log, server.head_error = [], None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        write_with_mtime(tmp_path / "a.html", make_article("newer"), BASE_TIMESTAMP)
        sitesift.crawl(f"http://127.0.0.1:{server.server_port}/a.html")
        server.log.clear()
        yield server
        server.shutdown()


def write_with_mtime(file, html, modified):
    file.write_text(html)
    os.utime(file, (modified, modified))


def test_a_bare_304_hides_no_rolled_back_page(file_server, sitesift, tmp_path):
    write_with_mtime(tmp_path / "a.html", make_article("older"), BASE_TIMESTAMP - 60)
    assert "1 changed" in sitesift.crawl()
    assert (
        sitesift.search_paths(make_word("older")),
        sitesift.search_paths(make_word("newer")),
    ) == (["/a.html"], [])


@pytest.mark.parametrize("head_error", [None, 404, 405, 501])
def test_an_unchanged_page_behind_a_bare_304_is_not_downloaded(file_server, sitesift, head_error):
    file_server.head_error = head_error
    assert "1 unchanged, 0 removed, 0 failed" in sitesift.crawl()
    assert file_server.log == [("GET", 304), ("HEAD", head_error or 200)]


PATHS = ["/", *(f"/{name}" for name in "abcde")]


def respond_with_notice(request):
    return make_page("Back soon", "We are doing maintenance.")


def redirect_to_login(request):
    if request.path.startswith("/login"):
        return make_page("Sign in", f'to see {request.path} <input type="password">')
    return make_redirect(f"/login?next={request.path}")


def respond_except_for_robots(response):
    return lambda request: StubResponse(status=404) if request.path == "/robots.txt" else response


OUTAGES = {
    "no response": lambda request: None,
    "500": StubResponse(status=500),
    "500 but for robots.txt": respond_except_for_robots(StubResponse(status=500)),
    "403": StubResponse(status=403),
    "404": StubResponse(status=404),
    "a login": redirect_to_login,
    "a maintenance page": respond_with_notice,
    "a maintenance page that names each URL": lambda r: make_page(
        "Back soon", f"{r.path} is resting"
    ),
    "a redirect to a notice": lambda r: (
        respond_with_notice(r) if r.path == "/sorry" else make_redirect("/sorry")
    ),
    "blank pages": StubResponse(""),
}


@pytest.fixture(scope="module")
def healthy(make_crawl_fixture):
    """A site of six pages and one of three, each with its index."""
    sites = {}
    for size in (6, 3):
        site, sitesift = sites[size] = make_crawl_fixture(make_linked_pages({"/": PATHS[1:size]}))
        sitesift.crawl(site.url())
    return sites


def copy_index(healthy, size, sitesift):
    site, original = healthy[size]
    shutil.copytree(original.index, sitesift.index)
    site.pages, site.fallback = make_linked_pages({"/": PATHS[1:size]}), StubResponse(status=404)
    site.log.clear()
    return site


def get_contents(sitesift):
    return sitesift.list_pages(), sitesift.search_scores("page tells maintenance sign resting")


@pytest.mark.parametrize(
    ("size", "outage"), [*((6, name) for name in OUTAGES), (3, "404"), (3, "a login")]
)
def test_an_outage_fails_the_refresh_and_changes_nothing(healthy, sitesift, size, outage):
    site = copy_index(healthy, size, sitesift)
    before = get_contents(sitesift)
    site.pages, site.fallback = {}, OUTAGES[outage]
    stderr = sitesift.crawl(*NO_RETRIES, status=1)
    assert site.origin in stderr
    assert get_contents(sitesift) == before


def test_losing_most_of_a_site_needs_confirming(healthy, sitesift):
    site = copy_index(healthy, 6, sitesift)
    site.pages = make_linked_pages({"/": ["/a", "/new"]})
    stderr = sitesift.crawl(status=1)
    assert "4 of 6 pages" in stderr and "--allow-removals" in stderr
    assert sorted(sitesift.list_paths()) == [*PATHS, "/new"]
    assert "4 removed" in sitesift.crawl("--allow-removals")
    assert sitesift.list_paths() == ["/", "/a", "/new"]
    assert "3 unchanged, 0 removed, 0 failed" in sitesift.crawl()


def test_a_site_is_whole_again_after_an_outage(healthy, sitesift):
    site = copy_index(healthy, 6, sitesift)
    pages, site.pages, site.fallback = site.pages, {}, respond_with_notice
    sitesift.crawl(status=1)
    site.pages, site.fallback = pages, StubResponse(status=404)
    assert "6 unchanged, 0 removed, 0 failed" in sitesift.crawl()


def test_a_rewritten_or_moved_site_needs_no_confirming(healthy, sitesift):
    site = copy_index(healthy, 6, sitesift)
    site.pages = {path: make_redirect(f"/v2{path}") for path in PATHS}
    site.pages |= {f"/v2{path}": make_article(f"new {path}") for path in PATHS}
    sitesift.crawl()
    assert sitesift.list_paths() == [f"/v2{path}" for path in PATHS]


def test_smaller_trials_and_other_seeds_shrink_nothing(healthy, sitesift, serve):
    site, other = (
        copy_index(healthy, 6, sitesift),
        serve(make_linked_pages({"/x": ["/y"], "/y": ["/z"]})),
    )
    sitesift.crawl(site.url(), "--depth", 0)
    sitesift.crawl(site.url(), "--max-pages", 2)
    assert list_fetched_pages(site) == ["/", "/", "/a"]
    sitesift.crawl(other.url("/x"), "--depth", 1)
    assert sitesift.list_paths() == [*PATHS, "/x", "/y"]
    site.pages |= make_linked_pages({"/e": ["/added"]})
    assert "1 new, 1 changed, 7 unchanged" in sitesift.crawl()
    assert "/z" not in other.requested_paths


def test_a_seed_that_widens_says_so_and_can_be_started_afresh(healthy, sitesift, serve):
    site, other = (
        copy_index(healthy, 6, sitesift),
        serve(make_linked_pages({"/x": ["/y"], "/y": ["/z"]})),
    )
    sitesift.crawl(other.url("/x"), "--depth", 0)
    assert "goes further" not in sitesift.crawl(other.url("/x"), "--depth", 1)
    assert "had --depth, and this one goes further" in sitesift.crawl(other.url("/x"))

    assert site.url() in sitesift("remove", "--seed", other.url("/y"), status=1).stderr
    assert len(sitesift("remove", "--seed", other.url("/x")).stdout.split()) == 3
    sitesift.crawl()
    assert (sitesift.list_paths(), sitesift.search_paths(make_word("/y"))) == (PATHS, [])
    sitesift.crawl(other.url("/x"), "--depth", 1)
    sitesift.crawl()
    assert sitesift.list_paths() == [*PATHS, "/x", "/y"]
    sitesift("check")


def test_a_removed_seeds_pages_belong_to_the_seed_that_brings_them_back(serve, sitesift):
    site = serve(make_linked_pages({"/z/": ["/z/1", "/z/2"], "/b/": []}))
    for seed in ("/z/", "/b/"):
        sitesift.crawl(site.url(seed))
    sitesift("remove", "--seed", site.url("/z/"))
    sitesift.crawl(site.url("/z/"))
    site.pages |= make_linked_pages({"/z/": ["/z/1"]})
    del site.pages["/z/2"]
    assert "1 removed" in sitesift.crawl()
    sitesift("remove", "--seed", site.url("/z/"))
    assert sitesift.list_paths() == ["/b/"]


def test_pages_that_one_seed_excludes_pass_to_another_for_good(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a/", "/b", "/c"], "/a/": ["/a/1"]}))
    sitesift.crawl(site.url())
    sitesift.crawl(site.url("/a/"), "--scope", "path")
    sitesift.crawl(site.url(), "--exclude", "/a/*")
    sitesift.crawl()
    assert " 0 removed" in sitesift.crawl(site.url())
    assert sorted(sitesift.list_paths()) == sorted(site.pages)


def test_max_age_and_retry_failed_ask_only_for_their_pages(healthy, sitesift):
    site = copy_index(healthy, 6, sitesift)
    sitesift.crawl("--max-age", "1d")
    assert list_fetched_pages(site) == []
    site.pages["/b"] = StubResponse(status=500)
    sitesift.crawl("--max-age", "0.01s", *NO_RETRIES)
    assert sorted(list_fetched_pages(site)) == PATHS
    site.pages |= make_linked_pages({"/b": ["/added"]})
    site.log.clear()
    sitesift.crawl("--retry-failed")
    assert list_fetched_pages(site) == ["/b", "/added"]
    assert sitesift.list_paths() == [*PATHS, "/added"]


def test_an_unchanged_site_writes_no_segment(healthy, sitesift):
    copy_index(healthy, 6, sitesift)

    def get_modification_times():
        return {file.name: file.stat().st_mtime_ns for file in sitesift.index.glob("whoosh/*")}

    before = get_modification_times()
    assert "0 new, 0 changed, 6 unchanged" in sitesift.crawl()
    assert get_modification_times() == before


def test_a_removed_page_stays_out(healthy, sitesift):
    site = copy_index(healthy, 6, sitesift)
    sitesift("remove", site.url("/c"))
    sitesift.crawl()
    assert "/c" not in site.requested_paths + sitesift.list_paths()
