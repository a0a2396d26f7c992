"""Parsing `--synonyms`, `--boost` and `--pin` into index settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from index_store.errors import UsageError
from index_store.store.index_config import (
    MAX_BOOST,
    MAX_BOOST_COUNT,
    MAX_SYNONYM_WORDS,
    IndexSettings,
    SynonymRule,
    is_valid_boost,
)
from index_store.urls import parse_user_url
from index_store.utils.input_files import read_text
lazy from index_store.search.pins import normalize_words


def apply_control_options(settings: IndexSettings, options: Mapping[str, Any]) -> IndexSettings:
    """An option that is given replaces its stored value, so an empty one clears it."""
    if (path := options.get("synonyms")) is not None:
        settings = replace(settings, synonyms=read_synonyms(path) if path else ())
    if (pairs := options.get("boost")) is not None:
        boosts = dict(map(_parse_boost, filter(None, pairs)))
        if len(boosts) > MAX_BOOST_COUNT:
            raise UsageError(
                f"--boost has {len(boosts)} globs, and the limit is {MAX_BOOST_COUNT}."
            )
        settings = replace(settings, boosts=tuple(boosts.items()))
    if (pairs := options.get("pin")) is not None:
        pins: dict[str, tuple[str, ...]] = {}
        for query, url in map(_parse_pin, filter(None, pairs)):
            pins[query] = (*pins.get(query, ()), url)
        settings = replace(settings, pins=pins)
    return settings


def _parse_boost(pair: str) -> tuple[str, float]:
    glob, _, factor = pair.encode(errors="replace").decode().rpartition("=")
    try:
        if is_valid_boost(glob.strip(), float(factor)):
            return glob.strip(), float(factor)
    except ValueError:
        pass
    raise UsageError(
        f"{pair!r} is not a boost. Write it like '/docs/*=2', "
        f"with a factor from {1 / MAX_BOOST} to {MAX_BOOST}."
    )


def _parse_pin(pair: str) -> tuple[str, str]:
    # Both the query and the URL may contain "=".
    text = pair.encode(errors="replace").decode()
    match = re.match(r"(?is)(.*?)=\s*((?:https?|file)://.*)", text)
    if not match or not (query := normalize_words(match[1])):
        raise UsageError(
            f"{pair!r} is not a pin. Give words and a whole URL, like "
            "'install=https://example.org/setup'."
        )
    return query, parse_user_url(match[2])


def read_synonyms(path: str | Path) -> tuple[SynonymRule, ...]:
    """Read Solr's format: lines of `a, b` or `a, b => c, d`, with `#` comments and `\\` escapes."""
    rules = []
    for number, line in enumerate(read_text(path, "the synonym list").split("\n"), 1):
        # A `#` that ends a word, as in `c#`, starts no comment.
        if rule := re.sub(r"(?<!\S)#.*", "", line).strip(" \t\xa0,"):
            try:
                rules.append(_parse_rule(rule))
            except ValueError as error:
                raise UsageError(
                    f"{path}, line {number}: {rule[:80]!r} {error}. "
                    "Write it like `tv, television` or `tv => television`."
                ) from None
    return tuple(rules)


def _parse_rule(rule: str) -> SynonymRule:
    # An escaped character is punctuation, which separates words as a space does.
    sides = re.sub(r"\\[,=>]", " ", rule).split("=>")
    if len(sides) > 2:
        raise ValueError("has more than one =>")
    groups = [tuple(map(_parse_entry, filter(str.strip, side.split(",")))) for side in sides]
    if not all(groups):
        raise ValueError(f"has nothing {'after' if groups[0] else 'before'} =>")
    if len(groups) == 1 and len(groups[0]) == 1:
        raise ValueError("has no comma or => between synonyms")
    return groups[0], groups[1] if len(groups) > 1 else ()


def _parse_entry(entry: str) -> str:
    if separator := re.search(r"[;\t=→]|->", entry.strip()):
        raise ValueError(f"has {separator[0]!r} in place of a comma or =>")
    if not (words := normalize_words(entry)):
        raise ValueError(f"has no word in {entry.strip()[:40]!r}")
    if len(words.split()) > MAX_SYNONYM_WORDS:
        raise ValueError(f"has a synonym of more than {MAX_SYNONYM_WORDS} words")
    return words
