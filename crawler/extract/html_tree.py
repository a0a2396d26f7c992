"""Operations on parsed HTML that take linear time, however deeply it is nested."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_NESTED_READS = 32
"""Reading the whole text of each of n nested elements takes quadratic time, so this bounds n."""


def get_tag_ids(tags: str) -> frozenset[int]:
    document = LexborHTMLParser("")
    return frozenset(document.create_node(tag).tag_id for tag in tags.split())


INLINE_TAG_IDS = get_tag_ids(
    "a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr q rb ruby s samp "
    "small span strike strong sub time tt u var wbr"
)
"""Any other element ends a word."""


def collapse_whitespace(text: str) -> str:
    if text.isprintable() and "  " not in text:  # the only printable whitespace is U+0020
        return text.strip()
    return " ".join(text.split())


def has_text(root: LexborNode) -> bool:
    return any(node.is_text_node for node in root.traverse(include_text=True, skip_empty=True))


def read_leading_text(node: LexborNode) -> str:
    """Return the text in the first few descendants of `node`."""
    child = node.first_child
    if child is not None and child.next is None and (text := child.text_content):
        return text
    descendants = islice(node.traverse(include_text=True), MAX_NESTED_READS)
    return "".join([descendant.text_content or "" for descendant in descendants])


def measure_texts(root: LexborNode, nodes: list[LexborNode], root_length: int) -> list[int]:
    """Return the text length of each of `nodes`, which are under `root`."""
    lengths, total_length = [], 0
    for node in nodes:
        lengths.append(len(node.text_lexbor()))
        total_length += lengths[-1] + 1
        if total_length > root_length * MAX_NESTED_READS:
            lengths_by_id = _compute_text_lengths(root)
            return [lengths_by_id[node.mem_id] for node in nodes]
    return lengths


def _compute_text_lengths(root: LexborNode) -> Counter[int]:
    lengths: Counter[int] = Counter()
    for node in reversed(list(root.traverse(include_text=True))):
        if node.is_text_node:
            lengths[node.mem_id] = len(node.text_content or "")
        if parent := node.parent:
            lengths[parent.mem_id] += lengths[node.mem_id]
    return lengths


def collect_ancestor_ids(nodes: Iterable[LexborNode]) -> set[int]:
    """Return the `mem_id` of each of `nodes` and of their ancestors."""
    ancestor_ids = set()
    for node in nodes:
        ancestor: LexborNode | None = node
        while ancestor is not None and (key := ancestor.mem_id) not in ancestor_ids:
            ancestor_ids.add(key)
            ancestor = ancestor.parent
    return ancestor_ids


def _filter_by_ancestor(
    nodes: Iterable[LexborNode], is_kept_under: dict[int, bool], default: bool
) -> list[LexborNode]:
    """Filter `nodes` by their nearest ancestor whose `mem_id` is in `is_kept_under`.

    `default` applies to a node with no such ancestor. This adds each visited ancestor to the dict.
    """
    kept_nodes = []
    for node in nodes:
        visited_ids, ancestor, is_kept = [], node.parent, default
        while ancestor is not None:
            if (key := ancestor.mem_id) in is_kept_under:
                is_kept = is_kept_under[key]
                break
            visited_ids.append(key)
            ancestor = ancestor.parent
        for key in visited_ids:
            is_kept_under[key] = is_kept
        if is_kept:
            kept_nodes.append(node)
    return kept_nodes


def filter_descendants(root: LexborNode, nodes: list[LexborNode]) -> list[LexborNode]:
    """Return those of `nodes` that are under `root`."""
    return _filter_by_ancestor(nodes, {root.mem_id: True}, False)


def filter_outermost(nodes: list[LexborNode], root: LexborNode | None = None) -> list[LexborNode]:
    """Return the distinct `nodes` that are in no other, and under `root` if that is given."""
    if len(nodes) < 2 and root is None:
        return nodes
    distinct = {node.mem_id: node for node in nodes}
    is_kept_under = dict.fromkeys(distinct, False)
    if root is not None:
        is_kept_under[root.mem_id] = True
    return _filter_by_ancestor(distinct.values(), is_kept_under, root is None)


def remove_nodes(nodes: list[LexborNode]) -> list[LexborNode]:
    """Detach the outermost of `nodes` from the tree, and return them."""
    outermost = [node for node in filter_outermost(nodes) if node.tag != "body"]
    for node in outermost:
        node.decompose(recursive=False)
    return outermost
