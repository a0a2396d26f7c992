"""The text of a page's main content: a line for each block, with its sections and emphasis."""

import re
from collections import defaultdict
from collections.abc import Callable

from selectolax.lexbor import LexborNode

from crawler.extract.html_tree import (
    INLINE_TAG_IDS,
    MAX_NESTED_READS,
    collapse_whitespace,
    get_tag_ids,
    read_leading_text,
)
from index_store.document import SECTION_MARK, Document

_SPACES = re.compile("   *+")  # the two-space literal prefix speeds up the search
_PERMALINK_CHARACTERS = "¶#§🔗\u200b\uf0c1 "
# They stand for SECTION_MARK and for a newline until whitespace is collapsed.
_SECTION_PLACEHOLDER, _LINE_PLACEHOLDER = "\x01", "\x02"
_MAX_HEADING_LENGTH = 300
_MAX_READS_PER_CHARACTER = 8
_EMPHASIS_TAG_IDS = get_tag_ids("b strong i em dfn")
_HEADING_TAG_IDS = get_tag_ids("h1 h2 h3 h4 h5 h6 dt")
_FORMATTED_TAG_IDS = _EMPHASIS_TAG_IDS | _HEADING_TAG_IDS | get_tag_ids("img")
_PLAIN_TAG_IDS = INLINE_TAG_IDS - _EMPHASIS_TAG_IDS | get_tag_ids("tbody thead")
_LINE_BREAK = _LINE_PLACEHOLDER.encode()
# What to insert before and after an element. The next sibling or the parent ends a list item.
_SEPARATORS = {
    tag_id: separators
    for tags, separators in {
        "address article aside blockquote caption center details dialog div dl fieldset figcaption "
        "figure footer form h1 h2 h3 h4 h5 h6 header main nav ol p pre section summary table "
        "ul": (_LINE_BREAK, _LINE_BREAK),
        "li dd dt tr br hr": (_LINE_BREAK, b""),
        "td th img input": (b" ", b""),
        "b strong i em dfn": (b"", b""),
    }.items()
    for tag_id in get_tag_ids(tags)
}
_DEFAULT_SEPARATORS = b" ", b" "
# Cython's specializations for bytes. Dispatch on the argument's type would double a call's cost.
_insert_before: Callable[[LexborNode, bytes], None] = LexborNode.insert_before["bytes"]  # type: ignore[index]
_insert_after: Callable[[LexborNode, bytes], None] = LexborNode.insert_after["bytes"]  # type: ignore[index]


def extract_text(roots: list[LexborNode], document: Document, max_length: int) -> None:
    """Set the fields of `document` that come from the main content. This changes `roots`.

    `max_length` is a bound on the length of the text.
    """
    nodes_by_tag_id: defaultdict[int, list[LexborNode]] = defaultdict(list)
    formatted_nodes = []
    for root in roots:
        for node in root.traverse():
            if (tag_id := node.tag_id) not in _PLAIN_TAG_IDS:
                nodes_by_tag_id[tag_id].append(node)
                if tag_id in _FORMATTED_TAG_IDS:
                    formatted_nodes.append(node)
    anchors = [
        _find_anchor(node) if node.tag_id in _HEADING_TAG_IDS else "" for node in formatted_nodes
    ]
    for tag_id, nodes in nodes_by_tag_id.items():
        before, after = _SEPARATORS.get(tag_id, _DEFAULT_SEPARATORS)
        for node in nodes if before else ():
            _insert_before(node, before)
        for node in nodes if after else ():
            _insert_after(node, after)
    section_nodes = _extract_formatted_text(formatted_nodes, anchors, document, max_length)
    root_ids = {root.mem_id for root in roots}
    for node in section_nodes:
        first_child = node.first_child
        (first_child if node.mem_id in root_ids and first_child else node).insert_before(
            _SECTION_PLACEHOLDER
        )
    text = _LINE_PLACEHOLDER.join([root.text() for root in roots])
    for space in "\n\t\r\f\xa0¶":  # on a long text, twice as fast as `collapse_whitespace`
        text = text.replace(space, " ")
    lines = map(str.strip, text.split(_LINE_PLACEHOLDER))
    text = _SPACES.sub(" ", "\n".join(filter(None, lines)))
    if text.count(_SECTION_PLACEHOLDER) != len(section_nodes):
        text, document.sections = text.replace(_SECTION_PLACEHOLDER, " "), ""
    document.text = text.replace(_SECTION_PLACEHOLDER, SECTION_MARK)


def read_separated_text(node: LexborNode) -> str:
    """Return the text of `node`, which may hold what `extract_text` put around a root."""
    return node.text(separator=" ").replace(_LINE_PLACEHOLDER, " ")


def _extract_formatted_text(
    nodes: list[LexborNode], anchors: list[str], document: Document, max_length: int
) -> list[LexborNode]:
    """Return the nodes that start a section."""
    headings, sections, emphasis, alt, section_nodes = [], [], [], [], []
    used_anchors, read_budget = set(), max_length * _MAX_READS_PER_CHARACTER
    for node, anchor in zip(nodes, anchors, strict=True):
        tag = node.tag
        if tag == "img":
            alt.append(node.attributes.get("alt") or "")
            continue
        if read_budget <= 0 and node.tag_id in _EMPHASIS_TAG_IDS:
            continue
        text = node.text_lexbor() if read_budget > 0 else read_leading_text(node)
        read_budget -= len(text) + 1
        text = collapse_whitespace(text[:_MAX_HEADING_LENGTH].replace(_LINE_PLACEHOLDER, " "))
        if node.tag_id in _EMPHASIS_TAG_IDS or (tag == "dt" and not anchor):
            emphasis.append(text)
        elif heading := text.rstrip(_PERMALINK_CHARACTERS):
            headings.append(heading)
            if tag == "dt":
                headings.append(anchor)
            elif tag == "h1":
                document.title = document.title or heading
            if not anchor or anchor not in used_anchors:  # browsers use an id's first occurrence
                used_anchors.add(anchor)
                sections.append(f"{anchor}\t{heading}")
                section_nodes.append(node)
    document.sections = "\n".join(sections)
    document.headings = "\n".join(headings)
    document.emphasis = "\n".join(filter(None, emphasis))
    document.alt = "\n".join(filter(None, map(collapse_whitespace, alt)))
    return section_nodes


def _find_anchor(heading: LexborNode) -> str:
    """Return the URL fragment of `heading`: its id, or that of an adjacent element."""
    anchor = heading.id
    first_child = heading.first_child
    if not anchor and first_child is not None and first_child.tag in ("a", "span"):
        anchor = first_child.id or first_child.attributes.get("name")
    node, level_count = heading, 0
    while not anchor and heading.tag != "dt" and level_count < MAX_NESTED_READS:
        level_count += 1
        sibling = node.prev
        while sibling is not None and not sibling.is_element_node and not sibling.text(strip=True):
            sibling = sibling.prev
        if sibling is not None:
            if sibling.tag in ("a", "span") and not read_leading_text(sibling):
                anchor = sibling.id or sibling.attributes.get("name")
            break
        if node.parent is None or node.parent.tag in ("body", "main"):
            break
        node = node.parent
        anchor = node.id
    return collapse_whitespace(anchor) if anchor else ""
