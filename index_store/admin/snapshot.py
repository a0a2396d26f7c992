"""Copying an index while it is in use."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from index_store.admin.common import StrPath
from index_store.catalog.reader import CatalogReader
from index_store.errors import SitesiftError
from index_store.segments.commits import commit_segments, open_segments
from index_store.segments.embedding_model import EmbeddingModel
from index_store.segments.index_writer import IndexWriter
from index_store.segments.segment import SegmentReader
from index_store.store.atomic import sync_path, write_atomically
from index_store.store.io_errors import translate_write_errors
from index_store.store.manifest import SegmentInfo
from index_store.store.paths import CATALOG, MANIFEST, MODELS, SEGMENTS, require_index


def write_snapshot(directory: StrPath, destination: StrPath) -> None:
    """Write a consistent, self-contained copy to `destination`, without taking the lock."""
    directory, destination = Path(directory), Path(destination).resolve()
    require_index(directory)
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise SitesiftError(f"{destination} exists and is not empty. Name a new directory.")
    temp_path = destination.with_name(f".{destination.name}.{os.getpid()}.tmp")
    try:
        with translate_write_errors(destination):
            (temp_path / SEGMENTS).mkdir(parents=True)
            # Copy the segments first: the catalog may be newer than them, but never older.
            if (directory / MANIFEST).exists():
                _copy_segments(directory, temp_path)
            with closing(CatalogReader(directory)) as catalog:
                catalog.copy_to(temp_path / CATALOG)
            _copy_model(directory, temp_path)
            with closing(IndexWriter(temp_path)) as indexer:
                indexer.index_pending_changes()
            sync_path(temp_path / CATALOG)
            temp_path.replace(destination)
            sync_path(destination.parent)
    finally:
        shutil.rmtree(temp_path, ignore_errors=True)


def _copy_model(directory: Path, temp_path: Path) -> None:
    with closing(CatalogReader(temp_path)) as catalog:
        model_id = catalog.get_settings().model
    if model_id:
        model = EmbeddingModel(directory, model_id)
        model.require_intact()
        (temp_path / MODELS).mkdir()
        write_atomically(temp_path / MODELS / model.path.name, [model.content])


def _copy_segments(directory: Path, temp_path: Path) -> None:
    manifest, segments = open_segments(directory)
    segment_directory = temp_path / SEGMENTS
    copied_segments = []
    for segment in segments:
        segment.require_intact()
        write_atomically(segment_directory / segment.path.name, [segment.content])
        info = SegmentInfo(segment.path.name, segment.info.stemmer, segment.info.deleted)
        copied_segments.append(SegmentReader(segment_directory, info))
    commit_segments(temp_path, manifest, copied_segments)
