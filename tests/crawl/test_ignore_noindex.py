from support.crawling import make_article
from support.site import StubResponse, add_etag


def test_ignore_noindex_is_turned_on_and_off_for_an_existing_index(serve, sitesift):
    head = '<meta name="robots" content="noindex, nofollow">'
    site = serve(
        {
            "/": add_etag(make_article("/", "/meta", "/header", "/a", "/b", "/c")),
            "/meta": add_etag(make_article("/meta", "/behind", head=head)),
            "/header": StubResponse(make_article("/header"), 200, {"X-Robots-Tag": "noindex"}),
            **{path: add_etag(make_article(path)) for path in ("/behind", "/a", "/b", "/c")},
        }
    )
    public_paths = {"/", "/a", "/b", "/c"}
    sitesift.crawl(site.url())
    assert set(sitesift.list_paths()) == public_paths
    for arguments in (["--ignore-noindex"], []):  # the seed keeps the option
        sitesift.crawl(*arguments)
        assert set(sitesift.list_paths()) == {*public_paths, "/meta", "/header", "/behind"}
    assert [entry.status for entry in site.log if entry.path == "/meta"] == [200, 200, 304]
    (sitesift.directory / "sitesift.toml").write_text("ignore_noindex = false")
    sitesift.crawl()
    assert {"/meta", "/header"}.isdisjoint(sitesift.list_paths())
    assert sitesift.get_outcome(site.url("/meta")) == "noindex"
