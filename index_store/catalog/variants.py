"""What a URL says about the version and the language of its page. Every function is pure."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

# ISO 639-1, with an optional script and region.
_LANGUAGE = re.compile(
    r"(?:a[fmrsz]|b[egnors]|c[asy]|d[ae]|e[lnostu]|f[aiory]|g[adlu]|h[aeirtuy]|i[dgstw]|j[av]"
    r"|k[akmnouy]|l[abotv]|m[gklnrsty]|n[belno]|p[alst]|r[ou]|s[diklqrvw]|t[aeghklrt]|u[gkrz]"
    r"|vi|xh|y[io]|z[hu])(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?"
)
_RELEASE = re.compile(
    r"(?P<prefix>v|(?:version|ver|release|rel|docs?|manual)[-_]?)?"
    r"(?P<numbers>(?:0|[1-9]\d{0,3})(?:\.(?:\d{1,4}|x)){0,3})"
    r"(?P<suffix>[-_.]?(?:(?:a|b|alpha|beta|rc|pre|preview|m|dev|snapshot)[-.]?\d*))?"
    r"(?:[-.](?:release|final|ga))?"
)
_VARIANT_PARAMETER = re.compile(r"(?:lang|language|locale|hl|version|ver)=(.+)")
_INDEX_FILE = re.compile(r"index\.\w+")
_YEAR = re.compile(r"\d{4}")
_RELEASE_PARTS, _PART_BITS = 3, 14
_PART_MAX = (1 << _PART_BITS) - 1


class _Channel(IntEnum):
    DEVELOPMENT = 0
    PRERELEASE = 1
    RELEASE = 2
    UNVERSIONED = 3
    LATEST = 4
    STABLE = 5


_DEVELOPMENT_NAMES = "dev devel development master main next nightly trunk unstable beta canary"
_CHANNELS = dict.fromkeys(_DEVELOPMENT_NAMES.split(), _Channel.DEVELOPMENT) | {
    "": _Channel.UNVERSIONED,
    "latest": _Channel.LATEST,
    "current": _Channel.LATEST,
    "stable": _Channel.STABLE,
}


class Variant(NamedTuple):
    """A URL, split into the page that it names and the version and language of that page."""

    origin: str
    segments: tuple[str, ...]
    """The path without `version`, `language` and an index file's name."""
    query: str
    version: str
    language: str
    ends_with_version: bool

    @property
    def base(self) -> tuple[str, tuple[str, ...], str]:
        """What all versions and translations of the page share."""
        return self.origin, self.segments, self.query

    @property
    def key(self) -> int:
        """A hash that the page's versions, translations and mirrors share, as others may."""
        name = "".join(self.segments[-1:])
        return crc32(f"{self.origin}/{name}?{self.query}".encode(errors="replace"))


def parse_variant(url: str) -> Variant:
    address, _, query = url.partition("?")
    _, _, origin, *parts = address.lower().split("/")
    parts = list(filter(None, parts))
    if parts and _INDEX_FILE.fullmatch(parts[-1]):
        parts.pop()
    segments: list[str] = []
    version, language, ends_with_version = "", "", False
    for number, part in enumerate(parts, 1):
        if not _is_version_or_language(part):
            segments.append(part)
            continue
        is_last = number == len(parts)
        # A trailing integer is an id or a page number, and one after a year is a month.
        may_be_integer = not is_last and not any(map(_YEAR.fullmatch, segments))
        if (not version or version.isdigit()) and _is_version(part, may_be_integer):
            segments += [version] if version else []
            version, ends_with_version = part, is_last
        elif not language and _LANGUAGE.fullmatch(part):
            language = part
        else:
            segments.append(part)
    parameters = []
    for parameter in query.split("&") if query else ():
        value = match[1].lower() if (match := _VARIANT_PARAMETER.fullmatch(parameter)) else ""
        if value and not version and _is_version(value, True):
            version = value
        elif not language and _LANGUAGE.fullmatch(value):
            language = value
        else:
            parameters.append(parameter)
    query = "&".join(parameters)
    return Variant(origin, tuple(segments), query, version, language, ends_with_version)


@lru_cache(maxsize=1000)
def _is_version_or_language(text: str) -> bool:
    return _is_version(text, True) or _LANGUAGE.fullmatch(text) is not None


def _is_version(text: str, may_be_integer: bool) -> bool:
    if text in _CHANNELS:
        return True
    if text.isdigit() and (not may_be_integer or _YEAR.fullmatch(text)):
        return False
    release = _RELEASE.fullmatch(text)
    # "1a" is more often a chapter than a pre-release.
    return bool(release and (text.isdigit() or release["prefix"] or "." in release["numbers"]))


def are_variants(first: Variant, second: Variant) -> bool:
    """Whether the URLs differ in version or language, and in nothing else."""
    return first.base == second.base and (
        first.version != second.version or first.language != second.language
    )


def compute_version_rank(version: str) -> int:
    """Return a number below 2**45 that is higher for a more current `version`."""
    numbers: list[int] = []
    if release := _RELEASE.fullmatch(version):
        channel = _Channel.PRERELEASE if release["suffix"] else _Channel.RELEASE
        numbers = [_PART_MAX if n == "x" else int(n) for n in release["numbers"].split(".")]
    else:
        channel = _CHANNELS[version]
    rank = int(channel)
    # "3" stands for the newest 3.x.
    for number in (numbers + [_PART_MAX] * _RELEASE_PARTS)[:_RELEASE_PARTS]:
        rank = rank << _PART_BITS | number
    return rank
