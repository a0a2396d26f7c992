"""The result types of a search."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple, overload
from urllib.parse import quote

from index_store.catalog.records import DocumentMetadata
from index_store.document import StoredText, get_type_name, unpack
from index_store.models import HitJson, LinkSummary, PageSummary, ResultsJson
from index_store.search.collector import RankedDoc
from index_store.search.highlighter import Passage
from index_store.search.hit_batch import HIT_BATCH_SIZE, HitBatch, load_type_names
from index_store.search.page_text import PageText
from index_store.search.reader_manager import IndexReader
from index_store.search.searcher import QueryExecution
from index_store.segments.templates import shorten_title
from index_store.store.manifest import SiteTemplate
from index_store.utils.formatting import format_iso_time
lazy from index_store.search.passage_context import expand_passage

MAX_DUPLICATE_URLS = 100
_FULL_HIT_KEYS = [name for name in HitJson.__struct_fields__ if name != "explain"]
_HIT_KEYS = HitJson.__struct_fields__[: -len(HitJson.__struct_defaults__)]
_NO_TEXT = unpack(bytes(len(StoredText._fields) - 1))


class Section(NamedTuple):
    title: str
    url: str


class Contribution(NamedTuple):
    """The score that one field or signal added. A hit's contributions sum to its score."""

    signal: str
    words: str
    score: float


class Hit:
    """A matching page. Attributes other than `id`, `url`, `title` and `score` are lazy."""

    def __init__(self, batch: HitBatch, segment_ord: int, docnum: int, score: float) -> None:
        self._batch, self._execution = batch, batch.execution
        self._segment_ord, self._docnum = segment_ord, docnum
        self._segment = batch.execution.reader.segments[segment_ord]
        self.id: int = self._segment.page_ids.item(docnum)
        self.score = score
        self.url, self.title = self._segment.get_url_and_title(docnum)

    @cached_property
    def _member(self) -> IndexReader:
        return self._execution.reader.locate(self.id)[0]

    def _get_member_id(self, combined_id: int) -> int:
        return self._execution.reader.locate(int(combined_id))[1]

    def __repr__(self) -> str:
        return f"Hit(score={self.score:.3f}, url={self.url!r}, title={self.title!r})"

    @property
    def index(self) -> str | None:
        """The name of the index that has the page, where several are searched."""
        return self._member.name

    @property
    def pinned(self) -> bool:
        """Whether `--pin` put the page first."""
        return (self._segment_ord, self._docnum) in self._execution.pinned_pages

    @cached_property
    def _page(self) -> tuple[int, PageText]:
        reader = self._member
        document_id = self._get_member_id(self._segment.document_ids.item(self._docnum))
        page = reader.get_page_text(document_id, self.url)
        if page is None:  # the document was replaced and purged after the search
            document_id = reader.catalog.get_page_state(self._get_member_id(self.id)).document or 0
            page = reader.get_page_text(document_id, self.url)
        return document_id, page or PageText(_NO_TEXT)

    @property
    def _document(self) -> tuple[int, StoredText]:
        document_id, page = self._page
        return document_id, page.stored

    @cached_property
    def _passage(self) -> Passage:
        region = self._batch.regions[self._segment_ord, self._docnum]
        return self._execution.get_passage(self._segment_ord, self._docnum, self._page[1], region)

    @cached_property
    def _metadata(self) -> DocumentMetadata:
        return self._member.catalog.get_metadata(self._document[0]) or DocumentMetadata(
            "", "", "", 0, 0, 0
        )

    @property
    def _template(self) -> SiteTemplate | None:
        return self._member.get_template(self.url)

    @property
    def short_title(self) -> str:
        """The title without the site's name, or the page's first heading if that is all it has."""
        if title := shorten_title(self.title, self._template):
            return title
        return self._document[1].headings.partition(b"\n")[0].decode() or self.title

    @property
    def snippet(self) -> str:
        """The best passage, as plain text."""
        return self._passage.text

    @property
    def passage(self) -> str:
        """The whole blocks around `snippet`, one per line, up to about 1,200 characters."""
        return expand_passage(self._passage.source, self._passage.offset)

    @property
    def marks(self) -> list[tuple[int, int]]:
        """The start and end of each matched word in `snippet`."""
        return self._passage.marks

    @property
    def section(self) -> Section | None:
        anchor, heading = self._passage.anchor, self._passage.heading
        if not anchor or "#" in self.url:
            return None
        return Section(heading, self.url + "#" + quote(anchor, safe="!$&'()*+,/:;=?@[]"))

    @cached_property
    def alternates(self) -> list[str]:
        """The URLs of the page's other versions, the most current first, and of its copies."""
        members = self._execution.reader.relations.list_group_members(
            self._segment_ord, self._docnum
        )
        if len(members) == 1 and self.id not in self._batch.duplicated_page_ids:
            return []
        urls = [segment.get_url_and_title(docnum)[0] for segment, docnum in members]
        page_ids = [self._get_member_id(segment.page_ids[docnum]) for segment, docnum in members]
        urls += self._member.catalog.list_duplicate_urls(page_ids, MAX_DUPLICATE_URLS)
        return [url for url in dict.fromkeys(urls) if url != self.url]

    @property
    def last_modified(self) -> str:
        if (dates := self._segment.dates) is None:  # format 1
            return format_iso_time(self._metadata.last_modified)
        return format_iso_time(dates.item(self._docnum))

    @property
    def type(self) -> str:
        """The page's value for the `type:` filter, such as html or pdf."""
        if self._segment.dates is None:  # format 1 has other type terms
            return get_type_name(self._metadata.content_type)
        return str(load_type_names(self._segment)[self._docnum])

    @property
    def size(self) -> int:
        return self._metadata.size

    @cached_property
    def keywords(self) -> list[tuple[str, int]]:
        """The five most frequent stems, with their counts."""
        words = self._execution.reader.get_top_words(self._segment, self._docnum)
        return [(self._segment.analyzer.get_term(form).decode(), count) for form, count in words]

    @cached_property
    def parents(self) -> list[str]:
        return [url for _, url in self._member.catalog.get_inlinks(self._get_member_id(self.id))]

    @cached_property
    def children(self) -> list[str]:
        return [url for _, url in self._member.catalog.get_outlinks(self._get_member_id(self.id))]

    @cached_property
    def link_summary(self) -> LinkSummary:
        return self._member.summarize_links(self._get_member_id(self.id))

    def explain(self) -> list[Contribution]:
        return [
            Contribution(*line) for line in self._execution.explain(self._segment_ord, self._docnum)
        ]

    def to_dict(self, *, full: bool = False, explain: bool = False) -> dict[str, Any]:
        result = {name: getattr(self, name) for name in (_FULL_HIT_KEYS if full else _HIT_KEYS)}
        result["score"] = round(self.score, 6)
        result["section"] = result["section"] and result["section"]._asdict()
        if explain:
            result["explain"] = [part._asdict() for part in self.explain()]
        return result


def make_hits(execution: QueryExecution, top_docs: list[RankedDoc]) -> list[Hit]:
    hits = []
    for docs in batched(top_docs, HIT_BATCH_SIZE, strict=False):
        batch = HitBatch(execution, [doc[2:] for doc in docs])
        hits += [Hit(batch, segment_ord, docnum, -score) for _, score, segment_ord, docnum in docs]
    return hits


class Results(Sequence[Hit]):
    """One page of hits. `total` counts all the hits, and a group of versions once."""

    def __init__(
        self,
        query: str,
        total: int,
        corrected: str | None,
        took_ms: float,
        hits: list[Hit],
        suggestion: str | None = None,
    ) -> None:
        self.query = query
        self.total = total
        self.corrected = corrected
        """The respelled query that was searched in place of `query`."""
        self.suggestion = suggestion
        """A respelled query that was not searched, as `query` may be right."""
        self.similar_page: PageSummary | None = None
        """For `Index.similar`, the page that the hits are like."""
        self.took_ms = took_ms
        self.hits = hits

    def __repr__(self) -> str:
        return f"Results(query={self.query!r}, total={self.total}, hits={self.hits})"

    def __len__(self) -> int:
        return len(self.hits)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> list[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | list[Hit]:
        return self.hits[index]

    def to_dict(self, *, full: bool = False, explain: bool = False) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ResultsJson.__struct_fields__} | {
            "took_ms": round(self.took_ms, 3),
            "hits": [hit.to_dict(full=full, explain=explain) for hit in self.hits],
        }
