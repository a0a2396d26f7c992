"""Decoders for Content-Encoding that raise EOFError for a truncated stream.

Each returns at most about `max_bytes`, so a caller detects an oversized body by its length.
"""

import gzip
import zlib
from collections.abc import Callable
from compression import zstd
from io import BytesIO

import brotli

_CHUNK_BYTES = 2**16


def _decode_gzip(body: bytes, max_bytes: int) -> bytes:
    file, output = gzip.GzipFile(fileobj=BytesIO(body)), BytesIO()
    try:
        while output.tell() < max_bytes and (chunk := file.read1(_CHUNK_BYTES)):
            output.write(chunk)
    except gzip.BadGzipFile:
        if not output.tell():  # otherwise a wrong checksum or trailing bytes, which lose no text
            raise
    except EOFError:
        if not file._buffer.raw._decompressor.eof:  # type: ignore[attr-defined]
            raise  # more than the checksum is missing
    return output.getvalue()


def _decode_deflate(body: bytes, max_bytes: int) -> bytes:
    try:
        output = (decompressor := zlib.decompressobj()).decompress(body, max_bytes)
    except zlib.error:  # some servers omit the zlib header
        output = (decompressor := zlib.decompressobj(-zlib.MAX_WBITS)).decompress(body, max_bytes)
    if len(output) < max_bytes and not decompressor.eof:
        raise EOFError("the deflate stream is truncated")
    return output


def _decode_brotli(body: bytes, max_bytes: int) -> bytes:
    decompressor, output = brotli.Decompressor(), BytesIO()
    output.write(decompressor.process(body, output_buffer_limit=_CHUNK_BYTES))
    while output.tell() < max_bytes and not decompressor.is_finished():
        chunk = decompressor.process(b"", output_buffer_limit=_CHUNK_BYTES)
        if not output.write(chunk) and not decompressor.is_finished():
            raise EOFError("the brotli stream is truncated")
    return output.getvalue()


def _decode_zstd(body: bytes, max_bytes: int) -> bytes:
    file, output = zstd.ZstdFile(BytesIO(body)), BytesIO()
    while output.tell() < max_bytes and (chunk := file.read1(_CHUNK_BYTES)):
        output.write(chunk)
    return output.getvalue()


DECODERS: dict[bytes, Callable[[bytes, int], bytes]] = {
    b"gzip": _decode_gzip,
    b"x-gzip": _decode_gzip,
    b"deflate": _decode_deflate,
    b"br": _decode_brotli,
    b"zstd": _decode_zstd,
}
