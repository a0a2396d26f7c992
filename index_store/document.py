"""The stored text fields of a page, and their serialization."""

from typing import NamedTuple

import msgspec

SECTION_MARK = "\f"
_TYPE_ALIASES = {
    "xhtml+xml": "html",
    "htm": "html",
    "plain": "text",
    "txt": "text",
    "md": "markdown",
    "adoc": "asciidoc",
    "tab-separated-values": "tsv",
    "ipynb+json": "ipynb",
    "epub+zip": "epub",
    "vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
    "vnd.oasis.opendocument.text": "odt",
    "vnd.oasis.opendocument.spreadsheet": "ods",
    "vnd.oasis.opendocument.presentation": "odp",
}


class Document(msgspec.Struct, gc=False):
    """A page's text, by field. Multi-valued fields have one value per line."""

    title: str = ""
    text: str = ""
    """The main content. Each SECTION_MARK in it starts the next of `sections`."""
    boilerplate: str = ""
    """Navigation, footers and the like."""
    sections: str = ""
    """Lines of anchor, tab, heading."""
    headings: str = ""
    emphasis: str = ""
    alt: str = ""
    description: str = ""
    keywords: str = ""
    language: str = ""
    content_type: str = "text/html"


class StoredText(NamedTuple):
    """A Document's text fields as UTF-8, the form in which they are stored and indexed."""

    title: bytes
    text: bytes
    boilerplate: bytes
    sections: bytes
    headings: bytes
    emphasis: bytes
    alt: bytes
    description: bytes
    keywords: bytes


def pack(document: Document) -> bytes:
    """Serialize the text fields of `document`, separated by NUL."""
    fields = msgspec.structs.astuple(document)[: len(StoredText._fields)]
    return b"\0".join([field.encode(errors="replace").replace(b"\0", b" ") for field in fields])


def unpack(packed: bytes) -> StoredText:
    # `find` is many times faster than `split` on a long text.
    fields, start = [], 0
    while (end := packed.find(b"\0", start)) >= 0:
        fields.append(packed[start:end])
        start = end + 1
    return StoredText._make([*fields, packed[start:]])


def get_type_name(content_type: str) -> str:
    """Return the `type:` filter value for a media type or suffix, such as html, pdf or docx."""
    subtype = content_type.rpartition("/")[2].removeprefix("x-")
    return _TYPE_ALIASES.get(subtype, subtype)
