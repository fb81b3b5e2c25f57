"""One text and one index of spaced seeds for all classes, so that a query is looked up only once.

    | gap | class 0 | gap | class 1 | gap | the same, reversed and complemented |
    0                                    half                                2 * half

The text has two bits a base. A seed's pattern reads the same backwards, so one entry serves both strands.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.scoring.window import HISTORY, SPAN, WINDOW, Window, read_span
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f64, i64, prefetch, u8, u16, u32, u64
from cdnazip.sequence.records import offsets_of

PAGE = 1024  # bases; each has one owner
GAP = WINDOW + 2 * HISTORY  # on either side of a class, so that a match never reads another's bases

# The pattern for up to so many entries. Longer ones keep chance hits to a few a base.
_PATTERNS = (
    (1 << 20, "11101100110111"),
    (1 << 22, "111011010110111"),
    (1 << 25, "111011010010110111"),
    (1 << 32, "1110110101010110111"),
)
_DENSE = 1 << 23  # bases up to which every seed is entered
_MOST_ENTRIES = 1 << 27
_BATCH = 1 << 12
_AHEAD = 24
_HITS_A_BASE = 24  # a crowded bucket takes the turns of the bases after it
_LONGEST_SKIP = 16

_BYTES = np.arange(256)
_OPPOSITE_BYTE = np.sum([(_BYTES >> 2 * at & 3 ^ 3) << 6 - 2 * at for at in range(4)], axis=0).astype(u8)


class Seeds(NamedTuple):
    text: Array  # uint8
    half: int
    owners: Array  # uint16 [page of either half]: its class
    places: Array  # float64 [class]: its positions on both strands, gaps included
    span: int
    mask: int  # two bits for each base of the pattern that counts
    starts: Array  # uint32 [bucket + 1], into `entries`
    entries: Array  # uint32: twice the position after a seed, plus 1 if its reverse complement is the key
    most_hits: int  # taken from one bucket


def index_classes(packed: Sequence[Array], sizes: Sequence[int]) -> Seeds:
    pages = np.array([-(-(size + 2 * GAP) // PAGE) for size in sizes])
    firsts = offsets_of(pages) * PAGE + GAP
    half = int(pages.sum()) * PAGE
    text = np.zeros(half // 2, u8)
    for first, own in zip(firsts, packed, strict=False):
        text[first // 4 : first // 4 + len(own)] = own
    for start in range(0, half // 4, 1 << 20):  # in parts, because numpy widens the indices
        part = text[start : min(start + (1 << 20), half // 4)]
        text[half // 2 - start - len(part) : half // 2 - start] = _OPPOSITE_BYTE[part[::-1]]
    owners = np.repeat(np.arange(len(sizes), dtype=u16), pages)

    stride = 1 if sum(sizes) <= _DENSE else max(2, -(-sum(sizes) // _MOST_ENTRIES))
    count = sum(size // stride + 1 for size in sizes)
    pattern = next(pattern for most, pattern in _PATTERNS if count <= most)
    seeds = Seeds(
        text=text,
        half=half,
        owners=np.concatenate([owners, owners[::-1]]),
        places=(2 * PAGE * pages).astype(f64),
        span=len(pattern),
        mask=int(pattern.replace("1", "3"), 4),
        starts=np.zeros(min(2 * count, 4 ** pattern.count("1")) + 1, u32),
        entries=np.empty(count, u32),
        most_hits=_HITS_A_BASE * _LONGEST_SKIP + 4 * len(sizes),
    )
    # A counting sort: the first pass finds where buckets end, and the second fills them backwards.
    noted = np.empty((_BATCH + _AHEAD, 2), u32)
    for placing in (False, True):
        for first, size in zip(firsts, sizes, strict=False):
            _enter_seeds(seeds, first, first + size, stride, placing, noted)
        if not placing:
            np.cumsum(seeds.starts, out=seeds.starts)
    return seeds


@kernel
def _bucket(seeds: Seeds, forward: int, reverse: int) -> tuple[int, int]:
    """The bucket of a seed given on both strands, and whether the reverse one is its key."""
    forward, reverse = forward & seeds.mask, reverse & seeds.mask
    mixed = u64(min(forward, reverse)) * u64(0x9E3779B97F4A7C15) >> u64(32)
    return i64(mixed * u64(len(seeds.starts) - 1) >> u64(32)), i64(reverse < forward)


@kernel
def _enter_seeds(seeds: Seeds, first: int, end: int, stride: int, placing: bool, noted: Array) -> None:
    for batch in range(first + seeds.span, end + 1, stride * _BATCH):
        count = min(_BATCH, (end - batch) // stride + 1)
        for number in range(count):
            after = batch + number * stride
            forward = read_span(seeds.text, after - seeds.span)
            bucket, flipped = _bucket(seeds, forward, read_span(seeds.text, 2 * seeds.half - after))
            noted[number, 0], noted[number, 1] = bucket, 2 * after + flipped
        for number in range(count):
            prefetch(seeds.starts, noted[number + _AHEAD, 0])
            bucket = noted[number, 0]
            seeds.starts[bucket] += -1 if placing else 1
            noted[number, 0] = seeds.starts[bucket]
        for number in range(count if placing else 0):
            prefetch(seeds.entries, noted[number + _AHEAD, 0])
            seeds.entries[noted[number, 0]] = noted[number, 1]


def room_for_hits(seeds: Seeds) -> Array:
    return np.empty(((WINDOW // _LONGEST_SKIP + 2) * seeds.most_hits + WINDOW * 2 * _HITS_A_BASE, 2), i64)


@kernel
def find_hits(seeds: Seeds, window: Window, start: int, size: int, keys: Array, hits: Array) -> int:
    """Fill `hits` with the positions after each shared seed, in the window and in the text; return how many.

    Whether a hit is found depends on no base after its seed. Each loop fetches what the next one reads.
    """
    first, forward, reverse = max(seeds.span - start, 1), 0, 0
    for after in range(first - seeds.span + 1, size + 1):
        base = i64(element(window.bases, HISTORY + after - 1))
        forward, reverse = forward >> 2 | base << 2 * seeds.span - 2, reverse << 2 | base ^ 3
        if after >= first:
            keys[after, 0], keys[after, 1] = _bucket(seeds, forward, reverse)
            prefetch(seeds.starts, keys[after, 0])
    for after in range(first, size + 1):
        prefetch(seeds.entries, element(seeds.starts, keys[after, 0]))
    count, after = 0, first
    while after <= size:
        low, high = i64(element(seeds.starts, keys[after, 0])), i64(element(seeds.starts, keys[after, 0] + 1))
        step = 1 if high - low <= seeds.most_hits else (high - low - 1) // seeds.most_hits + 1
        at = low if step == 1 else low + after % step
        while at < high:
            entry = i64(element(seeds.entries, at))
            same_strand = entry & 1 == keys[after, 1]
            position = entry >> 1 if same_strand else 2 * seeds.half + seeds.span - (entry >> 1)
            hits[u64(count), 0], hits[u64(count), 1] = after, position
            prefetch(seeds.text, position - SPAN >> 2)
            count += 1
            at += step
        after += min(max((high - low) // _HITS_A_BASE, 1), _LONGEST_SKIP)
    return count
