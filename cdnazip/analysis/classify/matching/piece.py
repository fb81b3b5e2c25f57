"""The part of a query that is being matched, and what each of its bases is worth as evidence."""

import math
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.letters import GRADE_SHIFT, GRADES, UNKNOWN
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    element,
    i64,
    least,
    load,
    mask_bits,
    popcount,
    splat,
    u8,
    u64,
)
from cdnazip.sequence.packed import MARGIN, WORD, squeeze, word_at

PIECE = 1 << 13  # bases at most
LOW_BITS = 0x5555555555555555

# Bits a base that a foreign word would take, by its count of G and C, and by how many of its bases differ
# from those a short period back. Real DNA is a little more predictable than either says.
_PREDICTABLE = 0.95
_BY_STRENGTH = _PREDICTABLE * np.array(
    [1 + math.log2((WORD + 1) * math.comb(WORD, strong)) / WORD for strong in range(WORD + 1)]
).clip(max=2)
_BY_REPEAT = _PREDICTABLE * np.maximum.accumulate(
    [
        (min(1 + 3 * changed, 7) + math.log2(math.comb(WORD, changed) * 3**changed)) / WORD
        for changed in range(WORD + 1)
    ]
)
_PERIOD_SHIFTS = np.arange(0, 2 * WORD, 2, dtype=u64)
_PERIOD_CHANGES = np.arange(1, WORD + 1, dtype=u64) // 7  # a long unit is evidence, so it counts as changes


class Piece(NamedTuple):
    letters: Array  # uint8, with a word to spare
    words: Array  # uint64: its bases, from the place MARGIN
    grades: Array  # int64 [word, grade]: a bit for each base that has the grade
    worths: Array  # float64 [word]: bits a base


def new_piece() -> Piece:
    words = PIECE // WORD
    return Piece(
        aligned_zeros(PIECE + WORD, u8),
        np.zeros(words + 6, u64),
        np.zeros((words, GRADES), i64),
        np.zeros(words),
    )


@kernel
def mismatches(difference: int, count: int) -> int:
    """Among the first `count` bases, from 1 up, of the XOR of two words."""
    kept = u64(LOW_BITS) >> u64(2 * max(WORD - count, 0))
    return i64(popcount((difference | difference >> u64(1)) & kept))


@kernel
def _opposite(letter: int) -> int:
    return i64(letter) ^ 3 * i64(letter != UNKNOWN)


@kernel
def is_reversed(letters: Array) -> bool:
    """Of a sequence's two strands, the one that sorts first is matched."""
    for at in range((len(letters) + 1) // 2):
        opposite = _opposite(letters[len(letters) - 1 - at])
        if opposite != letters[at]:
            return opposite < letters[at]
    return False


@kernel
def fill_piece(piece: Piece, letters: Array, reverse: bool, start: int, size: int) -> None:
    if reverse:
        for at in range(size):
            piece.letters[u64(at)] = _opposite(element(letters, len(letters) - 1 - start - at))
    else:
        for at in range(size):
            piece.letters[u64(at)] = element(letters, start + at)
    words = (size + WORD - 1) // WORD
    for word in range(words):
        own, count = load(piece.letters, word * WORD, WORD), min(size - word * WORD, WORD)
        piece.words[MARGIN // WORD + word] = squeeze(own & 3) & ~u64(0) >> u64(2 * (WORD - count))
        for grade in range(GRADES):
            piece.grades[word, grade] = mask_bits(own >> GRADE_SHIFT == grade) & (1 << count) - 1
    piece.words[MARGIN // WORD + words] = 0
    for word in range(words):
        place = MARGIN + max(min(word * WORD, size - WORD), 0)
        # Nothing comes before the first word, so it is read on the other strand, after the second.
        piece.worths[word] = _worth(piece.words, -place - WORD if word == 0 and size > WORD else place, size)


@kernel
def _worth(words: Array, place: int, size: int) -> float:
    """Simple repeats and lopsided composition match by chance, and so say little."""
    word, count = word_at(words, place), min(size, WORD)
    kept, shifts = u64(LOW_BITS) >> u64(2 * (WORD - count)), load(_PERIOD_SHIFTS, 0, WORD)
    earlier = splat(word, WORD) << 2 << shifts | splat(word_at(words, place - WORD), WORD) >> 62 - shifts
    difference = earlier ^ word
    changed = i64(least(popcount((difference | difference >> 1) & kept) + load(_PERIOD_CHANGES, 0, WORD)))
    strong = i64(popcount((word ^ word >> u64(1)) & kept))
    return min(element(_BY_REPEAT, changed * WORD // count), element(_BY_STRENGTH, strong * WORD // count))
