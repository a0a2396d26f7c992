"""What most pages of a site repeat: lines of text, and the site's name in titles."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from zlib import crc32

from index_store.document import SECTION_MARK, StoredText
from index_store.store.manifest import SiteTemplate

SAMPLE_SIZE = 100
"""A template is learned from a site's first pages, so that few are indexed without it."""
_MIN_PAGES = 5
_MIN_SUFFIX_SHARE = 0.25
"""Each language or version of a site may have a name of its own."""
_MAX_LINES = 500
_MARK = SECTION_MARK.encode()
_URL = re.compile(rb"https?://\S+")
_LETTER = re.compile(r"[^\W\d]")
_NUMBER = re.compile(r"\d+")
_SPACED_SEPARATOR = re.compile(" +(?:[-|–—·•»«›/]|::|--) +")
_TITLE_SEPARATOR = re.compile(rf"({_SPACED_SEPARATOR.pattern}| ?[|｜] ?|: +| +(?=\([^()]*\)$))")


def hash_lines(text: bytes) -> list[int]:
    """A line is the same with another address in it, as in "Retrieved from URL"."""
    if b"://" in text:
        text = _URL.sub(b"", text)
    return list(map(crc32, text.replace(_MARK, b"").split(b"\n")))


def learn_template(pages: Sequence[StoredText]) -> SiteTemplate:
    line_counts = Counter(line for page in pages for line in set(hash_lines(page.text)))
    del line_counts[crc32(b"")]
    min_count = max(len(pages) // 2 + 1, _MIN_PAGES)
    lines = sorted(line for line, count in line_counts.items() if count >= min_count)
    titles = [_list_title_parts(page.title.decode()) for page in pages]
    part_counts = Counter(part for parts in titles for part in set(parts))
    suffix_counts = Counter(parts[-1] for parts in titles if len(parts) > 1)
    names = {part for part, count in part_counts.items() if count > max(len(pages) / 2, 1)}
    names |= {p for p, n in suffix_counts.items() if n > max(len(pages) * _MIN_SUFFIX_SHARE, 2)}
    return SiteTemplate(
        frozenset(lines[:_MAX_LINES]), tuple(sorted(names - {""})), len(pages) >= SAMPLE_SIZE
    )


def _list_title_parts(title: str) -> list[str]:
    """Numbers are masked only where a version may be: in a part that follows another."""
    first, *others = _TITLE_SEPARATOR.split(title)[::2]
    return [first, *(_NUMBER.sub("0", p) if _LETTER.search(p) else p for p in others)]


def apply_template(text: StoredText, template: SiteTemplate | None) -> StoredText:
    """Move the template's lines into the boilerplate, unless they are all of the text."""
    if not template or not template.line_hashes:
        return text
    hashes = hash_lines(text.text)
    indexes = list(compress(range(len(hashes)), map(template.line_hashes.__contains__, hashes)))
    if len(indexes) in (0, len(hashes)):
        return text
    lines, moved = text.text.split(b"\n"), []
    for index in indexes:
        moved.append(lines[index].replace(_MARK, b""))
        lines[index] = _MARK * lines[index].count(_MARK)  # the sections stay
    moved_lines = set(moved)
    return text._replace(
        text=b"\n".join(filter(None, lines)),
        boilerplate=b" ".join([text.boilerplate, *moved]),
        headings=b"\n".join([h for h in text.headings.split(b"\n") if h not in moved_lines]),
    )


def get_page_name(title: str) -> str:
    """Return `title` up to its first spaced separator. A colon or parentheses stay in the name."""
    return _SPACED_SEPARATOR.split(title, maxsplit=1)[0]


def shorten_title(title: str, template: SiteTemplate | None) -> str:
    """Return `title` without the site's name. It is empty if that was all of it."""
    return _strip_title_parts(title, template.title_parts if template else ())


@lru_cache(maxsize=10_000)
def _strip_title_parts(title: str, names: tuple[str, ...]) -> str:
    pieces, parts = _TITLE_SEPARATOR.split(title), _list_title_parts(title)
    kept = [index for index, part in enumerate(parts) if part not in names]
    return "".join(pieces[2 * kept[0] : 2 * kept[-1] + 1]) if kept else ""
