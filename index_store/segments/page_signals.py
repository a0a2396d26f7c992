"""The ranking signals that depend on the whole catalog, and not on one page."""

from functools import cached_property

from index_store.segments.arrays import Array
from index_store.segments.link_graph import LinkGraph
from index_store.segments.page_groups import PageGrouper
from index_store.segments.segment_builder import SegmentBuilder


class PageSignals:
    """Computes each signal on first use. Use it within one catalog snapshot."""

    def __init__(self, builder: SegmentBuilder) -> None:
        self._builder = builder
        self._columns: dict[str, Array] = {}

    @cached_property
    def graph(self) -> LinkGraph:
        return LinkGraph(self._builder.catalog)

    def load_columns(self) -> dict[str, Array]:
        """Return the groups, static boosts and dates of the pages of `graph`, by stored name."""
        if not self._columns:
            builder, graph = self._builder, self.graph
            urls = (url for _, _, url in builder.catalog.iter_searchable_pages())
            grouper = PageGrouper(builder.catalog)
            self._columns = grouper.build_columns(urls, graph.page_ids, graph.document_ids) | {
                "priors": graph.compute_static_boosts(builder.settings.weights.pagerank),
                "dates": builder.load_dates(graph.document_ids),
            }
        return self._columns
