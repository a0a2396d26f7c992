"""Restores the words that typesetting has split: by a line-end hyphen, or a separate accent."""

import re
import unicodedata

_COMBINING_ACCENTS = {
    "¨": "\u0308",
    "´": "\u0301",
    "`": "\u0300",
    "ˆ": "\u0302",
    "˜": "\u0303",
    "¯": "\u0304",
    "˘": "\u0306",
    "˙": "\u0307",
    "˚": "\u030a",
    "˝": "\u030b",
    "ˇ": "\u030c",
    "¸": "\u0327",
}
# ´ and ` are also typed as an apostrophe (it´s) and as a quote (`echo`).
_ACCENTED_LETTER = re.compile(
    r"[¨ˆ˜¯˘˙˚˝ˇ¸][a-zA-Zı]|´[aeiouyıcnzAEIOUY]|`(?<=[^\W\d]`)[aeiouıAEIOU]|`a(?= [^`\n]*$)|[cC]¸",
    re.MULTILINE,
)
# PDFium replaces most line-end hyphens, and the line break, with U+FFFE or U+0002.
_BREAK = r"(?:[\ufffe\x02]\n?|[-\u2010\xad]\n)"
_SPLIT_WORD = re.compile(rf"\b(\w++){_BREAK}(?=(\w+))")
_WORD = re.compile(r"\w+")
_HYPHENATED_PAIR = re.compile(r"\b(?=(\w++-\w+))")
_CONTEXT_LENGTH, _CONTEXT_WORD_COUNT = 80, 2


def compose_accents(text: str) -> str:
    """TeX's default fonts draw "ü" as "¨" and "u"."""
    return _ACCENTED_LETTER.sub(_compose_accent, text)


def _compose_accent(match: re.Match[str]) -> str:
    accent, letter = sorted(match[0], key=lambda character: character not in _COMBINING_ACCENTS)
    composed = unicodedata.normalize("NFC", letter.replace("ı", "i") + _COMBINING_ACCENTS[accent])
    return composed if len(composed) == 1 else match[0]


def resolve_hyphens(text: str) -> tuple[str, list[str]]:
    """Keep each line-end hyphen ("well-known") or drop it ("maintenance").

    The document's other words decide. Where they don't, the spelling that was not chosen is
    returned too, with its neighbouring words, so that a phrase matches either.
    """
    unsplit_text = re.sub(rf"\b\w++{_BREAK}\w+", " ", text).lower()
    words = set(_WORD.findall(unsplit_text))
    hyphenated_pairs = set(_HYPHENATED_PAIR.findall(unsplit_text))
    other_spellings = []

    def resolve_hyphen(match: re.Match[str]) -> str:
        left, right = match.groups()
        if f"{left}-{right}".lower() in hyphenated_pairs or left.isdigit() or right[0].isdigit():
            return f"{left}-"
        if (left + right).lower() in words:
            return left
        start, end = match.start(), match.end(2)
        is_compound = (
            words.issuperset((left.lower(), right.lower()))
            or (right[0].isupper() and not left.isupper())
            or "-" in (text[start - 1 : start], text[end : end + 1])
        )
        before = text[max(start - _CONTEXT_LENGTH, 0) : start].split()[-_CONTEXT_WORD_COUNT:]
        after = text[end : end + _CONTEXT_LENGTH].split()[:_CONTEXT_WORD_COUNT]
        spelling = left + right if is_compound else f"{left}-{right}"
        other_spellings.append(_remove_markers(" ".join([*before, spelling, *after])))
        return f"{left}-" if is_compound else left

    return _remove_markers(_SPLIT_WORD.sub(resolve_hyphen, text)), other_spellings


def _remove_markers(text: str) -> str:
    return text.replace("\ufffe", "").replace("\x02", "")
