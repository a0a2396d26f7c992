"""An oversized, endless or malformed response fails only its own URL."""

import time
import zlib

import psutil
import pytest
from support.crawling import make_article, make_word
from support.site import StubResponse, make_page

from crawler import limits

HTML_HEADERS = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
MEGABYTE_CHUNK = b"<p>filler</p>   " * 2**16


def make_raw_handler(head, chunk=b"", interval=0.0):
    """Return a handler that writes `head`, then repeats `chunk` until the client disconnects."""

    def respond(request):
        request.wfile.write(head)
        while chunk:
            request.wfile.write(chunk)
            time.sleep(interval)

    return respond


def make_gzip_bomb():
    """Return a few megabytes of gzip data that decompress to 4 GB."""
    compressor = zlib.compressobj(wbits=31)
    first, second = (
        compressor.compress(b" " * 2**22) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    return first + second * 1023


DROPPED = {
    "/huge": (
        make_raw_handler(HTML_HEADERS + b"Content-Length: 2147483648\r\n\r\n", MEGABYTE_CHUNK),
        "too-large",
        "32 MB",
    ),
    "/bomb": (
        StubResponse(make_gzip_bomb(), 200, {"Content-Encoding": "gzip"}),
        "too-large",
        "32 MB",
    ),
    "/endless": (make_raw_handler(HTML_HEADERS + b"\r\n", MEGABYTE_CHUNK), "too-large", "32 MB"),
    "/trickle": (make_raw_handler(HTML_HEADERS + b"\r\n", b"drip ", 0.05), "failed", "timed out"),
    "/video": (
        make_raw_handler(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n", MEGABYTE_CHUNK),
        "unsupported",
        "video/mp4",
    ),
    "/endless-head": (
        make_raw_handler(HTML_HEADERS, b"X-More: " + b"a" * 1000 + b"\r\n"),
        "failed",
        "malformed",
    ),
    "/cut": (
        make_raw_handler(HTML_HEADERS + b"Content-Length: 500\r\n\r\n<p>half"),
        "failed",
        "truncated",
    ),
    "/not-http": (make_raw_handler(b"SSH-2.0-OpenSSH\r\n\r\n"), "failed", "malformed"),
    "/hang-up": (make_raw_handler(b""), "failed", "connection failed"),
    "/not-gzip": (
        StubResponse("<p>plain", 200, {"Content-Encoding": "gzip"}),
        "failed",
        "malformed",
    ),
    "/odd-status": (
        make_raw_handler(b"HTTP/1.1 999 No\r\nContent-Length: 0\r\n\r\n"),
        "failed",
        "999",
    ),
    "/" + "x" * limits.MAX_URL_LENGTH: (make_article("long"), "too-large", "longer than 8,000"),
}
MALFORMED_HEADERS = {
    "Last-Modified": "the day before yesterday \xe9",
    "ETag": '"\xff"',
    "Set-Cookie": 'a b="\xe9; Expires=never; Domain=..',
    "Content-Security-Policy": "a" * 20_000,
}


def crawl_and_measure(make_crawl_fixture, dropped_paths, timeout):
    """Return the site, the crawler and its peak RSS."""
    valid_pages = {
        "/odd-headers": StubResponse(make_article("/odd-headers"), 200, MALFORMED_HEADERS),
        "/gzip": StubResponse(
            zlib.compress(make_article("/gzip").encode(), wbits=31),
            200,
            {"Content-Encoding": "gzip"},
        ),
        "/last": make_article("/last"),
    }
    pages = {path: DROPPED[path][0] for path in dropped_paths} | valid_pages
    site, sitesift = make_crawl_fixture(pages | {"/": make_article("home", *pages)})
    process = sitesift.start("crawl", site.url(), "-s", f"DOWNLOAD_TIMEOUT={timeout}")
    monitored_process, peak_rss = psutil.Process(process.pid), 0
    while process.poll() is None:
        peak_rss = max(peak_rss, monitored_process.memory_info().rss)
        time.sleep(0.02)
    stderr = process.communicate()[1]
    assert process.returncode == 0 and "Traceback" not in stderr, stderr
    return site, sitesift, peak_rss


@pytest.fixture(scope="module")
def crawls(make_crawl_fixture):
    """Map each dropped path to its crawl. Only /trickle has a short timeout."""
    paths = [path for path in DROPPED if path != "/trickle"]
    main_crawl = crawl_and_measure(make_crawl_fixture, paths, timeout=100)
    timeout_crawl = crawl_and_measure(make_crawl_fixture, ["/trickle"], timeout=5)
    return dict.fromkeys(paths, main_crawl) | {"/trickle": timeout_crawl}


@pytest.mark.parametrize("path", DROPPED, ids=lambda path: path[:20])
def test_a_response_that_exceeds_a_limit_is_dropped_with_its_reason(crawls, path):
    (site, sitesift, _), (_, outcome, reason) = crawls[path], DROPPED[path]
    diagnosis = sitesift.diagnose_url(site.url(path))
    assert diagnosis.outcome == outcome
    assert reason in diagnosis.reason


@pytest.mark.parametrize("path", ["/huge", "/bomb", "/endless", "/trickle"])
def test_huge_and_endless_responses_are_requested_once_in_bounded_memory(crawls, path):
    site, _, peak_rss = crawls[path]
    assert site.requested_paths.count(path) == 1
    assert peak_rss < 400 * 2**20


@pytest.mark.parametrize("path", ["/odd-headers", "/gzip", "/last"])
def test_the_other_pages_are_indexed(crawls, path):
    for _, sitesift, _ in (crawls["/huge"], crawls["/trickle"]):
        assert sitesift.search_paths(make_word(path)) == [path]


def test_a_page_may_have_100_000_links_but_not_more_than_max_links(serve, sitesift):
    def make_hub_page(link_count):
        return make_page(
            "Hub", f"of {link_count}", [*(f"//x.test/{n}" for n in range(link_count - 1)), "/last"]
        )

    pages = {"/": make_article("home", "/many", "/more"), "/last": make_article("last")}
    site = serve(
        pages | {"/many": make_hub_page(100_000), "/more": make_hub_page(limits.MAX_LINKS + 1)}
    )
    sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/many", "/last"]
    assert sitesift.get_outcome(site.url("/more")) == "too-large"
