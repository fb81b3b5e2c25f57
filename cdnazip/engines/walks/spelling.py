"""Walks to letters."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.graph import (
    LITERAL,
    RUN,
    Graph,
    expect_half,
    insert_length,
    insert_of,
    source_of,
    target_of,
)
from cdnazip.engines.walks.walk import BATCH_SIZE, IS_TURNED, ORDER, STEPS_END, Walks
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    element,
    i64,
    load,
    permutation,
    reinterpret,
    splat,
    store,
    u8,
    u64,
    where,
)
from cdnazip.sequence.packed import WORD, word_at

_A, _C, _G, _T = b"ACGT"
_each_byte_four_times = permutation(at // 4 for at in range(WORD))
_LOW_BITS = np.tile(np.array([1, 4, 16, 64], np.uint8), WORD // 4)
_HIGH_BITS = _LOW_BITS * 2
_AHEAD = 8


class Route(NamedTuple):
    """A piece's decoded walks. Later pieces leave it as it is, so any thread may spell it."""

    graph: Graph
    walks: Walks

    def spell(self, text: Array, letters: Array) -> Array:
        """From a packed text's words into `letters`, which has slack. Returns the records' ends."""
        ends = np.empty(self.walks.records.shape[1], np.int64)
        spell_walks(self.graph, text, self.walks.steps, self.walks.records, letters, ends)
        return ends


@kernel
def _letters(word: int) -> Vector:
    packed = reinterpret(splat(word, 1), u8)
    spread = _each_byte_four_times(packed, packed)
    low, high = spread & load(_LOW_BITS, 0, WORD) != 0, spread & load(_HIGH_BITS, 0, WORD) != 0
    return where(high, where(low, splat(u8(_T), WORD), _G), where(low, splat(u8(_C), WORD), _A))


@kernel
def course(records: Array, number: int, first: int) -> tuple[int, int, int, int]:
    """Of the file's record of that number, given the `first` of the batch that held the one before.

    Returns its own batch's first, the steps with which it is begun and ended, and whether it is turned.
    """
    first = number if number == first + records[BATCH_SIZE, first] else first
    record = first + records[ORDER, number]
    start, end = records[STEPS_END, record - 1] if record else 0, records[STEPS_END, record] - 1
    return (first, end, start, 1) if records[IS_TURNED, record] else (first, start, end, 0)


@kernel
def spell_walks(graph: Graph, text: Array, steps: Array, records: Array, letters: Array, ends: Array) -> None:
    """Write the records in the file's order, and the letters up to the end of each. `letters` has slack."""
    written = first = i64(0)
    for number in range(records.shape[1]):
        first, at, end, turned = course(records, number, first)
        direction = 1 - 2 * turned
        place = target_of(graph, i64(element(steps, at)) ^ turned)
        while at != end:
            at += direction
            later = i64(element(steps, min(max(at + _AHEAD * direction, 0), len(steps) - 1)))
            expect_half(graph, later)
            half = i64(element(steps, at)) ^ turned
            source, insert = source_of(graph, half), insert_of(graph, half)
            for offset in range(0, source - place, WORD):
                store(letters, written + offset, _letters(word_at(text, place + offset)))
            written, place = written + source - place, target_of(graph, half)
            if insert & 3 == RUN:
                for offset in range(0, insert_length(insert), WORD):
                    store(letters, written + offset, splat(u8(insert >> 2), WORD))
            else:
                word = u64(insert >> 7) if insert & 3 == LITERAL else word_at(text, source) ^ u64(insert >> 2)
                store(letters, written, _letters(word))
            written += insert_length(insert)
        ends[number] = written
