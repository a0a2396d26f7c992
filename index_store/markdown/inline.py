"""Inline Markdown: escaping, code spans, emphasis and link destinations.

Whether a delimiter is valid depends on its neighbors, so the renderer emits control characters as
placeholders, and `finish_inline` replaces them once the block is complete.
"""

import re
from functools import lru_cache

from index_store.urls import PLAIN_PATH, resolve_url

LINE_BREAK, CODE_START, CODE_END = "\x01", "\x02", "\x03"
EMPHASIS, STRONG = ("\x04", "\x05"), ("\x06", "\x07")
_SPECIAL = re.compile(r"[\\`*\[\]~_<&]")
_MARKUP = re.compile(r"[\\`*\[\]~]|_(?:(?<![^\W_]_)|(?![^\W_]))|<(?!\s)|&(?=#|\w*+(?:;|$))")
_BLOCK_MARKER = re.compile(r"\d+(?=[.)](?: |$))|(?=[>|]|#+(?: |$)|[-+](?: |$)|[-=:][-=:| ]*$)")
_EMPHASIZED = re.compile("([\x04\x06])([^\x05\x07]*)[\x05\x07]")
_CODE_SPAN = re.compile("\x02([^\x03]*)\x03")
_BACKTICKS = re.compile("`+")
_UNSAFE_IN_URL = re.compile(r"[\x00-\x20\x7f<>\\`|]|&(?=#?\w+;)")
_BALANCED_PARENTHESES = re.compile(r"[^()]*+(?:\([^()]*+\)[^()]*+)*+")
_SCHEMES = ("http:", "https:", "file:", "ftp:", "mailto:", "tel:")


def escape_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text) if _SPECIAL.search(text) else text


def escape_line_start(line: str) -> str:
    """Escape what would start a heading, a list, a quote or a table."""
    marker = _BLOCK_MARKER.match(line)
    return f"{marker[0]}\\{line[marker.end() :]}" if marker else line


def make_fence(code: str, min_length: int) -> str:
    """Return a run of backticks that is longer than any in `code`."""
    return "`" * max([min_length, *(len(run) + 1 for run in _BACKTICKS.findall(code))])


def format_code_span(code: str) -> str:
    if "`" not in code:
        return f"`{code}`"
    fence = make_fence(code, 1)
    return f"{fence} {code} {fence}"


def wrap_inline(text: str, opening: str, closing: str) -> str:
    """Put delimiters around each line of `text`, inside its leading and trailing whitespace."""
    if LINE_BREAK in text:
        return LINE_BREAK.join([wrap_inline(t, opening, closing) for t in text.split(LINE_BREAK)])
    content = text.strip()
    if content is text and content:
        return f"{opening}{text}{closing}"
    return text.replace(content, opening + content + closing, 1) if content else text


def finish_inline(text: str) -> str:
    """Collapse the whitespace of one line, and replace its placeholders."""
    if has_code := CODE_START in text:
        text = text.replace("\x03\x02", "")
    text = " ".join(text.split())
    if has_code and ("\x02 " in text or " \x03" in text):
        text = text.replace("\x02 ", " \x02").replace(" \x03", "\x03 ")
        text = " ".join(text.replace("\x02\x03", "").split())
    if "\x04" in text or "\x06" in text:
        text = _EMPHASIZED.sub(_format_emphasis, text.replace("\5\4", "").replace("\7\6", ""))
        text = text.replace("\x03\x02", "")
    if not has_code:
        return text
    if "`" in text:
        return _CODE_SPAN.sub(lambda span: format_code_span(span[1]), text)
    return text.replace(CODE_START, "`").replace(CODE_END, "`")


def _format_emphasis(match: re.Match[str]) -> str:
    """Omit delimiters that CommonMark's flanking rules would leave as literal asterisks."""
    content, (start, end) = match[2], match.span()
    before, after = match.string[start - 1 : start], match.string[end : end + 1]
    if (
        not content
        or content != content.strip()
        or before in ("\x05", "\x07")
        or (before.isalnum() and not content[0].isalnum())
        or (after.isalnum() and not content[-1].isalnum())
    ):
        return content
    return f"*{content}*" if match[1] == EMPHASIS[0] else f"**{content}**"


@lru_cache(maxsize=4096)
def format_destination(url: str) -> str:
    """Return `url` in a form that can't end a link or a table cell."""
    if _UNSAFE_IN_URL.search(url):
        url = _UNSAFE_IN_URL.sub(lambda c: "&amp;" if c[0] == "&" else f"%{ord(c[0]):02X}", url)
    if ("(" in url or ")" in url) and not _BALANCED_PARENTHESES.fullmatch(url):
        return url.replace("(", "%28").replace(")", "%29")
    return url


class LinkResolver:
    """Makes the links of one page absolute. A full URL parse for each would double the time."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url
        self._directory = base_url.partition("#")[0].partition("?")[0].rpartition("/")[0] + "/"
        self._urls: dict[str, str] = {}

    def resolve(self, reference: str) -> str:
        """Return a link destination, or "" for a scheme such as javascript: or data:."""
        path, mark, fragment = reference.strip().partition("#")
        if (url := self._urls.get(path)) is None:
            if match := PLAIN_PATH.fullmatch(path):
                url = _resolve_path(match[1] or "./", self._directory)
                url = url and url + match[2]
            elif path.startswith(("http://", "https://")):
                url = _resolve_path(path, "about:blank")  # one cache entry for all pages
            else:
                url = "" if path.startswith("data:") else _resolve_path(path, self._base_url)
            self._urls[path] = url
        return url + mark + format_destination(fragment) if mark and url else url


@lru_cache(maxsize=1024)
def _resolve_path(path: str, base_url: str) -> str:
    url = resolve_url(path, base_url) or ""
    return format_destination(url) if url.startswith(_SCHEMES) else ""
