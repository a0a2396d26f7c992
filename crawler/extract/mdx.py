"""MDX: Markdown with JavaScript modules and JSX, of which only the text is kept."""

import re
from html import escape

from crawler.extract import markdown
from crawler.extract.page import Page, RawContent

_EXPRESSION = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
_SYNTAX = re.compile(
    r"(?P<code>^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^\n`]*\n.*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]++`)"
    r"|(?:\A\s*|(?<=\n\n))(?:import|export)\s.*?(?=\n\n|\Z)"
    r"|\{/\*.*?(?:\*/\}|\Z)"
    rf"""|</?(?:[A-Z][\w.]*+(?P<attributes>(?:[^<>{{"']|"[^"]*+"|'[^']*+'|{_EXPRESSION})*+))?>""",
    re.DOTALL | re.MULTILINE,
)
_LABEL = re.compile(r'\b(?:title|label|caption|description)="([^"]*)"')
# In MDX, indentation nests components and does not start a code block.
_PARSER = markdown.create_parser().disable("code")


def extract(source: RawContent) -> Page:
    return markdown.extract(source, _render_mdx)


def _render_mdx(text: str) -> str:
    return markdown.render_markdown(_SYNTAX.sub(_replace_syntax, text), _PARSER)


def _replace_syntax(match: re.Match[str]) -> str:
    labels = _LABEL.findall(match["attributes"] or "")
    return match["code"] or "".join(f"{escape(label)} " for label in labels) or " "
