"""SSRF protection: prevents a crawl of a public site from connecting to private addresses."""

import asyncio
import ipaddress
import socket
from enum import IntEnum
from typing import Any
from urllib.parse import urlsplit

from crawler.utils.resources import detect_exhaustion

BLOCKED_ERRNO = -1000
"""No system call returns it. aiohttp keeps the errno when it merges the errors of all addresses."""
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_METADATA_ADDRESSES = {"fd00:ec2::254", "100.100.100.200"}


class AddressScope(IntEnum):
    """A crawl may connect only to addresses whose scope is at most that of its seed."""

    PUBLIC = 0
    PRIVATE = 1
    LINK_LOCAL = 2
    """Includes the cloud metadata services."""


class BlockedAddressError(OSError):
    """An OSError, so that a host's other addresses are still tried."""

    def __init__(self) -> None:
        super().__init__(BLOCKED_ERRNO, "blocked address")


def classify_address(address: str) -> AddressScope:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        embedded = ipaddress.IPv4Address(ip.packed[12:]) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    if ip.is_link_local or str(ip) in _METADATA_ADDRESSES:
        return AddressScope.LINK_LOCAL
    return AddressScope.PUBLIC if ip.is_global and not ip.is_multicast else AddressScope.PRIVATE


async def resolve_address_scopes(host: str) -> list[AddressScope]:
    """Return the scope of each address of `host`, or an empty list if resolution fails."""
    try:
        address_infos = await asyncio.get_running_loop().getaddrinfo(
            host, 0, type=socket.SOCK_STREAM
        )
    except (OSError, UnicodeError) as error:
        if exhaustion := detect_exhaustion(error):
            raise exhaustion from None
        return []
    return [classify_address(str(address[0])) for *_, address in address_infos]


def create_checked_socket(max_scope: AddressScope, address_info: tuple[Any, ...]) -> socket.socket:
    """Check the resolved address at connect time, so DNS rebinding cannot exceed `max_scope`."""
    family, socket_type, protocol, _, address = address_info
    if classify_address(address[0]) > max_scope:
        raise BlockedAddressError
    return socket.socket(family, socket_type, protocol)


class SeedAddressScopes:
    """Resolves each seed's host once, so that DNS rebinding cannot widen its scope later."""

    def __init__(self) -> None:
        self._lookups: dict[str, asyncio.Future[list[AddressScope]]] = {}

    async def get_scope(self, seed_url: str) -> AddressScope:
        hostname = urlsplit(seed_url).hostname or ""
        if hostname not in self._lookups:
            self._lookups[hostname] = asyncio.ensure_future(resolve_address_scopes(hostname))
        lookup = self._lookups[hostname]
        scopes = lookup.result() if lookup.done() else await asyncio.shield(lookup)
        if not scopes:
            self._lookups.pop(hostname, None)
        return min(scopes, default=AddressScope.PUBLIC)
