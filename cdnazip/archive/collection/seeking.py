"""Members as files that may be opened and read in any order."""

import io
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from cdnazip.archive.collection.index import Entry, archive_changed
from cdnazip.archive.pieces import Piece
from cdnazip.errors import ArchiveError
from cdnazip.kernels.tapes import SLACK
from cdnazip.progress import ignore


class PieceFinder:
    """Decodes pieces by their numbers. `pieces` starts a pass through the archive.

    A piece may depend on all before it, so going back takes a new pass. If it `may_remember`, the second
    pass keeps the blocks of walks ready for decoding, and those need no third.
    """

    def __init__(self, pieces: Callable[[], Iterator[Piece]], threads: int, *, may_remember: bool) -> None:
        self._pieces, self._threads, self._may_remember = pieces, threads, may_remember
        self._lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        self._onward: Iterator[Piece] | None = None
        self._passed = 0  # how many it has given
        self._remembered: dict[int, Piece] | None = None
        self._last: tuple[int, memoryview] | None = None

    def content(self, number: int) -> memoryview:
        with self._lock:
            if not (self._last and self._last[0] == number):
                self._last = None  # the next block needs its memory
                self._last = number, self._piece(number).decode(self._threads, ignore)[:-SLACK].data
            return self._last[1]

    def _piece(self, number: int) -> Piece:
        if self._remembered and number in self._remembered:
            return self._remembered[number]
        if self._onward is None or number < self._passed:
            self._remembered = {} if self._onward and self._may_remember else None
            self._onward, self._passed = self._pieces(), 0
        for piece in self._onward:
            if self._remembered is not None and piece.is_walked:
                piece.is_wanted, self._remembered[self._passed] = True, piece
            self._passed += 1
            if self._passed > number:
                return piece
        raise archive_changed()


class MemberFile(io.RawIOBase):
    def __init__(self, entry: Entry, finder: PieceFinder) -> None:
        self.name, self._entry, self._finder = entry.name, entry, finder
        self._offsets = [0, *accumulate(place.size for place in entry.places)]
        self._position, self._rest = 0, memoryview(b"")  # of the place at that position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._rest = memoryview(b"")
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = max(0, offset + (0, self._position, self._entry.size)[whence])
        if position != self._position:
            self._position, self._rest = position, memoryview(b"")
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(self._entry.size), b""))

    def _take(self, most: int) -> memoryview:
        if not self._rest and self._position < self._entry.size:
            at = bisect_right(self._offsets, self._position) - 1
            number, start, size = self._entry.places[at]
            self._rest = memoryview(b"")  # even an empty view holds its block's memory
            try:
                content = self._finder.content(number)
            except ArchiveError as error:
                raise self._entry.loss(error) from error
            self._rest = content[start + self._position - self._offsets[at] : start + size]
        data, self._rest = self._rest[:most], self._rest[most:]
        self._position += len(data)
        return data
