"""The `sitesift` command: the index's commands, and those that crawl."""

import gc
import os
import sys

from index_store.cli.main import COMMANDS, Command, run_command

_COMMANDS_MODULE = "crawler.cli.commands"
ALL_COMMANDS = {
    "crawl": Command(_COMMANDS_MODULE, "crawl a site into the index, or resume or refresh it"),
    **COMMANDS,
    "demo": Command(
        _COMMANDS_MODULE, "crawl a small bundled site into ./demo-index, and search it"
    ),
    "worker": Command(_COMMANDS_MODULE, "fetch and extract for the master of a cluster"),
}


def main() -> None:
    # Starting a thread for each core takes longer than a search, and nothing here would use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # importing makes many objects and no garbage
    sys.exit(run_command(sys.argv[1:], ALL_COMMANDS))
