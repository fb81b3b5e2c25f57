"""A growing text of bases at two bits each, read 32 bases at a time on either strand.

A *place* is a signed number that rises as one reads. Place `p` is before base `p` of the text, and place
`-p` is the same spot facing the other way, before the complement of base `p - 1`.
"""

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    element,
    i64,
    lane,
    load,
    mask_bits,
    permutation,
    popcount,
    reinterpret,
    trailing_zeros,
    u8,
    u64,
)
from cdnazip.sequence.alphabet import Bases

WORD = 32  # bases
MARGIN = 2 * WORD  # the place of the first base. As many spare bases follow the last, so reads may overshoot.
LINE = 8 * WORD  # the bases of one vector
_LOW_BITS = 0x5555555555555555
_backwards = permutation(range(LINE // 4 - 1, -1, -1))


class PackedText:
    def __init__(self) -> None:
        self.words = np.zeros(8, np.uint64)  # base `p` is in bits 2 * (p % 32) and up of word p // 32
        self.end = MARGIN

    def __len__(self) -> int:
        return self.end - MARGIN

    def reserve(self, count: int) -> None:
        """Room for `count` more bases. `words` may move."""
        needed = (self.end + count + MARGIN) // WORD + 2
        if needed > len(self.words):
            larger, used = np.zeros(max(needed, len(self.words) * 3 // 2), np.uint64), self.end // WORD + 1
            larger[:used] = self.words[:used]
            self.words = larger

    def append(self, bases: Bases) -> None:
        self.reserve(len(bases))
        self.write(self.end, bases)
        self.end += len(bases)

    def write(self, place: int, bases: Bases) -> None:
        """Fill in bases that were reserved, and are still zero."""
        _write(self.words, place, np.require(bases, requirements="C"))

    def bases(self, start: int, stop: int) -> Bases:
        """From one place to another."""
        bases = np.empty(stop - start, np.uint8)
        _read(self.words, start, bases)
        return bases


@kernel
def reverse_word(word: int) -> int:
    """The reverse complement of 32 bases."""
    word = word >> u64(2) & u64(0x3333333333333333) | (word & u64(0x3333333333333333)) << u64(2)
    word = word >> u64(4) & u64(0x0F0F0F0F0F0F0F0F) | (word & u64(0x0F0F0F0F0F0F0F0F)) << u64(4)
    word = word >> u64(8) & u64(0x00FF00FF00FF00FF) | (word & u64(0x00FF00FF00FF00FF)) << u64(8)
    word = word >> u64(16) & u64(0x0000FFFF0000FFFF) | (word & u64(0x0000FFFF0000FFFF)) << u64(16)
    return ~(word >> u64(32) | word << u64(32))


@kernel
def word_at(words: Array, place: int) -> int:
    """The next 32 bases as a uint64, the first lowest. `place` must be at least 32 from zero."""
    first = place if place > 0 else -place - WORD
    shift = u64(2 * (first & WORD - 1))
    word = element(words, first >> 5) >> shift | element(words, (first >> 5) + 1) << u64(1) << u64(63) - shift
    return word if place > 0 else reverse_word(word)


@kernel
def put_word(words: Array, place: int, word: int, count: int) -> None:
    """The first `count` bases of `word`, from 1 to 32, at a positive place where the text is still zero."""
    word, shift = word & ~u64(0) >> u64(64 - 2 * count), u64(2 * (place & WORD - 1))
    words[u64(place >> 5)] |= word << shift
    words[u64((place >> 5) + 1)] |= word >> u64(1) >> u64(63) - shift


@kernel
def agreement(first: Array, first_place: int, second: Array, second_place: int, most: int) -> int:
    """How many bases two texts have in common from these places on, up to `most`."""
    same = 0
    while same < most:
        difference = word_at(first, first_place + same) ^ word_at(second, second_place + same)
        if difference:
            return min(same + (i64(trailing_zeros(difference)) >> 1), most)
        same += WORD
    return max(most, 0)


@kernel
def _line_at(words: Array, place: int) -> Vector:
    """The next eight words, all of which lie in the text."""
    first = place if place > 0 else -place - LINE
    shift = u64(2 * (first & WORD - 1))
    line = load(words, first >> 5, 8) >> shift | load(words, (first >> 5) + 1, 8) << 1 << u64(63) - shift
    if place > 0:
        return line
    line = line >> 2 & 0x3333333333333333 | (line & 0x3333333333333333) << 2
    fours = reinterpret(line >> 4 & 0x0F0F0F0F0F0F0F0F | (line & 0x0F0F0F0F0F0F0F0F) << 4, u8)
    return reinterpret(_backwards(fours, fours) ^ 255, u64)


@kernel
def long_agreement(first: Array, first_place: int, second: Array, second_place: int, most: int) -> int:
    """`agreement`, but quicker where it is often hundreds of bases."""
    same = i64(0)
    while same + LINE <= most:
        difference = _line_at(first, first_place + same) ^ _line_at(second, second_place + same)
        differing = mask_bits(difference != 0)
        if differing:
            word = trailing_zeros(differing)
            return same + WORD * word + (i64(trailing_zeros(lane(difference, word))) >> 1)
        same += LINE
    return same + agreement(first, first_place + same, second, second_place + same, most - same)


@kernel
def mismatches(first: Array, first_place: int, second: Array, second_place: int, count: int) -> int:
    """The Hamming distance over the next `count` bases."""
    distance = i64(0)
    for done in range(0, count, WORD):
        difference = word_at(first, first_place + done) ^ word_at(second, second_place + done)
        differing = (difference | difference >> u64(1)) & u64(_LOW_BITS)
        distance += i64(popcount(differing << u64(2 * max(done + WORD - count, 0))))
    return distance


@kernel
def squeeze(codes: Array) -> int:
    """A vector of 32 bytes from 0 to 3 as a word."""
    eights = reinterpret(codes, u64)
    eights = (eights | eights >> 6) & 0x000F000F000F000F
    eights = (eights | eights >> 12) & 0x000000FF000000FF
    eights = (eights | eights >> 24) & 0xFFFF
    low, high = lane(eights, 0) | lane(eights, 1) << u64(16), lane(eights, 2) | lane(eights, 3) << u64(16)
    return low | high << u64(32)


@kernel
def _write(words: Array, place: int, bases: Bases) -> None:
    whole = len(bases) - len(bases) % WORD
    for at in range(0, whole, WORD):
        put_word(words, place + at, squeeze(load(bases, at, WORD)), WORD)
    for at in range(whole, len(bases)):
        put_word(words, place + at, u64(bases[at]), 1)


@kernel
def _read(words: Array, place: int, bases: Bases) -> None:
    for start in range(0, len(bases), WORD):
        word = word_at(words, place + start)
        for offset in range(min(WORD, len(bases) - start)):
            bases[u64(start + offset)] = word >> u64(2 * offset) & u64(3)
