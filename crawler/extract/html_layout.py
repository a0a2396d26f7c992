"""Separates a page's main content from its navigation and other boilerplate."""

import re
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.extract.html_article import find_article_surroundings
from crawler.extract.html_elements import Elements
from crawler.extract.html_tree import (
    collapse_whitespace,
    collect_ancestor_ids,
    filter_outermost,
    get_tag_ids,
    has_text,
    measure_texts,
    remove_nodes,
)

# For pages that predate <main> and <nav>.
_BOILERPLATE_ROLES = ("navigation", "banner", "contentinfo", "search", "complementary")
_BOILERPLATE_NAME = re.compile(
    r"(?:^|[\s_-])(?:(?:top|sub|main|side|site)?(?:nav|menu)(?:bar|igation|header|footer)?|sidebar"
    r"|footer|breadcrumbs?|cookies?|share|sharing|social|related|newsletter)(?:$|[\s_-])",
    re.IGNORECASE,
)
_NAVIGATION_TAGS = frozenset({"nav", "select", "noscript"})
_NAVIGATION_ROLES = ("navigation", "search", "menu", "menubar")
_NAVIGATION_NAME = re.compile(
    r"(?:^|[\s_-])(?:(?:top|sub|main|side|site)?(?:nav|menu)(?:bar|igation|header|footer)?"
    r"|breadcrumbs?)(?:$|[\s_-])",
    re.IGNORECASE,
)
_SECTION_TAG_IDS = get_tag_ids("section article")
_MAX_BOILERPLATE_RATIO = 0.4


class Layout(NamedTuple):
    roots: list[LexborNode]
    peripheral_nodes: list[LexborNode]
    """Detached from the tree, except for a <body> that holds the `roots`."""
    wrapper_ids: set[int]
    """The ancestors of the main content, whose names may be like `has-nav`."""


def split_layout(body: LexborNode, elements: Elements) -> Layout:
    main_nodes = [node for node in elements.landmarks if node.tag == "main"]
    boilerplate_nodes = [node for node in elements.landmarks if _is_boilerplate(node)]
    if not main_nodes:
        main_nodes, name_matches = _classify_containers(body, elements.containers)
        boilerplate_nodes += name_matches
    if "respond" in elements.ids:  # the comment form of WordPress, and of themes after it
        boilerplate_nodes += body.css("#respond:has(form)")
    roots = [node for node in filter_outermost(main_nodes) if has_text(node)]
    # An ancestor of the content or of its <h1> is not boilerplate, whatever its name.
    wrapper_ids = collect_ancestor_ids(roots or elements.titles)
    peripheral_nodes = remove_nodes([n for n in boilerplate_nodes if n.mem_id not in wrapper_ids])
    if len(roots) <= 1:
        peripheral_nodes += remove_nodes(find_article_surroundings((*roots, body)[0], elements))
    return Layout(roots or [body], peripheral_nodes + [body] * bool(roots), wrapper_ids)


def read_peripheral_text(roots: list[LexborNode], wrapper_ids: set[int]) -> str:
    """Return the visible text of `roots`, without links and other navigation."""
    texts, pending = [], roots[::-1]
    while pending:
        node = pending.pop()
        if node.is_text_node:
            texts.append(node.text_content or "")
        elif (child := node.last_child) is not None and node.tag not in _NAVIGATION_TAGS:
            attributes = node.attributes
            if attributes and _is_excluded(attributes) and node.mem_id not in wrapper_ids:
                continue
            while child is not None:
                pending.append(child)
                child = child.prev
    return collapse_whitespace(" ".join(texts))


def _is_excluded(attributes: dict[str, str | None]) -> bool:
    if "href" in attributes or "hidden" in attributes:
        return True
    if attributes.get("role") in _NAVIGATION_ROLES:
        return True
    return _has_navigation_name(attributes.get("class"), attributes.get("id"))


@lru_cache(maxsize=4096)
def _has_navigation_name(classes: str | None, element_id: str | None) -> bool:
    return bool(_NAVIGATION_NAME.search(f"{classes or ''} {element_id or ''}"))


def _is_boilerplate(landmark: LexborNode) -> bool:
    if landmark.tag == "header":  # an article's own header is content
        return landmark.parent is not None and landmark.parent.tag == "body"
    return landmark.tag != "main"


def _classify_containers(
    body: LexborNode, containers: list[LexborNode]
) -> tuple[list[LexborNode], list[LexborNode]]:
    """Return the equivalents of <main>, and those of <nav> or <footer>."""
    main_nodes, boilerplate_nodes, name_matches = [], [], []
    for node in containers:
        if not (attributes := node.attributes):
            continue
        if (role := attributes.get("role")) == "main":
            main_nodes.append(node)
        elif role in _BOILERPLATE_ROLES:
            boilerplate_nodes.append(node)
        elif _has_boilerplate_name(node.tag_id, attributes.get("class"), attributes.get("id")):
            name_matches.append(node)
    if name_matches and not main_nodes:
        # A name such as `has-sidebar` may be on the content's own wrapper.
        boilerplate_nodes += _filter_short_nodes(body, name_matches)
    return main_nodes, boilerplate_nodes


def _filter_short_nodes(body: LexborNode, nodes: list[LexborNode]) -> list[LexborNode]:
    """Return the `nodes` that hold at most _MAX_BOILERPLATE_RATIO of the text of `body`."""
    body_length = len(body.text_lexbor())
    max_length = body_length * _MAX_BOILERPLATE_RATIO
    lengths = measure_texts(body, nodes, body_length)
    return [node for node, length in zip(nodes, lengths, strict=True) if length <= max_length]


@lru_cache(maxsize=4096)
def _has_boilerplate_name(tag_id: int, classes: str | None, element_id: str | None) -> bool:
    # Ignore a section's id: it derives from the heading, such as "Setting cookies".
    is_section = tag_id in _SECTION_TAG_IDS or "sect" in (classes or "")
    return bool(
        _BOILERPLATE_NAME.search(f"{classes or ''} {'' if is_section else element_id or ''}")
    )
