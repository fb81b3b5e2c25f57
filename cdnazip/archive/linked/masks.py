"""Soft-masking, predicted from the case that each place of the text had when a record last passed over it.

Related genomes are masked alike, and their thousands of lower-case runs would cost more than their walks.
"""

from enum import IntEnum

import numpy as np

from cdnazip.archive.container import damaged
from cdnazip.archive.streams.fasta import LOWER
from cdnazip.engines.walks import Route, copies_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, trailing_zeros, u64
from cdnazip.kernels.tapes import SLACK, blank_tape, put_number, take_number

# A block with fewer bytes of spelling is not masked, though some of its records may be in lower case.
_FEWEST_BYTES, _MOST_LETTERS_PER_BYTE = 16, 10_000
_BITS = 64


class Masking(IntEnum):
    """What a block's spelling stream holds."""

    NONE = 0  # the spelling
    LEARNED = 1  # the spelling, which the text's mask takes on
    PREDICTED = 2  # where the case is not as the text's mask says; the mask then takes it on


class TextMask:
    """It must get the blocks in order. A *bitmap* has a bit for each letter or place, 1 for lower case."""

    def __init__(self) -> None:
        self._bitmap = np.zeros(0, np.uint64)

    def encode(self, spelling: Array, route: Route) -> tuple[Masking, Array]:
        letters = route.walks.letters
        if len(spelling) < max(_FEWEST_BYTES, letters // _MOST_LETTERS_PER_BYTE):
            return Masking.NONE, spelling
        if (cases := _bitmap_of(spelling, letters)) is None:
            return Masking.NONE, spelling
        surprises = _changes_of(self._exchange(cases, route, is_cases=True), letters)
        return (
            (Masking.PREDICTED, surprises) if len(surprises) < len(spelling) else (Masking.LEARNED, spelling)
        )

    def decode(self, masking: Masking, stream: Array, route: Route) -> Array:
        """The spelling."""
        if masking == Masking.NONE:
            return stream
        if (bitmap := _bitmap_of(stream, route.walks.letters)) is None:
            raise damaged("its lower case does not fit its letters")
        other = self._exchange(bitmap, route, is_cases=masking == Masking.LEARNED)
        return stream if masking == Masking.LEARNED else _changes_of(other, route.walks.letters)

    def _exchange(self, bitmap: Array, route: Route, *, is_cases: bool) -> Array:
        """The surprises for the letters' cases, or the cases for the surprises."""
        if len(self._bitmap) < (words := route.walks.text_end // _BITS + 2):
            larger = np.zeros(max(words, len(self._bitmap) * 3 // 2), np.uint64)
            larger[: len(self._bitmap)], self._bitmap = self._bitmap, larger
        other, ending = np.zeros_like(bitmap), [[route.walks.letters, 0, 0]]
        _predict(self._bitmap, np.concatenate([copies_of(route), ending]), bitmap, other, is_cases)
        return other


def _bitmap_of(changes: Array, letters: int) -> Array | None:
    """None unless they change the case alone, within the letters."""
    bitmap = np.zeros(letters // _BITS + 2, np.uint64)
    return bitmap if _paint(changes, letters, bitmap) else None


def _changes_of(bitmap: Array, letters: int) -> Array:
    tape = blank_tape(letters + SLACK)  # no number is longer than the letters that it moves on, but the first
    return tape[: _scan(bitmap, letters, tape)].copy()


@kernel
def _ones(count: int) -> int:
    """From 1 to 64 of them."""
    return ~u64(0) >> u64(_BITS - count)


@kernel
def _get(bitmap: Array, at: int, count: int) -> int:
    shift = u64(at & _BITS - 1)
    low, high = element(bitmap, at >> 6) >> shift, element(bitmap, (at >> 6) + 1) << u64(1) << u64(63) - shift
    return (low | high) & _ones(count)


@kernel
def _flip(bitmap: Array, at: int, bits: int) -> None:
    shift = u64(at & _BITS - 1)
    bitmap[u64(at >> 6)] ^= bits << shift
    bitmap[u64((at >> 6) + 1)] ^= bits >> u64(1) >> u64(63) - shift


@kernel
def _backwards(bits: int, count: int) -> int:
    keep, width = ~u64(0), u64(_BITS // 2)
    while width:
        keep ^= keep << width
        bits, width = bits >> width & keep | (bits & keep) << width, width >> u64(1)
    return bits >> u64(_BITS - count)


@kernel
def _paint(changes: Array, letters: int, bitmap: Array) -> bool:
    at = read = i64(0)
    is_lower = False
    while True:
        change, is_last = (letters - at) * 4 + LOWER, read == len(changes)
        if not is_last:
            change, read = take_number(changes, read)
        stop = at + (change >> 2)
        if change & 3 != LOWER or not at <= stop <= letters:
            return False
        for start in range(at, stop if is_lower else at, _BITS):
            _flip(bitmap, start, _ones(min(stop - start, _BITS)))
        if is_last:
            return True
        at, is_lower = stop, not is_lower


@kernel
def _scan(bitmap: Array, letters: int, tape: Array) -> int:
    written = last = i64(0)
    before = u64(0)
    for start in range(0, letters, _BITS):
        word = element(bitmap, start >> 6)
        edges, before = (
            (word ^ (word << u64(1) | before)) & _ones(min(letters - start, _BITS)),
            word >> u64(63),
        )
        while edges:
            at, edges = start + i64(trailing_zeros(edges)), edges & edges - u64(1)
            written, last = put_number(tape, written, (at - last) * 4 + LOWER), at
    return written


@kernel
def _predict(mask: Array, copies: Array, given: Array, other: Array, is_cases: bool) -> None:
    """A letter that is no copy is expected to have the case of the last one that is."""
    letter, last_case = i64(0), u64(0)
    for row in range(len(copies)):
        first, place, length = copies[row, 0], copies[row, 1], copies[row, 2]
        for start in range(letter, first, _BITS):
            count = min(first - start, _BITS)
            _flip(other, start, _get(given, start, count) ^ _ones(count) * last_case)
        for done in range(0, length, _BITS):
            count = min(length - done, _BITS)
            at = place + done if place > 0 else -place - done - count
            held, known = _get(mask, at, count), _get(given, first + done, count)
            found = known ^ (held if place > 0 else _backwards(held, count))
            cases = known if is_cases else found
            _flip(other, first + done, found)
            _flip(mask, at, held ^ (cases if place > 0 else _backwards(cases, count)))
            last_case = cases >> u64(count - 1)
        letter = first + length
