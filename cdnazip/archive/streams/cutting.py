"""Gathers bytes into blocks, which end at a line's end if one is near."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape

_FIRST_BYTES = 1 << 16
_READ_BYTES = 1 << 24
_LINE_REACH = 1 << 12


class Cutter:
    """Blocks come with slack. The cutter keeps no hold on them, so that the caller can free them."""

    def __init__(self, block_size: int) -> None:
        self._block_size = block_size
        self._buffer, self._filled = blank_tape(0), 0
        self.taken = 0  # bytes, in all

    @property
    def gathered(self) -> Array:
        """The bytes that are not yet in a block."""
        return self._buffer[: self._filled]

    @property
    def is_full(self) -> bool:
        return self._filled > self._block_size

    def fill(self, stream: Any, size: int) -> None:
        """Read a blocking file until it ends, the cutter is full, or `size` bytes are gathered."""
        expected = _bytes_left(stream)
        while self._filled < size and not self.is_full:
            if self._filled == len(self._buffer) - SLACK:
                self._grow(max(self._filled + expected + 1, 4 * self._filled, _FIRST_BYTES))
            stop = min(len(self._buffer) - SLACK, self._filled + _READ_BYTES, size)
            count = stream.readinto(self._buffer[self._filled : stop].data)
            if count == 0:
                return
            self.taken += count
            self._filled, expected = self._filled + count, max(expected - count, 0)

    def read(self, stream: Any) -> Iterator[Array]:
        """Take all of a blocking file, and yield each block that more bytes are known to follow."""
        while True:
            self.fill(stream, self._block_size + 1)
            if not self.is_full:
                return
            yield self._take(self._cut())

    def rest(self) -> Array:
        return self._take(self._filled)

    def _grow(self, size: int) -> None:
        larger = blank_tape(min(size, self._block_size + 1))
        larger[: self._filled] = self._buffer[: self._filled]
        self._buffer = larger

    def _cut(self) -> int:
        start = max(self._block_size - _LINE_REACH, 0)
        ends = np.flatnonzero(self._buffer[start : self._block_size] == ord("\n"))
        return start + int(ends[-1]) + 1 if len(ends) else self._block_size

    def _take(self, size: int) -> Array:
        block, carried = self._buffer[: size + SLACK], self._buffer[size : self._filled]
        self._buffer = blank_tape(self._block_size + 1 if len(carried) else 0)
        self._buffer[: len(carried)], self._filled = carried, len(carried)
        return block


def _bytes_left(stream: Any) -> int:
    """A guess, which spares the buffer its growing."""
    if isinstance(stream, io.BytesIO):
        here = stream.tell()
        size = stream.seek(0, os.SEEK_END)
        return size - stream.seek(here)
    with contextlib.suppress(AttributeError, OSError):
        return os.fstat(stream.fileno()).st_size
    return 0
