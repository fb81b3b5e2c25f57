"""Content to records of letters and three side streams, and back. Any bytes will do, but FASTA costs least.

A *record* is a stretch of lines that are not empty and do not start with ">", ";", CR or NUL, and whose first
line does not look like words. Whoever stores the letters stores where the records end, so the layout of an
evenly wrapped one need not, and nor need a header that states its record's length, as assemblers' do.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.archive.container import STREAM_ALLOWANCE, Stream, damaged
from cdnazip.archive.streams.layout import read_decimal, write_decimal
from cdnazip.archive.streams.lines import CR, LF
from cdnazip.archive.streams.splitting import NOTHING, Streams
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    element,
    i64,
    load,
    mask_bits,
    store,
    trailing_zeros,
    u8,
    u64,
    where,
)
from cdnazip.kernels.tapes import SLACK, STRIDE, blank_tape, copy_bytes, put_byte, put_number, take_number

# The layout is numbers, each n * 8 + an operation. The last two are added to an ending.
_TEXT_LINE, _TEXT_REST = 0, 1  # the next line of the text stream, with its line feed or without
_TELLING_LINE = 8 + _TEXT_LINE  # in which the first NUL stands for the length of the present record
_LINES = 2  # lines of n letters, as many as the next number says
_WRAPPED = 5  # the rest of the record in lines of n letters, or for 0 in one line
_ENDS_LF, _ENDS_CRLF, _ENDS_BARE = range(3)

LOWER, _URACIL = 1, 2  # the bits of a spelling
_FIRST_LETTER, _T, _U, _BLANK, _ZERO = b"ATU 0"
_TEXT_STARTS = sum(1 << byte for byte in b">;\n\r\0")  # tar pads its members with NUL
_CASE_BIT = 32
_LONG_STRIDE = SLACK  # most lines fit
_LANES = np.arange(STRIDE, dtype=np.uint8)

# The entries of _Tapes.used. The last three are the spelling, where it last changed, and the last width.
_LETTERS, _RECORDS, _LAYOUT, _TEXT, _CHANGES, _SPELLING, _LAST_CHANGE, _WIDTH = range(8)


class _Tapes(NamedTuple):
    letters: Array
    ends: Array  # int64 [record]
    layout: Array
    text: Array
    spelling: Array  # distance * 4 + the bits of the spelling that flip there
    used: Array


class Records(NamedTuple):
    letters: Array  # in upper case, with U as T, and followed by slack
    ends: Array  # int64: the letters up to the end of each record
    firsts: Array  # int64: the first record of each file, and the number of records
    streams: Streams


class FastaSplitter:
    """Splits contents of up to `most` bytes. What it returns is overwritten by the next call."""

    def __init__(self, most: int) -> None:
        letters, layout, text, spelling = (blank_tape(most + STREAM_ALLOWANCE + SLACK) for _ in range(4))
        ends = blank_tape(8 * most).view(np.int64)
        self._tapes = _Tapes(letters, ends, layout, text, spelling, np.zeros(8, np.int64))

    def split(self, content: Array, sizes: Array) -> Records | None:
        """`content` is files of these `sizes`, and slack. None if the side streams would outgrow it."""
        tapes, firsts = self._tapes, np.zeros(len(sizes) + 1, np.int64)
        tapes.used[:] = 0
        _split(content, np.cumsum(sizes), tapes, firsts)
        _, records, *stream_sizes = tapes.used[:_SPELLING].tolist()
        if max(stream_sizes) > sizes.sum() + STREAM_ALLOWANCE:
            return None
        names, full = (
            (Stream.LAYOUT, Stream.TEXT, Stream.SPELLING),
            (tapes.layout, tapes.text, tapes.spelling),
        )
        streams = {
            name: tape[:size] for name, tape, size in zip(names, full, stream_sizes, strict=True) if size
        }
        return Records(tapes.letters, tapes.ends[:records], firsts, streams)


def join_records(letters: Array, ends: Array, streams: Streams, content: Array) -> None:
    """Fill `content`, less its slack. `letters` has slack too, and is changed.

    They may share memory, if the letters end SLACK bytes after the content does.
    """
    text = np.append(streams.get(Stream.TEXT, NOTHING), blank_tape(0))
    layout, spelling = (streams.get(name, NOTHING) for name in (Stream.LAYOUT, Stream.SPELLING))
    if not _join(_Tapes(letters, ends, layout, text, spelling, np.zeros(8, np.int64)), content):
        raise damaged("its streams do not fit together")


@kernel
def _copy_line(content: Array, start: int, stop: int, target: Array, at: int) -> int:
    """Copy up to the next line feed or `stop`, and return the length."""
    length = 0
    while start + length < stop:
        chunk = load(content, start + length, _LONG_STRIDE)
        store(target, at + length, chunk)
        feeds = mask_bits(chunk == LF)
        if feeds:
            return min(length + trailing_zeros(feeds), stop - start)
        length += _LONG_STRIDE
    return stop - start


@kernel
def _starts_text(content: Array, at: int) -> bool:
    first = i64(element(content, at))
    return first < 64 and _TEXT_STARTS >> first & 1 != 0


@kernel
def _starts_with_words(content: Array, at: int, stop: int) -> bool:
    """Whether a line has a blank, a control character or a digit near its start."""
    chunk = load(content, at, STRIDE)
    length = min(trailing_zeros(mask_bits((chunk == LF) | (chunk == CR)) | 1 << STRIDE), stop - at)
    return mask_bits((chunk <= _BLANK) | (chunk - _ZERO < 10)) & (1 << length) - 1 != 0


@kernel
def _split(content: Array, stops: Array, tapes: _Tapes, firsts: Array) -> None:
    used, at = tapes.used, i64(0)
    header = length_at = i64(0)  # in the text: the line before the record, and the last record's length
    for file, stop in enumerate(stops):
        while at < stop:
            if _starts_text(content, at) or _starts_with_words(content, at, stop):
                header = used[_TEXT]
                length = _copy_line(content, at, stop, tapes.text, used[_TEXT])
                at, used[_TEXT] = at + length + 1, put_byte(tapes.text, used[_TEXT] + length, LF)
                used[_LAYOUT] = put_byte(
                    tapes.layout, used[_LAYOUT], _TEXT_LINE if at <= stop else _TEXT_REST
                )
            else:
                start, operation = used[_LETTERS], used[_LAYOUT] - 1
                at = _split_record(content, at, stop, tapes)
                is_habit, length_at = length_at >= 0, _find_length(tapes, header, used[_LETTERS] - start)
                if is_habit and length_at >= 0:  # one that agrees by chance is cheaper as it is
                    _drop_length(tapes, length_at)
                    put_byte(tapes.layout, operation, _TELLING_LINE)
                header = used[_TEXT]
            if used[_TEXT] > at + STREAM_ALLOWANCE:  # each file may add a line feed
                used[_TEXT] = len(tapes.text)
                return
        at, header, firsts[file + 1] = stop, used[_TEXT], used[_RECORDS]


@kernel
def _find_length(tapes: _Tapes, at: int, letters: int) -> int:
    """Where the text next has that number, or -1 if it has none before a NUL."""
    while at < tapes.used[_TEXT] and element(tapes.text, at):
        value, digits = read_decimal(tapes.text, at)
        if value == letters and element(tapes.text, at) != _ZERO:
            return at
        at += max(digits, 1)
    return -1


@kernel
def _drop_length(tapes: _Tapes, at: int) -> None:
    """Put a NUL for the number there."""
    text, stop = tapes.text, tapes.used[_TEXT]
    _, digits = read_decimal(text, at)
    for place in range(at + digits, stop):
        text[u64(place - digits + 1)] = element(text, place)
    text[u64(at)], tapes.used[_TEXT] = 0, stop - digits + 1


@kernel
def _put_lines(tapes: _Tapes, shape: int, count: int) -> None:
    if count:
        at = put_number(tapes.layout, tapes.used[_LAYOUT], shape + _LINES)
        tapes.used[_LAYOUT] = put_number(tapes.layout, at, count)


@kernel
def _split_record(content: Array, at: int, stop: int, tapes: _Tapes) -> int:
    """A line's *shape* is its letters * 8 + its ending."""
    used = tapes.used
    start = written = used[_LETTERS]
    shape = count = i64(0)  # of the like lines that are not yet in the layout
    while True:
        length = _copy_line(content, at, stop, tapes.letters, written)
        at += length + 1
        ending = _ENDS_BARE if at > stop else _ENDS_CRLF if element(content, at - 2) == CR else _ENDS_LF
        length -= ending == _ENDS_CRLF
        written, line = written + length, length * 8 + ending
        if at >= stop or _starts_text(content, at):
            break
        if line != shape:
            _put_lines(tapes, shape, count)
            shape, count = line, 0
        count += 1
    if count and length <= shape >> 3 and ending == shape & 7:
        used[_WIDTH] = shape >> 3
    else:
        _put_lines(tapes, shape, count)
        used[_WIDTH] = used[_WIDTH] if length <= used[_WIDTH] else 0
    used[_LAYOUT] = put_number(tapes.layout, used[_LAYOUT], used[_WIDTH] * 8 + ending + _WRAPPED)
    tapes.ends[u64(used[_RECORDS])] = used[_LETTERS] = written
    used[_RECORDS] += 1
    _normalise(tapes, start, written)
    return at


@kernel
def _is_letter(chunk: Vector, case: int) -> Vector:
    return chunk - u8(_FIRST_LETTER + case) < 26


@kernel
def _normalise(tapes: _Tapes, at: int, stop: int) -> None:
    """To upper case and T, noting where the spelling changes."""
    used, letters = tapes.used, tapes.letters
    while at < stop:
        spelling, chunk = used[_SPELLING], load(letters, at, STRIDE)
        other_case = mask_bits(_is_letter(chunk, _CASE_BIT * (~spelling & LOWER)))
        other_base = mask_bits(chunk & u8(255 - _CASE_BIT) == (_T if spelling & _URACIL else _U))
        plain = min(trailing_zeros(other_case | other_base | 1 << STRIDE), stop - at)
        if spelling:
            normal = where(_is_letter(chunk, _CASE_BIT), chunk - _CASE_BIT, chunk)
            normal = where(normal == _U, _T, normal)
            store(letters, at, where(load(_LANES, 0, STRIDE) < plain, normal, chunk))
        if plain == STRIDE:  # apart, so that the next load need not wait for this one
            at += STRIDE
        elif (at := at + plain) < stop:
            flips = (other_case >> plain & 1) * LOWER + (other_base >> plain & 1) * _URACIL
            used[_CHANGES] = put_number(tapes.spelling, used[_CHANGES], (at - used[_LAST_CHANGE]) * 4 + flips)
            used[_SPELLING], used[_LAST_CHANGE] = spelling ^ flips, at


@kernel
def _respell(letters: Array, count: int, changes: Array) -> bool:
    at = read = spelling = i64(0)
    while at < count:
        change = (count - at) * 4
        if read < len(changes):
            change, read = take_number(changes, read)
        stop = at + (change >> 2)
        if not at <= stop <= count:
            return False
        for start in range(at, stop if spelling else at, STRIDE):
            chunk = load(letters, start, STRIDE)
            spelled = where(chunk == _T, u8(_U if spelling & _URACIL else _T), chunk)
            spelled = where(_is_letter(chunk, 0), spelled + _CASE_BIT * (spelling & LOWER), chunk)
            store(letters, start, where(load(_LANES, 0, STRIDE) < min(stop - start, STRIDE), spelled, chunk))
        at, spelling = stop, spelling ^ change & 3
    return read == len(changes)


@kernel
def _join(tapes: _Tapes, content: Array) -> bool:
    layout, ends, size, text_size = tapes.layout, tapes.ends, len(content) - SLACK, len(tapes.text) - SLACK
    if not _respell(tapes.letters, ends[-1] if len(ends) else 0, tapes.spelling):
        return False
    at = written = letter = record = text = i64(0)
    while at < len(layout):
        number, at = take_number(layout, at)
        operation, width = number & 7, number >> 3
        if number < 0 or (number > _TEXT_REST and record == len(ends)):
            return False
        if number == _TELLING_LINE:
            while text < text_size and written < size and element(tapes.text, text) not in (0, LF):
                content[u64(written)], written, text = element(tapes.text, text), written + 1, text + 1
            if text == text_size or element(tapes.text, text):
                return False
            length = ends[record] - (ends[record - 1] if record else 0)
            written, text = write_decimal(content, written, length), text + 1
            if written > size:
                return False
        elif operation <= _TEXT_REST and width:
            return False
        if operation <= _TEXT_REST:
            length = _copy_line(tapes.text, text, min(text_size, text + size - written), content, written)
            content[u64(written + length)] = LF
            written, text = written + length + (operation == _TEXT_LINE), text + length + 1
            if written > size or text > text_size:
                return False
            continue
        ending, stop = operation - (_WRAPPED if operation >= _WRAPPED else _LINES), ends[record]
        if operation < _WRAPPED:
            count, at = take_number(layout, at)
            if count <= 0 or width == 0 or count > (stop - letter) // width:
                return False
            stop = letter + count * width
        width, record = width if width else size, record + (operation >= _WRAPPED)
        while letter < stop:
            length = min(width, stop - letter)
            after = written + length + (ending + 1) % 3
            if after > size:
                return False
            copy_bytes(tapes.letters, letter, content, written, length)
            content[u64(written + length)], content[u64(written + length + (ending == _ENDS_CRLF))] = CR, LF
            letter, written = letter + length, after
    return written == size and record == len(ends) and text == text_size
