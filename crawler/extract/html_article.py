"""Finds what surrounds an article inside a page's main content: teasers, forms and bylines.

It applies only to running prose. In a reference or a listing, such blocks are the content.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawler.extract.html_elements import Elements
from crawler.extract.html_tree import (
    collect_ancestor_ids,
    filter_descendants,
    filter_outermost,
    get_tag_ids,
    measure_texts,
)

_MIN_PARAGRAPH_LENGTH, _MIN_PROSE_LENGTH = 100, 500
_MIN_CORE_SHARE = 0.7
_MAX_NAMED_SHARE = 0.3
_MIN_LINK_DENSITY_BEFORE, _MIN_LINK_DENSITY_AFTER = 0.6, 0.15
_MAX_LEVELS, _MAX_CONTAINERS = 40, 3000
_BLOCK_TAGS = frozenset({"div", "section", "article", "form", "ul", "header", "figure"})
_STRUCTURED_CONTENT = "h1, dl, th, h2[id], h3[id], section[id] > h2, h2 > [id], h2 > a[name]"
_NAME = re.compile(
    r"(?<![a-z])(?:related|share|sharing|social|newsletter|subscribe|promo|cta|advert\w*|ads?"
    r"|paywall|teasers?|tags|byline|(?:article|post|entry|publish\w*)[-_]+date|author|meta(?:data)?|credits?|sidebar|widget|breadcrumbs?"
    r"|respond|comment.?form|pagination|pager|print-none|no-?print)(?![a-z])",
    re.IGNORECASE,
)
# A blog gives each post a class for each of its categories and tags.
_TAXONOMY_CLASS = re.compile(r"(?<!\S)(?:category|tag|author)-(?!box|bio|info|name)\S+")
_SIDE_COLUMN_NAME = re.compile(r"(?<!copy)right|sidebar|aside", re.IGNORECASE)
_MIN_SIDE_LINKS = 3
_BREAK_TAG_IDS, _FORM_TAG_IDS = get_tag_ids("br"), get_tag_ids("form")


def find_article_surroundings(root: LexborNode, elements: Elements) -> list[LexborNode]:
    if not 1 < len(elements.paragraphs) < _MAX_CONTAINERS:
        return []
    containers = elements.containers if len(elements.containers) < _MAX_CONTAINERS else []
    # In a manual, prose and reference alternate, so only a name marks a block as unrelated.
    is_manual = bool(elements.listings)
    named = _find_named_blocks(root, containers) if is_manual else []
    if is_manual and not named:
        return []
    if not (path := _find_core_path(root, elements.paragraphs)):
        return []
    nodes = []
    if not is_manual:
        nodes += [sibling for node in path[:-1] for sibling in _iter_unrelated_siblings(node)]
        named = _find_named_blocks(root, containers)
    if named:
        nodes += _filter_minor_blocks(root, named)
    if not nodes:
        return []
    protected_ids = collect_ancestor_ids([path[0], *elements.titles[:2], *elements.listings])
    return [node for node in nodes if node.mem_id not in protected_ids]


def _find_core_path(root: LexborNode, paragraphs: list[LexborNode]) -> list[LexborNode]:
    """Return the innermost element with most of the prose, and its ancestors up to `root`."""
    parents: dict[int, LexborNode] = {}
    lengths: defaultdict[int, int] = defaultdict(int)
    for paragraph in filter_outermost(paragraphs, root):
        # Older pages separate their paragraphs by <br>.
        following = paragraph.next if paragraph.tag_id in _BREAK_TAG_IDS else None
        text = (following and following.text_content) or paragraph.text_lexbor()
        length = len(text.strip())
        if length >= _MIN_PARAGRAPH_LENGTH and (parent := paragraph.parent):
            parents[key := parent.mem_id] = parent
            lengths[key] += length
    if (prose_length := sum(lengths.values())) < _MIN_PROSE_LENGTH:
        return []
    totals: defaultdict[int, int] = defaultdict(int)
    for key, length in lengths.items():
        for node in _list_path(parents[key], root):
            totals[node.mem_id] += length
    path = _list_path(parents[max(lengths, key=lengths.__getitem__)], root)
    return [node for node in path if totals[node.mem_id] >= prose_length * _MIN_CORE_SHARE]


def _list_path(node: LexborNode, root: LexborNode) -> list[LexborNode]:
    path, root_id = [node], root.mem_id
    while node.mem_id != root_id and len(path) < _MAX_LEVELS and (parent := node.parent):
        path.append(node := parent)
    return path


def _iter_unrelated_siblings(node: LexborNode) -> Iterator[LexborNode]:
    """The blocks beside the article that mostly lead elsewhere."""
    if node.parent is None:
        return
    classes, min_density = _get_classes(node), _MIN_LINK_DENSITY_BEFORE
    for sibling in node.parent.iter():
        if sibling.mem_id == node.mem_id:
            min_density = _MIN_LINK_DENSITY_AFTER
        elif (
            sibling.tag in _BLOCK_TAGS
            and (sibling.tag != node.tag or _get_classes(sibling)[:1] != classes[:1])
            and (
                _is_side_column(sibling)
                or (
                    _has_link_density(sibling, min_density)
                    and not sibling.css_first(_STRUCTURED_CONTENT)
                )
            )
        ):
            yield sibling


def _is_side_column(node: LexborNode) -> bool:
    name = f"{node.id or ''} {node.attributes.get('class') or ''}"
    return bool(_SIDE_COLUMN_NAME.search(name)) and len(node.css("a[href]")) >= _MIN_SIDE_LINKS


def _get_classes(node: LexborNode) -> list[str]:
    return (node.attributes.get("class") or "").split()


def _has_link_density(node: LexborNode, min_density: float) -> bool:
    links = node.css("a[href], button, label")
    link_length = sum(len("".join(link.text_lexbor().split())) for link in links)
    is_dense = link_length > len("".join(node.text_lexbor().split())) * min_density
    return is_dense and (len(links) > 1 or min_density == _MIN_LINK_DENSITY_AFTER)


def _find_named_blocks(root: LexborNode, containers: list[LexborNode]) -> list[LexborNode]:
    named = []
    for node in containers:
        attributes = node.attributes
        if (
            node.tag_id in _FORM_TAG_IDS
            or ("class" in attributes and _has_surrounding_name(attributes["class"]))
            or ("id" in attributes and _is_layout_id(attributes["id"] or ""))
        ):
            named.append(node)
    return filter_descendants(root, named)


@lru_cache(maxsize=4096)
def _has_surrounding_name(classes: str | None) -> bool:
    return bool(_NAME.search(_TAXONOMY_CLASS.sub("", classes or "")))


def _is_layout_id(element_id: str) -> bool:
    element_id = element_id.lower()
    return element_id.startswith("sidebar") or element_id.endswith("footer")


def _filter_minor_blocks(root: LexborNode, named: list[LexborNode]) -> list[LexborNode]:
    root_length = len(root.text_lexbor())
    lengths = measure_texts(root, named, root_length)
    # Many blocks of one kind, such as a forum's posts, are the content together.
    kinds = [tuple(_get_classes(node)[:1]) for node in named]
    totals: defaultdict[tuple[str, ...], int] = defaultdict(int)
    for kind, length in zip(kinds, lengths, strict=True):
        totals[kind] += length
    max_length = root_length * _MAX_NAMED_SHARE
    return [node for node, kind in zip(named, kinds, strict=True) if totals[kind] <= max_length]
