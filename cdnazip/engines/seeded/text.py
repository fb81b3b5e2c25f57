"""The past, at two bits a base, with its reverse complement: a match on either strand moves forward.

    | margin | reference | input | margin | the same, reversed and complemented | one tail for each lane |
    0                                    half                                 2 * half

All stripes share the two halves, which change only between rounds. A stripe reads its own latest
bases from its tail, a ring that is always up to date.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.seeded.stripes import WORD, Stripes, position
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, get, put, rows
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    gather,
    minimum,
    prefetch,
    scatter,
    u8,
    u32,
    u64,
    where,
)

MARGIN = 256  # bases
LONGEST_ROUND = 512  # steps
_TAIL = 2048  # bases
_TAIL_BYTES = _TAIL // 4 + 64  # the ring, a copy of its first 8 bytes, and a word that idle lanes write to
_NOWHERE = _TAIL // 4 + 16


class Text(NamedTuple):
    """One group's view of the text."""

    packed: Array  # uint8, shared
    half: int
    tails: Array  # uint32 row: where in `packed` each lane's tail starts
    unpublished: Array  # uint32 [word of the round, strand] rows


def new_texts(half: int, groups: int) -> list[Text]:
    packed = aligned_zeros(half // 2 + 64 + groups * LANES * _TAIL_BYTES, u8)
    tails = (half // 2 + 64 + np.arange(groups * LANES, dtype=u32) * _TAIL_BYTES).reshape(groups, 1, LANES)
    return [Text(packed, half, own, rows((LONGEST_ROUND // WORD, 2), u32)) for own in tails]


@kernel
def read_word(text: Text, stripes: Stripes, source: Vector) -> Vector:
    """The 16 bases from `source`. Those that the stripe has not reached read as A."""
    clock = stripes.clock[0]
    lag = position(stripes) - source
    own = lag - 1 < min(clock, _TAIL - 4 * WORD)
    at = where(own, clock - lag & _TAIL - 1, minimum(source, 2 * text.half))
    stored = gather(text.packed, (at >> 2) + where(own, get(text.tails, 0), 0), u64)
    newest = convert(get(stripes.recent, 0), u64) << 32 | convert(get(stripes.recent, 1), u64)
    near = lag - 1 < 2 * WORD
    return convert(where(near, newest, stored) >> convert(where(near, 64 - 2 * lag, (at & 3) * 2), u64), u32)


@kernel
def read_ahead(text: Text, stripes: Stripes, diagonal: Vector) -> Vector:
    """What a match predicts for the next 16 bases. One that overlaps them repeats with its period."""
    word = read_word(text, stripes, position(stripes) + diagonal)
    shift = minimum(0 - diagonal, WORD) * 2
    for _ in range(4):
        word |= where(shift < 32, word << (shift & 31), 0)
        shift += shift
    return word


@kernel
def expect_read(text: Text, source: Vector) -> None:
    prefetch(text.packed, source >> 2)


@kernel
def note_word(text: Text, stripes: Stripes, round_steps: int) -> None:
    """After every 16th base: extend the tails, and keep the word for `publish_text`."""
    start = stripes.clock[0] - WORD
    word = get(stripes.recent, 0)
    ring = get(text.tails, 0) + start % _TAIL // 4
    scatter(text.packed, ring, word)
    if start % _TAIL < 2 * WORD:
        scatter(text.packed, ring + _TAIL // 4, word)
    row = start % round_steps // WORD * 2
    put(text.unpublished, row, word)
    put(text.unpublished, row + 1, get(stripes.reverse, 1))


@kernel
def publish_text(text: Text, stripes: Stripes, round_steps: int) -> None:
    for word in range(round_steps // WORD):
        offset = stripes.clock[0] - round_steps + word * WORD
        forward = get(stripes.start, 0) + offset
        real, nowhere = get(stripes.length, 0) > offset, get(text.tails, 0) + _NOWHERE
        for strand in range(2):
            target = 2 * text.half - WORD - forward if strand else forward
            scatter(text.packed, where(real, target >> 2, nowhere), get(text.unpublished, 2 * word + strand))
