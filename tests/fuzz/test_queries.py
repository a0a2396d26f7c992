"""Queries in many scripts, on pages that are made of the same awkward words."""

import math
import random

import pytest
from index.index_builder import add_pages, get_names, write_index

WORDS = (
    "cat dog the catt café cafe\u0301 数据库 数 os.path C++ c# rm -rf foo_bar fooBar İstanbul "
    "straße ﬁsh ½ ㍿ it's 3.14 ไทย 한국어 😀 ǅ ΟΔΟΣ AND OR NOT hong-kong f(x) a::b ﷺ"
)
SYNTAX = 'title: site: path: lang: type: site:[ path:/p // % -( +( title:( () ""'
PIECES = [*WORDS.split(), *SYNTAX.split(), *'()"“+-*:.\\\0\u0301\ud800\u200b\xad\n', *" " * 30]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    rng = random.Random(0)

    def text(length):
        return " ".join(rng.choices(WORDS.split(), k=length))

    pages = {
        f"p{n}": {
            "title": text(3),
            "text": f"{text(n * 20)}\f{text(5)}",
            "sections": "a\tB",
            "language": ["", "de", "tr"][n % 3],
            "links": {"p1": text(2)},
        }
        for n in range(9)
    }
    index_directory = tmp_path_factory.mktemp("queries") / "index"
    index = write_index(index_directory, pages)
    add_pages(index_directory, {"p2": None, "new": text(30)})
    return index


@pytest.mark.parametrize("rank", ["bm25", "vsm"])
def test_any_query_returns_valid_hits(index, rank):
    rng = random.Random(rank)
    cats = set(get_names(index.search("cat", rank=rank)))
    for _ in range(250):
        query = rng.choice(["", " "]).join(rng.choices(PIECES, k=rng.randint(1, 10)))
        results = index.search(query, rank=rank, partial=rng.random() < 0.4)
        assert "p2" not in get_names(results), query
        for hit in results:
            assert math.isfinite(hit.score), query
            explained = sum(part.score for part in hit.explain())
            assert explained == pytest.approx(hit.score, rel=1e-3, abs=1e-3), query
            assert all(0 <= start < end <= len(hit.snippet) for start, end in hit.marks), query
        for name in ("within", rng.choice(["site", "path", "lang", "type"])):
            assert set(get_names(index.search("cat", rank=rank, **{name: query}))) <= cats, query
        assert len(index.complete(query)) <= 8
