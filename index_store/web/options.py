"""The server's configuration."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8000
    title: str = "sitesift"
    public_url: str = ""
    """Has no trailing slash."""
    allowed_origins: tuple[str, ...] = ()
    status_pages: bool | None = None
    mcp: bool = False
    is_simple: bool = False
    """Whether to serve only the page for visitors."""
    metrics: bool = False
    log_requests: bool = False
    query_log: Path | None = None
    is_index_local: bool = True
    """False hides the keyword and status pages, which need a catalog."""

    @property
    def base(self) -> str:
        """The path prefix of every link."""
        return urlsplit(self.public_url).path

    @property
    def shows_status(self) -> bool:
        if not self.is_index_local:
            return False
        if self.status_pages is not None:
            return self.status_pages
        return is_loopback(self.host) and not self.public_url and not self.is_simple
