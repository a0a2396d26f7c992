"""WordPiece and Unigram tokenization.

The `tokenizers` library would parse the whole vocabulary at each start of `sitesift search`.
This needs only lookups, which a memory-mapped vocabulary can answer.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence

import msgspec

_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256))
_CJK_PUNCTUATION = [mark.encode() for mark in "。，、"]
_IDEOGRAPH = re.compile(r"[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]")
_MAX_TOKEN_LENGTH = 24
_MAX_ASCII_WORD_LENGTH = 64
"""A longer word is encoded data."""
_UNKNOWN_LOG_PROBABILITY = -100.0


class TokenizerConfig(msgspec.Struct, frozen=True):
    is_unigram: bool
    prefix: str
    """Marks a word's first token in Unigram, and each other token in WordPiece."""
    lowercase: bool
    strip_accents: bool


def replace_punctuation(text: bytes) -> bytes:
    """Replace the separators of words with spaces. Byte offsets do not change."""
    for mark in () if text.isascii() else _CJK_PUNCTUATION:
        text = text.replace(mark, b" " * len(mark))
    return text.translate(_SEPARATORS)


class Tokenizer:
    def __init__(
        self,
        config: TokenizerConfig,
        find_token: Callable[[str], int | None],
        log_probabilities: Sequence[float],
    ) -> None:
        self._config = config
        self._find_token = find_token
        self._log_probabilities = log_probabilities
        self._split = self._split_unigram if config.is_unigram else self._split_wordpiece

    def encode_word(self, word: str) -> list[int]:
        """Return the token ids of one word from `replace_punctuation`, without unknown tokens."""
        if self._config.lowercase:
            word = word.lower()
        if word.isascii():
            return self._split(word) if len(word) <= _MAX_ASCII_WORD_LENGTH else []
        return [token for part in self._normalize(word).split() for token in self._split(part)]

    def _normalize(self, word: str) -> str:
        if self._config.strip_accents:
            decomposed = unicodedata.normalize("NFKD", word)
            word = "".join([c for c in decomposed if unicodedata.category(c) != "Mn"])
        else:
            word = unicodedata.normalize("NFKC", word)
        if not self._config.is_unigram:
            word = _IDEOGRAPH.sub(r" \g<0> ", word)
        if word.isalnum():
            return word
        return "".join([c if unicodedata.category(c)[0] in "LMN" else " " for c in word])

    def _split_wordpiece(self, word: str) -> list[int]:
        """Take the longest token at each offset."""
        tokens, start, prefix = [], 0, ""
        while start < len(word):
            for end in range(min(len(word), start + _MAX_TOKEN_LENGTH), start, -1):
                if (token := self._find_token(prefix + word[start:end])) is not None:
                    break
            else:
                return []
            tokens.append(token)
            start, prefix = end, self._config.prefix
        return tokens

    def _split_unigram(self, word: str) -> list[int]:
        """Find the most probable segmentation with the Viterbi algorithm."""
        word = self._config.prefix + word
        scores = [0.0] + [-math.inf] * len(word)
        steps: list[tuple[int, int | None]] = [(0, None)] * len(scores)
        for end in range(1, len(scores)):
            scores[end], steps[end] = scores[end - 1] + _UNKNOWN_LOG_PROBABILITY, (end - 1, None)
            for start in range(max(end - _MAX_TOKEN_LENGTH, 0), end):
                if (token := self._find_token(word[start:end])) is not None:
                    score = scores[start] + self._log_probabilities[token]
                    if score > scores[end]:
                        scores[end], steps[end] = score, (start, token)
        tokens, end = [], len(word)
        while end:
            end, token = steps[end]
            if token is not None:
                tokens.append(token)
        return tokens[::-1]
