"""Tells whether a page has text that no earlier page had."""

import re
import string
from collections.abc import Container
from itertools import pairwise
from zlib import crc32

_SLOT_COUNT = 2**23
_MAX_USED_SLOTS = _SLOT_COUNT // 8
_MIN_NEW_PASSAGE_WORDS = 8
_MIN_NEW_DECIMALS = 10
_MIN_ID_LENGTH = 6
_MAX_READ_BYTES, _MAX_TOKENIZED_BYTES = 200_000, 6000
# A decimal number, a character of a script without spaces, or a word.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_TOKEN = re.compile(rf"(?<![\d.])\d+[.,]\d+(?![\d.])|[{_UNSPACED}]|(?:[^\W{_UNSPACED}]+-?)+")
_LETTERS = string.ascii_letters.encode()
_DIGITS = re.compile(r"\d+")
_NUMBER_OR_HEX = re.compile(r"[\da-f_-]+|\d.*")
_LONG_NUMBER = re.compile(r"\d{6}")
_RANDOM_ID = re.compile(r"[a-z]\d+[a-z]+\d")
_DECIMAL = re.compile(r"\d+[.,]\d+")


def _tokenize(lines: list[bytes]) -> list[str]:
    text = b" ".join(lines)
    if len(text) > _MAX_TOKENIZED_BYTES:
        half = _MAX_TOKENIZED_BYTES // 2  # without the words that the cut has split
        text = text[:half].rstrip(_LETTERS) + b" " + text[-half:].lstrip(_LETTERS)
    return _TOKEN.findall(text.decode(errors="ignore").lower())


class NoveltyFilter:
    """A Bloom filter of the lines, words and word trigrams seen, so its memory is constant."""

    def __init__(self) -> None:
        self._slots = bytearray()
        self._used_count = _MAX_USED_SLOTS

    def add_text(
        self, title: bytes, text: bytes, namespace: str, ignored_words: Container[str]
    ) -> bool:
        """True if the page has a word, a passage or a table of numbers that is new in `namespace`.

        Dates, counters and random ids are not new, nor are known passages in another order.
        """
        salt = self._prepare_salt(namespace)
        lines = [title, *text[:_MAX_READ_BYTES].replace(b". ", b"\n").splitlines()]
        tokens = _tokenize([line for line in lines if self._add_hash(crc32(line, salt ^ 1))])
        title_tokens = set(_tokenize([title]))
        hashes, decimals, has_new_word = {}, [], False
        for token, previous in dict(zip(tokens, ["", *tokens], strict=False)).items():
            value = crc32(token.encode(), salt)
            if _DECIMAL.fullmatch(token):
                decimals.append(value)
            elif token not in ignored_words and self._is_word(token, previous, title_tokens, salt):
                hashes[token] = value
                has_new_word |= self._add_hash(value)
        sequence = [hashes[token] for token in tokens if token in hashes]
        has_new_passage = self._count_new_passage_words(sequence) >= _MIN_NEW_PASSAGE_WORDS
        new_decimal_count = sum(map(self._add_hash, map(hash, pairwise(decimals))))
        return has_new_word or has_new_passage or new_decimal_count >= _MIN_NEW_DECIMALS

    def add_title(self, title: bytes, namespace: str) -> bool:
        """True if `title`, with its numbers, is new in `namespace`."""
        return self._add_hash(crc32(title, self._prepare_salt(namespace) ^ 2))

    def _prepare_salt(self, namespace: str) -> int:
        if self._used_count >= _MAX_USED_SLOTS:
            self._slots, self._used_count = bytearray(_SLOT_COUNT), 0
        return crc32(namespace.encode())

    def _is_word(self, token: str, previous: str, title_tokens: set[str], salt: int) -> bool:
        if len(token) >= _MIN_ID_LENGTH and token not in title_tokens:
            # What follows the label of a random id is one too, even if it lacks digits.
            id_slot = crc32(f"{len(token)} {previous}".encode(), salt)
            if _RANDOM_ID.search(token):
                self._add_hash(id_slot)
            if self._slots[id_slot % _SLOT_COUNT] or _LONG_NUMBER.search(token):
                return False
        if _NUMBER_OR_HEX.fullmatch(token):
            return False
        # The letters of a numbered name, such as "table12", recur; those of a random id do not.
        letters = _DIGITS.sub("0", token)
        return letters == token or not self._add_hash(hash((crc32(letters.encode()), salt)))

    def _count_new_passage_words(self, sequence: list[int]) -> int:
        """The number of words that no known trigram covers."""
        trigrams = zip(sequence, sequence[1:], sequence[2:], strict=False)
        is_new = bytes(map(self._add_hash, map(hash, trigrams)))
        return sum(max(len(run) - 2, 0) for run in (b"\1\1" + is_new + b"\1\1").split(b"\0"))

    def _add_hash(self, value: int) -> bool:
        """True if `value` is new."""
        slot = value % _SLOT_COUNT
        if self._slots[slot]:
            return False
        self._slots[slot] = 1
        self._used_count += 1
        return True
