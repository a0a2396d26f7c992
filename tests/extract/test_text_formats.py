import json

import pytest
from support.documents import extract_file, get_text, list_section_titles

from crawler.extract.formats import detect_format
from crawler.extract.page import PageRejectedError

GUIDES = {
    "a.rst": """\
Tides
=====

.. a comment

See the `chart <https://sea.test/>`_ and :ref:`buoys <buoy-list>`.

Ebb
---

- *low* water

.. code-block:: sh
   :caption: Run

   tide <port>

.. seealso::

   ===== ==
   Dover 6
   Hull  7
   ===== ==
""",
    "a.adoc": """\
= Tides
:toc:
:marks: buoys

// a comment
See the https://sea.test/[chart] and {marks}.

[#ebb]
== Ebb

* _low_ water

[source,sh]
----
tide <port>
----

|===
|Dover |6
|Hull |7
|===
""",
    "a.org": """\
#+STARTUP: overview
* Tides
:PROPERTIES:
:ID: 1234
:END:
# a comment
See the [[https://sea.test/][chart]] and [[*Marks][buoys]].
** Ebb :sea:
- /low/ water
#+BEGIN_SRC sh
tide <port>
#+END_SRC
| Dover | 6 |
|-------+---|
| Hull  | 7 |
""",
    "a.mdx": """\
import {Tabs} from '@theme/Tabs';

# Tides

{/* a comment */}
See the [chart](https://sea.test/) and <Term style={{a: () => 1}}>buoys</Term>.

<Tabs>
    ## Ebb

    - *low* water
</Tabs>

```sh
tide <port>
```

| Dover | 6 |
|---|---|
| Hull | 7 |
""",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", GUIDES)
def test_markup_is_read_as_the_page_that_it_stands_for(name, newline):
    page = extract_file(name, GUIDES[name].replace("\n", newline), "text/plain")
    assert get_text(page).replace(" .", ".") == (
        "Tides See the chart and buoys. Ebb low water tide <port> Dover 6 Hull 7"
    )
    assert (page.document.title, list_section_titles(page)) == ("Tides", ["Tides", "Ebb"])
    assert page.links == ["https://sea.test/"]


def test_rst_reads_no_local_file(tmp_path):
    path = tmp_path / "private"
    path.write_text("secret")
    text = (
        f"Public\n\n.. include:: {path}\n\n.. raw:: html\n   :file: {path}\n\n"
        f".. csv-table::\n   :file: {path}\n"
    )
    assert get_text(extract_file("a.rst", text)) == "Public"


def test_markdown_that_quotes_a_charset_is_not_decoded_with_it():
    page = extract_file("a.md", '```\n<meta charset="gb2312">\n```\nPrüfung 图书馆')
    assert get_text(page).endswith("Prüfung 图书馆")


def test_a_deeply_nested_markdown_list_is_read_whole():
    text = "".join(f"{'  ' * depth}- level{depth}\n" for depth in range(25)) + "\nafter"
    assert get_text(extract_file("a.md", text)).endswith("level23 level24 after")


@pytest.mark.parametrize(
    "front_matter",
    [
        "---\ntags: [tides, 'open sea']\ndraft: no\n---",
        "---\ntitle: a: b\ntags:\n- tides\n- open sea\n---",
        '+++\ntags = [\n  "tides",\n  "open sea",\n]\n+++',
    ],
)
def test_front_matter_tags_are_keywords(front_matter):
    page = extract_file("a.md", f"{front_matter}\nText")
    assert (page.document.keywords, get_text(page)) == ("tides open sea", "Text")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('Größe,Preis\r\n"groß, <b>","3,50"\r\n', "utf-8-sig"),
        ("Größe;Preis\r\ngroß, <b>;3,50\r\n", "cp1252"),
        ("Größe\tPreis\r\ngroß, <b>\t3,50\r\n", "utf-16"),
        ('sep=;\nGröße;Preis\n;\n"groß,\n<b>";3,50', "utf-8"),
    ],
)
def test_a_table_is_read_as_excel_saves_it(text, encoding):
    assert get_text(extract_file("a.csv", text.encode(encoding))) == "Größe Preis groß, <b> 3,50"


def test_a_notebook_gives_its_cells_and_text_outputs():
    outputs = [
        {"text": ["\x1b[1m42\x1b[0m\n"]},
        {"data": {"image/png": "iVBORw0KGgo", "text/plain": ["<Figure size 640x480>"]}},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", "Heights"]},
        {"cell_type": "code", "source": "plot(a<b)", "outputs": outputs},
    ]
    page = extract_file("a.ipynb", json.dumps({"cells": cells}), "application/json")
    assert (page.document.title, get_text(page)) == ("Tides", "Tides Heights plot(a<b) 42")
    with pytest.raises(PageRejectedError, match="damaged"):
        extract_file("a.ipynb", '{"cells": [')


def test_ansi_colors_are_removed_from_text():
    assert get_text(extract_file("build.txt", "\x1b[1;32mpassed\x1b[0m twice")) == "passed twice"


def test_plain_text_keeps_its_lines_and_binary_data_is_rejected():
    assert extract_file("README", "one  two\r\n\r\n\fthree\n").document.text == "one two\nthree"
    with pytest.raises(PageRejectedError, match="binary"):
        extract_file("a.txt", bytes(64))


@pytest.mark.parametrize("path", ["linux.iso", "a.tar.gz", "a.whl"])
def test_a_download_with_another_suffix_is_rejected_before_its_body(path):
    assert detect_format("application/octet-stream", f"http://site.test/{path}") is None
