"""The tools' result types. Each is sent as structured content and as compact text."""

from abc import abstractmethod

from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel, Field


class Reply(BaseModel):
    note: str | None = Field(default=None, description="A caveat, or what to call next.")

    @abstractmethod
    def format_body(self) -> str: ...

    def to_tool_result(self) -> CallToolResult:
        # The SDK's default text is indented JSON, whose escapes cost tokens and obscure code.
        text = "\n\n".join(filter(None, [self.format_body(), self.note and f"[{self.note}]"]))
        return CallToolResult(
            content=[TextContent(type="text", text=text)],
            structured_content=self.model_dump(exclude_none=True),
        )


class PageLink(BaseModel):
    url: str
    title: str


class SearchHit(PageLink):
    section: str | None = Field(default=None, description="The heading above the passage.")
    passage: str


class SearchReply(Reply):
    total: int = Field(description="The number of matching pages.")
    hits: list[SearchHit]

    def format_body(self) -> str:
        blocks = [f"{len(self.hits)} of {self.total} matching pages"]
        for rank, hit in enumerate(self.hits, 1):
            heading = " > ".join(dict.fromkeys(filter(None, [hit.title, hit.section])))
            blocks.append(f"{rank}. {heading}\n{hit.url}\n{hit.passage}")
        return "\n\n".join(blocks)


class PageReply(Reply):
    url: str
    markdown: str
    total_chars: int
    next_offset: int | None = Field(default=None, description="Absent at the end of the page.")

    def format_body(self) -> str:
        return self.markdown


class PageListReply(Reply):
    pages: list[PageLink]
    next_offset: int | None = Field(default=None, description="Absent at the end of the list.")

    def format_body(self) -> str:
        return "\n".join(f"{page.url} {page.title}" for page in self.pages)
