"""The ZIP container of office files and EPUB: its limits, its errors and its XML members."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from lxml import etree

from crawler.extract.page import PageRejectedError
from crawler.limits import MAX_UNPACKED_BYTES, MAX_UNPACKED_MARKUP_BYTES
from index_store.catalog.outcomes import Outcome

type Element = etree._Element

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_STREAM_NAME = "EncryptedPackage".encode("utf-16-le")
_MARKUP_SUFFIXES = ("xml", "html", ".htm", ".rels", ".opf")
_SUFFIX_BY_MEMBER = {
    "word/document.xml": ".docx",
    "xl/workbook.xml": ".xlsx",
    "ppt/presentation.xml": ".pptx",
    "META-INF/container.xml": ".epub",
}
_SUFFIX_BY_ODF_KIND = {b"text": ".odt", b"spreadsheet": ".ods", b"presentation": ".odp"}
# What zipfile, lxml and the format libraries raise for a missing or malformed member.
_DAMAGE_ERRORS = (
    *(BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, SyntaxError),
    *(LookupError, ValueError, TypeError, AttributeError),
)


def make_encrypted_error() -> PageRejectedError:
    return PageRejectedError(Outcome.UNSUPPORTED, "the file is encrypted")


@contextmanager
def open_archive(body: bytes, *library_errors: type[Exception]) -> Iterator[ZipFile]:
    """Check the limits, and translate the block's parse errors to PageRejectedError."""
    if body.startswith(_OLE_SIGNATURE):
        if _ENCRYPTED_STREAM_NAME in body:
            raise make_encrypted_error()
        raise PageRejectedError(
            Outcome.UNSUPPORTED, "it is in an Office 97-2003 format, which sitesift does not read"
        )
    try:
        with ZipFile(BytesIO(body)) as archive:
            _check_members(archive)
            yield archive
    except _DAMAGE_ERRORS + library_errors:
        raise PageRejectedError(
            Outcome.FAILED, "the file is damaged, and can't be opened"
        ) from None


def _check_members(archive: ZipFile) -> None:
    members = archive.infolist()
    if any(member.flag_bits & 1 for member in members):
        raise make_encrypted_error()
    markup_members = [m for m in members if m.filename.lower().endswith(_MARKUP_SUFFIXES)]
    for counted, limit, unit in (
        (members, MAX_UNPACKED_BYTES, "MB"),
        (markup_members, MAX_UNPACKED_MARKUP_BYTES, "MB of XML"),
    ):
        if sum(member.file_size for member in counted) > limit:
            message = f"it unpacks to more than {limit >> 20} {unit}"
            raise PageRejectedError(Outcome.TOO_LARGE, message)
    # `testzip` reads in chunks, so it finds an understated size without unpacking the member.
    if any(m.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for m in members) or archive.testzip():
        raise BadZipFile


def detect_archive_suffix(body: bytes) -> str:
    """Return the suffix of the format that the members show, or "" for any other archive."""
    with open_archive(body) as archive:
        names = archive.namelist()
        for member, suffix in _SUFFIX_BY_MEMBER.items():
            if member in names:
                return suffix
        media_type = archive.read("mimetype") if "mimetype" in names else b""
        return _SUFFIX_BY_ODF_KIND.get(media_type.strip().rpartition(b".")[2], "")


def parse_xml(content: bytes) -> Element:
    """Parse `content` without expanding entities or loading a DTD."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(content, parser)


def parse_optional_member(archive: ZipFile, name: str) -> Element:
    """Return an empty element if `archive` has no member `name`."""
    return parse_xml(archive.read(name) if name in archive.namelist() else b"<absent/>")


def get_local_name(element: Element) -> str:
    """Return the tag without its namespace, or "" for an entity reference."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def get_attribute(element: Element | None, local_name: str) -> str:
    """Return the value of the attribute `local_name` in any namespace, or ""."""
    for name, value in element.items() if element is not None else ():
        if name.rpartition("}")[2] == local_name:
            return value
    return ""
