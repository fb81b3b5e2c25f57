"""Where in a span a surprise lies, and whether its edge is old or new."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import COUNTER, code_below, code_bit, code_counted
from cdnazip.engines.walks.graph import Graph, expect_half, next_half, octave
from cdnazip.engines.walks.growth import with_room
from cdnazip.engines.walks.samples import (
    ALWAYS_A_STOP,
    PLAIN,
    POOL_WORDS,
    TAKEN,
    Samples,
    kind_of,
)
from cdnazip.engines.walks.sites import list_sites
from cdnazip.engines.walks.spans import MOODS
from cdnazip.engines.walks.stops import SPARE, Stops, row_at
from cdnazip.engines.walks.windows import carriers_of, nearness
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    convert,
    element,
    f32,
    i32,
    i64,
    load,
    minimum,
    popcount,
    prefetch,
    splat,
    store,
    total,
    u64,
    where,
)

# The classes that are weighed: a new edge in a gap between sites, by the gap's length and by the gap as
# such; a new edge at a site, by the kind of the first edge there; an edge that has just been refused as
# a stop; one that the present sample has taken; and any other, by its carriers.
_PER_PLACE, _PER_GAP, _PER_SITE, _REFUSED, _OWN, _PER_EDGE, _CLASSES = 0, 1, 2, 6, 7, 8, 64
_UNIT, _HEAVIEST = 1 << 10, 1 << 24  # weights: that of one place at first, and the greatest
_MEMORY = 500  # surprises of one class
_ENOUGH = 32  # half-edges. A span with more is first cut into parts.

# The columns of Surprises.candidates. _BEFORE is the weight of those before; for a gap, _WHICH is its length.
_BEFORE, _CLASS, _PLACE, _WHICH = range(4)


class Surprises(NamedTuple):
    expectations: Array  # float32 [mood, (surprises, their expected number at weight 1), class]
    weights: Array  # int32 [mood, class]
    exposure: Array  # float32 [class]: in the present span
    candidates: Array  # int64 [candidate, column]
    phases: Array  # counters


def new_surprises() -> Surprises:
    weights = np.full((MOODS, _CLASSES), 16 * _UNIT, np.int32)
    weights[:, :_OWN] = _UNIT
    expectations = np.stack([np.ones(weights.shape), 1 / weights], axis=1).astype(np.float32)
    exposure, phases = aligned_zeros(_CLASSES, np.float32), np.zeros(COUNTER * 2 * 2 * 16, np.float32)
    return Surprises(expectations, weights, exposure, np.zeros((1, 4), np.int64), phases)


def grown_surprises(surprises: Surprises, edges: int) -> Surprises:
    """With room for a graph of so many edges, even if all leave from one place."""
    return surprises._replace(candidates=with_room(surprises.candidates, 0, 2 * edges + 3 * _ENOUGH))


@kernel
def _edge_class(samples: Samples, windows: Array, half: int, opinion: int) -> int:
    carriers = carriers_of(samples, half)
    uses = min(octave(i64(total(popcount(carriers)))), 6)
    weighed_as = _PER_EDGE + (uses * 4 + nearness(windows, carriers)) * 2 + (kind_of(opinion) == PLAIN)
    return _REFUSED if opinion & ALWAYS_A_STOP else _OWN if opinion & TAKEN else weighed_as


@kernel
def _offer(surprises: Surprises, mood: int, count: int, weighed_as: int, place: int, which: int) -> int:
    """Add a candidate, and return their new count."""
    row, weight = u64(count), i64(element(surprises.weights, mood * _CLASSES + weighed_as))
    surprises.exposure[u64(weighed_as)] += f32(1)
    if weighed_as == _PER_GAP:
        surprises.exposure[_PER_PLACE] += f32(which)
        weight += which * element(surprises.weights, mood * _CLASSES + _PER_PLACE)
    candidates = surprises.candidates
    candidates[row, _CLASS], candidates[row, _PLACE], candidates[row, _WHICH] = weighed_as, place, which
    candidates[u64(count + 1), _BEFORE] = candidates[row, _BEFORE] + weight
    return count + 1


@kernel
def _list_candidates(
    surprises: Surprises,
    stops: Stops,
    samples: Samples,
    windows: Array,
    mood: int,
    start: int,
    end: int,
    end_row: int,
) -> int:
    """In order of place, from the half-edges in the spare rows. Returns their count."""
    store(surprises.exposure, 0, splat(f32(0), _CLASSES))
    for row in range(stops.state[SPARE], end_row):
        prefetch(samples.opinions, row_at(stops, row)[1] >> 1)
        prefetch(samples.carriers, (row_at(stops, row)[1] >> 1) * POOL_WORDS)
    count, free = 0, start
    for row in range(stops.state[SPARE], end_row):
        site, half = row_at(stops, row)
        opinion = i64(element(samples.opinions, half >> 1))
        if site > free:
            count = _offer(surprises, mood, count, _PER_GAP, free, site - free)
        if site >= free:
            count, free = _offer(surprises, mood, count, _PER_SITE + kind_of(opinion), site, 0), site + 1
        count = _offer(surprises, mood, count, _edge_class(samples, windows, half, opinion), site, half)
    return _offer(surprises, mood, count, _PER_GAP, free, end - free) if end > free else count


@kernel
def _code_candidate(candidates: Array, coder: Coder, count: int, place: int, old_half: int) -> int:
    """By halving the list. An encoder's `old_half` is 0 for a new edge."""
    wanted = 0
    for at in range(0 if coder.decoding else count):
        if candidates[at, _CLASS] >= _REFUSED:
            wanted = at if candidates[at, _WHICH] == old_half else wanted
        elif candidates[at, _PLACE] <= place:
            wanted = at
    low, high = 0, count
    while high - low > 1:
        middle, before = low + high >> 1, candidates[u64(low), _BEFORE]
        lower, both = candidates[u64(middle), _BEFORE] - before, candidates[u64(high), _BEFORE] - before
        is_lower = code_bit(coder, f32(lower) / f32(both), wanted < middle)
        low, high = (low, middle) if is_lower else (middle, high)
    return low


@kernel
def code_surprise(
    surprises: Surprises,
    stops: Stops,
    graph: Graph,
    samples: Samples,
    windows: Array,
    coder: Coder,
    mood: int,
    span: tuple[int, int, int],
    place: int,
    half: int,
) -> tuple[int, int, int]:
    """Where in a span the walk leaves, and by which half-edge. This spoils any lookout.

    The span is the place of the last surprise, its own start, and its end. For a new edge, the half-edge is
    the next to be added, and the third result is 0 in a gap, or else 1 + the kind of that site's first edge.
    """
    anchor, start, end = span
    while True:
        end_row, covered = list_sites(stops.sites, start, end, _ENOUGH, stops.rows, stops.state[SPARE])
        if covered == end:
            break
        width = covered - start
        start += width * code_below(coder, (end - start - 1) // width + 1, (place - start) // width)
        end = min(end, start + width)

    candidates, count = (
        surprises.candidates,
        _list_candidates(surprises, stops, samples, windows, mood, start, end, end_row),
    )
    chosen = _code_candidate(candidates, coder, count, place, half if half < next_half(graph) else 0)
    weighed_as, site, which = (
        candidates[chosen, _CLASS],
        candidates[chosen, _PLACE],
        candidates[chosen, _WHICH],
    )
    if weighed_as != _PER_GAP:
        expect_half(graph, which)
        _learn_weights(surprises, mood, candidates[count, _BEFORE], weighed_as, f32(1))
        return site, which if which else next_half(graph), 1 + weighed_as - _PER_SITE
    weight = candidates[chosen + 1, _BEFORE] - candidates[chosen, _BEFORE]
    by_length = f32(which * surprises.weights[mood, _PER_PLACE]) / f32(weight)
    _learn_weights(surprises, mood, candidates[count, _BEFORE], _PER_PLACE, by_length)
    anchor = site - 1 if site > start else anchor
    return (
        _code_in_gap(surprises.phases, coder, site, which, anchor, site > start, place),
        next_half(graph),
        0,
    )


@kernel
def _learn_weights(surprises: Surprises, mood: int, whole: int, chosen: int, share: float) -> None:
    """A step of online EM. What `chosen` does not get of this surprise goes to the gap as such."""
    expectations, at = surprises.expectations, 2 * mood * _CLASSES
    expectations[mood, 0, chosen] += share
    expectations[mood, 0, _PER_GAP] += f32(1) - share
    seen = load(expectations, at, _CLASSES)
    expected = load(surprises.exposure, 0, _CLASSES) * (f32(1) / f32(whole))
    expected += load(expectations, at + _CLASSES, _CLASSES)
    store(surprises.weights, mood * _CLASSES, convert(minimum(seen / expected, _HEAVIEST), i32) + 1)
    store(expectations, at, where(seen > _MEMORY, seen * 0.5, seen))
    store(expectations, at + _CLASSES, where(seen > _MEMORY, expected * 0.5, expected))


@kernel
def _code_in_gap(
    phases: Array, coder: Coder, start: int, length: int, anchor: int, is_site: bool, place: int
) -> int:
    """Changes in a gene keep to the third base of a codon, so they tend to be 3n from the `anchor` before."""
    stride = 1
    if length >= 3:
        at = COUNTER * 2 * (2 * min(octave(start - anchor + length // 2), 15) + is_site)
        phase, stride = 0, 3
        while phase < 2 and not code_counted(
            coder, phases, at + COUNTER * phase, (place - anchor) % 3 == phase
        ):
            phase += 1
        skipped = (anchor + phase - start) % 3
        start, length = start + skipped, (length - skipped + 2) // 3
    return start + stride * code_below(coder, length, (place - start) // stride)
