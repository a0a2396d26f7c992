from support.command import get_path
from support.crawling import make_article
from support.site import StubResponse


def test_a_worker_extracts_seed_links_header_links_and_anchors(serve, sitesift, redis):
    headers = {"X-Robots-Tag": "none", "Link": "</next>; rel=next"}
    site = serve({path: make_article(path) for path in ("/page", "/next", "/post")})
    site.pages |= {
        "/": StubResponse(make_article("/", "/page#lost"), headers=headers),
        "/feed": StubResponse('<entry><link href="/post"/></entry>', content_type="text/xml"),
    }
    sitesift.start("worker", "--redis", redis.url)
    sitesift("crawl", site.url(), site.url("/feed"), "--redis", redis.url)
    assert sorted(sitesift.list_paths()) == ["/next", "/page", "/post"]
    assert [get_path(link["url"]) for link in sitesift.run_json("broken")] == ["/page#lost"]
