"""Whether the walk takes an edge, predicted by Hamming experts and mixed.

The experts are the samples of the pool, grouped by their Hamming distance from the walk beyond the nearest
one's. A *window* of depth d tells distances 0 to d - 1 apart and puts all the rest at d, so a shallow one
soon forgives old mismatches. Its row f is the set of samples at distance f or less, a bit for each.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import code_bit
from cdnazip.engines.walks.samples import (
    BORN,
    CHOSEN,
    FIRST_RELATIVE,
    MOST_RELATIVES,
    OF_RELATIVES,
    POOL,
    POOL_WORDS,
    PRESENT,
    RELATIVES,
    SEEN,
    TAKEN,
    UPSETS,
    Samples,
    fact,
)
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, exp2, log2
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    folding,
    i64,
    join,
    lane,
    load,
    mask_bits,
    maximum,
    minimum,
    popcount,
    reinterpret,
    splat,
    store,
    total,
    u16,
    u64,
    where,
)

# The windows' first rows. Their depths are 1, 2, 4 and 8, and a last row holds the whole pool.
_SHORTEST, _SHORT, _MEDIUM, _LONG, _EVERYONE = 0, 1, 3, 7, 15

_CONTEXT_BITS = 18
_RELATIVE_BITS = (1 << np.arange(MOST_RELATIVES)).astype(np.int32)
_MIXERS = 256
_STARTING_WEIGHTS = [0.1, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.1, 0.1, 0.1, 0.2, 0.1, 0.1, 0.0, 0.0]
_halve = folding("+", 1)

# Experts.state: hashes of the last edge taken and of the last three, and the relatives that were right at
# the last two edges where they differed.
LAST_EDGE, LAST_EDGES, _RIGHT_LATELY = range(3)


class Experts(NamedTuple):
    windows: Array  # uint64 [row, POOL_WORDS]
    trust: Array  # float32 [relative]
    contexts: Array  # uint32 [hash]: check << 16 | times taken << 8 | times passed
    tallies: Array  # float32 [context, (taken, passed)]
    weights: Array  # float32 [mixer, input]
    state: Array  # int64
    tune: Array


def new_experts(tune: Array) -> Experts:
    weights = aligned_zeros((2 * _MIXERS, LANES), np.float32)
    weights[:_MIXERS] = _STARTING_WEIGHTS
    return Experts(
        aligned_zeros((_EVERYONE + 1, POOL_WORDS), np.uint64),
        np.zeros(MOST_RELATIVES + 4, np.float32),
        np.zeros(1 << _CONTEXT_BITS, np.uint32),
        np.zeros(2 << 15, np.float32),
        weights,
        np.zeros(3, np.int64),
        tune,
    )


@kernel
def _row(experts: Experts, row: int) -> Vector:
    return load(experts.windows, row * POOL_WORDS, POOL_WORDS)


@kernel
def meet_sample(experts: Experts, samples: Samples) -> None:
    """In each window, relative k starts at distance k, and all others beyond its depth."""
    windows, present = experts.windows, samples.state[PRESENT]
    windows[_EVERYONE, (present - 1) % POOL >> 6] |= u64(1) << u64(present - 1 & 63)
    for row in range(_EVERYONE):
        store(windows, row * POOL_WORDS, splat(u64(0), POOL_WORDS))
    for rank in range(MOST_RELATIVES):
        named, relative = rank < samples.state[RELATIVES], samples.state[FIRST_RELATIVE + rank]
        experts.trust[rank] = f32(1) / f32(1 << rank) if named else f32(0)
        if named and present - relative <= POOL:
            first = 0
            while first < _EVERYONE:
                for row in range(first + rank, 2 * first + 1):
                    windows[row, relative % POOL >> 6] |= u64(1) << u64(relative & 63)
                first += first + 1
    experts.state[_RIGHT_LATELY] = 0


@kernel
def _score_window(experts: Experts, first: int, right: Vector) -> None:
    """Those that are not `right` move one further off. If none is then at distance 0, all move nearer."""
    windows, last = experts.windows, 2 * first
    if mask_bits(_row(experts, first) & right != 0):
        for row in range(last, first, -1):
            store(windows, row * POOL_WORDS, _row(experts, row) & right | _row(experts, row - 1))
        store(windows, first * POOL_WORDS, _row(experts, first) & right)
    else:
        for row in range(first, last):
            store(windows, row * POOL_WORDS, _row(experts, row + 1) & right | _row(experts, row))
        store(windows, last * POOL_WORDS, right | _row(experts, last) if first else right)


@kernel
def score_pool(experts: Experts, carriers: Vector, taken: int) -> None:
    right = (carriers ^ u64(taken - 1)) & _row(experts, _EVERYONE)
    _score_window(experts, _SHORTEST, right)
    _score_window(experts, _SHORT, right)
    _score_window(experts, _MEDIUM, right)
    _score_window(experts, _LONG, right)


@kernel
def _count_four(first: Vector, second: Vector, third: Vector, fourth: Vector) -> Vector:
    fields = popcount(first) | popcount(second) << 16 | popcount(third) << 32 | popcount(fourth) << 48
    return reinterpret(splat(total(fields), 1), u16)


@kernel
def _votes(experts: Experts, among: Vector) -> Vector:
    """How many of `among` each of eight groups of experts has."""
    shortest, wide = _row(experts, _SHORTEST) & among, _row(experts, _LONG + 7) & among
    near = _count_four(
        shortest,
        _row(experts, _SHORT) & among,
        _row(experts, _SHORT + 1) & among,
        _row(experts, _MEDIUM) & among,
    )
    far = _count_four(
        _row(experts, _MEDIUM + 2) & among,
        _row(experts, _LONG + 1) & among,
        wide,
        _row(experts, _EVERYONE) & among,
    )
    return convert(join(near, far), f32)


@kernel
def _four(first: float, second: float, third: float, fourth: float) -> Vector:
    return join(
        join(splat(f32(first), 1), splat(f32(second), 1)), join(splat(f32(third), 1), splat(f32(fourth), 1))
    )


@kernel
def _context(experts: Experts, history: int, half: int) -> tuple[int, int]:
    """The slot and entry for this half-edge after these edges."""
    mixed = u64(history + half) * u64(0x1E3779B97F4A7C15)
    slot, check = i64(mixed >> u64(64 - _CONTEXT_BITS)), i64(mixed >> u64(24)) & 0xFFFF
    entry = i64(element(experts.contexts, slot))
    return slot, entry if entry >> 16 == check else check << 16


@kernel
def _count_in_context(experts: Experts, slot: int, entry: int, taken: int) -> None:
    own, other = entry >> 8 * taken & 255, entry >> 8 - 8 * taken & 255
    own, other = min(own + 1, 60), other // 2 + 1 if other > 2 else other
    experts.contexts[u64(slot)] = entry & ~0xFFFF | own << 8 * taken | other << 8 - 8 * taken


@kernel
def _leaning(taken: float, passed: float) -> int:
    """0 for no votes, 1 if all are against, 2 if all are for, and 3 if they differ."""
    return i64(passed > 0) + 2 * i64(taken > 0)


@kernel
def _coarse(count: float) -> int:
    return i64(count > 0) + i64(count > 1) + i64(count > 4)


@kernel
def code_choice(experts: Experts, samples: Samples, coder: Coder, half: int, setting: int, taken: int) -> int:
    """`setting`, below 16, tells what kind of edge this is and how the walk came to stop at it."""
    edge, state, tallies, tune = half >> 1, experts.state, experts.tallies, experts.tune
    last_slot, last = _context(experts, state[LAST_EDGE], half)
    longer_slot, longer = _context(experts, state[LAST_EDGES], half)
    opinion, everyone = i64(element(samples.opinions, edge)), (1 << samples.state[RELATIVES]) - 1
    carriers = load(samples.carriers, edge * POOL_WORDS, POOL_WORDS)
    votes_for, votes_against = _votes(experts, carriers), _votes(experts, carriers ^ ~u64(0))

    of_relatives, again = opinion & OF_RELATIVES, i64(opinion & TAKEN != 0)
    agreed = _leaning(of_relatives, everyone ^ of_relatives)
    is_for, trust = load(_RELATIVE_BITS, 0, MOST_RELATIVES) & of_relatives != 0, load(experts.trust, 0, 4)
    lately = state[_RIGHT_LATELY]
    by_relatives = 2 * (
        of_relatives | lately << 4 if agreed == 3 else 4096 + agreed + 4 * setting + 64 * again
    )
    nearest = _coarse(lane(votes_for, 1)) | _coarse(lane(votes_against, 1)) << 2
    medium = _coarse(lane(votes_for, 3)) | _coarse(lane(votes_against, 3)) << 2
    by_pool = 2 * (8192 + (nearest | medium << 4 | agreed << 8 | min(lately >> 8, 7) << 10))
    seen, chosen = f32(fact(samples, edge, SEEN)), f32(fact(samples, edge, CHOSEN))
    upsets, age = f32(fact(samples, edge, UPSETS)), f32(samples.state[PRESENT] - fact(samples, edge, BORN))

    others_for = join(
        _four(last >> 8 & 255, longer >> 8 & 255, chosen, total(where(is_for, trust, 0)) * tune[0]),
        _four(tallies[by_relatives], tallies[by_pool], age if agreed == 2 else upsets, 1),
    )
    others_against = join(
        _four(last & 255, longer & 255, seen - chosen, total(where(is_for, 0, trust)) * tune[0]),
        _four(tallies[by_relatives + 1], tallies[by_pool + 1], age if agreed == 1 else upsets, 0),
    )
    flattening = load(tune, 16, 16)
    inputs = log2(
        (join(votes_for, others_for) + flattening) / (join(votes_against, others_against) + flattening)
    )

    first = LANES * (setting | agreed << 4 | _leaning(lane(votes_for, 1), lane(votes_against, 1)) << 6)
    second = _leaning(last >> 8 & 255, last & 255) | _leaning(longer >> 8 & 255, longer & 255) << 2
    second = LANES * (_MIXERS + (second | again << 4 | min(i64(experts.trust[4] * tune[1]), 7) << 5))
    first_weights, second_weights = load(experts.weights, first, LANES), load(experts.weights, second, LANES)
    odds = lane(
        exp2(minimum(maximum(splat(total((first_weights + second_weights) * inputs), 1), -16), 16)), 0
    )
    chance = odds / (f32(1) + odds)
    taken = code_bit(coder, chance, taken)

    error = f32(taken) - chance
    experts.trust[4] += (abs(error) - experts.trust[4]) * tune[2]
    step = inputs * (error * tune[3])
    store(experts.weights, first, first_weights + step)
    store(experts.weights, second, second_weights + step)
    _count_in_context(experts, last_slot, last, taken)
    _count_in_context(experts, longer_slot, longer, taken)
    tallies[u64(by_relatives + 1 - taken)] += f32(1)
    tallies[u64(by_pool + 1 - taken)] += f32(1)
    halving = i64(seen >= tune[4])
    samples.facts[u64(edge), SEEN] = (i64(seen) >> halving) + 1
    samples.facts[u64(edge), CHOSEN] = (i64(chosen) >> halving) + taken
    if agreed == 3:
        trust = where(is_for, trust * (f32(1) if taken else tune[5]), trust * (tune[5] if taken else f32(1)))
        named = load(_RELATIVE_BITS, 0, MOST_RELATIVES) & everyone != 0
        store(experts.trust, 0, where(named, trust / total(trust) + tune[6], 0))
        state[_RIGHT_LATELY] = (lately << 4 | (of_relatives if taken else everyone ^ of_relatives)) & 255
    score_pool(experts, carriers, taken)
    return taken
