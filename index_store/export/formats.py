"""The text of one page in each export format."""

import re
from urllib.parse import quote

import msgspec

from index_store.export.records import SourcePage
from index_store.markdown.inline import escape_text, format_destination
from index_store.markdown.page import convert_page, convert_sections
from index_store.utils.formatting import format_iso_time, strip_control_characters

_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]")
"""JSON allows these unescaped, but YAML, terminals or `str.splitlines` do not."""


def _encode_json(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _get_fields(page: SourcePage) -> dict[str, object]:
    return {
        "id": page.id,
        "url": page.source.url,
        "title": page.metadata.title,
        "language": page.metadata.language or None,
        "last_modified": format_iso_time(page.metadata.last_modified),
    }


def format_page_line(page: SourcePage) -> bytes:
    return f"{_encode_json(_get_fields(page) | {'markdown': convert_page(page.source)})}\n".encode()


def format_section_lines(page: SourcePage) -> bytes:
    fields, url, lines = _get_fields(page), page.source.url, []
    for section in convert_sections(page.source):
        has_url = section.anchor and "#" not in url
        fragment = "#" + quote(section.anchor or "", safe="!$&'()*+,/:;=?@[]") if has_url else ""
        lines.append(
            _encode_json(fields | {"section_url": url + fragment} | section._asdict()) + "\n"
        )
    return "".join(lines).encode()


def format_markdown_file(page: SourcePage) -> tuple[str, bytes]:
    """Return the URL and the file's content. A JSON scalar is valid YAML."""
    front_matter = "".join(
        f"{key}: {_encode_json(value)}\n" for key, value in _get_fields(page).items()
    )
    return page.source.url, f"---\n{front_matter}---\n\n{convert_page(page.source)}".encode()


def format_line(text: str) -> str:
    """Return `text` as one line of inline Markdown."""
    return escape_text(" ".join(strip_control_characters(text).split()))


def format_llms_entries(page: SourcePage) -> tuple[bytes, bytes]:
    """Return the page's entries in llms.txt and in llms-full.txt."""
    url = format_destination(page.source.url)
    title = format_line(page.metadata.title or page.source.url)
    description = format_line(page.source.text.description.decode())
    link = f"- [{title}]({url}){f': {description}' if description else ''}\n"
    markdown = convert_page(page.source)
    if markdown.startswith(f"# {title}\n"):
        markdown = markdown.partition("\n")[2].lstrip("\n")
    return link.encode(), f"\n---\n\n# {title}\n\nSource: <{url}>\n\n{markdown}".encode()
