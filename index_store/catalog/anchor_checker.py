"""Finds the links whose fragment names no anchor of their target."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

import msgspec

from index_store import urls
from index_store.catalog import schema
from index_store.catalog.anchor_data import AnchorData
from index_store.catalog.outcomes import Outcome
from index_store.catalog.reader import CatalogReader
from index_store.store.io_errors import make_damaged_catalog_error

_CACHE_SIZE = 4096


class AnchorChecker(CatalogReader):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self._normalize_url = lru_cache(_CACHE_SIZE)(urls.normalize_url)
        self._get_target = lru_cache(_CACHE_SIZE)(self._load_target)

    def find_missing_anchors(self) -> dict[str, list[str]]:
        """Map each URL whose fragment names no anchor to the pages that link to it."""
        sources_by_url: dict[str, dict[str, None]] = {}
        with self.snapshot():
            for source_url, reference, base in self._iter_references():
                path, _, fragment = reference.partition("#")
                # URL parsing strips trailing spaces, but not those before a "#".
                url = self._normalize_url(f"{path}#", base)
                target_url, anchors = self._get_target(url)
                if anchors is None or fragment in anchors:
                    continue
                fragment = (urls.resolve_url(reference, base) or "").partition("#")[2]
                if not _is_valid_fragment(fragment, anchors):
                    sources_by_url.setdefault(f"{target_url}#{fragment}", {})[source_url] = None
        return {url: list(sources) for url, sources in sources_by_url.items()}

    def _iter_references(self) -> Iterator[tuple[str, str, str]]:
        """Yield the page's URL, the reference and its base for each link, in crawl order."""
        if schema.get_format(self._db) == 1:
            return
        rows = self._db.execute(
            "SELECT u.id, url FROM urls u JOIN pages p ON p.id = u.id "
            "WHERE p.document IS NOT NULL AND outcome != ? ORDER BY position, u.id",
            (Outcome.DUPLICATE,),
        )
        for page_id, url in rows:
            if anchor_data := self._load_anchor_data(page_id):
                for reference in anchor_data.references:
                    yield url, reference, anchor_data.base

    def _load_target(self, url: str | None) -> tuple[str, set[str] | None]:
        """Return the URL that `url` stands for, and its anchors if they are known."""
        if url is None or (record := self.get_record(url)) is None:
            return "", None
        original = self.resolve_alias(record)
        anchor_data = self._load_anchor_data(original.id)
        if anchor_data is None or anchor_data.anchors is None:
            return original.url, None
        anchors = set(anchor_data.anchors)
        if original.id != record.id and (duplicate_data := self._load_anchor_data(record.id)):
            anchors.update(duplicate_data.anchors or ())  # the same text may have other markup
        # Extraction inserts a space before what looks like a tag, even in an attribute.
        return original.url, anchors | {a.replace(" <", "<") for a in anchors if " <" in a}

    def _load_anchor_data(self, page_id: int) -> AnchorData | None:
        row = self._fetch_one(
            "SELECT anchor_data FROM pages p JOIN documents d ON d.id = p.document WHERE p.id = ?",
            page_id,
        )
        if not row or not row[0]:
            return None
        try:
            return msgspec.msgpack.decode(self._decompress_blob(row[0]), type=AnchorData)
        except msgspec.DecodeError as error:
            raise make_damaged_catalog_error(self.path.parent, error) from None


def _is_valid_fragment(fragment: str, anchors: set[str]) -> bool:
    """Apply the HTML standard's rules. Text fragments and client-side routes need no anchor."""
    decoded = unquote(fragment)
    return (
        fragment in anchors
        or decoded in anchors
        or decoded.lower() in ("", "top")
        or ":~:" in fragment
        or f"#{fragment}".startswith(urls.ROUTE_MARKS)
    )
