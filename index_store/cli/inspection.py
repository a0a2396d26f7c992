"""The commands that inspect an index."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from operator import attrgetter

from index_store import models
from index_store.admin.report import iter_report_lines
from index_store.api import Index, open_index
from index_store.catalog.outcomes import Outcome
from index_store.cli.main import (
    Action,
    add_index_option,
    add_json_option,
    add_page_argument,
    parse_non_negative_int,
)
from index_store.cli.output import print_fields, print_json, print_list
from index_store.utils.formatting import format_count, print_message, strip_control_characters

_MAX_LISTED_URLS = 20


def _make_index_action(
    parser: ArgumentParser, action: Callable[[Index, Namespace], int | None]
) -> Action:
    add_index_option(parser)

    def run(options: Namespace) -> int | None:
        with open_index(options.index) as index:
            return action(index, options)

    return run


def _truncate_list(urls: list[str]) -> list[str]:
    remaining = len(urls) - _MAX_LISTED_URLS
    return (
        urls
        if remaining <= 0
        else [*urls[:_MAX_LISTED_URLS], f"and {remaining:,} more (--json has all)"]
    )


def pages(parser: ArgumentParser) -> Action:
    add_json_option(parser)

    def print_result(index: Index, options: Namespace) -> None:
        headers = ("id", "depth", "url", "title")
        print_list(index.pages(), options.json, headers, attrgetter(*headers))

    return _make_index_action(parser, print_result)


def page(parser: ArgumentParser) -> Action:
    add_page_argument(parser)
    add_json_option(parser)

    def print_result(index: Index, options: Namespace) -> None:
        result = index.page(options.page)
        if options.json:
            return print_json(result)
        fields = {
            name.replace("_", " "): getattr(result, name) for name in result.__struct_fields__
        }
        fields["words"] = "; ".join(
            f"{stem} {frequency}" for stem, frequency in result.words.items()
        )
        return print_fields(fields)

    return _make_index_action(parser, print_result)


def word(parser: ArgumentParser) -> Action:
    parser.add_argument("word", metavar="WORD", help="a word or a stem")
    add_json_option(parser)

    def get_cells(posting: models.Posting) -> tuple[object, ...]:
        positions = " ".join(map(str, posting.positions))
        return posting.url, posting.frequency, posting.title_frequency, positions

    def print_result(index: Index, options: Namespace) -> None:
        headers = ("url", "frequency", "in title", "positions")
        if not print_list(index.word(options.word), options.json, headers, get_cells):
            print_message(f"No page holds {options.word!r}. List the stems with: sitesift words")

    return _make_index_action(parser, print_result)


def words(parser: ArgumentParser) -> Action:
    parser.add_argument(
        "prefix",
        nargs="?",
        default="",
        metavar="PREFIX",
        help="list only the stems with this prefix",
    )
    add_json_option(parser)

    def print_result(index: Index, options: Namespace) -> None:
        entries = index.words(options.prefix)
        if not print_list(entries, options.json, ("word", "pages"), lambda w: (w.word, w.pages)):
            shorter = f" that starts with {options.prefix!r}. Try a shorter prefix"
            print_message(f"The index holds no stem{shorter if options.prefix else ''}.")

    return _make_index_action(parser, print_result)


def why(parser: ArgumentParser) -> Action:
    parser.add_argument("url", metavar="URL", help="any URL, or a path on the site")
    add_json_option(parser)

    def print_result(index: Index, options: Namespace) -> None:
        result = index.why(options.url)
        if options.json:
            return print_json(result)
        return print_fields(
            {
                "url": result.url,
                "outcome": result.outcome,
                "reason": result.reason if result.reason != Outcome.INDEXED else "",
                "leads to": result.target,
                "what to do": result.advice,
                "linked from": _truncate_list(result.linked_from),
            }
        )

    return _make_index_action(parser, print_result)


def broken(parser: ArgumentParser) -> Action:
    parser.add_argument("--strict", action="store_true", help="exit with 1 if any link is broken")
    add_json_option(parser)

    def get_cells(link: models.BrokenLink) -> tuple[object, ...]:
        return link.url, link.reason, " ".join(_truncate_list(link.linked_from))

    def print_result(index: Index, options: Namespace) -> int:
        headers = ("url", "reason", "linked from")
        link_count = print_list(index.broken(), options.json, headers, get_cells)
        if not link_count:
            print_message("No broken links.")
        return 1 if link_count and options.strict else 0

    return _make_index_action(parser, print_result)


def status(parser: ArgumentParser) -> Action:
    add_json_option(parser)

    def print_result(index: Index, options: Namespace) -> None:
        result = index.status()
        if options.json:
            return print_json(result)
        crawl = result.crawl
        progress = crawl.progress if crawl else {}
        rate, failed_count = progress.get("rate"), progress.get("failed")
        unsearchable = f"{format_count(result.unsearchable, 'page')} stored, but not yet searchable"
        return print_fields(
            {
                "pages": f"{result.pages:,}",
                "words": f"{result.words:,}",
                "size": f"{result.bytes / 1e6:,.1f} MB",
                "seeds": _truncate_list(result.seeds),
                "crawl": crawl and f"{crawl.state}; began {crawl.started_at}, {crawl.seconds:g} s",
                "rate": f"{rate:g} a second" if rate else "",
                "failed": f"{failed_count:,} in this crawl" if failed_count else "",
                "pending": f"{result.pending:,}",
                "outcomes": [f"{total:,} {name}" for name, total in result.outcomes.items()],
                "not indexed": unsearchable if result.unsearchable else "",
                "what to do": result.advice,
                "held back": [
                    line for site in result.held_back_sites for line in (site.cause, site.remedy)
                ],
                "workers": [
                    f"{worker['name']}: {format_count(worker['pages'], 'page')}, "
                    f"{worker['rate']:g} a second, last contact {worker['last_contact']}"
                    for worker in result.workers
                ],
            }
        )

    return _make_index_action(parser, print_result)


def report(parser: ArgumentParser) -> Action:
    for name, noun in (("keywords", "stems"), ("links", "child links")):
        help_text = f"{noun} for each page (default: 10; 0 is all)"
        parser.add_argument(
            f"--{name}", type=parse_non_negative_int, default=10, metavar="N", help=help_text
        )

    def print_result(index: Index, options: Namespace) -> None:
        for line in iter_report_lines(index, options.keywords, options.links):
            print(strip_control_characters(line))

    return _make_index_action(parser, print_result)
