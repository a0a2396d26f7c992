"""Writing every searchable page as JSON lines, Markdown files or llms.txt."""

lazy from index_store.export.exporter import ExportSummary, export_index

__all__ = ["ExportSummary", "export_index"]
