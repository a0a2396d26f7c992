"""What belongs to a crawl: scopes, patterns, several seeds and sitemaps."""

import gzip

import pytest
from support.crawling import (
    list_fetched_pages,
    make_article,
    make_linked_pages,
    make_sitemap,
    make_text_response,
)
from support.site import StubResponse, make_redirect


@pytest.mark.parametrize(
    ("scope", "url_count"), [("path", 2), ("host", 4), ("domain", 6), ("web", 7)]
)
def test_each_scope_includes_the_narrower_scopes(serve, sitesift, scope, url_count):
    site, other_port = serve(), serve({"/port": make_article("port")})
    origin = f"http://www.example.co.uk:{site.port}"
    paths = ["/docs/", "/docs/a", "/docs-old/a", "/blog", "/sub", "/port", "/far"]
    urls = [origin + path for path in paths[:4]] + [
        f"http://shop.example.co.uk:{site.port}/sub",
        f"http://www.example.co.uk:{other_port.port}/port",
        f"http://elsewhere.co.uk:{site.port}/far",
    ]
    site.pages = {path: make_article(path) for path in paths} | {
        "/docs/": make_article("docs", *urls)
    }
    sitesift.crawl(urls[0], "--scope", scope)
    assert sitesift.list_urls() == urls[:url_count]
    assert sorted(list_fetched_pages(site) + list_fetched_pages(other_port)) == sorted(
        paths[:url_count]
    )
    assert all("--scope" in sitesift.diagnose_url(url).reason for url in urls[url_count:])


def test_a_path_scope_distinguishes_a_directory_from_a_page(serve, sitesift):
    directory_site = serve(make_linked_pages({"/docs": ["/docs/a", "/blog"]}))
    page_site = serve(make_linked_pages({"/docs/intro": ["/docs/a", "/blog"]}))
    redirecting_site = serve(
        make_linked_pages({"/3.11/": ["/3.11/a", "/3.12/a"]}) | {"/3.11": make_redirect("/3.11/")}
    )
    seeds = directory_site.url("/docs"), page_site.url("/docs/intro"), redirecting_site.url("/3.11")
    sitesift.crawl(*seeds, "--scope", "path")
    assert list_fetched_pages(directory_site) == ["/docs", "/docs/a"]
    assert list_fetched_pages(page_site) == ["/docs/intro", "/docs/a"]
    assert list_fetched_pages(redirecting_site) == ["/3.11", "/3.11/", "/3.11/a"]


def test_exclude_overrides_include_and_filtered_urls_are_not_fetched(serve, sitesift):
    links = ["/docs/a", "/blog/b", "/shop", "/docs/old/c", "/docs/a?print=1", "/docs/%C3%A9t%C3%A9"]
    site = serve(
        make_linked_pages({"/": [*links, "/docs/moved"]})
        | {"/docs/moved": make_redirect("/docs/old/d")}
    )
    patterns = ["--include", "/docs/*", "--include", "*/blog/*"]
    patterns += ["--exclude", "old/*", "--exclude", "*?print=*", "--exclude", "/docs/été"]
    sitesift.crawl(site.url(), *patterns)
    assert sorted(list_fetched_pages(site)) == ["/", "/blog/b", "/docs/a", "/docs/moved"]
    assert "--include" in sitesift.diagnose_url(site.url("/shop")).reason
    assert "--exclude" in sitesift.diagnose_url(site.url("/docs/old/d")).reason


def test_an_excluded_seed_gives_its_links_and_its_sitemap(serve, sitesift):
    site = serve(make_linked_pages({"/start": ["/a"], "/listed": []}))
    site.pages["/sitemap.xml"] = make_sitemap([site.url("/listed")])
    sitesift.crawl(site.url("/start"), "--exclude", "/start")
    assert sitesift.list_paths() == ["/a", "/listed"]


def test_several_seeds_share_one_order_and_a_failed_seed_is_not_fatal(serve, sitesift):
    first_site, second_site = (
        serve(make_linked_pages({"/": ["/a"], "/a": ["/deep"]})),
        serve(make_linked_pages({"/b": ["/c"]})),
    )
    stderr = sitesift.crawl(
        first_site.url(), first_site.url("/dead"), second_site.url("/b"), first_site.url("/#top")
    )
    assert sitesift.get_depths() == {"/": 0, "/b": 0, "/a": 1, "/c": 1, "/deep": 2}
    assert sitesift.list_paths() == ["/", "/b", "/a", "/c", "/deep"]
    assert f"Can't fetch {first_site.url('/dead')}: the server answered 404" in stderr


SITEMAP_PATHS = ["/root", "/gz", "/text", "/blank", "/nested", "/moved", "/q?a=1&b=2", "/q?a=1&c=2"]


@pytest.fixture(scope="module")
def sitemap_crawl(make_crawl_fixture):
    other_site, _ = make_crawl_fixture({})
    site, sitesift = make_crawl_fixture(
        make_linked_pages({"/": ["/a"], "/a": ["/b"], "/gz": ["/child"], "/x": SITEMAP_PATHS})
    )
    url = site.url
    declared_paths = [
        "/m.xml.gz",
        "/m.txt",
        "/blank.xml",
        "/index.xml",
        "/old.xml",
        "/lost.xml",
        "/hop0",
    ]
    site.pages |= {
        "/robots.txt": make_text_response(
            "User-agent: *\nDisallow: /secret\n"
            + "".join(f"Sitemap: {url(p)}\n" for p in declared_paths)
        ),
        "/sitemap.xml": make_sitemap(
            [url("/root"), url("/b"), url("/secret"), other_site.url("/foreign")]
        ),
        "/m.xml.gz": StubResponse(
            gzip.compress(make_sitemap([url("/gz")]).encode()), 200, {}, "application/gzip"
        ),
        "/m.txt": make_text_response(f"\ufeff{url('/text')}\r\n\r\n"),
        "/blank.xml": "\n\n  "
        + make_sitemap([url("/blank"), url("/q?a=1&amp;b=2"), url("/q?a=1&c=2")]),
        "/index.xml": make_sitemap(
            [url("/inner.xml"), url("/index.xml"), other_site.url()], "sitemapindex"
        ),
        "/inner.xml": make_sitemap([f"<![CDATA[ {url('/nested')} ]]>"]),
        "/old.xml": make_redirect("/new.xml"),
        "/new.xml": make_sitemap([url("/moved")]),
    } | {f"/hop{number}": make_redirect(f"/hop{number + 1}") for number in range(100)}
    sitesift.crawl(url())
    return site, sitesift, other_site


@pytest.mark.parametrize("path", [*SITEMAP_PATHS, "/child"])
def test_each_kind_of_sitemap_is_read(sitemap_crawl, path):
    assert path in sitemap_crawl[1].list_paths()


def test_pages_that_only_a_sitemap_lists_follow_the_linked_ones(sitemap_crawl):
    assert list(sitemap_crawl[1].get_depths().items())[:4] == [
        ("/", 0),
        ("/a", 1),
        ("/b", 2),
        ("/root", 1),
    ]


def test_a_sitemap_does_not_bypass_scope_robots_or_limits(sitemap_crawl):
    site, _, other_site = sitemap_crawl
    assert other_site.requested_paths == []
    assert not {"/secret", "/hop21"} & set(site.requested_paths)
    assert site.requested_paths.count("/index.xml") == 1


def test_declared_sitemaps_that_are_missing_or_redirect_endlessly_are_reported(sitemap_crawl):
    assert (
        f"Can't read 2 sitemaps, such as {sitemap_crawl[0].url('/lost.xml')}"
        in sitemap_crawl[1].stderr
    )


def test_a_declared_sitemap_that_redirects_to_a_404_is_reported(serve, sitesift):
    site = serve(make_linked_pages({"/": []}) | {"/map.xml": make_redirect("/lost.xml")})
    site.pages["/robots.txt"] = make_text_response(f"Sitemap: {site.url('/map.xml')}")
    assert f"Can't read 1 sitemap, such as {site.url('/map.xml')}" in sitesift.crawl(site.url())


def test_a_depth_limit_disables_sitemaps(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a"]}))
    sitesift.crawl(site.url(), "--depth", 5)
    assert site.requested_paths == ["/robots.txt", "/", "/a"]
