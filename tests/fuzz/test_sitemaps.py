import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.crawling import make_sitemap

from crawler.extract.sitemap import read_sitemap
from index_store import urls

BASE = "http://a.test/sitemap.xml"
PAGES = ["http://a.test/%C3%A9?a=1&b=2", "http://a.test/2?c&d"]
XML = make_sitemap(["http://a.test/é?a=1&amp;b=2", "http://a.test/2?c&amp;d"])
IMAGE = "<i:image><i:loc>/i.png</i:loc></i:image><image xmlns='i'><loc>/j.png</loc></image>"

SITEMAP_VARIANTS = {
    "utf-16": XML.encode("utf-16"),
    "utf-16 with no BOM": XML.replace("UTF-8", "UTF-16").encode("utf-16-le"),
    "latin-1": XML.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "two BOMs": "\ufeff\ufeff" + XML,
    "a warning first": "Warning: headers already sent\n" + XML,
    "HTML first": "<br />\n<b>Notice</b>: x\n" + XML,
    "a comment first": "<!-- <url><loc>/old</loc></url> -->" + XML,
    "gzipped twice": gzip.compress(gzip.compress(XML.encode())),
    "two gzip members": gzip.compress(XML[:150].encode()) + gzip.compress(XML[150:].encode()),
    "junk after the gzip": gzip.compress(XML.encode()) + b"\n<!-- cached -->",
    "bare ampersands": XML.replace("&amp;", "&"),
    "CDATA": make_sitemap([PAGES[0], f"\n <![CDATA[{PAGES[1]}]]> "]),
    "HTML's entities": XML.replace("é", "&eacute;").replace("&amp;", "&#x26;"),
    "an unclosed tag": XML.replace("</url>", "<title>a<br>b < c&nbsp;</title></url>"),
    "images": XML.replace("<url>", f"<url>{IMAGE}"),
    "a prefix": XML.replace("<url>", "<s:url>").replace("loc>", "s:loc>"),
    "two files joined": make_sitemap(PAGES[:1]) + make_sitemap(PAGES[1:]),
    "a blank entry": make_sitemap([" ", *PAGES]),
    "truncated in a URL": XML.replace("</urlset>", "<url><loc>http://a.te"),
    "text": f"{PAGES[0].replace('http', 'HTTP')}\r\nhttpd wrote this\r\n{PAGES[1]}",
}


@pytest.mark.parametrize("name", SITEMAP_VARIANTS)
def test_real_world_sitemap_variants_are_parsed(name):
    body = SITEMAP_VARIANTS[name]
    assert read_sitemap(body if isinstance(body, bytes) else body.encode(), BASE) == (PAGES, [])


@given(
    st.lists(st.text("ab&;=?<>'é#1", max_size=8), max_size=4),
    st.lists(st.sampled_from([*"<>&\0\x01", "&x;", "<b>", "</b>", "<?", "]]>", "<loc/>"])),
)
def test_junk_between_entries_changes_no_url(paths, junk):
    page_urls = [f"http://a.test/{path}" for path in paths]
    body = make_sitemap(map(escape, page_urls)).replace("<url>", "".join(junk) + "<url>")
    assert read_sitemap(body.encode(), BASE)[0] == [
        urls.normalize_url(url, BASE) for url in page_urls
    ]


@given(st.integers(0, 300), st.booleans())
def test_a_truncated_sitemap_lists_only_complete_urls(length, is_compressed):
    body = gzip.compress(XML.encode()) if is_compressed else XML.encode()
    pages, _ = read_sitemap(body[:length], BASE)
    assert pages == PAGES[: len(pages)]


@pytest.mark.parametrize("unit", ["<!--", "<![CDATA[", "<loc ", "<loc>", "<a", "&a", " ", "\n"])
@pytest.mark.usefixtures("cpu_timeout")
def test_a_long_repetition_of_one_token_does_not_hang(unit):
    assert len(read_sitemap(f"<url><loc>{unit * 100_000}</loc>".encode(), BASE)[0]) <= 1
