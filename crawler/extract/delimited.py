"""CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from html import escape
from io import StringIO

from crawler.extract import conversion
from crawler.extract.page import Page, RawContent
from crawler.extract.text import decode_text

_DELIMITERS = "\t;,|"
"""A tie goes to the first, as a file with semicolons often has decimal commas."""
_SAMPLE_LENGTH = 2**15
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=([^"\n])"?\n', re.IGNORECASE)


def extract(source: RawContent) -> Page:
    text = decode_text(source)
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    if declaration := _EXCEL_DELIMITER_LINE.match(text):
        delimiter, text = declaration[1], text[declaration.end() :]
    else:
        delimiter = max(_DELIMITERS, key=lambda d: _count_regular_rows(text[:_SAMPLE_LENGTH], d))
    rows = ([escape(cell.strip()) for cell in row] for row in _read_rows(text, delimiter))
    table = conversion.render_table(rows, conversion.SizeBudget())
    return conversion.parse_converted(table, source)


def _read_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _count_regular_rows(sample: str, delimiter: str) -> int:
    """Count the rows of the most common width. `csv.Sniffer` fails on a title above the header."""
    widths = Counter(len(row) for row in _read_rows(sample, delimiter) if len(row) > 1)
    return max(widths.values(), default=0)
