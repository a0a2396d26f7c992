"""How often the right page comes first, beside Tantivy on the same text.

Defaults were tuned on the even-numbered queries alone; "held out" is the other half.
Tantivy is shown at the best of several title weights, chosen on all the queries.
"""

import gzip
import html
import json
import math
import random
import shutil
import string
import sys
from collections import defaultdict
from functools import cache
from statistics import mean

from common import DATA, JUDGED_SITES, WORK_DIRECTORY, iter_stored_pages, print_table, run_sitesift

from index_store import open_index

COLLECTIONS = ("govt", "cranfield", "cacm", "med")
SITE_SETS = {name: name for name in JUDGED_SITES} | {"questions": "python"}
"""The site that each set's queries are about."""
TITLE_WEIGHTS = (0.5, 1, 2, 4, 8)
BASE = "https://collection.test/"


def read_json_lines(path):
    content = path.read_bytes() if path.exists() else gzip.open(f"{path}.gz").read()
    return [json.loads(line) for line in content.splitlines()]


def load_judgments(name):
    """Return (query, relevance grade by URL) pairs."""
    if name in SITE_SETS:
        site = JUDGED_SITES[SITE_SETS[name]]
        directory = DATA / ("judged" if name in JUDGED_SITES else name)
        return [
            (
                case["query"],
                {
                    (site + page).removesuffix("index.html")
                    if page == "index.html"
                    else site + page: 1
                    for page in case["pages"]
                },
            )
            for case in read_json_lines(directory / f"{SITE_SETS[name]}.jsonl")
        ]
    grades = defaultdict(dict)
    for line in (DATA / name / "qrels.tsv").read_text().splitlines():
        query, document, grade = line.split("\t")
        if int(grade) > 0:
            grades[query][f"{BASE}{document}.html"] = int(grade)
    queries = read_json_lines(DATA / name / "queries.jsonl")
    return [(query["text"], grades[query["id"]]) for query in queries if grades[query["id"]]]


def build_index(name):
    name = SITE_SETS.get(name, name)
    index = WORK_DIRECTORY / f"judged-{name}"
    shutil.rmtree(index, ignore_errors=True)
    if name in JUDGED_SITES:
        run_sitesift("crawl", JUDGED_SITES[name], "--index", index)
        return index
    directory = WORK_DIRECTORY / f"collection-{name}"
    directory.mkdir(parents=True, exist_ok=True)
    for document in read_json_lines(DATA / name / "docs.jsonl"):
        title, text = html.escape(document["title"]), html.escape(document["text"])
        (directory / f"{document['id']}.html").write_text(f"<title>{title}</title><p>{text}")
    run_sitesift("crawl", directory, "--base-url", BASE, "--index", index)
    return index


def compute_reciprocal_rank(results, grades):
    return next((1 / rank for rank, url in enumerate(results, 1) if url in grades), 0)


def compute_ndcg(results, grades):
    def gain(ranked):
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(ranked[:10], 1))

    return gain([grades.get(url, 0) for url in results]) / gain(
        sorted(grades.values(), reverse=True)
    )


def compute_mean_score(name, search, cases):
    measure = compute_reciprocal_rank if name in SITE_SETS else compute_ndcg
    return mean(measure(search(query), grades) for query, grades in cases)


def add_typo(query, rng):
    """Return `query` with one letter deleted, inserted, substituted or transposed."""
    offsets = [n for n in range(len(query) - 1) if query[n : n + 2].isalpha()] or [0]
    n, letter = rng.choice(offsets), rng.choice(string.ascii_lowercase)
    middle = rng.choice(
        [
            query[n + 1 : n + 2],
            letter + query[n : n + 2],
            letter + query[n + 1 : n + 2],
            query[n : n + 2][::-1],
        ]
    )
    return query[:n] + middle + query[n + 2 :]


def make_search_function(index):
    return lambda query: [hit.url for hit in index.search(query)]


def compute_scores(name, directory, cases):
    """On all the queries, on the held-out half, and with one typing error in each."""
    rng = random.Random(1)
    typos = [(add_typo(query, rng), grades) for query, grades in cases]
    with open_index(directory) as index:
        search = cache(make_search_function(index))
        return [compute_mean_score(name, search, subset) for subset in (cases, cases[1::2], typos)]


def make_row(name):
    import peers

    directory, cases = build_index(name), load_judgments(name)
    scores = compute_scores(name, directory, cases)
    run_sitesift("reindex", "--semantic", "--index", directory)
    scores += compute_scores(name, directory, cases)
    peer = peers.Tantivy(list(iter_stored_pages(directory)), WORK_DIRECTORY / "peer")
    searches = [lambda query, w=weight: peer.search(query, w) for weight in TITLE_WEIGHTS]
    scores.append(max(compute_mean_score(name, search, cases) for search in searches))
    measure = "MRR@10" if name in SITE_SETS else "nDCG@10"
    return [f"{name}, {measure}", *(f"{score:.3f}" for score in scores)]


if __name__ == "__main__":
    subsets = ["held out", "one typo"]
    headers = ["set", "keywords", *subsets, "--semantic", *subsets, "Tantivy"]
    print_table(headers, map(make_row, sys.argv[1:] or (*SITE_SETS, *COLLECTIONS)))
