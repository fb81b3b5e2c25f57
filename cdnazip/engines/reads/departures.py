"""Where a read departs from the text: at a site, by that site's counts, or by surprise anywhere else."""

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, code_counted
from cdnazip.engines.reads.counts import SITE, counted, find_bucket, half_octaves
from cdnazip.engines.reads.past import SITE_PLACES, Model
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, trailing_zeros, u64

_BLOCK, _CLOSE = 16, 6  # bases: a step of the surprise, and how far single steps go after an event
_SITE_MEMORY = 8191
_ALLELE_FACTOR = 1_000_003
# `Model.counters`, by their numbers. A read's mood is below 16: see `walks._mood`.
_BLOCKS, _SINGLES, _WITHIN, _SITES = 0, 2048, 2304, 4096
_CYCLES, _ODDS = 32, 48
_RARE = 26  # the level of odds from which a site's event counts as an error


@kernel
def is_site(sites: Array, place: int) -> int:
    return i64(element(sites, (place & SITE_PLACES - 1) >> 6) >> u64(place & 63)) & 1


@kernel
def mark_site(sites: Array, place: int) -> None:
    sites[u64((place & SITE_PLACES - 1) >> 6)] |= u64(1) << u64(place & 63)


@kernel
def next_site(sites: Array, place: int, stop: int) -> int:
    """The first from `place` on, or `stop`."""
    while place < stop:
        ahead = element(sites, (place & SITE_PLACES - 1) >> 6) >> u64(place & 63)
        if ahead:
            return min(place + i64(trailing_zeros(ahead)), stop)
        place = (place | 63) + 1
    return stop


@kernel
def code_surprise(model: Model, coder: Coder, mood: int, offset: int, length: int, surprise: int) -> int:
    """The offset of the next event that is not at a site, or `length`."""
    singles_end = offset + _CLOSE if offset else 0
    stop = -1  # the end of the block that is known to hold it
    while offset < length:
        step = 1
        if stop >= 0:
            if offset == stop - 1:
                break
            where = 0 if stop <= _BLOCK else 1 if stop < length else 2
            counter = _WITHIN + (where * 2 + (mood > 2)) * _BLOCK + stop - offset - 1
        elif offset < singles_end:
            counter = _SINGLES + mood * _CLOSE + singles_end - offset - 1
        else:
            step = min((offset | _BLOCK - 1) + 1, length) - offset
            counter = _BLOCKS + (mood * _CYCLES + min(offset // _BLOCK, _CYCLES - 1)) * 4 + (step - 1 >> 2)
        if not code_counted(coder, model.counters, COUNTER * counter, i64(surprise < offset + step)):
            offset += step
        elif step == 1:
            break
        else:
            stop = offset + step
    return min(offset, length)


@kernel
def code_site(
    model: Model, coder: Coder, place: int, allele: int, temper: int, taken: int
) -> tuple[int, bool]:
    """Whether there is an event at this site, and whether such is rare. `temper` is below 8.

    Counts are kept apart by `allele`, the place of the read's last common variant, which links haplotypes.
    """
    buckets = model.counts.buckets
    at = find_bucket(buckets, (place >> 3) + allele * _ALLELE_FACTOR, SITE * 4) + 1 + (place & 7)
    node = i64(element(buckets, at))
    ones, zeros = node >> 16, node & 0xFFFF
    odds = min(max(half_octaves(2 * zeros + 1) - half_octaves(2 * ones + 1) + 20, 0), _ODDS - 1)
    counter = COUNTER * (_SITES + (temper * _ODDS + odds) * 3 + min(min(ones, zeros) + 2 >> 1, 3) - 1)
    if element(model.counters, counter + 1) == 0:
        model.counters[u64(counter)] = f32(2 * ones + 1) / f32(2 * (ones + zeros) + 2) - f32(0.5)
        model.counters[u64(counter + 1)] = 4 + min(ones + zeros >> 2, 60)
    taken = code_counted(coder, model.counters, counter, taken)
    buckets[u64(at)] = counted(node, taken, i64(_SITE_MEMORY))
    return taken, odds >= _RARE
