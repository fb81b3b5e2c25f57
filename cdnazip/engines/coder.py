"""The range coder: `encoders` writes the words, and a twin of constriction's decoder runs inside the kernels.

A symbol of constriction's is an interval of [0, 2**24). Successive bases narrow one such interval
until it is too small to divide accurately, so one symbol carries about six ordinary bases.
Frozen: every released engine depends on these intervals.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.encoders import PRECISION as PRECISION
from cdnazip.engines.encoders import WHOLE as WHOLE
from cdnazip.engines.encoders import encoder_class
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array, element, i64, u64

_NARROWEST = 1 << 13  # an interval below this takes no more bases
_WORD_BITS = 32

# Coder.registers: the decoder's range, its distance from the range's lower end, and a cursor, which
# counts the words read in decoding and the symbols waiting in encoding.
_RANGE, _OFFSET, _CURSOR = range(3)


class Coder(NamedTuple):
    """What a kernel needs in order to code bases, in either direction."""

    decoding: bool
    registers: Array  # uint64
    words: Array  # uint32: the decoder's input
    intervals: Array  # int64, start << 32 | width: the symbols that wait to be encoded


def _coder(decoding: bool, words: Array, capacity: int) -> Coder:
    return Coder(decoding, aligned_zeros(8, np.uint64), words, np.empty(capacity, np.int64))


class Encoder:
    """Call `drain` at least once in every `capacity` bases that a kernel codes into `state`."""

    def __init__(self, capacity: int) -> None:
        self.state = _coder(False, np.empty(0, np.uint32), capacity)
        self._encoder = encoder_class()()

    def drain(self) -> None:
        if count := int(self.state.registers[_CURSOR]):
            self._encoder.encode(self.state.intervals[:count])
            self.state.registers[_CURSOR] = 0

    def finish(self) -> bytes:
        """Big-endian words, less the zero bytes at the end, which the decoder supplies."""
        self.drain()
        return self._encoder.finish().astype(">u4").tobytes().rstrip(b"\0")


def decoder(payload: bytes | memoryview) -> Coder:
    """Any bytes decode to some bases: the container's checksums decide whether they are the right ones."""
    words = np.zeros(len(payload) // 4 + 3, np.uint32)
    words.view(np.uint8)[: len(payload)] = np.frombuffer(payload, np.uint8)
    words[:] = words.view(">u4")
    state = _coder(True, words, 0)
    state.registers[_RANGE] = 2**64 - 1
    state.registers[_OFFSET] = int(words[0]) << _WORD_BITS | int(words[1])
    state.registers[_CURSOR] = 2
    return state


@kernel
def code_bases(coder: Coder, cuts: Array, bases: Array, count: int) -> None:
    """Encode `bases[:count]`, or decode into it.

    `cuts` is uint32 [5, n]. Its column for a base holds 0, P(A), P(A or C), P(A, C or G) and 1, in
    units of 2**-24, never falling. A base of probability zero can still be coded.
    """
    if coder.decoding:
        _decode(coder, cuts, bases, count)
    else:
        _encode(coder, cuts, bases, count)


@kernel
def _boundary(cuts: Array, column: int, base: int, width: int) -> int:
    """Where `base` starts in an interval of `width`, of which every base gets at least one unit."""
    return (i64(element(cuts, base * cuts.shape[1] + column)) * (width - 4) >> PRECISION) + base


@kernel
def _encode(coder: Coder, cuts: Array, bases: Array, count: int) -> None:
    waiting, low, width = i64(coder.registers[_CURSOR]), 0, WHOLE
    for column in range(count):
        base = i64(element(bases, column))
        start = _boundary(cuts, column, base, width)
        low, width = low + start, _boundary(cuts, column, base + 1, width) - start
        coder.intervals[u64(waiting)] = low << 32 | width
        full = -i64((width < _NARROWEST) | (column == count - 1))
        waiting, low, width = waiting - full, low & ~full, width & ~full | WHOLE & full
    coder.registers[_CURSOR] = waiting


@kernel
def _decode(coder: Coder, cuts: Array, bases: Array, count: int) -> None:
    extent, offset = coder.registers[_RANGE], coder.registers[_OFFSET]
    cursor = i64(coder.registers[_CURSOR])
    unit, width = extent >> u64(PRECISION), WHOLE
    for column in range(count):
        first, second = _boundary(cuts, column, 1, width), _boundary(cuts, column, 2, width)
        third = _boundary(cuts, column, 3, width)
        # Arithmetic instead of branches, which would be mispredicted at nearly every base.
        past_first = -i64(offset >= unit * u64(first))
        past_second = -i64(offset >= unit * u64(second))
        past_third = -i64(offset >= unit * u64(third))
        base = -(past_first + past_second + past_third)
        start = (first & past_first) + (second - first & past_second) + (third - second & past_third)
        end = (
            first
            + (second - first & past_first)
            + (third - second & past_second)
            + (width - third & past_third)
        )
        bases[u64(column)] = base
        offset, width = offset - unit * u64(start), end - start
        if width < _NARROWEST or column == count - 1:
            extent = unit * u64(width)
            if extent >> u64(_WORD_BITS) == 0:
                word = element(coder.words, min(cursor, len(coder.words) - 1))
                extent, offset = extent << u64(_WORD_BITS), offset << u64(_WORD_BITS) | word
                cursor += 1
            unit, width = extent >> u64(PRECISION), WHOLE
    coder.registers[_RANGE], coder.registers[_OFFSET], coder.registers[_CURSOR] = extent, offset, cursor
