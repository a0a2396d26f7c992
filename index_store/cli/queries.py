"""The `queries` command: a report on the file that `serve --query-log` writes."""

import codecs
import heapq
import io
import unicodedata
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from index_store.cli.main import Action, add_json_option, parse_non_negative_int
from index_store.cli.output import BOLD, apply_style, print_json, print_list
from index_store.errors import SitesiftError
from index_store.utils.formatting import format_count, print_message


class _Entry(msgspec.Struct):
    query: str
    total: int
    corrected: str | None = None


class _QueryCount(msgspec.Struct):
    """`total` and `corrected` are those of the query's last entry."""

    query: str
    count: int
    total: int
    corrected: str | None


def _read_lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        is_utf16 = file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        with io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8", "surrogateescape") as text:
            yield from filter(None, (line.strip("\ufeff\0\x1a \t\n") for line in text))


def _count_queries(path: Path) -> list[_QueryCount]:
    counts: dict[str, _QueryCount] = {}
    invalid_count = 0
    for line in _read_lines(path):
        try:
            entry = msgspec.json.decode(line, type=_Entry)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            invalid_count += 1
            continue
        query = " ".join(unicodedata.normalize("NFC", entry.query).lower().split())
        key = query.casefold()
        count = counts[key].count if key in counts else 0
        counts[key] = _QueryCount(query, count + 1, entry.total, entry.corrected)
    if invalid_count and not counts:
        raise SitesiftError(
            f"{path} has no UTF-8 JSON line with `query` and `total`. Give an uncompressed file "
            "from: sitesift serve --query-log FILE"
        )
    if invalid_count:
        print_message(f"Skipped {format_count(invalid_count, 'invalid line')} of {path}.")
    return list(counts.values())


def _select_commonest(rows: Iterable[_QueryCount], limit: int) -> list[_QueryCount]:
    return heapq.nsmallest(limit, rows, key=lambda row: (-row.count, row.query))


def _print_section(title: str, rows: list[_QueryCount]) -> None:
    print(apply_style(title, BOLD))
    headers = ("searches", "query", "hits", "respelled as")
    if not print_list(
        rows, False, headers, lambda r: (r.count, r.query, r.total, r.corrected or "")
    ):
        print("None.")


def queries(parser: ArgumentParser) -> Action:
    parser.add_argument("file", metavar="FILE", help="the file of serve --query-log")
    parser.add_argument(
        "--limit",
        type=parse_non_negative_int,
        default=20,
        metavar="N",
        help="queries in each list (default: 20; 0 is all)",
    )
    add_json_option(parser)

    def run(options: Namespace) -> None:
        try:
            rows = _count_queries(Path(options.file))
        except UnicodeError:
            raise SitesiftError(f"{options.file} is not valid UTF-16. Save it as UTF-8.") from None
        limit, search_count = options.limit or len(rows), sum(row.count for row in rows)
        commonest = _select_commonest(rows, limit)
        # A respelled query's hits are those of other words, so it may need a synonym too.
        no_hits = _select_commonest((row for row in rows if row.corrected or not row.total), limit)
        if options.json:
            print_json({"searches": search_count, "commonest": commonest, "no_hits": no_hits})
        else:
            _print_section(f"Commonest queries (searches: {search_count:,})", commonest)
            print()
            _print_section("Queries with no hits, or respelled", no_hits)

    return run
