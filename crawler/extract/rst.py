"""reStructuredText, including the text inside Sphinx's directives and roles."""

import re
from html import escape
from typing import Any

from docutils import nodes
from docutils.core import publish_doctree
from docutils.parsers.rst import Directive, directives
from docutils.parsers.rst.languages import en

from crawler.extract import conversion
from crawler.extract.page import Page, RawContent
from crawler.extract.text import decode_text

_SETTINGS: dict[str, Any] = {
    "_disable_config": True,
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "report_level": 3,
    "warning_stream": False,
    "halt_level": 5,
    "doctitle_xform": False,
    "docinfo_xform": False,
}
_MIN_LINE_LIMIT = 10_000
_DIRECTIVE_NAME = re.compile(r"\.\. +([\w:.+-]+?) ?::(?!\S)")
_DISABLED = re.compile(r"\.\. +(?:include|raw) ?::|(?s:.*)\s:(?:file|url):")
_UNKNOWN_ROLE = re.compile(r":[\w:.+-]+:`[~!]?(.+?)(?:\s*<[^<>]*>)?`", re.DOTALL)
_HTML_TAGS = {
    "paragraph": "p",
    "bullet_list": "ul",
    "enumerated_list": "ol",
    "list_item": "li",
    "definition_list": "dl",
    "term": "dt",
    "definition": "dd",
    "block_quote": "blockquote",
    "table": "table",
    "row": "tr",
    "entry": "td",
    "emphasis": "em",
    "strong": "strong",
    "literal": "code",
}
_GENERATED_CLASSES = frozenset({"system-messages", "contents"})
_SKIPPED_NODES = (nodes.comment, nodes.substitution_definition, nodes.pending)


class _GenericDirective(Directive):
    """Stands in for a directive that docutils lacks, whose content it would discard."""

    has_content = True

    def run(self) -> list[nodes.Node]:
        container = nodes.container()
        self.state.nested_parse(self.content, self.content_offset, container)
        return [container]


class _CodeDirective(Directive):
    """Accepts any options, as Sphinx has several that docutils rejects."""

    has_content = final_argument_whitespace = True
    optional_arguments = 1

    def run(self) -> list[nodes.Node]:
        language = re.split(r"[\s:]", "".join(self.arguments))[0]
        return [nodes.literal_block(text="\n".join(self.content), language=language)]


for _name in ("code", "code-block", "sourcecode"):
    directives.register_directive(_name, _CodeDirective)
directives.register_directive("class", _GenericDirective)  # Sphinx gives it a signature


def extract(source: RawContent) -> Page:
    text = decode_text(source)
    for name in set(map(str.lower, _DIRECTIVE_NAME.findall(text))) - en.directives.keys():
        directives.register_directive(name, _GenericDirective)
    # docutils discards a document that has a longer line. The limit also bounds substitutions.
    max_line_length = max(_MIN_LINE_LIMIT, *map(len, text.expandtabs().split("\n")))
    settings = _SETTINGS | {"line_length_limit": max_line_length}
    tree = publish_doctree(text, settings_overrides=settings)
    return conversion.parse_converted(_render_node(tree, 0), source)


def _render_node(node: nodes.Node, section_depth: int) -> str:
    if not isinstance(node, nodes.Element):
        return escape(node.astext())
    if isinstance(node, nodes.system_message):  # it holds the block that docutils rejected
        blocks = [block.astext() for block in node.findall(nodes.literal_block)]
        return "".join(conversion.render_code(b, "") for b in blocks if not _DISABLED.match(b))
    if isinstance(node, _SKIPPED_NODES) or not _GENERATED_CLASSES.isdisjoint(node["classes"]):
        return ""
    if isinstance(node, nodes.literal_block | nodes.doctest_block):
        return conversion.render_code(node.astext(), node.get("language", ""))
    if isinstance(node, nodes.problematic):
        return escape(_UNKNOWN_ROLE.sub(r"\1", node.astext()))
    if isinstance(node, nodes.image):
        return f'<img alt="{escape(node.get("alt", ""))}">'
    section_depth += isinstance(node, nodes.section)
    content = "".join(_render_node(child, section_depth) for child in node.children)
    if isinstance(node, nodes.title) and isinstance(node.parent, nodes.section):
        return conversion.render_heading(section_depth, content)
    if isinstance(node, nodes.reference):
        return conversion.render_link(node.get("refuri", ""), content)
    if isinstance(node, nodes.footnote_reference | nodes.citation_reference):
        return f" [{content}]"
    is_block = isinstance(node, nodes.TextElement) and not isinstance(node, nodes.Inline)
    tag = _HTML_TAGS.get(node.tagname, "p" if is_block else "")
    return f"<{tag}>{content}</{tag}>" if tag and (content or tag == "td") else content
