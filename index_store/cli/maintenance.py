"""The commands that verify, modify and copy an index."""

from argparse import ArgumentParser, Namespace

from index_store.admin.check import check_index
from index_store.admin.disks import add_disk, list_disks
from index_store.admin.reindex import rebuild_index
from index_store.admin.remove import remove_pages, remove_seed, undo_removal
from index_store.admin.settings import SETTINGS_OPTIONS
from index_store.admin.snapshot import write_snapshot
from index_store.cli.main import Action, add_index_option, add_json_option
from index_store.cli.output import print_json, print_list
from index_store.utils.allocator import tune_allocator
from index_store.utils.formatting import format_count, print_message, strip_control_characters


def check(parser: ArgumentParser) -> Action:
    add_json_option(parser)
    add_index_option(parser)

    def run(options: Namespace) -> int:
        problems = check_index(options.index)
        if options.json:
            print_json({"ok": not problems, "problems": problems})
        else:
            for line in problems or [f"{options.index} is intact."]:
                print_message(line)
        return 1 if problems else 0

    return run


def reindex(parser: ArgumentParser) -> Action:
    for name, (metavar, description, is_repeatable) in SETTINGS_OPTIONS.items():
        flag = f"--{name.replace('_', '-')}"
        if metavar:
            action = "append" if is_repeatable else "store"
            parser.add_argument(flag, action=action, metavar=metavar, help=description)
        else:
            parser.add_argument(flag, action="store_true", help=description)
    add_index_option(parser)

    def run(options: Namespace) -> None:
        tune_allocator()
        settings = {name: getattr(options, name) for name in SETTINGS_OPTIONS}
        pages = rebuild_index(options.index, **settings)
        print_message(f"Reindexed {format_count(pages, 'page')}.")

    return run


def remove(parser: ArgumentParser) -> Action:
    parser.add_argument("pattern", metavar="URL|PATTERN", help="a URL, or a glob such as '*/old/*'")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--undo", action="store_true", help="let the next crawl fetch them again")
    modes.add_argument(
        "--seed", action="store_true", help="delete this seed and the pages reached from it"
    )
    add_index_option(parser)

    def run(options: Namespace) -> None:
        if options.undo:
            undo_removal(options.index, options.pattern)
            return print_message("The next crawl will bring them back.")
        remove_function = remove_seed if options.seed else remove_pages
        removed = remove_function(options.index, options.pattern)
        print(*map(strip_control_characters, removed), sep="\n")
        hint = " Any that another seed reaches come back with: sitesift crawl" * options.seed
        return print_message(f"Removed {format_count(len(removed), 'page')}.{hint}")

    return run


def snapshot(parser: ArgumentParser) -> Action:
    parser.add_argument("destination", metavar="DEST", help="a new or empty directory")
    add_index_option(parser)

    def run(options: Namespace) -> None:
        write_snapshot(options.index, options.destination)
        print_message(f"Wrote {options.destination}.")

    return run


def disks(parser: ArgumentParser) -> Action:
    parser.add_argument("--add", metavar="DIR", help="add a segment directory, and rebalance")
    add_index_option(parser)

    def run(options: Namespace) -> None:
        if options.add:
            add_disk(options.index, options.add)
        print_list(list_disks(options.index), False, ("directory", "files", "bytes"), tuple)

    return run
