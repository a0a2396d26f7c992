"""Output formatting: tables and color on a terminal, plain text in a pipe."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
lazy import json

import msgspec

from index_store.utils.formatting import CONTROL_CHARACTERS, strip_control_characters

BOLD, DIM, GREEN, YELLOW = "1", "2", "32", "1;33"
_WIDTH_SAMPLE_ROWS = 500
_NON_ASCII = re.compile("[^ -~]")


def apply_style(text: object, style: str) -> str:
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR")
    return (
        strip_control_characters(text)
        if plain
        else f"\x1b[{style}m{strip_control_characters(text)}\x1b[0m"
    )


def print_json(value: object) -> None:
    text = msgspec.json.encode(value).decode()
    # In another encoding, the stream's own escapes would not be JSON.
    pattern = CONTROL_CHARACTERS if sys.stdout.encoding == "utf-8" else _NON_ASCII
    print(pattern.sub(lambda match: json.dumps(match[0])[1:-1], text))


def print_list[T](
    items: Iterable[T],
    as_json: bool,
    headers: Sequence[str],
    get_cells: Callable[[T], Sequence[object]],
) -> int:
    """Stream `items` as JSON lines or table rows, and return their count."""
    total = 0
    if as_json:
        for item in items:
            print_json(item)
            total += 1
        return total
    rows = (
        ["" if cell is None else strip_control_characters(cell) for cell in get_cells(item)]
        for item in items
    )
    first = list(islice(rows, _WIDTH_SAMPLE_ROWS))
    widths = [max(map(len, column)) for column in zip(headers, *first, strict=True)]
    is_table = sys.stdout.isatty()

    def pad_row(row: Sequence[str]) -> str:
        return "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()

    if is_table and first:
        print(apply_style(pad_row(headers), BOLD))
    for row in chain(first, rows):
        print(pad_row(row) if is_table else "\t".join(row))
        total += 1
    return total


def print_fields(fields: dict[str, object]) -> None:
    """Print one name and value per line. A list value takes one line per item."""
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        for index, item in enumerate(value if isinstance(value, list) else [value]):
            if item not in ("", None):
                print(
                    apply_style(("" if index else f"{name}:").ljust(width), DIM)
                    + strip_control_characters(item)
                )
