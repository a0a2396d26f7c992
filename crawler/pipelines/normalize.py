"""Gives the same text one spelling, and removes invisible characters."""

import re
import unicodedata
from typing import Any
from urllib.parse import unquote, urlsplit

from itemadapter import ItemAdapter

from crawler.items import PageItem, convert_to_text, is_page_item

_TEXT_FIELDS = (
    *("title", "text", "boilerplate", "sections", "headings"),
    *("emphasis", "alt", "description", "keywords"),
)
# Tab, line feed and form feed stay, because they separate a field's parts.
_CONTROL_BYTES = bytes([*range(9), 11, *range(13, 32), 127])
_CONTROLS_TO_SPACES = bytes.maketrans(_CONTROL_BYTES, b" " * len(_CONTROL_BYTES))
_INVISIBLE_CHARACTERS = ("\xad", "\u200b", "\u2060", "\ufeff")
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:-[a-z0-9]{1,8})*(?![a-z])")
_LONG_TEXT_LENGTH = 2000
_MAX_TITLE_LENGTH, _MAX_META_LENGTH = 500, 2000


def normalize_text(text: str) -> str:
    if not text.isascii():
        for character in _INVISIBLE_CHARACTERS:
            text = text.replace(character, "")
        text = text if text.isascii() else unicodedata.normalize("NFC", text)
    encoded = text.encode(errors="replace")
    # A search for one byte is vectorized, so 30 of them are faster than a translation.
    if len(text) > _LONG_TEXT_LENGTH and not any(map(encoded.__contains__, _CONTROL_BYTES)):
        return text
    return encoded.translate(_CONTROLS_TO_SPACES).decode()


class NormalizePipeline:
    def process_item(self, item: Any) -> Any:
        if isinstance(item, PageItem):
            _normalize_page_item(item)
        elif is_page_item(item):
            adapter = ItemAdapter(item)
            names = [name for name in PageItem.__slots__ if name in adapter]
            page_item = PageItem(**{name: convert_to_text(adapter[name]) for name in names})
            _normalize_page_item(page_item)
            adapter.update({name: getattr(page_item, name) for name in names})
        return item


def _normalize_page_item(item: PageItem) -> None:
    title = convert_to_text(item.title) or item.url
    if not item.title and not item.content_type.endswith("html"):
        title = unquote(urlsplit(item.url).path.rpartition("/")[2]) or title
    item.title = " ".join(title[:_MAX_TITLE_LENGTH].split())
    for name in _TEXT_FIELDS:
        if text := getattr(item, name):
            setattr(item, name, normalize_text(convert_to_text(text)))
    item.description = (item.description or "")[:_MAX_META_LENGTH]
    item.keywords = (item.keywords or "")[:_MAX_META_LENGTH]
    language = _LANGUAGE_TAG.match((item.language or "").strip().lower().replace("_", "-"))
    item.language = language[0] if language else ""
