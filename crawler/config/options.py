"""The crawl options, shared by the command line, `scrapy crawl -a` and sitesift.toml."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

lazy from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from index_store.admin.settings import SETTINGS_OPTIONS
from index_store.errors import UsageError, suggest
from index_store.utils.input_files import read_text

DEFAULT_CONFIG = "sitesift.toml"
_SECONDS_BY_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_NUMBER = r"[0-9]{0,12}\.?[0-9]{1,20}"
_MIN_RATE = 0.0001

type Options = dict[str, Any]
"""The validated value of each option that was set, by name."""


def make_int_parser(minimum: int, maximum: int = 10**12) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,13}", text) or not minimum <= int(text) <= maximum:
            upper_bound = f"to {maximum}" if maximum < 10**12 else "up"
            raise ValueError(f"an integer from {minimum} {upper_bound}")
        return int(text)

    return parse


def _parse_rate(text: str) -> float:
    if not re.fullmatch(_NUMBER, text) or float(text) < _MIN_RATE:
        raise ValueError(f"a number above 0 (at least {_MIN_RATE}), such as 2 or 0.5")
    return float(text)


def _parse_duration(text: str) -> float:
    if not (match := re.fullmatch(rf"({_NUMBER}) ?([smhdw]?)", text.lower())):
        raise ValueError("a duration such as 90s, 30m, 12h or 7d")
    return float(match[1]) * _SECONDS_BY_UNIT[match[2]]


def parse_bool(text: str) -> bool:
    if text.lower() not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("true or false")
    return text.lower() in ("1", "true", "yes", "on")


def _make_choice_parser(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return text.lower()

    return parse


def parse_path(text: str) -> Path:
    if not text or "\0" in text:
        raise ValueError("a path")
    if re.match(r"(?i)https?://", text):
        raise ValueError("a path on this machine, not a URL")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError("a path that does not start with an unknown user's ~") from None


def _parse_optional_path(text: str) -> Path | str:
    return text and parse_path(text)


def _parse_selector(text: str) -> str:
    try:
        if text:
            LexborHTMLParser("").css(text)
    except SelectolaxError:
        raise ValueError("a CSS selector, such as 'main' or '#content, .post'") from None
    return text


class Option(NamedTuple):
    metavar: str
    parse: Callable[[str], Any]
    help: str
    is_repeatable: bool = False


_PARSERS_BY_METAVAR: dict[str, Callable[[str], Any]] = {"": parse_bool, "FILE": parse_path}
_REPLACED_OPTIONS = {
    "seed": ("seeds",),
    "seeds": ("seed",),
    "no_semantic": ("semantic", "model"),
    "semantic": ("no_semantic",),
    "model": ("no_semantic",),
}
"""The config file's other options that one on the command line replaces."""
GROUPS: dict[str, dict[str, Option]] = {
    "scope": {
        "seed": Option("URL", str, "a start URL, or the directory of a static site", True),
        "seeds": Option("FILE", parse_path, "a file with a URL on each line"),
        "depth": Option(
            "N", make_int_parser(0), "at most N links from a seed; 0 is the seed alone"
        ),
        "max_pages": Option("N", make_int_parser(1), "the first N pages of the crawl order"),
        "order": Option(
            "ORDER", _make_choice_parser("bfs", "most-linked"), "bfs (default) or most-linked"
        ),
        "scope": Option(
            "SCOPE",
            _make_choice_parser("path", "host", "domain", "web"),
            "path, host (default), domain or web",
        ),
        "include": Option("GLOB", str, "follow only URLs that match", True),
        "exclude": Option("GLOB", str, "skip URLs that match; '' clears the list", True),
        "base_url": Option("URL", str, "the URL at which a directory will be served"),
        "follow_traps": Option("", parse_bool, "follow URLs that are detected as crawler traps"),
    },
    "extraction and indexing": {
        "render": Option(
            "HOW",
            _make_choice_parser("splash", "browser", "auto", "off"),
            "splash, browser, auto or off",
        ),
        "wait_for": Option(
            "SELECTOR", _parse_selector, "a rendered page is ready once this matches"
        ),
        "render_hosts": Option("HOST", str, "another host that Splash may load from", True),
        "content_selector": Option("SELECTOR", _parse_selector, "index only the text that matches"),
        "drop_selector": Option("SELECTOR", _parse_selector, "exclude the text that matches"),
    },
    "index settings": {
        name: Option(
            metavar,
            _parse_optional_path if name == "synonyms" else _PARSERS_BY_METAVAR.get(metavar, str),
            description,
            is_repeatable,
        )
        for name, (metavar, description, is_repeatable) in SETTINGS_OPTIONS.items()
    },
    "politeness": {
        "rate": Option("N", _parse_rate, "at most N requests a second to each host"),
        "contact": Option("URL", str, "your contact address, sent in the User-Agent header"),
        "ignore_robots": Option("", parse_bool, "ignore robots.txt, on a site that is yours"),
        "ignore_noindex": Option(
            "", parse_bool, "ignore robots meta tags and X-Robots-Tag, on a site that is yours"
        ),
    },
    "authentication": {
        "auth": Option("USER:PASSWORD", str, "for --login, or else for Basic authentication"),
        "login": Option("URL", str, "the page with the sign-in form, which --auth fills"),
        "login_field": Option("NAME=VALUE", str, "another field of that form", True),
        "header": Option("'NAME: VALUE'", str, "a header for the seeds' origins", True),
        "cookies": Option("FILE", parse_path, "a browser's cookies.txt, for the seeds' origins"),
        "ca_bundle": Option("FILE", parse_path, "certificates of a private CA, as PEM"),
        "no_credentials": Option("", parse_bool, "a seed that needed credentials no longer does"),
    },
    "recrawling": {
        "max_age": Option(
            "TIME", _parse_duration, "refresh only pages older than this, such as 12h"
        ),
        "retry_failed": Option("", parse_bool, "refresh only the pages that failed"),
        "trust_lastmod": Option(
            "", parse_bool, "on a refresh, skip pages whose sitemap lastmod is unchanged"
        ),
        "allow_removals": Option("", parse_bool, "accept the changes that a crawl held back"),
        "allow_removals_on": Option(
            "SITE", str, "accept them on this site only", is_repeatable=True
        ),
    },
    "clusters": {
        "redis": Option("URL", str, "the Redis that a master and its workers share"),
        "batch": Option(
            "N", make_int_parser(1, 10_000), "the maximum number of URLs that a worker leases"
        ),
        "spool": Option("DIR", parse_path, "the directory for results not yet sent to Redis"),
    },
    "runtime": {
        "index": Option("DIR", parse_path, "the index directory (default: ./site-index)"),
        "config": Option("FILE", parse_path, f"options in TOML (default: ./{DEFAULT_CONFIG})"),
        "metrics_port": Option("PORT", make_int_parser(1, 65_535), "serve Prometheus metrics"),
        "metrics_host": Option("HOST", str, "the metrics server's address (default: 127.0.0.1)"),
        "log_json": Option("", parse_bool, "write messages as JSON lines"),
        "settings": Option("NAME=VALUE", str, "any Scrapy setting", True),
    },
}
OPTIONS = {name: option for group in GROUPS.values() for name, option in group.items()}
_SECRET_OPTIONS = ("auth", "login", "login_field", "header", "redis", "settings")


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def validate_options(raw_options: Mapping[str, object], location: str = "") -> Options:
    """Parse strings or TOML values. `location` names their source in error messages."""
    options: Options = {}
    for raw_name, value in raw_options.items():
        name = raw_name.replace("-", "_")
        if name == "seeds" and isinstance(value, list):
            name = "seed"
        if location and name not in OPTIONS and isinstance(value, dict) and raw_name.isprintable():
            raise UsageError(
                f"There is no table [{raw_name}]{location}. Put options at the top level, "
                "and Scrapy settings under [settings]."
            )
        if name not in OPTIONS:
            raise UsageError(
                f"There is no option {raw_name!r}{location}. {suggest(name, list(OPTIONS))}"
            )
        option = OPTIONS[name]
        if isinstance(value, dict) and name in (
            "settings",
            "weight",
            "boost",
            "pin",
            "header",
            "login_field",
        ):
            separator = ": " if name == "header" else "="
            value = [
                f"{key}{separator}{_format_toml_value(item)}"
                for key, entry in value.items()
                for item in (entry if name == "pin" and isinstance(entry, list) else [entry])
            ]
        items = value if isinstance(value, list) and option.is_repeatable else [value]
        try:
            if any(isinstance(item, list | dict) for item in items):
                raise ValueError("strings" if option.is_repeatable else "one value")
            parsed = [_parse_value(name, item) for item in items]
        except ValueError as expected:
            label = f"{raw_name}{location}" if location else format_flag(name)
            display_value = "that" if name in _SECRET_OPTIONS else repr(value)
            raise UsageError(f"{label} can't be {display_value}. Give {expected}.") from None
        options[name] = options.get(name, []) + parsed if option.is_repeatable else parsed[0]
    return options


def _format_toml_value(value: object) -> str:
    """Format a TOML value in Scrapy's command-line syntax."""
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    return ",".join(map(_format_toml_value, value)) if isinstance(value, list) else str(value)


def _parse_value(name: str, value: object) -> Any:
    parse, text = OPTIONS[name].parse, str(value).strip()
    if isinstance(value, bool) and parse in (
        str,
        parse_path,
        _parse_optional_path,
        _parse_selector,
    ):
        raise ValueError("a string in quotes")
    # Bytes that aren't UTF-8 arrive as lone surrogates, which only a path may hold.
    if (
        parse is not parse_path
        and name not in ("seed", "synonyms")
        and re.search("[\ud800-\udfff]", text)
    ):
        raise ValueError("text in UTF-8")
    return parse(text)


def merge_config_file(options: Options) -> Options:
    """Return the config file's options, overridden by `options`."""
    path = options.get("config") or Path(DEFAULT_CONFIG)
    if "config" not in options and not path.exists():
        return options
    file_options = parse_config(read_text(path, "the config file"), path)
    for name in options:
        for replaced_name in _REPLACED_OPTIONS.get(name, ()):
            file_options.pop(replaced_name, None)
    settings = [*file_options.get("settings", []), *options.get("settings", [])]
    return file_options | options | {"settings": settings}


def parse_config(text: str, path: Path) -> Options:
    try:
        table = tomllib.loads(text)
        repr(table)  # raises if an integer is too long or the nesting too deep to format
    except (ValueError, RecursionError) as error:
        hint = 'Write lines like: scope = "path"'
        if re.search("[“”‘’\xa0]", text):
            hint = "Use straight quotes and plain spaces."
        elif "\\" in text and re.search("hex value|Unescaped|Unicode scalar", str(error)):
            hint = "Put a value that has backslashes in single quotes."
        raise UsageError(f"{path} is not valid TOML: {error}. {hint}") from None
    table = {name: _resolve_variables(value, f"{name} in {path}") for name, value in table.items()}
    options = validate_options(table, f" in {path}")
    if "seed" in options:
        options["seed"] = [
            str((path.parent / seed).absolute()) if seed.startswith(".") else seed
            for seed in options["seed"]
        ]
    return {
        name: path.parent / value if isinstance(value, Path) else value
        for name, value in options.items()
    }


def _resolve_variables(value: object, label: str, *, is_nested: bool = False) -> object:
    """Replace `{ env = "NAME" }`, as `value` or one of its items, by that environment variable."""
    if isinstance(value, dict) and value.keys() == {"env"}:
        name = value["env"]
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise UsageError(f'{label} names no variable. Write it like: {{ env = "SITE_AUTH" }}')
        if not os.environ.get(name):
            raise UsageError(
                f"{label} needs the environment variable {name}, which is unset or empty. Set it."
            )
        return os.environ[name]
    if isinstance(value, dict) and not is_nested:
        return {key: _resolve_variables(item, label, is_nested=True) for key, item in value.items()}
    if isinstance(value, list) and not is_nested:
        return [_resolve_variables(item, label, is_nested=True) for item in value]
    return value


def parse_scrapy_settings(options: Options) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in options.get("settings", [])]
    if not all(name and equals for name, equals, _ in pairs):
        raise UsageError("A setting has no value. Write it like: -s DOWNLOAD_TIMEOUT=60")
    return {name.strip(): value for name, _, value in pairs}
