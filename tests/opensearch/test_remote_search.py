"""Searching an OpenSearch index, compared with the local index that it was synced from."""

import random

import pytest
from index.index_builder import MODIFIED, get_names, make_url, write_index
from opensearchpy import OpenSearch
from support.opensearch import get_index_name

from index_store import NotFoundError, Search, UsageError, open_index
from index_store.opensearch import remote_index
from index_store.opensearch.boosts import match_url_glob
from index_store.opensearch.client import OpenSearchError
from index_store.opensearch.location import parse_location
from index_store.opensearch.sync import sync_index
from index_store.opensearch.target import open_target
from index_store.store.index_config import IndexSettings
from index_store.urls import compile_globs

WORD_TEXT = """run running runs runner happy happiness table tables data base database the of in
    file getFileName fileName os.path.join path.join max_size size c++ c# v1.2 1.2 café cafe
    Häuser Haus Hausboot Boot über und 東京 東京都 京都 検索 rm -rf on-call oncall 🙂"""
FILTER_TEXT = """site:site.test site:test site:docs.other.test:8080 site:other.test/b path:/a
    path:b/1* lang:de lang:en-US type:pdf type:html after:2024 before:2024-03-01"""
WORDS, FILTERS = WORD_TEXT.split(), FILTER_TEXT.split()
UNKNOWN_WORDS = ["runing", "databse", "happ", "filenam", "zzz", "a|b", "x/y", "^file", "~", "[a"]
GUIDE = " ".join(f"Step {n} of the installation needs setting{n}." for n in range(30))


def generate_text(rng, max_count):
    return " ".join(rng.choices(WORDS, k=rng.randint(0, max_count)))


def generate_pages(rng):
    names = [
        f"{rng.choice(['', 'http://docs.other.test:8080/'])}{rng.choice('ab')}/{n}x"
        for n in range(80)
    ]
    return {
        name: {
            "title": generate_text(rng, 3),
            "text": generate_text(rng, 14),
            "boilerplate": generate_text(rng, 2),
            "headings": generate_text(rng, 1),
            "alt": f"{generate_text(rng, 1)}\n{generate_text(rng, 1)}",
            "language": rng.choice(["en", "de", ""]),
            "content_type": rng.choice(["text/html", "application/pdf"]),
            "modified": MODIFIED + rng.randrange(30_000_000),
            "links": {rng.choice(names): rng.choice(WORDS)},
        }
        for name in names
    }


def generate_clause(rng, depth=0):
    word = rng.choice(WORDS)
    if depth < 2 and rng.random() < 0.25:
        operator = rng.choice([" AND ", " OR ", " NOT ", " "])
        return f"({operator.join(generate_clause(rng, depth + 1) for _ in range(2))})"
    if rng.random() < 0.12:
        return rng.choice(["", "", "-"]) + rng.choice(FILTERS)
    other, prefix = rng.choice(WORDS), word[: rng.randint(1, 7)]
    operands = [f'"{word} {other}"', f'"{word}"', f"{prefix}*", f"{word}-{other}"]
    operand = rng.choice([word, word, word, *operands, rng.choice(UNKNOWN_WORDS)])
    return rng.choice(["", "", "", "+", "-"]) + rng.choice(["", "", "", "title:"]) + operand


def open_both(node, directory, pages):
    local, location = write_index(directory, pages), node.create_location()
    sync_index(directory, location)
    return local, open_index(location), location


@pytest.fixture(scope="module")
def random_indexes(node, tmp_path_factory):
    directory = tmp_path_factory.mktemp("random") / "index"
    local, remote, _ = open_both(node, directory, generate_pages(random.Random(1)))
    with local, remote:
        yield local, remote


SITE = {
    **{
        f"docs/{version}/install.html": {"title": "Install", "text": f"{GUIDE} {extra}"}
        for version, extra in [("1.0", "floppy"), ("2.0", ""), ("stable", "")]
    },
    "birds.html": {
        "title": "Birds",
        "text": "An introduction.\n\fPuffins\nPuffins nest in burrows. Never run rm -rf there.",
        "sections": "puffins\tPuffins",
        "headings": "Puffins",
        "links": {"ferry.html": "boat"},
    },
    "ferry.html": {"title": "Ferry", "text": "It passes puffins.", "modified": MODIFIED + 9},
}


@pytest.fixture(scope="module")
def site(node, tmp_path_factory):
    local, remote, location = open_both(node, tmp_path_factory.mktemp("site") / "index", SITE)
    with local, remote:
        yield local, remote, location


def describe_matches(index, query, **options):
    results = index.search(query, 100, **options)
    return results.total, results.corrected, sorted(get_names(results))


@pytest.mark.parametrize("seed", range(3))
def test_both_back_ends_match_the_same_pages(random_indexes, seed):
    local, remote = random_indexes
    rng, differences, nonempty_count = random.Random(seed), [], 0
    for _ in range(50):
        query = " ".join(generate_clause(rng) for _ in range(rng.randint(1, 3)))
        options = rng.choice(
            [{}] * 5
            + [{"partial": True}, {"within": [generate_clause(rng)]}]
            + [{"any_of": [generate_clause(rng), Search(rng.choice(WORDS), lang="de")]}]
        )
        expected = describe_matches(local, query, **options)
        nonempty_count += expected[0] > 0
        if (actual := describe_matches(remote, query, **options)) != expected:
            differences.append((query, options, expected[:2], actual[:2]))
    assert differences == []
    assert nonempty_count > 20


def test_a_single_word_has_the_local_scores(random_indexes):
    local, remote = ({h.url: h.score for h in i.search("table", 100)} for i in random_indexes)
    assert remote == pytest.approx(local, rel=0.03)


def test_pages_of_hits_join_up(random_indexes):
    _, remote = random_indexes
    expected = get_names(remote.search("run table", 21))
    assert [*get_names(remote.search("run table", 7, n)) for n in (0, 7, 14)] == expected


@pytest.mark.parametrize("sort", ["relevance", "date"])
@pytest.mark.parametrize("query", ["puffins", "boat", "rm -rf", "burrwos", '"nest in"', "puff*"])
def test_hits_have_the_local_json(site, query, sort):
    def describe_hits(index):
        hits = index.search(query, sort=sort).to_dict(full=True)["hits"]
        return [hit | {"id": 0, "score": 0} for hit in hits]

    assert describe_hits(site[1]) == describe_hits(site[0]) != []


@pytest.mark.parametrize(
    ("query", "version"), [("installation", "stable"), ("installation floppy", "1.0")]
)
def test_versions_are_one_hit(site, query, version):
    local, remote = (index.search(query) for index in site[:2])
    assert (remote.total, get_names(remote)) == (1, [f"docs/{version}/install.html"])
    assert remote[0].alternates == local[0].alternates


def test_contributions_sum_to_the_score(site):
    for hit in site[1].search("puffins nest installation"):
        assert sum(part.score for part in hit.explain()) == pytest.approx(hit.score, rel=1e-3)


def test_pages_read_as_they_do_locally(site):
    local, remote, _ = site
    url = make_url("birds.html")
    assert remote.get_markdown(f"{url}#puffins") == local.get_markdown(f"{url}#puffins")
    assert remote.page(remote.page(url).id).words == local.page(url).words
    assert (remote.facets(), len(remote)) == (local.facets(), len(local))
    assert remote.complete("the pu") == local.complete("the pu") == ["the puffins"]
    assert get_names(remote.similar(url)) == get_names(local.similar(url)) == ["ferry.html"]
    expected = get_names(local.pages_with_prefix("/docs/"))
    assert get_names(remote.pages_with_prefix("/docs/")) == expected
    with pytest.raises(NotFoundError):
        remote.page(make_url("absent.html"))


def test_a_url_from_two_sources_is_one_hit(tmp_path, location):
    for name in ("first", "second"):
        write_index(tmp_path / name, {"shared": "puffin", name: "puffin"}).close()
        sync_index(tmp_path / name, location, source=name)
    with open_index(location) as remote:
        assert describe_matches(remote, "puffin") == (3, None, ["first", "second", "shared"])
        assert get_names(remote.pages()) == ["first", "second", "shared"]


def test_synonyms_boosts_and_pins_apply(tmp_path, location):
    write_index(tmp_path, {"a": "ship", "b": "boat", "new/c": "boat", "d": "harbour"}).close()
    sync_index(tmp_path, location)
    settings = IndexSettings(
        synonyms=((("boat", "ship"), ()),), boosts=(("/new/*", 3),), pins={"boat": (make_url("d"),)}
    )
    with open_target(parse_location(location)) as target:
        target.save_settings(settings)
    with open_index(location) as remote:
        results = remote.search("boat")
        assert (results.total, get_names(results)) == (4, ["d", "new/c", "b", "a"])
        assert [hit.pinned for hit in results] == [True, False, False, False]
        assert get_names(remote.search("boat", 2, 1)) == ["new/c", "b"]
        assert get_names(remote.search('"boat"')) == ["new/c", "b"]


@pytest.mark.parametrize(
    "glob",
    ["/docs/*", "*.html", "docs/[1-2].0/*", "site.test/b*", "http://*/[!d]*", "/b?rds*", "["],
)
def test_a_boost_glob_matches_the_local_urls(node, site, glob):
    body = {"query": match_url_glob(glob), "_source": ["url"]}
    hits = node.request("POST", f"/{get_index_name(site[2])}/_search", body)["hits"]["hits"]
    expected = set(filter(compile_globs([glob]), map(make_url, SITE)))
    assert {hit["_source"]["url"] for hit in hits} == expected


def test_paging_past_the_window_is_refused(random_indexes, monkeypatch):
    _, remote = random_indexes
    assert len(remote.search("run", offset=50_000)) == 0
    monkeypatch.setattr(remote_index, "MAX_RESULT_WINDOW", 5)
    assert len(remote.search("run", 5)) == 5
    for offset in (1, 7):
        with pytest.raises(UsageError, match="only the first 5 hits"):
            remote.search("run", 5, offset)


def test_local_features_are_refused(site):
    local, remote, location = site
    for call in (
        lambda: remote.search("x", rank="vsm"),
        lambda: remote.search("x", rank="hybrid"),
        remote.words,
        remote.status,
        lambda: open_index([location, local.folder]),
    ):
        with pytest.raises(UsageError, match="OpenSearch"):
            call()


@pytest.mark.parametrize(
    "change",
    [
        {"timed_out": True},
        {"_shards": {"total": 2, "successful": 1, "failed": 1}},
        {"_shards": {"total": 2, "successful": 1, "failed": 0}},
    ],
)
def test_a_partial_response_is_an_error(site, monkeypatch, change):
    msearch = OpenSearch.msearch

    def return_partial_responses(self, **arguments):
        return {"responses": [each | change for each in msearch(self, **arguments)["responses"]]}

    monkeypatch.setattr(OpenSearch, "msearch", return_partial_responses)
    with pytest.raises(OpenSearchError, match=r"timed out|1 of 2 shards"):
        site[1].search("puffins")


def test_markdown_comes_from_the_main_content(sitesift, location):
    (site_directory := sitesift.directory / "site").mkdir()
    (site_directory / "a.html").write_text("<title>A</title><p>Run <code>make</code> twice.</p>")
    sitesift("crawl", site_directory, "--base-url", make_url(""))
    sync_index(sitesift.index, location)
    with open_index(location) as remote:
        assert "Run `make` twice." in remote.get_markdown(make_url("a.html"))
