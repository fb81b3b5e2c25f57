"""A sparse index of a packed text's 24-mers, on both strands. Only encoders use it.

A 24-mer is *sampled* or not by its own hash, so a query need only look up its own sampled ones.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    i64,
    load,
    mask_bits,
    minimum,
    popcount,
    prefetch,
    splat,
    trailing_zeros,
    u64,
)
from cdnazip.sequence.packed import MARGIN, WORD, PackedText, reverse_word, word_at

K = 24
GROUP = WORD - K  # places that are tested at once
_KMER_BITS = (1 << 2 * K) - 1
_FORWARD_SHIFTS = np.arange(0, 2 * GROUP, 2, dtype=np.uint64)
_REVERSE_SHIFTS = 2 * GROUP - _FORWARD_SHIFTS
_SAMPLING_FACTOR, _HASH_FACTOR = 0x2545F4914F6CDD1D, 0x1E3779B97F4A7C15

# A bucket is a cache line of entries, each: check << 37 | place << 1 | whether the text has the other strand.
_BUCKET = 8
_CHECK_SHIFT = 37
_MOST_COPIES = 3
_ROOMY = 1 << 22  # entries up to which a table that has to grow grows further, so as to do it less often
_SWEEP = 64  # places that are sampled before any is indexed, which spares mispredicted branches
_QUEUE = 32  # entries whose buckets are on their way from memory


class Table(NamedTuple):
    entries: Array  # uint64; 0 is empty
    sparsity: int  # one 24-mer in 2**sparsity is sampled


class KmerIndex:
    """Samples one 24-mer in 2**`densest` of a short text, and fewer as it grows: 1 in 64 of a human's."""

    def __init__(self, text: PackedText, densest: int = 3) -> None:
        self._text, self._densest = text, densest
        self.table = Table(np.empty(0, np.uint64), densest)

    def reserve(self, count: int) -> None:
        """Room for `count` more bases of text. If the table must grow, all the text is indexed afresh."""
        bases = len(self._text) + count
        if (bases >> self.table.sparsity) * 4 // 3 >= len(self.table.entries):
            sparsity = self._densest + sum(bases >> bits > 0 for bits in (25, 27, 29, 32, 33, 34))
            size = 1 << max(((bases >> sparsity) * 4 // 3).bit_length(), 10)
            size *= 2 if 0 < len(self.table.entries) < size <= _ROOMY else 1
            self.table = Table(np.empty(0, np.uint64), sparsity)  # frees the old one first
            self.table = Table(aligned_zeros(size, np.uint64), sparsity)
            self.add(MARGIN, self._text.end)

    def add(self, start: int, stop: int) -> None:
        """Index the 24-mers that lie between two places."""
        add_kmers(self.table, self._text.words, start, stop, new_queue())


def new_queue() -> Array:
    return np.zeros((_QUEUE, 2), np.uint64)


@kernel
def sampled(words: Array, place: int, sparsity: int) -> int:
    """A bit for each of the next 8 places whose 24-mer is sampled."""
    word = word_at(words, place)
    forward = splat(word, GROUP) >> load(_FORWARD_SHIFTS, 0, GROUP) & _KMER_BITS
    reverse = splat(reverse_word(word), GROUP) >> load(_REVERSE_SHIFTS, 0, GROUP) & _KMER_BITS
    # The sum is offset so that poly-A, whose 24-mer is zero, is not sampled at every place.
    return mask_bits((minimum(forward, reverse) + 1) * _SAMPLING_FACTOR >> 1 >> 63 - sparsity == 0)


@kernel
def key_at(table: Table, words: Array, place: int) -> tuple[int, int]:
    """The bucket of the 24-mer at `place`, and its entry less the place."""
    word = word_at(words, place)
    forward, reverse = word & u64(_KMER_BITS), reverse_word(word) >> u64(2 * GROUP)
    mixed = min(forward, reverse) * u64(_HASH_FACTOR)
    bucket = i64(mixed >> u64(32)) * (len(table.entries) // _BUCKET) >> 32
    check = (mixed ^ mixed >> u64(29)) << u64(_CHECK_SHIFT) | u64(1) << u64(63)
    return bucket * _BUCKET, check | u64(reverse < forward)


@kernel
def hits(table: Table, bucket: int, key: int) -> int:
    """A bit for each entry of the bucket that very likely holds this 24-mer."""
    return mask_bits((load(table.entries, bucket, _BUCKET) ^ key) >> _CHECK_SHIFT == 0)


@kernel
def hit_place(table: Table, bucket: int, key: int, slot: int) -> int:
    """The place from which the text reads as the query did."""
    entry = table.entries[u64(bucket + slot)]
    place = i64(entry >> u64(1) & u64((1 << _CHECK_SHIFT - 1) - 1))
    return -place - K if (entry ^ key) & u64(1) else place


@kernel
def add_kmers(table: Table, words: Array, start: int, stop: int, queue: Array) -> None:
    count = i64(0)
    for first in range(start, stop - K + 1, _SWEEP):
        chosen, places = i64(0), min(stop - K + 1 - first, _SWEEP)
        for offset in range(0, places, GROUP):
            chosen |= sampled(words, first + offset, table.sparsity) << offset
        chosen &= i64(~u64(0) >> u64(_SWEEP - places))
        while chosen:
            place, chosen = first + trailing_zeros(chosen), chosen & chosen - 1
            bucket, key = key_at(table, words, place)
            prefetch(table.entries, bucket)
            row = u64(count & _QUEUE - 1)
            if count >= _QUEUE:
                _insert(table, i64(queue[row, 0]), queue[row, 1])
            queue[row, 0], queue[row, 1], count = u64(bucket), key | u64(place << 1), count + 1
    for waiting in range(max(count - _QUEUE, 0), count):
        _insert(table, i64(queue[waiting & _QUEUE - 1, 0]), queue[waiting & _QUEUE - 1, 1])


@kernel
def _insert(table: Table, bucket: int, entry: int) -> None:
    free = mask_bits(load(table.entries, bucket, _BUCKET) == 0)
    if free and popcount(hits(table, bucket, entry)) < _MOST_COPIES:
        table.entries[u64(bucket + trailing_zeros(free))] = entry
