"""Which earlier samples a new one names as its relatives."""

import numpy as np

from cdnazip.engines.walks.effort import LEAST_GAIN, MOST_NAMED, STOP_PRICE
from cdnazip.engines.walks.graph import Graph, next_half, octave
from cdnazip.engines.walks.samples import (
    AHEAD,
    BORN,
    FIRST_RELATIVE,
    LAST_UPSET,
    OLDEST,
    POOL,
    POOL_WORDS,
    PRESENT,
    RELATIVES,
    UPSETS,
    Samples,
    fact,
    history_of,
)
from cdnazip.engines.walks.windows import carriers_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    i32,
    i64,
    load,
    mask_bits,
    most,
    popcount,
    prefetch,
    reinterpret,
    splat,
    store,
    total,
    trailing_zeros,
    u16,
    u64,
    where,
)

_CANDIDATES = 8
_OWN = 1 << _CANDIDATES  # an edge's mark has a bit for each candidate that took it, and this one
_FROM_POOL = 5
_SURPRISE = 16  # in the units of gains and prices
_CANDIDATE_BITS = (1 << np.arange(_CANDIDATES)).astype(np.int32)
_HALF_POOL = POOL // 2
# Sixteen-bit counters test half the pool at once. Lane n stands for this sample of the half:
_SLOT_OF_LANE = (np.arange(_HALF_POOL) % 16 * 16 + np.arange(_HALF_POOL) // 16).astype(np.int32)
_BIT_OF_LANE = (1 << np.arange(_HALF_POOL) // 16).astype(np.uint16)
_MOST_COUNTED = 1 << 13  # edges
_EDGES_PER_STEP, _FEW_EDGES = 32, 2048  # in the history of a relative

# The scratch array holds these, then a mark for each edge, then a list of the marked edges.
_SHARED, _CHOSEN, _SCORES, _MARKS = 0, POOL, POOL + _CANDIDATES, POOL + 2 * _CANDIDATES


def scratch_size(edges: int) -> int:
    return _MARKS + 2 * edges


@kernel
def _name_price(present: int, sample: int) -> int:
    """A bit costs about a twelfth of a surprise."""
    return octave(present - sample) * 3 // 2


@kernel
def _shortlist(scratch: Array, start: int, stop: int, sample: int, score: int) -> None:
    """Keep the samples of highest score in these places of the list, each sample once."""
    worst = start
    for at in range(stop):
        if scratch[_CHOSEN + at] == sample:
            if at >= start:
                scratch[_SCORES + at] += score if start else 0
            return
        if at > start and scratch[_SCORES + at] < scratch[_SCORES + worst]:
            worst = at
    if score > scratch[_SCORES + worst]:
        scratch[_CHOSEN + worst], scratch[_SCORES + worst] = sample, score


@kernel
def _counted(counts: Vector, carriers: Array, word: int) -> Vector:
    """With the samples of four words added."""
    pieces = reinterpret(load(carriers, word, 4), u16)
    return where(splat(pieces, _HALF_POOL) & load(_BIT_OF_LANE, 0, _HALF_POOL) != 0, counts + 1, counts)


@kernel
def _find_candidates(samples: Samples, graph: Graph, steps: Array, scratch: Array) -> None:
    """The nearest of the pool, and those that share rare edges, however long ago."""
    present, known = samples.state[PRESENT], next_half(graph)
    for at in range(_CANDIDATES):
        scratch[_CHOSEN + at], scratch[_SCORES + at] = 0, -(1 << 30)
    stride = len(steps) // _MOST_COUNTED + 1
    lower = upper = splat(u16(0), _HALF_POOL)
    for at in range(0, len(steps), stride):
        half, later = i64(element(steps, at)), element(steps, min(at + AHEAD * stride, len(steps) - 1))
        prefetch(samples.carriers, (later >> 1) * POOL_WORDS)
        if half < known:
            lower = _counted(lower, samples.carriers, (half >> 1) * POOL_WORDS)
            upper = _counted(upper, samples.carriers, (half >> 1) * POOL_WORDS + POOL_WORDS // 2)
    store(scratch, _SHARED, convert(lower, i32))
    store(scratch, _SHARED + _HALF_POOL, convert(upper, i32))
    for at in range(POOL):
        sample = present - 1 - (present - 1 - (at & _HALF_POOL | _SLOT_OF_LANE[at % _HALF_POOL])) % POOL
        if sample > samples.state[OLDEST]:
            start, stop = history_of(samples, sample)
            score = 2 * stride * scratch[_SHARED + at] - (stop - start)
            _shortlist(scratch, 0, _FROM_POOL, sample, _SURPRISE * score - _name_price(present, sample))
    for half in steps:
        if half < known:
            uses = i64(total(popcount(carriers_of(samples, half))))
            if uses * 32 <= min(present, POOL) + 128:
                uses += fact(samples, half >> 1, UPSETS)
                for column in (LAST_UPSET, BORN):
                    sample = fact(samples, half >> 1, column)
                    if sample > samples.state[OLDEST]:
                        _shortlist(scratch, _FROM_POOL, _CANDIDATES, sample, (1 << 16) // (uses + 2))


@kernel
def choose_relatives(
    samples: Samples, graph: Graph, steps: Array, scratch: Array, effort: Array, is_whole: bool
) -> None:
    """First the nearest, then each that best explains where those before it are all wrong.

    `steps` are the sample's first. If it `is_whole`, it names none that would take far longer than itself.
    """
    _find_candidates(samples, graph, steps, scratch)
    for at in range(_CHOSEN, _CHOSEN + _CANDIDATES * is_whole):
        start, stop = history_of(samples, scratch[at]) if scratch[at] else (0, 0)
        scratch[at] *= stop - start <= _EDGES_PER_STEP * len(steps) + _FEW_EDGES
    edges = next_half(graph) >> 1
    marks, marked, count = scratch[_MARKS:], scratch[_MARKS + (len(scratch) - _MARKS) // 2 :], 0
    for candidate in range(_CANDIDATES + 1):
        sample = scratch[_CHOSEN + candidate] if candidate < _CANDIDATES else 0
        is_own = candidate == _CANDIDATES
        start, stop = history_of(samples, sample) if sample else (0, len(steps) * is_own)
        for at in range(start, stop):
            edge = i64(element(steps, at)) >> 1 if is_own else i64(element(samples.history, at))
            if edge < edges:
                mark = element(marks, edge)
                marks[u64(edge)], marked[u64(count)] = mark | 1 << candidate, edge
                count += mark == 0
    for at in range(count):  # from here on, `marked` holds the candidates that are right about each edge
        edge = u64(element(marked, at))
        marked[u64(at)], marks[edge] = marks[edge] if marks[edge] & _OWN else ~marks[edge], 0

    for candidate in range(_CANDIDATES):  # and the scores are what naming them gains
        scratch[_SCORES + candidate] = -_name_price(samples.state[PRESENT], scratch[_CHOSEN + candidate])
    chosen, bits = 0, load(_CANDIDATE_BITS, 0, _CANDIDATES)
    samples.state[RELATIVES] = 0
    for rank in range(effort[MOST_NAMED]):
        gains = load(scratch, _SCORES, _CANDIDATES)
        for at in range(count):
            right = i64(element(marked, at))
            gain = _SURPRISE if right & chosen == 0 else 0
            loss = effort[STOP_PRICE] if right & chosen == chosen and rank else 0
            gains += where(bits & right != 0, splat(i32(gain), _CANDIDATES), -loss)
        gains = where(load(scratch, _CHOSEN, _CANDIDATES) > 0, gains, -1)
        if most(gains) < (effort[LEAST_GAIN] if rank else 1):
            break
        best = trailing_zeros(mask_bits(gains == most(gains)))
        chosen |= 1 << best
        samples.state[FIRST_RELATIVE + rank], samples.state[RELATIVES] = scratch[_CHOSEN + best], rank + 1
    for at in range(count + 1):
        marked[u64(at)] = 0
