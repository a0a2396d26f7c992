"""Rebuilding the segments from the catalog."""

import os
from contextlib import closing
from pathlib import Path

from index_store.admin.common import StrPath, open_catalog_writer
from index_store.admin.settings import update_settings
from index_store.segments.index_writer import IndexWriter


def rebuild_index(directory: StrPath, **options: object) -> int:
    """Rebuild the inverted index with the settings in `options`, and return the page count."""
    directory = Path(directory)
    with open_catalog_writer(directory, "sitesift reindex") as catalog:
        update_settings(catalog, options)
        catalog.set_meta("disks", list(filter(os.path.isdir, catalog.get_meta("disks", list[str]))))
        catalog.commit()
        with closing(IndexWriter(directory, rebuild=True)) as indexer:
            indexer.finalize_index()
        catalog.purge()
        return catalog.count_searchable()
