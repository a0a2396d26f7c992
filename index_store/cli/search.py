"""The `search` and `similar` commands."""

from argparse import ArgumentParser, Namespace

from index_store.api import Hit, Results, open_index
from index_store.cli import output
from index_store.cli.main import (
    Action,
    add_index_option,
    add_json_option,
    add_page_argument,
    parse_non_negative_int,
)
from index_store.cli.output import apply_style
from index_store.errors import UsageError
from index_store.search.searcher import RANKS, SORTS
from index_store.utils.formatting import (
    format_count,
    print_message,
    split_highlights,
    strip_control_characters,
)

_SECTION_WIDTH = 100


def _add_result_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--limit", type=parse_non_negative_int, metavar="N", help="hits to show (10; 50 for vsm)"
    )
    parser.add_argument(
        "--offset", type=parse_non_negative_int, default=0, metavar="N", help="hits to skip"
    )
    parser.add_argument(
        "--rank", choices=RANKS, help="the ranking (default: hybrid with vectors, else bm25)"
    )
    parser.add_argument(
        "--sort", choices=SORTS, default=SORTS[0], help="by score (default), or newest first"
    )
    parser.add_argument("--full", action="store_true", help="add dates, sizes, stems and links")
    parser.add_argument("--explain", action="store_true", help="show the components of each score")
    add_json_option(parser)


def search(parser: ArgumentParser) -> Action:
    parser.add_argument(
        "query",
        nargs="*",
        metavar="QUERY",
        help='words, "a phrase", +required, -excluded, prefix*, AND, OR, NOT, brackets, '
        "title:, site:, path:, lang:, type:, after:, before:",
    )
    _add_result_options(parser)
    add_index_option(parser, repeatable=True, allows_remote=True)

    def run(options: Namespace) -> None:
        if not options.query:
            raise UsageError("Give a query: sitesift search 'some words'")
        with open_index(options.index) as index:
            query = " ".join(options.query)
            _print_results(
                index.search(query, options.limit, options.offset, options.rank, sort=options.sort),
                options,
            )

    return run


def similar(parser: ArgumentParser) -> Action:
    add_page_argument(parser)
    _add_result_options(parser)
    add_index_option(parser, allows_remote=True)

    def run(options: Namespace) -> None:
        with open_index(options.index) as index:
            _print_results(
                index.similar(
                    options.page, options.limit, options.offset, options.rank, sort=options.sort
                ),
                options,
            )

    return run


def _print_results(results: Results, options: Namespace) -> None:
    if options.json:
        output.print_json(results.to_dict(full=options.full, explain=options.explain))
        return
    if results.corrected:
        print_message(
            f"No page has {results.query!r} as typed. Showing results for: {results.corrected}"
        )
    for hit in results:
        _print_hit(hit, options)
    if results.suggestion:
        print_message(f"Did you mean: {results.suggestion}")
    if not results.total:
        print_message(f"No page matches {results.query!r}. Try fewer or other words.")
    elif results:
        last = options.offset + len(results)
        more = f" For more: --offset {last}" if last < results.total else ""
        print_message(
            f"{options.offset + 1} to {last} of {format_count(results.total, 'page')}.{more}"
        )
    else:
        print_message(f"{format_count(results.total, 'page')} in all, and none in that range.")


def _print_hit(hit: Hit, options: Namespace) -> None:
    print(
        apply_style(f"{hit.score:.4f}", output.DIM),
        apply_style(hit.short_title or hit.url, output.BOLD),
    )
    lines = [apply_style(hit.url, output.GREEN)]
    if hit.index:
        lines[0] += apply_style(f" [{hit.index}]", output.DIM)
    if hit.pinned:
        lines[0] += apply_style(" (pinned)", output.DIM)
    if options.sort == "date" and not options.full:
        lines.append(hit.last_modified)
    if options.full:
        lines.append(f"{hit.last_modified}, {hit.size}")
        lines.append(
            strip_control_characters(
                "; ".join(f"{stem} {frequency}" for stem, frequency in hit.keywords)
            )
        )
        lines += [f"parent: {strip_control_characters(url)}" for url in hit.parents]
        lines += [f"child: {strip_control_characters(url)}" for url in hit.children]
    if hit.section and hit.section.title not in (hit.title, hit.short_title):
        anchor = hit.section.url.removeprefix(hit.url)
        title = hit.section.title
        if len(title) > _SECTION_WIDTH:
            title = f"{title[: _SECTION_WIDTH - 1]}…"
        lines.append(apply_style(f"§ {title} ({anchor})", output.DIM))
    if hit.snippet:
        lines.append(_format_snippet(hit))
    if hit.alternates:
        first, *others = hit.alternates
        more = f" and {len(others)} more" if others else ""
        lines.append(apply_style(f"also at {first}{more}", output.DIM))
    for signal, words, score in hit.explain() if options.explain else ():
        lines.append(
            apply_style(f"{score:+9.4f}  {signal}{': ' if words else ''}{words}", output.DIM)
        )
    print("".join(f"    {line}\n" for line in lines))


def _format_snippet(hit: Hit) -> str:
    return "".join(
        strip_control_characters(plain) + (highlight and apply_style(highlight, output.YELLOW))
        for plain, highlight in split_highlights(hit.snippet, hit.marks)
    )
