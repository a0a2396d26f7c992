"""Configures the official OpenSearch client, and translates its exceptions."""

import logging
import math
import os
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy import opensearchpy

from index_store.errors import NotFoundError, SitesiftError, UsageError, make_missing_extra_error
from index_store.opensearch.location import PASSWORD_VARIABLE, USERNAME_VARIABLE, Location

CA_FILE_VARIABLE = "SITESIFT_OPENSEARCH_CA_FILE"
TIMEOUT_VARIABLE = "SITESIFT_OPENSEARCH_TIMEOUT"
DEFAULT_TIMEOUT = 30.0
_MAX_CONNECTIONS_PER_HOST = 40
_WRONG_SERVER_STATUS_CODES = (400, 404, 405, 501)


class OpenSearchError(SitesiftError):
    """The cluster is unreachable, or it failed or rejected a request."""


def create_client(location: Location) -> opensearchpy.OpenSearch:
    """Return a thread-safe client, which retries a failed request on each of the other hosts."""
    try:
        client_class = opensearchpy.OpenSearch
    except ImportError:
        raise make_missing_extra_error("OpenSearch", "opensearch") from None
    # The client logs a traceback for each failed attempt, and request bodies at DEBUG.
    logging.getLogger("opensearch").setLevel(logging.ERROR)
    return client_class(
        [{"host": host, "port": port} for host, port in location.hosts],
        use_ssl=location.uses_tls,
        ssl_context=_create_ssl_context() if location.uses_tls else None,
        headers=_build_authorization_headers(),
        timeout=get_timeout(),
        max_retries=len(location.hosts),
        retry_on_timeout=len(location.hosts) > 1,
        pool_maxsize=_MAX_CONNECTIONS_PER_HOST,
    )


def get_timeout() -> float:
    """Return the timeout of one request, in seconds."""
    text = os.environ.get(TIMEOUT_VARIABLE)
    try:
        timeout = float(text or DEFAULT_TIMEOUT)
    except ValueError:
        timeout = 0
    if not 0 < timeout < math.inf:
        raise UsageError(f"{TIMEOUT_VARIABLE} must be a positive number of seconds, not {text!r}.")
    return timeout


def _create_ssl_context() -> ssl.SSLContext:
    path = os.environ.get(CA_FILE_VARIABLE) or None
    try:
        context = ssl.create_default_context(cafile=path)
    except OSError:
        raise UsageError(
            f"{CA_FILE_VARIABLE} must name a readable file of PEM certificates, not {path!r}."
        ) from None
    # A private CA made with `openssl req -x509` lacks the key usage that strict mode requires.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _build_authorization_headers() -> dict[str, str]:
    username, password = os.environ.get(USERNAME_VARIABLE), os.environ.get(PASSWORD_VARIABLE)
    if not username and not password:
        return {}
    if not username or not password:
        raise UsageError(f"Set both {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}, or neither.")
    # Not the client's http_auth, which raises on a password outside Latin-1.
    return {"authorization": f"Basic {b64encode(os.fsencode(f'{username}:{password}')).decode()}"}


@contextmanager
def translate_errors(location: Location) -> Iterator[None]:
    """Raise the client's exceptions as one-line errors: NotFoundError or OpenSearchError."""
    try:
        yield
    except SitesiftError:
        raise  # before opensearchpy is resolved, as the error may be that it is missing
    except opensearchpy.OpenSearchException as error:
        raise _translate_error(location, error) from None


def _translate_error(location: Location, error: Exception) -> SitesiftError:
    match error:
        case opensearchpy.SSLError():
            message = (
                f"TLS with {location} failed: {format_reason(error.error)}. "
                f"Check the scheme, and for a private CA, set {CA_FILE_VARIABLE}."
            )
        case opensearchpy.ConnectionTimeout():
            message = (
                f"{location} timed out after {get_timeout():g} s. "
                f"Check the cluster's load, or raise {TIMEOUT_VARIABLE}."
            )
        case opensearchpy.ConnectionError():
            message = f"Can't connect to {location}. Check the scheme, host and port."
        case opensearchpy.AuthenticationException() | opensearchpy.AuthorizationException() if (
            error.error != "cluster_block_exception"
        ):
            message = (
                f"{location} denied access (HTTP {error.status_code}). "
                f"Check {USERNAME_VARIABLE}, {PASSWORD_VARIABLE} and the user's permissions."
            )
        case opensearchpy.NotFoundError() if error.error == "index_not_found_exception":
            return NotFoundError(f"There is no index at {location}. Run: sitesift sync {location}")
        case opensearchpy.TransportError() if (
            error.status_code in _WRONG_SERVER_STATUS_CODES and not isinstance(error.info, dict)
        ):
            message = (
                f"{location} returned HTTP {error.status_code} without JSON, so it does not seem "
                "to be OpenSearch. Check the scheme, host and port."
            )
        case opensearchpy.TransportError():
            # The body of a proxy's error page may repeat the request's headers.
            details = error.info.get("error") if isinstance(error.info, dict) else None
            reason = f": {format_reason(details)}" if isinstance(details, dict) else ""
            message = (
                f"{location} returned HTTP {error.status_code}{reason}. "
                "Check the cluster's health and logs."
            )
        case _:
            message = f"{location} did not return JSON. Check the host and port."
    return OpenSearchError(message)


def format_reason(error: Any) -> str:
    """Return one printable line for an OpenSearch error object, or for a string."""
    if isinstance(error, dict):
        cause = (error.get("root_cause") or [error])[0]
        error = f"{cause.get('type')}: {cause.get('reason')}"
    return "".join(c if c.isprintable() else " " for c in str(error)[:300]).rstrip(". ")
