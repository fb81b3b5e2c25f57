"""All classes as one packed text, and an index of its spaced seeds at every few bases.

A seed's pattern reads the same backwards, so one entry serves both strands. Places are those of
`sequence.packed`.
"""

import math
from typing import NamedTuple

import numpy as np

from cdnazip.executors import LocalExecutor
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, prefetch, u16, u32, u64
from cdnazip.sequence.packed import MARGIN, WORD, reverse_word, word_at
from cdnazip.sequence.records import offsets_of

MOST_BASES = 16_000_000_000  # an entry has 31 bits for its place over the stride

# The stride and the pattern for up to so many bases. Each keeps chance hits below one a base.
_PLANS = (
    (1 << 21, 1, "111011010110111"),
    (1 << 25, 2, "111101110011101111"),
    (1 << 28, 4, "111110101101011111"),
    (1 << 30, 4, "1111101101011011111"),
    (1 << 32, 6, "11111110100101111111"),
    (1 << 34, 8, "11111110100101111111"),
)
SPARE_ENTRIES = 8  # after the last, so that a bucket can be read as a vector
_MOST_BUCKETS = 1 << 28
_MOST_CHECK_BITS = 8
_SHELF = 1 << 16  # buckets
_RUN = 1 << 22  # seeds to a task


class Index(NamedTuple):
    words: Array  # uint64
    firsts: Array  # int64 [class]: the place of its first base
    ends: Array  # int64 [class]
    place_bits: float  # what it costs to name a place and a strand in a class of the mean size
    rare_run: int  # so many bases in a row seldom match anywhere by chance
    stride: int
    span: int
    weight: int
    mask: int  # two bits for each base of the pattern that counts
    tag_bits: int
    starts: Array  # uint32 [bucket + 1], into `entries`
    # uint32, rising in each bucket: the seed's number along the text, then a tag of more bits of its hash
    # and, lowest, whether its reverse complement is the key.
    entries: Array


def index_classes(packed: Array, sizes: Array, threads: int | None = None) -> Index:
    """`packed` has four bases to a byte, and each class starts a new byte."""
    words = np.zeros((len(packed) + MARGIN // 2) // 8 + 3, u64)
    words.view(np.uint8)[MARGIN // 4 :][: len(packed)] = packed
    firsts, bases = MARGIN + 4 * offsets_of(-(-sizes // 4))[:-1], 4 * len(packed)
    stride, pattern = next(plan[1:] for plan in _PLANS if bases <= plan[0])
    count = max(bases - len(pattern), 0) // stride + 1
    buckets = min(count // 2 + 1, _MOST_BUCKETS)
    index = Index(
        words=words,
        firsts=firsts,
        ends=firsts + sizes,
        place_bits=math.log2(2 * sizes.mean()),
        rare_run=round(math.log(2 * bases, 4)) + 6,
        stride=stride,
        span=len(pattern),
        weight=pattern.count("1"),
        mask=int(pattern.replace("1", "3"), 4),
        tag_bits=min(32 - count.bit_length(), _MOST_CHECK_BITS + 1),
        starts=np.zeros(buckets + 1, u32),
        entries=np.zeros(count + SPARE_ENTRIES, u32),
    )
    _enter_seeds(index, count, threads)
    return index


def _enter_seeds(index: Index, count: int, threads: int | None) -> None:
    """A counting sort in two steps that stay in the cache: into shelves of buckets, then within each."""
    shelves = -(-(len(index.starts) - 1) // _SHELF)
    runs = [(first, min(first + _RUN, count)) for first in range(0, count, _RUN)]
    cursors, buckets = np.zeros((len(runs), shelves), i64), np.empty(count, u16)

    def shelve(run: int, placing: bool) -> None:
        _shelve(index, *runs[run], cursors[run], placing, buckets)

    def sort(shelf: int) -> None:
        first, end = edges[shelf : shelf + 2]
        starts = index.starts[:-1][shelf * _SHELF :][:_SHELF]
        _sort_shelf(index.entries[first:end].copy(), buckets[first:end], first, starts, index.entries)

    with LocalExecutor(threads) as executor:
        list(executor.map(shelve, range(len(runs)), False))
        edges = offsets_of(cursors.sum(axis=0))
        cursors[:] = edges[:-1] + cursors.cumsum(axis=0) - cursors
        list(executor.map(shelve, range(len(runs)), True))
        list(executor.map(sort, range(shelves)))
    index.starts[-1] = count


@kernel
def seed_at(index: Index, words: Array, place: int) -> tuple[int, int]:
    """Its bucket and its tag."""
    word = word_at(words, place)
    forward = word & u64(index.mask)
    reverse = reverse_word(word) >> u64(2 * (WORD - index.span)) & u64(index.mask)
    mixed = min(forward, reverse) * u64(0x9E3779B97F4A7C15)
    bucket = i64((mixed >> u64(32)) * u64(len(index.starts) - 1) >> u64(32))
    return bucket, (i64(mixed >> u64(24)) << 1 | i64(reverse < forward)) & (1 << index.tag_bits) - 1


@kernel
def place_of(index: Index, entry: int) -> int:
    return MARGIN + (i64(entry) >> index.tag_bits) * index.stride


@kernel
def owner_of(index: Index, place: int) -> int:
    low, count = i64(0), len(index.firsts)
    while count > 1:
        half = count >> 1
        low += half * i64(element(index.firsts, low + half) <= place)
        count -= half
    return low


@kernel
def _shelve(index: Index, first: int, end: int, cursors: Array, placing: bool, buckets: Array) -> None:
    for number in range(first, end):
        bucket, tag = seed_at(index, index.words, MARGIN + number * index.stride)
        row = u64(cursors[u64(bucket) // u64(_SHELF)])
        cursors[u64(bucket) // u64(_SHELF)] += 1
        if placing:
            index.entries[row], buckets[row] = number << index.tag_bits | tag, bucket & _SHELF - 1
            prefetch(index.entries, i64(row) + 16)
            prefetch(buckets, i64(row) + 32)


@kernel
def _sort_shelf(unsorted: Array, buckets: Array, first: int, starts: Array, entries: Array) -> None:
    for bucket in buckets:
        starts[bucket] += 1
    for bucket in range(len(starts)):
        first += starts[bucket]
        starts[bucket] = first
    for row in range(len(unsorted) - 1, -1, -1):
        starts[buckets[row]] -= 1
        entries[starts[buckets[row]]] = unsorted[row]
