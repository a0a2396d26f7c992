"""Extraction of Markdown, by rendering it to HTML."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt

from crawler.extract.conversion import parse_converted
from crawler.extract.dates import select_date
from crawler.extract.page import Page, RawContent
from crawler.extract.text import decode_text

_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n((?:[ \t]*(?:#[^\n]*)?\n)*+[\w-]+\s*[:=].*?)^\1[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
# A value may continue on indented lines or list items, optionally after > or |. It is scanned, not
# parsed, because front matter with an unquoted colon or a template tag is common and is not YAML.
_FIELD = re.compile(r"^(\w+)[ \t]*[:=][ \t]*(?:[>|][-+]?(?=\s))?(.*(?:\n[ \t-].*)*)", re.MULTILINE)
_LIST_SYNTAX = re.compile(r"""^[ \t]*-[ \t]|[][,"]|(?<!\w)'|'(?!\w)""", re.MULTILINE)
_KEYWORD_FIELDS = ("tags", "keywords", "categories", "category")
_MAX_NESTING = 100
"""A list level counts twice. The parser discards what is nested more deeply."""
# If one of these is unclosed, the HTML parser treats the rest of the page as its content.
_RAW_CONTENT_TAG = re.compile(
    r"<(title|script|style|textarea|iframe|template|select|noscript|xmp|plaintext)(?=[\s>/])",
    re.IGNORECASE,
)


def create_parser() -> MarkdownIt:
    options = {"maxNesting": _MAX_NESTING}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"])


_PARSER = create_parser()


def render_markdown(text: str, parser: MarkdownIt = _PARSER) -> str:
    return _escape_unclosed_tags(parser.render(text))


def extract(source: RawContent, render: Callable[[str], str] = render_markdown) -> Page:
    text, fields = decode_text(source), {}
    if front_matter := _FRONT_MATTER.match(text):
        text = text[front_matter.end() :]
        pairs = reversed(_FIELD.findall(front_matter[2]))  # a name's first occurrence counts
        fields = {name.lower(): _strip_quotes(value) for name, value in pairs}
    return parse_converted(
        render(text),
        source,
        title=fields.get("title", ""),
        description=fields.get("description", ""),
        keywords=_LIST_SYNTAX.sub(" ", "\n".join(fields.get(n, "") for n in _KEYWORD_FIELDS)),
        language=fields.get("lang", ""),
        date=select_date(fields),
        adds_heading_ids=False,
    )


def _strip_quotes(value: str) -> str:
    return re.sub(r"""(?s)\A(["'])(.*)\1\Z""", r"\2", value.strip())


def _escape_unclosed_tags(markup: str) -> str:
    last_end_tag_offsets = {end[1].lower(): end.start() for end in re.finditer(r"</(\w+)", markup)}

    def escape_if_unclosed(tag: re.Match[str]) -> str:
        return (
            tag[0] if last_end_tag_offsets.get(tag[1].lower(), 0) > tag.start() else f"&lt;{tag[1]}"
        )

    return _RAW_CONTENT_TAG.sub(escape_if_unclosed, markup)
