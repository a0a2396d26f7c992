"""Finds listings: pages whose text is largely quoted from the pages that they link to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from index_store.catalog.reader import CatalogReader
from index_store.document import StoredText
from index_store.segments.arrays import Array, IdLookup, find_group_starts
from index_store.segments.clauses import hash_clauses
from index_store.segments.link_graph import LinkGraph
from index_store.segments.templates import get_page_name

LEAD_SIZE = 24
"""The number of hashes, from its description and its start, by which a page is recognized."""
_LEAD_BYTES = 1500
_MAX_LISTING_BYTES, _MAX_LISTING_LINKS, _MAX_QUOTED_PAGES = 60_000, 1000, 100
"""A larger index ranks low by its length alone, and is costly to compare."""
_MAX_PAGES_PER_CLAUSE = 50
"""A clause that starts more pages belongs to a template."""
_MIN_QUOTED_SHARE, _MIN_QUOTED_LEAD_SHARE = 0.4, 0.25
_MAX_CACHED_TITLES = 10_000
_BATCH_SIZE = 20_000
_TEXT_BATCH_SIZE = 64
_MAX_UNFILTERED_TARGETS = 20
_QUOTE_DTYPE = np.dtype([("page", np.int64), ("target", np.int64), ("evidence", float, 3)])


class _Evidence(NamedTuple):
    """Why a page quotes another. Of two pages that quote each other, the greater is the listing."""

    is_title_a_heading: bool
    excerpt_count: int
    quoted_share: float


class _Candidate(NamedTuple):
    page: int
    targets: Array
    """The distinct pages that it links to, sorted."""
    text: StoredText
    clauses: set[int]


def hash_leads(texts: Sequence[StoredText]) -> Array:
    """Return a row of LEAD_SIZE hashes for each of `texts`, padded with 0."""
    leads = np.zeros((len(texts), LEAD_SIZE), np.uint32)
    descriptions = hash_clauses([text.description for text in texts])
    bodies = hash_clauses([text.text[:_LEAD_BYTES] for text in texts])
    for row, description, body in zip(leads, descriptions, bodies, strict=True):
        hashes = list(dict.fromkeys(description[: LEAD_SIZE // 4] + body))[:LEAD_SIZE]
        row[: len(hashes)] = hashes
    return leads


def find_quotes(catalog: CatalogReader, graph: LinkGraph, leads: Array, keys: Array) -> Array:
    """Return rows of a listing's page id and the id of a page that it quotes.

    `leads` and `keys` hold `hash_leads` and `Variant.key` for each page of `graph`. The clauses of
    templates are set to 0 in `leads`.
    """
    is_shared = _classify_clauses(leads)
    quotes = np.fromiter(_iter_quotes(catalog, graph, leads, is_shared, keys), _QUOTE_DTYPE)
    pages, targets, evidence = quotes["page"], quotes["target"], quotes["evidence"]
    reverse_rows = IdLookup(pages << 32 | targets).find_indexes(targets << 32 | pages)
    is_kept = reverse_rows < 0
    for row in (~is_kept).nonzero()[0]:
        is_kept[row] = evidence[row].tolist() > evidence[reverse_rows[row]].tolist()
    pairs: Array = graph.page_ids[np.column_stack([pages, targets])[is_kept]]
    return pairs.astype(np.uint32)


def _classify_clauses(leads: Array) -> Array:
    """Set the clauses of templates to 0, and return which others start several pages."""
    hashes = leads[leads > 0]
    hashes.sort()
    is_shared = np.zeros(leads.shape, bool)
    for start in range(0, len(leads), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        distinct, inverse = np.unique(leads[batch], return_inverse=True)
        counts = (hashes.searchsorted(distinct, "right") - hashes.searchsorted(distinct))[inverse]
        leads[batch][counts > _MAX_PAGES_PER_CLAUSE] = 0
        is_shared[batch] = (counts > 1) & (counts <= _MAX_PAGES_PER_CLAUSE)
    return is_shared


def _iter_quotes(
    catalog: CatalogReader, graph: LinkGraph, leads: Array, is_shared: Array, keys: Array
) -> Iterator[tuple[int, int, _Evidence]]:
    load_title = lru_cache(_MAX_CACHED_TITLES)(partial(_load_title, catalog, graph))
    for sources, targets in graph.iter_edge_blocks():
        is_relevant = keys[sources] != keys[targets]  # versions share their text without quoting it
        sources, targets = sources[is_relevant], targets[is_relevant]
        pages = _find_candidates(sources, targets, leads, is_shared)
        is_candidate = np.isin(sources, pages)
        edges = np.sort(sources[is_candidate].astype(np.int64) << 32 | targets[is_candidate])
        edges = edges[find_group_starts(edges)]
        link_lists = np.split(edges & 0xFFFFFFFF, edges.searchsorted(pages.astype(np.int64) << 32))
        for batch in batched(
            zip(pages.tolist(), link_lists[1:], strict=True), _TEXT_BATCH_SIZE, strict=False
        ):
            for candidate in _load_candidates(catalog, graph, batch):
                quoted = _find_quoted_pages(catalog, graph, candidate, leads, load_title)
                yield from ((candidate.page, *item) for item in quoted.items())


def _load_candidates(
    catalog: CatalogReader, graph: LinkGraph, link_lists: Iterable[tuple[int, Array]]
) -> list[_Candidate]:
    """Load the pages of `link_lists` that are small enough to be listings."""
    rows = [
        (page, targets, text)
        for page, targets in link_lists
        if len(targets) <= _MAX_LISTING_LINKS
        and (text := catalog.get_text(int(graph.document_ids[page])))
        and len(text.text) <= _MAX_LISTING_BYTES
    ]
    hash_lists = hash_clauses([text.text for _, _, text in rows])
    return [_Candidate(*row, set(hashes)) for row, hashes in zip(rows, hash_lists, strict=True)]


def _load_title(catalog: CatalogReader, graph: LinkGraph, page: int) -> tuple[str, bytes]:
    """Return the title of `page`, and its `get_page_name` in UTF-8."""
    metadata = catalog.get_metadata(int(graph.document_ids[page]))
    title = metadata.title if metadata else ""
    return title, get_page_name(title).encode()


def _find_candidates(sources: Array, targets: Array, leads: Array, is_shared: Array) -> Array:
    """Return the `sources` whose lead is partly in the leads of the pages that they link to."""
    pages, rows = np.unique(sources, return_inverse=True)
    min_counts = np.maximum(np.count_nonzero(leads[pages], axis=1) * _MIN_QUOTED_LEAD_SHARE, 1)
    # Only a clause that starts several pages can be a quotation.
    is_possible = is_shared[pages].sum(axis=1) >= min_counts
    rows, targets = rows[is_possible[rows]], targets[is_possible[rows]]

    def make_clause_keys(rows: Array, lead_pages: Array) -> Array:
        mask = is_shared[lead_pages]
        clause_keys: Array = rows.repeat(mask.sum(axis=1)) << 32 | leads[lead_pages][mask]
        return clause_keys

    own_keys = make_clause_keys(is_possible.nonzero()[0], pages[is_possible])
    own_keys.sort()
    is_quoted = np.zeros(len(own_keys), bool)
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        linked_keys = make_clause_keys(rows[batch], targets[batch])
        indexes = own_keys.searchsorted(linked_keys).clip(max=len(own_keys) - 1)
        is_quoted[indexes[own_keys[indexes] == linked_keys]] = True
    quoted_counts = np.bincount(own_keys[is_quoted] >> 32, minlength=len(pages))
    candidates: Array = pages[quoted_counts >= min_counts]
    return candidates


def _match_leads(clauses: set[int], targets: Array, leads: Array) -> dict[int, set[int]]:
    """Return the `clauses` in the lead of each of `targets` that has any."""
    rows = leads.take(targets, axis=0)
    if len(targets) > _MAX_UNFILTERED_TARGETS:
        # A filter on 16 bits of the hash spares the Python objects of most other leads.
        is_present = np.zeros(2**16, bool)
        is_present[np.fromiter(clauses, np.uint32, len(clauses)).astype(np.uint16)] = True
        is_possible = is_present.take(rows.astype(np.uint16)).any(axis=1)
        targets, rows = targets[is_possible], rows[is_possible]
    matches = map(clauses.intersection, rows.tolist())
    return {t: found for t, found in zip(targets.tolist(), matches, strict=True) if found}


def _find_quoted_pages(
    catalog: CatalogReader,
    graph: LinkGraph,
    candidate: _Candidate,
    leads: Array,
    load_title: Callable[[int], tuple[str, bytes]],
) -> dict[int, _Evidence]:
    """Return the targets whose title and excerpt `candidate` shows, if it is a listing."""
    page, targets, text, clauses = candidate
    shared = _match_leads(clauses, targets, leads)
    if not 0 < len(shared) <= _MAX_QUOTED_PAGES:
        return {}
    quoted_clauses: set[int] = set().union(*shared.values())
    min_quoted_count = len(clauses) * _MIN_QUOTED_SHARE
    # A listing may show pages whole, and so more than their leads.
    for target, found in shared.items():
        if len(quoted_clauses) < min_quoted_count and len(found) > LEAD_SIZE // 2:
            whole = catalog.get_text(int(graph.document_ids[target]))
            if whole and len(whole.text) < len(text.text):
                quoted_clauses |= clauses.intersection(*hash_clauses([whole.text]))
    if len(quoted_clauses) < min_quoted_count:
        return {}
    quoted_share = len(quoted_clauses) / len(clauses)
    [(_, anchor_lines, _)] = catalog.iter_followed_links([int(graph.document_ids[page])])
    # What the page's own title contains, such as the site's name, names no other page.
    own_title = text.title.decode()
    headings, anchors = (
        {label for line in set(lines) if (label := line.strip().decode()) not in own_title}
        for lines in (text.headings.split(b"\n"), b"\t".join(anchor_lines).split(b"\t"))
    )
    excerpt_count = len({min(found) for found in shared.values()})
    quoted = {}
    for target in shared:
        title, name = load_title(target)
        is_heading = any(map(title.__contains__, headings))
        if (
            is_heading
            or (name not in text.title and name in text.text)
            or any(map(title.__contains__, anchors))
        ):
            quoted[target] = _Evidence(is_heading, excerpt_count, quoted_share)
    return quoted
