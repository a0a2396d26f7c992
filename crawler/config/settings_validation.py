"""Rejects a Scrapy setting that is malformed or cannot apply, before a crawl starts."""

import math
from typing import Any

import msgspec
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object

from crawler import settings as project_settings
from crawler.config import site_settings
from crawler.config.options import Options
from index_store.errors import UsageError, suggest

_DEFAULTS = {
    name: value
    for module in (default_settings, project_settings)
    for name, value in vars(module).items()
    if name.isupper()
}
_OTHER_PREFIXES = ("SPLASH_", "PLAYWRIGHT_", "META_COPY_", "CONCURRENT_REQUESTS_PER_IP")
_MINIMUMS = {"DOWNLOAD_TIMEOUT": 0.001, "WORKER_SILENCE": 1, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
_FRACTIONAL_SUFFIXES = ("_TIMEOUT", "_DELAY", "_JITTER", "_SILENCE")
_BOOLEAN_TEXTS = ("1", "True", "true", "0", "False", "false")

_USES_SYSTEM_RESOLVER = "the HTTP handler uses the system's resolver"
_UNSUPPORTED_BY_HANDLER = {
    **dict.fromkeys(("DNS_RESOLVER", "TWISTED_DNS_RESOLVER", "DNS_TIMEOUT"), _USES_SYSTEM_RESOLVER),
    **dict.fromkeys(
        ("DOWNLOADER_CLIENTCONTEXTFACTORY", "DOWNLOADER_CLIENT_TLS_METHOD"),
        "the HTTP handler does not use Twisted's TLS; see DOWNLOAD_TLS_MIN_VERSION and --ca-bundle",
    ),
    **dict.fromkeys(
        ("HTTPX_HTTP2_ENABLED", "HTTP2_MAX_FRAME_SIZE"), "the HTTP handler speaks HTTP/1.1"
    ),
}
_FRONTIER_ORDERS = "the frontier decides the crawl order; use --order"
_UNSUPPORTED_BY_FRONTIER = {
    **dict.fromkeys(
        ("JOBDIR", "JOBDIR_SYNC_EVERY"), "the index holds the crawl's state; run the crawl again"
    ),
    **{name: _FRONTIER_ORDERS for name in _DEFAULTS if name.startswith("SCHEDULER_")},
    **dict.fromkeys(
        ("DEPTH_PRIORITY", "RETRY_PRIORITY_ADJUST", "REDIRECT_PRIORITY_ADJUST"), _FRONTIER_ORDERS
    ),
    **dict.fromkeys(
        ("REDIRECT_ENABLED", "REDIRECT_HTTP_CODES"),
        "the frontier follows redirects; REDIRECT_MAX_TIMES limits them",
    ),
    **{
        name: "a meta refresh within 1 s always counts as a redirect"
        for name in _DEFAULTS
        if name.startswith("METAREFRESH_")
    },
    "CONCURRENT_REQUESTS_PER_IP": "requests are queued by host; use CONCURRENT_REQUESTS_PER_DOMAIN",
    "TWISTED_REACTOR": "SiteSpider needs the asyncio reactor",
    "TWISTED_REACTOR_ENABLED": "SiteSpider needs the asyncio reactor",
}
_WORKER_PREFIXES = ("COOKIES_", "COMPRESSION_", "HTTPAUTH_", "HTTPPROXY_", "DOWNLOAD_VERIFY_")


def check_setting_values(settings: BaseSettings) -> None:
    """Scrapy parses a value only on first use, which may be in the middle of a crawl."""
    for name in _list_overridden(settings):
        default, value = _DEFAULTS.get(name), settings[name]
        if isinstance(default, bool):
            if str(value) not in _BOOLEAN_TEXTS:
                raise UsageError(f"The setting {name} can't be {value!r}. Give True or False.")
        elif isinstance(default, int | float) and not name.endswith(("_ADJUST", "_ENABLED")):
            _check_number(name, value, default)
    try:
        msgspec.convert(settings.getdict("DOWNLOAD_SLOTS"), dict[str, dict[str, float | bool]])
    except ValueError:
        example = '{"example.org": {"concurrency": 2, "delay": 0.5}}'
        raise UsageError(
            f"The setting DOWNLOAD_SLOTS is malformed. Write it like: {example}"
        ) from None


def check_header_setting(raw_settings: dict[str, str]) -> None:
    """Scrapy's own error would quote the value, which may hold a secret."""
    try:
        msgspec.json.decode(raw_settings.get("DEFAULT_REQUEST_HEADERS", "{}"), type=dict[str, str])
    except msgspec.DecodeError:
        raise UsageError(
            "The setting DEFAULT_REQUEST_HEADERS is not a JSON object. Try --header instead."
        ) from None


def check_setting_names(settings: BaseSettings, options: Options) -> None:
    """Call it only if the user has no component that could read a setting of its own."""
    from_config = {pair.partition("=")[0].strip() for pair in options.get("settings", [])}
    for name in _list_overridden(settings):
        is_typed = (
            name in from_config or settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]
        )
        if is_typed and name not in _DEFAULTS and not name.startswith(_OTHER_PREFIXES):
            raise UsageError(
                f"Nothing reads the setting {name!r}. {suggest(name, list(_DEFAULTS))}"
            )


def check_handler_settings(settings: BaseSettings) -> None:
    if settings["DOWNLOAD_HANDLERS"]["https"] == project_settings.DOWNLOAD_HANDLERS["https"]:
        _reject_unsupported(settings, _UNSUPPORTED_BY_HANDLER)


def check_frontier_settings(settings: BaseSettings, options: Options) -> None:
    _reject_unsupported(settings, _UNSUPPORTED_BY_FRONTIER)
    for name in ("SCHEDULER", "DOWNLOADER"):
        required = getattr(site_settings, name)
        if load_object(required) not in load_object(settings[name]).__mro__:
            raise UsageError(f"The setting {name} must be {required} or a subclass of it.")
    check_cookie_settings(settings, options)
    if "redis" in options:
        reason = "a master receives no response bodies; give it to the workers"
        _reject_unsupported(settings, {"HTTPCACHE_ENABLED": reason})


def check_cookie_settings(settings: BaseSettings, options: Options) -> None:
    for name in ("cookies", "login"):
        if name in options and not settings.getbool("COOKIES_ENABLED"):
            raise UsageError(
                f"--{name} can't apply with COOKIES_ENABLED off. Remove one of the two."
            )


def list_worker_settings(settings: BaseSettings) -> list[str]:
    """The overridden settings that take effect on a worker, not on its master."""
    return [
        name
        for name in _list_overridden(settings)
        if name.startswith(_WORKER_PREFIXES) or name in ("DOWNLOAD_TIMEOUT", "DOWNLOAD_MAXSIZE")
    ]


def _list_overridden(settings: BaseSettings) -> list[str]:
    return [
        name
        for name in settings
        if settings.getpriority(name) and str(settings[name]) != str(_DEFAULTS.get(name))
    ]


def _reject_unsupported(settings: BaseSettings, reasons: dict[str, str]) -> None:
    for name in _list_overridden(settings):
        is_default = isinstance(default := _DEFAULTS.get(name), bool) and (
            settings.getbool(name) == default
        )
        if name in reasons and not is_default:
            raise UsageError(f"The setting {name} can't apply: {reasons[name]}.")


def _check_number(name: str, value: Any, default: float) -> None:
    is_fractional = isinstance(default, float) or name.endswith(_FRACTIONAL_SUFFIXES)
    minimum = _MINIMUMS.get(name, -math.inf if name == "DEPTH_PRIORITY" else min(default, 0))
    try:
        number = float(value) if is_fractional else int(value)
    except ValueError, TypeError:
        number = math.nan
    if not minimum <= number < math.inf:
        kind = "a number" if is_fractional else "a whole number"
        raise UsageError(f"The setting {name} can't be {value!r}. Give {kind} from {minimum} up.")
