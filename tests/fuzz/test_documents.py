"""Any document gives a page that converts to Markdown, or a reason, in linear time."""

import json
import random
import re
from zipfile import ZipFile

import pytest
import zstandard
from extract.test_office import NAMES, edit_fixture
from extract.test_text_formats import GUIDES
from lxml import etree
from support.documents import FIXTURES, extract_file, get_text

from crawler.extract.page import PageRejectedError
from index_store.document import Document, pack, unpack
from index_store.markdown.page import PageSource, convert_page

pytestmark = pytest.mark.usefixtures("cpu_timeout")

URL = "http://site.test/"
CELLS = [
    {"cell_type": "markdown", "source": ["# Tides"]},
    {"cell_type": "code", "source": "ebb()", "outputs": [{"data": {"text/plain": ["low"]}}]},
]
SAMPLES = GUIDES | {
    "a.md": "---\ntitle: a\ndate: 2020-01-01\ntags: [a]\n---\n" + GUIDES["a.mdx"],
    "a.csv": 'sep=;\na;"b c";d\n1;2;3\n',
    "a.ipynb": json.dumps({"cells": CELLS}),
    "llms.txt": "# a\n- [a](http://site.test/b): c\n[x]: <d>\n",
}
TOKENS = [*"\0\x01\x0c\x1e\x85\u2028\ufeff \t\n\r`*_|<>[]{}\"'\\:=-#,;²漢", "\\ud800", "&#0;", ""]
XML_VALUES = ["", "-1", "0", "x", "9" * 20, "1e999", "²", "../x", "XFD1048576"]
CONTENT_MEMBER = re.compile(r"(?:document|content|sheet1|slide1|core|meta|section0001)\.\w+$")


def is_readable(name, body):
    """Any exception other than PageRejectedError fails the test."""
    try:
        page = extract_file(name, body)
    except PageRejectedError:
        return False
    main_content = page.main_content and zstandard.decompress(page.main_content).decode()
    convert_page(PageSource(URL, main_content, unpack(pack(page.document)), None))
    return True


@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_text_is_read_or_rejected(name):
    rng, results = random.Random(name), []
    for _ in range(40):
        text = SAMPLES[name]
        for _ in range(rng.randint(1, 3)):
            offset = rng.randrange(len(text))
            text = text[:offset] + rng.choice(TOKENS) + text[offset + rng.randrange(3) :]
        results.append(is_readable(name, text))
    assert any(results)


@pytest.mark.parametrize("name", NAMES)
def test_mutated_xml_is_read_or_rejected(name):
    rng = random.Random(name)

    def mutate_xml(content):
        root = etree.fromstring(content)
        for element in rng.choices(list(root.iter(etree.Element)), k=4):
            if element.attrib:
                element.set(rng.choice(element.keys()), rng.choice(XML_VALUES))
            else:
                element.clear()
                element.text = rng.choice(XML_VALUES)
        return etree.tostring(root)

    with ZipFile(FIXTURES / name) as file:
        members = list(filter(CONTENT_MEMBER.search, file.namelist()))
    bodies = [edit_fixture(name, member, mutate_xml) for member in rng.choices(members, k=8)]
    assert sum(is_readable(name, body) for body in bodies)


@pytest.mark.parametrize(
    ("name", "prefix", "units"),
    [
        ("a.adoc", "", ["a::[", "_a "]),
        ("a.adoc", "[,", ["a", " "]),
        ("a.org", "* a ", [" :a:b", "(*a", "[[a]["]),
        ("a.md", "---\na: ", [" "]),
        ("a.mdx", "", ["{/*", "\n\nimport "]),
        ("a.csv", "", ['"', " "]),
        ("llms.txt", "", ["](<", "\n[", "```\n", "(", "http://."]),
    ],
)
def test_a_long_repetition_does_not_hang(name, prefix, units):
    """With a pattern that backtracks, each of these takes minutes."""
    for unit in units:
        assert is_readable(name, prefix + unit * (400_000 // len(unit)) + "x")


@pytest.mark.parametrize(
    ("prefix", "unit"),
    [
        ("<p>", "<b>a<br></b>"),
        ("<p>", "<code>`</code>"),
        ("<dl>", "<dt id=a>a"),
        ("<table>", "<tr><th colspan=999 rowspan=999>a"),
        ("<table><tr>" + "<th>a" * 999, "<tr><td>b"),
    ],
    ids=range(5),
)
def test_markdown_is_linear_in_the_size_of_the_html(prefix, unit):
    body = prefix + unit * 2000
    assert len(convert_page(PageSource(URL, body, unpack(pack(Document())), None))) < 20 * len(body)


def test_a_notebook_with_nan_and_an_unpaired_surrogate_is_read():
    output = {"data": {"application/json": [float("nan")], "text/plain": "caf\udce9"}}
    cells = [*CELLS, {"cell_type": "code", "outputs": [output]}]
    page = extract_file("a.ipynb", json.dumps({"cells": cells}))
    assert get_text(page) == "Tides ebb() low caf?"
