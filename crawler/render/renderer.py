"""The interface of a renderer. It gets a page that was fetched plainly, and runs its scripts."""

from typing import Protocol

from scrapy.crawler import Crawler

from crawler.render.job import RenderedPage, RenderJob
lazy from crawler.render.browser import BrowserRenderer
lazy from crawler.render.splash import SplashRenderer


class Renderer(Protocol):
    async def render(self, job: RenderJob) -> RenderedPage: ...


def create_renderer(name: str, crawler: Crawler) -> Renderer:
    return SplashRenderer(crawler) if name == "splash" else BrowserRenderer(crawler)
