"""The *insert* of a short read: the part that came from the sample, and not from the library or the machine.

A read that is longer than its insert goes on into an adapter and then, on a two-colour sequencer, into a run
of G. One of a transcript may end in a run of A. No genome is expected to have those.
"""

import numpy as np

from cdnazip.analysis.classify.letters import UNKNOWN
from cdnazip.analysis.classify.matching.piece import Piece, mismatches
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    Array,
    convert,
    element,
    i64,
    load,
    mask_bits,
    splat,
    trailing_zeros,
    u32,
    u64,
)
from cdnazip.sequence.packed import MARGIN, WORD, word_at

# How they start: Illumina's TruSeq, Nextera and small RNA adapters, and MGI's for either mate.
_ADAPTERS = ("AGATCGGAAGAGC", "CTGTCTCTTATAC", "TGGAATTCTCGGG", "AAGTCGGAGGCCA", "AAGTCGGATCGTA")
_ADAPTER_BASES = len(_ADAPTERS[0])
_CODES = np.array([["ACGT".index(letter) for letter in each] for each in _ADAPTERS])
# As packed words, and as those of a read on its other strand, where the insert follows them.
_AFTER, _BEFORE = (
    (codes @ 4 ** np.arange(_ADAPTER_BASES)).astype(u32) for codes in (_CODES, 3 - _CODES[:, ::-1])
)
_HALF = WORD // 2
_SHIFTS = np.arange(0, WORD, 2, dtype=u64)

# A run of one base scores 1 for each, and this for any other. Unknown letters belong to every run.
_INTERRUPTION, _RUN_DROP, _LEAST_RUN = -4, 12, 14
_MOST_CHANGES = 4  # from one base to the next, in the last half word of a read that ends in a run


@kernel
def insert_of(piece: Piece, size: int) -> tuple[int, int]:
    """Its start and its end."""
    start, end = _between_adapters(piece, size)
    if end - start >= _HALF and _may_be_a_run(piece, end - _HALF):
        end -= _run_length(piece.letters, end - 1, -1, end - start)
    if end - start >= _HALF and _may_be_a_run(piece, start):
        start += _run_length(piece.letters, start, 1, end - start)
    return start, end


@kernel
def _between_adapters(piece: Piece, size: int) -> tuple[int, int]:
    start, places = i64(0), size - _ADAPTER_BASES + 1
    for first in range(0, places, _HALF):
        words = splat(word_at(piece.words, MARGIN + first), _HALF) >> load(_SHIFTS, 0, _HALF)
        words = convert(words, u32) & (1 << 2 * _ADAPTER_BASES) - 1
        after = before = i64(0)
        for adapter in range(len(_AFTER)):
            after |= mask_bits(words == element(_AFTER, adapter))
            before |= mask_bits(words == element(_BEFORE, adapter))
        found = (after | before) & (1 << min(places - first, _HALF)) - 1
        while found:
            at, found = i64(trailing_zeros(found)), found & found - 1
            if after >> at & 1:
                return start, max(first + at, start)
            start = first + at + _ADAPTER_BASES
    return start, size


@kernel
def _may_be_a_run(piece: Piece, first: int) -> bool:
    word = word_at(piece.words, MARGIN + first)
    return mismatches(word ^ word >> u64(2), _HALF - 1) <= _MOST_CHANGES


@kernel
def _run_length(letters: Array, first: int, step: int, room: int) -> int:
    best, length = _LEAST_RUN - 1, 0
    for base in range(4):
        score = top = count = 0
        while count < room and score > top - _RUN_DROP:
            letter, count = i64(element(letters, first + step * count)), count + 1
            score += 1 if letter & 3 == base or letter == UNKNOWN else _INTERRUPTION
            top = max(top, score)
            if score > best:
                best, length = score, count
    return length
