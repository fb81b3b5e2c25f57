"""Sixteen interleaved rANS coders, one for each lane, that share one stream of 16-bit words.

The range coder of the other engines settles one four-way choice after another. Here a whole quality is one
symbol, and no lane waits for another's state.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, get, put, rows
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    i64,
    mask_bits,
    trailing_zeros,
    u32,
    u64,
    where,
)

PRECISION = 16  # bits of a probability, and of a word
WHOLE = 1 << PRECISION
CHUNK_STEPS = 1 << 18  # rANS encodes backwards, so this many steps' intervals wait in memory
_LOWEST = 1 << 32  # a state is at least this, and fits in _STATE_WORDS
_STATE_WORDS = 3


class Coder(NamedTuple):
    decoding: bool
    intervals: Array  # uint32 [step in the chunk, lane], start << 16 | width: the encoder's
    words: Array  # uint16: the decoder's input
    states: Array  # int64 [lane]
    cursor: Array  # int64 [1]: the words read


def new_encoder(steps: int) -> Coder:
    return _coder(False, min(steps, CHUNK_STEPS), np.zeros(1, np.uint16))


def new_decoder(stream: memoryview) -> Coder:
    """Any bytes decode to some symbols. Past the stream's end, every word is zero."""
    words = np.zeros(len(stream) // 2 + 1, np.uint16)
    words[:-1] = np.frombuffer(stream, "<u2", len(words) - 1)
    return _coder(True, 1, words)


def _coder(decoding: bool, steps: int, words: Array) -> Coder:
    return Coder(decoding, rows(steps, u32), words, rows(1, i64)[0], np.zeros(1, np.int64))


def write_chunk(intervals: Array) -> bytes:
    words = np.empty(intervals.size + _STATE_WORDS * LANES, np.uint16)
    first = _write_backwards(intervals, np.full(LANES, _LOWEST, np.int64), words)
    return words[first:].astype("<u2", copy=False).tobytes()


@kernel
def _write_backwards(intervals: Array, states: Array, words: Array) -> int:
    """Fill `words` from the end, and return the first that is used."""
    first = len(words)
    for index in range(intervals.size - 1, -1, -1):
        interval, lane = i64(element(intervals, index)), u64(index % LANES)
        start, width, state = interval >> PRECISION, interval & WHOLE - 1, states[lane]
        words[u64(first - 1)] = state
        is_full = i64(state >= width * _LOWEST)
        first, state = first - is_full, state >> is_full * PRECISION
        states[lane] = state + start + i64(u64(state) // u64(width)) * (WHOLE - width)
    for index in range(_STATE_WORDS * LANES):
        words[u64(first - 1 - index)] = states[u64(LANES - 1 - index % LANES)] >> index // LANES * PRECISION
    return first - _STATE_WORDS * LANES


@kernel
def _word(coder: Coder, cursor: int) -> int:
    return i64(element(coder.words, min(cursor, len(coder.words) - 1)))


@kernel
def next_slots(coder: Coder, step: int) -> Vector:
    """In decoding, the point of [0, WHOLE) that each lane's next symbol covers."""
    if coder.decoding and step % CHUNK_STEPS == 0:
        cursor = element(coder.cursor, 0)
        for index in range(_STATE_WORDS * LANES):
            higher = element(coder.states, index % LANES) if index >= LANES else 0
            coder.states[u64(index % LANES)] = higher << PRECISION | _word(coder, cursor + index)
        coder.cursor[0] = cursor + _STATE_WORDS * LANES
    return convert(get(coder.states, 0), u32) & WHOLE - 1


@kernel
def code_intervals(coder: Coder, step: int, start: Vector, width: Vector) -> None:
    """Note each lane's interval for `write_chunk`, or in decoding move past it."""
    if not coder.decoding:
        put(coder.intervals, step % CHUNK_STEPS, start << PRECISION | width)
        return
    states, cursor = get(coder.states, 0), element(coder.cursor, 0)
    states = (states >> PRECISION) * convert(width, i64) + (states & WHOLE - 1) - convert(start, i64)
    is_low = states < _LOWEST
    put(coder.states, 0, where(is_low, states << PRECISION, states))
    waiting = mask_bits(is_low)
    while waiting:
        coder.states[u64(trailing_zeros(waiting))] |= _word(coder, cursor)
        waiting, cursor = waiting & waiting - 1, cursor + 1
    coder.cursor[0] = cursor
