"""Markdown conversion, checked by parsing the result back."""

import html
from pathlib import Path
from urllib.parse import quote

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser
from support.documents import extract_file, make_pdf

from index_store import NotFoundError
from index_store.document import Document, pack, unpack
from index_store.markdown.page import PageSource, convert_page, convert_sections, find_anchor
from index_store.segments.templates import learn_template

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
DOCUMENTS = Path(__file__).parents[1] / "fixtures" / "documents"
URL = "http://site.test/docs/page.html"
MARKUP_TEXT = st.lists(
    st.sampled_from([*"ab1 \n\\`*_[]()<>#!|-+=~&:.;", "amp;", "```", "1. ", "<b>", "---"]),
    max_size=8,
).map("".join)


def extract_source(body, name="docs/page.html", content_type="text/html"):
    page = extract_file(name, body, content_type)
    content = zstandard.decompress(page.main_content).decode() if page.main_content else None
    return PageSource(f"http://site.test/{name}", content, unpack(pack(page.document)), None)


def convert_html(body, anchor=""):
    return convert_page(extract_source(f"<meta charset=utf-8><main>{body}</main>"), anchor)


def parse_markdown(markdown):
    return LexborHTMLParser(PARSER.render(markdown)).body


def remove_whitespace(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<h2>Usage<a class="headerlink" href="#u">¶</a></h2>', "## Usage"),
        ("<ul><li>a<ol><li>b<li>c</ol><li>d</ul>", "- a\n  1. b\n  2. c\n- d"),
        ("<dl><dt>term<dd><p>one<p>two</dl>", "- term\n\n  one\n\n  two"),
        ('<div class="admonition"><p>Note<p>Text</div>', "> Note\n>\n> Text"),
        ('<a href="../a (1.html#x y">a</a>', "[a](http://site.test/a%20%281.html#x%20y)"),
        ('<a href="../../../a/b.html">a</a>', "[a](http://site.test/a/b.html)"),
        ('<a href="?q=1">a</a>', f"[a]({URL}?q=1)"),
        ('<a href=" JavaScript:run()">a</a> <img alt="b" src="data:image/png;base64,AA">', "a b"),
        ('<img src="i.png" alt="a]">', "![a\\]](http://site.test/docs/i.png)"),
        ('<a href="/c"><h3>Card</h3><p>Text</p></a>', "### [Card](http://site.test/c)\n\nText"),
        (
            "<p>snake_case, x<sup>2</sup>, <b>bold </b>text",
            "snake_case, x<sup>2</sup>, **bold** text",
        ),
        (
            "<table><tr><th>A<th>B<tr><td rowspan=2>a|b<td><p>c<pre>d\n  e</pre><tr><td>f</table>",
            "| A | B |\n| --- | --- |\n| a\\|b | c<br>`d`<br>`  e` |\n|  | f |",
        ),
        (
            '<div class="summary-table"><div class="table-header">A</div>'
            '<div class="table-header">B</div><div>a</div><div>b</div></div>',
            "| A | B |\n| --- | --- |\n| a | b |",
        ),
    ],
)
def test_element_conversion(body, expected):
    assert convert_html(body) == expected + "\n"


@pytest.mark.parametrize(
    "body",
    [
        '<div class="highlight-python"><div class="highlight"><pre><span class="linenos">1</span>'
        'if a:\n<span class="linenos">2</span>    b</pre></div></div>',
        '<div class="language-python highlight"><table class="highlighttable"><tr>'
        '<td class="linenos"><pre>1\n2</pre><td><div><pre><code>if a:\n    b</code></pre></table>',
        '<table class="lntable"><tr><td><pre><code><span class="lnt">1\n</span><span class="lnt">2'
        '</span></code></pre><td><pre><code data-lang="python">if a:\n    b</code></pre></table>',
        '<pre class="language-python"><code><div>if a:</div><div>    b<br></div></code></pre>',
        '<pre><code class="hljs language-python">if a:<br>    b</code><button>Copy</button></pre>',
        '<div class="fragment" data-lang="python"><div class="line"><span class="lineno">1</span>'
        'if a:</div>\n<div class="line">    b</div>\n<div class="ttc">tooltip</div></div>',
        '<table class="lang-python"><tr><td class="blob-num"><td class="blob-code">if a:'
        '<tr><td class="blob-num"><td class="blob-code">    b</table>',
        '<div class="highlight highlight-source-python"><pre>if a:\n    b\n</pre></div>',
    ],
)
def test_code_keeps_language_and_indentation_without_line_numbers(body):
    assert convert_html(body) == "```python\nif a:\n    b\n```\n"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(["<p>", "<h2>", "<ul><li>", "<blockquote>", "<table><tr><th>a<th>", "<pre>"]),
    st.lists(
        st.tuples(st.sampled_from(["span", "code", "em", "b", "a", "br"]), MARKUP_TEXT), max_size=4
    ),
)
def test_text_never_becomes_markup(block, children):
    body = block + "".join(
        f'<{tag} href="/x">{html.escape(text)}</{tag}>' for tag, text in children
    )
    markdown = convert_page(PageSource(URL, body, unpack(pack(Document())), None))
    expected = remove_whitespace(LexborHTMLParser(body).text())
    assert remove_whitespace(parse_markdown(markdown).text()) == expected


@settings(derandomize=True, deadline=None)
@given(MARKUP_TEXT)
def test_stored_text_never_becomes_markup(text):
    markdown = convert_page(PageSource(URL, None, unpack(pack(Document(text=text))), None))
    assert remove_whitespace(parse_markdown(markdown).text()) == remove_whitespace(text)


SECTIONS = (
    '<h1>Top</h1><p>intro</p><h2 id="é x">One</h2><p>first</p>'
    '<div class="note"><h2>Note</h2><p>aside</p></div><h3 id="sub">Sub</h3><p>second</p>'
    'loose<a name="two"></a><h2>Two</h2><dl><dt id="f">f()<dt id="g">g()<dd>shared'
    '<dt id="h">h()<dd>other</dl><p id="tail">tail</p>'
    '<section id="s"><h2>Three</h2><p>third</p></section><p>end</p>'
)


@pytest.mark.parametrize(
    ("anchor", "expected"),
    [
        (quote("é x"), "One first Note aside Sub second loose"),
        ("sub", "Sub second loose"),
        ("two", "Two f() g() shared h() other tail"),
        ("f", "f() g() shared"),
        ("h", "h() other"),
        ("tail", "tail"),
        ("s", "Three third"),
    ],
)
def test_anchor_selects_its_section(anchor, expected):
    assert parse_markdown(convert_html(SECTIONS, anchor)).text().split() == expected.split()


def test_unknown_anchor_suggests_a_near_one():
    with pytest.raises(NotFoundError, match=r"no anchor #twoo\. Did you mean #two\?"):
        convert_html(SECTIONS, "twoo")


def test_hash_route_is_not_an_anchor():
    assert find_anchor(f"{URL}#/guide", f"{URL}#/guide") == ""
    assert find_anchor(f"{URL}#/guide", URL) == "/guide"


def test_sections_have_heading_paths_and_anchors():
    sections = {s.heading_path: s for s in convert_sections(extract_source(SECTIONS))}
    assert sections["Top", "One", "Sub"].anchor == "sub"
    assert sections["Top", "Two"][1:] == ("two", "## Two\n\ntail\n")


def test_template_lines_are_removed_but_labels_of_content_stay():
    sources = [
        extract_source(f"<p>Edit <b>this</b> page<h2>Usage</h2><p>text {n}<h2>Feedback</h2><p>Vote")
        for n in range(6)
    ]
    template = learn_template([source.text for source in sources])
    assert convert_page(sources[0]._replace(template=template)) == "## Usage\n\ntext 0\n"


def test_pdf_page_anchor():
    source = extract_source(make_pdf("first", "second"), "a.pdf", "application/pdf")
    assert convert_page(source, "page=2") == "## Page 2\n\nsecond\n"


@pytest.mark.parametrize("name", ["handbook.docx", "handbook.epub", "rates.xlsx", "strategy.pptx"])
def test_document_keeps_its_text(name):
    source = extract_source((DOCUMENTS / name).read_bytes(), name, "application/octet-stream")
    text = remove_whitespace(parse_markdown(convert_page(source)).text())
    assert [word for word in source.text.text.decode().split() if word not in text] == []


def test_deep_nesting_falls_back_to_the_stored_text():
    source = PageSource(URL, "<div>" * 2000 + "deep", unpack(pack(Document(text="deep"))), None)
    assert convert_page(source) == "deep\n"
