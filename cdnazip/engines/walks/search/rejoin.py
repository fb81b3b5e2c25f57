"""Where a query that has lost the text next finds it again."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.search.follow import Draft, follow
from cdnazip.engines.walks.search.trail import SAMPLE_TEXT, Trail, room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    element,
    i64,
    load,
    mask_bits,
    prefetch,
    splat,
    trailing_zeros,
    where,
)
from cdnazip.sequence.kmers import GROUP, K, Table, hit_place, hits, key_at, sampled
from cdnazip.sequence.packed import agreement

_BATCH = 8  # seeds whose buckets are fetched at once
MOST_SEEDS = _BATCH + GROUP
_LONGEST_STRIDE = 256  # between batches
_BACKOFF, _LONGEST_BACKOFF = 32, 1 << 11  # bases skipped for each trial that has failed, and in all

# What a matching base is worth. The seeded model codes a diverged copy in fewer bits than new edges take, so
# a walk pays only as later samples use its edges again: the more have been here, the more are to be expected.
_LEAST_WORTH, _WORTH_PER_SAMPLE, _GREATEST_WORTH = 0.12, 0.04, 0.3
_NEAR, _NEAR_PRICE, _FAR_PRICE = 1 << 12, 20.0, 30.0  # of a jump
_GOOD = 24  # bases for each bit of a match that ends the search

# A sample's repeats of its own new text are left to the seeded model, unless they are very long.
_OWN_SEED, _OWN_LENGTH, _OWN_REACH = 64, 10_000, 12_500

_SAME_START = 32  # a rival may start so much later than the best match
_PAST_END = 128  # and its seed may lie so far beyond the end
_REMEMBERED = 8  # diagonals that have been tried
_LANES = np.arange(_REMEMBERED)


class Finder(NamedTuple):
    trail: Trail
    draft: Draft
    kmers: Table
    seeds: Array  # int64 [MOST_SEEDS]
    queue: Array  # the index's


@kernel
def is_seed(trail: Trail, at: int, place: int, length: int) -> bool:
    """Whether so many bases match, as they may not at a hit of the index."""
    return room(trail, place) >= length and agreement(trail.query, at, trail.text, place, length) == length


@kernel
def _gather_seeds(finder: Finder, group: int, last: int, wanted: int) -> tuple[int, int]:
    """Note the next few sampled places of the query. Returns their number, and where to go on."""
    query, index, count = finder.trail.query, finder.kmers, 0
    while group <= last and count < wanted:
        chosen = sampled(query, group, index.sparsity)
        while chosen:
            at, chosen = group + trailing_zeros(chosen), chosen & chosen - 1
            finder.seeds[count], count = at, count + 1
            prefetch(index.entries, key_at(index, query, at)[0])
        group += GROUP
    return count, group


@kernel
def _try_seed(
    finder: Finder, at: int, place: int, start: int, stop: int, horizon: int
) -> tuple[int, int, int, int]:
    """Follow it both ways. Returns where the match starts in query and text, where it ends, and its cost."""
    first = first_place = until = cost = i64(0)
    for sign in range(-1, 2, 2):  # backwards is forwards on the other strands
        first, first_place = -until, -first_place
        end, limit = (stop, horizon) if sign > 0 else (-start, -start)
        until, reached, spent, _ = follow(finder.trail, finder.draft, sign * at, sign * place, end, limit)
        cost, first_place = cost + spent, first_place if sign > 0 else reached
    return first, first_place, min(until, horizon), cost


@kernel
def _is_promising(trail: Trail, at: int, place: int, start: int, stop: int) -> bool:
    is_own = abs(place) > trail.state[SAMPLE_TEXT]
    if is_own and stop - start < _OWN_LENGTH:
        return False
    return is_seed(trail, at, place, min(_OWN_SEED, stop - at) if is_own else K)


@kernel
def _with_diagonal(diagonals: Vector, number: int, diagonal: int) -> Vector:
    is_oldest = load(_LANES, 0, _REMEMBERED) == number % _REMEMBERED
    return where(is_oldest, splat(diagonal, _REMEMBERED), diagonals)


@kernel
def rejoin(
    finder: Finder, start: int, scan_stop: int, stop: int, home: int, whole: int, depth: int
) -> tuple[int, int]:
    """The first place of the query from `start` to `scan_stop` that is worth a jump, and the text's.

    With none, they are `scan_stop` and 0. `home` is where the walk left the text, or 0; `whole` is the length
    of the record, and `depth` the samples that have been where it lies. The longer it finds nothing, the more
    seeds it skips: a match is followed backwards from its seed, so only short ones are missed.
    """
    trail, index = finder.trail, finder.kmers
    worth = min(_LEAST_WORTH + _WORTH_PER_SAMPLE * depth, _GREATEST_WORTH)
    best_at, best_gain, horizon, is_good = scan_stop, 0.0, stop, False
    best_place = best_until = backoff = trials = i64(0)
    group, last, skip_to, diagonals = start, min(scan_stop, stop - K), start, splat(i64(0), _REMEMBERED)
    while group <= last:
        count, group = _gather_seeds(finder, group, last, 1 if best_place or group == start else _BATCH)
        for number in range(count):
            at = element(finder.seeds, number)
            bucket, key = key_at(index, trail.query, at)
            slots = hits(index, bucket, key) if skip_to <= at <= last else 0
            while slots:
                place, slots = hit_place(index, bucket, key, trailing_zeros(slots)), slots & slots - 1
                was_tried = best_place != 0 and mask_bits(diagonals == place - at) != 0
                if was_tried or not _is_promising(trail, at, place, start, stop):
                    continue
                is_own = abs(place) > trail.state[SAMPLE_TEXT]
                limit = min(at + (_OWN_REACH if is_own else trail.effort.reach), horizon)
                first, first_place, until, cost = _try_seed(finder, at, place, start, stop, limit)
                diagonals, trials = _with_diagonal(diagonals, trials, place - at), trials + 1
                is_near = home != 0 and -_NEAR < place - home < _NEAR + at - start
                price = 0.0 if until - first == whole else _NEAR_PRICE if is_near else _FAR_PRICE
                gain = worth * (until - first - _OWN_LENGTH * is_own) - cost - price
                if gain > best_gain and first <= best_at + _SAME_START:
                    best_at, best_place, best_gain, best_until = first, first_place, gain, until
                    horizon, last = limit, min(stop - K, limit, until + _PAST_END)
                    is_good = until == limit and cost * _GOOD < until - first
                    slots = 0 if is_good and first == start else slots
                elif not best_place:
                    skip_to = max(skip_to, until - K, at + backoff)
                    backoff = min(backoff + _BACKOFF, _LONGEST_BACKOFF)
            if is_good:
                return best_at, best_place
            if best_place and at >= skip_to:  # a better copy shows where this one ends, or else anywhere
                skip_to = best_until - K if best_until < horizon else at + (at - best_at)
        group = max(group + (0 if best_place else min(group - start >> 3, _LONGEST_STRIDE)), skip_to)
    return best_at, best_place
