import json
import re
from dataclasses import astuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.requirements import require_data
from w3lib.encoding import resolve_encoding

from crawler.extract import html_features
from crawler.extract.formats import RawContent, extract
from crawler.extract.page import ExtractionOptions, PageRejectedError
from crawler.items import PageItem
from crawler.pipelines.normalize import NormalizePipeline
from index_store import urls
from index_store.document import Document

URL = "http://site.test/docs/page.html"


def extract_page(body, content_type="text/html", url=URL, **options):
    body = body.encode() if isinstance(body, str) else body
    page = extract(RawContent(url, content_type, body, ExtractionOptions(**options)))
    item = NormalizePipeline().process_item(PageItem.from_document(url, page.document))
    page.document = Document(*astuple(item)[1:])
    return page


def extract_text(*arguments, **options):
    return " ".join(extract_page(*arguments, **options).document.text.split())


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<table><td>alpha</td><td>beta</td></table>", "alpha beta"),
        ("one<br>two<HR>three<my-widget>four</my-widget>", "one two three four"),
        ("<b>W</b>ord <span>os</span><span>.path</span>", "Word os.path"),
        ("<a href=a>one</a><a href=b>two</a>", "one two"),
        ("hy&shy;phen zero&#8203;width", "hyphen zerowidth"),
        ("a<script>b</script> <style>c</style><template>d</template><!-- e -->f", "a f"),
        ("before\0after &#1;&#27;end", "before after end"),
        ("<div>" * 5000 + "deep", "deep"),
        ("", ""),
        ("<p>in</p></body></html><p>after", "in after"),
        ("1<2 and a <3", "1<2 and a <3"),
        ('<span class="badge">vegan</span><span class="badge">spicy</span>', "vegan spicy"),
        ('Pasta<span class="tag">new</span>', "Pasta new"),
        ("<span class=name>Ann</span><span class=role>Editor</span>", "Ann Editor"),
        ("<span class=cap>W</span><span class=cap>ord</span>", "Word"),
        ("<span class=c1>dis</span><span class=c2>like</span>", "dislike"),
        ("<ruby>図<rt>と</rt>書<rp>(</rp><rt>しょ</rt>館<rt>かん</rt></ruby>", "図書館"),
        ("<x-a><template shadowrootmode=open><p>shadow</template>light</x-a>", "shadow light"),
        ("<iframe srcdoc='<p>inner &amp;amp; more'></iframe>", "inner & more"),
        ("<math><semantics><mi>x</mi><annotation>\\alpha</annotation></semantics></math>", "x"),
        ("<i aria-hidden=true>arrow_back</i> Back <div aria-hidden=true>Tab</div>", "Back Tab"),
        ("Open <span data-nosnippet>secret</span>", "Open"),
        ("<h2>Use<span class=mw-editsection>[<a href=e>edit</a>]</span></h2>", "Use"),
        ('<pre><span class="ln">1</span><span class="cl">rsync -a</span>', "rsync -a"),
        ("<pre><i class=n>7</i>cd docs\n<i class=n>8</i>make 2</pre>", "cd docs make 2"),
        ("<table><td class=linenos><pre>1\n2</pre><td><pre>ls\npwd</pre></table>", "ls pwd"),
        ("<pre><span class=mi>1</span>\n<span class=mi>2</span></pre>", "1 2"),
        ("<pre><span class=mi>1</span> + <span class=mi>2</span></pre>", "1 + 2"),
        ("<pre><i class=m>200</i> OK\n<i class=m>201</i> Made</pre>", "200 OK 201 Made"),
        ('<pre><span style="user-select:none">7</span><span>s3cmd ls</span></pre>', "s3cmd ls"),
        ('<span class="c1 c2">impor</span><span class="c1">tant</span>', "important"),
        ("<span class=a>Git</span><span class=b>Hub</span>", "GitHub"),
        ('<p aria-label="at home"><span aria-hidden=true>home</span>', "home"),
        ('<h1>Docs</h1><iframe srcdoc="<main>demo</main>"></iframe>', "Docs demo"),
        ("cafe\u0301", "café"),
        ("<svg><title>icon</title></svg>seen<dialog>also</dialog>", "seen also"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_visible_text(markup, expected):
    assert extract_text(markup) == expected


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        ("\ufeffcafé".encode(), "text/html; charset=iso-8859-1", "café"),
        ("<meta charset=gbk>数据库".encode("gbk"), "text/html", "数据库"),
        (b"\x93quoted\x94", "text/html; charset=iso-8859-1", "“quoted”"),
        ("naïve café".encode(), "text/html", "naïve café"),
        ("un café très agréable".encode("cp1252"), "text/html", "un café très agréable"),
        ("café ".encode() + b"\xff ok", "text/html; charset=utf-8", "café \ufffd ok"),
        ("naïve café".encode(), "text/html; charset=no-such", "naïve café"),
        ("<p>größer".encode("utf-16"), "text/html", "größer"),
        ("<p>größer".encode(), "", "größer"),
    ],
)
def test_bytes_are_decoded_as_in_a_browser(body, content_type, expected):
    assert extract_text(body, content_type) == expected


def test_one_parse_gives_every_field():
    page = extract_page(
        """<html lang="en_GB"><title> Q&amp;A </title><meta name=Description content="About it">
        <meta name=keywords content="k1, k2"><link rel=canonical href="/other">
        <nav>Menu <a href="a.html#x">First</a></nav>
        <main><section id=top><h1>Big <a href="#top">¶</a></h1><b>bold</b> <i>slant</i>
        <img alt="a cat"><a name=old></a><h2>Small</h2><dl><dt id="os.join">join()<dd>Joins.</dl>
        <a href="a.html">Again</a> <a rel="noopener NOFOLLOW" href=/no>No</a>
        <a href="b.html"><img alt="Logo"></a></section></main> Legal"""
    )
    document = page.document
    assert (document.title, document.language) == ("Q&A", "en-gb")
    assert (document.description, document.keywords) == ("About it", "k1, k2")
    assert document.sections == "top\tBig\nold\tSmall\nos.join\tjoin()"
    assert [part.split()[0] for part in document.text.split("\f")[1:]] == ["Big", "Small", "join()"]
    assert (document.emphasis, document.alt) == ("bold\nslant", "a cat\nLogo")
    assert document.boilerplate == "Menu First Legal"
    assert page.canonical == "http://site.test/other"
    assert [urls.get_path_and_query(url) for url in page.links] == [
        "/docs/a.html",
        "/docs/b.html",
        "/no",
    ]
    assert (page.followed_link_count, page.anchor_texts) == (2, "First\tAgain\nLogo\nNo")


def test_selectors_choose_and_drop_content():
    markup = "<div id=a>wanted <p class=ad>advert</p></div><main>other</main>"
    document = extract_page(markup, content_selector="#a", drop_selector=".ad").document
    assert (document.text, document.boilerplate) == ("wanted", "")
    assert extract_text(markup, content_selector="#absent") == "other"


@pytest.mark.parametrize("tag", ["nav", "main", "footer", "h1", "div role=main", "ul class=menu"])
@pytest.mark.parametrize("selector", ["#outer", "#inner"])
def test_dropped_text_is_in_no_field(tag, selector):
    markup = f"<p>The text that stays.</p><div id=outer><{tag} id=inner>unwanted"
    document = extract_page(markup, drop_selector=selector).document
    assert document.text == "The text that stays." and "unwanted" not in repr(document)


@pytest.mark.parametrize("tag", ["section", "div class=section", "div class=sect1"])
def test_a_section_about_cookies_is_not_a_cookie_banner(tag):
    markup = f"<p>{'Much text. ' * 20}<div id=cookie-bar>OK</div><{tag} id=set-cookies><h2>Set</h2>"
    document = extract_page(markup).document
    assert (document.sections, document.boilerplate) == ("set-cookies\tSet", "OK")


def test_a_repeated_id_starts_no_section():
    markup = "<h2 id=a>A</h2><h3 id=types>Types</h3><h2 id=b>B</h2><h3 id=types>Types</h3>"
    assert extract_page(markup).document.sections == "a\tA\ntypes\tTypes\nb\tB"


@pytest.mark.parametrize("number", ['lineno">  44', 'linenos">7', 'lineno"><a href="x">44</a>'])
def test_a_listings_line_numbers_are_left_out(number):
    assert (
        extract_text(f'<pre><span class="{number}</span><span>namespace</span> 5') == "namespace 5"
    )


@pytest.mark.parametrize(
    ("front_matter", "title"),
    [
        ("sidebar-position: 1\ntitle: A post", "A post"),
        ("\n# ours\ntitle: \"A 'post'\"", "A 'post'"),
        ("title: >-\n  A\n  post\nauthor: Bob", "A post"),
        ("title:\nauthor: Bob", "Heading"),
    ],
)
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_markdowns_front_matter_gives_the_title_and_no_text(front_matter, title, line_ending):
    document = extract_page(
        f"---\n{front_matter}\n---\n# Heading".replace("\n", line_ending), "text/markdown"
    ).document
    assert (document.title, document.text.split()) == (title, ["Heading"])


@pytest.mark.parametrize("tag", ["title", "script", "TEXTAREA", "template"])
def test_an_unclosed_tag_in_markdown_hides_no_text(tag):
    markdown = f"<style>p {{}}</style>\n\nSet the <{tag}> first.\n\nMore"
    assert extract_text(markdown, "text/markdown") == f"Set the <{tag}> first. More"


def test_xhtml_self_closed_tags_hide_nothing():
    markup = (
        '<?xml version="1.0"?><html><head><script src="a"/><title/></head><body>seen</body></html>'
    )
    assert extract_text(markup, "application/xhtml+xml") == "seen"


def test_xhtml_void_tags_and_text_are_not_expanded():
    markup = '/> <a name="top"/>one<br/>two /> <abbr/><a href="b" />three'
    page = extract_page(markup, "application/xhtml+xml")
    assert (page.document.text, page.anchor_texts) == ("/> one\ntwo /> three", "")


@pytest.mark.parametrize("offset", range(-15, 2))
def test_a_marker_is_detected_across_a_chunk_boundary(offset):
    markup = b" " * (html_features._CHUNK_BYTES + offset) + b"data-nosnippet"
    assert html_features.detect_features(markup) == html_features.Features(nosnippet=True)


@given(st.lists(st.sampled_from([b"a", b"\xc3", b"\xa9", b"\xe2\x82", b"\xed\xa0\x80", b"\xff"])))
def test_invalid_utf8_is_replaced_in_text_and_attributes(parts):
    word = b"w" + b"".join(parts[:20])
    page = extract_page(b'<p>%b<img alt="%b">' % (word, word), "text/html; charset=utf-8")
    assert page.document.text == page.document.alt == word.decode(errors="replace")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("<b><i><u><s><code>deep</code></s></u></i></b>", "deep"),
        ("<code>os</code>.path", "os.path"),
        ("<div><p>one</p><p>two</p></div>", "one two"),
        (" two\xa0 words\n", "two words"),
        (" <span><img src=a><img alt=Logo></span>", "Logo"),
        ("<!-- comment -->", ""),
    ],
)
def test_anchor_text(content, expected):
    assert extract_page(f"<a href=a>{content}</a>").anchor_texts == expected


def test_a_hundred_thousand_links_are_read():
    assert len(extract_page("".join(f"<a href={n}>x</a>" for n in range(100_000))).links) == 100_000


URL_FRAGMENTS = [
    "<",
    ">",
    "</",
    "/",
    "#",
    "?",
    ":",
    "..",
    "\\",
    " ",
    "\t",
    "%",
    "a",
    "é",
    "http:",
    "\0",
]


@given(
    st.lists(st.sampled_from(URL_FRAGMENTS), max_size=6).map("".join),
    st.sampled_from(["", "?q=a/b"]),
)
@example("< #", "")
def test_a_link_with_special_characters_resolves_as_normalize_url_does(reference, query):
    expected = urls.normalize_url(reference.replace("\0", " ").replace("<", "%3C"), URL + query)
    page = extract_page(f'<a href="{reference.replace("<", "%3C")}">x</a>', url=URL + query)
    assert page.links == ([expected] if expected not in (None, URL + query) else [])


TAGS = ["main", "nav", "h1", "h2", "dt", "a", "b", "table", "td", "select", "svg", "noscript"]
TAGS += ["body", "frameset", "template", "p"]
MARKUP = [f"<{tag} id=x>" for tag in TAGS] + [f"</{tag}>" for tag in TAGS] + ["word ", "&#1;", "\f"]


@given(st.lists(st.sampled_from(MARKUP), max_size=25).map("".join))
def test_any_markup_has_one_section_mark_for_each_section(markup):
    document = extract_page(markup).document
    assert document.text.count("\f") == len(document.sections.splitlines())


def test_real_pages_keep_their_content_and_demote_their_menus():
    directory = require_data("main-content")
    expected_count, retained_count, content_count, boilerplate_count, demoted_count = 0, 0, 0, 0, 0
    for case in json.loads((directory / "cases.json").read_text()):
        body = next(directory.rglob(case["file"].rpartition("/")[2])).read_bytes()
        document = extract_page(body, url=case["url"]).document
        content = " ".join(document.text.split())
        all_text = f"{document.title} {content} {document.boilerplate}"
        for passage in (" ".join(passage.split()) for passage in case["must_contain"]):
            expected_count += 1
            retained_count += passage in all_text
            content_count += passage in content
        for passage in case["must_not_contain"]:
            boilerplate_count += 1
            demoted_count += " ".join(passage.split()) not in content
    assert expected_count == retained_count == content_count
    # Most of the rest is captions and dates inside the article's own element.
    assert demoted_count / boilerplate_count > 0.63


def test_encoding_detection_matches_html5lib():
    mismatches = set()
    for file in require_data("html5lib-encoding").glob("*.dat"):
        cases = re.findall(rb"(?s)#data\n(.*?)\n#encoding\n(\S+)", file.read_bytes())
        for number, (markup, name) in enumerate(cases):
            body = markup + " un café très agréable à Noël ±".encode("cp1252")
            expected = body.decode(resolve_encoding(name.decode()), "replace")
            if RawContent(URL, "text/html", body).text()[-10:] != expected[-10:]:
                mismatches.add((file.stem, number))
    assert mismatches == {
        *(("tests1", number) for number in (11, 12)),  # a space ends http-equiv's value
        *(("tests1", number) for number in (54, 55, 56)),  # <meta> inside <script> or <style>
        ("tests2", 4),  # a <meta> that is never closed
        ("tests2", 10),  # quotes around the name, inside the content attribute's own
    }


def test_an_unsupported_type_is_rejected():
    with pytest.raises(PageRejectedError, match="image/png"):
        extract_page(b"\x89PNG", "image/png")


@pytest.mark.parametrize(
    ("content", "is_shell"),
    [("Loading...", True), ("Please enable JavaScript.", True), ("See app.loading.Queue", False)],
)
def test_a_short_page_is_an_app_shell_only_with_placeholder_text(content, is_shell):
    assert (
        extract_page(f"<script></script><p>{content} <a href=/>Home</a>").is_app_shell == is_shell
    )


PATH_SEGMENTS = [
    "a",
    "b.html",
    "_",
    "-",
    ".",
    "..",
    "/",
    "../",
    "./",
    "?",
    "%2e",
    ";",
    ":",
    "\\",
    "é",
]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(PATH_SEGMENTS), min_size=1, max_size=6).map("".join),
    st.sampled_from([URL, "http://site.test/", "https://site.test/a//b/?q=/", "file:///a/b/c"]),
)
def test_a_relative_path_resolves_as_normalize_url_does(reference, url):
    target = urls.normalize_url(reference, url)
    expected = [target] if target and target != url else []
    assert extract_page(f'<a href="{reference}">x</a>', url=url).links == expected


def test_a_title_keeps_its_angle_brackets_and_the_body_may_give_the_language():
    document = extract_page("<title>std::vector<int></title><body lang=de>Text").document
    assert (document.title, document.language) == ("std::vector<int>", "de")


def test_links_in_embedded_documents_are_read_with_their_blocks_apart():
    page = extract_page(
        "<p><template shadowrootmode=open><a href=a><h3>One</h3><p>two</p></a></template>"
        "<iframe srcdoc='<a href=b>three</a>'></iframe>"
    )
    assert (len(page.links), page.anchor_texts) == (2, "One two\nthree")


PROSE = f"<p>{'A sentence of the introduction. ' * 8}</p>" * 3


@pytest.mark.parametrize(
    "markup",
    [
        f"<div class=intro>{PROSE}</div><div class=faq><details>An otter</details></div>",
        f"<div class=intro>{PROSE}</div><section><h2>Steps</h2><ol><li>An otter</ol></section>",
        f'<div class="post bg1">{PROSE}</div><div class="post bg2"><a href=a>otter</a></div>',
        f'<article class="post category-social tag-ads">{PROSE} otter</article>' * 5,
        f"{PROSE}<div class=event-date>otter</div>",
    ],
    ids=["questions", "steps", "forum", "blog", "event"],
)
def test_content_beside_prose_is_not_demoted(markup):
    assert "otter" in extract_text(f"<main><h1>Title</h1>{markup}</main>")


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.rst", ".. class:: Otter(a, b)\n\n   Swims.", "Otter(a, b)"),
        ("a.rst", ".. note::\n   :collapsible:\n\n   An otter", "An otter"),
        ("a.org", "* A\n:PROPERTIES:\n:ID: 1\n* Next\nAn otter", "An otter"),
        ("a.adoc", "[1] An otter [sic]", "An otter"),
        (
            "a.ipynb",
            '{"metadata": {"title": null}, "cells": '
            '[{"cell_type": "markdown", "source": "An otter"}]}',
            "An otter",
        ),
    ],
)
def test_unusual_markup_in_a_text_file_loses_no_text(name, source, expected):
    assert expected in extract_text(source, "text/plain", f"http://site.test/{name}")
