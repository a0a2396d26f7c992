"""The `mcp` command."""

import signal
from argparse import ArgumentParser, Namespace
from functools import cache
from pathlib import Path

from index_store.api import Index, open_index
from index_store.cli.main import Action, add_index_option
from index_store.errors import NotFoundError
from index_store.mcp import require_sdk
from index_store.store.paths import is_location
from index_store.utils.formatting import print_message
lazy from index_store.mcp.server import create_server


def mcp(parser: ArgumentParser) -> Action:
    add_index_option(parser, repeatable=True, allows_remote=True)

    def run(options: Namespace) -> None:
        require_sdk()

        @cache  # an exception is not cached, so each call retries until the index exists
        def get_index() -> Index:
            try:
                return open_index(options.index)
            except NotFoundError as error:
                if any(map(is_location, options.index)):
                    raise
                raise NotFoundError(
                    f"{error} A relative --index is resolved against {Path.cwd()}."
                ) from None

        try:
            get_index()
        except NotFoundError as error:
            # Clients show a tool error to the model, but hide why a server exited.
            print_message(f"sitesift: {error}")
        # KeyboardInterrupt would wait for the thread that blocks on stdin. No state needs saving.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        create_server(get_index).run("stdio")

    return run
