"""Excel workbooks. Each visible sheet is a section."""

import warnings
from contextlib import redirect_stdout
from datetime import datetime
from html import escape
from io import BytesIO

from openpyxl import load_workbook

from crawler.extract import conversion
from crawler.extract.archive import open_archive
from crawler.extract.office_properties import read_properties
from crawler.extract.page import Page, RawContent


def extract(source: RawContent) -> Page:
    parts, budget = [], conversion.SizeBudget()
    # openpyxl warns of each feature that it could not save again, and prints some errors.
    with (
        open_archive(source.body) as archive,
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(None),
    ):
        properties = read_properties(archive)
        workbook = load_workbook(
            BytesIO(source.body), read_only=True, data_only=True, keep_links=False
        )
        for sheet in workbook.worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # the declared range may be too small, or the whole grid
            rows = (
                ["" if value is None else _format_value(value) for value in row]
                for row in sheet.iter_rows(values_only=True)
            )
            parts.append(conversion.render_heading(2, escape(sheet.title)))
            parts.append(conversion.render_table(rows, budget))
    return conversion.parse_converted("".join(parts), source, **properties)


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return escape(str(value))
