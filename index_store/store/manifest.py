"""The manifest, which lists the index's segments. Replacing this file is the commit point."""

import re
import zlib
from pathlib import Path

import msgspec

from index_store.store.atomic import write_atomically
from index_store.store.index_config import IndexSettings
from index_store.store.io_errors import make_damaged_file_error
from index_store.store.paths import FORMAT, MANIFEST, require_known_format

_SEGMENT_PATH = re.compile(r"(?:/[^\0]{0,4000}/|/)?[0-9a-f]{32}\.seg")
_TOC_NAME = re.compile(r"[\w.]{0,100}")


class SegmentInfo(msgspec.Struct, frozen=True):
    file: str
    """The path relative to the segment directory, or absolute if it is on another disk."""
    stemmer: str
    deleted: bytes = b""
    """A compressed bitmap of deleted docnums."""


class SiteTemplate(msgspec.Struct, frozen=True, omit_defaults=True):
    line_hashes: frozenset[int] = frozenset()
    title_parts: tuple[str, ...] = ()
    is_complete: bool = False
    """Whether it was learned from a full sample of pages."""


class Manifest(msgspec.Struct, frozen=True):
    generation: int = 0
    """The commit count. At 0 the index is new, and has no Whoosh table of contents."""
    revision: int = 0
    """The catalog revision that the segments cover."""
    optimized_revision: int = msgspec.field(default=0, name="polished")
    """The revision at which anchor text, PageRank and average field lengths were last computed."""
    term_count: int = msgspec.field(default=0, name="words")
    """The number of distinct terms at `optimized_revision`."""
    settings: IndexSettings = msgspec.field(default_factory=IndexSettings)
    segments: tuple[SegmentInfo, ...] = ()
    whoosh_toc: tuple[str, int] = msgspec.field(default=("", 0), name="whoosh_contents")
    """The file name and CRC-32 of Whoosh's table of contents."""
    analysis_version: int = 1
    templates: dict[str, SiteTemplate] = {}
    """By origin. The segments' pages were indexed with these."""


class _Envelope(msgspec.Struct):
    format: int
    checksum: int = 0
    manifest: msgspec.Raw = msgspec.Raw(b"null")


def read_manifest(directory: Path) -> Manifest:
    """Raises FileNotFoundError if there is none."""
    path = directory / MANIFEST
    try:
        file = msgspec.json.decode(path.read_bytes(), type=_Envelope)
        require_known_format(file.format, path)
        if zlib.crc32(file.manifest) != file.checksum:
            raise ValueError("its checksum is wrong")
        manifest = msgspec.json.decode(file.manifest, type=Manifest)
        _validate_manifest(manifest)
        return manifest
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise make_damaged_file_error(path, error) from None


def _validate_manifest(manifest: Manifest) -> None:
    """Raise ValueError for invalid values, which a correct checksum does not rule out."""
    counts = (
        manifest.generation,
        manifest.revision,
        manifest.optimized_revision,
        manifest.term_count,
    )
    if not all(0 <= count < 2**62 for count in counts):
        raise ValueError(f"a count in {counts} is out of range; expected 0 to 2**62 - 1")
    files = [segment.file for segment in manifest.segments]
    if not all(map(_SEGMENT_PATH.fullmatch, files)) or len(set(files)) < len(files):
        raise ValueError("a segment is misnamed or listed twice")
    if not _TOC_NAME.fullmatch(manifest.whoosh_toc[0]):
        raise ValueError("Whoosh's table of contents is misnamed")
    if not manifest.settings.is_valid():
        raise ValueError("its stemmer is unknown, or a weight or boost is out of range")


def write_manifest(directory: Path, manifest: Manifest) -> None:
    body = msgspec.json.encode(manifest, order="deterministic")
    file = _Envelope(FORMAT, zlib.crc32(body), msgspec.Raw(body))
    write_atomically(directory / MANIFEST, [msgspec.json.encode(file)])
