"""Command dispatch, and the conversion of errors to a one-line message and an exit status."""

import argparse
import io
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from index_store.errors import DamagedIndexError, SitesiftError, UsageError, suggest
from index_store.store.io_errors import make_damaged_catalog_error
from index_store.store.paths import CATALOG, DEFAULT_INDEX, is_location
from index_store.utils.formatting import discard_output, print_message, write_to_stderr
from index_store.utils.parsing import parse_bounded_int
from index_store.version import VERSION
lazy from index_store.admin.check import check_index

_MAX_INT_ARGUMENT = 10**12 - 1

type Action = Callable[[argparse.Namespace], int | None]


class Command(NamedTuple):
    module: str
    """Defines a function with the command's name, which adds its options and returns its Action.

    The module is imported on demand, to keep startup fast.
    """
    summary: str


_SEARCH, _INSPECTION, _MAINTENANCE = (
    f"index_store.cli.{name}" for name in ("search", "inspection", "maintenance")
)
COMMANDS = {
    "search": Command(_SEARCH, "search the index"),
    "similar": Command(_SEARCH, "find pages similar to a page"),
    "serve": Command("index_store.cli.serve", "serve the search page and the JSON API"),
    "mcp": Command("index_store.cli.mcp", "serve the index to an assistant, over MCP on stdio"),
    "pages": Command(_INSPECTION, "list the searchable pages, in crawl order"),
    "page": Command(_INSPECTION, "show one page and its words"),
    "read": Command(
        "index_store.cli.export", "print a page, or with URL#anchor a section, as Markdown"
    ),
    "export": Command(
        "index_store.cli.export", "write every page as JSON lines, Markdown or llms.txt"
    ),
    "word": Command(_INSPECTION, "list the pages that contain a word, with its positions"),
    "words": Command(_INSPECTION, "list the stems"),
    "why": Command(_INSPECTION, "show a URL's crawl outcome, and how to change it"),
    "broken": Command(_INSPECTION, "list the links that failed, and the pages that contain them"),
    "status": Command(_INSPECTION, "show the size of the index and the progress of its crawl"),
    "report": Command(_INSPECTION, "print the text of spider_result.txt"),
    "queries": Command("index_store.cli.queries", "report the queries of serve --query-log"),
    "check": Command(_MAINTENANCE, "verify the index"),
    "reindex": Command(_MAINTENANCE, "rebuild the inverted index from the stored pages"),
    "remove": Command(_MAINTENANCE, "remove pages, and exclude them from later crawls"),
    "snapshot": Command(_MAINTENANCE, "write a consistent, self-contained copy"),
    "disks": Command(_MAINTENANCE, "list the segment directories, or add one"),
    "sync": Command("index_store.cli.sync", "bring an OpenSearch index up to date with this one"),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")

    def parse(self, arguments: Sequence[str]) -> argparse.Namespace:
        # If -h were registered, argparse would match it to every query that starts with it.
        arguments = ["--help" if argument == "-h" else argument for argument in arguments]
        options, unknown = self.parse_known_intermixed_args(arguments)
        if unknown and getattr(options, "query", None) == []:
            options.query = unknown  # such as --force
        elif unknown and unknown[0].startswith("-"):
            name = unknown[0].partition("=")[0]
            suggestion = suggest(name, list(self._option_string_actions))
            quoting = " To search for it, quote the whole query." if "query" in options else ""
            raise UsageError(f"There is no option {name}. {suggestion}{quoting}")
        elif unknown:
            self.error(f"{unknown[0]!r} is one argument too many")
        return options


class StoreOneIndex(argparse.Action):
    """Refuses a second --index, which argparse would let replace the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, *_: Any
    ) -> None:
        if getattr(options, self.dest) is not self.default:
            raise UsageError(
                f"{parser.prog} takes one --index. Run it once for each; only search, serve and "
                "mcp take several."
            )
        setattr(options, self.dest, value)


class _AppendIndex(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, options: argparse.Namespace, value: Any, *_: Any
    ) -> None:
        earlier = [] if options.index is self.default else options.index
        options.index = [*earlier, value]


def _parse_directory(text: str) -> Path:
    if is_location(text):
        raise argparse.ArgumentTypeError(
            "this command needs an index directory; only search, similar, read, serve and mcp "
            "take an OpenSearch location"
        )
    return Path(text).expanduser()


def _parse_index(text: str) -> Path | str:
    return text if is_location(text) else _parse_directory(text)


def add_index_option(
    parser: argparse.ArgumentParser, *, repeatable: bool = False, allows_remote: bool = False
) -> None:
    remote = ", or opensearch+https://HOST:PORT/NAME" if allows_remote else ""
    several = "; repeat it to search several as one" if repeatable else ""
    parser.add_argument(
        "--index",
        action=_AppendIndex if repeatable else StoreOneIndex,
        type=_parse_index if allows_remote else _parse_directory,
        default=[Path(DEFAULT_INDEX)] if repeatable else Path(DEFAULT_INDEX),
        metavar="DIR",
        help=f"the index directory (default: ./{DEFAULT_INDEX}){remote}{several}",
    )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_page_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "page",
        type=lambda text: int(text) if text.isdecimal() and len(text) < 20 else text,
        metavar="URL",
        help="a page's URL, or its id",
    )


def parse_non_negative_int(text: str) -> int:
    if (value := parse_bounded_int(text, 0, _MAX_INT_ARGUMENT)) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return value


def build(name: str, command: Command) -> tuple[Parser, Action]:
    description = f"{command.summary[0].upper()}{command.summary[1:]}."
    parser = Parser(
        prog=f"sitesift {name}", description=description, allow_abbrev=False, add_help=False
    )
    parser.add_argument("--help", action="help", help="show this help")
    return parser, getattr(import_module(command.module), name)(parser)


def format_overview(commands: dict[str, Command]) -> str:
    entries = "\n".join(f"  {name:<9} {command.summary}" for name, command in commands.items())
    return (
        "usage: sitesift COMMAND [options]\n\n"
        "A search engine for a site, in one command:\n"
        "  sitesift crawl https://example.org/\n  sitesift search 'some words'\n\n"
        f"commands:\n{entries}\n\nFor a command's options: sitesift COMMAND --help"
    )


def run_command(arguments: Sequence[str], commands: dict[str, Command]) -> int:
    return run_with_error_handling(lambda: _dispatch_command(list(arguments), commands))


def run_with_error_handling(action: Callable[[], int]) -> int:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # its descriptor was closed at startup
            setattr(sys, name, Path(os.devnull).open("w", errors="backslashreplace"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = 0
    try:
        status = action()
        sys.stdout.flush()
        return status
    except SitesiftError as error:
        print_message(f"sitesift: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe
        discard_output(sys.stdout)
        return status
    except OSError as error:
        print_message(
            f"sitesift: {error.filename or 'Output'}: {error.strerror}. Check the disk and path."
        )
        return 1
    finally:
        write_to_stderr("")  # flushes what `logging` failed to write


def _dispatch_command(arguments: list[str], commands: dict[str, Command]) -> int:
    if not arguments:
        write_to_stderr(f"{format_overview(commands)}\n")
        return UsageError.exit_status
    start = 0
    while arguments[start] == "--index" and len(arguments) > start + 2:
        start += 2
    arguments.insert(0, arguments.pop(start))
    if arguments[0] == "help" and len(arguments) > 1:
        arguments = [arguments[1], "--help"]
    name, *command_arguments = arguments
    if name in ("-h", "--help", "help", "--version"):
        print(f"sitesift {VERSION}" if name == "--version" else format_overview(commands))
        return 0
    if name not in commands:
        raise UsageError(f"There is no command {name!r}. {suggest(name, list(commands))}")
    parser, action = build(name, commands[name])
    options = parser.parse(command_arguments)
    index = getattr(options, "index", None) or DEFAULT_INDEX
    directories = [Path(each) for each in (index if isinstance(index, list) else [index])]
    try:
        return action(options) or 0
    except SitesiftError, OSError:
        raise
    except Exception as error:
        if isinstance(error, sqlite3.DatabaseError) and len(directories) == 1:
            raise make_damaged_catalog_error(directories[0], error) from None
        # Reads skip validation for speed, so corruption can surface as any exception.
        for directory in directories:
            if (directory / CATALOG).is_file() and (problems := check_index(directory)):
                raise DamagedIndexError(problems[0]) from None
        raise
