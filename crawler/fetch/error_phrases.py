"""Phrases that error pages use. A phrase is a hint, and decides nothing without other evidence."""

from collections.abc import Set as AbstractSet
from enum import Enum, auto


class Hint(Enum):
    BOT_CHECK = auto()
    NOT_FOUND = auto()
    SIGN_IN = auto()
    ERROR = auto()


_PHRASE_LISTS = {
    Hint.BOT_CHECK: (
        "just a moment|checking your browser|attention required|you are human|you are a human"
        "|you are not a robot|are you a robot|you're not a bot|human verification"
        "|one moment, please|enable javascript and cookies|pardon our interruption|"
        "unusual traffic|ddos-guard"
        "|request unsuccessful|security checkpoint|nur einen moment|un instant…|un momento…|请稍候"
    ),
    Hint.SIGN_IN: (
        "please log in|please sign in|please login|log in first|sign in first|must be logged in"
        "|must be signed in|login required|sign in to continue|log in to continue|session expired"
        "|session has expired|authentication required|bitte anmelden|bitte melden sie sich"
        "|veuillez vous connecter"
    ),
    Hint.ERROR: (
        "internal server error|service unavailable|temporarily unavailable|bad gateway"
        "|gateway timeout|database error|error establishing|too many connections|too many requests"
        "|something went wrong|an error occurred|an error has occurred|fatal error|access denied"
        "|under maintenance|down for maintenance|scheduled maintenance|maintenance mode|back soon"
        "|try again later|wartungsarbeiten|en maintenance|en mantenimiento|メンテナンス中|维护中"
    ),
    # Last, because many errors say that a class or a file was not found.
    Hint.NOT_FOUND: (
        "not found|not be found|n't be found|n't find that page|n't find the page|no such page"
        "|page does not exist|page doesn't exist|error 404|404 error|nicht gefunden|introuvable"
        "|non trouvée|no encontrada|não encontrada|non trovata|niet gevonden|nie znaleziono"
        "|не найдена|見つかりません|页面不存在|找不到|찾을 수 없"
    ),
}
_PHRASES = [(phrase, hint) for hint, text in _PHRASE_LISTS.items() for phrase in text.split("|")]


def find_hint(text: str, url_words: AbstractSet[str] = frozenset()) -> Hint | None:
    """A phrase made of `url_words` is the page's subject, as at /errors/not-found."""
    text = text.lower().replace("\u2019", "'")
    for phrase, hint in _PHRASES:
        if phrase in text and not url_words >= set(phrase.split()):
            return hint
    return None
