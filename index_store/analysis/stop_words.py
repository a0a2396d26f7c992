"""Stop words. They are still indexed, for phrase queries."""

from collections.abc import Collection
from functools import cache

lazy import stopwordsiso

lazy from index_store.analysis.folding import fold_variants
lazy from index_store.analysis.stemming import list_languages

_WORDS = """
a about above after again against all also am an and any are as at be because been before being
below between both but by can could did do does doing down during each few for from further had has
have having he her here hers herself him himself his how i if in into is it its itself just ll may
me might more most must my myself no nor not of off on once only or other our ours ourselves out
over own same shall she should so some such than that the their theirs them themselves then there
these they this those through to too under until up upon ve very was we were what when where
whether which while who whom whose why will with would you your yours yourself yourselves
"""

ENGLISH_STOP_WORDS = tuple(_WORDS.split())
_DEFAULT_STOP_WORDS = frozenset(ENGLISH_STOP_WORDS)
# The library has no Serbian list, and Croatian has the same function words.
_LIST_BY_LANGUAGE = {"sr": "hr"}


def get_language_stop_words(stemmer: str, configured: Collection[str]) -> frozenset[str]:
    """Return the stop words that pages with `stemmer` have in addition to `configured`.

    They are folded with `fold_variants`. There are none if `configured` is the user's own list.
    """
    return (
        _load_stop_words(stemmer) if frozenset(configured) == _DEFAULT_STOP_WORDS else frozenset()
    )


@cache
def _load_stop_words(stemmer: str) -> frozenset[str]:
    return frozenset(
        fold_variants(word.casefold(), stemmer)
        for code in list_languages(stemmer)
        for word in stopwordsiso.stopwords(_LIST_BY_LANGUAGE.get(code, code))
    )
