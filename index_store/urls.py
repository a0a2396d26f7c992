"""URL normalization: the WHATWG rules, plus removal of tracking and session parameters."""

import codecs
import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from string import punctuation
from urllib.parse import quote

lazy from ada_url import join_url

from index_store.errors import UsageError

_TRACKING_PARAMETER = re.compile(
    r"(?:utm_\w+|[gd]clid|[gw]braid|fbclid|msclkid|yclid|igshid|mc_[ce]id|_ga|_gl|_hs(?:enc|mi)"
    r"|mkt_tok|jsessionid|phpsessid|aspsessionid\w*|cftoken)(?:=|$)|sess(?:ion)?id=?$",
    re.IGNORECASE,
)
# These names can also identify content, so the value must look like a session token.
_GENERIC_SESSION_PARAMETER = re.compile(
    r"(?:sid|sess(?:ion)?(?:[_-]?id)?)=([\w.~+/=%-]{16,})", re.IGNORECASE | re.ASCII
)
_HEX_OR_UUID = re.compile(r"[0-9a-f]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# Frequent in a random string, and rare in a name such as "keynote-2024".
_CHARACTER_CLASS_CHANGE = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[a-zA-Z])")
_PATH_SESSION = re.compile(r";jsessionid=[^/;]*", re.IGNORECASE)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_NON_ASCII = re.compile(r"[^\0-\x7f]+")
_QUERY_PUNCTUATION = punctuation.replace("#", "")
ROUTE_MARKS = ("#/", "#!")
PLAIN_PATH = re.compile(r"(/?(?:\.\./)*+)((?:[\w-][\w.-]*+/?)++)", re.ASCII)
"""A prefix, and path segments that resolution neither escapes nor removes, whatever the base."""


def resolve_url(reference: str, base: str) -> str | None:
    """Resolve `reference` against `base` as a browser does. Return None if it is invalid."""
    try:
        return str(join_url(base, reference))
    except ValueError:
        return None


def encode_query(reference: str, encoding: str) -> str:
    """Percent-encode the non-ASCII text of a query as a browser does on a page in `encoding`."""
    if reference.isascii() or encoding.startswith("utf"):
        return reference

    def encode_text(text: re.Match[str]) -> str:
        return quote(text[0].encode(encoding, "sitesift-url"), safe=_QUERY_PUNCTUATION)

    url, mark, fragment = reference.partition("#")
    path, separator, query = url.partition("?")
    return path + separator + _NON_ASCII.sub(encode_text, query) + mark + fragment


def _escape_unencodable(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return f"%26%23{ord(error.object[error.start])}%3B", error.start + 1


codecs.register_error("sitesift-url", _escape_unencodable)


def normalize_url(reference: str, base: str, *, routes: bool = False) -> str | None:
    """Return the normalized URL, or None if `reference` is invalid or has another scheme.

    With `routes`, a client-side route fragment such as `#/guide` is kept.
    """
    url = resolve_url(reference, base)
    if url is None:
        return None
    if not url.startswith(("http://", "https://")) and not url[:5] == base[:5] == "file:":
        return None
    url, mark, fragment = url.partition("#")
    url, _, query = url.partition("?")
    if "@" in url:
        scheme, _, authority, path = url.split("/", 3)
        url = f"{scheme}//{authority.rpartition('@')[2]}/{path}"
    if "%" in url:
        url = _ESCAPE.sub(_normalize_escape, url)
    if ";" in url:
        url = resolve_url(_PATH_SESSION.sub("", url), base) or url  # removal may expose ".."
    if query := query and _filter_query(query):
        url = f"{url}?{query}"
    if routes and (mark + fragment).startswith(ROUTE_MARKS) and fragment.strip("!/"):
        url = f"{url}#{fragment}"
    return url


def _filter_query(query: str) -> str:
    """Return `query` without its tracking and session parameters."""
    parts = query.split("&")
    if "cftoken=" in query.lower():  # ColdFusion's session is a pair, whose CFID is a short number
        parts = [part for part in parts if not part.lower().startswith("cfid=")]
    return "&".join(
        part for part in parts if not (_TRACKING_PARAMETER.match(part) or _is_session_token(part))
    )


def _is_session_token(parameter: str) -> bool:
    if not (match := _GENERIC_SESSION_PARAMETER.fullmatch(parameter)):
        return False
    value = _ESCAPE.sub("-", match[1])
    class_changes = len(_CHARACTER_CLASS_CHANGE.findall(value))
    min_class_changes = 2 if value.isalnum() else 4  # a name's words usually have separators
    return class_changes >= min_class_changes or bool(_HEX_OR_UUID.fullmatch(value))


def _normalize_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    # After an unescaped "%", decoding a character could form a new escape sequence.
    follows_percent = "%" in escape.string[max(escape.start() - 2, 0) : escape.start()]
    return character if _UNRESERVED.match(character) and not follows_percent else escape[0].upper()


def add_default_scheme(raw_url: str) -> str:
    """Return `raw_url`, with the most likely scheme added if it has none."""
    raw_url = raw_url.strip()
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:(?!\d+(?:[/?#]|$)|[^/]*@[^/]*[:/])", raw_url):
        return raw_url
    host = re.split(r"[/?#]", raw_url, maxsplit=1)[0].rpartition("@")[2]
    is_local = "." not in host or re.fullmatch(r"[\d.]+|.*:(?!443$)\d+", host)
    return f"{'http' if is_local else 'https'}://{raw_url}"


def parse_user_url(raw_url: str) -> str:
    """Normalize a URL from user input. Raise UsageError if it is invalid."""
    absolute = add_default_scheme(raw_url)
    base = "file:///" if absolute.startswith("file:") else "about:blank"
    url = normalize_url(absolute, base, routes=True)
    if url is None:
        raise UsageError(
            f"{redact_url(raw_url)!r} is not a web address. Give one like https://example.org/"
        )
    return url


def redact_url(url: str) -> str:
    """Return `url` without its userinfo, for use in messages.

    `url` may be malformed and a password may contain "/", so everything between the scheme and
    the last "@" is dropped.
    """
    return re.sub(r"(?s)^([a-zA-Z0-9+.-]*:?//)?.*@", r"\1", url)


def get_origin(url: str) -> str:
    """Return the scheme, host and port of a normalized URL."""
    return url[: url.index("/", url.index("//") + 2)]


def get_authority(url: str) -> str:
    """Return the host and port of a normalized URL."""
    return url.split("/", 3)[2]


def get_hostname(url: str) -> str:
    """Return the host of a normalized URL, without its port or IPv6 brackets."""
    authority = get_authority(url)
    return authority[1:].partition("]")[0] if authority[:1] == "[" else authority.partition(":")[0]


def get_path_and_query(url: str) -> str:
    """Return the part of a normalized URL that follows its origin."""
    return "/" + url.split("/", 3)[3]


def quote_glob(pattern: str) -> str:
    """Percent-encode `pattern`, which may contain spaces and non-ASCII characters."""
    return quote(pattern, safe=punctuation, errors="replace")


def compile_globs(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Return a predicate that matches a URL, or a suffix of it, against glob `patterns`.

    `?` is a literal character, as it is in URLs.
    """
    globs = [quote_glob(pattern).replace("?", "[?]") for pattern in patterns]
    if not globs:
        return lambda url: False
    match_url = re.compile("|".join(translate(glob) for glob in globs)).match
    match_suffix = re.compile(
        "|".join(translate(glob if glob.startswith("/") else f"*/{glob}") for glob in globs)
    ).match
    return lambda url: bool(
        match_url(url) or match_suffix(get_path_and_query(url)) or match_url(url.partition("//")[2])
    )
