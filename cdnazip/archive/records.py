"""The names and letters of the records in an archive, found where possible without decoding its bases.

`streams.lines` gives each line's role. It is part of the format and cannot change, so what it lacks of the
analyses' rules is added here: `#` comments, line numbers, and a header that `cat` joined to the line before.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from cdnazip.archive.reader import ArchiveReader
from cdnazip.archive.streams import lines
from cdnazip.archive.streams.lines import CR, LF, SPACE, next_line
from cdnazip.archive.summary import RecordInfo
from cdnazip.errors import InputError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, store, trailing_zeros, u8
from cdnazip.kernels.tapes import SLACK, STRIDE, blank_tape, copy_bytes, put_byte
from cdnazip.progress import Progress, ignore
from cdnazip.sequence.alphabet import DNA
from cdnazip.sequence.letters import BLANK, DIGIT, FOREIGN, NO_STRAY, byte_kinds, is_word, note_stray
from cdnazip.sequence.names import entry_names

# _Pass.state. The first six count within a block; the rest carry over.
_TITLE_BYTES, _LETTERS, _RECORDS, _PROSE_COUNT, _JOINED, _UNUSUAL = range(6)
_PLACE, _IN_LINE, _LENGTH, _LINE_POSITION, _FIRST_STRAY, _STRAY_LINES = range(6, 12)
# _PLACE: where in a record the scan is.
_OUTSIDE, _BEFORE_NAME, _IN_NAME, _IN_ENTRY_HEAD, _IN_BODY, _AFTER_READ = range(6)
# _IN_LINE: what the line has held so far, or last.
_NOTHING, _LETTER, _GAP, _COMMENT = range(4)

_SURELY_DNA = 100  # no protein starts with so many DNA codes
_GREATER, _SEMICOLON, _HASH, _SLASH, _A, _C, _G, _T, _N = b">;#/ACGTN"
_log = logging.getLogger("cdnazip")


class Scannable(Protocol):
    """What a scanner needs of a `Piece`."""

    @property
    def has_only_bases(self) -> bool: ...

    @property
    def is_walked(self) -> bool: ...

    def decode(self, threads: int, progress: Progress, /) -> Array: ...

    def outline(self) -> Array: ...


class Scan(NamedTuple):
    """A block's records. The first goes on from the block before: `titles[0]` is the rest of its title."""

    titles: list[bytes]  # a header's first word, or an entry's lines before its letters, each with a CR
    bounds: list[int]  # record n has `letters[bounds[n] : bounds[n + 1]]`
    letters: Array
    prose: dict[int, int]  # record -> how many of its letters precede text that is not sequence


class _Pass(NamedTuple):
    state: Array  # int64
    strays: Array  # int64 [2]: see `note_stray`
    kinds: Array  # uint8 [byte]
    titles: Array  # uint8; a line feed starts each record
    bounds: Array  # int32 [record]
    letters: Array  # uint8
    prose: Array  # int64 [n, 2]: record and position


class RecordScanner:
    """Scans the blocks of one file, in order."""

    def __init__(self) -> None:
        self._lines, self._state = lines.new_scanner(), np.zeros(_STRAY_LINES + 1, np.int64)
        self._strays = np.full(2, NO_STRAY, np.int64)

    def copy(self) -> "RecordScanner":
        twin = RecordScanner()
        twin._lines[:], twin._state[:], twin._strays[:] = self._lines, self._state, self._strays
        return twin

    def skip_sequence(self) -> bool:
        """Pass over a block known to hold only bases, unless it has to be seen."""
        in_body = self._state[_PLACE] == _IN_BODY and self._state[_IN_LINE] != _COMMENT
        return bool(in_body) and lines.skip_sequence(self._lines)

    def outline(self, block: Scannable, decode: Callable[[], Array]) -> tuple[Scan, bool]:
        """The block's scan, and whether it was decoded; if not, the bases among its letters are arbitrary.

        A header that is joined to a sequence line was stored as sequence, so only decoding tells its name.
        Walks store any header so, unless it starts its line with ">".
        """
        before, scan = self.copy(), self.scan(block.outline())
        name_goes_on = before._state[_JOINED] and _BEFORE_NAME <= before._state[_PLACE] <= _IN_ENTRY_HEAD
        if not (self._state[_JOINED] or name_goes_on or (block.is_walked and self._state[_UNUSUAL])):
            return scan, False
        self._lines, self._state, self._strays = before._lines, before._state, before._strays
        scan = self.scan(decode())
        self._state[_JOINED] = 1  # the name may go on in the next block
        return scan, True

    def scan(self, content: Array) -> Scan:
        size, state = len(content) - SLACK, self._state
        lines.prepare_block(self._lines, content, size)
        state[:_PLACE] = 0
        bounds, prose = np.zeros(size // 2 + 4, np.int32), np.zeros((size // _SURELY_DNA + 2, 2), np.int64)
        work = _Pass(
            state, self._strays, byte_kinds(DNA), blank_tape(2 * size), bounds, blank_tape(size), prose
        )
        _scan(work, self._lines, content, size)
        titles = work.titles[: state[_TITLE_BYTES]].tobytes().split(b"\n")
        return Scan(
            titles,
            bounds[: len(titles) + 1].tolist(),
            work.letters,
            dict(prose[: state[_PROSE_COUNT]].tolist()),
        )

    def warn_of_strays(self) -> None:
        if count := int(self._state[_STRAY_LINES]):
            _log.warning(
                "%s lines of sequence have no header of their own, and are in no record", f"{count:,}"
            )


def names_of(title: bytes) -> list[bytes]:
    """A record's name, and then the others that it answers to."""
    if SPACE not in title:
        return [title]
    return [name.encode("latin-1") for name in entry_names(title.decode("latin-1").replace("\r", "\n"))]


def not_sequence(name: str, position: int) -> InputError:
    return InputError(f"record {name!r} holds text that is not sequence, after {position:,} letters")


class RecordLister:
    """Visits the blocks of one file, in order."""

    def __init__(self, threads: int) -> None:
        self._scanner, self._threads = RecordScanner(), threads
        self._records: list[RecordInfo] = []
        self._title: bytes | None = None  # of the record under way
        self._length = 0

    def visit(self, block: Scannable) -> None:
        scan, _ = self._scanner.outline(block, partial(block.decode, self._threads, ignore))
        title, length = self._title, self._length
        for index, (text, start, stop) in enumerate(
            zip(scan.titles, scan.bounds, scan.bounds[1:], strict=False)
        ):
            if index:
                if title is not None:
                    self._records.append(RecordInfo(_name_of(title), length))
                title, length = b"", 0
            if title is not None:
                title, length = title + text, length + stop - start
                if index in scan.prose:
                    raise not_sequence(_name_of(title), scan.prose[index])
        self._title, self._length = title, length

    def finish(self) -> list[RecordInfo]:
        if self._title is not None:
            self._records.append(RecordInfo(_name_of(self._title), self._length))
        self._scanner.warn_of_strays()
        return self._records


def list_records(reader: ArchiveReader) -> list[RecordInfo]:
    lister = RecordLister(reader.threads)
    for piece in reader.pieces():
        lister.visit(piece)
    return lister.finish()


def _name_of(title: bytes) -> str:
    return names_of(title)[0].decode(errors="surrogateescape")


@kernel
def _scan(work: _Pass, scanner: Array, content: Array, size: int) -> None:
    state, start = work.state, i64(0)
    while start < size:
        role, stop, after = next_line(scanner, content, start, size)
        flat, rest = scanner[lines.FLAT] != 0, stop
        if role == lines.HEADER_REST:
            state[_UNUSUAL] = 1
        elif role == lines.HEADER:
            if element(content, start) != _GREATER or (start > 0 and element(content, start - 1) != LF):
                state[_UNUSUAL] = 1
            _start_record(work, flat)
            start += not flat
        if role in (lines.HEADER, lines.HEADER_REST) and not flat:
            _take_name(work, content, start, stop)
        elif role in (lines.PLUS, lines.QUALITIES):
            state[_PLACE] = _AFTER_READ
        elif flat and state[_IN_LINE] == _NOTHING and element(content, start) == _SLASH:
            state[_PLACE], rest = _OUTSIDE, min(start + 2, stop)
        elif state[_PLACE] == _IN_ENTRY_HEAD and role not in (lines.SEQUENCE, lines.PEPTIDE):
            copy_bytes(content, start, work.titles, state[_TITLE_BYTES], stop - start)
            state[_TITLE_BYTES] += stop - start
            state[_IN_LINE] = _GAP
            if after > stop:
                state[_TITLE_BYTES] = put_byte(work.titles, state[_TITLE_BYTES], CR)
        elif role != lines.MARK:
            rest = _take_letters(work, content, start, stop, role, flat)
        if rest < stop:  # the rest is a line of its own
            next_line(scanner, content, size, size + 1)  # an empty line, which ends one that the block cut
            state[_JOINED] |= flat or role != lines.TEXT
            after = rest
        if rest < stop or after > stop:
            state[_IN_LINE], state[_LINE_POSITION] = _NOTHING, state[_LENGTH]
            if state[_PLACE] in (_BEFORE_NAME, _IN_NAME):
                state[_PLACE] = _IN_BODY
        start = after
    work.bounds[state[_RECORDS] + 1] = state[_LETTERS]


@kernel
def _start_record(work: _Pass, flat: bool) -> None:
    state = work.state
    state[_RECORDS] += 1
    state[_TITLE_BYTES] = put_byte(work.titles, state[_TITLE_BYTES], LF)
    work.bounds[state[_RECORDS]] = state[_LETTERS]
    state[_PLACE], state[_LENGTH], state[_FIRST_STRAY] = _IN_ENTRY_HEAD if flat else _BEFORE_NAME, 0, -1
    work.strays[0] = work.strays[1] = NO_STRAY


@kernel
def _take_name(work: _Pass, content: Array, start: int, stop: int) -> None:
    state = work.state
    while start < stop and state[_PLACE] != _IN_BODY:
        byte = i64(element(content, start))
        if byte != SPACE and not 9 <= byte <= 13:
            state[_PLACE], state[_TITLE_BYTES] = _IN_NAME, put_byte(work.titles, state[_TITLE_BYTES], byte)
        elif state[_PLACE] == _IN_NAME:
            state[_PLACE] = _IN_BODY
        start += 1


@kernel
def _take_letters(work: _Pass, content: Array, at: int, stop: int, role: int, flat: bool) -> int:
    """Returns `stop`, or where a header starts within the line."""
    state = work.state
    while at < stop and state[_IN_LINE] != _COMMENT:
        byte, length = i64(element(content, at)), i64(1)
        kind = element(work.kinds, byte)
        if kind >= BLANK or (kind == DIGIT and (flat or state[_IN_LINE] != _LETTER)):
            state[_IN_LINE] = _GAP if state[_IN_LINE] == _LETTER else state[_IN_LINE]
        elif byte == _GREATER:
            break
        elif state[_IN_LINE] == _NOTHING and byte in (_SEMICOLON, _HASH):
            state[_IN_LINE] = _COMMENT
        elif state[_PLACE] in (_OUTSIDE, _AFTER_READ):
            state[_STRAY_LINES] += role != lines.TEXT or state[_PLACE] == _AFTER_READ
            state[_IN_LINE] = _COMMENT
        else:  # digits that follow a letter are colour space, and are kept as samtools keeps them
            length = max(_copy_bases(content, at, work.letters, state[_LETTERS]), 1)
            if kind == FOREIGN:
                state[_FIRST_STRAY] = state[_LENGTH] if state[_FIRST_STRAY] < 0 else state[_FIRST_STRAY]
                if note_stray(work.strays, byte, state[_LENGTH]):
                    _note_prose(work)
            state[_LETTERS] += length
            state[_LENGTH] += length
            state[_PLACE], state[_IN_LINE] = _IN_BODY, _LETTER
        at += length
    if is_word(work.strays, state[_LINE_POSITION], state[_LENGTH]):
        _note_prose(work)
    return stop if state[_IN_LINE] == _COMMENT else at


@kernel
def _note_prose(work: _Pass) -> None:
    """Letters that are no DNA code are protein, unless the record began as DNA."""
    state = work.state
    if state[_FIRST_STRAY] >= _SURELY_DNA:
        crowd = work.strays[0]
        on_its_own_line = crowd - state[_LINE_POSITION] < _SURELY_DNA
        work.prose[state[_PROSE_COUNT], 0] = state[_RECORDS]
        work.prose[state[_PROSE_COUNT], 1] = (
            min(state[_LINE_POSITION], crowd) if on_its_own_line else state[_FIRST_STRAY]
        )
        state[_PROSE_COUNT] += 1
        state[_FIRST_STRAY] = 0  # once for a record is enough


@kernel
def _copy_bases(content: Array, start: int, letters: Array, at: int) -> int:
    """Copy a run of A, C, G, T and N, and at least the byte after it. Returns the run's length."""
    length = 0
    while True:
        chunk = load(content, start + length, STRIDE)
        store(letters, at + length, chunk)
        upper = chunk & u8(0xDF)
        others = (upper != u8(_A)) & (upper != u8(_C)) & (upper != u8(_G)) & (upper != u8(_T))
        breaks = mask_bits(others & (upper != u8(_N)))
        if breaks:
            return length + trailing_zeros(breaks)
        length += STRIDE
