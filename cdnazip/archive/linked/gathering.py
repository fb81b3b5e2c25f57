"""Gathers the bytes of consecutive members into blocks, which end with a member where they can."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cdnazip.archive.linked.members import MEMBERS_PER_FRAME, Extents
from cdnazip.archive.streams.lines import LF
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape

_READ_BYTES = 1 << 24
_RECORD_REACH, _LINE_REACH = 1 << 20, 1 << 12


class Gatherer:
    """`store` gets each block's content, with slack, and must be done with it when it returns.

    A block has at most `most` bytes, and ends with the first member that takes it past `enough`. If that is
    `growing`, the first blocks are smaller, so that damage to a small collection costs only part of it.
    """

    def __init__(
        self,
        first: int,
        most: int,
        enough: int,
        store: Callable[[Array, Extents], None],
        *,
        growing: bool = False,
    ) -> None:
        self._most, self._enough, self._store, self._growing = most, enough, store, growing
        self._buffer, self._filled, self._total = blank_tape(most + 1), 0, 0
        self._first, self._offset = first, 0
        self._ends: list[int] = []  # of the whole members in the buffer

    def add(self, stream: Any) -> None:
        """Take all of a blocking file, as more of the present member."""
        room = self._buffer.data[: self._most + 1]
        while count := stream.readinto(room[self._filled : self._filled + _READ_BYTES]):
            self._filled += count
            if self._filled > self._most:
                self._hand_over(self._cut(), goes_on=True)

    def end_member(self) -> None:
        self._ends.append(self._filled)
        enough = min(self._enough, max(self._total // 3, 1 << 18)) if self._growing else self._enough
        if self._filled >= enough or len(self._ends) == MEMBERS_PER_FRAME - 1:
            self.finish()

    def finish(self) -> None:
        if self._ends:
            self._hand_over(self._filled, goes_on=False)

    def _cut(self) -> int:
        """Before a header if one is near, else after a line."""
        floor = max(self._ends[-1] if self._ends else 0, self._most // 2)
        start = max(self._most - _RECORD_REACH, floor)
        tail = self._buffer[start : self._most].tobytes()
        found = tail.rfind(b"\n>")
        found = found if found >= 0 else tail.rfind(LF, -_LINE_REACH)
        return start + found + 1 if found >= 0 else self._most

    def _hand_over(self, size: int, goes_on: bool) -> None:
        sizes = np.diff(np.array([0, *self._ends, *[size] * goes_on], np.int64))
        carried = self._buffer[size : self._filled].copy()
        self._store(
            self._buffer[: size + SLACK], Extents(self._first, self._offset, sizes, goes_on, sizes * 1.0)
        )
        self._offset = (self._offset * (not self._ends) + int(sizes[-1])) * goes_on
        self._first, self._ends, self._total = self._first + len(self._ends), [], self._total + size
        self._buffer[: len(carried)], self._filled = carried, len(carried)
