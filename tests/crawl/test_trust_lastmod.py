"""`--trust-lastmod`: a refresh skips the pages whose sitemap `lastmod` is unchanged."""

import gzip
import subprocess
import sys
import threading
from datetime import UTC, datetime

import pytest
from support.command import wait_until
from support.crawling import (
    block_until_set,
    list_fetched_pages,
    make_article,
    make_sitemap,
    make_text_response,
    make_word,
)
from support.site import StubResponse, make_redirect

from crawler import crawl_site

OLD, NEW = "2024-03-01T10:20:30Z", "2024-04-01T10:20:30Z"
NO_RETRIES = ("-s", "RETRY_TIMES=0")


def make_urlset(site, entries):
    """`entries` are pairs of a path and its lastmod."""
    urls = "".join(
        f"<url><loc>{site.url(path)}</loc><lastmod>{lastmod}</lastmod></url>"
        for path, lastmod in entries
    )
    return f"<urlset>{urls}</urlset>"


def edit_page(site, path, *links):
    site.pages[path] = make_article(path, *links) + f"<p>{make_word('edited')}"


def serve_articles(serve, count):
    paths = [f"/{make_word(number)}" for number in range(count)]
    site = serve({"/": make_article("/", *paths)} | {path: make_article(path) for path in paths})
    site.pages["/sitemap.xml"] = make_urlset(site, dict.fromkeys(paths, OLD).items())
    return site, paths


def test_a_refresh_requests_only_what_may_have_changed(serve, sitesift):
    unchanged = [f"/{make_word(number)}" for number in range(30)]
    unchanged += ["/respelled", "/listed-twice", "/disallowed", "/excluded"]
    others = ["/edited", "/undated", "/unlisted", "/delisted", "/deleted", "/today", "/future"]
    others += ["/failed", "/edited-twice", "/behind"]
    site = serve({path: make_article(path) for path in [*unchanged, *others, "/target", "/new"]})
    site.pages["/"] = make_article("/", *unchanged, *others[:-1], "/moved")
    site.pages["/respelled"] = make_article("/respelled", "/behind")
    site.pages["/moved"] = make_redirect("/target", 301)
    site.pages["/robots.txt"] = make_text_response(f"Sitemap: {site.url('/index.xml')}")
    site.pages["/index.xml"] = make_sitemap([site.url("/pages.xml.gz")], "sitemapindex")
    lastmods = dict.fromkeys(["/", *unchanged, *others, "/moved"], OLD)
    lastmods |= {"/undated": "", "/today": datetime.now(UTC).date(), "/future": "2999-01-01"}
    del lastmods["/unlisted"], lastmods["/behind"]

    def publish_sitemap(*entries):
        body = gzip.compress(make_urlset(site, [*entries, *lastmods.items()]).encode())
        site.pages["/pages.xml.gz"] = StubResponse(body, content_type="application/gzip")

    publish_sitemap(("/listed-twice", "2020-01-01"))
    assert "lastmod" not in sitesift.crawl(site.url())
    site.pages["/failed"] = StubResponse(status=500)
    sitesift.crawl(*NO_RETRIES)

    edited = {"/edited", "/undated", "/unlisted", "/delisted", "/today", "/future", "/failed"}
    edited |= {"/edited-twice", "/behind", "/target"}
    for path in edited:
        edit_page(site, path, "/new")
    del site.pages["/deleted"], lastmods["/deleted"], lastmods["/delisted"]
    lastmods |= {"/edited": NEW, "/respelled": "2024-03-01T12:20:30.000+02:00"}
    publish_sitemap(("/listed-twice", "2020-01-01"), ("/edited-twice", NEW))
    site.pages["/robots.txt"].body += "\nUser-agent: *\nDisallow: /disallowed"
    site.log.clear()
    stderr = sitesift.crawl("--trust-lastmod", "--exclude", "/excluded")

    requested = set(list_fetched_pages(site)) - {"/index.xml", "/pages.xml.gz"}
    sampled = requested.intersection(unchanged)
    assert requested - sampled == edited | {"/", "/moved", "/deleted", "/new"}
    assert len(sampled) in (4, 5)  # one fewer if /disallowed was drawn
    assert f"Skipped {32 - len(sampled)} pages whose sitemap lastmod is unchanged" in stderr
    assert "1 new, 10 changed, 33 unchanged, 3 removed" in stderr
    assert set(sitesift.search_paths(make_word("edited"))) == edited
    outcomes = [sitesift.get_outcome(site.url(p)) for p in ("/disallowed", "/excluded", "/deleted")]
    assert outcomes == ["robots", "out-of-scope", "gone"]
    for path in unchanged[:-2]:
        reason = sitesift.diagnose_url(site.url(path)).reason
        assert ("lastmod was unchanged: 2024-03-01T10:20:30" in reason) == (path not in sampled)
    # Of the skipped pages, none was even built as a Request.
    assert sitesift.get_status().stats["scheduler/enqueued"] < len(requested) + 12


def test_a_wrong_sitemap_gives_a_full_refresh_and_a_warning(serve, sitesift):
    site, paths = serve_articles(serve, 9)
    assert "lastmod" not in sitesift.crawl(site.url(), "--trust-lastmod")
    for path in paths:
        edit_page(site, path)
    result = crawl_site(index=sitesift.index, trust_lastmod=True)
    assert (result.changed_count, result.skipped_count) == (9, 0)
    [warning] = result.warnings
    assert any(f"{site.url(p)} has changed, but its sitemap lastmod" in warning for p in paths)
    assert "Skipped 6 pages" in sitesift.run_scrapy("-a", "trust_lastmod=true")


def test_new_lastmods_new_options_or_no_sitemap_give_a_plain_refresh(serve, sitesift):
    site, paths = serve_articles(serve, 4)
    (sitesift.directory / "sitesift.toml").write_text("trust_lastmod = true")
    sitesift.crawl(site.url(), "--depth", 1)

    def assert_full_refresh(expected_notice, *arguments):
        site.log.clear()
        assert expected_notice in sitesift.crawl(*arguments)
        assert sorted(list_fetched_pages(site)) == sorted(["/", *paths])

    site.pages["/sitemap.xml"] = make_urlset(site, dict.fromkeys(paths, NEW).items())
    assert_full_refresh("--trust-lastmod skipped no page")
    assert_full_refresh("--trust-lastmod skipped no page", "--drop-selector", "nav")
    assert "Skipped 2 pages" in sitesift.crawl()
    del site.pages["/sitemap.xml"]
    assert_full_refresh("no sitemap with a lastmod was found")


SPIDER = """
from crawler.items import PageItem
from crawler.spiders.site import SiteSpider

class ListSpider(SiteSpider):
    name = "list"

    def parse_page(self, response, **kwargs):
        if response.url.endswith("/list"):
            yield from response.follow_all(css="a", callback=self.parse_entry)
        yield from super().parse_page(response)

    def parse_entry(self, response):
        yield PageItem(url=response.url, title=response.url, text=f"entry {response.url}")
"""


def test_a_callback_keeps_its_own_requests(serve, sitesift):
    site, paths = serve_articles(serve, 4)
    site.pages |= {"/": make_article("/", "/list"), "/list": make_article("/list", *paths)}
    (sitesift.directory / "spider.py").write_text(SPIDER)
    command = [sys.executable, "-m", "scrapy", "runspider", "spider.py"]
    command += ["-a", f"seed={site.url()}", "-a", "trust_lastmod=true"]
    for _ in range(2):
        completed = subprocess.run(
            command, cwd=sitesift.directory, env=sitesift.env, capture_output=True, text=True
        )
        assert sorted(sitesift.search_paths("entry")) == sorted(paths), completed.stderr
    assert f"yields its own requests or items, as for {site.url('/list')}" in completed.stderr


@pytest.mark.parametrize("is_sitemap_right", [True, False])
def test_a_kill_loses_no_change(serve, sitesift, is_sitemap_right):
    site, paths = serve_articles(serve, 9)
    sitesift.crawl(site.url())
    if is_sitemap_right:
        site.pages["/sitemap.xml"] = make_urlset(site, dict.fromkeys(paths, NEW).items())
    released, first_request = threading.Event(), threading.Lock()
    for path in paths:
        edit_page(site, path)
        html = site.pages[path]
        # The first page is served at once, and the others only after the kill.
        site.pages[path] = lambda request, html=html: (
            html if first_request.acquire(False) else block_until_set(released, html)(request)
        )
    process = sitesift.start("crawl", "--trust-lastmod")
    wait_until(lambda: sitesift.get_status().stats.get("item_scraped_count") == 2)
    process.kill()
    process.communicate()
    released.set()
    wait_until(lambda: not sitesift.get_status().running)
    stderr = sitesift.crawl("--trust-lastmod")
    assert ("has changed, but its sitemap lastmod has not" in stderr) != is_sitemap_right
    assert sorted(sitesift.search_paths(make_word("edited"))) == sorted(paths)


def test_a_sitemap_written_during_the_crawl_is_not_recorded(serve, sitesift):
    site, paths = serve_articles(serve, 4)
    headers = {"Last-Modified": "Tue, 01 Jan 2999 00:00:00 GMT"}
    site.pages["/sitemap.xml"] = StubResponse(site.pages["/sitemap.xml"], headers=headers)
    sitesift.crawl(site.url())
    edit_page(site, paths[0])
    stderr = sitesift.crawl("--trust-lastmod")
    assert "1 changed" in stderr
    assert "was not yet recorded" in stderr
