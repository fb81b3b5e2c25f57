"""One compiled pass from FASTA, FASTQ or bare text to batches of `Records`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cdnazip.errors import InputError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, load, mask_bits, store, trailing_zeros, u8
from cdnazip.sequence.alphabet import DNA, Alphabet
from cdnazip.sequence.letters import (
    BLANK,
    DIGIT,
    FOREIGN,
    LINE_END,
    NO_STRAY,
    UNKNOWN,
    byte_kinds,
    is_word,
    note_stray,
)
from cdnazip.sequence.records import Records

CHUNK_BYTES = 1 << 18
_LANES = 32
_RECORD_BYTES = 32  # what a record costs a batch beyond its letters

_LF, _CR, _SPACE, _FASTA_MARK, _FASTQ_MARK, _PLUS, _SEMICOLON, _HASH = b"\n\r >@+;#"
_A, _C, _G, _T, _U = b"ACGTU"

# Where in a file the scan is.
_LINE_START, _SEQUENCE, _HEADER, _COMMENT, _SEPARATOR, _QUALITY, _BETWEEN_READS = range(7)
# Why it stopped.
_TEXT_USED, _BATCH_FULL, _STRAY_HEADER, _NO_READ_HEADER, _QUALITY_LENGTH, _STRAY_READ = range(6)
# _Scan.state. _BASES counts the batch's bases before this call; the next three count this call's output.
_PLACE, _CURSOR, _ROOM, _IN_STRETCH, _QUALITIES, _BASES, _NEW_BASES, _NEW_TEXT, _NEW_STRETCHES = range(9)
_ROW = 9  # the open record's row in `records`; -1 before the first
_FEEDS, _RETURNS = 10, 11  # the LFs and CRs so far
_LINE_POSITION = 12  # the record's letters before this line
# _Scan.records. _PROSE_LINE is the number of the record's first line that is not sequence, or 0.
_OFFSET, _LENGTH, _FOREIGNERS, _DIGITS, _PROSE_LINE = range(5)
_COLUMNS = 5

_DIGITS_FAULT = "is mostly digits, as colour space and quality scores are, not bases"


class WrongAlphabetError(InputError):
    """The letters are not those of the alphabet that was asked for."""

    from_the_start = True  # if not, earlier records were sound


class _Scan(NamedTuple):
    kinds: Array  # uint8 [byte]: its code, or what else it is
    is_dna: bool
    is_fastq: bool
    is_bare: bool
    state: Array  # int64
    bases: Array  # uint8
    headers: Array  # uint8
    records: Array  # int64 [record, _COLUMNS]
    stretches: Array  # int64 [stretch, 2]: offset and original position
    strays: Array  # int64 [2]: see `note_stray`


@kernel
def _copy_letters(scan: _Scan, text: Array, at: int, out: int) -> int:
    """Code the run of letters at `at` into `scan.bases[out:]`, and return its length."""
    count = 0
    while scan.is_dna and at + count + _LANES <= len(text):
        upper = load(text, at + count, _LANES) & u8(0xDF)
        store(scan.bases, out + count, ((upper >> u8(1)) ^ (upper >> u8(2))) & u8(3))
        valid = (upper == u8(_A)) | (upper == u8(_C)) | (upper == u8(_G)) | (upper == u8(_T))
        run = i64(trailing_zeros(~mask_bits(valid | (upper == u8(_U)))))
        count += run
        if run < _LANES:
            return count
    while at + count < len(text) and scan.kinds[text[at + count]] < UNKNOWN:
        scan.bases[out + count] = scan.kinds[text[at + count]]
        count += 1
    return count


@kernel
def _find_control(text: Array, at: int) -> int:
    """The next byte that is no printable character or is a space, or the end."""
    while at + _LANES <= len(text):
        found = mask_bits(load(text, at, _LANES) <= u8(_SPACE))
        if found:
            return at + i64(trailing_zeros(found))
        at += _LANES
    while at < len(text) and text[at] > _SPACE:
        at += 1
    return at


@kernel
def _line_number(state: Array) -> int:
    return i64(max(state[_FEEDS], state[_RETURNS]) + 1)


@kernel
def _note_prose(scan: _Scan, row: int) -> None:
    if scan.records[row, _PROSE_LINE] == 0:
        scan.records[row, _PROSE_LINE] = _line_number(scan.state)


@kernel
def _scan_text(scan: _Scan, text: Array) -> int:
    """Go on from `state[_CURSOR]` until the text is used, the batch is full or the format is broken."""
    state, records = scan.state, scan.records
    place, at, row, in_stretch = state[_PLACE], state[_CURSOR], state[_ROW], state[_IN_STRETCH]
    bases = headers = stretches = 0
    status = _TEXT_USED
    while at < len(text):
        byte = text[at]
        kind = scan.kinds[byte]
        if place == _SEQUENCE and (kind == LINE_END or byte == _FASTA_MARK):
            if is_word(scan.strays, state[_LINE_POSITION], records[row, _LENGTH]):
                _note_prose(scan, row)
            state[_LINE_POSITION] = records[row, _LENGTH]
        if kind == LINE_END:
            state[_FEEDS if byte == _LF else _RETURNS] += 1
        if place == _HEADER:
            if kind == LINE_END:
                byte, place = u8(_LF), _LINE_START
            scan.headers[headers] = byte
            headers += 1
        elif place in (_COMMENT, _SEPARATOR):
            if kind == LINE_END:
                place = _LINE_START if place == _COMMENT else _QUALITY
        elif place == _QUALITY:
            missing = records[row, _LENGTH] - state[_QUALITIES]
            if byte > _SPACE:
                end = _find_control(text, at)
                if end - at > missing:
                    status = _QUALITY_LENGTH
                    break
                state[_QUALITIES] += end - at
                at = end - 1
            elif kind == LINE_END and missing == 0:
                place, state[_QUALITIES] = _BETWEEN_READS, 0
        elif kind < UNKNOWN and place != _BETWEEN_READS:
            if not in_stretch:
                scan.stretches[stretches, 0] = state[_BASES] + bases
                scan.stretches[stretches, 1] = records[row, _LENGTH]
                stretches += 1
            run = _copy_letters(scan, text, at, bases)
            records[row, _LENGTH] += run
            bases += run
            at += run - 1
            place, in_stretch = _SEQUENCE, 1
        elif kind == LINE_END:
            place = _LINE_START if place == _SEQUENCE else place
        elif kind == BLANK:
            pass
        elif kind == DIGIT and place != _BETWEEN_READS:
            records[row, _DIGITS] += 1
        elif byte == (_FASTQ_MARK if scan.is_fastq else _FASTA_MARK):
            if scan.is_bare or (scan.is_fastq and place != _BETWEEN_READS):
                status = _STRAY_HEADER
                break
            if row >= 0 and bases + headers + row * _RECORD_BYTES >= state[_ROOM]:
                status = _BATCH_FULL
                break
            row += 1
            records[row, _OFFSET] = state[_BASES] + bases
            records[row, _LENGTH] = records[row, _FOREIGNERS] = state[_LINE_POSITION] = 0
            records[row, _DIGITS] = records[row, _PROSE_LINE] = 0
            scan.strays[0] = scan.strays[1] = NO_STRAY
            place, in_stretch = _HEADER, 0
        elif place == _BETWEEN_READS:
            status = _NO_READ_HEADER
            break
        elif place == _LINE_START and scan.is_fastq and byte == _PLUS:
            place = _SEPARATOR
        elif place == _LINE_START and byte in (u8(_SEMICOLON), u8(_HASH)):
            place = _COMMENT
        elif place == _LINE_START and byte == _FASTQ_MARK:
            status = _STRAY_READ
            break
        else:
            if kind == FOREIGN and note_stray(scan.strays, i64(byte), records[row, _LENGTH]):
                _note_prose(scan, row)
            records[row, _LENGTH] += 1
            records[row, _FOREIGNERS] += kind == FOREIGN
            place, in_stretch = _SEQUENCE, 0
        at += 1
    state[_PLACE], state[_CURSOR], state[_ROW], state[_IN_STRETCH] = place, at, row, in_stretch
    state[_NEW_BASES], state[_NEW_TEXT], state[_NEW_STRETCHES] = bases, headers, stretches
    return status


def _too_foreign(foreigners: Array, lengths: Array) -> Array:
    """A stray letter or two is a typo. Protein has a third that no DNA code uses, and prose as many."""
    return (foreigners > 2) & (20 * foreigners > lengths) | (4 * foreigners > lengths)


def _too_numeric(rows: Array) -> Array:
    """More digits than the numbering of lines explains."""
    return rows[..., _DIGITS] > 2 * rows[..., _LENGTH] + 10


def is_foreign(line: bytes, alphabet: Alphabet) -> bool:
    kinds = byte_kinds(alphabet)[np.frombuffer(line, np.uint8)]
    return bool(_too_foreign(np.sum(kinds == FOREIGN), np.sum(kinds < DIGIT)))


class Scanner:
    """`mark` is the text's first byte that is neither blank nor comment: ">", "@", or any other if bare.

    `first_line` is the number of the mark's line, or None if the text is not the source's own.
    """

    def __init__(
        self,
        source: str,
        mark: bytes,
        bare_name: str,
        alphabet: Alphabet,
        batch_size: int,
        first_line: int | None = 1,
    ) -> None:
        self._first_line = first_line
        self._source, self._alphabet, self._batch_size = source, alphabet, batch_size
        self._scan = _Scan(
            byte_kinds(alphabet),
            alphabet == DNA,
            mark == b"@",
            mark not in (b">", b"@"),
            np.zeros(_LINE_POSITION + 1, np.int64),
            np.empty(CHUNK_BYTES + _LANES, np.uint8),
            np.empty(CHUNK_BYTES, np.uint8),
            np.empty((CHUNK_BYTES // 2 + 2, _COLUMNS), np.int64),
            np.empty((CHUNK_BYTES // 2 + 2, 2), np.int64),
            np.full(2, NO_STRAY, np.int64),
        )
        self._scan.state[_PLACE] = _BETWEEN_READS if self._scan.is_fastq else _LINE_START
        self._records_before = 0
        self._resumed: int | None = None
        self._start_batch()
        if self._scan.is_bare:
            self._scan.records[0] = self._scan.state[_ROW] = 0
            self._headers += bare_name.replace("\n", " ").encode(errors="backslashreplace") + b"\n"

    def batches(self, chunks: Iterable[bytes], split_records: bool = False) -> Iterator[Records]:
        """The text must start at its mark, and may be cut into chunks anywhere.

        With `split_records`, a batch that has grown to twice its size ends within a record, but never a read.
        """
        for chunk in chunks:
            for start in range(0, len(chunk), CHUNK_BYTES):
                yield from self._feed(memoryview(chunk)[start : start + CHUNK_BYTES])
                in_sequence = not self._scan.is_fastq and self._scan.state[_PLACE] != _HEADER
                if split_records and in_sequence and len(self._bases) >= 2 * self._batch_size:
                    yield self._split_batch()
        yield from self._feed(b"\n\n")  # ends the last line, and the quality of an empty read
        if self._scan.is_fastq and self._scan.state[_PLACE] != _BETWEEN_READS:
            raise self._format_error("is cut short")
        yield self._finish_batch()

    def _start_batch(self) -> None:
        self._bases, self._headers = bytearray(), bytearray()
        self._records, self._stretches = bytearray(), bytearray()
        self._scan.state[_ROW], self._resumed = -1, None

    def _split_batch(self) -> Records:
        """End the batch here, and open the next with its last record."""
        header = self._headers[self._headers.rfind(b"\n", 0, -1) + 1 :]
        batch = self._finish_batch()
        self._headers, self._resumed = header, int(batch.lengths[-1])
        self._scan.state[_ROW] = self._scan.state[_IN_STRETCH] = self._scan.records[0, _OFFSET] = 0
        return batch

    def _feed(self, text: bytes | memoryview) -> Iterator[Records]:
        scan, state = self._scan, self._scan.state
        state[_CURSOR] = 0
        while True:
            used = len(self._bases) + len(self._headers) + self._closed_records() * _RECORD_BYTES
            state[_BASES], state[_ROOM] = len(self._bases), self._batch_size - used
            status = _scan_text(scan, np.frombuffer(text, np.uint8))
            self._bases += scan.bases[: state[_NEW_BASES]].data
            self._headers += scan.headers[: state[_NEW_TEXT]].data
            self._stretches += scan.stretches[: state[_NEW_STRETCHES]].tobytes()
            if state[_ROW] > 0:
                self._records += scan.records[: state[_ROW]].tobytes()
                scan.records[0], state[_ROW] = scan.records[state[_ROW]], 0
            if status == _TEXT_USED:
                return
            if status != _BATCH_FULL:
                raise self._broken(status)
            yield self._finish_batch()

    def _closed_records(self) -> int:
        return len(self._records) // self._scan.records[0].nbytes

    def _finish_batch(self) -> Records:
        self._records += self._scan.records[0].tobytes()
        rows = np.frombuffer(self._records, np.int64).reshape(-1, _COLUMNS)
        stretches = np.frombuffer(self._stretches, np.int64).reshape(-1, 2)
        batch = Records(
            self._source,
            bytes(self._headers),
            np.frombuffer(self._bases, np.uint8),
            np.append(rows[:, _OFFSET], len(self._bases)),
            rows[:, _LENGTH].copy(),
            np.append(stretches[:, 0], len(self._bases)),
            stretches[:, 1].copy(),
            alphabet=self._alphabet,
            resumed=self._resumed,
        )
        self._check_letters(batch, rows)
        self._records_before += len(batch)
        self._start_batch()
        return batch

    def _check_letters(self, batch: Records, rows: Array) -> None:
        numeric, foreign = _too_numeric(rows), _too_foreign(rows[:, _FOREIGNERS], batch.lengths)
        for index in np.flatnonzero(numeric | foreign | (rows[:, _PROSE_LINE] > 0))[:1]:
            which = "it" if self._scan.is_bare else f"record {batch.names[index][:80]!r}"
            wanted, where = self._alphabet.name, self._at_line(rows[index, _PROSE_LINE])
            if numeric[index]:
                raise InputError(f"{self._source}: {which} {_DIGITS_FAULT}")
            if not foreign[index]:
                raise InputError(f"{self._source}: {which} holds text that is not {wanted}{where}")
            likeness = "protein or prose" if self._alphabet == DNA else "prose"
            error = WrongAlphabetError(
                f"{self._source}: {which} looks like {likeness}, not {wanted}{where}: "
                f"{rows[index, _FOREIGNERS] / batch.lengths[index]:.0%} of its characters are no "
                f"{wanted} code"
            )
            error.from_the_start = index + self._records_before == 0
            raise error

    def _at_line(self, line: int) -> str:
        return f", at line {line + self._first_line - 1}" if line and self._first_line else ""

    def _broken(self, status: int) -> InputError:
        if status == _STRAY_READ:
            where = self._at_line(max(self._scan.state[[_FEEDS, _RETURNS]]) + 1)
            return InputError(f"{self._source}: a FASTQ header follows other sequence{where}; split the file")
        if self._scan.is_bare:
            self._finish_batch()  # prose may hold a ">" too, and is better called prose
            return InputError(f"{self._source}: there is text before the first '>' header; remove it")
        faults = {
            _STRAY_HEADER: "has no '+' line",
            _NO_READ_HEADER: "is followed by a line that does not start with '@'",
            _QUALITY_LENGTH: "does not have one quality for each base",
        }
        return self._format_error(_DIGITS_FAULT if _too_numeric(self._scan.records[0]) else faults[status])

    def _format_error(self, fault: str) -> InputError:
        number = self._records_before + self._closed_records() + 1
        return InputError(f"{self._source}: FASTQ read {number:,} {fault}")
