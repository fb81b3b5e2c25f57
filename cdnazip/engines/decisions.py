"""Yes-or-no decisions through the range coder, and numbers made of them.

One function serves both directions: it takes the value to encode, which a decoder ignores, and returns the
value coded. Successive decisions narrow one interval, which becomes a symbol of the range coder when it
gets small.
"""

import numpy as np

from cdnazip.engines.coder import PRECISION, WHOLE, Coder, Encoder
from cdnazip.errors import CdnazipError
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, leading_zeros, u64

_NARROWEST = 1 << 16  # so a symbol carries at least a byte
_WORD_BITS = 32

# Coder.registers. The first three are the range coder's. The interval under way starts at _LOW, and has
# lost _SPENT of its width.
_RANGE, _OFFSET, _CURSOR, _LOW, _SPENT = range(5)

# A counter is two float32: P(yes) less a half, and the number of times seen. So zeros are a fresh one.
COUNTER = 2
_MEMORY = f32(1000)  # decisions; beyond so many, a counter forgets
_LEAST = f32(2.0**-16)

# A number's counters are a tree for its bit length, and for each length a tree for its next three bits.
_LENGTH_BITS, _MODELLED_BITS = 6, 3
NUMBER = COUNTER * ((1 << _LENGTH_BITS) + (1 << _LENGTH_BITS + _MODELLED_BITS))


class DecisionEncoder(Encoder):
    """`capacity` is in symbols, of which a byte of output takes one at most."""

    def drain(self) -> None:
        if self.state.registers[_CURSOR] >= len(self.state.intervals):
            raise CdnazipError("the range coder was given more than it has room for")
        super().drain()

    def finish(self) -> bytes:
        registers = self.state.registers
        self.drain()
        if spent := int(registers[_SPENT]):
            self.state.intervals[0], registers[_CURSOR] = int(registers[_LOW]) << 32 | WHOLE - spent, 1
        return super().finish()


def fresh_counters(count: int) -> Array:
    return np.zeros(count, np.float32)


@kernel
def code_bit(coder: Coder, chance: float, yes: int) -> int:
    """`chance` is P(yes) as a float32 from 0 to 1. Either answer can always be coded. Returns 0 or 1."""
    registers = coder.registers
    width = WHOLE - i64(registers[_SPENT])
    share = min(max(i64(f32(chance) * f32(width)), 1), width - 1)  # of yes, which comes first
    if coder.decoding:
        edge = (registers[_RANGE] >> u64(PRECISION)) * u64(share)
        yes = i64(registers[_OFFSET] < edge)
        if not yes:
            registers[_OFFSET] -= edge
    elif not yes:
        registers[_LOW] += u64(share)
    width = share if yes else width - share
    if width < _NARROWEST:
        _close_symbol(coder, width)
        width = WHOLE
    registers[_SPENT] = WHOLE - width
    return 1 if yes else 0


@kernel
def _close_symbol(coder: Coder, width: int) -> None:
    registers = coder.registers
    cursor = i64(registers[_CURSOR])
    if coder.decoding:
        extent = (registers[_RANGE] >> u64(PRECISION)) * u64(width)
        if extent >> u64(_WORD_BITS) == 0:
            word = element(coder.words, min(cursor, len(coder.words) - 1))
            registers[_OFFSET] = registers[_OFFSET] << u64(_WORD_BITS) | word
            extent, registers[_CURSOR] = extent << u64(_WORD_BITS), cursor + 1
        registers[_RANGE] = extent
    else:
        coder.intervals[u64(min(cursor, len(coder.intervals) - 1))] = i64(registers[_LOW]) << 32 | width
        registers[_CURSOR], registers[_LOW] = cursor + 1, 0


@kernel
def symbols_waiting(coder: Coder) -> int:
    """In an encoder, since it was last drained."""
    return i64(coder.registers[_CURSOR])


@kernel
def code_counted(coder: Coder, counters: Array, at: int, yes: int) -> int:
    """A decision by the counter at `counters[at]`, which learns from it."""
    lean, seen = element(counters, at), element(counters, at + 1)
    yes = code_bit(coder, min(max(lean + f32(0.5), _LEAST), f32(1) - _LEAST), yes)
    counters[u64(at)] = lean + (f32(yes) - f32(0.5) - lean) / (seen + f32(1.7))
    counters[u64(at + 1)] = min(seen + f32(1), _MEMORY)
    return yes


@kernel
def code_symbol(coder: Coder, counters: Array, at: int, bits: int, value: int) -> int:
    """A value of so many `bits`, highest first, by a tree of 2**bits counters from `at`."""
    node = 1
    for bit in range(bits - 1, -1, -1):
        node += node + code_counted(coder, counters, at + COUNTER * node, value >> bit & 1)
    return node - (1 << bits)


@kernel
def code_below(coder: Coder, limit: int, value: int) -> int:
    """One of `limit` equally likely values from 0."""
    low = 0
    while limit > 1:
        half = limit >> 1
        if code_bit(coder, f32(half) / f32(limit), value - low < half):
            limit = half
        else:
            low, limit = low + half, limit - half
    return low


@kernel
def code_number(coder: Coder, counters: Array, at: int, value: int) -> int:
    """A value from 0 to 2**48 - 2, by the NUMBER floats from `at`."""
    value += 1
    length, result, left = 63 - leading_zeros(i64(value) | 1), 1, 0
    bits, part = _LENGTH_BITS, length
    for stage in range(2):  # the length, then the leading bits: a loop, so that the code is inlined once
        part = code_symbol(coder, counters, at, bits, part)
        if stage == 0:
            length = min(part, 47)
            bits = min(length, _MODELLED_BITS)
            left = length - bits
            at += COUNTER * ((1 << _LENGTH_BITS) + (length << _MODELLED_BITS))
            part = value >> left
        else:
            result = 1 << bits | part
    return (result << left | code_below(coder, 1 << left, value & (1 << left) - 1)) - 1
