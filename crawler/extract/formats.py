"""The format registry, and dispatch by it. To add one, write a module and list it in FORMATS."""

import re
from importlib import import_module
from typing import NamedTuple
from urllib.parse import unquote

from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.extract.signatures import compute_signatures
from crawler.limits import LARGE_FORMAT_FACTOR
from index_store.catalog.outcomes import Outcome
from index_store.utils.allocator import release_free_memory
lazy from crawler.extract.archive import detect_archive_suffix
lazy from crawler.extract.directives import apply_robots_directives
lazy from crawler.extract.llms_txt import is_llms_full_txt, is_llms_txt
lazy from crawler.extract.relations import apply_header_relations


class Format(NamedTuple):
    module: str
    """The module in this package that has `extract(source) -> Page`."""
    media_types: tuple[str, ...]
    """The first is stored with the page, and gives its `type:`."""
    suffixes: tuple[str, ...] = ()
    size_factor: int = 1
    """A file may be this many times DOWNLOAD_MAXSIZE."""
    is_binary: bool = False
    applies_headers: bool = False
    """Whether the module handles the Link and X-Robots-Tag headers, as `parse_html` does."""


def _define_markup(module: str, media_types: str, suffixes: str) -> Format:
    return Format(module, tuple(media_types.split()), tuple(suffixes.split()), applies_headers=True)


def _define_archive(module: str, subtype: str, suffix: str) -> Format:
    return Format(module, (f"application/{subtype}",), (suffix,), LARGE_FORMAT_FACTOR, True, True)


FEED_TYPE = "application/rss+xml"
_OOXML, _ODF = "vnd.openxmlformats-officedocument", "vnd.oasis.opendocument"
_HTML = _define_markup("html", "text/html", ".html .htm")
_TEXT = Format("text", ("text/plain",), (".txt", ".text"))
_FEED = Format("feed", (FEED_TYPE,), applies_headers=True)
_LLMS_TXT = _FEED._replace(module="llms_txt")
_PDF = Format(
    "pdf",
    ("application/pdf", "application/x-pdf", "application/acrobat", "text/pdf"),
    (".pdf",),
    LARGE_FORMAT_FACTOR,
    is_binary=True,
)
FORMATS = (
    _HTML,
    _TEXT,
    _FEED,
    _PDF,
    _define_markup("html", "application/xhtml+xml", ".xhtml"),
    _define_markup("markdown", "text/markdown text/x-markdown", ".md .markdown"),
    _define_markup("mdx", "text/mdx text/x-mdx", ".mdx"),
    _define_markup("rst", "text/x-rst text/prs.fallenstein.rst", ".rst"),
    _define_markup("asciidoc", "text/asciidoc text/x-asciidoc", ".adoc .asciidoc"),
    _define_markup("org", "text/org text/x-org", ".org"),
    _define_markup("delimited", "text/csv text/x-csv application/csv", ".csv"),
    _define_markup("delimited", "text/tab-separated-values", ".tsv"),
    _define_markup("notebook", "application/x-ipynb+json", ".ipynb")._replace(
        size_factor=LARGE_FORMAT_FACTOR
    ),
    _define_archive("docx", f"{_OOXML}.wordprocessingml.document", ".docx"),
    _define_archive("xlsx", f"{_OOXML}.spreadsheetml.sheet", ".xlsx"),
    _define_archive("pptx", f"{_OOXML}.presentationml.presentation", ".pptx"),
    _define_archive("opendocument", f"{_ODF}.text", ".odt"),
    _define_archive("opendocument", f"{_ODF}.spreadsheet", ".ods"),
    _define_archive("opendocument", f"{_ODF}.presentation", ".odp"),
    _define_archive("epub", "epub+zip", ".epub"),
)
_UNIDENTIFIED = Format("", ("application/octet-stream",), size_factor=LARGE_FORMAT_FACTOR)
"""A download that only its first bytes can identify."""
_BY_MEDIA_TYPE = {name: entry for entry in FORMATS for name in entry.media_types}
_BY_SUFFIX = {suffix: entry for entry in FORMATS for suffix in entry.suffixes}

_XML_TYPE = re.compile(r"(?:application|text)/(?:(?:x-)?(?:rss|atom|rdf)\+)?xml")
_GENERIC_TYPE = re.compile(r"\w+/(?:x-)?(?:octet-?stream|(?:force-?)?download|binary|unknown)")
# Servers give these to files of several formats, so the suffix decides.
_AMBIGUOUS_TYPE = re.compile(
    r"application/(?:json|msword|(?:x-)?zip(?:-compressed)?"
    r"|vnd\.(?:ms-excel|ms-powerpoint|lotus-organizer))"
)
_UNINFORMATIVE_SUFFIX = re.compile(r"|\.(?:\d\w*|php|as[hp]x?|jsp|cfm|cgi|do|action)")
_TEXT_FILE_NAME = re.compile(
    r"(?i:readme)|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(?:S|LOG)|NEWS|CONTRIBUTING|INSTALL|TODO"
)
_LARGE_BODY_BYTES = 2**20
"""Extraction allocates about 20 times the size of a body, which malloc would retain."""
_PAGE_SOURCE = re.compile(r"/_sources/.*\.(?:txt|rst|ipynb)$")


def get_suffix(file_name: str) -> str:
    _, dot, suffix = file_name.rpartition(".")
    return f".{suffix.lower()}" if dot else ""


def find_format_by_name(file_name: str) -> Format | None:
    return _TEXT if _TEXT_FILE_NAME.fullmatch(file_name) else _BY_SUFFIX.get(get_suffix(file_name))


def detect_format(
    content_type: str, url: str, file_name: str = "", is_seed: bool = False
) -> Format | None:
    """Return the format that a response's headers and URL show, or None if it is unsupported.

    `file_name` is from the Content-Disposition header.
    """
    media_type = content_type.partition(";")[0].partition(",")[0].strip().lower()
    if _XML_TYPE.fullmatch(media_type):
        return _FEED if is_seed else None
    declared = _BY_MEDIA_TYPE.get(media_type)
    if declared and declared is not _TEXT:
        return declared
    path, _, query = url.partition("?")
    name = file_name or unquote(path.rpartition("/")[2])
    named = find_format_by_name(name)
    if declared:
        return named if named and not named.is_binary and named.module != "html" else declared
    if not media_type:
        return named or _HTML
    if _GENERIC_TYPE.fullmatch(media_type):
        is_unnamed = (query and not file_name) or _UNINFORMATIVE_SUFFIX.fullmatch(get_suffix(name))
        return named or (_UNIDENTIFIED if is_unnamed else None)
    return named if _AMBIGUOUS_TYPE.fullmatch(media_type) else None


def make_unsupported_error(content_type: str) -> PageRejectedError:
    media_type = content_type.partition(";")[0].strip()[:100] or "unknown"
    return PageRejectedError(
        Outcome.UNSUPPORTED, f"its type is {media_type}, which sitesift does not read"
    )


def _identify_content(source: RawContent) -> Format:
    """Refine the result of `detect_format` with the first bytes of the body."""
    detected = detect_format(source.content_type, source.url, source.file_name, source.is_seed)
    if detected is _UNIDENTIFIED or detected is _TEXT or not source.content_type:
        if source.body[:1024].lstrip().startswith(b"%PDF-"):
            return _PDF
        if source.body.startswith(b"PK\x03\x04"):
            detected = _BY_SUFFIX.get(detect_archive_suffix(source.body))
        elif detected is _HTML and b"\0\0" in source.body[:1024]:
            detected = None
    if detected is None or detected is _UNIDENTIFIED:
        raise make_unsupported_error(source.content_type)
    return detected


def extract(source: RawContent) -> Page:
    detected = _identify_content(source)
    if detected.module != "html" and _PAGE_SOURCE.search(source.url):
        raise PageRejectedError(
            Outcome.DUPLICATE, "it is the source text of one of the site's pages"
        )
    if detected.module != "html" and is_llms_full_txt(source.url):
        raise PageRejectedError(Outcome.DUPLICATE, "it repeats the text of the site's pages")
    if detected.module != "html" and is_llms_txt(source.url):
        detected = _LLMS_TXT
    page: Page = import_module(f"crawler.extract.{detected.module}").extract(source)
    document = page.document
    document.content_type = detected.media_types[0]
    document.title = document.title or source.file_name
    if "," not in source.language_header:  # a list names the audiences, not the text's language
        document.language = document.language or source.language_header
    if not detected.applies_headers:
        apply_header_relations(page, source)
        apply_robots_directives(page, source)
    page.signatures = compute_signatures(page)
    if len(source.body) > _LARGE_BODY_BYTES:
        release_free_memory()
    return page
