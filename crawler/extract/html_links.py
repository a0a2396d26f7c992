"""The links of an HTML page."""

import re
from functools import lru_cache
from itertools import islice
lazy from mimetypes import guess_file_type

from selectolax.lexbor import LexborNode

from crawler.extract.html_tree import INLINE_TAG_IDS, MAX_NESTED_READS, collapse_whitespace
from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.limits import MAX_LINKS
from index_store import urls
from index_store.catalog.outcomes import Outcome

_MAX_ANCHOR_TEXTS = 3
_MAX_ANCHOR_TEXT_LENGTH = 200
_ONLY_CHILD_LEVELS = range(3)
_MEDIA_TYPE = re.compile(r"\s*(?:image|video|audio|model)/|.*flash", re.IGNORECASE)

type References = dict[str, list[LexborNode]]


@lru_cache(maxsize=20_000)
def _normalize_cached(reference: str, base: str, routes: bool) -> str | None:
    """Cached, because the pages of a directory share most of their links."""
    return urls.normalize_url(reference, base, routes=routes)


def is_media_file(reference: str, declared_type: str | None = None) -> bool:
    """For an embedded resource. A link to /File:Map.png may well lead to a page."""
    path = re.split("[?#]", reference, maxsplit=1)[0].strip()
    return bool(_MEDIA_TYPE.match(declared_type or guess_file_type(path)[0] or ""))


def extract_links(
    nodes: list[LexborNode],
    other_references: list[str],
    page: Page,
    source: RawContent,
    base: str,
    encoding: str = "utf-8",
) -> tuple[list[str], list[str]]:
    """Set the link fields of `page`. `other_references` are links without an anchor text.

    Return the names of the <a> elements, and the distinct references that have a fragment.
    """
    url, routes = source.url, source.options.render is not None
    followed: References = {}
    unfollowed: References = {}
    names: list[str] = []
    fragment_references: dict[str, None] = {}
    for node in nodes:
        attributes = node.attributes
        if "name" in attributes and node.tag == "a":
            names.append(attributes["name"] or "")
        if not (reference := attributes.get("href")):
            reference = attributes.get("src")
            if reference is None or is_media_file(reference):
                continue
        if not reference.isascii():
            reference = urls.encode_query(reference, encoding)
        if "#" in reference and not (routes and any(m in reference for m in urls.ROUTE_MARKS)):
            fragment_references[reference] = None
            reference = reference.partition("#")[0]
            if not reference and base is url:
                continue
            if reference and reference[-1] <= " ":
                reference += "#"  # URL parsing strips trailing spaces, but not those before a "#"
        is_nofollow = "rel" in attributes and "nofollow" in (attributes["rel"] or "").lower()
        references = unfollowed if is_nofollow else followed
        if (link_nodes := references.get(reference)) is None:
            references[reference] = [node]
        elif len(link_nodes) < _MAX_ANCHOR_TEXTS:
            link_nodes.append(node)
    for reference in other_references:
        followed.setdefault(urls.encode_query(reference, encoding), [])
    if len(followed) + len(unfollowed) > MAX_LINKS:
        raise PageRejectedError(Outcome.TOO_LARGE, f"it has more than {MAX_LINKS:,} links")
    targets: References = {}
    _resolve_references(followed, targets, url, base, routes)
    page.followed_link_count = len(targets)
    _resolve_references(unfollowed, targets, url, base, routes)
    page.links = list(targets)
    page.anchor_texts = "\n".join(
        [
            _get_anchor_text(nodes[0])
            if len(nodes) == 1
            else "\t".join(dict.fromkeys(map(_get_anchor_text, nodes)))
            for nodes in targets.values()
        ]
    )
    return names, list(fragment_references)


def _resolve_references(
    references: References, targets: References, url: str, base: str, routes: bool
) -> None:
    base_without_query = base.partition("#")[0].partition("?")[0]
    directory_url = base_without_query[: base_without_query.rfind("/") + 1] or base
    for reference, nodes in references.items():
        if path := urls.PLAIN_PATH.fullmatch(reference):
            prefix = _normalize_cached(path[1] or "./", directory_url, routes)
            target = prefix and prefix + path[2]
        elif reference.startswith(("http://", "https://")):
            target = _normalize_cached(reference, "http://any/", routes)
        else:
            # A reference without a path depends on the full base URL, not only its directory.
            is_relative_path = (
                reference[:1] > " " and reference[0] not in "?#" and ":" not in reference[:7]
            )
            target = _normalize_cached(
                reference, directory_url if is_relative_path else base, routes
            )
        if target and target != url and target not in targets:
            targets[target] = nodes


def _has_blocks(link: LexborNode) -> bool:
    return not INLINE_TAG_IDS.issuperset([node.tag_id for node in islice(link.traverse(), 8)])


def _get_anchor_text(link: LexborNode) -> str:
    text, node = "", link.first_child
    for _ in _ONLY_CHILD_LEVELS:  # most links hold one text node, perhaps inside an only child
        if node is None or node.next is not None or (text := node.text_content or ""):
            break
        node = node.first_child
    if node is not None and not text:
        text = link.text(separator=" ") if _has_blocks(link) else link.text_lexbor()
    if text.isidentifier() and len(text) <= _MAX_ANCHOR_TEXT_LENGTH:
        return text
    if not text or text.isspace():
        text = _find_alt_text(link)
    return collapse_whitespace(text[:_MAX_ANCHOR_TEXT_LENGTH])


def _find_alt_text(link: LexborNode) -> str:
    for node in islice(link.traverse(), MAX_NESTED_READS):
        if "alt" in (attributes := node.attributes):
            return attributes["alt"] or ""
    return ""
