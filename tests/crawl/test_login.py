"""--login, and secrets from environment variables."""

from pathlib import Path
from urllib.parse import quote_plus

import pytest
from support.crawling import make_article
from support.login_site import DEFAULT_FIELDS, DEFAULT_FORM, PASSWORD, USER, LoginSite
from support.site import StubResponse, make_page, make_redirect

from crawler.config.credentials import Credentials
from crawler.config.options import parse_config
from index_store.errors import UsageError

CSRF = "<input type=hidden name=csrf value={token}>"
NOINDEX = '<meta name="robots" content="noindex">'
FORMS = {
    "a search form first": (
        f"""<form action=/search><input name=q></form><form method=POST action=/submit>{CSRF}
        <input name=log><input type=PASSWORD name=pwd><input type=checkbox name=rememberme>
        <input type=submit name=wp-submit value="Log In"><input type=hidden name=testcookie value=1>
        </form>""",
        {"log": USER, "pwd": PASSWORD, "wp-submit": "Log In", "testcookie": "1"},
    ),
    "a registration form first": (
        f"""<form method=post action=/register><input name=nick><input type=password name=a></form>
        <form method=post action="">{CSRF}<input type=email name=e><input name=note>
        <input name=login style="display: none"><input type=password name=p>
        <button type=button name=show>Show</button><button name=do value=in>Go</button>
        <button name=cancel>Cancel</button></form>""",
        {"e": USER, "note": "", "login": "", "p": PASSWORD, "do": "in"},
    ),
    "a password alone": (
        f"<form method=post>{CSRF}<input type=password name=key></form>",
        {"key": PASSWORD},
    ),
}
DENIALS = {
    "a redirect": make_redirect("/entrance?next=/", **{"Set-Cookie": "sid=anonymous; Path=/"}),
    "a 401": StubResponse("", 401),
    "a 403": StubResponse("", 403),
    "a form": make_page("Entrance") + DEFAULT_FORM,
    "a notice": make_page("Private", "Please log in first.", head=NOINDEX),
    "a link": make_page("Yksityinen", "Kirjaudu.", ["/entrance?next=/"], NOINDEX),
}


@pytest.fixture
def private(serve):
    return LoginSite(serve({}))


@pytest.mark.parametrize("name", FORMS)
def test_the_form_is_filled_as_a_browser_fills_it(serve, sitesift, name):
    private = LoginSite(serve({}), *FORMS[name])
    stderr = sitesift.crawl(private.site.url(), *private.arguments)
    assert sitesift.list_paths() == private.paths
    assert len(private.submissions) == 1 and "Warning" not in stderr
    assert not any("Authorization" in entry.headers for entry in private.site.log)


def test_secrets_come_from_the_environment_and_are_never_stored_or_logged(private, sitesift):
    private.expected_fields = DEFAULT_FIELDS | {"realm": "realm-secret"}
    (sitesift.directory / "sitesift.toml").write_text(
        f'login = "{private.site.url("/entrance")}"\nauth = {{ env = "SITE_AUTH" }}\n'
        'login_field = { realm = { env = "REALM" } }'
    )
    assert "variable SITE_AUTH" in sitesift.crawl(private.site.url(), status=2)
    sitesift.env |= {"SITE_AUTH": f"{USER}:{PASSWORD}", "REALM": "realm-secret"}
    settings = ("-s", "LOG_LEVEL=DEBUG", "-s", "HTTPCACHE_ENABLED=1")
    stderr = sitesift.crawl(private.site.url(), *settings)
    assert sitesift.list_paths() == private.paths
    files = [path for path in sitesift.directory.rglob("*") if path.is_file()]
    assert any("httpcache" in str(path) for path in files)
    written = b"".join(path.read_bytes() for path in files) + stderr.encode()
    for secret in (PASSWORD, quote_plus(PASSWORD), "realm-secret", "session-secret"):
        assert secret.encode() not in written


def test_a_refresh_says_what_to_give_again(private, sitesift):
    options = [f"seed={private.site.url()}", f"login={private.site.url('/entrance')}"]
    options.append(f"auth={USER}:{PASSWORD}")
    sitesift.run_scrapy(*(part for option in options for part in ("-a", option)))
    assert "--login and --auth" in sitesift.crawl(status=1)
    assert "--login and --auth" in sitesift.crawl("--auth", "a:b", status=1)
    assert "3 unchanged" in sitesift.crawl(*private.arguments)


def test_a_wrong_password_is_tried_once_and_loses_nothing(private, sitesift):
    sitesift.crawl(private.site.url(), *private.arguments)
    stderr = sitesift.crawl(*private.arguments[:3], f"{USER}:wrong", status=1)
    assert "rejected the user or the password" in stderr
    assert len(private.submissions) == 2
    assert sitesift.list_paths() == private.paths


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (StubResponse("", 503), "answered 503"),
        (make_page("Sorry", "Invalid credentials."), "rejected"),
        (StubResponse("Invalid password.", 200, {"Set-Cookie": "sid=anonymous"}), "rejected"),
        (make_redirect("/start?error=1"), "rejected"),
        (make_page("Thank you"), "still denied"),
        ("<form method=post><input name=c autocomplete=one-time-code></form>", "second factor"),
    ],
)
def test_a_failed_login_is_not_repeated(private, sitesift, answer, message):
    private.form = DEFAULT_FORM.replace("method=post", "method=post action=/submit")
    private.site.pages["/submit"] = answer
    stderr = sitesift.crawl(private.site.url(), *private.arguments, status=1)
    assert message in stderr and "--cookies" in stderr
    assert private.site.requested_paths.count("/submit") == 1


@pytest.mark.parametrize("form", ["<div id=app></div>", DEFAULT_FORM.replace("method=post", "")])
def test_a_form_that_needs_scripts_points_to_cookies(private, sitesift, form):
    private.form = form
    assert "--cookies" in sitesift.crawl(private.site.url(), *private.arguments, status=1)
    assert private.site.requested_paths == ["/entrance"]


@pytest.mark.parametrize("is_redirect", [False, True])
def test_the_password_goes_to_no_other_origin(serve, private, sitesift, is_redirect):
    other = serve({})
    action = "/submit" if is_redirect else other.url("/submit")
    private.form = DEFAULT_FORM.replace("method=post", f"method=post action={action}")
    private.site.pages["/submit"] = make_redirect(other.url("/submit"), 307)
    assert "another origin" in sitesift.crawl(private.site.url(), *private.arguments, status=1)
    assert other.log == []


@pytest.mark.parametrize("name", DENIALS)
def test_a_lapsed_session_is_renewed_once_for_all_requests(serve, sitesift, name):
    private = LoginSite(serve({}), page_count=50)
    private.denial, private.requests_per_session = DENIALS[name], 20
    sitesift.crawl(private.site.url(), *private.arguments)
    assert sitesift.list_paths() == private.paths
    assert len(private.submissions) == 3


def test_a_lapse_is_detected_when_the_last_readable_page_is_public(private, sitesift):
    private.requests_per_session = 1
    private.pages["/"] = make_article("/", "/public")
    private.site.pages["/public"] = make_article("/public", "/p1")
    sitesift.crawl(private.site.url(), *private.arguments)
    assert sitesift.list_paths() == ["/", "/public", "/p1"]


def test_pages_that_are_always_denied_cause_no_login(private, sitesift):
    denied_paths = [f"/admin{number}" for number in range(20)]
    private.pages["/p1"] = make_article("/p1", *denied_paths)
    private.site.pages |= dict.fromkeys(denied_paths, private.denial)
    sitesift.crawl(private.site.url(), *private.arguments)
    assert sitesift.list_paths() == private.paths
    assert len(private.submissions) == 1


def test_a_failed_renewal_removes_nothing(serve, sitesift):
    private = LoginSite(serve({}), page_count=30)
    sitesift.crawl(private.site.url(), *private.arguments)
    private.requests_per_session, private.max_logins = 10, 2
    stderr = sitesift.crawl(*private.arguments, status=1)
    assert "Can't sign in" in stderr and "Nothing was removed" in stderr
    assert len(private.submissions) == 3
    assert sorted(sitesift.list_paths()) == sorted(private.paths)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"login": "http://a.test/"}, "Add: --auth"),
        ({"login_field": ["a=b"]}, "Add: --login"),
        ({"login": "/login", "auth": "a:b"}, "not a whole URL"),
        ({"login": "http://a.test/", "auth": "a:b", "login_field": ["a"]}, "has no value"),
    ],
)
def test_incomplete_login_options_are_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        Credentials(options, [])


def test_any_value_of_the_config_file_may_name_a_variable(monkeypatch):
    monkeypatch.setenv("SECRET", "X-Key: 1")
    text = 'header = [{ env = "SECRET" }]\n[settings]\nHTTPAUTH_PASS = { env = "SECRET" }'
    expected = {"header": ["X-Key: 1"], "settings": ["HTTPAUTH_PASS=X-Key: 1"]}
    assert parse_config(text, Path("c.toml")) == expected
    with pytest.raises(UsageError, match="names no variable"):
        parse_config("auth = { env = 1 }", Path("c.toml"))
