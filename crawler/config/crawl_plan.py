"""A crawl's plan: its seeds, each with its explicit or stored options."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from xxhash import xxh32_intdigest

from crawler.config.credentials import Credentials
from crawler.config.options import Options, format_flag
from crawler.config.seeds import SeedInput, file_url_to_path
from crawler.extract.page import ExtractionOptions
from index_store import urls
from index_store.catalog.writer import CatalogWriter
from index_store.errors import SitesiftError, UsageError

_EXTRACTOR_VERSION = 2
"""Increase it when extraction changes, so that each page is read again despite a 304."""
_SCOPES = ("path", "host", "domain", "web")
LIMIT_OPTIONS = ("depth", "max_pages", "scope", "include")


class SeedOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """The options that the catalog stores with a seed. They exclude credentials."""

    depth: int | None = None
    max_pages: int | None = None
    scope: str = "host"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    order: str = "bfs"
    base_url: str | None = None
    follow_traps: bool = False
    render: str | None = None
    wait_for: str | None = None
    render_hosts: tuple[str, ...] = ()
    content_selector: str | None = None
    drop_selector: str | None = None
    rate: float | None = None
    contact: str | None = None
    ignore_robots: bool = False
    ignore_noindex: bool = False
    ca_bundle: str | None = None
    needs_credentials: bool = False
    needs_login: bool = False

    @property
    def extraction_options(self) -> ExtractionOptions:
        return ExtractionOptions(
            *(getattr(self, name) for name in ExtractionOptions.__struct_fields__)
        )

    def merge_limits(self, other: SeedOptions) -> SeedOptions:
        """Return these options, with each limit at least as permissive as in `other`."""
        include = self.include and other.include and tuple(sorted({*self.include, *other.include}))
        return replace(
            self,
            depth=_get_looser_limit(self.depth, other.depth),
            max_pages=_get_looser_limit(self.max_pages, other.max_pages),
            scope=max(self.scope, other.scope, key=_SCOPES.index),
            include=include,
        )


def _get_looser_limit(first: int | None, other: int | None) -> int | None:
    return None if first is None or other is None else max(first, other)


class Seed(NamedTuple):
    id: int
    source: str
    """The stored URL: a file: URL for a directory."""
    url: str
    """The start URL."""
    is_new: bool
    options: SeedOptions = SeedOptions()
    options_hash: int = 0
    """Hash of the extraction options and user components. A change forces re-extraction."""

    @property
    def is_directory(self) -> bool:
        return self.source.startswith("file:")

    def normalize_url(self, reference: str, base_options: str) -> str | None:
        return urls.normalize_url(reference, base_options, routes=self.options.render is not None)


class SeedGroup(NamedTuple):
    """Seeds that share their options, and so one crawl order and one page limit."""

    seeds: list[Seed]
    options: SeedOptions
    is_full_crawl: bool
    """False if the limits are stricter than those stored for the seeds."""
    excluded_prefixes: tuple[str, ...] = ()
    """For a directory seed, the URL prefixes within its site that belong to other seeds."""
    sibling_sources: tuple[str, ...] = ()
    """For a directory seed, the other seeds with the same base URL."""


def plan_crawl(
    catalog: CatalogWriter,
    seed_inputs: list[SeedInput],
    options: Options,
    credentials: Credentials,
    log_message: Callable[[str], None],
    component_fingerprint: bytes = b"",
) -> list[SeedGroup]:
    """Return the seed groups to crawl, and save their seeds and options in `catalog`."""
    stored_options = {
        url: msgspec.json.decode(text, type=SeedOptions) for _, url, text in catalog.list_seeds()
    }
    if not seed_inputs and not stored_options:
        raise UsageError("There is nothing to crawl. Give a URL: sitesift crawl URL")
    overrides = _get_overrides(options)
    groups: defaultdict[tuple[SeedOptions, bool, str], list[Seed]] = defaultdict(list)
    relaxed_options: set[str] = set()
    for source in [seed.url for seed in seed_inputs] or list(stored_options):
        is_directory, old_options = source.startswith("file:"), stored_options.get(source)
        base_options = old_options or SeedOptions()
        if seed_inputs:  # an explicit seed does not inherit its stored limits
            base_options = replace(
                base_options, **{name: getattr(SeedOptions(), name) for name in LIMIT_OPTIONS}
            )
        new_options = replace(base_options, **overrides)
        if is_directory:
            _check_directory_seed(source, new_options, options)
        elif seed_inputs and new_options.base_url:
            raise UsageError("--base-url is for a directory, and this seed is a URL. Omit it.")
        else:
            needs_credentials = _check_needs_credentials(
                source, old_options, bool(seed_inputs), options, credentials
            )
            new_options = replace(
                new_options,
                base_url=None,
                needs_credentials=needs_credentials,
                needs_login=needs_credentials and credentials.login is not None,
            )
        merged_options = new_options.merge_limits(old_options) if old_options else new_options
        relaxed_options.update(
            n
            for n in LIMIT_OPTIONS
            if old_options and getattr(merged_options, n) != getattr(old_options, n)
        )
        seed_id = catalog.save_seed(source, msgspec.json.encode(merged_options).decode())
        start_url = new_options.base_url or (
            source if new_options.render else source.partition("#")[0]
        )
        is_full_crawl = new_options.merge_limits(new_options) == merged_options.merge_limits(
            merged_options
        )
        encoded_options = msgspec.json.encode(new_options.extraction_options)
        options_hash = xxh32_intdigest(encoded_options + component_fingerprint, _EXTRACTOR_VERSION)
        groups[new_options, is_full_crawl, source if is_directory else ""].append(
            Seed(seed_id, source, start_url, old_options is None, new_options, options_hash)
        )
    if omitted_flags := [
        format_flag(name)
        for name in LIMIT_OPTIONS
        if name in relaxed_options and name not in overrides
    ]:
        log_message(
            f"An earlier crawl had {' and '.join(omitted_flags)}, and this one goes further. "
            "To refresh within stored limits, leave out the URL."
        )
    return [
        SeedGroup(
            seeds,
            group_options,
            is_full_crawl,
            *(_find_other_seeds(seeds[0], catalog) if directory_url else ((), ())),
        )
        for (group_options, is_full_crawl, directory_url), seeds in groups.items()
    ]


def _find_other_seeds(
    directory_seed: Seed, catalog: CatalogWriter
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """SeedGroup's `excluded_prefixes` and `sibling_sources`."""
    excluded_prefixes, sibling_sources = [], []
    for _, source, text in catalog.list_seeds():
        base_url = msgspec.json.decode(text, type=SeedOptions).base_url
        prefix = base_url or source.partition("?")[0].rpartition("/")[0] + "/"
        if prefix == directory_seed.url:
            sibling_sources += [source] if source != directory_seed.source else []
        elif prefix.startswith(directory_seed.url):
            is_subdirectory = file_url_to_path(
                directory_seed.source + prefix.removeprefix(directory_seed.url)
            ).is_dir()
            if base_url or not is_subdirectory:
                excluded_prefixes.append(prefix)
    return tuple(excluded_prefixes), tuple(sibling_sources)


def _get_overrides(options: Options) -> dict[str, Any]:
    values = {name: options[name] for name in SeedOptions.__struct_fields__ if name in options}
    for name, value in values.items():
        if isinstance(value, list):
            values[name] = tuple(filter(None, value))
        elif value == "" or (name, value) == ("render", "off"):
            values[name] = None
        elif name == "ca_bundle":
            values[name] = str(value.resolve())
        elif name == "base_url":
            values[name] = urls.parse_user_url(value).partition("?")[0].rstrip("/") + "/"
    return values


def _check_directory_seed(source: str, new_options: SeedOptions, options: Options) -> None:
    if not file_url_to_path(source).is_dir():
        raise SitesiftError(
            f"The directory {file_url_to_path(source)} no longer exists. "
            f"Restore it, or drop its pages with: sitesift remove --seed {source}"
        )
    if new_options.render or "redis" in options:
        raise UsageError("A directory can't be crawled with --render or --redis. Serve it first.")


def _check_needs_credentials(
    url: str,
    old_options: SeedOptions | None,
    is_explicit: bool,
    options: Options,
    credentials: Credentials,
) -> bool:
    if options.get("no_credentials"):
        return False
    # --auth alone would send the form's password as Basic authentication.
    has_session = not options.keys().isdisjoint(("login", "cookies", "header"))
    if old_options and old_options.needs_login and not has_session:
        raise SitesiftError(
            f"{url} was crawled with a login, which is never stored. Give --login and --auth "
            "again, or --cookies or --header, or --no-credentials if it now needs none."
        )
    if old_options and old_options.needs_credentials and not credentials.has_credentials(url):
        raise SitesiftError(
            f"{url} was crawled with credentials, which are never stored. Give them again with "
            "--auth, --header or --cookies, or --no-credentials if it now needs none."
        )
    return credentials.has_credentials(url) and (
        is_explicit or bool(old_options and old_options.needs_credentials)
    )
