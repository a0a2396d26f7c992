"""Each URL is indexed as a new visitor gets it."""

import pytest
from support.crawling import make_article
from support.login_site import get_cookies
from support.site import StubResponse, make_page, make_redirect


def make_translated_page(name, *links):
    def respond(request):
        is_german = get_cookies(request).get("lang") == "de"
        return make_page(name, f"{name} {'deutsch' if is_german else 'english'}", links)

    return respond


@pytest.mark.parametrize("seed_headers", [{}, {"Set-Cookie": "lang=en"}])
def test_a_language_link_changes_no_other_page(serve, sitesift, seed_headers):
    site = serve(
        {
            "/": StubResponse(make_article("/", "/switch", "/setter"), 200, seed_headers),
            "/switch": make_redirect("/target", **{"Set-Cookie": "lang=de"}),
            "/setter": StubResponse(make_article("s", "/later"), 200, {"Set-Cookie": "lang=de"}),
            "/target": make_translated_page("target"),
            "/later": make_translated_page("later", "/target"),
        }
    )
    sitesift.crawl(site.url())
    assert sorted(sitesift.search_paths("english")) == ["/later", "/target"]


@pytest.mark.parametrize("denial", [StubResponse("", 403), make_redirect("/no-cookies")])
def test_cookies_last_through_a_redirect_chain_only(serve, sitesift, denial):
    def respond(request):
        is_admitted = get_cookies(request) == {"first": "1", "second": "2"}
        return make_article("inside", "/later") if is_admitted else denial

    site = serve(
        {
            "/": make_article("/", "/enter"),
            "/enter": make_redirect("/hop", **{"Set-Cookie": "first=1"}),
            "/hop": make_redirect("/inside", **{"Set-Cookie": "second=2"}),
            "/inside": respond,
            "/later": make_article("later"),
        }
    )
    for _ in range(2):
        sitesift.crawl(site.url())
        assert sitesift.list_paths() == ["/", "/inside", "/later"]
    assert {entry.headers.get("Cookie") for entry in site.log if entry.path == "/later"} == {None}


def test_pages_that_share_one_cookie_setting_redirect_are_all_indexed(serve, sitesift):
    def respond(request):
        return make_article(request.path) if get_cookies(request) else make_redirect("/consent")

    paths = ["/a", "/b", "/c"]
    site = serve({"/": make_article("/", *paths), **dict.fromkeys(paths, respond)})
    site.pages["/consent"] = make_redirect("/", **{"Set-Cookie": "consent=1"})
    sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", *paths]


def test_a_rolling_session_cookie_of_the_seed_is_renewed(serve, sitesift):
    def respond(request):
        number = int(request.path[1:] or 0)
        if number and get_cookies(request).get("sid") != str(number):
            return StubResponse("", 403)
        html = make_article(number, f"/{min(number + 1, 4)}")
        return StubResponse(html, 200, {"Set-Cookie": f"sid={number + 1}"})

    paths = ["/", "/1", "/2", "/3", "/4"]
    site = serve(dict.fromkeys(paths, respond))
    sitesift.crawl(site.url())
    assert sitesift.list_paths() == paths
