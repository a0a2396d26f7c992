"""The location of an OpenSearch index: opensearch+https://HOST:9200,HOST:9200/NAME."""

import re
from dataclasses import dataclass

from index_store.errors import UsageError

USERNAME_VARIABLE = "SITESIFT_OPENSEARCH_USERNAME"
PASSWORD_VARIABLE = "SITESIFT_OPENSEARCH_PASSWORD"
DEFAULT_PORT = 9200

_SCHEMES = ("opensearch+https", "opensearch+http")
_EXAMPLE = "Write it as opensearch+https://HOST:9200/NAME."


@dataclass(frozen=True)
class Location:
    uses_tls: bool
    hosts: tuple[tuple[str, int], ...]
    """The name and port of each node."""
    index: str

    def __str__(self) -> str:
        hosts = ",".join(f"[{h}]:{port}" if ":" in h else f"{h}:{port}" for h, port in self.hosts)
        return f"opensearch+http{'s' * self.uses_tls}://{hosts}/{self.index}"


def parse_location(text: str) -> Location:
    """Parse `text`. No error quotes it, as any part of a malformed URL may be a password."""
    if "@" in text:
        raise UsageError(
            "An OpenSearch location can't contain credentials. "
            f"Set {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}."
        )
    scheme, _, remainder = text.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise UsageError(f"An OpenSearch location starts with {' or '.join(_SCHEMES)}. {_EXAMPLE}")
    authority, _, index = remainder.removesuffix("/").partition("/")
    hosts = tuple(map(_parse_host, authority.split(",")))
    # Stricter than OpenSearch, where * and , select several indexes.
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,199}", index):
        raise UsageError(
            "An OpenSearch location ends with an index name of lowercase letters, digits, "
            f"'.', '_' and '-', which starts with a letter or a digit. {_EXAMPLE}"
        )
    return Location(scheme.lower() == _SCHEMES[0], hosts, index)


def _parse_host(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:([\w.-]+)|\[([0-9a-fA-F:.]+)\])(?::(\d{1,5}))?", text, re.ASCII)
    if not match or not 0 < (port := int(match[3] or DEFAULT_PORT)) < 65536:
        raise UsageError(f"The OpenSearch location has an invalid host or port. {_EXAMPLE}")
    return match[1] or match[2], port
