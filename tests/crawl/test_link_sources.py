"""Pages that only headers, feeds or a noindex seed name."""

import pytest
from support.crawling import make_article, make_text_response
from support.site import StubResponse, add_etag, make_redirect

NOINDEX = '<meta name="robots" content="noindex,nofollow">'


def make_feed(path, content_type="application/rss+xml"):
    feed = f"<rss><channel><item><link>{path}</link></item></channel></rss>"
    return StubResponse(feed, content_type=content_type)


def test_headers_and_a_feed_in_robots_txt(serve, sitesift):
    paths = ["/later", "/next", "/moved", "/post"]
    site = serve({path: make_article(path) for path in paths})
    headers = {"Refresh": "5; url=/later", "Link": "</next>; rel=next"}
    site.pages |= {
        "/": StubResponse(make_article("/", "/old", "/copy.txt", "/feed"), headers=headers),
        "/old": StubResponse("Moved", headers={"Refresh": "0; url=/moved"}),
        "/copy.txt": make_text_response("tide tables", Link="</original.txt>; rel=canonical"),
        "/original.txt": make_text_response("tide tables"),
        "/robots.txt": make_text_response(f"Sitemap: {site.url('/feed')}"),
        "/feed": make_feed("/post"),
    }
    sitesift.crawl(site.url())
    assert sorted(sitesift.list_paths()) == sorted(["/", "/original.txt", *paths])
    outcomes = [sitesift.get_outcome(site.url(path)) for path in ("/old", "/copy.txt", "/feed")]
    assert outcomes == ["redirected", "duplicate", "unsupported"]


@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/xml; charset=utf-8"])
def test_a_seed_may_be_a_feed(serve, sitesift, content_type):
    site = serve({"/feed": make_feed("/post", content_type), "/post": make_article("/post")})
    sitesift.crawl(site.url("/feed"), "--depth", 1)
    assert sitesift.list_paths() == ["/post"]
    assert "it is a feed" in sitesift.diagnose_url(site.url("/feed")).reason


def test_only_a_noindex_seed_has_its_nofollow_directive_ignored(serve, sitesift):
    site = serve({path: make_article(path) for path in ("/page", "/edit", "/hidden")})
    listing = make_article("/all", "/page", "/other-list", head=NOINDEX)
    site.pages |= {
        "/": make_redirect("/all"),
        "/all": listing + '<a rel="nofollow" href="/edit">edit</a>',
        "/other-list": add_etag(make_article("/other-list", "/hidden", head=NOINDEX)),
    }
    sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/page"]
    assert sitesift.get_outcome(site.url("/all")) == "noindex"
    sitesift.crawl(site.url("/other-list"))
    assert sitesift.list_paths() == ["/page", "/hidden"]


def test_only_an_untranslated_copy_is_one_hit_with_its_x_default(serve, sitesift):
    head = '<link rel="alternate" hreflang="x-default" href="/en">'
    site = serve({path: make_article("English", head=head) for path in ("/cs", "/en")})
    site.pages |= {"/": make_article("/", "/cs", "/de"), "/de": make_article("German", head=head)}
    sitesift.crawl(site.url())
    assert sorted(sitesift.search_paths("tells")) == ["/", "/de", "/en"]
