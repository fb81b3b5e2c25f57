"""Writes gzip as BGZF, in blocks that samtools can index. The layout is in the SAM specification."""

import contextlib
import struct
from collections.abc import Callable, Iterator
from typing import Any

from cdnazip.errors import InputError
from cdnazip.executors import LocalExecutor
from cdnazip.opening import COMPRESSED_SUFFIXES, GZIP_SUFFIXES, is_in_format_of

_BLOCK_BYTES = 0xFF00  # of content, which leaves room within 64 KiB for a block that does not shrink
_TASK_BYTES = 8 * _BLOCK_BYTES
_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")  # then the block's size less one
_FRAME_BYTES = len(_HEADER) + 2 + 8
_END_MARKER = _HEADER + bytes.fromhex("1b0003000000000000000000")
_LEVEL, _RAW_DEFLATE = 2, -15


class BgzfWriter:
    """Call `write` any number of times, then `finish`. The bytes depend on the content alone."""

    def __init__(self, sink: Any, threads: int) -> None:
        self._write: Callable[[bytes], object] = sink.write
        self._threads, self._pending = threads, bytearray()

    def write(self, content: bytes | memoryview) -> None:
        content = memoryview(content)
        lacking = -len(self._pending) % _BLOCK_BYTES
        self._pending += content[:lacking]
        if len(self._pending) % _BLOCK_BYTES:
            return
        if self._pending:
            self._write(_blocks(memoryview(self._pending)))
        stop = len(content) - (len(content) - lacking) % _BLOCK_BYTES
        self._pending = bytearray(content[stop:])
        tasks = [content[at : min(at + _TASK_BYTES, stop)] for at in range(lacking, stop, _TASK_BYTES)]
        if self._threads > 1 and len(tasks) > 1:
            with LocalExecutor(self._threads) as executor:
                for blocks in executor.map(_blocks, tasks):
                    self._write(blocks)
        else:
            for task in tasks:
                self._write(_blocks(task))

    def finish(self, *, is_whole: bool = True) -> None:
        """Without its end marker, readers know that a file is incomplete."""
        self._write(_blocks(memoryview(self._pending)) + _END_MARKER * is_whole)


@contextlib.contextmanager
def restoring_to(sink: Any, suffix: str, threads: int) -> Iterator[Any]:
    """A sink for content whose file has this suffix, so that a file named .gz is gzip.

    Content that is in that format already is left as it is.
    """
    if suffix not in COMPRESSED_SUFFIXES:
        yield sink
        return
    yield (named := _NamedSink(sink, suffix, threads))
    named.finish()


class _NamedSink:
    def __init__(self, sink: Any, suffix: str, threads: int) -> None:
        self._sink, self._suffix, self._threads = sink, suffix, threads
        self._chosen: Any = None

    def write(self, content: bytes | memoryview) -> None:
        self._chosen = self._chosen or self._choose(bytes(content[:16]))
        self._chosen.write(content)

    def finish(self) -> None:
        self.write(b"")
        if self._chosen is not self._sink:
            self._chosen.finish()

    def _choose(self, head: bytes) -> Any:
        if is_in_format_of(self._suffix, head):
            return self._sink
        if self._suffix not in GZIP_SUFFIXES:
            raise InputError(
                f"the output is named {self._suffix}, but only .gz can be written; use -c and a pipe"
            )
        return BgzfWriter(self._sink, self._threads)


def _blocks(content: memoryview) -> bytes:
    from isal import isal_zlib

    parts: list[bytes] = []
    for start in range(0, len(content), _BLOCK_BYTES):
        block = content[start : start + _BLOCK_BYTES]
        deflated = isal_zlib.compress(block, _LEVEL, _RAW_DEFLATE)
        if len(deflated) > len(block):
            deflated = struct.pack("<BHH", 1, len(block), len(block) ^ 0xFFFF) + block  # a stored block
        size = struct.pack("<H", _FRAME_BYTES + len(deflated) - 1)
        parts += _HEADER, size, deflated, struct.pack("<II", isal_zlib.crc32(block), len(block))
    return b"".join(parts)
