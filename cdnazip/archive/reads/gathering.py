"""Gathers the records of files, and of pairs of files, into blocks of columns."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import xxhash

from cdnazip.archive.linked.members import MEMBERS_PER_FRAME, Extents
from cdnazip.archive.reads.columns import Columns, ColumnsBuilder
from cdnazip.archive.reads.scanning import (
    ABSENT,
    END,
    FORM,
    KEY,
    NO_ROW,
    START,
    Records,
    is_interleaved,
    pair_neighbours,
    pair_records,
    scan_records,
)
from cdnazip.kernels.simd import Array
from cdnazip.kernels.tapes import SLACK, blank_tape

_GULP_BYTES = 1 << 20  # of a file, scanned at once: so much stays in the processor's cache
_LONGEST_RECORD = 1 << 26  # bytes. A longer one is junk.


class Pairing(IntEnum):
    SINGLE = 0
    INTERLEAVED = 1
    TWO_FILES = 2

    @property
    def files(self) -> int:
        return 2 if self == Pairing.TWO_FILES else 1


class Gathered(NamedTuple):
    columns: Columns
    letters_tape: Array  # which holds the letters, as `split_letters` takes them
    pairing: Pairing
    counts: list[int]  # the reads of each file, or pair of files
    digest: bytes
    extents: Extents
    is_last: bool

    @property
    def size(self) -> int:
        return int(self.extents.sizes.sum())


def block_digest(stretch_digests: list[bytes]) -> bytes:
    return xxhash.xxh3_64_digest(b"".join(stretch_digests))


class _Side:
    """One file's bytes that are in no block yet."""

    def __init__(self, gulp: int) -> None:
        self._buffer, self._filled = blank_tape(gulp), 0
        self.has_ended = False
        self.offset = self.size = 0  # its bytes in earlier blocks, and in this one
        self.digest = xxhash.xxh3_64()  # of the latter

    @property
    def is_done(self) -> bool:
        return self.has_ended and not self._filled

    def scan(self, stream: Any) -> Records | None:
        """Some records, unless the file has no more for now. How its bytes come makes no difference."""
        while True:
            room = self._buffer.data[:-SLACK]
            while stream and self._filled < len(room) and (count := stream.readinto(room[self._filled :])):
                self._filled += count
            is_short = self._filled < len(room)
            if is_short and not self.has_ended:
                return None
            records = scan_records(self._buffer, self._filled, is_final=is_short)
            if len(records.table) or is_short:
                return records
            if self._filled >= _LONGEST_RECORD:
                table = np.zeros((1, KEY + 1), np.int32)
                table[0, [START, END, FORM]] = self._filled, self._filled, ABSENT
                return Records(self._buffer, table)
            self._move(0, min(4 * self._filled, _LONGEST_RECORD))

    def take(self, records: Records, rows: Array) -> int:
        """Drop these first rows, and return their bytes."""
        last = rows.max(initial=NO_ROW)
        size = 0 if last == NO_ROW else int(records.table[last, END])
        self.digest.update(self._buffer[:size].data)
        self._move(size, len(self._buffer) - SLACK)
        self.size += size
        return size

    def _move(self, start: int, room: int) -> None:
        rest = self._buffer[start : self._filled]
        if room + SLACK != len(self._buffer):
            self._buffer = blank_tape(room)
        self._buffer[: len(rest)], self._filled = rest, len(rest)


class ReadGatherer:
    """A member is `add` any number of times and then `end_member`; two mates are one `add_mates`.

    `store` gets a block once it has `enough` bytes and more follow.
    """

    def __init__(self, first: int, enough: int, store: Callable[[Gathered], None]) -> None:
        self._first, self._enough, self._store = first, enough, store
        self._gulp = min(_GULP_BYTES, enough // 4 + 1)
        self._sides: list[_Side] = []
        self._builder: ColumnsBuilder | None = None
        self._pairing, self._size, self._reads = Pairing.SINGLE, 0, 0
        self._counts: list[int] = []
        self._stretches: list[tuple[int, int, bytes]] = []  # offset, size and digest

    def add(self, stream: Any) -> None:
        """Take all of a blocking file, as more of the present member."""
        (side,) = self._sides = self._sides or [_Side(self._gulp)]
        while not side.is_done and (records := side.scan(stream)):
            if not (side.size and self._size < self._enough):
                self._make_room(Pairing.INTERLEAVED if is_interleaved(records.table) else Pairing.SINGLE)
            if self._pairing == Pairing.SINGLE:
                order = np.arange(len(records.table), dtype=np.int32)
            else:
                order = pair_neighbours(records.table)
                if len(order) > 2 and order[-1] == NO_ROW:  # its mate may be yet to come
                    order = order[:-2]
            self._add_reads([records], order)

    def end_member(self) -> None:
        (side,) = self._sides = self._sides or [_Side(self._gulp)]
        side.has_ended = True
        self.add(None)
        if not side.size:
            self._make_room(Pairing.SINGLE)
        self._end_stretches()
        self._sides = []

    def add_mates(self, first: Any, second: Any) -> None:
        """Take all of two blocking files, as two whole members."""
        sides = self._sides = [_Side(self._gulp), _Side(self._gulp)]
        self._make_room(Pairing.TWO_FILES)
        while not all(side.is_done for side in sides):
            left, right = (self._scan_on(*each) for each in zip(sides, (first, second), strict=True))
            if len(left.table) or len(right.table):
                self._make_room(Pairing.TWO_FILES)
                ended = not len(left.table), not len(right.table)
                self._add_reads([left, right], pair_records(left.table, right.table, ended=ended))
        self._end_stretches()
        self._sides = []

    def finish(self) -> None:
        self._hand_over(is_last=True)

    @staticmethod
    def _scan_on(side: _Side, stream: Any) -> Records:
        while not (records := side.scan(None if side.has_ended else stream)):
            side.has_ended = True
        return records

    def _make_room(self, pairing: Pairing) -> None:
        is_full = self._size >= self._enough or len(self._stretches) >= MEMBERS_PER_FRAME - 4
        if is_full or pairing != self._pairing:
            self._hand_over(is_last=False)
        self._pairing = pairing

    def _add_reads(self, records: list[Records], order: Array) -> None:
        self._builder = self._builder or ColumnsBuilder(self._enough)
        self._builder.add(records, order)
        for number, (side, each) in enumerate(zip(self._sides, records, strict=True)):
            self._size += side.take(each, order[number :: len(records)])
        self._reads += len(order)

    def _end_stretches(self) -> None:
        self._counts.append(self._reads)
        self._reads = 0
        for side in self._sides:
            self._stretches.append((side.offset, side.size, side.digest.digest()))
            side.offset, side.size, side.digest = side.offset + side.size, 0, xxhash.xxh3_64()

    def _hand_over(self, *, is_last: bool) -> None:
        goes_on = any(side.size for side in self._sides)
        if goes_on:
            self._end_stretches()
        if not self._stretches:
            return
        builder, files = self._builder or ColumnsBuilder(0), self._pairing.files
        offsets, sizes, digests = map(list, zip(*self._stretches, strict=True))
        costs, mate_offset = np.array(sizes, np.float64), offsets[1] if files == 2 else None
        extents = Extents(self._first, offsets[0], np.array(sizes, np.int64), goes_on, costs, mate_offset)
        counts, self._first = self._counts, self._first + len(sizes) - files * goes_on
        self._builder, self._size, self._counts, self._stretches = None, 0, [], []
        columns, digest = builder.finish(), block_digest(digests)
        self._store(Gathered(columns, builder.letters_tape, self._pairing, counts, digest, extents, is_last))
