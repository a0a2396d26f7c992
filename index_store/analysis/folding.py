"""Folding the characters that readers treat as equal: accents, digits and letter variants."""

import re
import unicodedata

# Latin, Greek and Cyrillic accents, and the optional vowel signs of Hebrew and Arabic.
_ACCENTS = dict.fromkeys([*range(0x300, 0x370), *range(0x5B0, 0x5BE), *range(0x64B, 0x653)], "")
_FOLDS = _ACCENTS | str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}
)
_NON_ASCII_DIGIT = re.compile(r"[^\D0-9]")
_NUKTAS = "\u093c\u09bc\u0a3c\u0abc\u0b3c\u0cbc"
# Tatweel, the superscript alef, a detached hamza, and Hebrew's rafe, shin dot and sin dot.
_OPTIONAL_SIGNS = "\u0640\u0670\u0654\u05bf\u05c1\u05c2"
# Alef and heh variants, the Devanagari letters with a composed nukta, and candrabindu.
_COMMON_VARIANTS = str.maketrans("أإآٱۀ\u0929\u0931\u0934\u0901", "ااااهनरळ\u0902") | dict.fromkeys(
    map(ord, _NUKTAS + _OPTIONAL_SIGNS), ""
)
# A stemmer's suffix rules expect the yeh, kaf and teh marbuta of its own language.
_VARIANTS_BY_STEMMER = {
    "arabic": _COMMON_VARIANTS | str.maketrans("یىک", "ييك"),
    "persian": _COMMON_VARIANTS | str.maketrans("يىكة", "ییکه"),
}
_DEFAULT_VARIANTS = _COMMON_VARIANTS | str.maketrans("یىکة", "ييكه")
_TURKISH_BACK_VOWELS = "aâouû"
_TURKISH_VOWELS = _TURKISH_BACK_VOWELS + "eöü"


def fold_accents(form: str) -> str:
    """Return `form` without diacritics."""
    if form.isascii():
        return form
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", form).translate(_FOLDS))


def fold_variants(form: str, stemmer: str) -> str:
    """Return `form` with ASCII digits, and with the letter variants that `stemmer` expects."""
    if not form.isascii():
        form = form.translate(_VARIANTS_BY_STEMMER.get(stemmer, _DEFAULT_VARIANTS))
        form = _NON_ASCII_DIGIT.sub(lambda digit: str(int(digit[0])), form)
    return _apply_vowel_harmony(form) if stemmer == "turkish" else form


def _apply_vowel_harmony(form: str) -> str:
    """Choose each dotted or dotless i by vowel harmony, on which the Turkish stemmer depends.

    Case folding loses the distinction, as a query names no language.
    """
    letters = list(form.replace("i\u0307", "i").replace("ı", "i"))
    vowel = next((letter for letter in letters if letter in _TURKISH_VOWELS), "e")
    for index, letter in enumerate(letters):
        if letter in _TURKISH_VOWELS:
            vowel = letter
        elif letter == "i" and vowel in _TURKISH_BACK_VOWELS:
            letters[index] = "ı"
    return "".join(letters)
