"""What `--semantic` costs on jdk: crawl time, index size, query time and start-up time."""

import random
import time
from statistics import median

from common import SITES, SITESIFT, WORK_DIRECTORY, iter_stored_pages, print_table
from timing import remove_directory, time_command

from index_store import open_index

OPTIONS = {"keywords": [], "semantic": ["--semantic"]}


def get_size(directory):
    """Without the model."""
    paths = [*directory.glob("catalog.sqlite"), *directory.glob("whoosh/*.seg")]
    return sum(path.stat().st_size for path in paths)


def sample_queries(directory):
    rng = random.Random(1)
    texts = [text.split() for _, _, text in iter_stored_pages(directory)]
    samples = rng.sample([words for words in texts if len(words) > 100], 300)
    starts = [rng.randrange(len(words) // 2) for words in samples]
    pairs = zip(samples, starts, strict=True)
    return [" ".join(filter(str.isalpha, words[n : n + 8])).lower() for words, n in pairs]


def time_queries(directory, queries):
    with open_index(directory) as index:
        times = []
        for query in queries:
            started = time.perf_counter()
            index.search(query)
            times.append(time.perf_counter() - started)
    return median(times)


def measure_index(name):
    directory = remove_directory(WORK_DIRECTORY / f"jdk-{name}")
    crawl = [SITESIFT, "crawl", SITES["jdk"], "--index", directory, *OPTIONS[name]]
    crawl_time = time_command(*crawl)
    search = [SITESIFT, "search", "read the lines of a file", "--index", directory]
    return [
        crawl_time,
        get_size(directory) / 1e6,
        time_queries(directory, sample_queries(directory)) * 1000,
        median(time_command(*search) for _ in range(7)) * 1000,
    ]


if __name__ == "__main__":
    works = ["crawl, s", "size, MB", "query, ms", "`sitesift search`, ms"]
    rows = zip(works, *map(measure_index, OPTIONS), strict=True)
    print_table(
        ["work", *OPTIONS, "ratio"],
        ([work, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}"] for work, a, b in rows),
    )
