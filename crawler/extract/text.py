"""Plain text, and the decoding of every text format other than HTML."""

import re

from w3lib.encoding import html_encoding, to_unicode

from crawler.extract.page import Page, PageRejectedError, RawContent
from index_store.catalog.outcomes import Outcome
from index_store.document import Document

_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")
"""In saved terminal output. Its "m" would join the next word."""


def extract(source: RawContent) -> Page:
    return Page(Document(text=normalize_lines(decode_text(source))))


def decode_text(source: RawContent) -> str:
    """Return the text of `source`, with LF line endings."""
    # Without "<", a <meta charset> that the text only quotes can't select the encoding.
    encoding = html_encoding(source.content_type, source.body.replace(b"<", b" "), url=source.url)
    text = to_unicode(source.body, encoding).removeprefix("\ufeff")
    if "\0\0" in text[:1024]:
        raise PageRejectedError(Outcome.UNSUPPORTED, "it holds binary data, not text")
    return re.sub(r"\r\n?", "\n", _ANSI_COLOR.sub("", text))


def normalize_lines(text: str) -> str:
    """Collapse the whitespace in each line, and drop the empty lines."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
