"""Options and input files are parsed correctly, or rejected with a one-line error."""

import gzip
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.crawling import make_linked_pages, make_sitemap
from support.site import make_page

from crawler.config.credentials import Credentials
from crawler.config.options import OPTIONS, parse_config
from crawler.config.seeds import parse_seeds
from crawler.extract.sitemap import read_sitemap
from index_store import urls
from index_store.errors import UsageError

URL = "http://127.0.0.1:1/"


def test_config_and_seed_files_apply_and_flags_override_them(serve, sitesift):
    site = serve(make_linked_pages({"/": ["/a", "/skip"], "/a": ["/deep"], "/b": []}))
    seeds = f"\ufeff# Our sites\r\n{site.url()}  # main\r\n\r\n127.0.0.1:{site.port}/b\r\n"
    (sitesift.directory / "seeds.txt").write_text(seeds, newline="")
    (sitesift.directory / "sitesift.toml").write_text(
        'seeds = "seeds.txt"\ndepth = 5\nmax-pages = 9\nexclude = "/skip"\n'
        '[settings]\nUSER_AGENT = "mine"\n'
    )
    sitesift.crawl("--depth", 1)
    assert sitesift.list_paths() == ["/", "/b", "/a"]
    assert {request.headers["User-Agent"] for request in site.log} == {"mine"}


def test_paths_in_a_config_file_are_relative_to_its_directory():
    options = parse_config('index = "out"\nseed = ["./public", "a.test"]', Path("/srv/s.toml"))
    assert options == {"index": Path("/srv/out"), "seed": ["/srv/public", "a.test"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to crawl"),
        (["http://[oops"], "not a web address"),
        (["~no-such-user/site"], "There is no directory"),
        ([URL, "--max-page", "3"], "Did you mean --max-pages?"),
        ([URL, "--depth", "-1"], "an integer from 0"),
        ([URL, "--scope", "site"], "path, host, domain or web"),
        ([URL, "--rate", "0"], "above 0"),
        ([URL, "--max-age", "soon"], "such as 90s"),
        ([URL, "--index", "~no-such-user/x"], "unknown user"),
        ([URL, "--auth", "secret"], "user:password"),
        ([URL, "--header", "Bearer secret"], "Name: value"),
        ([URL, "--cookies", "none.txt"], "No such file"),
        ([URL, "--config", "none.toml"], "No such file"),
        ([URL, "--ca-bundle", "network.log"], "no PEM certificate"),
        ([URL, "--contact", "me at home"], "--contact must be"),
        ([URL, "--stemmer", "klingon"], "klingon"),
        ([URL, "-s", "DEPTH_LIMIT=two"], "DEPTH_LIMIT"),
        ([URL, "-s", "DOWNLOAD_TIMEOUT=0"], "DOWNLOAD_TIMEOUT"),
        ([URL, "-s", "DOWNLOAD_VERIFY_CERTIFICATES=no"], "True or False"),
        ([URL, "-s", "DEFAULT_REQUEST_HEADERS=secret"], "JSON object"),
        ([URL, "-s", "WORKER_SILENCE=soon"], "WORKER_SILENCE can't be"),
        ([URL, "-s", "LOG_LEVEL"], "has no value"),
        (
            [URL, "-s", 'ITEM_PIPELINES={"crawler.pipelines.whoosh.WhooshPipeline":null}'],
            "needs it",
        ),
        (["--seeds", URL], "not a URL"),
    ],
)
def test_a_usage_error_is_one_line_and_creates_no_index(sitesift, arguments, message):
    stderr = sitesift.crawl(*arguments, status=2)
    assert message in stderr and stderr.count("\n") == 1 and "secret" not in stderr
    assert not sitesift.index.exists()


@pytest.mark.parametrize(
    "setting",
    [
        "LOG_LEVEL=LOUD",
        "FEEDS=out.csv",
        'ITEM_PIPELINES={"no.Such":1}',
    ],
)
def test_a_setting_that_scrapy_rejects_gives_a_one_line_error(sitesift, setting):
    stderr = sitesift.crawl(URL, "-s", setting, status=1)
    assert "Check your -s options" in stderr and stderr.count("\n") == 1


def test_a_user_pipeline_runs_with_the_built_in_pipelines(serve, sitesift):
    (sitesift.directory / "own.py").write_text(
        "class Shout:\n"
        "    def process_item(self, item):\n"
        "        item.title = item.title.upper()\n"
        "        return item\n"
    )
    sitesift.env["PYTHONPATH"] += f":{sitesift.directory}"
    site = serve({"/": make_page("Quiet", "some words")})
    sitesift.crawl(site.url(), "-s", 'ITEM_PIPELINES={"own.Shout": 500}')
    assert [entry.title for entry in sitesift.list_pages()] == ["QUIET"]


def test_a_directory_that_is_not_an_index_is_not_overwritten(sitesift):
    sitesift.index.mkdir()
    (sitesift.index / "thesis.txt").write_text("mine")
    assert "not a sitesift index" in sitesift.crawl(URL, status=1)
    assert [file.name for file in sitesift.index.iterdir()] == ["thesis.txt"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dept = 2", "Did you mean depth?"),
        ("scope = “path”", "straight quotes"),
        ("scope = path", "not valid TOML"),
        ("depth = [1, 2]", "one value"),
        ("[crawl]\ndepth = 2", "no table [crawl]"),
    ],
)
def test_a_config_file_error_is_reported(text, message):
    with pytest.raises(UsageError) as error:
        parse_config(text, Path("sitesift.toml"))
    assert message in str(error.value)


def test_cookies_for_another_site_are_rejected(tmp_path):
    (tmp_path / "c").write_text(".other.test\tTRUE\t/\tFALSE\t0\tid\t1")
    with pytest.raises(UsageError, match=r"no valid cookie for a\.test"):
        Credentials({"cookies": tmp_path / "c"}, parse_seeds({"seed": ["a.test"]}))


@pytest.mark.parametrize("separator", ["\t", "   "])
def test_a_cookie_file_is_read_with_tabs_or_spaces(tmp_path, separator):
    lines = [".a.test TRUE /docs FALSE 0 id near_by", ".a.test TRUE / FALSE 0 id far"]
    text = "\r\n".join([*lines, "a.test FALSE / FALSE 0 other", "www.a.test FALSE / TRUE 0 empty"])
    (tmp_path / "c").write_text(text.replace(" ", separator).replace("_", " "))
    cookies = Credentials({"cookies": tmp_path / "c"}, []).get_cookies("https://www.a.test/docs/")
    assert [cookie.format_set_cookie() for cookie in cookies] == [
        "id=near by; Path=/docs",
        "id=far; Path=/",
        "empty=; Path=/; Secure",
    ]


def make_text_strategy(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=3), max_size=16).map("".join)


def is_parsed_or_rejected(parse):
    try:
        return parse() is not None
    except UsageError as error:
        return "\n" not in str(error)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


VALUES = ["1", "-1", "1e999", "nan", "true", "''", "'~x'", "'\\0'", '"\\u0000"', "[]", "[[1]]"]
VALUES += ["{a=1}", "{a={b=1}}", "['a', 2]", "2020-01-01", "9" * 5000, "'a:b'", '"a\\nb"']


@settings(max_examples=400)
@given(
    st.sampled_from(list(OPTIONS)), st.sampled_from(VALUES) | make_text_strategy(*VALUES, *"=[]'\n")
)
def test_any_config_file_is_parsed_or_rejected(name, value):
    assert is_parsed_or_rejected(lambda: parse_config(f"{name} = {value}", Path("sitesift.toml")))


@settings(max_examples=300)
@given(make_text_strategy("http://", "file:", "a.test", "u:p@", "%ff", "[::1]", *'\n\r\t ,;"#/:@~'))
def test_any_seed_or_seed_file_is_parsed_or_rejected(file, text):
    file.write_text(text)
    assert is_parsed_or_rejected(lambda: Credentials({}, parse_seeds({"seeds": file})))
    assert is_parsed_or_rejected(lambda: Credentials({}, parse_seeds({"seed": [text]})))


@given(
    make_text_strategy(
        "a.test\tTRUE\t/\tFALSE\t", "#HttpOnly_", "0\t", "9" * 400, "id\t", *"\n\t.-"
    )
)
def test_any_cookie_file_is_parsed_or_rejected(file, text):
    file.write_text(text)
    assert is_parsed_or_rejected(lambda: Credentials({"cookies": file}, []).get_cookies(URL))


@given(
    make_text_strategy(
        make_sitemap([URL]), "<urlset><url><loc>", "</loc>", "<?", "<!DOCTYPE", URL, *"<&\n"
    ),
    st.sampled_from([bytes, gzip.compress, lambda body: gzip.compress(body)[:-9]]),
)
def test_any_sitemap_yields_only_normalized_urls(text, encode):
    pages, sitemaps = read_sitemap(encode(text.encode()), URL)
    assert [urls.normalize_url(url, URL) for url in pages + sitemaps] == pages + sitemaps


def test_a_sitemap_cannot_read_a_file_through_an_entity(file):
    file.write_text("private")
    body = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{file.as_uri()}">]><urlset><url><loc>{URL}&e;</loc>'
    assert "private" not in str(read_sitemap(f"{body}</url></urlset>".encode(), URL))
