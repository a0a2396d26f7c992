"""A segment's fields and position space.

All tokens of a segment share one position space, ordered by page and then by field. Each field
starts on a block of 32 positions, so one lookup by block yields a position's page and field. A
stored position is `position << TAG_BITS | tag`, where the tag hashes the surface form, or is
SUBWORD_TAG.
"""

import re
from enum import IntEnum
from urllib.parse import unquote
from zlib import crc32

import numpy as np

from index_store.analysis.folding import fold_accents
from index_store.analysis.stemming import TAG_BITS, get_primary_language
from index_store.analysis.tokenizer import SEPARATORS_TO_SPACES
from index_store.catalog.records import StoredPage
from index_store.document import get_type_name
from index_store.segments.arrays import Array

BLOCK_BITS = 5
BLOCK_SHIFT = TAG_BITS + BLOCK_BITS
TAG_MASK = (1 << TAG_BITS) - 1
POSITION_INCREMENT_GAP = 6
"""Unused positions between fields and between lines, which phrases therefore cannot span."""
LINE_BREAK = b"\x02"
KEYWORD_PREFIX = b"\x01"
"""Marks an untokenized metadata term, such as a page's site or language."""
_MAX_KEYWORD_LENGTH = 512
_DEFINITION = re.compile(rb"\n(\w{1,64})\t(?:\S+ )?\1\b", re.IGNORECASE)


class Field(IntEnum):
    TITLE = 0
    HEADINGS = 1
    ANCHORS = 2
    URL = 3
    DESCRIPTION = 4
    EMPHASIS = 5
    ALT = 6
    BODY = 7
    BOILERPLATE = 8
    KEYWORD_TERMS = 9


FIELD_COUNT = len(Field)


def make_field_mask(*fields: Field) -> Array:
    return np.isin(np.arange(FIELD_COUNT), fields)


TITLE_FIELDS = make_field_mask(Field.TITLE)
BODY_FIELDS = make_field_mask(Field.BODY, Field.BOILERPLATE)
TITLE_LIKE_FIELDS = make_field_mask(Field.TITLE, Field.HEADINGS, Field.ANCHORS, Field.URL)
PHRASE_FIELDS = TITLE_FIELDS | BODY_FIELDS | make_field_mask(Field.DESCRIPTION, Field.ALT)

_SEPARATORS_BUT_NEWLINE = SEPARATORS_TO_SPACES[:10] + b"\n" + SEPARATORS_TO_SPACES[11:]


def count_blocks(lengths: Array) -> Array:
    """Return the number of blocks that a field of each of `lengths` occupies."""
    padded = lengths.astype(np.int64) + POSITION_INCREMENT_GAP + (1 << BLOCK_BITS) - 1
    return np.where(lengths > 0, padded >> BLOCK_BITS, 0)


def make_keyword_term(name: str, value: str) -> bytes:
    text = "\x03".join(fold_accents(value.casefold()).replace("\0", " ").split())
    return KEYWORD_PREFIX + f"{name}:{text}"[:_MAX_KEYWORD_LENGTH].encode(errors="replace")


def make_exact_title_term(title: str) -> bytes:
    """Return the keyword term for `title`. A hash leads, as lookup uses the first 8 bytes."""
    text = make_keyword_term("", title)
    return b"%b=%06x%b" % (KEYWORD_PREFIX, crc32(text) >> 8, text[1:])


def make_definition_term(name: bytes) -> bytes:
    """Return the keyword term for a section whose anchor and heading are both `name`."""
    return b"%b#%b" % (KEYWORD_PREFIX, name.lower())


def get_keyword_value(term: bytes) -> str:
    return term.partition(b":")[2].decode(errors="replace").replace("\x03", " ")


def _replace_separators(text: bytes) -> bytes:
    return text.translate(SEPARATORS_TO_SPACES)


def _mark_line_breaks(text: bytes) -> bytes:
    return text.translate(_SEPARATORS_BUT_NEWLINE).replace(b"\n", b" " + LINE_BREAK + b" ")


def get_field_texts(page: StoredPage) -> list[bytes]:
    """Return the space-separated chunks of each Field of `page`."""
    text = page.text
    _, _, host, path = unquote(page.url).split("/", 3)
    keyword_terms = [
        make_keyword_term("site", host),
        make_keyword_term("path", f"/{path}"),
        make_keyword_term("type", get_type_name(page.content_type)),
    ]
    if page.language:
        keyword_terms.append(make_keyword_term("lang", get_primary_language(page.language)))
    if text.title:
        keyword_terms.append(make_exact_title_term(text.title.decode()))
    keyword_terms += map(make_definition_term, _DEFINITION.findall(b"\n" + text.sections))
    # Only the last two segments of a file: path describe the page itself.
    path_segments = path.split("/")[-2:] if page.url.startswith("file:") else path.split("/")
    name, dot, suffix = path_segments[-1].rpartition(".")
    if dot and len(suffix) <= 5 and suffix.isalpha():
        path_segments[-1] = name
    return [
        _replace_separators(text.title),
        _mark_line_breaks(text.headings),
        b"",
        _replace_separators(" ".join(path_segments).encode()),
        _mark_line_breaks(b"\n".join(filter(None, (text.description, text.keywords)))),
        _mark_line_breaks(text.emphasis),
        _mark_line_breaks(text.alt),
        _replace_separators(text.text),
        _replace_separators(text.boilerplate),
        b" ".join(keyword_terms),
    ]


def make_anchor_field_texts(anchor_texts: bytes) -> list[bytes]:
    """Return field texts that are empty except for Field.ANCHORS."""
    fields = [b""] * FIELD_COUNT
    fields[Field.ANCHORS] = _mark_line_breaks(anchor_texts)
    return fields
