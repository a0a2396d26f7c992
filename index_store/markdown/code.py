"""The text and the language of a `<pre>` element. Extraction has removed its line numbers."""

import re

from selectolax.lexbor import LexborNode

from index_store.markdown.tables import Row

_LANGUAGE_CLASS = re.compile(
    r"(?<!\S)(?:language-|lang-|highlight-(?:source-|text-)?|brush: ?|sourceCode |src-)([\w+#.-]+)"
)
_LANGUAGE_NAME = re.compile(r"[\w+#.-]{1,30}")
_NO_LANGUAGE = ("default", "none", "plaintext", "fallback")
_MAX_ANCESTORS = 8
"""Sphinx puts the class outside the table that holds the line numbers."""


_LINE_CELL_CLASS = re.compile("blob-code|hljs-ln-code")


def is_doxygen_listing(division: LexborNode) -> bool:
    line = division.first_child
    return bool(line and line.tag == "div" and line.attributes.get("class") == "line")


def read_code_table(rows: list[Row]) -> str:
    """Return the code of a table with a row for each line, as GitHub and highlight.js make it."""
    lines = []
    for row in rows:
        cell = row[-1] if row else None
        if not cell or not _LINE_CELL_CLASS.search(cell.attributes.get("class") or ""):
            return ""
        lines.append(cell.text().rstrip())
    return "\n".join(lines)


def read_code(listing: LexborNode) -> str:
    for node in listing.css("button, div.ttc"):  # copy buttons, and Doxygen's tooltips
        node.decompose(recursive=False)
    for node in listing.css("br, div, tr"):
        if node.tag == "br":
            node.insert_before("\n")
        elif not _ends_with_newline(node):
            node.insert_after("\n")
    return listing.text().replace("\xa0", " ").rstrip().lstrip("\n")


def _ends_with_newline(line: LexborNode) -> bool:
    if line.next and (line.next.text_content or "").startswith("\n"):
        return True
    while line.last_child:
        line = line.last_child
        if line.tag == "div":  # it gets its own newline
            return True
    return line.tag == "br" or (line.text_content or "").endswith("\n")


def find_language(listing: LexborNode) -> str:
    node: LexborNode | None = listing.css_first("code") or listing
    for _ in range(_MAX_ANCESTORS):
        if node is None or node.tag in ("body", "main", "article", "section"):
            break
        attributes = node.attributes
        match = _LANGUAGE_CLASS.search(attributes.get("class") or "")
        name = attributes.get("data-lang") or attributes.get("data-language")
        name = name or (match[1] if match else None)
        if not name and node.tag == "pre":  # GitHub
            name = attributes.get("lang")
        if name and _LANGUAGE_NAME.fullmatch(name):
            return "" if name in _NO_LANGUAGE else name.lower()
        node = node.parent
    return ""
