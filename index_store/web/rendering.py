"""The Jinja environment, with autoescaping enabled, and its filters."""

import re
from collections.abc import Callable, Hashable
from functools import lru_cache
from urllib.parse import quote, unquote

from jinja2 import Environment, PackageLoader, StrictUndefined

from index_store.api import Hit
from index_store.utils.formatting import format_count, split_highlights, strip_control_characters
from index_store.web.options import Options

_MAX_CONTEXT_LENGTH = 30
_MIN_RTL_WORD_SHARE = 0.4
_RTL_CHARACTER = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def create_environment(options: Options) -> Environment:
    environment = Environment(
        loader=PackageLoader("index_store.web"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(base=options.base, options=options, render_cached=_render_cached)
    environment.filters.update(
        build_match_url=build_match_url,
        format_breadcrumb=_format_breadcrumb,
        format_count=format_count,
        format_number="{:,}".format,
        format_url=_format_url,
        get_direction=get_direction,
        split_highlights=split_highlights,
    )
    return environment


@lru_cache(maxsize=10_000)
def _render_cached(macro: Callable[..., str], *arguments: Hashable) -> str:
    """For the parts of a hit that no query changes, which would take most of a page's time."""
    return macro(*arguments)


def get_direction(text: str) -> str:
    """Return the `dir` attribute for `text`. `dir="auto"` considers only the first letter."""
    if text.isascii() or not _RTL_CHARACTER.search(text):
        return "ltr"
    words = [word for word in text.split() if any(map(str.isalpha, word))]
    rtl_word_count = sum(1 for word in words if _RTL_CHARACTER.search(word))
    return "rtl" if rtl_word_count > len(words) * _MIN_RTL_WORD_SHARE else "ltr"


def build_match_url(hit: Hit) -> str:
    """Return the URL of the hit's section, or else a text fragment for its first match."""
    if section := hit.section:
        return section.url
    if not hit.marks or hit.type not in ("html", "text") or "#" in hit.url:
        return hit.url
    start, end = hit.marks[0]
    text = hit.snippet.replace("…", " ")
    # A term cannot span blocks, so the context is one word. The second directive is a fallback.
    prefix, suffix = (
        _encode_term(words[0]) if words and len(words[0]) <= _MAX_CONTEXT_LENGTH else ""
        for words in (text[:start].split()[-1:], text[end:].split())
    )
    term = _encode_term(text[start:end])
    return (
        f"{hit.url}#:~:text={prefix and f'{prefix}-,'}{term}{suffix and f',-{suffix}'}&text={term}"
    )


def _encode_term(text: str) -> str:
    return quote(text, safe="!'()*").replace("-", "%2D")


def _format_url(url: str) -> str:
    return strip_control_characters(unquote(url))


def _format_breadcrumb(url: str) -> str:
    path = url.partition("://")[2].removesuffix("/index.html").removesuffix(".html")
    return " \N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK} ".join(
        _format_url(part) for part in path.split("/") if part
    )
