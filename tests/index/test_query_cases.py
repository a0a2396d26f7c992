"""Queries that other search tools get wrong, from served pages to results."""

from contextlib import closing

import pytest
from index.index_builder import get_highlights
from support.command import Sitesift
from support.site import Site, make_page

from index_store import open_index

TEXTS = {
    "dotted": "Call <code>os.path.join</code> to build a name.",
    "dotted-apart": "The os has a path that you can join to a name.",
    "snake": "Raise max_connections for a busy server.",
    "snake-apart": "The connections of a busy server have a max.",
    "camel": "Use getElementById to find a node.",
    "camel-apart": "Get an element by id to find a node.",
    "cpp": "Written in C++, mostly.",
    "csharp": "Written in C#, mostly.",
    "c": "Written in C, mostly.",
    "dotnet": "Written for .NET, mostly.",
    "net": "Caught in a net, mostly.",
    "composed": "Un caf\u00e9 noir.",
    "decomposed": "Un cafe\u0301 au lait.",
    "street": "Die Straße ist lang.",
    "chinese": "我们使用数据库来保存信息，然后查询。",
    "japanese": "これはデータベースの設定方法です。",
    "korean": "우리는 데이터베이스를 사용합니다.",
    "thai": "เราใช้ฐานข้อมูลเพื่อเก็บข่าว",
    "bank-of": "The Bank of America opened.",
    "bank-in": "A bank in America closed.",
    "bank": "Bank America merged.",
    "hamlet": "To be, or not to be: that is the question.",
    "band": "The Who played.",
    "hong-kong": "Universities of Hong Kong.",
    "kong-hong": "Kong met Hong.",
    "vector": "A std::vector grows. Pass --force to shrink it.",
    "error": "TypeError: 'NoneType' object is not callable (see https://docs.test/errors?id=7)",
    "rm-rf": "Never type rm -rf without thinking.",
    "rm": "The rm command deletes. Use rm with care.",
    "not-null": "Filter with IS NOT NULL in a clause.",
    "null": "A null is null, and it is null.",
    "select-star": "Avoid SELECT * in production code.",
    "select": "Select what you select, then select again.",
    "postgres": "Install postgres first.",
    "runs": "The daemon runs at night.",
}
TITLES = [
    "Backup and Restore",
    "Chapter 7: Locks — an overview (draft)",
    'The "Hidden" Menu',
    "Pipes AND Filters",
    "How To",
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    pages = {f"/{name}": make_page("Untitled", text) for name, text in TEXTS.items()}
    for number, title in enumerate(TITLES):
        pages[f"/title{number}"] = make_page(title, f"Plain prose {number}.")
        pages[f"/rival{number}"] = make_page(f"{title} II", f"<h1>{title}</h1>" + f"{title}. " * 3)
    pages["/"] = make_page("Home", links=list(pages))
    with closing(Site(pages)) as site, closing(Sitesift(tmp_path_factory.mktemp("cases"))) as run:
        run("crawl", site.url())
    return open_index(run.index)


def search_ranked(index, query):
    results = index.search(query, limit=100)
    assert results.corrected is None
    return [hit.url.rpartition("/")[2] for hit in results]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("os.path.join", "dotted"),
        ("path.join", "dotted"),
        ("max_connections", "snake"),
        ("max connections", "snake"),
        ("getElementById", "camel"),
        ("the who", "band"),
        ("std::vector", "vector"),
        ("--force", "vector"),
        ("https://docs.test/errors?id=7", "error"),
        ("TypeError: 'NoneType' object is not callable", "error"),
        ("rm -rf", "rm-rf"),
        ("IS NOT NULL", "not-null"),
        ("SELECT *", "select-star"),
        *((title, f"title{number}") for number, title in enumerate(TITLES)),
    ],
)
def test_exact_match_ranks_first(index, query, first):
    assert search_ranked(index, query)[0] == first


@pytest.mark.parametrize(
    ("query", "pages"),
    [
        ("join", "dotted dotted-apart"),
        ("element", "camel camel-apart"),
        ("C++", "cpp"),
        ("C#", "csharp"),
        ("C", "c"),
        (".NET", "dotnet"),
        ("cafe", "composed decomposed"),
        ("caf\u00e9", "composed decomposed"),
        ("cafe\u0301", "composed decomposed"),
        ("STRASSE", "street"),
        ("数据库", "chinese"),
        ("データベース", "japanese"),
        ("데이터베이스", "korean"),
        ("ฐานข้อมูล", "thai"),
        ('"bank of america"', "bank-of"),
        ('"to be or not to be"', "hamlet"),
        ("“hong kong”", "hong-kong"),
        ("rm -deletes", "rm-rf"),
        ("null NOT clause", "null"),
    ],
)
def test_exactly_these_pages_are_found(index, query, pages):
    assert sorted(search_ranked(index, query)) == pages.split()


@pytest.mark.parametrize(
    ("query", "words"), [('"open', "open"), ("(a", "a"), ("AND", "and"), ("a:", "a"), ("*", "")]
)
def test_malformed_syntax_is_searched_as_text(index, query, words):
    assert sorted(search_ranked(index, query)) == sorted(search_ranked(index, words))
    assert bool(search_ranked(index, query)) == bool(words)


def test_misspelled_word_is_corrected_and_reported(index, run_cli):
    output = run_cli("search", "postgers", "--index", index.folder)
    assert "/postgres" in output.stdout
    assert "Showing results for: postgres" in output.stderr


def test_snippet_highlights_the_surface_form(index):
    [hit] = index.search("running")
    assert (hit.snippet, get_highlights(hit)) == ("The daemon runs at night.", ["runs"])


def test_natural_language_query_ignores_an_unmatched_phrase(build_index):
    index = build_index({"a": "how otters build their homes by the river", "b": "sea otter homes"})
    question = "I have read {} and would like to know how otters build homes by a river"
    assert index.search(question.format('"The Wind in the Willows"')).total == 2
    assert index.search(question.format('"sea otter"')).total == 1
    assert index.search('"the willows" otters').total == 0
