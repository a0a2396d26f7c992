"""PowerPoint presentations. Each slide, with its speaker notes, is a section."""

from collections.abc import Iterable, Iterator
from html import escape
from io import BytesIO

from pptx import Presentation
from pptx.exc import PythonPptxError
from pptx.shapes.autoshape import Shape
from pptx.shapes.base import BaseShape
from pptx.shapes.graphfrm import GraphicFrame
from pptx.shapes.group import GroupShape
from pptx.slide import Slide
from pptx.text.text import TextFrame

from crawler.extract import conversion
from crawler.extract.archive import open_archive
from crawler.extract.office_properties import read_properties
from crawler.extract.page import Page, RawContent


def extract(source: RawContent) -> Page:
    budget = conversion.SizeBudget()
    with open_archive(source.body, PythonPptxError) as archive:
        properties = read_properties(archive)
        presentation = Presentation(BytesIO(source.body))
        slides = [
            _render_slide(number, slide, budget)
            for number, slide in enumerate(presentation.slides, 1)
        ]
    return conversion.parse_converted("".join(slides), source, **properties)


def _render_slide(number: int, slide: Slide, budget: conversion.SizeBudget) -> str:
    title = slide.shapes.title
    parts = list(_render_shapes((shape for shape in slide.shapes if shape != title), budget))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame):
        parts.append(_render_text(notes))
    content = "".join(parts)
    budget.consume(len(content))  # many slides may name one part
    heading = " ".join(title.text.split()) if isinstance(title, Shape) else ""
    return conversion.render_slide(number, escape(heading), content)


def _render_shapes(shapes: Iterable[BaseShape], budget: conversion.SizeBudget) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _render_shapes(shape.shapes, budget)
        elif isinstance(shape, Shape):
            yield _render_text(shape.text_frame)
        elif isinstance(shape, GraphicFrame) and shape.has_table:
            rows = ([_render_text(c.text_frame) for c in row.cells] for row in shape.table.rows)
            yield conversion.render_table(rows, budget)


def _render_text(frame: TextFrame) -> str:
    # python-pptx gives a line break as a vertical tab.
    texts = (escape(paragraph.text).replace("\v", "<br>") for paragraph in frame.paragraphs)
    return "".join(f"<p>{text}</p>" for text in texts if text.strip())
