"""Rejects markup that would take the HTML parser quadratic time, without parsing it.

The parser searches its stack of open elements for most tags, and reopens each unclosed
formatting element in every later paragraph. `_OpenElements` approximates both structures.
"""

import re
from collections import Counter, defaultdict

from crawler.extract.page import PageRejectedError
from crawler.limits import MAX_HTML_DEPTH, MAX_UNCLOSED_FORMATTING_TAGS
from index_store.catalog.outcomes import Outcome, ReasonCode

_SAMPLE_BYTES, _COUNT_INTERVAL_BYTES, _SCAN_INTERVAL_BYTES = 2**9, 2**13, 2**16
_SUSPECT_UNCLOSED_COUNT, _SUSPECT_SAMPLE_DEPTH = 100, 16

# An unclosed construct extends to the end of the input, so that no text is scanned twice.
_TAG = re.compile(
    rb"""<(?: !--.*?(?:-->|\Z)
      | (script|style|textarea|title|xmp|iframe|noembed|noframes)[\s>/].*?(?:</\1|\Z)
      | (/?)([a-z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+)
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def _parse_names(names: str) -> frozenset[bytes]:
    return frozenset(names.encode().split())


_NEVER_NESTED = _parse_names(
    "area base basefont bgsound br col embed frame hr image img input keygen link meta param "
    "source track wbr html head body form tbody thead tfoot colgroup"
)
_FORMATTING = _parse_names("a b big code em font i nobr s small strike strong tt u")
_BLOCKS = _parse_names(
    "address article aside blockquote center dd details dialog dir div dl fieldset figcaption "
    "figure footer h1 header hgroup li main menu nav ol p pre section summary table ul"
)
_SCOPE_BOUNDARIES = _parse_names("applet caption marquee object table td template")
# Tags that close each other share a name.
_ALIASES = {b"th": b"td", b"dt": b"dd", b"rp": b"rt"} | {b"h%d" % n: b"h1" for n in range(2, 7)}
# A start tag closes an open element of its name, unless one of these was opened after that.
_CONTAINERS_BY_NAME = {
    name: _parse_names(containers)
    for names, containers in {
        "li": "ul ol menu dir dl td blockquote section",
        "dd": "ul ol menu dir dl td blockquote section",
        "td tr caption": "table",
        "table": "td caption",
        "p a nobr button select option optgroup": "td caption object marquee applet template",
        "rt rb": "ruby",
    }.items()
    for name in _parse_names(names)
}


class _OpenElements:
    """Each operation takes amortized constant time."""

    def __init__(self) -> None:
        self.depth = 0
        self.formatting_tags: list[Counter[tuple[bytes, bytes]]] = [Counter()]
        """The unclosed ones by name and attributes, for each open scope."""
        self._attributes: list[defaultdict[bytes, list[bytes]]] = [defaultdict(list)]
        self._names: list[bytes | None] = []
        """None replaces an element that was closed out of order."""
        self._indexes: defaultdict[bytes | None, list[int]] = defaultdict(list)
        self._block_indexes: list[int] = []

    def process_tag(self, is_end_tag: bytes, name: bytes, attributes: bytes) -> None:
        name = name.lower()
        name = _ALIASES.get(name, name)
        if not name or name in _NEVER_NESTED:
            return
        if is_end_tag:
            self._close_element(name)
        elif not attributes.endswith(b"/") or not self._is_foreign(name):
            if name in _BLOCKS:
                self._close_implicitly(b"p")
            if name in _CONTAINERS_BY_NAME:
                self._close_implicitly(name)
            elif name == b"h1" and self._names[-1:] == [name]:
                self._close_element(name)
            self._open_element(name, attributes)

    def _is_foreign(self, name: bytes) -> bool:
        return name in (b"svg", b"math") or bool(self._indexes[b"svg"] or self._indexes[b"math"])

    def _find_last(self, name: bytes) -> int:
        indexes = self._indexes[name]
        return indexes[-1] if indexes else -1

    def _close_implicitly(self, name: bytes) -> None:
        index = self._find_last(name)
        if index >= 0 and index > max(map(self._find_last, _CONTAINERS_BY_NAME[name])):
            self._close_element(name)

    def _open_element(self, name: bytes, attributes: bytes) -> None:
        self._indexes[name].append(len(self._names))
        if name in _BLOCKS or name in _SCOPE_BOUNDARIES:
            self._block_indexes.append(len(self._names))
        if name in _SCOPE_BOUNDARIES:
            self.formatting_tags.append(Counter())
            self._attributes.append(defaultdict(list))
        elif name in _FORMATTING and name != b"a":  # an <a> replaces the previous one
            self.formatting_tags[-1][name, attributes] += 1
            self._attributes[-1][name].append(attributes)
        self._names.append(name)
        self.depth += 1

    def _close_element(self, name: bytes) -> None:
        if unclosed := self._attributes[-1].get(name):
            counts, key = self.formatting_tags[-1], (name, unclosed.pop())
            counts[key] -= 1
            if not counts[key]:
                del counts[key]
        if (index := self._find_last(name)) < 0:
            return
        is_inline = not (name in _BLOCKS or name in _SCOPE_BOUNDARIES or name == b"tr")
        if is_inline and self._block_indexes and self._block_indexes[-1] > index:
            # An inline element's end tag closes no block.
            if name in _FORMATTING or name in _CONTAINERS_BY_NAME:
                self._names[self._indexes[name].pop()] = None
                self.depth -= 1
            return
        while len(self._names) > index:
            self._pop_element()

    def _pop_element(self) -> None:
        if (name := self._names.pop()) is None:
            return
        self._indexes[name].pop()
        self.depth -= 1
        if name in _BLOCKS or name in _SCOPE_BOUNDARIES:
            self._block_indexes.pop()
        if name in _SCOPE_BOUNDARIES:
            self.formatting_tags.pop()
            self._attributes.pop()


def check_nesting(markup: bytes) -> None:
    """Raise PageRejectedError if `markup` exceeds a nesting limit. A slight excess may pass."""
    if not _is_suspect(markup):
        return
    elements = _OpenElements()
    for tag in _TAG.finditer(markup):
        elements.process_tag(*tag.groups(b"")[1:])
        if elements.depth > MAX_HTML_DEPTH:
            message = f"its elements are nested more than {MAX_HTML_DEPTH:,} deep"
        elif len(elements.formatting_tags[-1]) > MAX_UNCLOSED_FORMATTING_TAGS:
            message = f"over {MAX_UNCLOSED_FORMATTING_TAGS:,} distinct formatting tags are unclosed"
        else:
            continue
        raise PageRejectedError(
            Outcome.TOO_LARGE, f"{message}; close its tags", ReasonCode.SIZE_LIMIT
        )


def _is_suspect(markup: bytes) -> bool:
    """Whether samples of `markup` call for a full scan, which costs as much as extraction."""
    unclosed_count = 0
    for start in range(_COUNT_INTERVAL_BYTES, len(markup), _COUNT_INTERVAL_BYTES):
        sample = markup[start : start + _SAMPLE_BYTES]
        unclosed_count += sample.count(b"<") - 2 * sample.count(b"</")
        unclosed_count -= sample.count(b"<br>") + sample.count(b"<wbr>")  # the usual void tags
        if unclosed_count > _SUSPECT_UNCLOSED_COUNT:
            return True
        if start % _SCAN_INTERVAL_BYTES == 0:  # end tags that match no element balance the count
            elements = _OpenElements()
            for _, *tag in _TAG.findall(sample):
                elements.process_tag(*tag)
            if elements.depth > _SUSPECT_SAMPLE_DEPTH:
                return True
    return False
