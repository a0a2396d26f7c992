"""The tokenizer.

Text is first split into chunks at whitespace and ASCII punctuation, which is fast because it
operates on bytes. `tokenize_chunk` then runs once for each distinct chunk.
"""

import string
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, count, pairwise, repeat
from operator import add
from typing import NamedTuple

import regex

MAX_TOKEN_LENGTH = 128
_MAX_CACHED_BYTES = 64
_MAX_CACHED_CHUNKS = 100_000

_CHUNK_BYTES = (string.ascii_letters + string.digits + "._+#'").encode()
SEPARATORS_TO_SPACES = bytes(
    byte if byte > 127 or byte in _CHUNK_BYTES else 32 for byte in range(256)
)

# CJK, Thai, Lao, Burmese and Khmer: scripts without spaces between words or (Hangul) particles.
_CJK = (
    r"[[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    r"\uf900-\ufaff\U00020000-\U0003ffff]--\p{Nd}]"
)
_CJK_CHARACTER = regex.compile(_CJK, regex.V1)
# A flag is two regional indicators. Skin tones, joiners and variation selectors are ignored.
_EMOJI = r"|(?P<emoji>[\p{Extended_Pictographic}--[©®]]|\p{Regional_Indicator}{2})[\ufe0e\ufe0f]?"


def _compile_token_pattern(letter: str, cjk: str, emoji: str = "") -> regex.Pattern[str]:
    word = rf"(?:\.(?i:net)(?!{letter}|_)|[A-Za-z]#(?!{letter})|{letter}++(?:\+\+)?)"
    return regex.compile(
        rf"(?<={letter})['’][sS](?!{letter})"
        rf"|(?P<cjk>{cjk}+){emoji}"
        rf"|(?P<compound>_*(?P<word>{word})(?:(?:_++|\._*+)(?P<word>{letter}++))*_*)",
        regex.V1,
    )


_WORDLIKE = r"[\p{L}\p{N}\p{M}]"
_TOKEN_PATTERN = _compile_token_pattern(f"[{_WORDLIKE}--{_CJK}]", f"[{_WORDLIKE}&&{_CJK}]", _EMOJI)
_ASCII_TOKEN_PATTERN = _compile_token_pattern("[A-Za-z0-9]", r"\x80")
_CAMEL_BOUNDARY = regex.compile(
    r"(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})", regex.V1
)
_CHARACTER = regex.compile(r".\p{M}*")
_GRAPHEME = regex.compile(r"\X")


class Token(NamedTuple):
    surface_form: str
    """The case-folded text."""
    position: int
    is_primary: bool
    """Each position has one primary token.

    The others are stacked on it: a whole identifier, the parts of a camelCase word, or a CJK
    bigram.
    """
    start: int
    end: int
    """`start` and `end` are offsets in the NFKC form of the chunk."""
    is_subword: bool = False
    """Whether it is a part of a camelCase word, which phrases and exclusions ignore."""


_make_token: Callable[[tuple[str, int, bool, int, int, bool]], Token] = partial(
    tuple.__new__, Token
)
"""Three times as fast as Token(...)."""


def split_chunks(text: bytes) -> list[bytes]:
    return text.translate(SEPARATORS_TO_SPACES).split()


def tokenize_chunk(chunk: str) -> list[Token]:
    """Return the tokens of `chunk`, with positions starting at 0."""
    chunk = chunk.rstrip(".")
    if not chunk.isascii():
        matches = _TOKEN_PATTERN.finditer(unicodedata.normalize("NFKC", chunk))
    elif chunk.isalnum():
        return _make_word_tokens([chunk], [0], 0)
    else:
        matches = _ASCII_TOKEN_PATTERN.finditer(chunk)
    tokens: list[Token] = []
    position = 0
    for match in matches:
        if match.lastgroup == "compound":
            starts = match.starts("word")
            tokens += _make_word_tokens(texts := match.captures("word"), starts, position)
            if texts[0] != (identifier := match[0]) and len(identifier) <= MAX_TOKEN_LENGTH:
                tokens += _make_compound_tokens(identifier, match.start(), starts, position)
            position += len(starts)
        elif match.lastgroup == "cjk":
            characters = _CHARACTER.findall(match[0])
            tokens += _make_unigrams_and_bigrams(characters, position, match.start())
            position += len(characters)
        elif match.lastgroup == "emoji":
            tokens.append(Token(match["emoji"], position, True, *match.span()))
            position += 1
    return tokens


def _make_word_tokens(texts: list[str], starts: list[int], position: int) -> list[Token]:
    tokens = []
    for text, start in zip(texts, starts):  # noqa: B905 (strict=True is 10% slower)
        form = text.casefold()
        tokens.append(
            _make_token((form[:MAX_TOKEN_LENGTH], position, True, start, start + len(text), False))
        )
        if (form != text or text[-1] == "+" or not text.isascii()) and len(
            text
        ) <= MAX_TOKEN_LENGTH:
            for part, part_start, part_end in _split_camel_case(text):
                tokens.append(
                    _make_token(
                        (
                            part,
                            position,
                            False,
                            start + part_start,
                            start + part_end,
                            text[-1] != "+",
                        )
                    )
                )
        position += 1
    return tokens


@lru_cache(maxsize=20_000)
def _split_camel_case(text: str) -> Sequence[tuple[str, int, int]]:
    """Return (form, start, end) for each part of a camelCase word, or of one that ends in ++."""
    if text.endswith("++") and len(text) > 3:
        return [(text[:-2].casefold(), 0, len(text) - 2)]
    if text[1:].islower() or text.isupper():
        return ()
    boundaries = [boundary.start() for boundary in _CAMEL_BOUNDARY.finditer(text)]
    bounds = pairwise([0, *boundaries, len(text)] if boundaries else ())
    return [
        (text[part_start:part_end].casefold(), part_start, part_end)
        for part_start, part_end in bounds
        if part_end - part_start > 1
    ]


def _make_compound_tokens(
    identifier: str, first: int, starts: list[int], position: int
) -> list[Token]:
    """Return the tokens of an identifier such as `os.path.join`. `starts` are its word offsets."""
    end = first + len(identifier)
    tokens = [_make_token((identifier.casefold(), position, False, first, end, False))]
    if "." not in identifier:
        return tokens
    names = identifier.split(".")
    if len(names) > 2 and names[-1][:1].isidentifier() and names[-2][:1].isidentifier():
        # Queries often omit the package: `path.join` for `os.path.join`.
        tail = f"{names[-2]}.{names[-1]}"
        token_position = position + bisect_left(starts, end - len(tail))
        tokens.append(
            _make_token((tail.casefold(), token_position, False, end - len(tail), end, False))
        )
    start = first
    for name in names if "_" in identifier or ".NET" in identifier else ():
        if "_" in name or (name == "NET" and start > first):
            form = ".net" if name == "NET" else name.casefold()
            token_position = position + bisect_left(starts, start)
            tokens.append(
                _make_token((form, token_position, False, start, start + len(name), False))
            )
        start += len(name) + 1
    return tokens


def _make_unigrams_and_bigrams(characters: list[str], position: int, start: int) -> list[Token]:
    # Built column-wise for speed, as this runs for every CJK character.
    bounds = list(accumulate(map(len, characters), initial=start))
    unigrams = zip(characters, count(position), repeat(True), bounds, bounds[1:], repeat(False))
    joined = map(add, characters, characters[1:], strict=False)
    bigrams = zip(joined, count(position), repeat(False), bounds, bounds[2:], repeat(False))
    return list(map(_make_token, chain(unigrams, bigrams)))


def is_cjk(form: str) -> bool:
    return form >= "\u0e00" and _CJK_CHARACTER.match(form) is not None


def count_positions(tokens: list[Token]) -> int:
    """Return the number of positions that `tokens` occupy."""
    return sum([token.is_primary for token in tokens])


class _ChunkCache[T](dict[bytes, T]):
    def __init__(self, function: Callable[[bytes], T]) -> None:
        self._function = function

    def __missing__(self, chunk: bytes) -> T:
        value = self._function(chunk)
        if len(chunk) <= _MAX_CACHED_BYTES:
            if len(self) >= _MAX_CACHED_CHUNKS:
                self.clear()
            self[chunk] = value
        return value


def cache_by_chunk[T](function: Callable[[bytes], T]) -> Callable[[bytes], T]:
    """Memoize `function`, except for long chunks: in CJK text a chunk is a whole paragraph."""
    return _ChunkCache(function).__getitem__


@cache_by_chunk
def get_chunk_tokens(chunk: bytes) -> list[Token]:
    return tokenize_chunk(chunk.decode(errors="replace"))


def get_source_tokens(chunk: bytes) -> list[Token]:
    """Like `get_chunk_tokens`, but with offsets in `chunk` before NFKC normalization."""
    tokens, text = get_chunk_tokens(chunk), chunk.decode(errors="replace")
    if unicodedata.is_normalized("NFKC", text):
        return tokens
    sources = [
        grapheme.span()
        for grapheme in _GRAPHEME.finditer(text)
        for _ in unicodedata.normalize("NFKC", grapheme[0])
    ]
    last = len(sources) - 1
    return [
        token._replace(
            start=sources[min(token.start, last)][0], end=sources[min(token.end - 1, last)][1]
        )
        for token in tokens
    ]


def tokenize_with_offsets(text: str) -> Iterator[Token]:
    """Like `tokenize_text`, but with offsets in `text`."""
    position = chunk_offset = 0
    for chunk in text.encode(errors="replace").translate(SEPARATORS_TO_SPACES).split(b" "):
        tokens = get_source_tokens(chunk)
        for form, offset, is_primary, start, end, is_subword in tokens:
            yield Token(
                form,
                position + offset,
                is_primary,
                chunk_offset + start,
                chunk_offset + end,
                is_subword,
            )
        position += count_positions(tokens)
        chunk_offset += len(chunk.decode()) + 1


def find_last_token(text: str) -> Token | None:
    """Return the last token of `text`, preferring a whole identifier to its last part."""
    return max(
        tokenize_with_offsets(text), key=lambda token: (token.end, -token.start), default=None
    )


def has_tokens(text: str) -> bool:
    return any(map(get_chunk_tokens, split_chunks(text.encode(errors="replace"))))


def tokenize_text(text: str) -> Iterator[Token]:
    """Yield the tokens of `text`, with positions counted from its start."""
    position = 0
    for chunk in split_chunks(text.encode(errors="replace")):
        tokens = get_chunk_tokens(chunk)
        for form, offset, is_primary, start, end, is_subword in tokens:
            yield _make_token((form, position + offset, is_primary, start, end, is_subword))
        position += count_positions(tokens)
