import random
import subprocess
import sys

import pytest
from index.index_builder import ORIGIN, add_pages, make_url, search_names
from support.requirements import ROOT
from support.site import make_page
from whoosh import analysis, fields
from whoosh.index import create_in, open_dir
from whoosh.qparser import QueryParser

from index_store import open_index

TEXT = "the of run runs running bank banks banker hong kong river rivers cat dog rare"
WORDS = TEXT.split()


def search_whoosh(ix, query):
    with ix.searcher() as searcher:
        hits = searcher.search(QueryParser("body", ix.schema).parse(query), limit=None)
        return sorted(hit["url"].removeprefix(ORIGIN) for hit in hits)


def test_the_example_script_searches_a_crawled_site(serve, sitesift):
    site = serve(
        {
            "/": make_page("Home", "Kong, Hong", ["/hk"]),
            "/hk": make_page("Harbour", "In Hong Kong."),
        }
    )
    sitesift("crawl", site.url())
    script = [sys.executable, ROOT / "examples" / "stock_whoosh.py"]
    output = subprocess.check_output(script, cwd=sitesift.directory, text=True)
    assert output == f"{site.url('/hk')} Harbour\n"


def make_random_page(rng):
    def words(max_length):
        return " ".join(rng.choices(WORDS, range(len(WORDS), 0, -1), k=rng.randint(0, max_length)))

    return {"title": words(3), "text": words(rng.choice([4, 12, 80]))}


def make_random_query(rng, depth):
    """The same query in our language and in Whoosh's, where a word has to name its fields."""
    if depth and rng.random() < 0.7:
        operator = rng.choice(["AND", "OR", "AND NOT"])
        sides = zip(
            make_random_query(rng, depth - 1), make_random_query(rng, depth - 1), strict=True
        )
        return [f"({left} {operator} {right})" for left, right in sides]
    phrase = '"' + " ".join(rng.choices(WORDS, k=rng.randint(1, 3))) + '"'
    leaf = rng.choice([rng.choice(WORDS[2:]), phrase, rng.choice(["r*", "ban*", "riv*"])])
    if rng.random() < 0.2:
        return [f"title:{leaf}"] * 2
    return [leaf, f"(body:{leaf} OR title:{leaf})"]


def build_whoosh_index(pages, index_directory):
    analyzer = analysis.RegexTokenizer() | analysis.PyStemmerFilter("english")
    schema = fields.Schema(
        url=fields.STORED, title=fields.TEXT(analyzer), body=fields.TEXT(analyzer)
    )
    ix = create_in(
        index_directory, schema
    )  # not RamStorage, whose writers share one temporary directory
    with ix.writer() as writer:
        for name, content in pages.items():
            if content:
                writer.add_document(
                    url=make_url(name), title=content["title"], body=content["text"]
                )
    return ix


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_stock_whoosh_finds_the_same_pages_on_its_index_and_on_ours(
    index_directory, seed, tmp_path_factory
):
    rng = random.Random(seed)
    pages = {}
    for size in (40, 10, 10)[: 1 + seed]:
        numbers = rng.sample(range(50), size)
        batch = {str(n): make_random_page(rng) if rng.random() < 0.85 else None for n in numbers}
        add_pages(index_directory, batch)
        pages |= batch
    stock = build_whoosh_index(pages, tmp_path_factory.mktemp("stock"))
    ours, index = open_dir(index_directory / "whoosh"), open_index(index_directory)
    assert ours.doc_count() == stock.doc_count() == len(index)
    results = set()
    for _ in range(80):
        query, whoosh_query = make_random_query(rng, 2)
        expected = search_whoosh(stock, whoosh_query)
        assert search_names(index, query) == expected, query
        assert search_whoosh(ours, whoosh_query) == expected, whoosh_query
        results.add(tuple(expected))
    assert len(results) > 20


def test_whoosh_can_rank_suggest_and_highlight(build_index, index_directory):
    build_index({"a": {"title": "The ﬁrst Rivers", "text": "river café"}, "b": "river river river"})
    ix = open_dir(index_directory / "whoosh")
    assert search_whoosh(ix, "café*") == search_whoosh(ix, "c?fe") == ["a"]
    assert search_whoosh(ix, "*") == ["a", "b"]
    with ix.searcher() as searcher:
        assert searcher.find("body", "rivers")[0]["url"] == make_url("b")
        assert searcher.suggest("body", "rivre") == ["river"]
        assert ">Rivers</b>" in searcher.find("title", "river")[0].highlights("title")


def test_whoosh_opens_an_index_with_no_pages(build_index, index_directory):
    build_index({})
    assert search_whoosh(open_dir(index_directory / "whoosh"), "anything") == []
