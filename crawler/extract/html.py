"""Extraction of HTML and XHTML."""

import re
from codecs import BOM_UTF8

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_encoding

from crawler.extract import directives
from crawler.extract.dates import find_html_date
from crawler.extract.html_content import extract_content
from crawler.extract.html_elements import collect_elements
from crawler.extract.html_embedded import insert_embedded_content
from crawler.extract.html_features import detect_features
from crawler.extract.html_links import extract_links
from crawler.extract.html_nesting import check_nesting
from crawler.extract.html_streaming import insert_streamed_content
from crawler.extract.html_tree import collapse_whitespace
from crawler.extract.page import LOGIN_TITLE, Page, RawContent
from crawler.extract.relations import Relations
from index_store import urls
from index_store.catalog.anchor_data import AnchorData
from index_store.document import Document

_NON_VOID_TAG = re.compile(rb"<(script|style|title|textarea|iframe|a)\b[^<>]*+")
_APP_ROOTS = "#root, #app, #__next, #__nuxt, #___gatsby, app-root, [ng-app], [data-reactroot]"
# Matches whole words only, not components of a dotted name.
_PLACEHOLDER = re.compile(r"(?<![\w.])(?:loading|javascript)(?!\.?\w)", re.IGNORECASE)
_SHORT_TEXT_LENGTH = 200


def extract(source: RawContent) -> Page:
    encoding = html_encoding(source.content_type, source.body, url=source.url)
    # The parser reads UTF-8, and replaces an invalid sequence when a node is read.
    markup = source.body.removeprefix(BOM_UTF8) if encoding == "utf-8" else source.text().encode()
    if "xhtml" in source.content_type or markup.startswith(b"<?xml"):
        markup = _expand_self_closing_tags(markup)
    return parse_html(markup, source, source.original_encoding or encoding)


def _expand_self_closing_tags(markup: bytes) -> bytes:
    """The HTML parser ignores "/>", and would parse the rest as the element's text."""
    *parts, rest = markup.split(b"/>")
    expanded = bytearray()
    for part in parts:
        tag = _NON_VOID_TAG.fullmatch(part, part.rfind(b"<"))
        expanded += part + (b"></%b>" % tag[1] if tag else b"/>")
    return bytes(expanded + rest)


def parse_html(
    markup: bytes, source: RawContent, encoding: str = "utf-8", *, has_all_anchors: bool = True
) -> Page:
    """`markup` is in UTF-8. `encoding` is the page's own, which the queries of its links use."""
    markup = markup.replace(b"\0", b" ")
    check_nesting(markup)
    features = detect_features(markup)
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    insert_streamed_content(tree, markup)
    if features.embedded_content:
        insert_embedded_content(tree)
    page = Page(Document())
    relations = Relations(source)
    elements = collect_elements(tree)
    base, has_title, has_password = None, False, False
    robots_directives, fallback_refreshes = [], []
    meta_contents: dict[str, str] = {}
    document = page.document
    for node in elements.metadata_nodes:
        tag, attributes = node.tag, node.attributes
        if tag == "meta":
            name = attributes.get("name") or attributes.get("property")
            name = (name or attributes.get("http-equiv") or "").strip().lower()
            content = attributes.get("content") or ""
            meta_contents.setdefault(name or (attributes.get("itemprop") or "").lower(), content)
            if name == "description" or (name == "og:description" and not document.description):
                document.description = collapse_whitespace(content)
            elif name == "keywords":
                document.keywords = collapse_whitespace(content)
            elif name in ("robots", directives.AGENT):
                robots_directives.append(content)
            elif name == "content-language":
                document.language = content
            elif name == "refresh":
                if node.parent and node.parent.tag == "noscript":
                    fallback_refreshes.append(content)
                else:
                    relations.add_refresh(content)
        elif tag == "link":
            relations.add_link(attributes)
        elif tag in ("embed", "object"):
            reference = attributes.get("src" if tag == "embed" else "data")
            relations.add_embedded(reference, attributes.get("type"))
        elif tag == "input":
            has_password |= (attributes.get("type") or "").lower() == "password"
        elif tag == "base":
            base = base or urls.resolve_url(attributes.get("href") or "http://", source.url)
        elif not has_title and node.parent and node.parent.tag in ("head", "body", "div"):
            document.title, has_title = collapse_whitespace(node.text()), True
    base = base or source.url
    page.declared_date = find_html_date(tree, features, elements.scripts, meta_contents)
    root = tree.root.attributes if tree.root else {}
    body_language = tree.body.attributes.get("lang") if tree.body else None
    document.language = (
        root.get("lang") or root.get("xml:lang") or body_language or document.language
    )
    names, fragment_references = extract_links(
        elements.links, relations.references, page, source, base, encoding
    )
    extract_content(tree, elements, markup, features, page, source.options, base)
    directives.apply_robots_directives(page, source, robots_directives)

    has_short_text = len(document.text) < _SHORT_TEXT_LENGTH
    for content in fallback_refreshes if has_short_text else ():
        relations.add_refresh(content)
    relations.set_targets(page, base, encoding)
    page.is_login_page = has_password and (
        has_short_text or bool(LOGIN_TITLE.search(document.title))
    )
    if elements.scripts and has_short_text:
        page.is_app_shell = _needs_rendering(tree, page, bool(elements.links and page.links))
    anchors = elements.ids + names if has_all_anchors and not page.is_app_shell else None
    page.anchor_data = AnchorData(anchors, base, fragment_references).pack()
    return page


def _needs_rendering(tree: LexborHTMLParser, page: Page, has_links: bool) -> bool:
    text = page.document.text
    return not page.redirect and (
        not text.strip()
        or not has_links
        or bool(_PLACEHOLDER.search(text))
        or any(not node.text(strip=True) for node in tree.css(_APP_ROOTS))
    )
