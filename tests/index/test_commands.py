"""What the commands print."""

import re
import subprocess
import sys
from contextlib import closing

import pytest
from support.command import Sitesift
from support.site import Site, make_page, make_redirect

from index_store import NotFoundError, open_index
from index_store.cli.main import COMMANDS
from index_store.cli.output import print_list

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"
META = '<meta name=description content="About otters"><meta name=keywords content="otter, dam">'
PAGES = {
    "/": make_page("Home", "Rivers and otters", ["/old", "/heron", "/lost"]),
    "/old": make_redirect("/otter", 301),
    "/otter": make_page(
        "Otter facts", "The otter runs. Otters eat fish, running.", ["/heron"], META
    ),
    "/heron": make_page("Herons", "A heron eats fish"),
}


@pytest.fixture(scope="module")
def crawled_site(tmp_path_factory):
    with (
        closing(Site(PAGES)) as site,
        closing(Sitesift(tmp_path_factory.mktemp("look"))) as sitesift,
    ):
        sitesift("crawl", site.url())
    return site.url, sitesift.index


@pytest.fixture
def get_site_url(crawled_site, run_cli, monkeypatch):
    """Change to the crawl's directory, and return a function from a path to its URL."""
    monkeypatch.chdir(crawled_site[1].parent)
    return crawled_site[0]


def test_search_as_json(get_site_url, run_cli):
    [results] = run_cli("search", "heron", "--json", "--full").objects
    assert results.keys() >= {"query", "total", "corrected", "took_ms", "hits"}
    hit = results["hits"][0]
    assert hit.keys() >= {"id", "url", "title", "score", "snippet", "section", "last_modified"}
    assert hit["keywords"] == [["heron", 1], ["eat", 1], ["fish", 1]]
    assert (hit["parents"], hit["children"]) == ([get_site_url("/"), get_site_url("/otter")], [])
    assert hit["size"] == len(PAGES["/heron"])


def test_full_results_print_fields_in_order(get_site_url, run_cli):
    lines = [line.strip() for line in run_cli("search", "facts", "--full").stdout.splitlines()]
    assert re.fullmatch(r"\d+\.\d+ Otter facts", lines[0])
    assert lines[1] == get_site_url("/otter")
    assert re.fullmatch(f"{TIME}, {len(PAGES['/otter'])}", lines[2])
    assert lines[3] == "otter 2; run 2; eat 1; fish 1; link 1"
    assert lines[4:6] == [f"parent: {get_site_url('/')}", f"child: {get_site_url('/heron')}"]


def test_a_search_with_no_hits_is_not_a_failure(get_site_url, run_cli):
    assert run_cli("search", "zzzzqqq") == (
        "",
        "No page matches 'zzzzqqq'. Try fewer or other words.\n",
    )


@pytest.mark.parametrize("query", ["--heron", "-heron", "-fish"])
def test_a_query_that_looks_like_an_option_is_searched(get_site_url, run_cli, query):
    assert get_site_url("/heron") in run_cli("search", query).stdout


def test_pages(get_site_url, run_cli):
    listed = run_cli("pages", "--json").objects
    assert [(p["url"], p["title"], p["depth"]) for p in listed] == [
        (get_site_url("/"), "Home", 0),
        (get_site_url("/otter"), "Otter facts", 1),
        (get_site_url("/heron"), "Herons", 1),
    ]
    assert (
        run_cli("pages").stdout.splitlines()[0]
        == f"{listed[0]['id']}\t0\t{get_site_url('/')}\tHome"
    )


def test_page(get_site_url, run_cli):
    [actual] = run_cli("page", get_site_url("/otter"), "--json").objects
    for name in (
        get_site_url("/old"),
        get_site_url("/otter#top"),
        get_site_url("/otter").removeprefix("http://"),
        actual["id"],
    ):
        assert run_cli("page", name, "--json").objects == [actual]
    assert re.fullmatch(TIME, actual.pop("last_modified"))
    assert re.fullmatch(TIME, actual.pop("indexed_at"))
    assert actual == {
        "id": actual["id"],
        "url": get_site_url("/otter"),
        "title": "Otter facts",
        "description": "About otters",
        "meta_keywords": "otter, dam",
        "content_type": "text/html",
        "language": None,
        "size": len(PAGES["/otter"]),
        "depth": 1,
        "parents": [get_site_url("/")],
        "children": [get_site_url("/heron")],
        "words": {"otter": 2, "run": 2, "eat": 1, "fish": 1, "link": 1},
    }
    assert "otter 2; run 2" in run_cli("page", get_site_url("/otter")).stdout


def test_word(get_site_url, run_cli):
    keys = ("url", "frequency", "positions", "title_frequency")
    listed = [tuple(map(row.get, keys)) for row in run_cli("word", "Otters", "--json").objects]
    assert listed == [(get_site_url("/"), 1, [2], 0), (get_site_url("/otter"), 2, [1, 3], 1)]
    assert run_cli("word", "running").stdout == f"{get_site_url('/otter')}\t2\t0\t2 6\n"
    assert "No page holds" in run_cli("word", "zebra").stderr


def test_words(get_site_url, run_cli):
    stems = [row["word"] for row in run_cli("words", "--json").objects]
    assert stems == ["eat", "fact", "fish", "heron", "home", "link", "otter", "river", "run"]
    assert run_cli("words", "F", "--json").objects == [
        {"word": "fact", "pages": 1},
        {"word": "fish", "pages": 2},
    ]


def test_similar_excludes_the_source_page(get_site_url, run_cli):
    [results] = run_cli("similar", get_site_url("/heron"), "--json").objects
    assert results["query"] == "heron eats fish"
    assert [hit["url"] for hit in results["hits"]] == [get_site_url("/otter")]


def test_similar_takes_an_id_as_page_does(get_site_url, run_cli):
    [heron] = run_cli("page", get_site_url("/heron"), "--json").objects
    assert run_cli("similar", heron["id"]).stdout == run_cli("similar", heron["url"]).stdout != ""


def test_words_reports_an_empty_result(get_site_url, run_cli):
    output = run_cli("words", "running")
    assert output.stdout == ""
    assert "shorter prefix" in output.stderr


def test_help_takes_a_command(sitesift):
    assert sitesift("help", "search").stdout.startswith("usage: sitesift search")
    assert "Did you mean search?" in sitesift("help", "serch", status=2).stderr


def test_long_section_title_is_truncated_with_an_ellipsis(serve, sitesift):
    html = f"<title>Home</title><h2 id=long>{'otter ' * 30}</h2><p>heron</p>"
    sitesift("crawl", serve({"/": html}).url())
    assert "… (#long)" in sitesift("search", "heron").stdout


def test_damaged_document_is_not_reported_as_a_seed_error(tmp_path, sitesift):
    (index_directory := tmp_path / "public").mkdir()
    (index_directory / "index.html").write_text('<title>Home</title><a href="a.pdf">A paper</a>')
    (index_directory / "a.pdf").write_text("%PDF-1.4 and no more")
    stderr = sitesift("crawl", str(index_directory)).stderr
    assert "1 link gave no page" in stderr
    assert "Check the URL" not in stderr


def test_why(get_site_url, run_cli):
    for path, outcome in {"/otter": "indexed", "/old": "redirected", "/never": "unknown"}.items():
        [answer] = run_cli("why", get_site_url(path), "--json").objects
        assert (answer["url"], answer["outcome"]) == (get_site_url(path), outcome)
        assert answer["reason"]
        assert answer["linked_from"] == ([] if outcome == "unknown" else [get_site_url("/")])
    assert get_site_url("/otter") in run_cli("why", get_site_url("/old")).stdout


def test_broken(get_site_url, run_cli):
    [link] = run_cli("broken", "--json").objects
    assert (link["url"], link["linked_from"]) == (get_site_url("/lost"), [get_site_url("/")])
    assert "404" in link["reason"]
    assert (
        run_cli("broken").stdout
        == f"{get_site_url('/lost')}\t{link['reason']}\t{get_site_url('/')}\n"
    )


def test_status(get_site_url, run_cli):
    [status] = run_cli("status", "--json").objects
    assert [status[key] for key in ("pages", "words", "pending", "running")] == [3, 9, 0, False]
    assert "finished" in run_cli("status").stdout


def test_report(get_site_url, run_cli):
    entries = re.split(r"(?m)^-{10,}\n", re.sub(TIME, "DATE", run_cli("report").stdout))
    assert len(entries) == 4
    assert entries[1].splitlines() == [
        "Otter facts",
        get_site_url("/otter"),
        f"DATE, {len(PAGES['/otter'])}",
        "otter 2; run 2; eat 1; fish 1; link 1",
        get_site_url("/heron"),
    ]


def test_api_returns_parents_and_children_by_id(get_site_url):
    with open_index("site-index") as index:
        home_page, otter, heron = (summary.id for summary in index.pages())
        assert [link.id for link in index.parents(heron)] == [home_page, otter]
        assert [link.id for link in index.children(home_page)][:2] == [otter, heron]
        with pytest.raises(NotFoundError):
            index.page(10**30)


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        ("serch x", 2, "Did you mean search?"),
        ("search", 2, "Give a query"),
        ("search x --limt 3", 2, "Did you mean --limit?"),
        ("search x --limit -1", 2, "whole number"),
        ("search x --rank best", 2, "bm25"),
        ("search " + "x" * 4097, 2, "Shorten it"),
        ("search x --index nowhere", 1, "sitesift crawl URL"),
        ("search x --index .", 1, "not a sitesift index"),
        ("reindex --index nowhere", 1, "holds no index"),
        ("pages extra", 2, "one argument too many"),
        ("page http://site.test/none", 1, "sitesift why"),
        ("page 999", 1, "sitesift pages"),
        ("page " + "9" * 5000, 2, "not a web address"),
        ("page http://[oops", 2, "not a web address"),
        ("similar http://site.test/none", 1, "sitesift why"),
        ("word hong-kong", 2, "not one word"),
        ("remove */none/*", 1, "No page matches"),
        ("remove --undo */none/\udcff*", 1, "was not removed"),
        ("reindex --stemmer portr", 2, "Did you mean porter?"),
        ("reindex --weight titel=2", 2, "Did you mean title?"),
        ("reindex --weight title", 2, "title=5"),
        ("reindex --stop-words none.txt", 2, "Check the path"),
        ("snapshot .", 1, "not empty"),
        ("disks --add nowhere", 1, "not a directory"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_error_is_one_actionable_line(get_site_url, run_cli, arguments, status, advice):
    output = run_cli(*arguments.split(), status=status)
    assert output.stdout == ""
    assert advice in output.stderr
    assert output.stderr.count("\n") == 1


def test_each_command_is_in_the_overview(run_cli):
    overview = run_cli("--help").stdout
    assert all(f"  {name} " in overview for name in COMMANDS)


@pytest.mark.parametrize("command", ["search otter --full --explain", "pages", "page 1", "report"])
def test_control_characters_never_reach_the_terminal(build_index, run_cli, command):
    escape_sequence = "otter \x1b[2J\x9b31m\x07\u202e\r end"
    fields = {
        "title": escape_sequence,
        "text": f"\f{escape_sequence}",
        "description": escape_sequence,
        "sections": f"a\x1b\t{escape_sequence}!",
    }
    build_index({"1": fields})
    for extra in ([], ["--json"]) if command != "report" else ([],):
        output = run_cli(*command.split(), *extra).stdout
        assert "otter" in output
        assert output.replace("\n", "").replace("\t", "").isprintable()


def test_an_absent_value_is_an_empty_cell(capsys):
    """A page from a user's own spider has no depth."""
    print_list([(1, None, 0)], False, ("id", "depth", "size"), tuple)
    assert capsys.readouterr().out == "1\t\t0\n"


def test_terminal_output_has_color_and_table_headers(get_site_url, run_cli, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[1;33mheron\x1b[0m" in run_cli("search", "heron").stdout
    assert "depth" in run_cli("pages").stdout.splitlines()[0]


def test_the_index_package_never_imports_the_crawler_or_scrapy():
    script = (
        "import pkgutil, sys, index_store\n"
        "for module in pkgutil.walk_packages(index_store.__path__, 'index_store.'):\n"
        "    __import__(module.name)\n"
        "print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "index_store.admin.check" in loaded
    assert not loaded & {"crawler", "scrapy", "twisted"}
