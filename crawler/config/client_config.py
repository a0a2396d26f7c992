"""What this process adds to a fetch: credentials, certificate authorities and a renderer."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple

from crawler.config.credentials import Credentials
from crawler.extract.pool import ExtractorPool
from index_store.errors import UsageError

CLIENT_CONFIG = "SITESIFT_CLIENT_CONFIG"
"""The setting through which handlers and middlewares get the ClientConfig."""


class ClientConfig(NamedTuple):
    credentials: Credentials
    renderer: str | None
    """splash or browser."""
    extractor_pool: ExtractorPool | None
    """None on a master, whose workers extract."""


def check_ca_bundle(path: str | Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise UsageError(f"Can't use --ca-bundle {path}: {cause}. Check the file.") from None


def list_environment_ca_bundles() -> list[str]:
    paths = map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
    return [path for path in paths if path and Path(path).is_file()]


def check_contact(contact: str) -> None:
    if not re.fullmatch(r"[!-~]+", contact):
        raise UsageError("--contact must be a URL or an e-mail address, in ASCII with no spaces.")
