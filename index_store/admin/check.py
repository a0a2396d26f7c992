"""Verifying the integrity of an index."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import msgspec

from index_store.admin.common import StrPath
from index_store.catalog.reader import CatalogReader
from index_store.errors import DamagedIndexError
from index_store.segments.commits import open_segments
from index_store.segments.embedding_model import EmbeddingModel
from index_store.segments.segment import SegmentReader
from index_store.store.io_errors import make_damaged_catalog_error
from index_store.store.manifest import Manifest, read_manifest
from index_store.store.paths import MANIFEST, SEGMENTS, require_index

_REMEDY = ". Run: sitesift reindex"


def check_index(directory: StrPath) -> list[str]:
    """Return a message, including the fix, for each damaged or missing part of the index."""
    directory = Path(directory)
    require_index(directory)
    try:
        with closing(CatalogReader(directory)) as catalog:
            if problems := catalog.check_integrity():
                remedy = "Restore the index from a snapshot, or crawl into a new directory."
                return [f"{catalog.path}: {problem}. {remedy}" for problem in problems]
            if not catalog.get_revision() and not (directory / MANIFEST).exists():
                return []
            while True:
                manifest, segments = open_segments(directory)
                problems = _check_segments(directory, manifest, segments, catalog)
                # A writer may have replaced the files meanwhile.
                if not problems or read_manifest(directory) == manifest:
                    return [problem + _REMEDY for problem in problems]
    except DamagedIndexError as error:
        return [str(error)]
    except (sqlite3.DatabaseError, UnicodeDecodeError, msgspec.DecodeError) as error:
        return [str(make_damaged_catalog_error(directory, error))]


def _check_segments(
    directory: Path, manifest: Manifest, segments: list[SegmentReader], catalog: CatalogReader
) -> list[str]:
    if manifest.generation == 0:
        return []
    name, checksum = manifest.whoosh_toc
    toc_path = directory / SEGMENTS / name
    damaged = [segment.path for segment in segments if not segment.is_intact]
    try:
        damaged += [toc_path] if zlib.crc32(toc_path.read_bytes()) != checksum else []
    except OSError as error:
        return [f"{error.filename} can't be read: {error.strerror}"]
    if damaged:
        return [f"{path} is damaged: its checksum is wrong" for path in damaged]
    if manifest.settings.model:
        try:
            EmbeddingModel(directory, manifest.settings.model).require_intact()
        except DamagedIndexError as error:
            return [str(error).removesuffix(_REMEDY)]
    indexed = [
        pair
        for s in segments
        for pair in zip(
            s.page_ids[s.live_docs].tolist(), s.document_ids[s.live_docs].tolist(), strict=True
        )
    ]
    with catalog.snapshot():
        changed_ids = catalog.get_changed_page_ids(manifest.revision)
        stored = [(page, document) for page, document, _ in catalog.iter_searchable_pages()]
    indexed, stored = (
        sorted(p for p in pairs if p[0] not in changed_ids) for pairs in (indexed, stored)
    )
    return [] if indexed == stored else ["The segments and the catalog hold different pages"]
