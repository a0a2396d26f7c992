"""Shared by the benchmarks: the real sites, the command, and an index's stored text."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import chain
from pathlib import Path

from index_store.catalog.reader import CatalogReader

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SITESIFT_DATA", ROOT.parent / "shared" / "data"))
WORK_DIRECTORY = Path(
    os.environ.get("SITESIFT_BENCH", Path(tempfile.gettempdir()) / "sitesift-bench")
)
SITESIFT = str(Path(sys.executable).with_name("sitesift"))

# As scripts/sites serves them.
SITES = {
    "postgresql": "http://127.0.0.1:8801/",
    "python": "http://127.0.0.1:8802/",
    "jdk": "http://127.0.0.1:8803/",
    "linux": "http://127.0.0.1:8806/",
}
UNTUNED_SITES = {"libstdc++": "http://127.0.0.1:8807/", "boost": "http://127.0.0.1:8808/"}
JUDGED_SITES = {"postgresql": "http://127.0.0.1:8804/", "python": "http://127.0.0.1:8805/"}


def run_sitesift(*arguments):
    completed = subprocess.run([SITESIFT, *map(str, arguments)], capture_output=True, text=True)
    if completed.returncode:
        sys.exit(completed.stderr)
    return completed


def iter_stored_pages(index):
    """Yield each page's URL, title and full text, for another engine to index."""
    with closing(CatalogReader(Path(index))) as catalog:
        for _, document, url in list(catalog.iter_searchable_pages()):
            text = catalog.get_text(document)
            yield url, text.title.decode(), (text.text + b" " + text.boilerplate).decode()


def print_table(headers, rows):
    for row in chain([headers, ["---"] * len(headers)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
