"""Error pages that answer 200, lapsed sessions, and what the crawl reports of them."""

import itertools
import shlex
import shutil
import sqlite3
import uuid
from contextlib import closing

import pytest
from support.crawling import list_fetched_pages, make_word
from support.site import StubResponse, make_page, make_redirect

from index_store.store.paths import CATALOG

PATHS = [f"/{make_word(number)}" for number in range(20)]
NOINDEX = '<meta name="robots" content="noindex">'
LOGIN_FORM = make_page("Intranet", 'Passwort <input type="password">')


def make_text(key, word_count=60):
    return " ".join(make_word((key, index)) for index in range(word_count))


def make_long_article(key, title=None):
    return make_page(title or f"About {make_word(key)}", make_text(key), ["/"])


def make_site():
    home = make_page("Home", make_text("/"), PATHS)
    return {"/": home} | {path: make_long_article(path) for path in PATHS}


def get_texts(sitesift):
    """The pages that a word of each original text finds."""
    return sorted(sitesift.search_paths(" OR ".join(make_word((p, 0)) for p in ["/", *PATHS])))


@pytest.fixture(scope="module")
def crawled_site(make_crawl_fixture):
    site, sitesift = make_crawl_fixture(make_site())
    sitesift.crawl(site.url())
    assert len(get_texts(sitesift)) == 21
    return site, sitesift


@pytest.fixture
def site(crawled_site, sitesift):
    """A site whose pages are in `sitesift`'s index."""
    site, original = crawled_site
    shutil.copytree(original.index, sitesift.index)
    site.pages, site.fallback = make_site(), StubResponse(status=404)
    site.log.clear()
    return site


def make_challenge(request, head=""):
    return make_page("Just a moment...", f"Ray ID: {uuid.uuid4().hex}", head=head)


def keep_title(text):
    return lambda request: make_page(f"About {make_word(request.path)}", text, ["/"])


OUTAGES = {
    "bot check": (4, make_challenge, "bot check"),
    "one bot check": (1, make_challenge, "bot check"),
    "noindex bot check": (4, lambda r: make_challenge(r, NOINDEX), "bot check"),
    "403 bot check": (4, lambda r: StubResponse(make_challenge(r), 403), "bot check"),
    "long notice": (20, make_page("Huolto", make_text("notice", 210), ["/"]), "same text"),
    "under the old title": (20, keep_title(make_text("error", 20)), "same text"),
    "with the path": (20, lambda r: make_page("", f"Access denied: {r.path}"), "error message"),
    "two in any language": (2, keep_title(make_text("virhe", 50)), "same text"),
    "database error": (9, make_page("Error", "Database error 1040", ["/"]), "error message"),
    "one blank page": (1, StubResponse(""), "blank"),
    "redirect to a notice": (3, make_redirect("/sorry"), "redirects"),
    "PHP error": (5, make_page("", 'Fatal error: Class "PDO" not found', ["/"]), "error message"),
    "debug page": (3, make_page("Debug", make_text("trace", 2500), ["/"]), "same text"),
    "meta refresh": (3, '<meta http-equiv="refresh" content="0; url=/sorry">', "redirects"),
    "queue": (3, lambda r: make_redirect(f"/sorry?id={uuid.uuid4().hex}"), "redirects"),
    "sign-in form": (1, LOGIN_FORM, "sign-in"),
}


@pytest.mark.parametrize("name", OUTAGES)
def test_an_error_page_replaces_no_text_at_any_share(site, sitesift, name):
    count, response, cause = OUTAGES[name]
    site.pages |= dict.fromkeys(PATHS[:count], response)
    notice = make_page("Anteeksi", make_text("sorry"))
    site.fallback = lambda r: notice if r.path.startswith("/sorry") else StubResponse(status=404)
    stderr = sitesift.crawl(status=1)
    assert f"{count} of 21 pages on {site.origin}" in stderr and cause in stderr
    assert f"0 new, 0 changed, {21 - count} unchanged, 0 removed, {count} failed" in stderr
    assert sitesift.run_json("status")[0]["crawl"]["progress"]["failed"] == count
    assert ("--allow-removals" in stderr) == (cause != "bot check")
    assert get_texts(sitesift) == sorted(sitesift.list_paths()) == sorted(["/", *PATHS])
    assert cause in sitesift("status").stdout
    site.pages = make_site()
    assert "21 unchanged, 0 removed, 0 failed" in sitesift.crawl("--max-age", "1d")
    assert cause not in sitesift("status").stdout


def test_real_changes_go_through(site, sitesift):
    site.pages |= {path: make_long_article(f"new {path}") for path in PATHS[:6]}
    site.pages |= {path: make_long_article(path, "One title") for path in PATHS[6:16]}
    for path, title in zip(PATHS[16:], ["Error 404: not found", "Just a moment"], strict=False):
        site.pages[path] = make_long_article(title, title)
    assert "18 changed" in sitesift.crawl()


def test_a_redesign_of_templated_pages_goes_through(serve, sitesift):
    def make_pages(footer):
        names = {path: make_word(path) for path in PATHS}
        text = f"{make_text('template', 30)} {make_text(footer, 10)}"
        pages = {path: make_page(name, f"{name} {text}", ["/"]) for path, name in names.items()}
        return make_site() | pages

    site = serve(make_pages("old"))
    sitesift.crawl(site.url())
    site.pages = make_pages("new")
    assert "20 changed" in sitesift.crawl()


@pytest.mark.parametrize(("status", "stays"), [(202, True), (204, True), (206, True), (451, False)])
def test_statuses_without_the_page(site, sitesift, status, stays):
    site.pages[PATHS[0]] = StubResponse("" if status == 204 else "<p>A part", status)
    sitesift.crawl()
    assert (PATHS[0] in get_texts(sitesift)) == stays


def test_a_bot_check_on_a_first_crawl_is_not_indexed(serve, sitesift):
    site = serve({"/": make_challenge})
    assert "bot check" in sitesift.crawl(site.url(), status=1)
    site.pages = make_site() | dict.fromkeys(PATHS[:4], make_challenge)
    assert "4 URLs gave no page" in sitesift.crawl(site.url())
    assert sorted(sitesift.list_paths()) == sorted(["/", *PATHS[4:]])


@pytest.mark.parametrize("title", ["Page not found", "Sivua ei ole"])
def test_soft_404s_are_gone_and_an_article_about_404_stays(serve, sitesift, title):
    site = serve(make_site())
    site.fallback = lambda request: make_page(title, f"{title}: {request.path}", ["/"])
    site.pages[PATHS[2]] = make_page("Page not found", "What error 404 means, and how to fix it.")
    del site.pages[PATHS[0]]
    sitesift.crawl(site.url())
    del site.pages[PATHS[1]]
    assert "1 removed" in sitesift.crawl()
    assert sorted(sitesift.list_paths()) == sorted(["/", *PATHS[2:]])
    dead_urls = {site.url(path) for path in PATHS[:2]}
    assert {sitesift.get_outcome(url) for url in dead_urls} == {"gone"}
    assert {link["url"] for link in sitesift.run_json("broken")} == dead_urls


def test_an_article_about_an_error_may_have_an_alias(serve, sitesift):
    site = serve(make_site() | dict.fromkeys(PATHS[:2], make_long_article("a", "Access denied")))
    sitesift.crawl(site.url())
    assert sitesift.search_paths("denied") == PATHS[:1]


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("Delete {name}", "{template} It answers 404 Not Found if there is no such {name}."),
        ("Scheduled maintenance on day {number}", "The service is down for {number} hours."),
        ("Bolt M{number}", 'It is {number} mm wide. <input type="password">'),
        ("{name}", "She waited just a moment. {template}"),
    ],
)
def test_real_pages_from_one_template_are_indexed(serve, sitesift, title, text):
    site = serve(make_site())
    for number, path in enumerate(PATHS[:6]):
        values = {"name": path[1:], "number": number, "template": make_text("template", 40)}
        site.pages[path] = make_page(title.format(**values), text.format(**values))
    assert "21 new" in sitesift.crawl(site.url())


def test_pages_with_one_last_segment_are_guarded(serve, sitesift):
    paths = [f"/issues/{number}/view" for number in range(9)]
    site = serve({"/": make_page("Home", "", paths)} | {p: make_long_article(p) for p in paths})
    sitesift.crawl(site.url())
    site.pages |= dict.fromkeys(paths[:3], make_long_article("virhe"))
    assert "3 of 10 pages" in sitesift.crawl(status=1)


def test_sign_in_forms_on_a_first_crawl_are_not_indexed(serve, sitesift):
    site = serve(make_site() | dict.fromkeys(PATHS[:3], LOGIN_FORM))
    assert "--cookies" in sitesift.crawl(site.url())
    assert sorted(sitesift.list_paths()) == sorted(["/", *PATHS[3:]])


def test_an_error_that_the_probe_gets_too_removes_nothing(site, sitesift):
    site.fallback = make_page("Virhe", make_text("virhe", 20), ["/"])
    del site.pages[PATHS[0]]
    for _ in range(2):
        sitesift.crawl(status=1)
        assert len(get_texts(sitesift)) == 21


DENIALS = {
    "redirect": make_redirect("/anmelden"),
    "form": LOGIN_FORM,
    "401": StubResponse(status=401),
    "403": StubResponse(status=403),
    "email form": make_page("Sign in", 'Your email address: <input type="email">'),
    "noindex": make_page("Intranet", "Kirjaudu ensin", head=NOINDEX),
}


def expire_session(site, denial, request_count):
    counter, pages = itertools.count(), make_site()
    site.pages = {"/anmelden": LOGIN_FORM, "/robots.txt": StubResponse(status=404)}
    site.fallback = lambda r: pages.get(r.path, "") if next(counter) < request_count else denial
    site.log.clear()


@pytest.mark.parametrize("denial", DENIALS)
@pytest.mark.parametrize("request_count", [0, 12])
def test_a_lapsed_session_fails_the_refresh(site, sitesift, denial, request_count):
    expire_session(site, DENIALS[denial], request_count)
    arguments = site.url(), "--auth", "user:secret", "-s", "CONCURRENT_REQUESTS_PER_DOMAIN=1"
    stderr = sitesift.crawl(*arguments, status=1)
    assert "session" in stderr and "has ended" in stderr and "--allow-removals" not in stderr
    assert get_texts(sitesift) == sorted(sitesift.list_paths()) == sorted(["/", *PATHS])
    assert request_count != 12 or len(list_fetched_pages(site)) < 21


@pytest.mark.parametrize("denial", DENIALS)
def test_a_lapsed_session_fails_a_first_crawl(serve, sitesift, denial):
    site = serve({})
    expire_session(site, DENIALS[denial], 12)
    arguments = site.url(), "--auth", "user:secret", "-s", "CONCURRENT_REQUESTS_PER_DOMAIN=1"
    assert "has ended" in sitesift.crawl(*arguments, status=1)
    assert get_texts(sitesift) == sorted(sitesift.list_paths()) == sorted(["/", *PATHS[:11]])


def test_one_forbidden_page_is_no_lapsed_session(site, sitesift):
    site.pages[PATHS[5]] = StubResponse(status=403)
    assert "1 removed" in sitesift.crawl(site.url(), "--auth", "user:secret")


@pytest.mark.parametrize("denial", [StubResponse(status=403), make_redirect("/")])
def test_the_private_part_of_a_public_site_outlasts_its_session(site, sitesift, denial):
    site.pages |= dict.fromkeys(PATHS[:4], denial)
    assert "session" in sitesift.crawl(site.url(), "--auth", "user:secret", status=1)
    assert len(get_texts(sitesift)) == 21


@pytest.mark.parametrize("status", [403, 404])
def test_an_unlinked_page_that_left_is_requested_again(site, sitesift, status):
    site.pages["/"] = make_page("Home", make_text("/"), PATHS[2:])
    site.pages |= dict.fromkeys(PATHS[:2], StubResponse(status=status))
    assert "2 removed" in sitesift.crawl()
    site.pages[PATHS[0]] = make_long_article(PATHS[0])
    assert "1 new, 0 changed, 19 unchanged, 0 removed, 0 failed" in sitesift.crawl()
    for _ in range(5):
        sitesift.crawl()
    assert site.requested_paths.count(PATHS[1]) == 1 + 5


def test_undo_restores_an_unlinked_page(site, sitesift):
    site.pages["/"] = make_page("Home", make_text("/"), PATHS[1:])
    sitesift("remove", site.url(PATHS[0]))
    sitesift.crawl()
    sitesift("remove", "--undo", site.url(PATHS[0]))
    assert "1 new" in sitesift.crawl()


def test_each_site_has_a_command_for_it_alone(serve, sitesift):
    sites = [serve(make_site()) for _ in range(3)]
    sitesift.crawl(*[site.url() for site in sites], "--depth", 1)
    for site in sites:
        site.pages = {"/": site.pages["/"]}
    stderr = sitesift.crawl(status=1)
    commands = [line.partition("run: ")[2] for line in stderr.splitlines() if "run: " in line]
    assert len(commands) == 3 and "holds 63 pages" in stderr
    arguments = shlex.split(commands[1].partition(" --index")[0])[2:]
    stderr = sitesift.crawl(*arguments)
    assert "holds 43 pages" in stderr and "goes further" not in stderr
    assert sitesift("status").stdout.count("Kept the old text") == 2


def test_a_seed_removes_no_private_page_of_another(serve, sitesift):
    site = serve({"/public": make_page("Public", make_text("public"), PATHS[:1])})
    article = make_long_article(PATHS[0])
    site.pages[PATHS[0]] = lambda r: (
        article if r.headers.get("Authorization") else StubResponse(status=401)
    )
    sitesift.crawl(site.url("/public"))
    sitesift.crawl(site.url(PATHS[0]), "--auth", "user:secret", "--depth", 0)
    for _ in range(2):
        sitesift.crawl(site.url("/public"))
        assert get_texts(sitesift) == PATHS[:1]


def test_two_directories_with_one_base_url_keep_all_pages(sitesift, tmp_path):
    for directory, name, link in [("one", "index", "guide"), ("two", "guide", "index")]:
        (tmp_path / directory).mkdir()
        html = make_page(name, make_text(name), [f"{link}.html"])
        (tmp_path / directory / f"{name}.html").write_text(html)
    for arguments in (["one"], ["two"], ["one"], ["two", "one"]):
        sitesift.crawl(*[tmp_path / name for name in arguments], "--base-url", "http://a.test/")
    assert "0 removed, 0 failed" in sitesift.crawl()
    assert sorted(sitesift.list_paths()) == ["/", "/guide.html"]


def test_a_fetch_time_in_the_future_is_due(site, sitesift):
    with closing(sqlite3.connect(sitesift.index / CATALOG)) as catalog, catalog:
        catalog.execute("UPDATE urls SET checked_at = checked_at + 365 * 86400")
    sitesift.crawl("--max-age", "1d")
    assert len(list_fetched_pages(site)) == 21
