"""From format 1 to format 2 of the catalog.

A writer migrates in one transaction, so a kill leaves either format whole. A reader never
migrates, and selects FORMAT_1_EXPRESSIONS instead of the columns that it lacks.
"""

from index_store.catalog.outcomes import ReasonCode

# Format 1 stored only messages. These are frozen: they are what release 0.1.0 wrote.
_STALE_PREFIX = "it keeps its old text, as the last try failed: "
_CODES_BY_MESSAGE = {
    "robots.txt can't be read*": ReasonCode.ROBOTS_UNAVAILABLE,
    "robots.txt asks for*": ReasonCode.ROBOTS_UNAVAILABLE,
    "it is a sign-in page": ReasonCode.LOGIN_PAGE,
    "it leads to a sign-in page*": ReasonCode.LOGIN_PAGE,
    "it has almost no text*": ReasonCode.APP_SHELL,
    "it has the same text as*": ReasonCode.SAME_TEXT,
    "its rel=canonical names*": ReasonCode.CANONICAL,
    "it redirects to http*": ReasonCode.REDIRECT,
    "it redirects in a loop": ReasonCode.REDIRECT_LOOP,
    "it redirects more than*": ReasonCode.REDIRECT_LOOP,
    "*robots.txt disallows it": ReasonCode.ROBOTS_DISALLOWED,
    "the server answered 40[13]*": ReasonCode.AUTH_REQUIRED,
    "the server answered 429*": ReasonCode.RATE_LIMITED,
    "the server answered*": ReasonCode.HTTP_ERROR,
    "it timed out*": ReasonCode.TIMEOUT,
    "its certificate*": ReasonCode.CERTIFICATE,
    "the proxy failed*": ReasonCode.PROXY,
    "taken out with*": ReasonCode.REMOVED,
    "it matches --exclude": ReasonCode.EXCLUDED,
}


def _build_code_expression(message: str) -> str:
    cases = " ".join(
        f"WHEN {message} GLOB '{pattern.replace("'", "''")}' THEN '{code}'"
        for pattern, code in _CODES_BY_MESSAGE.items()
    )
    return f"CASE WHEN {message} = '' THEN NULL {cases} ELSE '{ReasonCode.OTHER}' END"


_IS_STALE = f"reason GLOB '{_STALE_PREFIX}*'"
_ERROR = f"substr(reason, {len(_STALE_PREFIX) + 1})"
FORMAT_1_EXPRESSIONS = {
    "reason": f"iif({_IS_STALE}, '', reason)",
    "reason_code": f"iif({_IS_STALE}, NULL, {_build_code_expression('reason')})",
    "error_code": f"iif({_IS_STALE}, {_build_code_expression(_ERROR)}, NULL)",
    "error": f"iif({_IS_STALE}, {_ERROR}, NULL)",
}

MIGRATION_TO_FORMAT_2 = f"""
BEGIN IMMEDIATE;
ALTER TABLE urls ADD COLUMN reason_code TEXT;
ALTER TABLE urls ADD COLUMN error_code TEXT;
ALTER TABLE urls ADD COLUMN error TEXT;
ALTER TABLE documents ADD COLUMN item_fields BLOB;
ALTER TABLE documents ADD COLUMN anchor_data BLOB;
ALTER TABLE documents ADD COLUMN main_content BLOB;
CREATE TABLE lastmods (
    id INTEGER PRIMARY KEY,
    lastmod INTEGER NOT NULL,
    document INTEGER NOT NULL,
    skipped_crawl INTEGER
);
UPDATE urls SET ({", ".join(FORMAT_1_EXPRESSIONS)}) = ({", ".join(FORMAT_1_EXPRESSIONS.values())})
WHERE reason != '';
PRAGMA user_version = 2;
COMMIT;
"""
