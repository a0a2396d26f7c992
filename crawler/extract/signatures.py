"""A page's signatures, which detect a change and a duplicate."""

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from crawler.extract.page import Page


def compute_signatures(page: Page, extra: bytes | None = None) -> tuple[int, int]:
    """Return the Signatures fields; 0 matches no page. The content hash includes `extra`."""
    document = page.document
    text_hash = 0  # an empty page, such as an image's, is not a duplicate of another empty page
    if document.text.strip():
        visible_text = f"{document.title}\n{document.text}\n{document.alt}"
        text_hash = compute_hash(visible_text.encode(errors="replace")) ^ page.peripheral_hash
    # Generated ids and the text around the content may differ in each response.
    hashed_page = replace(
        page,
        peripheral_hash=0,
        anchor_data=None,
        main_content=None,
        declared_date=None,
        signatures=(0, 0),
    )
    return compute_hash(msgspec.msgpack.encode(hashed_page) + (extra or b"")), text_hash


def compute_hash(content: bytes) -> int:
    return xxh3_64_intdigest(content) >> 1  # SQLite's integers are signed
