"""Content encodings, headers, certificates, cookies, and options that belong to one seed."""

import gzip
import itertools
import ssl
import subprocess
import zlib
from compression import zstd

import brotli
import pytest
import trustme
from support.crawling import make_article, make_linked_pages, make_word
from support.requirements import require_program
from support.site import StubResponse, make_page, make_redirect

from crawler.limits import MAX_ROBOTS_BYTES
from crawler.utils.decompression import DECODERS

ENCODINGS = {
    "gzip": ("gzip", gzip.compress),
    "x-gzip": ("x-gzip", gzip.compress),
    "gzip-twice": ("gzip, gzip", lambda body: gzip.compress(gzip.compress(body))),
    "deflate": ("deflate", zlib.compress),
    "raw-deflate": ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    "br": ("br", lambda body: brotli.compress(body, quality=4)),
    "zstd": ("zstd", zstd.compress),
}


def make_long_page(key):
    words = " ".join(make_word((key, number)) for number in range(2000))
    return make_page(key, f"{words} {make_word(key)}").encode()


def send_without_length(body, encoding):
    def send(request):
        request.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n"
            b"Content-Encoding: %s\r\n\r\n%s" % (encoding.encode(), body)
        )

    return send


def make_truncated_then_complete(key, encoding, compress, truncated_count):
    body, request_numbers = compress(make_long_page(key)), itertools.count()

    def send(request):
        is_truncated = next(request_numbers) < truncated_count
        send_without_length(body[: len(body) // 2] if is_truncated else body, encoding)(request)

    return send


@pytest.fixture(scope="module")
def encodings_crawl(make_crawl_fixture):
    pages = {}
    for name, (encoding, compress) in ENCODINGS.items():
        for kind, count in {"complete": 0, "once": 1, "always": 100}.items():
            path = f"/{name}/{kind}"
            pages[path] = make_truncated_then_complete(path, encoding, compress, count)
    headers = {f"X-Header-{number}": "value" for number in range(130)}
    pages["/headers"] = StubResponse(make_article("/headers"), 200, headers)
    site, crawler = make_crawl_fixture({"/": make_article("/", *pages), **pages})
    crawler.crawl(site.url())
    return site, crawler


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_complete_body_is_decoded_and_a_truncated_one_is_retried(encodings_crawl, name):
    site, crawler = encodings_crawl
    for path, request_count in [(f"/{name}/complete", 1), (f"/{name}/once", 2)]:
        assert crawler.search_paths(make_word(path)) == [path]
        assert site.requested_paths.count(path) == request_count
    diagnosis = crawler.diagnose_url(site.url(f"/{name}/always"))
    assert diagnosis.outcome == "failed" and "truncated" in diagnosis.reason


def test_a_response_with_130_headers_is_read(encodings_crawl):
    assert encodings_crawl[1].search_paths(make_word("/headers")) == ["/headers"]


@pytest.mark.parametrize("name", ["gzip", "deflate", "br", "zstd"])
def test_a_decoder_reads_a_body_of_many_chunks_and_stops_at_its_limit(name):
    body = b"tide " * 2**20
    decode, encoded = DECODERS[name.encode()], ENCODINGS[name][1](body)
    assert decode(encoded, len(body) + 1) == body
    assert 1000 <= len(decode(encoded, 1000)) < 2**18


@pytest.mark.parametrize(
    "encoded",
    [
        gzip.compress(b"high tide")[:-8],
        gzip.compress(b"high tide")[:-8] + bytes(8),
        gzip.compress(b"high tide") + b"\n<!-- cached -->",
        gzip.compress(b"high ") + gzip.compress(b"tide"),
    ],
    ids=["no checksum", "wrong checksum", "trailing bytes", "two members"],
)
def test_gzip_defects_that_lose_no_text_are_accepted(encoded):
    assert DECODERS[b"gzip"](encoded, 1000) == b"high tide"


def test_the_prefix_of_an_oversized_compressed_robots_txt_is_obeyed(serve, sitesift):
    rules = b"User-agent: *\nDisallow: /private\n" + b"# padding\n" * (MAX_ROBOTS_BYTES // 3)
    body = gzip.compress(rules, compresslevel=0)
    site = serve(make_linked_pages({"/": ["/private", "/public"]}))
    site.pages["/robots.txt"] = StubResponse(body, 200, {"Content-Encoding": "gzip"}, "text/plain")
    sitesift.crawl(site.url())
    assert sitesift.list_paths() == ["/", "/public"]


@pytest.mark.parametrize("is_self_signed", [False, True])
def test_a_certificate_from_plain_openssl_req_is_trusted(serve, sitesift, is_self_signed):
    def create_certificate(name, *arguments):
        command = [require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *arguments], cwd=sitesift.directory, check=True)

    create_certificate("ca")
    issuer = [] if is_self_signed else ["-CA", "ca.pem", "-CAkey", "ca.key"]
    create_certificate("server", "-addext", "subjectAltName=IP:127.0.0.1", *issuer)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sitesift.directory / "server.pem", sitesift.directory / "server.key")
    site = serve({"/": make_article("/")}, tls=context)
    sitesift.crawl(site.url(), "--ca-bundle", "server.pem" if is_self_signed else "ca.pem")
    assert sitesift.list_paths() == ["/"]


def test_cookies_match_and_expire_by_path_as_in_rfc_6265(serve, sitesift):
    def redirect_with_cookie(location, cookie):
        return make_redirect(location, **{"Set-Cookie": cookie})

    paths = ["/docs", "/docs/a", "/docs-old/", "/old"]
    site = serve(make_linked_pages({"/home": paths}))
    site.pages["/"] = redirect_with_cookie("/second", "sid=abc; Path=/")
    site.pages["/second"] = redirect_with_cookie("/third", "sid=; Path=/old; Max-Age=0")
    site.pages["/third"] = redirect_with_cookie("/home", "theme=dark; Path=/docs")
    sitesift.crawl(site.url())
    assert {r.path: r.headers.get("Cookie") for r in site.log if r.path in paths} == {
        "/docs": "theme=dark; sid=abc",
        "/docs/a": "theme=dark; sid=abc",
        "/docs-old/": "sid=abc",
        "/old": "sid=abc",
    }


def test_rate_contact_and_ca_bundle_apply_only_to_their_seed(serve, sitesift):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "untrusted.test").configure_cert(context)
    authority.cert_pem.write_to_path(sitesift.directory / "ca.pem")
    limited = serve(make_linked_pages({"/": ["/a"]}), tls=context)
    options = ["--rate", 1, "--contact", "bot@example.test", "--ca-bundle", "ca.pem"]
    sitesift.crawl(limited.url(), *options)

    # At one request a second, these pages would exceed the command's timeout.
    unlimited = serve(make_linked_pages({"/": [f"/page{number}" for number in range(150)]}))
    untrusted = serve({"/": make_article("untrusted")}, tls=context)
    untrusted_url = f"https://untrusted.test:{untrusted.port}/"
    sitesift.crawl(f"http://unlimited.test:{unlimited.port}/", untrusted_url)
    limited.log.clear()
    sitesift.crawl()

    assert len(sitesift.list_urls()) == 2 + 151
    assert untrusted.log == []
    assert not any("bot@example.test" in r.headers["User-Agent"] for r in unlimited.log)
    first, second = (r for r in limited.log if r.path in ("/", "/a"))
    assert "bot@example.test" in first.headers["User-Agent"]
    assert second.time - first.time > 0.3
