"""The one opener of input that may be compressed by gzip, bgzip, bzip2, xz or zstd.

    with open_chunks(file) as (name, chunks):  # a path, "-" for standard input, or an open file
        for chunk in chunks: ...               # bytes, decompressed

The first bytes tell the format, so pipes and any name will do. Every stream of the file is read, and
damage raises an `InputError` that names the file. The first chunk is long enough to tell a format by.
`archive.decoding.open_decoded` is the same, and decodes a .cdz too.
"""

import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from cdnazip.errors import CdnazipError, InputError
from cdnazip.outputs import StrPath
from cdnazip.transfer import read_some

CHUNK_BYTES = 1 << 18
GZIP_SUFFIXES = (".gz", ".bgz", ".bgzf")
COMPRESSED_SUFFIXES = (*GZIP_SUFFIXES, ".bz2", ".xz", ".zst")

_FEED_BYTES = 1 << 17  # a decompressor copies what follows its stream, and BGZF has one every 64 kB
_HEAD_BYTES = 4096  # holds a stream's header
_BGZF_BLOCK = re.compile(rb"\x1f\x8b\x08\x04.{8}BC\x02\x00", re.DOTALL)


def is_compressed(path: StrPath) -> bool:
    """Whether the name promises compressed content."""
    return os.fspath(path).endswith(COMPRESSED_SUFFIXES) and PurePath(path).suffix in COMPRESSED_SUFFIXES


def is_in_format_of(suffix: str, head: bytes) -> bool:
    return any(suffix in each.suffixes and re.match(each.magic, head) for each in _FORMATS)


@contextlib.contextmanager
def open_chunks(file: StrPath | IO[Any], unnamed: str = "input") -> Iterator[tuple[str, Iterator[bytes]]]:
    """The file's name and its content. An open file, binary or text, stays open."""
    if not isinstance(file, str | os.PathLike):
        name = str(getattr(file, "name", "") or unnamed)
        yield name, _decompressed(file, name, promised=False)
    elif (name := os.fspath(file)) == "-":
        yield "stdin", _decompressed(sys.stdin.buffer, "stdin", promised=False)
    else:
        with Path(name).open("rb") as stream:
            yield name, _decompressed(stream, name, promised=is_compressed(name))


def decompressed_head(path: str, size: int) -> bytes:
    """The first `size` bytes of a compressed file's content, for little more than the work of those."""
    with io.FileIO(path) as file:
        return stream_of(_decompressed(file, path, promised=True, chunk_bytes=size)).read(size)


def stream_of(chunks: Iterable[bytes | memoryview], name: str = "") -> IO[bytes]:
    return io.BufferedReader(_ChunkStream(filter(None, chunks), name))


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes | memoryview], name: str) -> None:
        self._chunks, self._rest, self.name = chunks, memoryview(b""), name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def readall(self) -> bytes:
        rest, self._rest = self._rest, memoryview(b"")
        return b"".join([rest, *self._chunks])


def _gzip() -> Any:
    from isal import igzip_lib

    return igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)


def _bzip2() -> Any:
    import bz2

    return bz2.BZ2Decompressor()


def _xz() -> Any:
    import lzma

    return lzma.LZMADecompressor(lzma.FORMAT_XZ)


def _zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})  # for `zstd --long`


class _Format(NamedTuple):
    suffixes: tuple[str, ...]
    magic: bytes  # a pattern
    decompressor: Callable[[], Any]  # of one stream
    padding: int  # zero bytes may follow a stream, in multiples of this; 0 if none may


_FORMATS = (
    _Format(GZIP_SUFFIXES, rb"\x1f\x8b", _gzip, 1),
    _Format((".bz2",), rb"BZh[1-9]", _bzip2, 0),
    _Format((".xz",), rb"\xfd7zXZ\x00", _xz, 4),
    # A frame, or a skippable one.
    _Format((".zst",), rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _zstd, 0),
)


def _decompressed(
    file: IO[Any], name: str, promised: bool, chunk_bytes: int = CHUNK_BYTES
) -> Iterator[bytes]:
    try:
        chunks = _read(file, chunk_bytes)
        head = _topped_up(b"", chunks)
        if format := next((each for each in _FORMATS if re.match(each.magic, head)), None):
            chunks = _each_stream(format, stream_of(chain([head], chunks)), chunk_bytes)
            head = _topped_up(b"", chunks)
        elif promised:
            raise ValueError("it is not gzip, bzip2, xz or zstd data" if head else "it is empty")
        if head:
            yield head
        yield from chunks
    except Exception as error:
        # Each decompressor has an error class of its own, and they share no base but this.
        if isinstance(error, CdnazipError | MemoryError | ImportError | TypeError) or getattr(
            error, "errno", None
        ):
            raise
        raise InputError(f"{name}: cannot be decompressed, being damaged or cut short: {error}") from error


def _read(file: IO[Any], chunk_bytes: int) -> Iterator[bytes]:
    while chunk := read_some(file, chunk_bytes):
        yield chunk.encode(errors="backslashreplace") if isinstance(chunk, str) else chunk


def _topped_up(data: bytes, chunks: Iterator[bytes]) -> bytes:
    while len(data) < _HEAD_BYTES and (chunk := next(chunks, b"")):
        data += chunk
    return data


def _each_stream(format: _Format, stored: IO[bytes], chunk_bytes: int) -> Iterator[bytes]:
    """The libraries' own files take a damaged later stream, or padding, for the end."""
    feed = iter(lambda: stored.read(min(_FEED_BYTES, chunk_bytes)), b"")
    data, gathered, awaits_marker = b"", bytearray(), False
    while data := _topped_up(data, feed):
        decompressor, is_bgzf, size = format.decompressor(), bool(_BGZF_BLOCK.match(data)), 0
        while not decompressor.eof:
            if decompressor.needs_input and not (data := data or next(feed, b"")):
                raise EOFError("it ends in the middle of a stream")
            piece, data = decompressor.decompress(data, chunk_bytes), b""
            gathered += piece
            size += len(piece)
            if len(gathered) >= chunk_bytes // 2:
                yield bytes(gathered)
                gathered.clear()
        awaits_marker = is_bgzf and size > 0  # BGZF ends with an empty block
        data = _past_padding(decompressor.unused_data, feed, format.padding)
    if awaits_marker:
        raise EOFError("its BGZF end-of-file marker is missing")
    if gathered:
        yield bytes(gathered)


def _past_padding(data: bytes, feed: Iterator[bytes], multiple: int) -> bytes:
    zeros = 0
    for chunk in chain([data], feed):
        data = chunk.lstrip(b"\0")
        zeros += len(chunk) - len(data)
        if data:
            break
    if zeros and (not multiple or zeros % multiple):
        raise ValueError("stray zero bytes follow a stream")
    return data
