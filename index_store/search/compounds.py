"""Finding the words that contain a word: compounds, and words with attached prefixes."""

from collections.abc import Iterator

from index_store.search.vocabulary import Dictionary

_COMPOUNDING_STEMMERS = frozenset(
    [
        "danish",
        "dutch",
        "dutch_porter",
        "estonian",
        "finnish",
        "german",
        "hungarian",
        "norwegian",
        "swedish",
    ]
)
_MIN_PART_LENGTH = 3
_MIN_UNKNOWN_PART_LENGTH = 4
_MIN_UNVERIFIED_LENGTH = 9
"""In a shorter word, a match is likely to be accidental unless the remainder is a word too."""
_LINKING_ELEMENTS = ("", "s", "e", "n", "en", "es", "er")
_MAX_MATCHES = 2000

# A conjunction, a Hebrew subordinator, and then a preposition or the article.
_HEBREW_PREFIXES = [
    conjunction + subordinator + particle
    for conjunction in ("", "ו")
    for subordinator in ("", "ש", "כש")
    for particle in ("", "ה", "ב", "כ", "ל", "מ", "מה")
]
_ARABIC_PREFIXES = [
    conjunction + particle
    for conjunction in ("", "و", "ف")
    for particle in ("", "ب", "ك", "ل", "ال", "بال", "كال", "لل")
]
_ARTICLES = ("ה", "ال", "لل")


def list_prefixed_forms(word: str, *, is_known: bool) -> list[str]:
    """Return a Hebrew or Arabic `word` with each attached prefix in place of its own.

    If `is_known`, only a prefix with an article is removed: other letters may belong to the root.
    """
    if not "\u05d0" <= word[0] <= "\u06ff":
        return []
    prefixes = _HEBREW_PREFIXES if word[0] < "\u0600" else _ARABIC_PREFIXES
    bases = [
        word.removeprefix(prefix)
        for prefix in prefixes
        if word.startswith(prefix) and (not prefix or not is_known or prefix.endswith(_ARTICLES))
    ]
    return [prefix + base for base in bases if len(base) >= _MIN_PART_LENGTH for prefix in prefixes]


def iter_compounds(dictionary: Dictionary, word: str) -> Iterator[str]:
    """Yield the surface forms in `dictionary` that have `word`, in any inflection, as a part."""
    if dictionary.analyzer.name not in _COMPOUNDING_STEMMERS or not word.isalpha():
        return
    stem = dictionary.analyzer.get_term(word).decode()
    # The stem has no accents, and some stemmers also change its last letters.
    for part in sorted({stem, word[: len(stem)], word}):
        if len(part) < _MIN_PART_LENGTH:
            continue
        for form in dictionary.list_forms_containing(part, _MAX_MATCHES):
            if form.isalpha() and _is_compound(dictionary, form, part, stem):
                yield form


def _is_compound(dictionary: Dictionary, form: str, part: str, stem: str) -> bool:
    before, _, after = form.rpartition(part)
    if dictionary.analyzer.get_term(part + after).decode() == stem:
        part, after = part + after, ""  # `after` is an inflection
    if 0 < len(before) < _MIN_PART_LENGTH or 0 < len(after) < _MIN_UNKNOWN_PART_LENGTH:
        return False
    remainders = [remainder for remainder in (before, after) if remainder]
    if len(part) >= _MIN_UNKNOWN_PART_LENGTH and len(form) >= _MIN_UNVERIFIED_LENGTH:
        return bool(remainders)
    return bool(remainders) and all(_is_word(dictionary, remainder) for remainder in remainders)


def _is_word(dictionary: Dictionary, remainder: str) -> bool:
    """Return whether `remainder`, with or without a linking element, is a word of `dictionary`."""
    return any(
        len(form) >= _MIN_PART_LENGTH and dictionary.find_term_ord(form) >= 0
        for link in _LINKING_ELEMENTS
        for form in {remainder.removesuffix(link), remainder.removeprefix(link)}
    )
