"""Distributing the segment files over several directories."""

from contextlib import closing
from pathlib import Path

from index_store.admin.common import StrPath, open_catalog_writer
from index_store.catalog.reader import CatalogReader
from index_store.errors import NotFoundError
from index_store.segments.commits import require_disks
from index_store.segments.index_writer import IndexWriter
from index_store.segments.segment_file import SEGMENT_SUFFIX
from index_store.store.paths import SEGMENTS, require_index


def add_disk(directory: StrPath, disk: StrPath) -> None:
    """Add `disk` to the segment directories, and rebalance. Readers are not interrupted."""
    directory = Path(directory)
    with open_catalog_writer(directory, "sitesift disks") as catalog:
        if not Path(disk).is_dir():
            raise NotFoundError(f"{disk} is not a directory. Mount or create it first.")
        # Use a subdirectory per index, so that indexes can share a disk.
        segment_directory = Path(disk).resolve() / f"sitesift-{catalog.get_meta('id', str)}"
        segment_directory.mkdir(exist_ok=True)
        catalog.set_meta(
            "disks",
            list(dict.fromkeys([*catalog.get_meta("disks", list[str]), str(segment_directory)])),
        )
        catalog.commit()
        with closing(IndexWriter(directory)) as indexer:
            indexer.index_pending_changes()
            indexer.rebalance_segments()


def list_disks(directory: StrPath) -> list[tuple[str, int, int]]:
    """Return the path, file count and total bytes of each segment directory."""
    directory = Path(directory)
    require_index(directory)
    with closing(CatalogReader(directory)) as catalog:
        added = list(map(Path, catalog.get_meta("disks", list[str])))
    require_disks(added)
    directories = [directory / SEGMENTS, *added]
    sizes = [
        [path.stat().st_size for path in segment_directory.glob(f"*{SEGMENT_SUFFIX}")]
        for segment_directory in directories
    ]
    return [
        (str(segment_directory), len(file_sizes), sum(file_sizes))
        for segment_directory, file_sizes in zip(directories, sizes, strict=True)
    ]
