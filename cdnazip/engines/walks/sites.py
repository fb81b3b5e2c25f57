"""All half-edges in order of the place that they leave from. The order is the format; the buckets are not."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.graph import GHOST, Graph, edges_in, is_ghost, next_half, source_of
from cdnazip.engines.walks.growth import with_room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, prefetch, u64

_HALF_BITS = 32
_HALF_MASK = (1 << _HALF_BITS) - 1
_START, _COUNT = range(2)
_LEAST_ROOM = 4  # entries of a bucket. Its room doubles when full, so all its rooms come to at most:
_ROOM_PER_ENTRY = 4
_EDGES_A_BUCKET, _FEWEST_BUCKETS, _MOST_BUCKET_BITS = 8, 1 << 11, 20  # on each strand
_LEAST_SHIFT, _GREATEST_SHIFT = 2, 30
_NEARBY = 16  # entries that are quicker to count than to bisect


class Sites(NamedTuple):
    """A bucket holds the half-edges from 2**shift places, by place and then newest first.

    The buckets are in four equal runs: the reverse strand, the forward one, and their ghosts.
    """

    buckets: Array  # uint32 [bucket, (_START, _COUNT)]
    entries: Array  # int64: place within the bucket << 32 | ~half-edge. Entry 0 counts those given out.
    shift: int


def no_sites() -> Sites:
    return Sites(np.zeros((0, 2), np.uint32), np.ones(1, np.int64), 0)


def fitted_sites(sites: Sites, graph: Graph, more: int, text_end: int, farthest: int) -> Sites:
    """The graph's, with room for `more` edges up to place `farthest`. Most lie before `text_end`."""
    edges = edges_in(graph)
    shift = (text_end // max(edges // _EDGES_A_BUCKET, _FEWEST_BUCKETS)).bit_length()
    shift = min(max(shift, _LEAST_SHIFT, farthest.bit_length() - _MOST_BUCKET_BITS), _GREATEST_SHIFT)
    room = 1 + _ROOM_PER_ENTRY * 2 * (edges + more)
    if abs(shift - sites.shift) <= 1 and farthest >> sites.shift < len(sites.buckets) // 4:
        return sites._replace(entries=with_room(sites.entries, sites.entries[0], room))
    buckets = np.zeros((4 << (farthest >> shift).bit_length(), 2), np.uint32)
    sites = Sites(buckets, with_room(no_sites().entries, 1, room), shift)
    add_sites(sites, graph, 2)
    return sites


@kernel
def _bucket(sites: Sites, place: int) -> int:
    run = len(sites.buckets) >> 2
    return (place - GHOST >> sites.shift) + 3 * run if is_ghost(place) else (place >> sites.shift) + run


@kernel
def _extent(sites: Sites, bucket: int) -> tuple[int, int]:
    start = i64(element(sites.buckets, 2 * bucket + _START))
    return start, start + element(sites.buckets, 2 * bucket + _COUNT)


@kernel
def add_sites(sites: Sites, graph: Graph, first: int) -> None:
    """Of the graph's half-edges from that one on."""
    entries = sites.entries
    for half in range(first, next_half(graph)):
        place = source_of(graph, half)
        bucket, entry = (
            _bucket(sites, place),
            (place & (1 << sites.shift) - 1) << _HALF_BITS | _HALF_MASK - half,
        )
        start, at = _extent(sites, bucket)
        count = at - start
        if count == 0 or (count >= _LEAST_ROOM and count & count - 1 == 0):
            moved = entries[0]
            entries[0] = moved + max(2 * count, _LEAST_ROOM)
            for number in range(count):
                entries[u64(moved + number)] = element(entries, start + number)
            start, at = moved, moved + count
        while at > start and element(entries, at - 1) > entry:
            entries[u64(at)], at = element(entries, at - 1), at - 1
        entries[u64(at)] = entry
        sites.buckets[u64(bucket), _START], sites.buckets[u64(bucket), _COUNT] = start, count + 1


@kernel
def expect_sites(sites: Sites, place: int) -> None:
    """Fetch the bucket of a place."""
    start, stop = _extent(sites, _bucket(sites, place))
    prefetch(sites.entries, start)
    prefetch(sites.entries, start + stop >> 1)
    prefetch(sites.entries, stop)


@kernel
def list_sites(sites: Sites, start: int, end: int, enough: int, rows: Array, at: int) -> tuple[int, int]:
    """Write (place, half-edge) rows from row `at`, for whole places from `start` to before `end`.

    It stops once there are `enough`, or `rows` is full. Returns the row after the last, and the first place
    not covered. The places must be on one strand of the text, or on the ghost strand.
    """
    entries, bucket, base = sites.entries, _bucket(sites, start), start >> sites.shift << sites.shift
    expect_sites(sites, min(base + (1 << sites.shift), end - 1))
    (low, stop), least = _extent(sites, bucket), start - base << _HALF_BITS
    high = stop
    while high - low > _NEARBY:
        middle = low + high >> 1
        low, high = (middle, high) if element(entries, middle) < least else (low, middle)
    while low < high and element(entries, low) < least:
        low += 1
    full, previous = at + enough, start - 1
    while True:
        for number in range(low, stop):
            entry = element(entries, number)
            place = base + (entry >> _HALF_BITS)
            if place >= end or (at >= full and (place != previous or at == len(rows))):
                return at, min(place, end)
            rows[u64(at), 0], rows[u64(at), 1] = place, ~entry & _HALF_MASK
            at, previous = at + 1, place
        bucket, base = bucket + 1, base + (1 << sites.shift)
        if base >= end:
            return at, end
        low, stop = _extent(sites, bucket)
