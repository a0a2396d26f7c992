"""Seed lists, cookie files and options are parsed correctly, or rejected with the cause."""

import json
from http.cookiejar import Cookie, MozillaCookieJar
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.cluster.connection import require_redis
from crawler.config.credentials import Credentials
from crawler.config.options import OPTIONS, parse_config, parse_scrapy_settings, validate_options
from crawler.config.seeds import parse_seeds
from index_store.admin.control_options import apply_control_options, read_synonyms
from index_store.errors import UsageError
from index_store.store.index_config import IndexSettings
from index_store.utils.input_files import read_stop_words, read_text

CONFIG = Path("sitesift.toml")
SYNONYM_RULES = ((("tv", "télé"), ()), (("ny",), ("new york",)))


def read_seed_urls(path):
    return [seed.url for seed in parse_seeds({"seeds": path})]


def read_cookies(path):
    return {
        c.name: c.value for c in Credentials({"cookies": path}, []).get_cookies("http://a.test/")
    }


def read_config(path):
    return parse_config(read_text(path, "it"), path)


VALID_FILES = [
    (read_seed_urls, "a.test/é\n# ours\nb.test\n", ["https://a.test/%C3%A9", "https://b.test/"]),
    (read_cookies, "# Netscape\na.test\tFALSE\t/\tFALSE\t0\tid\té\n", {"id": "é"}),
    (read_config, 'depth = 1\nexclude = "é\u2028"\n', {"depth": 1, "exclude": ["é"]}),
    (read_stop_words, "the\n# ours\nüber\n", ["the", "über"]),
    (read_synonyms, "tv, télé\n# ours\nny => new york\n", SYNONYM_RULES),
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "input"


@pytest.mark.parametrize(("read", "text", "expected"), VALID_FILES)
@given(
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n", "\n\ufeff"]),
    st.sampled_from(["", "\x1a"]),
)
def test_encoding_and_line_endings_do_not_affect_parsing(
    file, read, text, expected, encoding, line_ending, trailer
):
    file.write_bytes(("\ufeff" + text.replace("\n", line_ending) + trailer).encode(encoding))
    assert read(file) == expected


@pytest.mark.parametrize(("read", "text", "expected"), VALID_FILES)
@given(st.integers(0, 50), st.integers(0, 3), st.binary(max_size=4))
def test_a_corrupt_file_is_parsed_or_rejected(
    file, read, text, expected, offset, deleted_count, inserted
):
    file.write_bytes(text.encode()[:offset] + inserted + text.encode()[offset + deleted_count :])
    try:
        read(file)
    except UsageError as error:
        assert str(file) in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_seed_urls, "a.test".encode("utf-32"), "Save the list of seeds as UTF-8"),
        (read_seed_urls, b"a.test\n# caf\xe9", "not UTF-8 text, at line 2"),
        (read_seed_urls, "a.test".encode("utf-16-le"), "not UTF-8"),
        (read_seed_urls, b"PK\x03\x04", "plain text"),
        (read_stop_words, rb"{\rtf1\ansi the}", "plain text"),
        (read_seed_urls, b"a.test,Home", "line 1: 'a.test,home' is not a host"),
        (read_seed_urls, b'"http://a.test/x","Home"', "more than a URL"),
        (read_seed_urls, b"http://a.test/ Home page", "more than a URL"),
        (read_seed_urls, "http://a.test/a\u2028b".encode(), "more than a URL"),
        (read_cookies, b"a.test\tFALSE\t/\tFALSE\t0\tid\ta\x01b", "line 1, is not a cookie"),
        (read_config, rb'index = "C:\Users\me"', "single quotes"),
        (read_config, b"index = true", "a string in quotes"),
        (read_config, b'rate = "0.00000000000000000001"', "at least 0.0001"),
        pytest.param(read_config, b"depth = 0x" + b"f" * 5000, "not valid TOML", id="long number"),
        (read_config, rb'["a\nb"]', r"no option 'a\\nb'"),
    ],
)
def test_an_input_error_is_reported_with_its_cause(file, read, content, message):
    file.write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read(file)


def test_a_path_of_an_unknown_user_is_rejected():
    with pytest.raises(UsageError, match="Check the path"):
        read_stop_words("~no-such-user/words.txt")


@pytest.mark.parametrize(
    "text", ["sep=,\nAddress\n{},,", "‘{}’", "\u200e{}\u200e", "`{}`", '"{}";', "{}\t\t"]
)
def test_quotes_and_separators_around_a_seed_are_stripped(file, text):
    file.write_text(text.format("http://a.test/x,y z"))
    assert read_seed_urls(file) == ["http://a.test/x,y%20z"]


def test_a_session_cookie_saved_by_python_is_read(file):
    jar = MozillaCookieJar()
    domain_and_path = ("a.test", False, False, "/", True)
    jar.set_cookie(
        Cookie(0, "id", "1", None, False, *domain_and_path, False, None, True, None, None, {})
    )
    jar.save(str(file), ignore_discard=True)
    assert read_cookies(file) == {"id": "1"}


def test_tables_and_lists_reach_scrapy_in_its_own_notation():
    text = '[settings]\nCODES = [500, 503]\nON = true\n[settings.ITEM_PIPELINES]\n"my.Own" = 5'
    scrapy_settings = parse_scrapy_settings(parse_config(text, CONFIG))
    assert json.loads(scrapy_settings.pop("ITEM_PIPELINES")) == {"my.Own": 5}
    assert scrapy_settings == {"CODES": "500,503", "ON": "True"}


@pytest.mark.parametrize("name", ["auth", "header", "exclude", "wait_for"])
def test_invalid_utf8_in_an_option_is_rejected(name):
    with pytest.raises(UsageError, match="Give text in UTF-8"):
        validate_options({name: "a:\udce9"})


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.dates() | st.text("a1.:=~ \0\n\udce9"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("a="), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.sampled_from(list(OPTIONS)), VALUES)
def test_any_value_of_any_option_is_accepted_or_rejected_in_one_line(name, value):
    try:
        options = validate_options({name: value})
        parse_scrapy_settings(options)
        Credentials(options, [])
    except UsageError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert list(options) == ["seed" if name == "seeds" and isinstance(value, list) else name]


@pytest.mark.usefixtures("cpu_timeout")
def test_a_very_long_line_is_rejected_without_a_hang(file):
    """With a pattern that backtracks, each of these takes hours."""
    spaces, digits = " " * 1_000_000, "1" * 1_000_000
    file.write_text(f"a.test{spaces}x")
    with pytest.raises(UsageError):
        read_seed_urls(file)
    file.write_text(f"a.test\tTRUE\t/\tFALSE\t{digits}x\tid\t1")
    with pytest.raises(UsageError):
        read_cookies(file)
    for raw_options in (
        {"rate": f"{digits}x"},
        {"max_age": f"{digits}x"},
        {"header": f"a:{spaces}\0"},
    ):
        with pytest.raises(UsageError):
            Credentials(validate_options(raw_options), [])


@pytest.mark.parametrize("suffix", ["/one", "/0?retry=9", "/0?socket_connect_timeout=inf"])
def test_a_malformed_redis_url_is_rejected_before_connecting(suffix):
    pytest.importorskip("redis")
    with pytest.raises(UsageError, match="--redis is malformed"):
        require_redis(f"redis://127.0.0.1:1{suffix}")


@given(st.text("ab ,=>#\\;\t\n-é\udce9", max_size=12))
def test_any_pin_or_boost_is_accepted_or_rejected_in_one_line(text):
    for options in ({"pin": [f"{text}=http://a.test/{text}"]}, {"boost": [f"{text}=2", text]}):
        try:
            assert apply_control_options(IndexSettings(), options) != IndexSettings()
        except UsageError as error:
            assert len(str(error).splitlines()) == 1
