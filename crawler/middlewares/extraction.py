"""Extracts each page in a child process before the spider sees it, rendering it if needed."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from crawler.config.client_config import CLIENT_CONFIG, ClientConfig
from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.fetch.responses import build_raw_content, get_page, has_content
from crawler.fetch.types import FETCH_CONTEXT, PAGE
from crawler.render.job import RenderJob
from crawler.render.renderer import Renderer, create_renderer
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.document import get_type_name

_NO_RENDERER = Reason(
    Outcome.FAILED, ReasonCode.RENDERING, "it needs rendering, and its worker has no renderer"
)


class ExtractionMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        config: ClientConfig = crawler.settings[CLIENT_CONFIG]
        self._crawler, self._pool = crawler, config.extractor_pool
        self._renderer_name = config.renderer
        self._renderer: Renderer | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_response(self, request: Request, response: Response) -> Response:
        context = request.meta.get(FETCH_CONTEXT)
        if context is None or context.kind != "page" or not has_content(request, response):
            return response
        if self._pool is None:  # a worker has extracted it, unless a middleware made the response
            response.request = request
            get_page(response)
            return response
        content = build_raw_content(request, response)
        page = request.meta[PAGE] = await self._pool.extract(content)
        if isinstance(page, Page) and _needs_rendering(content, page):
            try:
                return await self._render_page(request, response, content, page)
            except PageRejectedError as error:
                request.meta[PAGE] = error.reason
        return response

    async def _render_page(
        self, request: Request, response: Response, content: RawContent, shell: Page
    ) -> Response:
        if self._renderer_name is None or self._pool is None:
            request.meta[PAGE] = _NO_RENDERER
            return response
        self._renderer = self._renderer or create_renderer(self._renderer_name, self._crawler)
        self._crawler.stats.inc_value("sitesift/rendered")
        user_agent = (request.headers.get("User-Agent") or b"").decode()
        content.original_encoding, markup = content.decode()
        job = RenderJob(content.url, markup, request.meta[FETCH_CONTEXT], user_agent)
        rendered = await self._renderer.render(job)
        if rendered.redirect_url and rendered.redirect_url != content.url.partition("#")[0]:
            shell.redirect = rendered.redirect_url
            return response
        content.url, content.content_type = rendered.url, "text/html; charset=utf-8"
        content.body = rendered.html.encode(errors="replace")
        page = request.meta[PAGE] = await self._pool.extract(content)
        if isinstance(page, Page):
            page.is_app_shell = False
        # The same shell may show other text later, so it gets no validators.
        headers = response.headers.copy()
        headers.pop("ETag", None)
        headers["Content-Type"] = content.content_type
        if modified := headers.get("Last-Modified"):
            headers["Date"] = modified
        return response.replace(
            cls=HtmlResponse, headers=headers, body=content.body, encoding="utf-8"
        )


def _needs_rendering(content: RawContent, page: Page) -> bool:
    mode = content.options.render
    if not mode or page.redirect:
        return False
    is_html = get_type_name(page.document.content_type) == "html"
    return is_html and (mode != "auto" or page.is_app_shell or "#" in content.url)
