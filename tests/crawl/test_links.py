"""Links, redirects and duplicates, in one crawl of a site that has every kind."""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from support.command import wait_until
from support.crawling import block_until_set, make_article, make_linked_pages, make_word
from support.site import StubResponse, make_page, make_redirect

LONG_TEXT = " ".join(make_word(number) for number in range(60))


def make_canonical_link(url):
    return f'<link rel="canonical" href="{url}">'


def make_meta_refresh(content):
    return f'<meta http-equiv="refresh" content="{content}">'


def require_cookie(name, location):
    def respond(request):
        if f"{name}=1" in request.headers.get("Cookie", ""):
            return make_article(name)
        return make_redirect(
            location, **({"Set-Cookie": f"{name}=1"} if location == request.path else {})
        )

    return respond


TARGETS_BY_MARKUP = {
    '<a href="http://[oops">x</a><a href="http://">x</a><a href="/good">x</a>': "/good",
    '<a href="mailto:a@b.test">x</a><a href="javascript:go()">x</a><a href="/fine">x</a>': "/fine",
    '<a href=" spaced.html\n">x</a>': "/spaced.html",
    '<!-- <base href="/old/"> --><a href="unbased.html">x</a>': "/unbased.html",
    '<base href="/base/"><a href="in.html">x</a>': "/base/in.html",
    '<html><body></body></html><a href="/after">x</a>': "/after",
    '<map><area href="/area"></map>': "/area",
    '<frameset><frame src="/frame"></frameset>': "/frame",
    '<iframe src="/iframe"></iframe>': "/iframe",
    '<a href="/wiki/Node.js">x</a>': "/wiki/Node.js",
    '<a href="/café menu">x</a>': "/caf%C3%A9%20menu",
    '<a href="/q?a=1&amp;b=[2]|%zz">x</a>': "/q?a=1&b=[2]|%zz",
}
DISTINCT_PATHS = ["/p?id=1", "/p?id=2", "/A", "/a", "/r?a=1&a=2", "/r?a=2&a=1", "/a%2Bb", "/a+b"]
EQUIVALENT_PATHS = [
    "/one",
    "/one#top",
    "/one?utm_source=x",
    "/x/../%6Fne",
    "/one;jsessionid=A1",
    "/one?",
]


def serve_endless_chain(request):
    kind, _, number = request.path[1:].partition("/")
    next_path = f"/{kind}/{int(number) + 1}" if number.isdigit() else None
    if kind == "hop":
        return make_redirect(next_path)
    if kind == "named":
        return make_page("Named", LONG_TEXT + " named", head=make_canonical_link(next_path))
    return StubResponse("not found", 404)


@pytest.fixture(scope="module")
def crawled(make_crawl_fixture):
    gate = threading.Event()
    other_site, _ = make_crawl_fixture({"/away": make_article("away")})
    entry_pages = {
        f"/holder{number}": markup for number, markup in enumerate(TARGETS_BY_MARKUP)
    } | {
        **{path: make_article(path) for path in DISTINCT_PATHS},
        "/slow": block_until_set(gate, make_article("slow")),
        "/docs": make_redirect("/docs/", 301),
        "/print": make_page(
            "Story", LONG_TEXT + " print", ["/from-print"], make_canonical_link("/story")
        ),
        "/staged": make_article("staged", head=make_canonical_link(other_site.url("/away"))),
        "/local": make_article("local", head=make_canonical_link("file:///srv/local.html")),
        "/homing1": make_article("homing1", head=make_canonical_link("/")),
        "/homing2": make_article("homing2", head=make_canonical_link("/")),
        "/orphan": make_article("orphan", head=make_canonical_link("/nowhere")),
        "/ping": make_page("Ball", LONG_TEXT + " ball", head=make_canonical_link("/pong")),
        "/twin1": make_article("twin", "/from-twin1"),
        "/twin2": make_article("twin", "/from-twin2"),
        "/cookie": require_cookie("crumb", "/cookie"),
        "/guarded": require_cookie("pass", "/gate"),
        "/session": make_redirect("/session?PHPSESSID=abc"),
        "/leaves": make_redirect(other_site.url("/away")),
        "/mail": make_redirect("mailto:a@b.test"),
        "/nowhere-to-go": StubResponse(status=302),
        "/loop1": make_redirect("/loop2"),
        "/hop/0": serve_endless_chain,
        "/named/0": serve_endless_chain,
        "/minute": make_article("minute", head=make_meta_refresh("60")),
        "/later": make_article("later", head=make_meta_refresh("60; url=/after-a-minute")),
        "/prompt": make_article("prompt", head=make_meta_refresh("0; URL='/landing'")),
        "/members": make_redirect("/login?next=members"),
    }
    deeper_paths = ["/from-print", "/from-twin1", "/from-twin2", "/landing", "/one", "/docs/a.html"]
    site, sitesift = make_crawl_fixture(
        entry_pages
        | make_linked_pages({"/": [], "/story": [*TARGETS_BY_MARKUP.values(), *deeper_paths]})
        | {
            "/": make_article("home", *entry_pages, *EQUIVALENT_PATHS),
            "/docs/": make_article("docs", "a.html"),
            "/story": make_page("Story", LONG_TEXT),
            "/pong": make_page("Ball", LONG_TEXT + " ball", head=make_canonical_link("/ping")),
            "/gate": make_redirect("/guarded", **{"Set-Cookie": "pass=1"}),
            "/session?PHPSESSID=abc": make_article("session"),
            "/loop2": make_redirect("/loop1"),
            "/login?next=members": make_page("Sign in", '<input type="password">'),
        }
    )
    site.fallback = serve_endless_chain
    with ThreadPoolExecutor(1) as executor:
        crawl = executor.submit(sitesift.crawl, site.url(), "-s", "DOWNLOAD_TIMEOUT=100")
        try:
            # /slow blocks the traversal until prefetching has reached the redirect limit.
            wait_until((sitesift.index / "manifest.json").exists)
            wait_until(lambda: sitesift.get_outcome(site.url("/hop/20")) == "redirected")
        finally:
            gate.set()
        crawl.result()
    return site, sitesift, other_site


@pytest.mark.parametrize("path", [*TARGETS_BY_MARKUP.values(), *DISTINCT_PATHS, "/docs/a.html"])
def test_each_kind_of_link_leads_to_its_own_page(crawled, path):
    assert crawled[1].search_paths(make_word(path)) == [path]


def test_equivalent_urls_are_fetched_once(crawled):
    site, sitesift, _ = crawled
    assert [path for path in site.requested_paths if "ne" in path[:7] and "fine" not in path] == [
        "/one"
    ]
    assert {sitesift.diagnose_url(site.url(path)).url for path in EQUIVALENT_PATHS} == {
        site.url("/one")
    }


def test_only_cyclic_redirects_are_fetched_twice(crawled):
    repeated_paths = {
        path for path, count in Counter(crawled[0].requested_paths).items() if count > 1
    }
    assert repeated_paths == {"/cookie", "/guarded", "/loop1", "/loop2"}


def test_a_redirect_does_not_increase_depth(crawled):
    depths = crawled[1].get_depths()
    assert (depths["/docs/"], depths["/docs/a.html"], depths["/landing"]) == (1, 2, 1)


def test_a_near_duplicate_is_replaced_by_its_canonical_url(crawled):
    site, sitesift, _ = crawled
    assert sitesift.search_paths("title:story") == ["/story"]
    assert sitesift.get_outcome(site.url("/print")) == "duplicate"


@pytest.mark.parametrize("name", ["staged", "local", "homing1", "homing2", "orphan"])
def test_an_incorrect_canonical_loses_no_page(crawled, name):
    assert crawled[1].search_paths(make_word(name)) == [f"/{name}"]


@pytest.mark.parametrize("title", ["ball", "named"])
def test_cyclic_or_endless_canonicals_give_one_result(crawled, title):
    assert len(crawled[1].search_paths(f"title:{title}")) == 1


def test_identical_pages_are_one_result_and_a_duplicates_links_count(crawled):
    sitesift = crawled[1]
    assert sitesift.search_paths(make_word("twin")) == ["/twin1"]
    assert {"/from-twin1", "/from-twin2", "/from-print"} <= set(sitesift.list_paths())


@pytest.mark.parametrize("path", ["/cookie", "/guarded", "/session", "/minute", "/later"])
def test_a_page_that_redirects_to_itself_or_has_a_delayed_refresh_is_indexed(crawled, path):
    assert path in crawled[1].list_paths()
    assert "/after-a-minute" in crawled[0].requested_paths


def test_a_redirect_out_of_scope_is_not_fetched(crawled):
    site, sitesift, other_site = crawled
    assert other_site.requested_paths == []
    assert sitesift.get_outcome(site.url("/leaves")) == "redirected"
    assert sitesift.get_outcome(other_site.url("/away")) == "out-of-scope"


@pytest.mark.parametrize(
    ("path", "outcome", "reason"),
    [
        ("/prompt", "redirected", "/landing"),
        ("/loop1", "failed", "in a loop"),
        ("/hop/0", "failed", "more than 20 times"),
        ("/mail", "failed", "no web address"),
        ("/nowhere-to-go", "failed", "302"),
        ("/login?next=members", "out-of-scope", "sign-in"),
    ],
)
def test_a_redirect_that_yields_no_page_has_a_reason(crawled, path, outcome, reason):
    diagnosis = crawled[1].diagnose_url(crawled[0].url(path))
    assert diagnosis.outcome == outcome
    assert reason in diagnosis.reason


def test_endless_redirects_stop_at_the_limit_even_behind_a_slow_page(crawled):
    assert sum(path.startswith("/hop/") for path in crawled[0].requested_paths) == 21


def test_no_url_is_left_without_an_outcome(crawled):
    status = crawled[1].get_status()
    assert (status.pending, status.outcomes.get("pending")) == (0, None)


def test_a_seed_needs_no_scheme_and_may_redirect_to_another_host(serve, sitesift):
    new = serve(make_linked_pages({"/": ["/a"]}))
    old = serve({"/": make_redirect(f"http://www.example.test:{new.port}/")})
    stderr = sitesift.crawl(f"example.test:{old.port}")
    assert "so the crawl goes on there" in stderr
    assert sitesift.list_urls() == [
        f"http://www.example.test:{new.port}{path}" for path in ("/", "/a")
    ]


@pytest.mark.parametrize("path", ["/login?next=%2F", "/portal"])
def test_a_seed_that_redirects_to_a_login_page_fails(serve, sitesift, path):
    provider = serve({path: make_page("Sign in", '<input type="password">', ["/register"])})
    site = serve({"/": make_redirect(provider.url(path))})
    stderr = sitesift.crawl(site.url(), status=1)
    assert "sign-in page" in stderr and "--cookies" in stderr
    assert "/register" not in provider.requested_paths
    assert sitesift.list_paths() == []


@pytest.fixture(scope="module")
def trap_crawl(make_crawl_fixture):
    counter = itertools.count()

    def respond(request):
        path = request.path
        number = int(path.rpartition("=")[2]) if path[-1].isdigit() and "=" in path else 0
        if path.startswith("/a/"):
            return make_article(path, "a/")
        if path.startswith("/list?"):
            return make_article(path, f"{path}&p=1")
        if path.startswith("/calendar"):
            text = f"No events in {['May', 'June'][number % 2]} {number}"
            return make_page("Calendar", text, [f"?month={number + 1}", f"?month={number - 1}"])
        if path.startswith("/maze"):
            return make_page("Maze", f"Room {number}", [f"?room={next(counter)}" for _ in range(5)])
        if path.startswith("/archive"):
            links = [f"?page={number + 1}"] if number < 700 else []
            return make_article(path, *links)
        return StubResponse("not found", 404)

    entry_paths = ["/a/", "/list?p=1", "/calendar?month=5000", "/maze", "/archive?page=1", "/about"]
    site, sitesift = make_crawl_fixture(
        {"/": make_article("home", *entry_paths), "/about": make_article("about")}
    )
    site.fallback = respond
    sitesift.crawl(site.url())
    return site, sitesift


@pytest.mark.parametrize(
    ("trap", "max_requests"), [("/a/", 5), ("/list", 5), ("/calendar", 500), ("/maze", 500)]
)
def test_a_trap_is_crawled_for_a_bounded_number_of_requests(trap_crawl, trap, max_requests):
    assert 0 < sum(path.startswith(trap) for path in trap_crawl[0].requested_paths) <= max_requests


def test_long_pagination_is_not_detected_as_a_trap(trap_crawl):
    assert {"/about", "/archive?page=700"} <= set(trap_crawl[1].list_paths())


def test_truncated_urls_are_reported_as_traps(trap_crawl):
    site, sitesift = trap_crawl
    assert "as traps" in sitesift.stderr and "--follow-traps" in sitesift.stderr
    assert sitesift.get_outcome(site.url("/a/a/a/a/")) == "trap"
    assert set(sitesift.get_status().outcomes) == {"indexed", "duplicate", "trap"}
    diagnosis = sitesift.diagnose_url(site.url("/maze?room=1000"))
    assert diagnosis.outcome == "trap" and "/maze?room=*" in diagnosis.reason


def test_a_trap_that_generates_a_directory_for_each_page_terminates(serve, sitesift):
    site = serve({"/robots.txt": "", "/sitemap.xml": ""})
    site.fallback = lambda request: make_page(
        "Shop", "Welcome", [f"/(S({make_word(request.path)}1))/shop"]
    )
    assert "as traps" in sitesift.crawl(site.url())
    assert len(site.requested_paths) < 500


def test_follow_traps_continues_to_the_page_limit(serve, sitesift):
    site = serve()
    site.fallback = lambda request: make_article(request.path, "a/")
    sitesift.crawl(site.url(), "--follow-traps", "--max-pages", 12)
    assert sitesift.list_paths()[-1] == "/" + "a/" * 11


def test_a_second_version_of_a_manual_is_not_a_trap(serve, sitesift):
    def respond(handler):
        _, version, name = handler.path.split("/")
        number = int(name[1:])
        children = [f"p{n}" for n in range(4 * number + 1, 4 * number + 5) if n < 500]
        return make_page(f"Manual {version}", f"topic{number}", children)

    site = serve(
        {"/": make_page("Home", "home", ["/1.0/p0", "/old"]), "/robots.txt": "", "/sitemap.xml": ""}
    )
    # The old version is deeper, so each of its pages follows its newer near-duplicate.
    chain = ["/old", "/older", "/oldest", "/attic", "/box", "/1.1/p0"]
    site.pages |= {path: make_page(path, path, [next_path]) for path, next_path in pairwise(chain)}
    site.fallback = respond
    sitesift("crawl", site.url())
    assert len(sitesift.list_paths()) == 1006
