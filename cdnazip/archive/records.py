"""The names and letters of the records in an archive, found without decoding its bases."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdnazip.archive.blocks import outline_block
from cdnazip.archive.container import ContainerReader, Source
from cdnazip.archive.streams import lines
from cdnazip.archive.streams.layout import copy_letters
from cdnazip.archive.streams.lines import LF, NINE, SPACE, ZERO, next_line
from cdnazip.archive.summary import RecordInfo
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.kernels.tapes import SLACK, blank_tape, put_byte

# Where the scan is in a header. A flat file's header has a keyword before the name.
_IN_KEYWORD, _BEFORE_NAME, _IN_NAME, _PAST_NAME = range(4)


class Scan(NamedTuple):
    """A block's records. The first goes on from the block before: `names[0]` is the rest of its name."""

    names: list[bytes]
    bounds: list[int]  # record n has `letters[bounds[n] : bounds[n + 1]]`
    letters: Array


class RecordScanner:
    """Scans the blocks of one file, in order."""

    def __init__(self) -> None:
        self.lines, self._naming = lines.new_scanner(), np.array([_PAST_NAME])

    def copy(self) -> "RecordScanner":
        twin = RecordScanner()
        twin.lines[:], twin._naming[:] = self.lines, self._naming
        return twin

    def scan(self, content: Array) -> Scan:
        size = len(content) - SLACK
        lines.prepare_block(self.lines, content, size)
        names, letters, bounds = blank_tape(size), blank_tape(size), np.zeros(size // 2 + 4, np.int32)
        name_bytes = _scan(self.lines, self._naming, content, size, names, bounds, letters)
        found = names[:name_bytes].tobytes().split(b"\n")
        return Scan(found, bounds[: len(found) + 1].tolist(), letters)


def list_records(source: Source) -> Iterator[RecordInfo]:
    scanner, name, length = RecordScanner(), None, 0
    for _, block in ContainerReader(source):
        names, bounds, _ = scanner.scan(outline_block(block))
        if name is not None:
            name, length = name + names[0], length + bounds[1]
        for next_name, start, stop in zip(names[1:], bounds[1:], bounds[2:], strict=False):
            if name is not None:
                yield RecordInfo(name.decode(errors="surrogateescape"), length)
            name, length = next_name, stop - start
    if name is not None:
        yield RecordInfo(name.decode(errors="surrogateescape"), length)


@kernel
def _scan(
    scanner: Array, naming: Array, content: Array, size: int, names: Array, bounds: Array, letters: Array
) -> int:
    """Returns the bytes used of `names`, in which a line feed starts each record."""
    start = name_bytes = letter_count = records = i64(0)
    while start < size:
        role, stop, after = next_line(scanner, content, start, size)
        flat = scanner[lines.FLAT] != 0
        if role == lines.HEADER:
            records, name_bytes = records + 1, put_byte(names, name_bytes, LF)
            bounds[u64(records)] = letter_count
            start, naming[0] = start + 1, _IN_KEYWORD if flat else _BEFORE_NAME
        while role in (lines.HEADER, lines.HEADER_REST) and start < stop and naming[0] != _PAST_NAME:
            byte = i64(element(content, start))
            blank = byte == SPACE or 9 <= byte <= 13 or (flat and byte == ord(";"))
            if blank == (naming[0] != _BEFORE_NAME):
                naming[0] += 1
            if naming[0] == _IN_NAME:
                name_bytes = put_byte(names, name_bytes, byte)
            start += 1
        while role in (lines.SEQUENCE, lines.PEPTIDE) and start < stop:
            length = copy_letters(content, start, letters, letter_count)
            start, letter_count = start + length + 1, letter_count + length
            if not flat and ZERO <= element(content, start - 1) <= NINE:  # samtools counts digits too
                letter_count += 1
                letters[u64(letter_count - 1)] = element(content, start - 1)
        start = after
    bounds[u64(records + 1)] = letter_count
    return name_bytes
