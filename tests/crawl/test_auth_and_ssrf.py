"""Credentials, proxies, private certificate authorities, and SSRF protection."""

import base64
import ssl
from urllib.parse import urlsplit

import pytest
import trustme
from support.crawling import list_fetched_pages, make_article, make_linked_pages, make_text_response
from support.site import StubResponse, make_redirect

from crawler.handlers.addresses import AddressScope, classify_address

PUBLIC_ADDRESS = "192.88.99.1"  # the fake resolver's address for a public hostname
BASIC_TOKEN = base64.b64encode(b"ann:p@ss-secret").decode()
SECRETS = ["ss-secret", BASIC_TOKEN, "token-secret", "cookie-secret", "renewed-secret"]
LOGOUT_PATHS = ["/logout", "/users/sign_out", "/index.php?action=logoff", "/userLogout.do"]


def require_basic_auth(response):
    return lambda request: (
        response
        if request.headers.get("Authorization") == f"Basic {BASIC_TOKEN}"
        else StubResponse("no", 401)
    )


def find_leaked_secrets(sitesift, stderr):
    stored = b"".join(file.read_bytes() for file in sitesift.index.rglob("*") if file.is_file())
    return [secret for secret in SECRETS if secret in stderr or secret.encode() in stored]


@pytest.fixture(scope="module")
def authenticated_crawl(make_crawl_fixture):
    other_site, _ = make_crawl_fixture(make_linked_pages({"/": [], "/landing": [], "/sub": []}))
    site, sitesift = make_crawl_fixture({})
    links = ["/a", "/leaves", "/catalog-outlet", other_site.url(), *LOGOUT_PATHS]
    links.append(f"http://localhost:{site.port}/alias")
    pages = make_linked_pages({"/a": ["/b"], "/catalog-outlet": []}) | {
        "/": StubResponse(
            make_article("home", *links), 200, {"Set-Cookie": "fresh=renewed-secret"}
        ),
        "/leaves": make_redirect(other_site.url("/landing")),
    }
    site.pages = {path: require_basic_auth(response) for path, response in pages.items()}
    cookies = sitesift.directory / "cookies.txt"
    cookies.write_text(
        "# Netscape HTTP Cookie File\n"
        "#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tcookie-secret\n"
        "127.0.0.1\tFALSE\t/\tFALSE\t1\texpired\tx\n"
        "127.0.0.1\tFALSE\t/\tTRUE\t0\tsecure\tx\n"
        "localhost\tFALSE\t/\tFALSE\t0\tforeign\tcookie-secret\n"
    )
    options = ["auth=ann:p@ss-secret", "header=X-Token: token-secret", f"cookies={cookies}"]
    options += [f"seed={site.url()}", "scope=web"]
    stderr = sitesift.run_scrapy(*(f"-a{option}" for option in options), "-s", "LOG_LEVEL=DEBUG")
    return site, sitesift, other_site, stderr


def test_credentials_authenticate_to_a_private_site(authenticated_crawl):
    site, sitesift, _, _ = authenticated_crawl
    assert {"/", "/a", "/b", "/catalog-outlet"} <= set(sitesift.list_paths())
    [headers] = [request.headers for request in site.log if request.path == "/b"]
    assert headers["X-Token"] == "token-secret"
    assert headers["Cookie"] == "session=cookie-secret; fresh=renewed-secret"


def test_credentials_are_not_sent_to_other_origins(authenticated_crawl):
    site, _, other_site, _ = authenticated_crawl
    cross_origin_requests = other_site.log + [
        request for request in site.log if "localhost" in request.headers["Host"]
    ]
    assert {"/", "/landing", "/alias"} <= {request.path for request in cross_origin_requests}
    assert not {"Authorization", "Cookie", "X-Token"} & {
        n for s in cross_origin_requests for n in s.headers
    }


def test_credentials_are_in_no_index_log_or_stat(authenticated_crawl):
    _, sitesift, _, stderr = authenticated_crawl
    assert "Dumping Scrapy stats" in stderr
    assert find_leaked_secrets(sitesift, stderr) == []


def test_logout_links_are_not_followed(authenticated_crawl):
    assert not set(LOGOUT_PATHS) & set(authenticated_crawl[0].requested_paths)


def test_userinfo_in_the_seed_authenticates_and_a_recrawl_requires_credentials(serve, sitesift):
    site = serve(
        {path: require_basic_auth(html) for path, html in make_linked_pages({"/": ["/a"]}).items()}
    )
    assert "--auth" in sitesift.crawl(site.url(), status=1)
    stderr = sitesift.crawl(f"http://ann:p%40ss-secret@127.0.0.1:{site.port}/")
    assert find_leaked_secrets(sitesift, stderr) == []
    site.log.clear()
    assert "was crawled with credentials" in sitesift.crawl(status=1)
    assert site.log == []
    assert "2 unchanged" in sitesift.crawl("--auth", "ann:p@ss-secret")


def test_a_private_ca_is_trusted_only_with_its_bundle(serve, sitesift):
    certificate_authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate_authority.issue_cert("127.0.0.1").configure_cert(context)
    certificate_authority.cert_pem.write_to_path(sitesift.directory / "ca.pem")
    site = serve(tls=context)
    site.pages = make_linked_pages({"/": [f"https://localhost:{site.port}/misnamed", "/a"]})
    stderr = sitesift.crawl(site.url(), status=1)
    assert "certificate is not trusted" in stderr and "--ca-bundle" in stderr
    assert site.log == []
    sitesift.crawl(site.url(), "--ca-bundle", "ca.pem", "--scope", "web")
    assert sitesift.list_paths() == ["/", "/a"]
    assert "2 unchanged" in sitesift.crawl()


def test_proxy_variables_are_honored(serve, sitesift):
    direct, proxy = serve({"/direct": make_article("direct")}), serve()
    pages = make_linked_pages({"/": ["/a", "http://intranet.test/inside"]})
    proxy.fallback = lambda request: pages.get(
        urlsplit(request.path).path, StubResponse(status=404)
    )
    sitesift.env["HTTP_PROXY"] = f"http://ann:p%40ss-secret@127.0.0.1:{proxy.port}"
    sitesift.env["no_proxy"] = "localhost,127.0.0.1"
    stderr = sitesift.crawl("http://missing.test/", direct.url("/direct"), "--scope", "web")
    assert list_fetched_pages(proxy) == ["http://missing.test/", "http://missing.test/a"]
    assert proxy.log[0].headers["Proxy-Authorization"] == f"Basic {BASIC_TOKEN}"
    assert sitesift.list_paths() == ["/", "/direct", "/a"]
    assert find_leaked_secrets(sitesift, stderr) == []


@pytest.mark.parametrize(
    "proxy", ["http://ann:p%40ss-secret@missing.test:1", "socks5://127.0.0.1:1"]
)
def test_an_invalid_proxy_is_reported_as_the_cause(serve, sitesift, proxy):
    sitesift.env["ALL_PROXY"] = proxy
    stderr = sitesift.crawl(serve().url(), status=1)
    assert "HTTP_PROXY" in stderr
    assert find_leaked_secrets(sitesift, stderr) == []


def test_a_public_seed_cannot_reach_private_addresses(serve, sitesift):
    site, private_site = serve(), serve({"/": make_article("inside")})
    hosts = ["127.0.0.1", "localhost", "2130706433", "0.0.0.0", "[::1]", "[::ffff:10.0.0.1]"]
    hosts += ["10.0.0.2", "intranet.test", "link-local.test"]
    blocked_urls = [f"http://{host}:{private_site.port}/" for host in hosts]
    allowed_url = f"http://two-faced.test:{site.port}/public"
    site.pages = make_linked_pages({"/": [*blocked_urls[1:], "/moved", allowed_url], "/public": []})
    site.pages["/moved"] = make_redirect(blocked_urls[0] + "redirected")
    site.pages["/robots.txt"] = make_text_response(f"Sitemap: {blocked_urls[0]}sitemap.xml")
    sitesift.crawl(f"http://example.test:{site.port}/", "--scope", "web")
    assert sitesift.get_network_calls("connect") == {PUBLIC_ADDRESS}
    assert private_site.log == []
    assert sitesift.list_paths() == ["/", "/public"]
    assert all("private address" in sitesift.diagnose_url(url).reason for url in blocked_urls[1:])


@pytest.mark.parametrize("host", ["example.test", "rebinding.test"])
def test_a_public_seed_cannot_redirect_or_rebind_to_a_private_address(serve, sitesift, host):
    private_site = serve({"/": make_article("inside")})
    site = serve({"/": make_redirect(private_site.url())})
    assert "private address" in sitesift.crawl(f"http://{host}:{site.port}/", status=1)
    assert sitesift.get_network_calls("connect") <= {PUBLIC_ADDRESS}


def test_a_private_seed_needs_no_option_and_reaches_no_link_local_address(serve, sitesift):
    site = serve()
    origin = f"http://intranet.test:{site.port}"
    site.pages = make_linked_pages({"/": [f"http://link-local.test:{site.port}/x"], "/a": []})
    public = serve(make_linked_pages({"/": [f"{origin}/a"]}))
    sitesift.crawl(f"http://example.test:{public.port}/", f"{origin}/", "--scope", "web")
    assert sitesift.list_urls()[1:] == [f"{origin}/", f"{origin}/a"]
    assert sitesift.get_network_calls("connect") == {PUBLIC_ADDRESS, "10.0.0.7"}


@pytest.mark.parametrize(
    ("scope", "addresses"),
    [
        (
            AddressScope.PUBLIC,
            f"{PUBLIC_ADDRESS} ::ffff:{PUBLIC_ADDRESS} 64:ff9b::{PUBLIC_ADDRESS}",
        ),
        (
            AddressScope.PRIVATE,
            "172.16.0.1 192.168.0.1 100.64.0.1 224.0.0.1 :: fd12::1 2002:a00:1::",
        ),
        (AddressScope.LINK_LOCAL, "169.254.1.1 fe80::1%eth0 64:ff9b::169.254.1.1"),
    ],
)
def test_addresses_are_classified_in_every_notation(scope, addresses):
    assert set(map(classify_address, addresses.split())) == {scope}
