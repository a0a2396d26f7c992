"""`crawl_site`. The crawl runs in a child process, as it needs its own event loop and signals."""

import gc
import os
import signal
import socket
import sqlite3
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from crawler.config.options import Options, merge_config_file, validate_options
from crawler.result import CrawlResult
from index_store.errors import SitesiftError
from index_store.store.io_errors import make_damaged_catalog_error
from index_store.store.paths import DEFAULT_INDEX
from index_store.utils.subprocesses import kill_child, start_child
lazy from crawler.cli.runner import run_site_spider
lazy from crawler.extensions.session import get_session

_STOP_TIMEOUT_SECONDS = 30

type SeedArgument = str | os.PathLike[str]


def crawl_site(*seeds: SeedArgument | Iterable[SeedArgument], **options: object) -> CrawlResult:
    """Crawl `seeds`, which are URLs or directories. With none, resume or refresh the index.

    `options` are those of `sitesift crawl`, such as `index="site-index"` or `exclude=["/tag/*"]`.
    Raises UsageError for an invalid option, and SitesiftError if the command would fail.
    """
    parsed_options = _parse_arguments(seeds, options)
    child, channel = start_child(__name__)
    with Connection(channel.detach()) as connection:
        try:
            connection.send(parsed_options)  # not as arguments, which a process list shows
            reply: CrawlResult | SitesiftError = connection.recv()
        except EOFError, ConnectionError:
            raise SitesiftError(
                f"The crawl's process exited with status {child.wait()}. "
                "To resume the crawl, call crawl_site again."
            ) from None
        except BaseException:
            connection.close()
            child.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_TIMEOUT_SECONDS)
            raise
        finally:
            kill_child(child)
    if isinstance(reply, SitesiftError):
        raise reply
    return reply


def _parse_arguments(seeds: Iterable[object], options: dict[str, object]) -> Options:
    raw_options = {name: _convert_collection(value) for name, value in options.items()}
    raw_options["seed"] = [
        str(Path(seed).absolute()) if isinstance(seed, os.PathLike) else seed
        for value in map(_convert_collection, (*seeds, raw_options.get("seed")))
        for seed in (value if isinstance(value, list) else [value])
        if seed is not None
    ]
    return merge_config_file(
        validate_options({name: v for name, v in raw_options.items() if v not in (None, [])})
    )


def _convert_collection(value: object) -> object:
    """Convert a tuple, set or iterator to the list that `validate_options` expects."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | dict):
        return list(value)
    return value


def main(channel: socket.socket) -> None:
    """The entry point of the child process."""
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # a server may close its socket at any time
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(50_000)  # as in the command
    with suppress(KeyboardInterrupt, EOFError), Connection(channel.detach()) as connection:
        connection.send(_run_crawl(connection.recv()))


def _run_crawl(options: Options) -> CrawlResult | SitesiftError:
    try:
        if session := get_session(run_site_spider(options)):
            return session.get_result()
        return SitesiftError("The crawl did not start. Check the Scrapy settings.")
    except SitesiftError as error:
        return error
    except sqlite3.DatabaseError as error:
        return make_damaged_catalog_error(Path(options.get("index", DEFAULT_INDEX)), error)
    except OSError as error:
        return SitesiftError(f"{error}. Check the disk and path.")
