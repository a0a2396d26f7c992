"""`broken --strict`, and links to anchors that don't exist."""

from support.command import get_path
from support.crawling import make_article, make_text_response
from support.site import StubResponse, make_redirect

from index_store import open_index

ANCHORS = (
    '<h2 id="intro">A</h2><a name="old"></a><p ID=café><p id="a%20b"><p id="x y"><p id="<init>">'
    '<p id="q&amp;a"><svg><g id="shape"/></svg><input name="field"><!-- <p id="comment"> -->'
)
VALID_FRAGMENTS = (
    *("intro", "old", "café", "caf%C3%A9", "a%20b", "a b", "x%20y", "%3Cinit%3E", "q&amp;a"),
    *("shape", "", "top", "TOP", ":~:text=word", "/route", "!route", "intro "),
)


def list_broken(sitesift):
    return {
        get_path(link["url"]): [get_path(url) for url in link["linked_from"]]
        for link in sitesift.run_json("broken")
    }


def test_anchors_are_checked_by_browser_rules(serve, sitesift):
    links = [f"/page#{name}" for name in (*VALID_FRAGMENTS, "Intro", "field", "comment")]
    links += ["#own", "#lost", "/moved#intro", "/moved#gone", "/copy#intro", "/copy#gone"]
    links += ["/a.txt#x", "/a.md#heading", "/shell#x", "/far/away#x", "/based", "/missing#x"]
    site = serve(
        {
            "/": make_article("/", *links) + '<p id="own">',
            "/page": make_article("/page") + ANCHORS,
            "/copy": make_article("/page") + ANCHORS,
            "/moved": make_redirect("/page"),
            "/a.txt": make_text_response("plain text"),
            "/a.md": StubResponse("# Heading\n[a](#heading) [b](/page#gone)", content_type=None),
            "/shell": '<div id="root"></div><script src="/app.js"></script>',
            "/based": make_article("/based", "#intro", "#gone", head='<base href="/page">'),
        }
    )
    sitesift.crawl(site.url(), "--exclude", "/far/*")
    assert list_broken(sitesift) == {
        "/missing": ["/"],
        "/#lost": ["/"],
        "/page#gone": ["/", "/a.md", "/based"],
        **{f"/page#{name}": ["/"] for name in ("Intro", "field", "comment")},
    }
    with open_index(sitesift.index) as index:
        assert [link.url for link in index.broken(anchors=False)] == [site.url("/missing")]


def test_strict_fails_until_a_refresh_finds_the_anchor(serve, sitesift):
    site = serve({"/": make_article("/", "/page#intro"), "/page": make_article("/page")})
    sitesift.crawl(site.url())
    expected = f"{site.url('/page#intro')}\tthe page has no such anchor\t{site.url()}\n"
    assert sitesift("broken").stdout == expected
    assert sitesift("broken", "--strict", status=1).stdout == expected
    site.pages["/page"] += '<i id="intro"></i>'  # the text and the content hash stay the same
    sitesift.crawl()
    assert sitesift("broken", "--strict").stdout == ""
