"""Records to columns of names, letters and qualities, and back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import damaged
from cdnazip.archive.reads import scanning
from cdnazip.archive.reads.scanning import (
    ABSENT,
    AT,
    CRLF,
    FLAT_QUALITIES,
    LENGTH_TAG,
    NO_ROW,
    PLUS,
    PLUS_DIFFERS,
    PLUS_REPEATS,
    TELLS_LENGTH,
    UNENDED,
    WIDTH,
    Records,
)
from cdnazip.archive.streams.lines import CR, LF
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import SLACK, STRIDE, blank_tape, copy_bytes

_LONGEST_FRAME = 32  # bytes of a record besides its texts and the ends of wrapped lines


class Columns(NamedTuple):
    """Each read's share, end to end. The arrays of bytes lie in larger ones, which give them slack."""

    names: Array  # each with a line feed
    letters: Array
    qualities: Array
    junk: Array
    lengths: Array  # int32 [read], as are the next two
    forms: Array
    junk_sizes: Array  # of the junk before the read


class ColumnsBuilder:
    def __init__(self, room: int) -> None:
        """Each column has `room` for so many bytes at first."""
        # A column starts at STRIDE in its tape, which is how `split_letters` takes the letters.
        self._room, self._tapes = room, [blank_tape(STRIDE + room) for _ in range(4)]
        self._used = np.zeros(len(self._tapes), np.int64)
        self._numbers = [np.empty((3, 0), np.int32)]

    @property
    def letters_tape(self) -> Array:
        return self._tapes[1]

    def add(self, sides: Sequence[Records], order: Array) -> None:
        """`order` is rows of one table, or of two in turn. Each table's rise by one, from 0."""
        needed = int(self._used.max()) + sum(len(side.content) for side in sides) + len(order)
        if needed > self._room:
            self._room, old = 2 * needed, self._tapes
            self._tapes = [blank_tape(STRIDE + self._room) for _ in old]
            for tape, before, count in zip(self._tapes, old, self._used + STRIDE, strict=True):
                tape[:count] = before[:count]
        self._numbers.append(np.empty((3, len(order)), np.int32))
        columns = Columns._make([*(tape[STRIDE:] for tape in self._tapes), *self._numbers[-1]])
        _gather((sides[0], sides[-1]), order, columns, self._used)

    def finish(self) -> Columns:
        texts = (tape[STRIDE:count] for tape, count in zip(self._tapes, self._used + STRIDE, strict=True))
        return Columns(*texts, *np.concatenate(self._numbers, axis=1))


def _with_slack(data: Array) -> Array:
    """The same bytes and SLACK arbitrary ones, without a copy if they lie in a larger array."""
    whole = data.base
    if isinstance(whole, np.ndarray) and whole.dtype == np.uint8 and whole.ndim == 1:
        start = data.ctypes.data - whole.ctypes.data
        if len(whole) >= start + len(data) + SLACK:
            return whole[start : start + len(data) + SLACK]
    return np.concatenate([data, np.zeros(SLACK, np.uint8)])


def join_columns(columns: Columns, counts: Sequence[int], files: int, size: int) -> tuple[Array, list[int]]:
    """The content, with slack, and the size of each stretch of it.

    Each of `counts` is a number of reads that belong in turn to so many `files`.
    """
    name_ends = np.flatnonzero(columns.names == LF) + 1
    if not len(name_ends) == len(columns.lengths) == sum(counts):
        raise damaged("its names do not fit its reads")
    starts = np.zeros((3, len(name_ends) + 1), np.int64)
    starts[0, 1:] = name_ends
    np.cumsum(columns.lengths, out=starts[1, 1:])
    np.cumsum(columns.junk_sizes, out=starts[2, 1:])
    if starts[:, -1].tolist() != [len(columns.names), len(columns.letters), len(columns.junk)]:
        raise damaged("its streams do not fit together")
    padded = Columns._make([*map(_with_slack, columns[:4]), *columns[4:]])
    content, at, first, sizes = np.empty(size + _LONGEST_FRAME + SLACK, np.uint8), 0, 0, []
    for count in counts:
        for side in range(files):
            before, at = at, _join(padded, starts, first + side, first + count, files, content, at, size)
            if at < 0:
                raise damaged("its reads do not fit their block")
            sizes.append(at - before)
        first += count
    if at != size:
        raise damaged("its reads do not fill their block")
    return content[: size + SLACK], sizes


@kernel
def _gather(sides: tuple[Records, Records], order: Array, columns: Columns, used: Array) -> None:
    names, letters, junk = used[0], used[1], used[3]
    for read in range(len(order)):
        length, form, junk_size = i64(0), i64(ABSENT), i64(0)
        if order[read] != NO_ROW:
            content, table = sides[read & 1]
            row, before = table[order[read]], table[order[read] - 1, scanning.END] if order[read] else 0
            length, form, junk_size = row[scanning.LENGTH], row[scanning.FORM], row[scanning.START] - before
            junk = _put(content, i64(before), junk_size, columns.junk, junk)
            if form != ABSENT:
                name = row[scanning.START] + 1
                names = _put(content, name, row[scanning.NAME_END] - name, columns.names, names)
                if form & PLUS_DIFFERS:
                    plus, columns.names[u64(names)] = i64(row[scanning.PLUS_TEXT]), 0
                    names = _put(content, plus, row[scanning.PLUS_END] - plus, columns.names, names + 1)
                _unwrap(content, row[scanning.LETTERS], length, form, columns.letters, letters)
                flat = form % WIDTH if form & FLAT_QUALITIES else form
                _unwrap(content, row[scanning.QUALITIES], length, flat, columns.qualities, letters)
        columns.names[u64(names)] = LF
        columns.lengths[read], columns.forms[read], columns.junk_sizes[read] = length, form, junk_size
        names, letters = names + 1, letters + length
    used[0], used[1], used[2], used[3] = names, letters, letters, junk


@kernel
def _put(source: Array, start: int, count: int, target: Array, at: int) -> int:
    copy_bytes(source, start, target, at, count)
    return at + count


@kernel
def _unwrap(content: Array, first: int, length: int, form: int, target: Array, at: int) -> None:
    width, start, stop = form // WIDTH if form >= WIDTH else length, i64(first), at + length
    while at < stop:
        at = _put(content, start, min(width, stop - at), target, at)
        start += width + 1 + (form & CRLF)


@kernel
def _join(
    columns: Columns, starts: Array, first: int, stop: int, step: int, content: Array, at: int, size: int
) -> int:
    """Returns where the reads end, or -1 if they would pass `size`."""
    for read in range(first, stop, step):
        form, length = i64(columns.forms[read]), i64(columns.lengths[read])
        if at + columns.junk_sizes[read] > size:
            return -1
        at = _put(columns.junk, starts[2, read], i64(columns.junk_sizes[read]), content, at)
        if form & ABSENT:
            continue
        name, plus_end = starts[0, read], starts[0, read + 1] - 1
        name_end = plus = plus_end
        if form & PLUS_DIFFERS:
            while plus > name + 1 and element(columns.names, plus - 1):
                plus -= 1
            name_end = max(plus - 1, name)
        for is_second in range(2):  # a title and the letters, then a title and the qualities
            is_named = not is_second or form & PLUS_REPEATS != 0
            start, count = (name, name_end - name) if is_named else (plus, plus_end - plus)
            if at + count > size:
                return -1
            content[u64(at)] = PLUS if is_second else AT
            at = _put(columns.names, start, count, content, at + 1)
            if is_named and form & TELLS_LENGTH:
                at = _tell_length(length, content, at)
            at = _end_line(form, content, at)
            source, left = columns.qualities if is_second else columns.letters, length
            width = length if form < WIDTH or (is_second and form & FLAT_QUALITIES) else form // WIDTH
            while True:
                count = min(left, width)
                if at + count > size:
                    return -1
                at, left = _put(source, starts[1, read + 1] - left, count, content, at), left - count
                if left or not (is_second and form & UNENDED):
                    at = _end_line(form, content, at)
                if not left:
                    break
    return at


@kernel
def _end_line(form: int, content: Array, at: int) -> int:
    content[u64(at)] = CR
    content[u64(at + (form & CRLF))] = LF
    return at + (form & CRLF) + 1


@kernel
def _tell_length(length: int, content: Array, at: int) -> int:
    for offset in range(len(LENGTH_TAG)):
        content[u64(at + offset)] = LENGTH_TAG[offset]
    at, rest = at + len(LENGTH_TAG), length // 10
    while rest:
        at, rest = at + 1, rest // 10
    place = at
    while place == at or length:
        content[u64(place)] = 48 + length % 10
        place, length = place - 1, length // 10
    return at + 1
