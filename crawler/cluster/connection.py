"""Connecting to Redis, with its password kept out of every message."""

import re
from contextlib import suppress
from typing import Any

lazy from redis import exceptions
lazy from redis.asyncio import Redis

from crawler.utils.resources import detect_exhaustion
from index_store import urls
from index_store.errors import SitesiftError, UsageError, make_missing_extra_error

_CLIENT_OPTIONS: dict[str, Any] = {"socket_timeout": 30, "socket_connect_timeout": 5, "protocol": 2}
_MIN_VERSION = (6, 2)  # for XAUTOCLAIM
_PROBE_KEY = "sitesift:probe"
"""It never exists, so SET XX writes nothing, but fails if Redis rejects writes."""
_CLUSTER_MODE = "is in cluster mode. Use a standalone Redis, with `cluster-enabled no`."
_URL_ADVICE = "Write the URL like: redis://:PASSWORD@host:6379/0"
_UPGRADE_ADVICE = "sitesift needs Redis 6.2 or later."


def redact_redis_url(url: str) -> str:
    return urls.redact_url(url).partition("?")[0]


def require_redis(url: str, *, must_respond: bool = True) -> None:
    try:
        import redis
    except ImportError:
        raise make_missing_extra_error("A cluster", "cluster") from None
    try:
        # redis-py treats any other path as database 0, which may be another crawl's.
        if not re.fullmatch(r"unix:.*|[^/]*//[^/?#]*(/[0-9]*/?)?(\?.*)?", url):
            raise ValueError
        with redis.Redis.from_url(url, **_CLIENT_OPTIONS) as client:
            client.ping()
            with suppress(redis.ResponseError):  # INFO may be disabled
                _check_server_info(url, client.info())
            client.set(_PROBE_KEY, "", xx=True)
    except ValueError, TypeError, AttributeError, LookupError, OverflowError:
        raise UsageError("--redis is malformed. Write it like: redis://host:6379/0") from None
    except (redis.AuthenticationError, redis.ResponseError) as error:
        raise_if_permanent(url, error)
        raise SitesiftError(
            f"Redis at {redact_redis_url(url)} rejects the connection: {str(error).rstrip('.')}. "
            + _URL_ADVICE
        ) from None
    except redis.RedisError as error:
        if must_respond or "certificate" in str(error):
            raise SitesiftError(
                f"Can't reach Redis at {redact_redis_url(url)}: {error} Start it, or check the URL."
            ) from None


async def check_server(url: str, client: Redis) -> None:
    """Raise SitesiftError if the server's version or mode is unsupported."""
    with suppress(exceptions.ResponseError):  # INFO may be disabled
        _check_server_info(url, await client.info())


async def probe_write(client: Redis) -> None:
    """Raise RedisError if the server rejects writes."""
    await client.set(_PROBE_KEY, "", xx=True)


def _check_server_info(url: str, info: Any) -> None:
    version = str(info.get("redis_version", ""))
    if version and tuple(map(int, re.findall("[0-9]+", version))) < _MIN_VERSION:
        raise _make_server_error(url, f"is version {version}. {_UPGRADE_ADVICE}")
    if info.get("cluster_enabled"):
        raise _make_server_error(url, _CLUSTER_MODE)


def raise_if_permanent(url: str, error: Exception) -> None:
    """Raise SitesiftError for an error that reconnecting would only repeat."""
    if exhaustion := detect_exhaustion(error):
        raise exhaustion from None
    # Not quoted, because redis-py adds the arguments of a pipeline's command.
    reply = str(error) if isinstance(error, exceptions.ResponseError) else ""
    cluster_errors = exceptions.ClusterError, exceptions.AskError, exceptions.ClusterCrossSlotError
    if isinstance(error, exceptions.OutOfMemoryError) or "OOM command not allowed" in reply:
        problem = "is out of memory. Raise its `maxmemory` or delete keys, and run this again."
    elif isinstance(error, cluster_errors) or "in cluster mode" in reply:
        problem = _CLUSTER_MODE
    elif "unknown command" in reply:
        problem = f"lacks a command. {_UPGRADE_ADVICE} Also check its `rename-command`."
    elif isinstance(error, exceptions.ReadOnlyError):
        problem = "is a read-only replica. Give the URL of its primary."
    elif isinstance(error, exceptions.NoPermissionError):
        problem = "denies this user a command or a key. Check the user's ACL."
    elif isinstance(error, exceptions.AuthenticationError):
        problem = "rejects the connection: the password is missing or wrong. " + _URL_ADVICE
    elif "MISCONF" in reply:
        problem = "rejects writes, because it can't save to its disk. Check its log."
    else:
        return
    raise _make_server_error(url, problem) from None


def _make_server_error(url: str, problem: str) -> SitesiftError:
    return SitesiftError(f"Redis at {redact_redis_url(url)} {problem}")


def connect_to_redis(url: str) -> Redis:
    client: Redis = Redis.from_url(url, **_CLIENT_OPTIONS)
    return client


async def get_redis_time(client: Redis) -> float:
    seconds, microseconds = await client.time()
    return float(seconds + microseconds / 1e6)
