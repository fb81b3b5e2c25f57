"""The linear search: how often each symbol follows a context at each Hamming distance from a target's.

*Stretch* `t` is the `reach + 1` symbols that end at position `t`. It is one candidate read forwards, a
context and its follower, and with both strands another read as its reverse complement. A search is
confined by ranges of stretches, so hiding positions `a` to `b` means leaving out `a` to `b + reach`.

A candidate is one bit in each plane, and candidates are shelved by follower, in order of stretch:

    planes[depth, key]:  | followed by A ... 000 | followed by C ... 000 | ...

The bit says that the context has `key` at `depth`. The planes that a target's own keys pick are thus
its matches with every candidate, and the search is logic and popcounts on 2,048 candidates at a time.

A *tally* is int32 [follower, slot], where slot `starts[window] + h` belongs to the expert at distance h.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cdnazip.engines.exact.metrics import Metric
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    element,
    folding,
    i64,
    load,
    maximum,
    popcount,
    reinterpret,
    splat,
    store,
    total,
    u64,
    where,
)

LANES = 8  # every window's slots fill whole vectors of this width
_WORDS = 32
_BLOCK = 64 * _WORDS  # candidates
_TILE = 16 * _BLOCK  # candidates whose planes stay in the cache while many targets visit them
_WORD_STARTS = np.arange(0, _BLOCK, 64)
_fold_to_lanes = folding("+", LANES)


class Library(NamedTuple):
    metric: Metric
    text: Array  # uint8
    planes: Array  # uint64 [depth, key, word]
    shelves: Array  # int64 [follower + 1]: the bit at which a follower's candidates start
    ranks: Array  # int32 [stretch + 1, follower]: candidates from earlier stretches
    starts: Array  # int64 [window + 1]: first slots
    passes: Array  # int64 [pass, 2]: the depth that it reaches, and the first slot of its sums


class Workspace(NamedTuple):
    """One thread's scratch memory."""

    rows: Array  # int64 [depth]: where the target's planes start
    at_least: Array  # uint64 [k, word]: the block's candidates that have k matches or more so far
    sums: Array  # uint64 [slot, lane]: at slot starts[window] + k, a count of those


def slot_starts(metric: Metric) -> Array:
    return np.append(0, np.cumsum((metric.windows // LANES + 1) * LANES))


def empty_library(metric: Metric, text: Array, room: Array) -> Library:
    """A library with nothing shelved, and room for `room[follower]` candidates."""
    shelves = np.append(0, np.cumsum(-(-room // _BLOCK))) * _BLOCK
    blocks = int(shelves[-1]) // _BLOCK | 1  # odd, or the planes would compete for the same cache sets
    shape = int(metric.windows[-1]), int(metric.key_of_group.max()) + 1, blocks * _WORDS
    starts, windows = slot_starts(metric), metric.windows.tolist()
    # A pass goes one or two keys deeper. One that ends between windows sums into spare slots.
    passes = []
    for (narrower, window), start in zip(pairwise([0, *windows]), starts, strict=False):
        passes += [(depth, starts[-1]) for depth in range(narrower + 2, window, 2)] + [(window, start)]
    ranks = np.zeros((len(text) + 1, metric.symbols), np.int32)
    return Library(metric, text, aligned_zeros(shape, np.uint64), shelves, ranks, starts, np.array(passes))


def full_library(metric: Metric, text: Array) -> Library:
    room = np.bincount(text, minlength=metric.symbols)
    library = empty_library(metric, text, room + room[::-1] if metric.both_strands else room)
    shelve(library, 0, len(text))
    return library


def workspace(library: Library) -> Workspace:
    depth = len(library.planes)
    return Workspace(
        np.zeros(depth, np.int64),
        aligned_zeros((depth + 2, _WORDS), np.uint64),
        aligned_zeros((int(library.starts[-1]) + depth + 2, LANES), np.uint64),
    )


def tally(library: Library, targets: Array, ranges: Array) -> Array:
    """A tally for each target position, over its own `ranges[target]`, which are disjoint [start, stop)."""
    tallies = np.zeros((len(targets), library.metric.symbols, library.starts[-1]), np.int32)
    within_text = np.ascontiguousarray(ranges.clip(0, len(library.text)), np.int64)
    add_matches(library, workspace(library), np.ascontiguousarray(targets, np.int64), within_text, tallies)
    return tallies


@kernel
def _key(library: Library, follower: int, direction: int, depth: int) -> int:
    """The key `depth` groups before `follower`, on the strand that is read in `direction`, 1 or -1."""
    span, group = library.metric.span, 0
    for back in range((depth + 1) * span, depth * span, -1):
        position = follower - direction * back
        symbol = i64(element(library.text, position)) if position >= 0 else 0
        group = 4 * group + (symbol if direction > 0 else symbol ^ 3)
    return i64(element(library.metric.key_of_group, group))


@kernel
def shelve(library: Library, start: int, stop: int) -> None:
    """Add the candidates of stretches `start` to `stop`, which must come next."""
    metric, ranks, depths = library.metric, library.ranks, len(library.planes)
    reach = depths * metric.span
    for stretch in range(max(start, reach), stop):
        for follower in range(metric.symbols):
            ranks[stretch + 1, follower] = ranks[stretch, follower]
        for strand in range(2 if metric.both_strands else 1):
            position = stretch - strand * reach
            follower = i64(library.text[position]) ^ 3 * strand
            bit = library.shelves[follower] + ranks[stretch + 1, follower]
            ranks[stretch + 1, follower] += 1
            for depth in range(depths):
                key = _key(library, position, 1 - 2 * strand, depth)
                library.planes[u64(depth), u64(key), u64(bit >> 6)] |= u64(1) << u64(bit & 63)


@kernel
def add_matches(library: Library, work: Workspace, targets: Array, ranges: Array, tallies: Array) -> None:
    depths, keys, words = library.planes.shape
    for follower in range(library.metric.symbols):
        shelf = library.shelves[follower]
        for tile in range(shelf, library.shelves[follower + 1], _TILE):
            for target in range(len(targets)):
                searched = 0
                for each in range(ranges.shape[1]):
                    start = max(shelf + library.ranks[ranges[target, each, 0], follower], tile)
                    stop = min(shelf + library.ranks[ranges[target, each, 1], follower], tile + _TILE)
                    if start >= stop:
                        continue
                    for depth in range(depths):
                        work.rows[depth] = (depth * keys + _key(library, targets[target], 1, depth)) * words
                    for block in range(start - start % _BLOCK, stop, _BLOCK):
                        admitted = _bits_below(stop - block) ^ _bits_below(start - block)
                        _count_block(library, work, block >> 6, admitted)
                    searched += stop - start
                if searched:
                    _move_sums(library, work, searched, tallies[target, follower])


@kernel
def _bits_below(end: int) -> Vector:
    count = reinterpret(maximum(end - load(_WORD_STARTS, 0, _WORDS), 0), u64)
    return where(count < 64, splat(u64(1), _WORDS) << (count & 63), 0) - 1


@kernel
def _count_block(library: Library, work: Workspace, word: int, admitted: Vector) -> None:
    """A candidate has at least k matches if it had them a key ago, or had k - 1 and this key matches."""
    depth = 0
    for each in range(len(library.passes)):
        reached, slot = element(library.passes, 2 * each), element(library.passes, 2 * each + 1)
        first = load(library.planes, element(work.rows, depth) + word, _WORDS)
        second = splat(u64(0), _WORDS)
        if reached == depth + 2:
            second = load(library.planes, element(work.rows, depth + 1) + word, _WORDS)
        fewer_before, fewer_between = admitted, admitted
        for k in range(1, depth + 1):
            before = load(work.at_least, k * _WORDS, _WORDS)
            between = before | fewer_before & first
            _keep(work, slot, k, between | fewer_between & second)
            fewer_before, fewer_between = before, between
        between = fewer_before & first
        _keep(work, slot, depth + 1, between | fewer_between & second)
        _keep(work, slot, depth + 2, between & second)
        depth = reached


@kernel
def _keep(work: Workspace, slot: int, k: int, candidates: Vector) -> None:
    store(work.at_least, k * _WORDS, candidates)
    at = (slot + k) * LANES
    store(work.sums, at, load(work.sums, at, LANES) + _fold_to_lanes(popcount(candidates)))


@kernel
def _move_sums(library: Library, work: Workspace, searched: int, counts: Array) -> None:
    """Turn "at least k matches" into "at distance h", add that to `counts`, and clear the sums."""
    for each in range(len(library.metric.windows)):
        window, start = library.metric.windows[each], library.starts[each]
        nearer = 0
        for distance in range(window):
            at = (start + window - distance) * LANES
            within = i64(total(load(work.sums, at, LANES)))
            store(work.sums, at, splat(u64(0), LANES))
            counts[u64(start + distance)] += within - nearer
            nearer = within
        counts[u64(start + window)] += searched - nearer
