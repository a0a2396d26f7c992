"""Stemming and accent folding: from a surface form to its indexed term."""

import re
import threading
from functools import cache, lru_cache
from zlib import crc32

import Stemmer

from index_store.analysis.folding import fold_accents, fold_variants
lazy from index_store.analysis.tokenizer import Token

STEMMERS: list[str] = [*Stemmer.algorithms(), "none"]
TAG_BITS = 4
SUBWORD_TAG = (1 << TAG_BITS) - 1
"""The tag of a camelCase part, to which no surface form hashes."""

_LANGUAGES = (
    "ar arabic ca catalan cs czech da danish de german el greek eo esperanto es spanish "
    "et estonian eu basque fa persian fi finnish fr french ga irish hi hindi hu hungarian "
    "hy armenian id indonesian it italian lt lithuanian nb norwegian ne nepali nl dutch "
    "nn norwegian no norwegian pl polish pt portuguese ro romanian ru russian sr serbian "
    "st sesotho sv swedish ta tamil tr turkish uk ukrainian yi yiddish"
)
_STEMMER_BY_LANGUAGE: dict[str, str] = {
    code: name for code, name in re.findall(r"(\w+) (\w+)", _LANGUAGES) if name in STEMMERS
}


def select_stemmer(language: str, default: str) -> str:
    """Return the stemmer name for a page that declares `language`, such as "pt-BR"."""
    if default == "none":
        return default
    code = get_primary_language(language)
    if code == "en" and default != "porter":
        return "english"
    return _STEMMER_BY_LANGUAGE.get(code, default)


def list_languages(stemmer: str) -> list[str]:
    """Return the codes of the languages that use `stemmer`."""
    name = stemmer.removesuffix("_porter")
    return [code for code, other in _STEMMER_BY_LANGUAGE.items() if other == name]


def get_primary_language(language: str) -> str:
    return language.lower().replace("_", "-").partition("-")[0]


def hash_surface_form(form: str) -> int:
    """Return a TAG_BITS-bit hash that distinguishes a stem's forms, for the exact-form bonus."""
    checksum = crc32(form.encode())
    tag = checksum & SUBWORD_TAG
    return tag if tag != SUBWORD_TAG else (checksum >> TAG_BITS) % SUBWORD_TAG


class TermAnalyzer:
    """Converts surface forms to terms with one stemmer."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._stemmer = None if name == "none" else Stemmer.Stemmer(name, 0)
        self.is_accent_sensitive = name not in ("english", "porter")
        self._lock = threading.Lock()  # a Snowball stemmer has state
        self.get_term = lru_cache(maxsize=100_000)(self.compute_term)

    def compute_term(self, form: str) -> bytes:
        form = fold_variants(form, self.name)
        if not self.is_accent_sensitive:
            form = fold_accents(form)
        if self._stemmer and "_" not in form and "." not in form:
            with self._lock:
                form = self._stemmer.stemWord(form) or form
        return (fold_accents(form) or form or "\u0300").encode()

    def get_unaccented_form(self, form: str) -> str | None:
        """Return `form` without accents if that yields a different term, or else None."""
        if form.isascii() or not self.is_accent_sensitive:
            return None
        folded = fold_accents(form)
        return folded if folded != form and self.get_term(folded) != self.get_term(form) else None

    def add_unaccented_tokens(self, tokens: list[Token]) -> list[Token]:
        """Return `tokens`, and then a stacked token for each that has an unaccented form."""
        return tokens + [
            token._replace(surface_form=form, is_primary=False)
            for token in tokens
            if (form := self.get_unaccented_form(token.surface_form))
        ]


@cache
def get_analyzer(name: str) -> TermAnalyzer:
    return TermAnalyzer(name)
