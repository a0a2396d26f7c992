"""Selecting a crawl's renderer, and checking that it is available."""

import os
import shutil
import sys
import urllib.request
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

from scrapy.settings import BaseSettings

from crawler.config.components import add_components
from crawler.config.crawl_plan import SeedOptions
from index_store import urls
from index_store.errors import SitesiftError, UsageError, make_missing_extra_error

_BROWSER_EXECUTABLES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
)
_MACOS_APPLICATIONS = ("Chromium", "Google Chrome")
_BROWSER_ARGUMENTS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",  # blocks unrouted traffic, such as WebSockets
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
_SPLASH_HINT = "Start one with `docker run -p 127.0.0.1:8050:8050 scrapinghub/splash`"


def get_splash_url(settings: BaseSettings) -> str | None:
    raw_url = settings.get("SPLASH_URL") or os.environ.get("SPLASH_URL")
    return urls.add_default_scheme(raw_url).rstrip("/") + "/" if raw_url else None


def find_browser_path() -> str | None:
    candidates = list(_BROWSER_EXECUTABLES)
    if sys.platform == "darwin":  # applications are not on PATH
        candidates += [
            f"{directory}/{name}.app/Contents/MacOS/{name}"
            for directory in ("/Applications", Path.home() / "Applications")
            for name in _MACOS_APPLICATIONS
        ]
    return next(filter(None, map(shutil.which, candidates)), None)


def select_renderer(
    seed_options: list[SeedOptions], settings: BaseSettings, *, is_master: bool
) -> str | None:
    render_options = [options for options in seed_options if options.render]
    auto_renderer = "splash" if get_splash_url(settings) else "browser"
    renderers = {auto_renderer if o.render == "auto" else str(o.render) for o in render_options}
    if len(renderers) > 1:
        raise UsageError("These seeds need both Splash and the browser. Choose one with --render.")
    if "splash" in renderers and any(options.needs_credentials for options in render_options):
        raise UsageError("Splash can't limit credentials to one origin. Use --render browser.")
    if not renderers or is_master:
        return None
    renderer = renderers.pop()
    require_renderer(renderer, settings)
    return renderer


def find_available_renderer(settings: BaseSettings) -> str | None:
    """For a worker, which starts before it knows whether its crawl renders."""
    if get_splash_url(settings):
        require_renderer("splash", settings)
        return "splash"
    return "browser" if find_spec("scrapy_playwright") and find_browser_path() else None


def configure_renderer(renderer: str | None, settings: BaseSettings) -> None:
    if renderer == "splash":
        add_components(
            settings, "DOWNLOADER_MIDDLEWARES", {"crawler.render.splash.SplashMiddleware": 725}
        )
        if (server := urlsplit(get_splash_url(settings) or "")).username:
            settings.set("SPLASH_USER", unquote(server.username or ""), "spider")
            settings.set("SPLASH_PASS", unquote(server.password or ""), "spider")
    elif renderer == "browser":
        handler = {"browser": "crawler.handlers.chromium.ChromiumDownloadHandler"}
        add_components(settings, "DOWNLOAD_HANDLERS_BY_NAME", handler)
        launch_options = {
            "executable_path": find_browser_path(),
            "args": _BROWSER_ARGUMENTS,
            "chromium_sandbox": os.geteuid() != 0,  # Chromium has no sandbox for root
            "handle_sigint": False,
        }
        settings.set("PLAYWRIGHT_LAUNCH_OPTIONS", launch_options, priority="project")


def require_renderer(renderer: str, settings: BaseSettings) -> None:
    if renderer == "splash":
        _require_splash(get_splash_url(settings))
    elif not find_spec("scrapy_playwright"):
        raise make_missing_extra_error("Rendering", "browser")
    elif not find_browser_path():
        command = (
            "brew install google-chrome" if sys.platform == "darwin" else "apt install chromium"
        )
        raise SitesiftError(f"There is no Chromium on PATH. Install it: {command}")


def _require_splash(url: str | None) -> None:
    if url is None:
        raise UsageError(
            f"--render splash needs a server. {_SPLASH_HINT}, "
            "and add: -s SPLASH_URL=http://127.0.0.1:8050"
        )
    display_url = urls.redact_url(url)
    try:
        urllib.request.urlopen(f"{display_url}_ping", timeout=10).close()
    except (OSError, ValueError) as error:
        if getattr(error, "code", None) != 401:  # 401: it is running, and needs credentials
            raise SitesiftError(f"Can't reach Splash at {display_url}. {_SPLASH_HINT}.") from None
