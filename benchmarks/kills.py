"""kill -9 at random moments of crawls and refreshes of a real site: kills.py [KILLS]

The site is a copy of postgresql's. Between rounds, some of its pages change and one is deleted.
Each round's result is compared with a crawl of the same site that was never stopped.
"""

import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter

from common import SITESIFT, WORK_DIRECTORY, iter_stored_pages, print_table, run_sitesift
from timing import remove_directory, time_command

from index_store import open_index

QUERIES = ("create index", '"write ahead log"', "vacuum full analyze", "revised", "json*")
NGINX = """user root; daemon off; pid {work}/kills.pid; error_log stderr crit; events {{}}
http {{ include /etc/nginx/mime.types; access_log off;
  server {{ listen 127.0.0.1:{port}; root {root}; }} }}"""


def change_site(root, rng, round_number):
    files = sorted(root.glob("sql-*.html"))
    for file in rng.sample(files, 60):
        marker = f"<p>revised in round{round_number}</p></body>"
        file.write_text(file.read_text().replace("</body>", marker))
        os.utime(file, (round_number * 1000, round_number * 1000))
    rng.choice(files).unlink()


def get_rankings(directory):
    with open_index(directory) as index:
        return [[(hit.url, hit.score) for hit in index.search(query, 50)] for query in QUERIES]


def compare_indexes(index, reference, faults):
    actual, expected = (
        list(iter_stored_pages(index)),
        {url: rest for url, *rest in iter_stored_pages(reference)},
    )
    urls = Counter(url for url, _, _ in actual)
    faults["lost"] += len(expected.keys() - urls.keys())
    faults["doubled"] += urls.total() - len(urls)
    faults["stale"] += sum(expected.get(url) != rest for url, *rest in actual)
    faults["rounds ranked otherwise"] += get_rankings(index) != get_rankings(reference)
    run_sitesift("check", "--index", index)


def run_rounds(url, root, kill_count):
    rng, index, reference = (
        random.Random(4),
        WORK_DIRECTORY / "killed",
        WORK_DIRECTORY / "reference",
    )
    faults, kills, rounds = Counter(), 0, 0
    while kills < kill_count:
        if rounds % 2 == 0:
            remove_directory(index)
        rounds += 1
        change_site(root, rng, rounds)
        full_crawl_seconds = time_command(
            SITESIFT, "crawl", url, "--index", remove_directory(reference)
        )
        while True:
            crawl = subprocess.Popen(
                [SITESIFT, "crawl", url, "--index", index], stderr=subprocess.PIPE
            )
            try:
                errors = crawl.communicate(timeout=rng.uniform(0.1, full_crawl_seconds * 0.9))[1]
            except subprocess.TimeoutExpired:
                crawl.kill()
                crawl.communicate()
                kills += 1
                continue
            if crawl.returncode:
                sys.exit(errors.decode())
            break
        compare_indexes(index, reference, faults)
    print_table(["kills", "rounds", *faults], [[kills, rounds, *faults.values()]])


if __name__ == "__main__":
    root = remove_directory(WORK_DIRECTORY / "changing")
    shutil.copytree(WORK_DIRECTORY / "sites/root/usr/share/doc/postgresql-doc-15/html", root)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (WORK_DIRECTORY / "kills.conf").write_text(
        NGINX.format(work=WORK_DIRECTORY, port=port, root=root)
    )
    with subprocess.Popen(["nginx", "-c", WORK_DIRECTORY / "kills.conf"]) as nginx:
        time.sleep(0.5)
        try:
            run_rounds(f"http://127.0.0.1:{port}/", root, int(sys.argv[1]) if sys.argv[1:] else 200)
        finally:
            nginx.terminate()
