"""URL normalization and glob matching."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from index_store import urls
from index_store.errors import UsageError

BASE = "http://a.test/dir/page?x=1"
URL_FRAGMENTS = [
    *"/\\?#&;=@:.% \t\0é2eE",
    *("..", "//", "%2e", "%2E", "%25", "%6A", "%41", "%2f", "%3B", "#/", "#!", "http://b.test"),
    *(";jsessionid=1", "sessionid=1", ";j", "utm_source=x", "sid=0123456789abcdef", "u:p@"),
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(URL_FRAGMENTS) | st.text(max_size=2), max_size=10), st.booleans())
@example(["/a/..;jsessionid=1/b"], False)
@example(["/a;%6Asessionid=1"], False)
@example(["/%;jsessionid=1"], False)
def test_normalization_is_idempotent(fragments, routes):
    normalized = urls.normalize_url("".join(fragments), BASE, routes=routes)
    assert normalized is None or urls.normalize_url(normalized, BASE, routes=routes) == normalized


@pytest.mark.parametrize(
    ("reference", "url"),
    [
        ("HTTP://A.test:80/%7euser/%c3%a9#top", "http://a.test/~user/%C3%A9"),
        ("//ann:secret@bücher.test", "http://xn--bcher-kva.test/"),
        ("/?gclid=1&q=2&PHPSESSID=3", "http://a.test/?q=2"),
        ("/?sid=0123456789abcdef", "http://a.test/"),
        ("/?session=12", "http://a.test/?session=12"),
        ("/a%2Fb", "http://a.test/a%2Fb"),
        ("file:///srv/page.html", None),
        ("\ud800", None),
    ],
)
def test_a_reference_has_one_normal_form(reference, url):
    assert urls.normalize_url(reference, BASE) == url


@pytest.mark.parametrize(
    ("raw_url", "url"),
    [
        ("example.org", "https://example.org/"),
        (" example.org/a?b ", "https://example.org/a?b"),
        ("localhost:8000", "http://localhost:8000/"),
        ("10.0.0.1/wiki", "http://10.0.0.1/wiki"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("ann:secret@example.org/", "https://example.org/"),
    ],
)
def test_a_user_url_gets_a_default_scheme(raw_url, url):
    assert urls.parse_user_url(raw_url) == url


@pytest.mark.parametrize(
    "raw_url",
    ["", "http://", "ftp://a.test/", "two words", "http://ann:secret/x@a.test", "htp://a"],
)
def test_an_invalid_url_is_rejected_without_showing_its_password(raw_url):
    with pytest.raises(UsageError, match="not a web address") as error:
        urls.parse_user_url(raw_url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        *((p, True) for p in ("/docs/*", "old/*", "*?v=2", "a.test/docs/*", "https://a.test/*")),
        *((p, False) for p in ("/old/*", "/docs", "ld/*", "*.html", "/doc?/*", "[")),
        ("*/é b.html*", True),
    ],
)
def test_a_pattern_matches_the_whole_url_or_a_suffix(pattern, matches):
    assert urls.compile_globs([pattern])("https://a.test/docs/old/%C3%A9%20b.html?v=2") == matches
