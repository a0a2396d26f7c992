"""Nested and unclosed tags are extracted in linear time, or rejected before parsing."""

import pytest

from crawler.extract import html, html_nesting
from crawler.extract.formats import RawContent, extract
from crawler.extract.page import PageRejectedError
from crawler.limits import MAX_HTML_DEPTH
from index_store.catalog.outcomes import Outcome


def extract_document(markup):
    return extract(RawContent("http://site.test/", "text/html", markup.encode())).document


def repeat_markup(unit, count):
    return "".join(unit.replace("{n}", str(number)) for number in range(count))


@pytest.mark.parametrize(
    "unit",
    [
        *("<div>x ", "<DIV>", "<b>word ", "<b id={n}>word ", "<p><b id={n}>w</p>", "<ul><li>w"),
        *("<main><nav>w", "<table><tr><td>w", "<div>x</span>", "<span><div></span>", "<div/>"),
        "<div><br><wbr>",
        "<div><p>" + "A sentence of a long post. " * 10 + "</p>",
    ],
    ids=lambda unit: unit[:20],
)
def test_excessive_nesting_is_rejected_before_parsing(unit, monkeypatch):
    monkeypatch.setattr(html, "LexborHTMLParser", None)
    with pytest.raises(PageRejectedError, match="close its tags") as error:
        extract_document(repeat_markup(unit, 2 * MAX_HTML_DEPTH))
    assert error.value.reason.outcome == Outcome.TOO_LARGE


@pytest.mark.parametrize(
    ("prefix", "unit"),
    [
        *(("", unit) for unit in ("<p>w", "w<br><img src=a><hr>", "<p><font size=2>w")),
        *(("", unit) for unit in ("<a name={n}>w ", "<b><p>w</b>", "<h2>w</h3>", "<p><span>w")),
        ("<ul>", "<li><div><span>w"),
        ("<dl>", "<dt>w<dd>w"),
        ("<table>", "<tr><th>w<td><font color={n}>w"),
        ("<select>", "<option>w"),
        ("<svg>", '<path d="{n}"/>'),
        ("", "<!-- <div> -->"),
        ("", '<script>write("<div>")</script>'),
        ("", '<img alt="><div>">'),
    ],
)
def test_tags_that_the_parser_closes_are_not_nesting(prefix, unit):
    markup = f"<p>first</p>{prefix}{repeat_markup(unit, MAX_HTML_DEPTH + 2_000)}"
    assert extract_document(markup).text.startswith("first")


def test_line_breaks_cause_no_full_scan():
    assert not html_nesting._is_suspect(b"<p>java.<wbr>lang<br></p>" * 20_000)


def test_unclosed_emphasis_is_read_a_bounded_number_of_times():
    document = extract_document("<b>word " * 9_000 + "<h2 id=end><a>Last</a> part</h2>")
    assert document.text.count("word") == 9_000
    assert len(document.emphasis.splitlines()) < 50
    assert document.sections == "end\tLast part"


def test_nested_named_containers_are_boilerplate_only_if_short():
    document = extract_document("<div class=menu>word " * 1_000)
    assert document.boilerplate.count("word") == pytest.approx(400, abs=1)
    assert document.text.count("word") + document.boilerplate.count("word") == 1_000
