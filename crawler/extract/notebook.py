"""Jupyter notebooks: Markdown cells, code cells and their text outputs."""

import json
import re
from typing import Any

import msgspec

from crawler.extract.conversion import parse_converted, render_code
from crawler.extract.markdown import render_markdown
from crawler.extract.page import Page, PageRejectedError, RawContent
from crawler.extract.text import decode_text
from index_store.catalog.outcomes import Outcome

type _Lines = str | list[str]

_ENCODED_DATA = re.compile(r"(?<=;base64,)[\w+/=]+|[A-Za-z0-9+/]{200,}=*|\x1b\[[\d;]*[A-Za-z]")
"""Base64, and ANSI escape sequences."""


class _OutputData(msgspec.Struct, rename={"text": "text/plain"}):
    text: _Lines = ""


class _Output(msgspec.Struct):
    text: _Lines = ""
    data: _OutputData | None = None


class _Cell(msgspec.Struct):
    cell_type: str
    source: _Lines = ""
    outputs: list[_Output] = []


class _Metadata(msgspec.Struct):
    title: str | None = None
    language_info: dict[str, Any] = {}


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def extract(source: RawContent) -> Page:
    try:
        # Python writes NaN and unpaired surrogates into outputs, and msgspec's parser rejects them.
        notebook = msgspec.convert(json.loads(decode_text(source)), _Notebook)
    except (ValueError, RecursionError) as error:
        message = f"the notebook is damaged, or older than nbformat 4 ({error})"
        raise PageRejectedError(Outcome.FAILED, message) from None
    language = str(notebook.metadata.language_info.get("name", ""))
    parts = []
    for cell in notebook.cells:
        text = _join_lines(cell.source)
        is_markdown = cell.cell_type == "markdown"
        parts.append(render_markdown(text) if is_markdown else render_code(text, language))
        for output in cell.outputs:
            text = _join_lines(output.data.text if output.data else output.text)
            # An image's text is only the repr of its object, such as <Figure size 640x480>.
            if text and not re.fullmatch(r"<[^\n]*>", text):
                parts.append(render_code(text))
    content, title = (
        text.encode(errors="replace").decode()
        for text in ("".join(parts), notebook.metadata.title or "")
    )
    return parse_converted(content, source, title=title, adds_heading_ids=False)


def _join_lines(lines: _Lines) -> str:
    return _ENCODED_DATA.sub("", "".join(lines))
