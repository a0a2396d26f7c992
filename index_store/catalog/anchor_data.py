"""A page's anchors and its links to fragments, as the catalog stores them."""

import msgspec
import zstandard

_compress = zstandard.ZstdCompressor(level=1).compress


class AnchorData(msgspec.Struct, array_like=True, gc=False):
    """The references are stored as written, because resolving them would slow down the crawl."""

    anchors: list[str] | None
    """Element ids and the names of <a> elements. None if the page may have others."""
    base: str
    references: list[str]
    """Those with a fragment, relative to `base`."""

    def pack(self) -> bytes:
        return _compress(msgspec.msgpack.encode(self))
