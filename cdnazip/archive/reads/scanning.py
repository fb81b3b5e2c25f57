"""Finds the FASTQ records in a buffer, and which of them are mates. All else in it is *junk*."""

from typing import NamedTuple

import numpy as np

from cdnazip.archive.streams.lines import CR, LF, find_line_end
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import SLACK, blank_tape

# A record's *form* is a sum of these, plus its width of line, if it is wrapped, times WIDTH.
CRLF = 1
PLUS_REPEATS = 2  # the + line has the name again
PLUS_DIFFERS = 4  # it has other text, which is kept after the name and a NUL
TELLS_LENGTH = 8  # the name ends in LENGTH_TAG and the read's length, which are not kept
FLAT_QUALITIES = 16  # only the letters are wrapped
UNENDED = 32  # the last line has no end
ABSENT = 64  # there is no record: it stands in for a mate, or carries junk
WIDTH = 128

LENGTH_TAG = np.frombuffer(b" length=", np.uint8)
AT, PLUS = b"@+"
NO_ROW = -1

# The columns of a table of records. Each row starts with the junk that follows the row before.
START, NAME_END, LETTERS, LENGTH, PLUS_TEXT, PLUS_END, QUALITIES, END, FORM, KEY = range(10)

_SHORTEST_RECORD, _WIDEST = 5, 1 << 20
_IRREGULAR, _INCOMPLETE = -1, -2
_BYTE_ORDER_MARK = (0xEF, 0xBB, 0xBF)
_RESYNC_REACH = 64  # records that one mate's file may lack in a row
_ENDS_KEY, _BEFORE_MATE_MARK, _MATE_MARKS = 1, 2, 4
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[list(b" \t\r\n")], _CLASSES[list(b"/._-:")] = _ENDS_KEY, _BEFORE_MATE_MARK
_CLASSES[list(b"1234FRfr")] = _MATE_MARKS


class Records(NamedTuple):
    content: Array  # with slack
    table: Array  # int32 [record, column]


def scan_records(content: Array, size: int, *, is_final: bool) -> Records:
    """The whole records of `content[:size]`, whose slack is overwritten.

    Junk after the last gets a row only if the file ends there, or if there is no record at all.
    """
    content[size : size + SLACK] = LF
    table = np.empty((size // _SHORTEST_RECORD + 2, KEY + 1), np.int32)
    return Records(content, table[: _scan(content, size, is_final, table)])


def scan_head(head: bytes) -> Records:
    content = blank_tape(len(head))
    content[: len(head)] = np.frombuffer(head, np.uint8)
    return scan_records(content, len(head), is_final=False)


def starts_as_fastq(head: bytes) -> bool:
    """Whether records are most of a file's first bytes, unless these are all in one long read."""
    table = scan_head(head).table
    records = table[table[:, FORM] != ABSENT]
    return not len(table) or bool(2 * (records[:, END] - records[:, START]).sum() > table[-1, END])


def pair_records(first: Array, second: Array, *, ended: tuple[bool, bool] = (False, False)) -> Array:
    """The rows of two tables in turn, for as long as both last or have `ended`. NO_ROW is a missing mate."""
    order = np.empty(2 * (len(first) + len(second)), np.int32)
    return order[: _pair(first, second, *ended, order)]


def pair_neighbours(table: Array) -> Array:
    """As `pair_records`, for an interleaved file."""
    order = np.empty(2 * len(table), np.int32)
    return order[: _pair_neighbours(table, order)]


def is_interleaved(table: Array) -> bool:
    """Whether most records lie beside their mates."""
    keys = table[:, KEY]
    return bool(3 * np.count_nonzero(keys[1:] == keys[:-1]) > len(keys) >= 16)


@kernel
def _scan(content: Array, size: int, is_final: bool, table: Array) -> int:
    count = at = end = i64(0)
    while at < size:
        row, after = table[count], i64(_IRREGULAR)
        if element(content, at) == AT:
            width = table[count - 1, FORM] // WIDTH if count else 0
            after = _read_record(content, at, size, is_final, width, row)
        if after >= 0:
            row[START], row[END], row[KEY] = at, after, _key(content, at + 1)
            count, at, end = count + 1, after, after
        elif after == _INCOMPLETE and not is_final:
            break
        elif (content[at], content[at + 1], content[at + 2]) == _BYTE_ORDER_MARK:
            at += 3
        else:
            at = min(find_line_end(content, at, i64(LF)) + 1, size)
    if at > end and (is_final or count == 0):
        row = table[count]
        row[START], row[END], row[LENGTH], row[FORM], row[KEY] = at, at, 0, ABSENT, 0
        count += 1
    return count


@kernel
def _read_record(content: Array, at: int, size: int, is_final: bool, last_width: int, row: Array) -> int:
    """Fills the row. Returns where the record ends, or why there is none."""
    length = width = line = last = crlf = name_end = letters = i64(0)
    start = at
    while True:  # through the name, the letters and the + line
        stop = find_line_end(content, start, i64(LF))
        if stop >= size:
            return _INCOMPLETE
        has_cr = i64(stop > start and element(content, stop - 1) == CR)
        crlf = has_cr if line == 0 else crlf
        count, first = stop - crlf - start, element(content, start)
        if has_cr < crlf or (line and first == AT):
            return _IRREGULAR
        if line == 0:
            name_end, letters = stop - crlf, stop + 1
        elif line > 1 and first == PLUS:
            break
        elif line > 1 and not 0 < count <= last == width < _WIDEST:
            return _IRREGULAR
        else:
            length, last, width = length + count, count, count if line == 1 else width
        start, line = stop + 1, line + 1
    if line == 2:  # a short read leaves the form as it was
        width = last_width if length <= last_width else 0
    form = _plus_form(content, at + 1, name_end, start + 1, stop - crlf)
    if form < 0:
        return _IRREGULAR
    row[LETTERS], row[LENGTH], row[QUALITIES] = letters, length, stop + 1
    row[PLUS_TEXT], row[PLUS_END] = start + 1, stop - crlf
    told = _told_length(content, at + 1, name_end, length) if form != PLUS_DIFFERS else 0
    form += crlf * CRLF + (TELLS_LENGTH if told else 0) + width * WIDTH
    at, left = stop + 1, length
    if 0 < width < length and at + width < size and element(content, at + width + crlf) != LF:
        form, width = form + FLAT_QUALITIES, i64(0)
    while True:
        count = min(left, width) if width else left
        at, left = at + count, left - count
        if at == size and is_final and not left:
            form += UNENDED
            break
        if at + crlf >= size:
            return _INCOMPLETE
        if element(content, at + crlf) != LF or (crlf and element(content, at) != CR):
            return _IRREGULAR
        at += crlf + 1
        if not left:
            break
    row[NAME_END], row[FORM] = name_end - told, form
    return at


@kernel
def _plus_form(content: Array, name: int, name_end: int, plus: int, plus_end: int) -> int:
    """Negative if the line cannot be kept."""
    differs, has_nul = i64(plus_end - plus != name_end - name), False
    for offset in range(plus_end - plus):
        byte = element(content, plus + offset)
        differs |= byte ^ element(content, name + offset)
        has_nul |= byte == 0
    return 0 if plus == plus_end else PLUS_REPEATS if not differs else -1 if has_nul else PLUS_DIFFERS


@kernel
def _told_length(content: Array, name: int, name_end: int, length: int) -> int:
    """How many bytes at the name's end only tell the read's length."""
    at = name_end
    while True:
        at -= 1
        if at - len(LENGTH_TAG) < name or element(content, at) != 48 + length % 10:
            return 0
        length //= 10
        if not length:
            break
    at -= len(LENGTH_TAG)
    for offset in range(len(LENGTH_TAG)):
        if element(content, at + offset) != LENGTH_TAG[offset]:
            return 0
    return name_end - at


@kernel
def _key(content: Array, name: int) -> int:
    """A hash of what mates share: a name's first word, less an ending such as /1."""
    key = before = u64(0)
    at = name
    while _CLASSES[element(content, at)] != _ENDS_KEY:
        before, key, at = key, key * u64(257) + element(content, at), at + 1
    if at - name > 2 and _CLASSES[element(content, at - 1)] == _MATE_MARKS:
        key = before if _CLASSES[element(content, at - 2)] == _BEFORE_MATE_MARK else key
    return i64(key * u64(0x9E3779B97F4A7C15) >> u64(33))


@kernel
def _pair(first: Array, second: Array, first_ended: bool, second_ended: bool, order: Array) -> int:
    count = left = right = i64(0)
    while True:
        has_left, has_right = left < len(first), right < len(second)
        if not ((has_left or first_ended) and (has_right or second_ended) and (has_left or has_right)):
            return count
        if has_left and has_right and first[left, KEY] != second[right, KEY]:
            for ahead in range(1, _RESYNC_REACH):
                has_right = left + ahead >= len(first) or first[left + ahead, KEY] != second[right, KEY]
                if has_right:
                    has_left = right + ahead >= len(second) or second[right + ahead, KEY] != first[left, KEY]
                if not (has_left and has_right):
                    break
        order[count], order[count + 1] = left if has_left else NO_ROW, right if has_right else NO_ROW
        count, left, right = count + 2, left + has_left, right + has_right


@kernel
def _pair_neighbours(table: Array, order: Array) -> int:
    count = row = i64(0)
    while row < len(table):
        has_mate = row + 1 < len(table) and table[row, KEY] == table[row + 1, KEY]
        order[count], order[count + 1] = row, row + 1 if has_mate else NO_ROW
        count, row = count + 2, row + 1 + has_mate
    return count
