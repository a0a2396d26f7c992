"""Exports an index in one of the formats."""

import os
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec

from index_store import urls
from index_store.errors import NotFoundError, UsageError, suggest
from index_store.export import formats
from index_store.export.file_names import PathRegistry
from index_store.export.output_files import OutputDirectory, make_conflict_error, write_lines_file
from index_store.export.records import SourcePage, convert_pages
from index_store.search.reader_manager import ReaderManager
from index_store.store.paths import DEFAULT_INDEX

FORMATS = ("jsonl", "markdown", "llms-txt")
_LLMS_FILES = ("llms.txt", "llms-full.txt")


class ExportSummary(msgspec.Struct):
    page_count: int = 0
    """The pages that were written."""
    removed_count: int = 0
    """The files of an earlier export whose pages are gone."""
    kept_count: int = 0
    """The files of an earlier export that stay, as the index has no page on their host."""
    conflicts: list[Path] = []
    """The paths that were not written, as an edited file, a foreign file or a symlink is there."""


def export_index(
    directory: str | os.PathLike[str] = DEFAULT_INDEX,
    output: str | os.PathLike[str] | None = None,
    *,
    format: str = "jsonl",
    sections: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> ExportSummary:
    """Write the searchable pages of one commit to `output`, or for jsonl, to standard output.

    `on_progress` is called after each page, with the number of pages done and their total.
    """
    if isinstance(directory, list | tuple):
        raise UsageError("export_index takes one index. Call it once for each directory.")
    output = output or None  # Path("") would be the working directory
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. {suggest(format, list(FORMATS))}")
    if format != "jsonl" and sections:
        raise UsageError(f"--sections does not apply to {format}. Use it with --format jsonl.")
    if format != "jsonl" and output is None:
        raise UsageError(f"The format {format} writes a directory. Give it with --output DIR.")
    summary = ExportSummary()
    with ExitStack() as stack:
        reader = stack.enter_context(closing(ReaderManager(Path(directory).expanduser()))).get()
        stack.enter_context(reader.catalog.snapshot())
        total = reader.catalog.count_searchable()
        if not total and output is not None:
            raise NotFoundError(
                f"{directory} has no searchable pages, so {output} was left as it is. "
                "Crawl a site first, or give another --index."
            )

        def iter_pages[T](convert: Callable[[SourcePage], T]) -> Generator[T]:
            for result in stack.enter_context(closing(convert_pages(reader, total, convert))):
                yield result
                summary.page_count += 1
                if on_progress:
                    on_progress(summary.page_count, total)

        path = Path(output or "").expanduser()
        if format == "markdown":
            _write_markdown_files(
                OutputDirectory(path), iter_pages(formats.format_markdown_file), summary
            )
        elif format == "llms-txt":
            hosts = {urls.get_authority(url): None for _, url, _ in reader.catalog.list_seeds()}
            title = ", ".join(filter(None, hosts)) or "Site"
            _write_llms_files(OutputDirectory(path), title, iter_pages(formats.format_llms_entries))
        else:
            lines = iter_pages(
                formats.format_section_lines if sections else formats.format_page_line
            )
            if output is None:
                _write_to_stdout(lines)
            else:
                write_lines_file(path, lines)
    summary.page_count -= len(summary.conflicts)
    return summary


def _write_to_stdout(lines: Iterable[bytes]) -> None:
    sys.stdout.flush()
    if buffer := getattr(sys.stdout, "buffer", None):  # JSON lines are UTF-8 in any locale
        buffer.writelines(lines)
    else:
        sys.stdout.writelines(line.decode() for line in lines)
    sys.stdout.flush()


def _write_markdown_files(
    output: OutputDirectory, pages: Iterable[tuple[str, bytes]], summary: ExportSummary
) -> None:
    with closing(PathRegistry()) as registry:
        for url, content in pages:
            name = registry.allocate_path(url)
            if output.is_writable(name):
                with output.open_file(name) as file:
                    file.write(content)
            else:
                summary.conflicts.append(output.root / name)
        summary.removed_count, summary.kept_count = output.remove_stale_files(registry)


def _write_llms_files(
    output: OutputDirectory, title: str, entries: Iterable[tuple[bytes, bytes]]
) -> None:
    for name in _LLMS_FILES:
        if not output.is_writable(name):
            raise make_conflict_error(output.root / name)
    header = f"# {formats.format_line(title)}\n".encode()
    with output.open_file(_LLMS_FILES[0]) as links, output.open_file(_LLMS_FILES[1]) as texts:
        links.write(
            header + b"\n> The full text of these pages is in llms-full.txt.\n\n## Pages\n\n"
        )
        texts.write(header)
        for link, text in entries:
            links.write(link)
            texts.write(text)
