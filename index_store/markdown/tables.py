"""The rows and cells of an HTML table."""

from selectolax.lexbor import LexborNode

from index_store.utils.parsing import parse_bounded_int

type Row = list[LexborNode | None]
"""None is a position that another cell spans."""

_MAX_COLUMNS = 100
"""Spans add no position beyond it, which bounds the output for any `colspan` and `rowspan`."""


def list_rows(table: LexborNode) -> list[Row]:
    rows: list[Row] = []
    for group in table.iter():
        span_ends: dict[int, int] = {}  # by column, the index of the first row after a rowspan
        for row_node in group.iter() if group.tag in ("thead", "tbody", "tfoot") else ():
            row: Row = []
            for cell in row_node.iter():
                if cell.tag not in ("td", "th"):
                    continue
                while span_ends.get(len(row), 0) > len(rows):
                    row.append(None)
                start, attributes = len(row), cell.attributes
                row.append(cell)
                if "colspan" in attributes or "rowspan" in attributes:
                    end = min(start + _parse_span(attributes.get("colspan")), _MAX_COLUMNS)
                    row += [None] * (end - len(row))
                    span_end = len(rows) + _parse_span(attributes.get("rowspan"))
                    span_ends |= dict.fromkeys(range(start, end), span_end)
            rows.append(row)
    return rows


def _parse_span(text: str | None) -> int:
    return parse_bounded_int(text or "1", 1, 65534) or 1


def list_grid_rows(grid: LexborNode) -> list[Row]:
    """Return the rows of a Javadoc table: a CSS grid of `<div>` cells, with the headers first."""
    cells: Row = [cell for cell in grid.iter() if cell.is_element_node]
    width = 0
    for cell in cells:
        if not cell or "table-header" not in (cell.attributes.get("class") or ""):
            break
        width += 1
    return [cells[start : start + width] for start in range(0, len(cells), width)] if width else []
