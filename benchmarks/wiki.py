"""Requests and time on a real MediaWiki, public and behind its login, beside `wget2 -r`."""

import os
import subprocess
from contextlib import contextmanager

from common import ROOT, SITESIFT, WORK_DIRECTORY, print_table
from timing import remove_directory, time_command

from index_store import open_index

WIKI, INDEX = WORK_DIRECTORY / "wiki", WORK_DIRECTORY / "index"
PORT = 8810
URL = f"http://127.0.0.1:{PORT}/"
LOGIN = ["--login", f"{URL}index.php/Special:UserLogin", "--auth", "Indexer:Index-pass-for-tests"]


def control_wiki(action, port=PORT):
    command = ["bash", ROOT / "scripts" / "wiki", WIKI, action]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PORT": str(port)})


@contextmanager
def start_wiki(port=PORT):
    """Serve the public wiki on `port`. Its absolute links always name PORT."""
    if not WIKI.exists():
        control_wiki("build")
        control_wiki("stop")
    control_wiki("start", port)
    try:
        control_wiki("public")
        yield
    finally:
        control_wiki("stop")


def measure_command(*command, **options):
    (WIKI / "access.log").write_text("")
    elapsed = time_command(*command, **options)
    return [len((WIKI / "access.log").read_text().splitlines()), f"{elapsed:.1f} s"]


def measure_crawl(*options):
    row = measure_command(SITESIFT, "crawl", URL, *options, "--index", remove_directory(INDEX))
    with open_index(INDEX) as index:
        # Only the articles have this sentence.
        return [*row, index.search('+"ask the" +team +details +contact').total]


def iter_rows():
    yield ["sitesift", *measure_crawl()]
    mirror = remove_directory(WORK_DIRECTORY / "mirror")
    wget = ["wget2", "-q", "-r", "-l", "inf", "--max-threads", 8, "-P", mirror, URL]
    yield ["wget2 -r", *measure_command(*wget, allowed=(0, 8)), ""]
    control_wiki("private")
    yield ["sitesift --login", *measure_crawl(*LOGIN)]


if __name__ == "__main__":
    with start_wiki():
        print_table(["crawler", "requests", "time", "articles"], iter_rows())
