"""Opening the current commit's segments, and writing the next commit."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from index_store.errors import DamagedIndexError
from index_store.segments.segment import SegmentReader
from index_store.segments.segment_file import SEGMENT_SUFFIX
from index_store.store.manifest import Manifest, read_manifest, write_manifest
from index_store.store.paths import SEGMENTS
lazy from index_store.segments.whoosh_codec import write_table_of_contents


def open_segments(directory: Path) -> tuple[Manifest, list[SegmentReader]]:
    """Return the manifest and segment readers of the latest commit."""
    segment_directory = directory / SEGMENTS
    manifest = None
    while True:
        previous = manifest
        try:
            manifest = read_manifest(directory)
            return manifest, [SegmentReader(segment_directory, info) for info in manifest.segments]
        except FileNotFoundError as error:
            # A writer deletes a file only after it has committed a manifest without it.
            if manifest == previous:
                raise DamagedIndexError(
                    f"{error.filename} is missing. If it is on another disk, mount that; "
                    "otherwise run: sitesift reindex"
                ) from None


def commit_segments(directory: Path, manifest: Manifest, segments: Sequence[SegmentReader]) -> None:
    """Publish already synced `segments`: first Whoosh's table of contents, then the manifest.

    A crash between the two leaves the manifest behind the catalog, so the next writer retries.
    """
    segment_directory = directory / SEGMENTS
    toc = write_table_of_contents(segment_directory, segments, manifest.settings.stemmer)
    infos = tuple(segment.info for segment in segments)
    write_manifest(directory, replace(manifest, segments=infos, whoosh_toc=toc))
    for path in segment_directory.glob("*.toc*"):
        if path.name != toc[0]:
            path.unlink()


def require_disks(directories: Sequence[Path]) -> None:
    for directory in directories:
        if not directory.is_dir():
            raise DamagedIndexError(
                f"{directory} is missing. Mount its disk, or do without it: sitesift reindex"
            )


def delete_unused_files(directories: Sequence[Path], segments: Sequence[SegmentReader]) -> None:
    used = {segment.path for segment in segments}
    for directory in directories:
        for path in directory.glob(f"*{SEGMENT_SUFFIX}*"):
            if path not in used:
                path.unlink()
