"""Collects the elements to extract in one traversal, which costs a third as much as a parse."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extract.html_tree import get_tag_ids

_TAGS = {
    "metadata_nodes": "meta title base link input embed object",
    "links": "a area frame iframe",
    "scripts": "script",
    "hidden": "style template noembed noframes",
    "landmarks": "main nav footer aside header noscript select",
    "containers": "div ul section table article form",
    "titles": "h1",
    "paragraphs": "p br",
    "listings": "pre",
    "annotated_nodes": "ruby math",
}


class Elements(NamedTuple):
    """Each list is in document order."""

    metadata_nodes: list[LexborNode]
    links: list[LexborNode]
    scripts: list[LexborNode]
    hidden: list[LexborNode]
    landmarks: list[LexborNode]
    containers: list[LexborNode]
    titles: list[LexborNode]
    paragraphs: list[LexborNode]
    listings: list[LexborNode]
    annotated_nodes: list[LexborNode]
    ids: list[str]


_FIELD_INDEX_BY_TAG_ID = {
    tag_id: field_index
    for field_index, name in enumerate(Elements._fields)
    for tag_id in get_tag_ids(_TAGS.get(name, ""))
}


def collect_elements(tree: LexborHTMLParser) -> Elements:
    groups: list[list[LexborNode]] = [[] for _ in _TAGS]
    ids = []
    for node in tree.root.traverse() if tree.root else ():
        if element_id := node.id:
            ids.append(element_id)
        if (tag_id := node.tag_id) in _FIELD_INDEX_BY_TAG_ID:
            groups[_FIELD_INDEX_BY_TAG_ID[tag_id]].append(node)
    return Elements._make([*groups, ids])
