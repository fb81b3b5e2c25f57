"""Record names as a template and columns of numbers, which a general compressor shrinks far better."""

import numpy as np

from cdnazip.archive.container import Cursor, damaged, number_bytes
from cdnazip.archive.streams.layout import read_decimal, write_decimal
from cdnazip.archive.streams.lines import LF, NINE, ZERO
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import SLACK, blank_tape

_COLUMNS = 32  # a line's numbers past the last column go into that one too
_NUMBER = ord("1")  # stands for a number in the template, whose only other digits are leading zeros
_PLANES = 4  # bytes in a number


def largest_form(size: int) -> int:
    """The most bytes that `to_columns` makes of `size` bytes."""
    return 3 * size + 256


def to_columns(text: Array) -> bytes:
    padded, template = blank_tape(len(text)), blank_tape(len(text))
    padded[: len(text)], padded[len(text)] = text, LF
    values, counts = np.empty(len(text) // 2 + 1, np.uint32), np.zeros(_COLUMNS, np.int64)
    _take_numbers(padded, len(text), template, values, counts)  # a rehearsal, to count each column
    ends = np.cumsum(counts)
    template_size = _take_numbers(padded, len(text), template, values, ends - counts)

    numbers, planes = [template_size, int(np.count_nonzero(counts))], []
    for column in np.split(values[: ends[-1]], ends)[: numbers[1]]:
        steps: Array = np.diff(column.view(np.int32), prepend=np.int32(0))
        steps = (steps << 1 ^ steps >> 31).view(np.uint32)
        stepwise = len(np.unique(steps[:4096])) < len(np.unique(column[:4096]))
        numbers.append(len(column) * 2 + stepwise)
        planes.append((steps if stepwise else column).astype("<u4").view(np.uint8).reshape(-1, _PLANES).T)
    table = b"".join(map(number_bytes, numbers))
    return b"".join([table, template[:template_size].tobytes(), *(each.tobytes() for each in planes)])


def from_columns(form: bytes, size: int) -> Array:
    cursor = Cursor(form)
    template_size = cursor.number(size)
    entries = [divmod(cursor.number(2 * size + 1), 2) for _ in range(cursor.number(_COLUMNS))]
    template = np.frombuffer(cursor.take(template_size), np.uint8)
    columns, counts = [np.empty(0, np.uint32)], np.zeros(_COLUMNS, np.int64)
    for index, (count, stepwise) in enumerate(entries):
        planes = np.frombuffer(cursor.take(count * _PLANES), np.uint8).reshape(_PLANES, count)
        column = np.stack(list(planes), axis=1).view("<u4").ravel()
        columns.append(np.cumsum(column >> 1 ^ -(column & 1), dtype=np.uint32) if stepwise else column)
        counts[index] = count
    text, ends = blank_tape(size), np.cumsum(counts)
    if _put_numbers(template, np.concatenate(columns), ends - counts, ends, text) != size:
        raise damaged("its names do not add up")
    return text[:size]


@kernel
def _take_numbers(text: Array, size: int, template: Array, values: Array, cursors: Array) -> int:
    """Put each line's nth number at `values[cursors[n]]`, and return the template's size."""
    at = written = column = i64(0)
    while at < size:
        byte, length = i64(element(text, at)), 1
        if ZERO <= byte <= NINE and (byte != ZERO or not ZERO <= element(text, at + 1) <= NINE):
            value, length = read_decimal(text, at)
            values[u64(element(cursors, column))] = value
            cursors[u64(column)] += 1
            byte, column = _NUMBER, min(column + 1, _COLUMNS - 1)
        elif byte == LF:
            column = 0
        template[u64(written)] = byte
        at, written = at + length, written + 1
    return written


@kernel
def _put_numbers(template: Array, values: Array, cursors: Array, ends: Array, text: Array) -> int:
    """Returns the size of the text, or -1 if it does not fit or a column runs out."""
    written = column = i64(0)
    for byte in template:
        if written >= len(text) - SLACK:
            return -1
        if byte == _NUMBER:
            at = element(cursors, column)
            if at == element(ends, column):
                return -1
            written = write_decimal(text, written, i64(element(values, at)))
            cursors[u64(column)], column = at + 1, min(column + 1, _COLUMNS - 1)
        else:
            text[u64(written)], written, column = byte, written + 1, 0 if byte == LF else column
    return written
