"""The commands that give pages as Markdown."""

import sys
from argparse import ArgumentParser, Namespace

from index_store.api import open_index
from index_store.cli.main import Action, add_index_option, add_page_argument
from index_store.cli.progress import ProgressLine
from index_store.errors import SitesiftError
from index_store.utils.formatting import (
    CONTROL_CHARACTERS,
    discard_output,
    format_count,
    print_message,
)
lazy from index_store.export.exporter import FORMATS, export_index


def read(parser: ArgumentParser) -> Action:
    add_page_argument(parser)
    add_index_option(parser, allows_remote=True)

    def run(options: Namespace) -> None:
        with open_index(options.index) as index:
            markdown = index.get_markdown(options.page)
        print(CONTROL_CHARACTERS.sub(lambda c: c[0] if c[0] in "\n\t" else " ", markdown), end="")

    return run


def export(parser: ArgumentParser) -> Action:
    parser.add_argument(
        "--format", choices=FORMATS, default="jsonl", help="the output format (default: jsonl)"
    )
    parser.add_argument(
        "--output",
        metavar="PATH",
        help="a file for jsonl (default: standard output), a directory for the other formats",
    )
    parser.add_argument(
        "--sections", action="store_true", help="write one JSON line for each section"
    )
    add_index_option(parser)

    def run(options: Namespace) -> None:
        progress = ProgressLine("Exporting")
        output = None if options.output in ("-", "/dev/stdout") else options.output
        try:
            summary = export_index(
                options.index,
                output,
                format=options.format,
                sections=options.sections,
                on_progress=progress.update,
            )
        except OSError:
            discard_output(sys.stdout)  # the flush at exit would fail again
            raise
        finally:
            progress.clear()
        message = f"Exported {format_count(summary.page_count, 'page')}."
        if summary.removed_count:
            message += f" Removed {format_count(summary.removed_count, 'stale file')}."
        if summary.kept_count:
            kept = format_count(summary.kept_count, "file")
            message += f" Kept {kept} of hosts that this index does not have."
        print_message(message)
        if summary.conflicts:
            raise SitesiftError(
                f"Skipped {format_count(len(summary.conflicts), 'page')}, as an edited file, a "
                f"foreign file or a symlink is at the path. The first is {summary.conflicts[0]}. "
                "Move it, or give another --output."
            )

    return run
