"""PDF. Each page of the file is a section."""

import ctypes
import re
from contextlib import closing, suppress

import pypdfium2

from crawler.extract.dates import parse_first_date
from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.extract.pdf_text import compose_accents, resolve_hyphens
from crawler.extract.text import normalize_lines
from crawler.extract.titles import clean_title
from index_store.catalog.outcomes import Outcome
from index_store.document import SECTION_MARK, Document

_MAX_TITLE_LENGTH = 150
_MAX_LANGUAGE_LENGTH = 64
_DAMAGED = "the PDF is damaged, and can't be opened"


def extract(source: RawContent) -> Page:
    try:
        with pypdfium2.PdfDocument(source.body) as pdf:
            return Page(_read_document(pdf), declared_date=_read_date(pdf))
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower() or "security" in str(error).lower():
            raise PageRejectedError(Outcome.UNSUPPORTED, "the PDF is encrypted") from None
        raise PageRejectedError(Outcome.FAILED, _DAMAGED) from None


def _read_document(pdf: pypdfium2.PdfDocument) -> Document:
    page_texts = [_read_page_text(pdf, index) for index in range(len(pdf))]
    if not any(page_texts):
        if None in page_texts:
            raise PageRejectedError(Outcome.FAILED, _DAMAGED)
        raise PageRejectedError(
            Outcome.UNSUPPORTED, "the PDF has no text: it is scanned, and needs OCR"
        )
    text, other_spellings = resolve_hyphens(
        "\n".join(SECTION_MARK + (page_text or "") for page_text in page_texts)
    )
    first_line = text.lstrip().partition("\n")[0][:_MAX_TITLE_LENGTH]
    return Document(
        title=clean_title(_read_metadata(pdf, "Title")) or first_line,
        text=text,
        boilerplate="\n".join(other_spellings),  # searchable, but not shown in snippets
        sections="\n".join(f"page={n}\tPage {n}" for n in range(1, len(page_texts) + 1)),
        headings="\n".join(_read_bookmarks(pdf)),
        description=_read_metadata(pdf, "Subject"),
        keywords=_read_metadata(pdf, "Keywords"),
        language=_read_language(pdf),
    )


def _read_page_text(pdf: pypdfium2.PdfDocument, index: int) -> str | None:
    """Return None if the page is damaged."""
    try:
        with closing(pdf[index]) as page:
            return normalize_lines(compose_accents(page.get_textpage().get_text_range()))
    except pypdfium2.PdfiumError:
        return None


def _read_metadata(pdf: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return " ".join(pdf.get_metadata_value(key).split())
    except UnicodeDecodeError:
        return ""


def _read_date(pdf: pypdfium2.PdfDocument) -> float | None:
    """Convert a date such as D:20260131120000+01'00' to ISO 8601."""
    values = (_read_metadata(pdf, key).removeprefix("D:") for key in ("ModDate", "CreationDate"))
    return parse_first_date(
        re.sub(r"^(\d{8})(?=\d)", r"\1T", re.sub("'|Z.*", "", value)) for value in values
    )


def _read_bookmarks(pdf: pypdfium2.PdfDocument) -> list[str]:
    titles = []
    for bookmark in pdf.get_toc():
        with suppress(UnicodeDecodeError):
            titles.append(" ".join(bookmark.get_title().split()))
    return titles


def _read_language(pdf: pypdfium2.PdfDocument) -> str:
    buffer = (ctypes.c_ushort * _MAX_LANGUAGE_LENGTH)()
    pypdfium2.raw.FPDFCatalog_GetLanguage(pdf, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").partition("\0")[0]
