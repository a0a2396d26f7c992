"""Pages that a session-like parameter, streaming or a sitemap's size could hide."""

import gzip

import pytest
from support.crawling import make_article, make_sitemap, make_word
from support.site import StubResponse

from crawler.extract import sitemap
from index_store import urls

BASE = "http://site.test/talk"


@pytest.mark.parametrize("name", ["sessionid", "SessionID", "sessid", "sid", "session_id"])
@pytest.mark.parametrize(
    ("value", "is_token"),
    [
        *((value, False) for value in ("1", "20240115", "keynote", "Keynote-2024-Opening-Talk")),
        ("9f86d081884c7d659a2feaa0c55ad015", True),
        ("123e4567-e89b-12d3-a456-426614174000", True),
        ("q3Zr-Lk_9xWmT0aPbYc7Hg%3D%3D", True),
        ("lit3py55t21z5v55vlm25s55", True),
        ("84736251908473625190", True),
    ],
)
def test_a_generic_session_parameter_is_dropped_only_with_a_random_value(name, value, is_token):
    query = f"?{name}={value}&page=2"
    assert urls.normalize_url(query, BASE) == BASE + ("?page=2" if is_token else query)


def test_cfid_is_dropped_only_beside_cftoken():
    assert urls.normalize_url("?CFID=12&CFTOKEN=34", BASE) == BASE
    assert urls.normalize_url("?cfid=12", BASE) == f"{BASE}?cfid=12"


def test_streamed_pages_and_numbered_sessions_are_each_searchable(serve, sitesift):
    paths = ["/talk?sessionid=1", "/talk?sessionid=2"]
    template = '<title>Talk</title><main>Loading...</main><div hidden id="S:0">{}</div>'
    pages = {path: template.format(make_word(path)) for path in paths}
    sitesift.crawl(serve(pages | {"/": make_article("home", *paths)}).url())
    assert [sitesift.search_paths(make_word(path)) for path in paths] == [[path] for path in paths]


def test_a_gzipped_sitemap_past_the_size_limit_is_reported(serve, sitesift):
    padding = gzip.compress(b" " * 2**20) * (sitemap._MAX_BYTES // 2**20)
    site = serve({"/": make_article("home"), "/listed": make_article("listed")})
    body = gzip.compress(make_sitemap([site.url("/listed")]).encode()) + padding
    site.pages["/sitemap.xml"] = StubResponse(body, content_type="application/gzip")
    assert f"{site.url('/sitemap.xml')}: it exceeds 128 MiB" in sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/listed"]


def test_a_truncated_text_sitemap_is_reported_and_yields_no_partial_url():
    body = gzip.compress(f"{BASE}/one\n{BASE}/second\n".encode(), compresslevel=0)
    causes = []
    assert sitemap.read_sitemap(body, BASE, causes.append)[0] == [f"{BASE}/one", f"{BASE}/second"]
    assert causes == []
    assert sitemap.read_sitemap(body[:-12], BASE, causes.append)[0] == [f"{BASE}/one"]
    assert causes == ["its gzip data is truncated or corrupt"]
