"""Finding a query's terms in text. A substring search selects the few chunks to tokenize."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import pairwise

from index_store.analysis.stemming import TermAnalyzer
from index_store.analysis.tokenizer import SEPARATORS_TO_SPACES, cache_by_chunk, get_source_tokens

type Match = tuple[int, int, bytes, bool]
"""A token's start, end and term, and whether it is a primary token."""

PHRASE_TERM = b""
"""Replaces the term of each token in a phrase match."""
# Han, kana and Hangul: each character and bigram is its own term, so they need no tokenizer.
_LITERAL_SCRIPTS = "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc-\u30fe\u3400-\u9fff\uac00-\ud7a3"
_FULLWIDTH_PUNCTUATION = "\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
_NON_ASCII = b"?"
_REWRITTEN_SUFFIX = re.compile(rb"(?<=.)(?:ie|[eily])$")
_PHRASE_GAP = re.compile(r"(?:['’][sS])?[\W_]*")


@cache
def _compile_literal_run() -> re.Pattern[str]:
    """This is compiled on first use, as its large ranges take milliseconds."""
    return re.compile(f"[{_LITERAL_SCRIPTS}{_FULLWIDTH_PUNCTUATION}]+")


@cache
def _make_chunk_analyzer(analyzer: TermAnalyzer) -> Callable[[bytes], list[Match]]:
    @cache_by_chunk
    def analyze_chunk(chunk: bytes) -> list[Match]:
        tokens = []
        for form, _, is_primary, start, end, _ in get_source_tokens(chunk):
            tokens.append((start, end, analyzer.get_term(form), is_primary))
            if unaccented := analyzer.get_unaccented_form(form):
                tokens.append((start, end, analyzer.get_term(unaccented), False))
        return tokens

    return analyze_chunk


def get_required_substring(analyzer: TermAnalyzer, term: bytes) -> bytes:
    """Return a substring of each lowercase ASCII word that has `term`. It may be empty."""
    if analyzer.is_accent_sensitive and analyzer.name != "none":
        return b""  # stemmers other than English also change prefixes and inner vowels
    return _REWRITTEN_SUFFIX.sub(b"", term)  # as in dying, hoping, happy, possibility and skies


class TermFinder:
    def __init__(
        self, analyzer: TermAnalyzer, terms: Iterable[bytes], phrases: list[list[bytes]]
    ) -> None:
        self._analyze_chunk = _make_chunk_analyzer(analyzer)
        self._terms, self._phrases = set(terms), phrases
        self._all_terms = self._terms.union(*phrases)
        self._literal_terms: dict[str, bytes] = {}
        substrings = {_NON_ASCII}  # normalization may turn any other chunk into a match
        for term in self._all_terms:
            if term.isascii():
                substrings.add(get_required_substring(analyzer, term))
            elif _compile_literal_run().search(text := term.decode()):
                self._literal_terms[text] = term
        self._first_characters = {text[0] for text in self._literal_terms}
        self._substrings: list[bytes] = []
        for substring in sorted(substrings):
            if not self._substrings or not substring.startswith(self._substrings[-1]):
                self._substrings.append(substring)

    def find_tokens(self, text: str) -> list[Match]:
        """Return the tokens of `text` that have one of the terms or a phrase's term, in order."""
        tokens: list[Match] = []
        spaced = ascii_text = text.encode().translate(SEPARATORS_TO_SPACES)
        if len(spaced) != len(text):
            tokens += self._iter_literal_tokens(text)
            blanked = _compile_literal_run().sub(lambda run: " " * len(run[0]), spaced.decode())
            ascii_text = blanked.encode("ascii", "replace")  # one byte per character
        lowered, terms, chunk_starts = ascii_text.lower() + b" ", self._all_terms, set()
        for substring in self._substrings:
            end = -1
            while 0 <= (offset := lowered.find(substring, end + 1)) < len(text):
                start, end = lowered.rfind(b" ", 0, offset) + 1, lowered.find(b" ", offset)
                if start not in chunk_starts:
                    chunk_starts.add(start)
                    for low, high, term, is_primary in self._analyze_chunk(
                        text[start:end].encode()
                    ):
                        if term in terms:
                            tokens.append((start + low, start + high, term, is_primary))
        tokens.sort()
        return tokens

    def _iter_literal_tokens(self, text: str) -> Iterator[Match]:
        for character in self._first_characters:
            start = -1
            while (start := text.find(character, start + 1)) >= 0:
                if term := self._literal_terms.get(character):
                    yield start, start + 1, term, True
                if start + 1 < len(text) and (
                    term := self._literal_terms.get(text[start : start + 2])
                ):
                    yield start, start + 2, term, False

    def find_matches(self, text: str) -> list[Match]:
        """Return the tokens that have one of the terms or are in a whole phrase, in order."""
        tokens = self.find_tokens(text)
        if not self._phrases:
            return tokens
        primaries = [token for token in tokens if token[3]]
        terms = [token[2] for token in primaries]
        in_phrases: set[Match] = set()
        for phrase in self._phrases:
            for first, term in enumerate(terms):
                if term == phrase[0] and terms[first : first + len(phrase)] == phrase:
                    run = primaries[first : first + len(phrase)]
                    if all(_PHRASE_GAP.fullmatch(text, a[1], b[0]) for a, b in pairwise(run)):
                        in_phrases.update(run)
        return [
            (token[0], token[1], PHRASE_TERM, True) if token in in_phrases else token
            for token in tokens
            if token[2] in self._terms or token in in_phrases
        ]
