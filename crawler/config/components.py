"""Merging sitesift's Scrapy components with the user's, and finding which are the user's."""

import inspect
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scrapy.settings import BaseSettings, default_settings
from scrapy.spiders import CrawlSpider
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object
from xxhash import xxh3_64

_NORMALIZE_PIPELINE = "crawler.pipelines.normalize"
_OWN_MODULES = {
    _NORMALIZE_PIPELINE,
    "crawler.pipelines.whoosh",
    "crawler.spiders.site",
    *(f"crawler.middlewares.{name}" for name in ("compression", "cookies", "proxy", "retry")),
    "crawler.middlewares.login",
    "crawler.middlewares.resources",
    "crawler.middlewares.robots",
}
_BUILT_IN_PACKAGES = ("scrapy.downloadermiddlewares.", "scrapy.spidermiddlewares.")
_RULE_FILTERS = ("allow_res", "deny_res", "allow_domains", "deny_domains", "restrict_xpaths")


class UserComponents(NamedTuple):
    fingerprint: bytes = b""
    """Covers the source, arguments and settings of the user's components; empty without any."""
    has_spider_filter: bool = False
    """Whether a spider subclass or a spider middleware may drop or change requests."""
    reads_responses: bool = False


def add_components(settings: BaseSettings, name: str, components: Mapping[str, Any]) -> None:
    """Add `components` to the dict setting `name`, whose own entries win."""
    existing = settings.getdict(name)
    if name.startswith("DOWNLOAD_HANDLERS"):
        additions = {key: value for key, value in components.items() if key not in existing}
    else:
        orders = {load_object(key): order for key, order in existing.items()}
        # Turning a built-in off turns off the subclass that replaces it.
        disabled = tuple(component for component, order in orders.items() if order is None)
        additions = {
            path: order
            for path, order in components.items()
            if load_object(path) not in orders and not issubclass(load_object(path), disabled)
        }
    settings.set(name, existing | additions, settings.getpriority(name) or 0)


def list_components(settings: BaseSettings, name: str) -> list[type]:
    enabled = build_component_list(settings.get_component_priority_dict_with_base(name))
    return [load_object(component) for component in enabled]


def find_user_components(
    spider: CrawlSpider, arguments: Mapping[str, Any], settings: BaseSettings
) -> UserComponents:
    """Call it before the frontier's own components are added."""
    pipelines = list_components(settings, "ITEM_PIPELINES")
    spider_side = _exclude_own([type(spider), *list_components(settings, "SPIDER_MIDDLEWARES")])
    downloader_side = _exclude_own(list_components(settings, "DOWNLOADER_MIDDLEWARES"))
    components = [*_exclude_own(pipelines), *spider_side, *downloader_side]
    is_normalized = any(pipeline.__module__ == _NORMALIZE_PIPELINE for pipeline in pipelines)
    if not components and is_normalized:
        return UserComponents()
    digest = xxh3_64(repr([pipeline.__qualname__ for pipeline in pipelines]).encode())
    for component in components:
        digest.update(component.__qualname__.encode())
        for base in _exclude_own(list(component.__mro__)):
            with suppress(OSError, TypeError):  # it has no source file
                digest.update(Path(inspect.getfile(base)).read_bytes())
    for rule in spider.rules:
        filters = (getattr(rule.link_extractor, name, ()) for name in _RULE_FILTERS)
        digest.update(repr([sorted(map(repr, values)) for values in filters]).encode())
    own_settings = {name: settings[name] for name in settings if name not in vars(default_settings)}
    for name, value in sorted((own_settings | dict(arguments)).items()):
        if name != "INDEX_DIR":
            digest.update(json.dumps([name, value], default=_describe, skipkeys=True).encode())
    return UserComponents(digest.digest(), bool(spider_side), bool(spider_side or downloader_side))


def _describe(value: object) -> str:
    """The same in every process: no address, and no order of a set."""
    if isinstance(value, set | frozenset):
        return repr(sorted(map(repr, value)))
    return re.sub(" at 0x[0-9a-f]+", "", repr(value))


def _exclude_own(classes: list[type]) -> list[type]:
    return [
        each
        for each in classes
        if each.__module__ not in _OWN_MODULES
        and not each.__module__.startswith(_BUILT_IN_PACKAGES)
    ]
