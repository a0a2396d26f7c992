"""Links outside of <a>: link relations, embedded documents, refreshes and feeds."""

import pytest

from crawler.extract.formats import extract
from crawler.extract.page import ExtractionOptions, RawContent
from crawler.extract.sitemap import read_sitemap

ORIGIN = "http://site.test"
URL = f"{ORIGIN}/docs/page"


def extract_page(body="", content_type="text/html", **fields):
    body = body.encode() if isinstance(body, str) else body
    return extract(RawContent(URL, content_type, body, **fields))


def list_followed_paths(page):
    return [url.removeprefix(ORIGIN) for url in page.links[: page.followed_link_count]]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<link rel="NEXT" href=2><link rel="prev x" href=/0>', ["/docs/2", "/0"]),
        ("<link rel=alternate hreflang=de href=/de>", ["/de"]),
        ("<link rel=alternate hreflang=de type=application/rss+xml href=/feed>", []),
        ("<link rel=stylesheet hreflang=de href=/a.css><link rel=alternate href=/amp>", []),
        ('<link rel="next nofollow" href=/2>', []),
        ("<meta name=robots content=nofollow><link rel=next href=/2>", []),
        ("<embed src=/a.pdf#page=2><object data=/view.php?f=1>", ["/a.pdf", "/view.php?f=1"]),
        ("<embed src=/a.MP4?v=1><object data=/b.svg></object><embed src=/c type=audio/ogg>", []),
        ("<iframe src=/graph.svg></iframe><iframe src=/a></iframe>", ["/a"]),
        ("<a href=/File:Map.png></a>", ["/File:Map.png"]),
        ("<embed src=/game.swf><embed><object></object>", []),
        ('<meta http-equiv=refresh content="3; url=/later">', ["/later"]),
        ('<meta http-equiv=refresh content="300">', []),
    ],
)
def test_followed_elements(markup, expected):
    page = extract_page(markup)
    assert (list_followed_paths(page), page.redirect) == (expected, None)


def test_a_relation_leaves_the_anchor_text_of_the_same_url():
    page = extract_page("<link rel=next href=/2><link rel=prev href=/0><a href=/2>Second</a>")
    assert (list_followed_paths(page), page.anchor_texts) == (["/2", "/0"], "Second\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("0; url=/what's-new", "/what's-new"),
        ("0;URL = '/quoted' ignored", "/quoted"),
        ('1, "/it\'s"', "/it's"),
        (" .5 /bare", "/bare"),
        ("0; url='/unclosed", "/unclosed"),
        ("0; urls.html", "/docs/urls.html"),
        ("0; url=/a;b", "/a;b"),
        ("0x; url=/a", None),
        ("-1; url=/a", None),
        ("; url=/a", None),
        ("0; url=", None),
        ("9" * 5000 + "; url=/a", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refresh_values(content, expected):
    markup = f'<meta http-equiv=refresh content="{content.replace('"', "&quot;")}">'
    for page in (extract_page(markup), extract_page(refresh_header=content)):
        assert page.redirect == (expected and ORIGIN + expected)


@pytest.mark.parametrize("content_type", ["text/html", "text/plain", "text/markdown"])
def test_link_header_is_relative_to_the_response(content_type):
    header = (
        '<a,b>; title="x, <y>; rel=prev"; REL="next", </a.css>; rel=preload,'
        '</de>;rel=alternate;hreflang=de, </other>; rel=canonical; anchor="/x", <c>; rel=canonical'
    )
    page = extract_page("<base href=/base/>", content_type, link_header=header)
    assert list_followed_paths(page) == ["/docs/a,b", "/de"]
    assert page.canonical == f"{ORIGIN}/docs/c"
    page = extract_page("text", content_type, link_header=header, robots_tags=("nofollow",))
    assert list_followed_paths(page) == []


@pytest.mark.parametrize(
    ("canonical", "expected"), [("", "/en"), ("page", "/en"), ("/other", "/other")]
)
def test_x_default_is_the_canonical_unless_another_is_named(canonical, expected):
    markup = (
        f'<link rel=canonical href="{canonical}"><link rel=alternate hreflang=X-Default href=/en>'
    )
    assert extract_page(markup).canonical == ORIGIN + expected


@pytest.mark.parametrize(
    ("encoding", "reference", "expected"),
    [
        ("gbk", "/中?w=中文#中", "/%E4%B8%AD?w=%D6%D0%CE%C4"),
        ("shift_jis", "/?w=表", "/?w=%95\\"),
        ("windows-1252", "/?w=é&#20013;", "/?w=%E9%26%2320013%3B"),
        ("utf-16", "/?w=中", "/?w=%E4%B8%AD"),
        ("utf-8", "/?w=中", "/?w=%E4%B8%AD"),
    ],
)
def test_a_query_is_encoded_in_the_page_encoding(encoding, reference, expected):
    def extract_encoded(markup):
        return extract_page(markup.encode(encoding), f"text/html; charset={encoding}")

    assert list_followed_paths(extract_encoded(f'<a href="{reference}">x</a>')) == [expected]
    assert list_followed_paths(extract_encoded(f'<link rel=next href="{reference}">')) == [expected]
    page = extract_encoded(f'<meta http-equiv=refresh content="0; {reference}">')
    assert page.redirect == ORIGIN + expected


@pytest.mark.parametrize(
    "fields", [{"body": "<meta name=robots content=none>"}, {"robots_tags": ("none",)}]
)
def test_ignore_noindex(fields):
    fields = fields | {"link_header": "</2>; rel=next"}
    page = extract_page(**fields)
    assert (page.noindex, list_followed_paths(page)) == (True, [])
    page = extract_page(**fields, options=ExtractionOptions(ignore_noindex=True))
    assert (page.noindex, list_followed_paths(page)) == (False, ["/2"])


@pytest.mark.parametrize(
    "body",
    [
        "<rss><channel><link>/home</link><atom:link href='/feed' rel='self'/>"
        "<image><url>/logo</url><link>/home</link></image>"
        "<item><image><url>/a.png</url></image><link>/a?b&amp;c</link><enclosure url='/a.mp3'/>"
        "</item><item><description><![CDATA[<link>/no</link>]]></description>"
        "<source url='/no'>Other</source><link><![CDATA[/d]]></link></item></channel></rss>",
        "<feed><link href='/home'/><entry><link rel='edit' href='/no'/><link href='/a?b&amp;c'/>"
        "</entry><entry><source><link href='/no'/></source>"
        '<link href="/d" rel="alternate"></link></entry></feed>',
        "<urlset><url><loc>/a?b&amp;c</loc><xhtml:link rel='alternate' hreflang='de' href='/d'/>"
        "</url></urlset>",
    ],
    ids=["rss", "atom", "xhtml:link"],
)
def test_feeds_and_translations_in_sitemaps(body):
    assert read_sitemap(body.encode(), URL) == ([f"{ORIGIN}/a?b&c", f"{ORIGIN}/d"], [])
