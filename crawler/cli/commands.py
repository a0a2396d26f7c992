"""The commands that crawl."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Container

from crawler.config.options import (
    GROUPS,
    OPTIONS,
    Options,
    format_flag,
    merge_config_file,
    parse_bool,
    validate_options,
)
from index_store.cli.main import Action, StoreOneIndex
lazy from crawler.cli.demo import run_demo
lazy from crawler.cli.runner import run_crawl
lazy from crawler.cli.worker_main import run_worker

_WORKER_OPTIONS = (
    *("redis", "batch", "spool", "auth", "login", "login_field", "header", "cookies", "ca_bundle"),
    *("config", "metrics_port", "metrics_host", "log_json", "settings"),
)


def _add_options(parser: ArgumentParser, names: Container[str]) -> None:
    parser.set_defaults(index=None)
    for title, options in GROUPS.items():
        group = parser.add_argument_group(title)
        for name, option in options.items():
            flags = ["-s", "--set"] if name == "settings" else [format_flag(name)]
            if name not in names:
                continue
            if option.parse is parse_bool:
                group.add_argument(*flags, action="store_true", default=SUPPRESS, help=option.help)
            else:
                action = "append" if option.is_repeatable else "store"
                group.add_argument(
                    *flags,
                    dest=name,
                    action=StoreOneIndex if name == "index" else action,
                    metavar=option.metavar,
                    help=option.help,
                )


def _parse_options(arguments: Namespace) -> Options:
    raw_options = {
        name: value for name, value in vars(arguments).items() if value not in (None, [])
    }
    return merge_config_file(validate_options(raw_options))


def crawl(parser: ArgumentParser) -> Action:
    parser.add_argument("seed", nargs="*", metavar="URL", help=OPTIONS["seed"].help)
    _add_options(parser, OPTIONS.keys() - {"seed", "spool"})

    def run(arguments: Namespace) -> int:
        return run_crawl(_parse_options(arguments))

    return run


def worker(parser: ArgumentParser) -> Action:
    _add_options(parser, _WORKER_OPTIONS)

    def run(arguments: Namespace) -> int:
        return run_worker(_parse_options(arguments))

    return run


def demo(parser: ArgumentParser) -> Action:
    parser.add_argument(
        "--index",
        action=StoreOneIndex,
        default="demo-index",
        metavar="DIR",
        help="the index directory (default: ./demo-index)",
    )

    def run(arguments: Namespace) -> int:
        return run_demo(arguments.index)

    return run
