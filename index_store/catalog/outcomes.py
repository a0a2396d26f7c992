"""The possible outcomes of crawling a URL."""

from enum import StrEnum, auto
from typing import NamedTuple


class Outcome(StrEnum):
    INDEXED = "indexed"
    REDIRECTED = "redirected"
    DUPLICATE = "duplicate"
    NOINDEX = "noindex"
    ROBOTS = "robots"
    OUT_OF_SCOPE = "out-of-scope"
    TOO_DEEP = "too-deep"
    OVER_LIMIT = "over-limit"
    UNSUPPORTED = "unsupported"
    TOO_LARGE = "too-large"
    TRAP = "trap"
    FAILED = "failed"
    GONE = "gone"
    PENDING = "pending"
    UNKNOWN = "unknown"


class ReasonCode(StrEnum):
    """Why a URL has its outcome. The values are stored; code branches on these, not on messages."""

    REDIRECT = auto()
    SAME_TEXT = auto()
    CANONICAL = auto()
    LOGIN_PAGE = auto()
    APP_SHELL = auto()
    NOINDEX = auto()
    ROBOTS_DISALLOWED = auto()
    ROBOTS_UNAVAILABLE = auto()
    # Scope and limits
    SCOPE = auto()
    EXCLUDED = auto()
    REMOVED = auto()
    NOT_FOLLOWED = auto()
    UNREACHED = auto()
    PRIVATE_ADDRESS = auto()
    DEPTH_LIMIT = auto()
    PAGE_LIMIT = auto()
    SIZE_LIMIT = auto()
    TRAP = auto()
    STATE_CHANGE = auto()
    # Failures
    HTTP_ERROR = auto()
    AUTH_REQUIRED = auto()
    RATE_LIMITED = auto()
    REDIRECT_LOOP = auto()
    INVALID_URL = auto()
    TIMEOUT = auto()
    DNS = auto()
    CONNECTION = auto()
    TLS = auto()
    CERTIFICATE = auto()
    PROXY = auto()
    MALFORMED_RESPONSE = auto()
    HOST_DISABLED = auto()
    CONTENT = auto()
    RENDERING = auto()
    WORKER = auto()
    # Responses that are no page, or are in doubt
    SOFT_404 = auto()
    ERROR_PAGE = auto()
    BOT_CHECK = auto()
    SIGN_IN_REQUIRED = auto()
    SESSION_ENDED = auto()
    MASS_DELETION = auto()
    # Spiders, middlewares and pipelines
    ITEM = auto()
    ITEM_DROPPED = auto()
    RENAMED = auto()
    RENAME_TARGET = auto()
    REQUEST_IGNORED = auto()
    COMPONENT_ERROR = auto()
    OTHER = auto()
    """A message from format 1 that has no more specific code."""


class Reason(NamedTuple):
    outcome: Outcome
    code: ReasonCode | None = None
    message: str = ""


INDEXED = Reason(Outcome.INDEXED)
PENDING = Reason(Outcome.PENDING)
REMOVED = Reason(
    Outcome.OUT_OF_SCOPE,
    ReasonCode.REMOVED,
    "it was removed with `sitesift remove`; `sitesift remove --undo` restores it",
)

_ADVICE_BY_OUTCOME: dict[str, str] = {
    Outcome.NOINDEX: "The site asks that it not be indexed; if it is yours, give --ignore-noindex.",
    Outcome.ROBOTS: "If the site is yours, --ignore-robots fetches it anyway.",
    Outcome.TOO_DEEP: "Increase --depth, or omit it.",
    Outcome.OVER_LIMIT: "Increase --max-pages, or omit it.",
    Outcome.TRAP: "If these pages are real, crawl with --follow-traps and a --max-pages.",
    Outcome.FAILED: "Try it again with: sitesift crawl --retry-failed",
    Outcome.GONE: "Fix the links to it.",
    Outcome.PENDING: "Let the crawl finish, or resume it with: sitesift crawl",
    Outcome.UNKNOWN: "Give it as a seed: sitesift crawl URL",
}
_ADVICE_BY_CODE: dict[str | None, str] = {
    ReasonCode.BOT_CHECK: (
        "Ask the site's owner to admit the user agent sitesift, try a lower --rate, "
        "or give a browser's --cookies."
    ),
    ReasonCode.SIGN_IN_REQUIRED: "Give --login and --auth, or a signed-in session with --cookies.",
    ReasonCode.SESSION_ENDED: "Renew what you gave as --cookies, --header or --auth; crawl again.",
    ReasonCode.ERROR_PAGE: "Crawl again later. If it is a real page, add --allow-removals.",
}
HELD_BACK_CODES = frozenset({*_ADVICE_BY_CODE, ReasonCode.MASS_DELETION})
"""The codes of responses that are in doubt. Every refresh asks for their pages again."""
CODES_WITH_REMEDY = frozenset(
    {
        ReasonCode.AUTH_REQUIRED,
        ReasonCode.RATE_LIMITED,
        ReasonCode.CERTIFICATE,
        ReasonCode.PROXY,
        ReasonCode.APP_SHELL,
        ReasonCode.SCOPE,
        ReasonCode.EXCLUDED,
        ReasonCode.REMOVED,
        ReasonCode.PRIVATE_ADDRESS,
        ReasonCode.SIZE_LIMIT,
        ReasonCode.STATE_CHANGE,
    }
)
"""The codes whose message names the remedy."""


def get_advice(outcome: str, code: str | None = None) -> str:
    if code in CODES_WITH_REMEDY:
        return ""
    return _ADVICE_BY_CODE.get(code) or _ADVICE_BY_OUTCOME.get(outcome, "")
