"""Moves the content that React streams to where its scripts would put it.

React sends a placeholder, `<template id="B:0">` and a fallback, and later the content in
`<div hidden id="S:0">`. An application may put a prefix before each id.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SEGMENT_ID_IN_MARKUP = re.compile(rb"""S:[0-9a-f]++["'>]""")
_ID = re.compile(r"(.*)([BPS]):([0-9a-f]+)")
_SELECTOR = 'main, [role=main], template[id], [hidden][id*="S:"], table[hidden] [id*="S:"]'
_MAX_FALLBACK_LENGTH = 50


def insert_streamed_content(tree: LexborHTMLParser, markup: bytes) -> None:
    if not _SEGMENT_ID_IN_MARKUP.search(markup):
        return
    # Content only moves to a node that precedes it, so no node can become its own descendant.
    placeholders: dict[tuple[str, str], LexborNode] = {}
    main, has_main_content, has_balanced_markers = None, False, True
    for node in {node.mem_id: node for node in tree.css(_SELECTOR)}.values():
        if not (match := _ID.fullmatch(node.id or "")):
            if main is None and node.tag != "template":
                main = node
        elif match[2] != "S":
            placeholders[match[1], match[3]] = node
        elif placeholder := placeholders.pop((match[1], match[3]), None):
            if has_balanced_markers and placeholder.id == f"{match[1]}B:{match[3]}":
                has_balanced_markers = _remove_fallback(placeholder)
            for child in list(node.iter(include_text=True)):
                placeholder.insert_before(child, move=True)
        elif main is not None:
            if not has_main_content and len(main.text(strip=True)) <= _MAX_FALLBACK_LENGTH:
                # Without markers, the fallback is a guess, so it stays as boilerplate.
                for child in list(main.iter(include_text=True)):
                    main.insert_before(child, move=True)
            has_main_content = True
            main.insert_child(node, move=True)


def _remove_fallback(placeholder: LexborNode) -> bool:
    """Remove the nodes from `placeholder` to its `<!--/$-->`. Return False if that is missing."""
    marker = placeholder.prev
    while marker is not None and marker.is_text_node:
        marker = marker.prev
    if marker is None or not marker.is_comment_node or marker.comment_content != "$?":
        return True
    fallback_nodes: list[LexborNode] = []
    node, depth = placeholder.next, 1
    while node is not None:
        if node.is_comment_node:
            comment = node.comment_content or ""
            depth += comment.startswith("$") - (comment == "/$")
            if not depth:
                for fallback_node in fallback_nodes:
                    fallback_node.decompose(recursive=False)
                return True
        fallback_nodes.append(node)
        node = node.next
    return False
