"""Where a query that has lost the text next finds it again."""

from cdnazip.engines.walks.search.follow import follow
from cdnazip.engines.walks.search.trail import SAMPLE_TEXT, Trail, room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, f32, i64, prefetch, trailing_zeros
from cdnazip.sequence.kmers import GROUP, K, Table, hit_place, hits, key_at, sampled
from cdnazip.sequence.packed import agreement

_NEAR = 1 << 12
_WORTH, _REACH, _NEAR_PRICE, _FAR_PRICE = 0.5, 1500, 20, 40
_BATCH = 32  # seeds whose buckets are fetched at once


@kernel
def is_seed(trail: Trail, at: int, place: int) -> bool:
    """Whether a hit of the index is a true one."""
    return room(trail, place) >= K and agreement(trail.query, at, trail.text, place, K) == K


@kernel
def rejoin(
    trail: Trail,
    index: Table,
    paths: Array,
    seeds: Array,
    start: int,
    scan_stop: int,
    stop: int,
    home: int,
    whole: int,
) -> tuple[int, int]:
    """The first place of the query from `start` to `scan_stop` that is worth a jump, and the text's.

    With none, they are `scan_stop` and 0. `home` is where the walk left the text, or 0, and `whole` is the
    length of the record.
    """
    best_at, best_place, best_gain, horizon = scan_stop, 0, f32(0), stop
    group, last, skip_to, diagonal, batch = start, min(scan_stop, stop - K), start, 0, 2
    while group <= last:
        count, group = 0, max(group, skip_to)
        while group <= last and count < batch:
            chosen = sampled(trail.query, group, index.sparsity)
            while chosen:
                at, chosen = group + trailing_zeros(chosen), chosen & chosen - 1
                seeds[count], count = at, count + 1
                prefetch(index.entries, key_at(index, trail.query, at)[0])
            group += GROUP
        batch = batch if best_place else min(2 * batch, _BATCH)
        for at in seeds[:count]:
            if not skip_to <= at <= last:
                continue
            bucket, key = key_at(index, trail.query, at)
            slots = hits(index, bucket, key)
            while slots:
                place, slots = hit_place(index, bucket, key, trailing_zeros(slots)), slots & slots - 1
                if place - at == diagonal or not is_seed(trail, at, place):
                    continue
                is_near = home != 0 and -_NEAR < place - home < _NEAR + at - start
                is_own = abs(place) > trail.state[SAMPLE_TEXT]
                worth = f32(_WORTH)
                reach = _REACH * (8 if is_own else 1)
                first = first_place = until = cost = i64(0)
                for turn in range(2):  # backwards, which is forwards on the other strands, and then forwards
                    sign = 2 * turn - 1
                    end = stop if turn else -start
                    limit = min(at + reach, horizon) if turn else end
                    until, reached, spent = follow(
                        trail, paths, sign * at, sign * place, end, limit, worth, False
                    )
                    cost += spent
                    if not turn:
                        first, first_place = -until, -reached
                length = min(until, limit) - first
                gain = worth * f32(length) - f32(cost)
                price = f32(_NEAR_PRICE if is_near else _FAR_PRICE)
                if is_own:
                    price = worth * f32(reach) * f32(0.8)
                elif length == whole:
                    price = min(price, f32(0))
                gain -= price
                if gain > best_gain and first <= best_at + 32:
                    if not best_place:
                        horizon = limit
                        last = min(stop - K, limit)
                    best_at, best_place, best_gain, diagonal = first, first_place, gain, place - at
                    if until >= limit and cost * 64 < length and first == start:
                        return best_at, best_place
                elif not best_place:
                    skip_to = max(skip_to, until - K)
            if best_place:
                skip_to = at + (at - best_at) // 2
    return best_at, best_place
