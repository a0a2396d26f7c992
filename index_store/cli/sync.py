"""The command that feeds an OpenSearch index."""

from argparse import ArgumentParser, Namespace

from index_store.cli.main import Action, add_index_option
from index_store.cli.progress import ProgressLine
from index_store.utils.formatting import (
    CONTROL_CHARACTERS,
    format_count,
    format_iso_time,
    print_message,
)
lazy from index_store.opensearch.sync import drop_source, list_sources, sync_index


def sync(parser: ArgumentParser) -> Action:
    parser.add_argument("location", metavar="LOCATION", help="opensearch+https://HOST:9200/NAME")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--source",
        metavar="NAME",
        help="the name under which this index's pages are kept (default: its catalog's id)",
    )
    modes.add_argument("--list", action="store_true", help="only list the sources at LOCATION")
    modes.add_argument("--drop", metavar="NAME", help="only remove this source and its pages")
    add_index_option(parser)

    def run(options: Namespace) -> None:
        if options.list:
            _print_sources(options.location)
        elif options.drop is not None:
            removed_count = drop_source(options.location, options.drop)
            print_message(f"Dropped {options.drop}: {format_count(removed_count, 'page')} removed.")
        else:
            progress = ProgressLine("Syncing")
            try:
                summary = sync_index(
                    options.index,
                    options.location,
                    source=options.source,
                    on_progress=progress.update,
                )
            finally:
                progress.clear()
            print_message(
                f"Synced {format_count(summary.page_count, 'page')} as the source "
                f"{summary.source}: {summary.sent_count:,} sent, {summary.removed_count:,} removed."
            )

    return run


def _print_sources(location: str) -> None:
    for source in list_sources(location):
        state = "incomplete"
        if source.is_complete and source.synced_at:
            state = format_iso_time(source.synced_at)
        fields = source.name, format_count(source.page_count, "page"), state, source.first_seed
        print(*(CONTROL_CHARACTERS.sub(" ", field) for field in fields), sep="\t")
