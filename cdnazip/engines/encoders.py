"""From intervals of [0, 2**24) to the words of a range coder: constriction, or a twin that writes the same.

The twin is for platforms that constriction has no build for, such as Linux on Arm.
"""

from functools import cache
from importlib.util import find_spec

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, u32, u64

PRECISION = 24
WHOLE = 1 << PRECISION  # probability 1
_WORD_BITS = 32


class ConstrictionEncoder:
    def __init__(self) -> None:
        from constriction import stream

        self._encoder = stream.queue.RangeEncoder()
        # Whole weights that sum to 2**24 - 3 become exactly those numbers plus one.
        self._family = stream.model.Categorical(perfect=False)

    def encode(self, intervals: Array) -> None:
        """Each is an int64, start << 32 | width."""
        symbols, weights = as_symbols(intervals)
        self._encoder.encode(symbols, self._family, weights)

    def finish(self) -> Array:
        return self._encoder.get_compressed()


def as_symbols(intervals: Array) -> tuple[Array, Array]:
    symbols, weights = np.empty(len(intervals), np.int32), np.empty((len(intervals), 3), np.float32)
    _as_symbols(intervals, symbols, weights)
    return symbols, weights


@kernel
def _as_symbols(intervals: Array, symbols: Array, weights: Array) -> None:
    """Each interval as one of three symbols, whose widths less one are its `weights`.

    No symbol may be empty, so an interval at an end has the other two on one side.
    """
    for row in range(len(intervals)):
        low, width = intervals[row] >> 32, intervals[row] & 0xFFFFFFFF
        symbol, first, second = 1, low, width
        if low == 0:
            symbol, first, second = 0, width, 1
        elif low + width == WHOLE:
            symbol, first, second = 2, 1, low - 1
        symbols[row] = symbol
        weights[row, 0], weights[row, 1], weights[row, 2] = first - 1, second - 1, WHOLE - first - second - 1


class TwinEncoder:
    """Its words are constriction's, but for zeros at the end."""

    def __init__(self) -> None:
        self._bounds = np.array([0, 2**64 - 1], u64)  # the range's lower end after the words, and its extent
        self._words, self._count = np.empty(1, u32), 0

    def encode(self, intervals: Array) -> None:
        needed = self._count + len(intervals) + 1  # a word for each at most, and the last
        if needed > len(self._words):
            self._words, written = np.empty(2 * needed, u32), self._words[: self._count]
            self._words[: self._count] = written
        self._count = _narrow(self._bounds, intervals, self._words, self._count)

    def finish(self) -> Array:
        _seal(self._bounds, self._words, self._count)
        return self._words[: self._count + 1]


@kernel
def _add(low: int, amount: int, words: Array, count: int) -> int:
    """`low + amount`, whose carry goes to the `count` words that come before it."""
    low += amount
    if low < amount:
        for at in range(count - 1, -1, -1):
            words[at] += u32(1)
            if words[at]:
                break
    return low


@kernel
def _narrow(bounds: Array, intervals: Array, words: Array, count: int) -> int:
    """Returns how many words there are now."""
    low, extent = bounds
    for interval in intervals:
        unit = extent >> u64(PRECISION)
        low, extent = _add(low, unit * u64(interval >> 32), words, count), unit * u64(interval & 0xFFFFFFFF)
        if extent >> u64(_WORD_BITS) == 0:
            words[count] = low >> u64(_WORD_BITS)
            low, extent, count = low << u64(_WORD_BITS), extent << u64(_WORD_BITS), count + 1
    bounds[0], bounds[1] = low, extent
    return count


@kernel
def _seal(bounds: Array, words: Array, count: int) -> None:
    """The last word is the least that lies in the range when zeros follow it."""
    words[count] = _add(bounds[0], u64((1 << _WORD_BITS) - 1), words, count) >> u64(_WORD_BITS)


@cache
def encoder_class() -> type[ConstrictionEncoder | TwinEncoder]:
    return ConstrictionEncoder if find_spec("constriction") else TwinEncoder
