"""The llms.txt convention: a Markdown list of a site's pages, and a Markdown twin of each page.

The list is scanned, not parsed, because it may be megabytes long and is read in the event loop.
"""

import html
import re

from crawler.extract.page import Page, RawContent
from index_store import urls
from index_store.document import Document

MARKDOWN_HINT = re.compile(r"[./=](?:mdx?|markdown)(?:[/?&]|$)")
"""Matches a URL that may be a Markdown twin, such as /a.md, /md/a or /a?format=markdown."""
_FULL_TEXT_NAME = re.compile(r"llms-(?:full|ctx|ctx-full|medium|small)\.txt")
_HTML_START = re.compile(r"(?i)<(?:!doctype html|html|head|body)\b")
_LINK = re.compile(
    r"(?:\]\(|^ {0,3}\[[^\]\n]++\]:)[ \t]*+"  # an inline link, or a reference definition
    r"(?:<([^<>\n]++)>|((?:[^\s()]|\([^\s()]*+\))++))"
    r"|(?<!\[)\b(https?://[^\s<>()\[\]\"`]*[^\s<>()\[\]\"`.,;:!?*'])",
    re.MULTILINE,
)
_CODE_BLOCK = re.compile(r"^```.*?(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_TWIN_URL = re.compile(r"([^?]*/[^/?]+?)(\.html?)?\.(?:mdx?|markdown)(\?.*)?")


def _get_file_name(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2]


def is_llms_txt(url: str) -> bool:
    return _get_file_name(url) == "llms.txt"


def is_llms_full_txt(url: str) -> bool:
    """Whether `url` names llms-full.txt or an abridged form of it."""
    return bool(_FULL_TEXT_NAME.fullmatch(_get_file_name(url)))


def read_llms_txt(source: RawContent) -> tuple[list[str], list[str]]:
    """Return the page URLs and the llms.txt URLs in `source`. Both are empty if it is HTML."""
    text = source.text().lstrip("\ufeff \t\r\n")
    if not text.startswith("#") and ("html" in source.content_type or _HTML_START.match(text)):
        return [], []
    references = ("".join(groups) for groups in _LINK.findall(_CODE_BLOCK.sub("", text)))
    normalized = (urls.normalize_url(_unescape_url(each), source.url) for each in references)
    links = [url for url in dict.fromkeys(normalized) if url and not is_llms_full_txt(url)]
    return [url for url in links if not is_llms_txt(url)], list(filter(is_llms_txt, links))


def _unescape_url(reference: str) -> str:
    # Only entities that end in a semicolon, so that the parameter `&copy=1` is kept.
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), reference)


def extract(source: RawContent) -> Page:
    """For an llms.txt that is a seed or a link's target. Only its links are used."""
    page_urls, child_urls = read_llms_txt(source)
    links = page_urls + child_urls
    return Page(Document(), links, "\n" * (len(links) - 1), len(links), noindex=True)


def list_html_urls(twin_url: str) -> list[str]:
    """The URLs of the HTML pages that `twin_url` is named after, the likeliest first."""
    if not (match := _TWIN_URL.fullmatch(twin_url)):
        return []
    stem, suffix, query = match.groups("")
    file_url = stem + (suffix or ".html")
    if stem.endswith("/index"):
        directory = stem.removesuffix("/index")
        candidates = [f"{directory}/", directory, file_url]
    else:
        candidates = [file_url, stem, f"{stem}/"] if suffix else [stem, f"{stem}/", file_url]
    normalized = (urls.normalize_url(url + query, twin_url) for url in candidates)
    return list(dict.fromkeys(filter(None, normalized)))
