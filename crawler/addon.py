"""The Scrapy add-on: it gives any project or spider sitesift's item pipelines."""

from scrapy.settings import BaseSettings

from crawler import settings as project_settings
from crawler.config.components import add_components
from crawler.config.settings_validation import check_handler_settings


class SitesiftAddon:
    def update_settings(self, settings: BaseSettings) -> None:
        add_components(settings, "ITEM_PIPELINES", project_settings.ITEM_PIPELINES)
        # Another project keeps its own downloader, unless it uses this project's settings.
        if settings["ROBOTSTXT_PARSER"] == project_settings.ROBOTSTXT_PARSER:
            for name in ("DOWNLOAD_HANDLERS", "DOWNLOADER_MIDDLEWARES"):
                add_components(settings, name, getattr(project_settings, name))
            check_handler_settings(settings)
