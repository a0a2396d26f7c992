"""Helpers shared by the administrative operations."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from index_store.catalog.writer import CatalogWriter
from index_store.store.io_errors import translate_write_errors
from index_store.store.paths import require_index

type StrPath = str | os.PathLike[str]


@contextmanager
def open_catalog_writer(directory: Path, lock_owner: str) -> Iterator[CatalogWriter]:
    require_index(directory)
    with (
        translate_write_errors(directory),
        closing(CatalogWriter(directory, lock_owner)) as catalog,
    ):
        yield catalog
