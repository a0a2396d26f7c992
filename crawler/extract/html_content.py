"""Turns a parsed page into its main content, as HTML and as text, and its boilerplate."""

import html

import zstandard
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.extract import html_inline
from crawler.extract.html_elements import Elements, collect_elements
from crawler.extract.html_features import Features
from crawler.extract.html_layout import Layout, read_peripheral_text, split_layout
from crawler.extract.html_text import extract_text, read_separated_text
from crawler.extract.html_tree import (
    collapse_whitespace,
    filter_outermost,
    get_tag_ids,
    remove_nodes,
)
from crawler.extract.page import ExtractionOptions, Page
from crawler.extract.signatures import compute_hash

_HIDDEN_TAG_IDS = get_tag_ids("title iframe")
_compress = zstandard.ZstdCompressor(level=1).compress


def extract_content(
    tree: LexborHTMLParser,
    elements: Elements,
    markup: bytes,
    features: Features,
    page: Page,
    options: ExtractionOptions,
    base_url: str,
) -> None:
    """Set the content fields of `page`. This removes nodes from `tree`."""
    if (body := tree.body) is None:
        return
    hidden = [n for n in (*elements.metadata_nodes, *elements.links) if n.tag_id in _HIDDEN_TAG_IDS]
    for node in (*elements.scripts, *elements.hidden, *hidden):
        node.decompose(recursive=False)
    if options.drop_selector:
        remove_nodes(body.css(options.drop_selector))
        elements = collect_elements(tree)  # excludes the removed nodes
    html_inline.remove_controls(body, elements.listings, features)
    selected = body.css(options.content_selector) if options.content_selector else []
    layout = (
        Layout(filter_outermost(selected), [], set()) if selected else split_layout(body, elements)
    )
    page.main_content = _serialize(layout.roots, base_url)
    for root in layout.roots:
        html_inline.remove_unread_text(root, bool(elements.annotated_nodes), features)
        html_inline.separate_inline_blocks(root, markup, features)
        if features.nosnippet:
            nodes = [node for node in root.css("[data-nosnippet]") if node.mem_id != root.mem_id]
            layout.peripheral_nodes.extend(remove_nodes(nodes))
    extract_text(layout.roots, page.document, len(markup))
    remove_nodes(layout.roots if layout.peripheral_nodes else [])
    texts = [read_separated_text(node) for node in layout.peripheral_nodes]
    page.document.boilerplate = collapse_whitespace(" ".join(texts))
    nodes = [n for n, text in zip(layout.peripheral_nodes, texts, strict=True) if text.strip()]
    peripheral_text = read_peripheral_text(nodes, layout.wrapper_ids)
    page.peripheral_hash = compute_hash(peripheral_text.encode(errors="replace"))


def _serialize(roots: list[LexborNode], base_url: str) -> bytes:
    parts = [f'<base href="{html.escape(base_url)}">', *[root.html or "" for root in roots]]
    # Encoded first, as the concatenation of strings would take up to 4 bytes for each character.
    return _compress(b"".join([part.encode(errors="replace") for part in parts]))
