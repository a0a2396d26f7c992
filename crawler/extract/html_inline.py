"""Corrects the text where it differs from what a person reads.

Each search of the tree runs only if the markup has a string that it needs: see `Features`.
"""

import re
from itertools import pairwise

from selectolax.lexbor import LexborNode

from crawler.extract.html_features import Features
from crawler.extract.html_tree import filter_outermost, read_leading_text, remove_nodes

_WIKI_CONTROL_SELECTOR = ".mw-editsection, .mw-jump-link"
_LINENO_SELECTOR = ".lineno, .linenos, .linenodiv"
_GUTTER_SELECTOR = "span:is(.ln, .lnt, .line-number), td:is(.gutter, .rouge-gutter)"
_UNSELECTABLE_SELECTOR = 'pre span[style*="user-select"]'
_LEADING_NUMBER = re.compile(r"\s*\d")
_BADGE_SELECTOR = ".badge, .tag, .label, .chip, .pill"
_ADJACENT_SPANS = re.compile(
    rb"</span>(?<=[\w\x80-\xff]</span>)<span[^>]*+>(?:<[^>]*+>)*+[\w\xc3-\xe1\xe3-\xed]"
)
_MAX_NAME_PART_LENGTH = 3
"""Parts this short, as in a logo's Git and Hub, are one name."""
_TEXT_RUN_CLASS = re.compile(r"TextRun|(?<!\S)(?:[csT]\d+|Mso\w+)(?!\S)")
_ICON_SELECTOR = '[aria-hidden=true], [class*="material-icons"], [class*="material-symbols"]'
_ICON_NAME = re.compile(r"\s*(?:[a-z0-9_]{0,40}|\W{0,3})\s*")


def remove_controls(root: LexborNode, listings: list[LexborNode], features: Features) -> None:
    """Remove line numbers, and a wiki's edit and skip links."""
    if features.wiki_controls:
        remove_nodes(root.css(_WIKI_CONTROL_SELECTOR))
    nodes = []
    if features.leading_lineno_class or (listings and features.lineno_class):
        nodes += root.css(_LINENO_SELECTOR)
    if features.gutters and (listings or features.leading_lineno_class):
        nodes += root.css(_GUTTER_SELECTOR)
    if features.user_select and listings:
        nodes += root.css(_UNSELECTABLE_SELECTOR)
    for node in nodes:
        if not read_leading_text(node).strip("0123456789 \t\n\xa0:"):
            node.decompose(recursive=False)
    for listing in filter_outermost(listings):
        if _LEADING_NUMBER.match(read_leading_text(listing)):
            _remove_line_numbers(listing)


def _remove_line_numbers(listing: LexborNode) -> None:
    """For any markup: elements of one class, one on each line, that count up."""
    leaves = [
        (node.parent, int(text))
        for node in listing.traverse(include_text=True)
        if (text := (node.text_content or "").strip(" \xa0\n:.|")).isdecimal() and len(text) < 8
        if node.parent and node.prev is None and node.next is None and node.parent.tag != "code"
    ]
    if not leaves or leaves[0][0].mem_id == listing.mem_id:
        return
    kind = leaves[0][0].attributes.get("class")
    numbers = [(node, n) for node, n in leaves if node.attributes.get("class") == kind]
    text = listing.text_lexbor().strip()
    is_counting = all(second == first + 1 for (_, first), (_, second) in pairwise(numbers))
    # Numbers that the code has itself, such as status codes, are followed by a space.
    is_joined = bool(re.search(r"(?m)^ *\d+[^\W\d]{2}", text))
    is_numbering = is_joined or (
        len(numbers) > 1 and numbers[0][1] == 1 and re.search(r"[^\d\s]", text)
    )
    if is_counting and is_numbering and len(numbers) == text.count("\n") + 1:
        remove_nodes([node for node, _ in numbers])


def remove_unread_text(root: LexborNode, has_annotations: bool, features: Features) -> None:
    """Remove icon names, ruby readings, and the second form of a formula."""
    nodes = []
    if has_annotations:
        nodes += root.css("rt, rp, annotation, annotation-xml, .katex-mathml + .katex-html")
    if features.icons:
        # A longer text, such as an inactive tab's, is content.
        icons = root.css(_ICON_SELECTOR)
        nodes += filter(_is_icon, icons)
    remove_nodes(nodes)


def _is_icon(node: LexborNode) -> bool:
    # A text that is animated word by word is hidden too, and its parent's label repeats it.
    label = (node.parent and node.parent.attributes.get("aria-label")) or ""
    text = read_leading_text(node)
    return node.tag != "div" and bool(_ICON_NAME.fullmatch(text)) and not (text and text in label)


def separate_inline_blocks(root: LexborNode, markup: bytes, features: Features) -> None:
    """Add the spaces that a style sheet gives badges, and rows of links or spans."""
    if features.badges:
        for node in root.css(_BADGE_SELECTOR):
            if node.parent and node.parent.tag not in ("pre", "code"):
                node.insert_before(" ")
                node.insert_after(" ")
    if features.adjacent_links:
        for node in root.css("a + a"):
            if (previous := node.prev) and previous.is_element_node:
                node.insert_before(" ")
    if _ADJACENT_SPANS.search(markup):
        for node in root.css("span[class] + span[class]"):
            if (previous := node.prev) and previous.is_element_node and _is_apart(previous, node):
                node.insert_before(" ")


def _is_apart(left: LexborNode, right: LexborNode) -> bool:
    """Whether adjacent spans are two words, unlike a drop capital or a change of font."""
    left_text = read_leading_text(left)
    if len(left_text) < 2 or not left_text[-1].isalnum():
        return False
    right_text = read_leading_text(right)
    if len(right_text) < 2 or not right_text[0].isalnum():
        return False
    if right.parent is None or right.parent.tag in ("pre", "code"):
        return False
    if left_text[-1].islower() and right_text[0].isupper():
        return len(left_text) > _MAX_NAME_PART_LENGTH or len(right_text) > _MAX_NAME_PART_LENGTH
    left_classes, right_classes = (node.attributes["class"] or "" for node in (left, right))
    # A word processor exports runs of text as spans too, and splits them anywhere.
    is_text_run = _TEXT_RUN_CLASS.search(left_classes) or " " in (left_text[:1], right_text[-1:])
    return not is_text_run and not set(left_classes.split()).isdisjoint(right_classes.split())
