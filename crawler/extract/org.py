"""Org: headings, lists, tables, source blocks, links and the file's keywords."""

import re
from html import escape

from crawler.extract import conversion
from crawler.extract.line_markup import LineConverter
from crawler.extract.page import Page, RawContent

_HEADING = re.compile(r"(\*+) +(.+)")
_HEADING_TAGS = re.compile(r"(?<=\s):[\w@:]+:$")
_KEYWORD = re.compile(r"#\+(\w+):\s*(.*)")
_VERBATIM_BLOCK = re.compile(r"#\+begin_(src|example|export|comment)\b *(\S*).*", re.IGNORECASE)
_DRAWERS = (":PROPERTIES:", ":LOGBOOK:")


class _Converter(LineConverter):
    list_item = re.compile(r"(?P<marker> *+)(?:[-+*]|(?P<ordinal>\d+[.)])) +(?P<text>.*)")
    inline = re.compile(
        r"\[\[(?P<url>[^\[\]]++)\](?:\[(?P<label>[^\[\]]++)\])?\]"
        r"|(?<![^\s(])(?:[=~](?P<code>[^\s=~][^=~]*+)[=~]"
        r"|\*(?P<strong>[^\s*][^*]*+)\*|/(?P<em>[^\s/][^/]*+)/)(?![^\s).,;:!?])"
    )

    def _read_block(self, line: str) -> str | None:
        if heading := _HEADING.fullmatch(line):
            return self._render_heading(len(heading[1]), heading[2])
        line = line.lstrip()
        if block := _VERBATIM_BLOCK.fullmatch(line):
            kind = block[1].lower()
            code = self._read_until(lambda end: end.strip().lower() == f"#+end_{kind}")
            return conversion.render_code(code, block[2]) if kind in ("src", "example") else ""
        if line.startswith("|"):
            lines = [line]
            while self._lines and self._lines[0].lstrip().startswith("|"):
                lines.append(self._lines.popleft().lstrip())
            return self._render_table([row.split("|")[1:] for row in lines if row[:2] != "|-"])
        if keyword := _KEYWORD.fullmatch(line):
            if keyword[1].lower() == "caption":
                return f"<p>{self._render_inline(keyword[2])}</p>"
            self._metadata.setdefault(keyword[1].lower(), keyword[2])
        elif line.upper() in _DRAWERS:
            while self._lines and not _HEADING.fullmatch(self._lines[0]):
                if self._lines.popleft().strip().upper() == ":END:":
                    break
        elif not line.startswith(("# ", "#+")):
            return None
        return ""

    def _render_heading(self, level: int, text: str) -> str:
        if tags := _HEADING_TAGS.search(text):
            self._metadata["tags"] = self._metadata.get("tags", "") + tags[0].replace(":", " ")
            text = text[: tags.start()]
        return conversion.render_heading(level, self._render_inline(text))

    def _get_list_depth(self, marker: str) -> int:
        return len(marker) // 2 + 1

    def _render_link(self, target: str, label: str) -> str:
        is_url = target.startswith(("http://", "https://", "file:", "./", "../"))
        url = target.removeprefix("file:").partition("::")[0] if is_url else ""
        return conversion.render_link(url, escape(label))


def extract(source: RawContent) -> Page:
    return _Converter(source).extract_page()
