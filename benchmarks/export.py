"""Markdown fidelity, and the speed and memory of `export`.

Usage: export.py [fidelity|speed] [INDEX...]. With no INDEX, it crawls the sites first.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
from common import SITES, SITESIFT, WORK_DIRECTORY, print_table, run_sitesift
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from index_store import open_index
from index_store.catalog.reader import CatalogReader

PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
SELECTORS = {"headings": "h1, h2, h3, h4, h5, h6", "table cells": "td, th", "code lines": "pre"}


def crawl_site(name):
    index = WORK_DIRECTORY / f"export-{name}"
    if not index.exists():
        run_sitesift("crawl", SITES[name], "--index", index)
    return index


def count_elements(html):
    """Count the texts of each kind. Code lines keep their indentation; the rest ignore spaces."""
    tree = LexborHTMLParser(html)
    for link in tree.css("a"):
        if link.text().strip() in ("¶", "#"):
            link.decompose(recursive=False)
    counts = {}
    for kind, selector in SELECTORS.items():
        texts = [node.text().replace("\xa0", " ") for node in tree.css(selector)]
        if kind == "code lines":
            texts = [line.rstrip() for text in texts for line in text.split("\n")]
        else:
            texts = ["".join(text.split()) for text in texts]
        counts[kind] = Counter(filter(None, texts))
    return counts, "".join(tree.text().split())


def measure_fidelity(directory):
    """Yield for each kind the share found as the same kind of element, and in any element."""
    totals, same_kind, any_kind = Counter(), Counter(), Counter()
    with open_index(directory) as index, closing(CatalogReader(directory)) as catalog:
        for page_id, document_id, _ in catalog.iter_searchable_pages():
            if html := catalog.get_main_content(document_id):
                expected, _ = count_elements(html)
                actual, text = count_elements(PARSER.render(index.get_markdown(page_id)))
                for kind, counts in expected.items():
                    missing = counts - actual[kind]
                    absent = sum(n for t, n in missing.items() if "".join(t.split()) not in text)
                    totals[kind] += counts.total()
                    same_kind[kind] += counts.total() - missing.total()
                    any_kind[kind] += counts.total() - absent
    for kind, total in (+totals).items():
        shares = (f"{found[kind] / total:.2%}" for found in (any_kind, same_kind))
        yield directory.name, kind, total, *shares


def get_child_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure_speed(directory, output_format):
    with open_index(directory) as index:
        page_count = len(index)
    with tempfile.TemporaryDirectory() as output_directory:
        options = ["--index", directory, "--format", output_format]
        started, cpu_started, peak_bytes = time.perf_counter(), get_child_cpu_seconds(), 0
        process = psutil.Popen(
            [SITESIFT, "export", *options, "--output", Path(output_directory, "output")],
            stderr=subprocess.DEVNULL,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [process, *process.children()]
                peak_bytes = max(peak_bytes, sum(p.memory_full_info().pss for p in processes))
            time.sleep(0.2)
        seconds, cpu_seconds = time.perf_counter() - started, get_child_cpu_seconds() - cpu_started
    if process.returncode:
        sys.exit(f"sitesift export exited with status {process.returncode}")
    cpu_ms = f"{cpu_seconds / page_count * 1000:.2f}"
    return directory.name, output_format, round(page_count / seconds), cpu_ms, peak_bytes // 10**6


def main():
    parts, indexes = sys.argv[1:2] or ["fidelity", "speed"], list(map(Path, sys.argv[2:]))
    if "fidelity" in parts:
        directories = indexes or map(crawl_site, ["python", "postgresql"])
        print_table(
            ["index", "element", "count", "in the Markdown", "as the same element"],
            (row for directory in directories for row in measure_fidelity(directory)),
        )
    if "speed" in parts:
        print_table(
            ["index", "format", "pages/s", "CPU ms per page", "peak MB (PSS, all processes)"],
            (
                measure_speed(directory, output_format)
                for directory in indexes or [crawl_site("jdk")]
                for output_format in ("jsonl", "markdown", "llms-txt")
            ),
        )


if __name__ == "__main__":
    main()
