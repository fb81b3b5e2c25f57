"""What the reader drops from a file: its qualities, and each record's own bytes.

A `Tap` sees the text on its way to the reader. The reader has checked each batch before it is cut here.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.letters import GRADE_BITS, UNKNOWN, Queries, spans_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, trailing_zeros, u8, u64
from cdnazip.sequence.names import FIRST_WORDS

_FIRST_MARK = re.compile(rb"(?:\s|\xef\xbb\xbf|[;#][^\r\n]*[\r\n])*+([^;#])")
_FLAT_ENDINGS = {FIRST_WORDS["genbank"].encode(): ".gb", FIRST_WORDS["embl"].encode(): ".embl"}
_FLAT_ENTRY = re.compile(
    rb"(%b).*?[\r\n]//[ \t]*(?:\r\n?|\n)?" % b"|".join(_FLAT_ENDINGS),
    re.DOTALL,
)
_LF, _CR, _SPACE, _FASTA_MARK, _FASTQ_MARK, _PLUS, _SEMICOLON, _HASH = b"\n\r >@+;#"
_LANES = 32
# A read has Phred+64 if its lowest and highest qualities are like these. As Phred+33, none would be below 26
# and its best would be 57 to 73, which is above what short reads get and below what HiFi reads do.
_LOWEST_OLD, _LEAST_TOP_OLD, _HIGHEST_OLD = b";Zj"


class Verbatim(NamedTuple):
    text: bytes
    spans: Array  # int64 [record, 2]
    ending: str  # for a file of such records


class Tap:
    def __init__(self, keep: bool, is_compressed: bool) -> None:
        self._keep, self._text, self._mark = keep, bytearray(), b""
        self._compression = ".gz" * is_compressed

    def through(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if self._keep or self._mark in (b"", b"@"):
                self._text += chunk
            if not self._mark and (found := _FIRST_MARK.match(self._text)):
                self._mark = bytes(found[1])
                del self._text[: found.start(1)]
            yield chunk

    def take(self, queries: Queries) -> Verbatim | None:
        """Grade the letters of the next records. Return their bytes, if those are to be kept."""
        bounds = np.zeros(len(queries.spans) + 1, i64)
        if self._mark == b"@":
            _cut_fastq(np.frombuffer(self._text, u8), queries, bounds)
            ending = ".fq"
        elif not self._keep:
            return None
        elif self._mark == b">":
            _cut_fasta(np.frombuffer(self._text, u8), bounds)
            ending = ".fa"
        else:
            ending, bounds[1:] = ".txt", len(self._text)
            for record, entry in zip(range(1, len(bounds)), _FLAT_ENTRY.finditer(self._text), strict=False):
                ending, bounds[record] = _FLAT_ENDINGS[bytes(entry[1])], entry.end()
        text, self._text = self._text, self._text[bounds[-1] :]
        if not self._keep:
            return None
        return Verbatim(bytes(text), spans_of(bounds)[:, 0], ending + self._compression)


@kernel
def _next_line(text: Array, at: int) -> int:
    while at + _LANES <= len(text):
        part = load(text, at, _LANES)
        found = mask_bits((part == _LF) | (part == _CR))
        if found:
            return at + trailing_zeros(found) + 1
        at += _LANES
    while at < len(text) and text[at] != _LF and text[at] != _CR:
        at += 1
    return min(at + 1, len(text))


@kernel
def _past_blanks(text: Array, at: int) -> int:
    while at < len(text) and text[at] <= _SPACE:
        at += 1
    return at


@kernel
def _find(text: Array, at: int, end: int, byte: int) -> int:
    while at < end and element(text, at) != byte:
        at += 1
    return at


@kernel
def _cut_fasta(text: Array, bounds: Array) -> None:
    """A header may follow bases on their line, where files were joined."""
    for record in range(1, len(bounds)):
        at = _past_blanks(text, _next_line(text, bounds[record - 1]))
        while at < len(text):
            end = _next_line(text, at)
            at = end if text[at] in (u8(_SEMICOLON), u8(_HASH)) else _find(text, at, end, _FASTA_MARK)
            if at < end:
                break
            at = _past_blanks(text, end)
        bounds[record] = at


@kernel
def _cut_fastq(text: Array, queries: Queries, bounds: Array) -> None:
    for record in range(len(bounds) - 1):
        at = _past_blanks(text, _next_line(text, bounds[record]))
        while at < len(text) and text[at] != _PLUS:
            at = _past_blanks(text, _next_line(text, at))
        letters = queries.letters[queries.spans[record, 0, 0] : queries.spans[record, 0, 1]]
        at = _grade(text, _past_blanks(text, _next_line(text, at)), letters)
        bounds[record + 1] = _find(text, at, len(text), _FASTQ_MARK)


@kernel
def _grade(text: Array, start: int, letters: Array) -> int:
    """Return where the qualities end. Those that are all alike are placeholders, and are not used."""
    end, count, lowest, highest = start, 0, u8(255), u8(0)
    while end < len(text) and count < len(letters):
        first, end = end, min(end + len(letters) - count, len(text))
        for at in range(first, end):
            quality = element(text, at)
            lowest, highest = min(lowest, quality if quality > _SPACE else u8(255)), max(highest, quality)
            count += i64(quality > _SPACE)
    if lowest >= highest:
        return end
    is_old = lowest >= _LOWEST_OLD and _LEAST_TOP_OLD <= highest <= _HIGHEST_OLD
    grades, at = GRADE_BITS[i64(is_old)], start
    for base in range(len(letters)):
        at = _past_blanks(text, at)
        if at == len(text):
            break
        letter = element(letters, base)
        letters[u64(base)] = letter & 3 | element(grades, element(text, at)) if letter != UNKNOWN else UNKNOWN
        at += 1
    return at
