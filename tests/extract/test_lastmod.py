"""Reading and parsing a sitemap's `lastmod`."""

from datetime import datetime

import pytest

from crawler.extract.sitemap import parse_lastmod, read_sitemap

BASE = "http://a.test/"


def test_each_lastmod_belongs_to_its_own_entry():
    body = """<urlset>
        <url><loc>/after</loc><xhtml:link rel="alternate" href="/de"/><lastmod> 1 </lastmod></url>
        <url><lastmod><![CDATA[2]]></lastmod><loc>/before</loc></url>
        <url><lastmod>3</lastmod></url>
        <url><loc>/undated</loc><video:lastmod>4</video:lastmod><!-- <lastmod>5</lastmod> --></url>
        <url><loc>mailto:a@a.test</loc><lastmod>6</lastmod></url>
        <sitemap><loc>/child.xml</loc><lastmod>7</lastmod></sitemap>
        <url><loc>/last</loc><lastmod/></url>
        <url><lastmod>8</lastmod>"""
    lastmods = {}
    page_urls, _ = read_sitemap(body.encode(), BASE, report_lastmod=lastmods.__setitem__)
    assert page_urls == [BASE + name for name in ("after", "de", "before", "undated", "last")]
    assert lastmods == {f"{BASE}after": "1", f"{BASE}before": "2"}


@pytest.mark.parametrize(
    ("text", "expected_start", "expected_end"),
    [
        ("2024-03-01T10:20:30Z", "2024-03-01T10:20:30Z", "2024-03-01T10:20:31Z"),
        ("2024-03-01T12:20:30.000+02:00", "2024-03-01T10:20:30Z", "2024-03-01T10:20:31Z"),
        ("2024-03-01T05:20-05:00", "2024-03-01T10:20:00Z", "2024-03-01T10:21:00Z"),
        ("2024-03-01 10:20:30", "2024-03-01T10:20:30Z", "2024-03-01T22:20:31Z"),
        ("2024-03-01T00:00:00+02:00", "2024-02-29T22:00:00Z", "2024-03-01T22:00:00Z"),
        ("2024-03-01", "2024-03-01T00:00:00Z", "2024-03-02T12:00:00Z"),
    ],
)
def test_a_lastmod_lasts_as_long_as_its_precision(text, expected_start, expected_end):
    expected = [datetime.fromisoformat(each).timestamp() for each in (expected_start, expected_end)]
    assert list(parse_lastmod(text)) == expected


@pytest.mark.parametrize(
    "text", ["", "soon", "2024", "2024-03", "2024-13-01", "1970-01-01", "0001-01-01T00:00:00Z"]
)
def test_an_invalid_or_unset_lastmod_is_ignored(text):
    assert parse_lastmod(text) is None
