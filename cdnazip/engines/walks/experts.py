"""Whether the walk takes a stop's edge.

Tables of tallies, the *gates*, guess first: one from the relatives alone, and then one that also looks at the
pool. Where a gate is seldom wrong, its word stands. Elsewhere the votes of the Hamming experts, the relatives
and a few counts are mixed.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import code_bit
from cdnazip.engines.walks.graph import octave
from cdnazip.engines.walks.samples import (
    MOST_RELATIVES,
    OF_RELATIVES,
    POOL_WORDS,
    RELATIVES,
    RESTLESS,
    TAKEN,
    TROUBLE_SHIFT,
    Samples,
    kind_of,
)
from cdnazip.engines.walks.windows import carriers_of, new_windows, open_windows, votes
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, exp2, log2
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    i32,
    i64,
    join,
    lane,
    load,
    maximum,
    minimum,
    popcount,
    prefetch,
    splat,
    store,
    total,
    u64,
    where,
)

_AGAINST, _FOR, _DIVIDED = 1, 2, 3  # leanings. With no votes, it is 0.

# Experts.tallies: the first gate's contexts, the second's, those by the relatives' votes, and by the pool's.
_SECOND_GATE = 1 << 12
_BY_RELATIVES = _SECOND_GATE + (1 << 17)
_BY_AGREEMENT = _BY_RELATIVES + (1 << 12)
_BY_POOL = _BY_AGREEMENT + (1 << 7)
_TALLIES = _BY_POOL + (1 << 10)
_TALLY_MEMORY = f32(255)  # when the rarer outcome passes this, both are halved
_GATE_PRIOR = f32(0.4)
_ALWAYS_WRONG, _TROUBLE_MEMORY = (1 << 14) - 1, 6  # it is a mean over 2**6 choices

_LINE_BITS, _SLOTS = 14, 16  # all of a half-edge's contexts share a line of the cache
_CONTEXT_MEMORY, _EDGE_MEMORY = 60, 200
_SCRAMBLE = 0x1E3779B97F4A7C15
_MIXERS = 256
_STARTING_WEIGHTS = [0.1, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.0, 0.2]
_FLATTENING, _LEARNING_RATE = f32(0.3), f32(0.001)
_GREATEST_LOG_ODDS = 16
_ERROR_RATE, _ERROR_LEVELS = f32(0.05), f32(40)

_RELATIVE_BITS = (1 << np.arange(MOST_RELATIVES)).astype(np.int64)
_EACH_NIBBLE = 0x1111111111111111
_NIBBLE_BITS = (np.uint64(_EACH_NIBBLE) << np.arange(MOST_RELATIVES, dtype=np.uint64)).view(np.int64)

# Experts.state: the last half-edge taken, and the last two long ones; and a nibble for each of the last
# sixteen stops at which the relatives were divided, the latest lowest, that tells which were right.
# The *leaders* are those that were right at the last eight, or all if none was.
_LAST_EDGE, _LAST_JUMPS, _RIGHT_LATELY, _LEADERS = range(4)


class Experts(NamedTuple):
    windows: Array
    contexts: Array  # uint32 [hash]: check << 16 | times taken << 8 | times passed
    tallies: Array  # float32 [2 * context + whether taken]
    weights: Array  # float32 [mixer, input], and after them the mean error of the last few predictions
    state: Array  # int64


_MEAN_ERROR = 2 * _MIXERS


def new_experts() -> Experts:
    weights = aligned_zeros((_MEAN_ERROR + 1, LANES), np.float32)
    weights[:_MIXERS] = _STARTING_WEIGHTS
    contexts, tallies = aligned_zeros(_SLOTS << _LINE_BITS, np.uint32), np.zeros(2 * _TALLIES, np.float32)
    return Experts(new_windows(), contexts, tallies, weights, np.zeros(4, np.int64))


@kernel
def meet_sample(experts: Experts, samples: Samples) -> None:
    open_windows(experts.windows, samples)
    experts.state[_RIGHT_LATELY], experts.state[_LEADERS] = _EACH_NIBBLE, min(samples.state[RELATIVES], 1)


@kernel
def note_half(experts: Experts, half: int, taken: int) -> None:
    experts.state[_LAST_EDGE] += (half - experts.state[_LAST_EDGE]) * taken


@kernel
def note_long_half(experts: Experts, half: int) -> None:
    experts.state[_LAST_JUMPS] = experts.state[_LAST_JUMPS] << 32 | half


@kernel
def _line(half: int) -> int:
    return _SLOTS * (half & (1 << _LINE_BITS) - 1)


@kernel
def expect_stop(experts: Experts, samples: Samples, half: int, opinion: int) -> None:
    """Fetch what will be needed there. The rows for mixing are wanted only where there has been trouble."""
    troubled = half * i64(opinion >> TROUBLE_SHIFT + 7 != 0)
    prefetch(samples.carriers, (half >> 1) * POOL_WORDS)
    prefetch(experts.contexts, _line(troubled))


@kernel
def _leaning_among(relatives: int, opinion: int) -> int:
    return i64(relatives & ~opinion != 0) + 2 * i64(relatives & opinion != 0)


@kernel
def _trouble_level(opinion: int) -> int:
    return min(octave(opinion >> TROUBLE_SHIFT + 6), 7)


@kernel
def first_gate(experts: Experts, opinion: int, everyone: int, unrest: int) -> int:
    """Its context. `unrest`, below 4, is how lately the walk was surprised."""
    context = _leaning_among(experts.state[_LEADERS], opinion) << 1 | i64(opinion & OF_RELATIVES == everyone)
    context = ((context << 2 | unrest) << 2 | kind_of(opinion)) << 2 | (opinion & (RESTLESS | TAKEN)) >> 4
    return context << 3 | _trouble_level(opinion)


@kernel
def second_gate(experts: Experts, opinion: int, everyone: int, unrest: int, of_pool: int) -> int:
    """Its context. `of_pool` is the windows' leanings."""
    agreed, last = _leaning_among(everyone, opinion), experts.state[_RIGHT_LATELY] & everyone
    divided = 16 | _leaning_among(last, opinion) | _leaning_among(experts.state[_LEADERS], opinion) << 2
    context = (divided if agreed == _DIVIDED else agreed) << 3 | i64(opinion & TAKEN != 0) << 2
    context = ((context | kind_of(opinion)) << 2 | unrest) << 4 | of_pool
    return _SECOND_GATE + (context << 3 | _trouble_level(opinion))


@kernel
def _tally(experts: Experts, context: int) -> tuple[float, float]:
    return element(experts.tallies, 2 * context), element(experts.tallies, 2 * context + 1)


@kernel
def gate_guess(experts: Experts, context: int, certainty: int) -> tuple[int, bool, float]:
    """Whether the edge is likelier taken, whether that is certain enough, and the chance that it is wrong."""
    passed, taken = _tally(experts, context)
    wrong, whole = min(passed, taken) + _GATE_PRIOR, passed + taken + f32(1)
    return i64(taken > passed), wrong * f32(1 << certainty) < whole, wrong / whole


@kernel
def _count(experts: Experts, context: int, taken: int) -> None:
    own, other = (
        element(experts.tallies, 2 * context + taken),
        element(experts.tallies, 2 * context + 1 - taken),
    )
    if min(own, other) > _TALLY_MEMORY:
        own, experts.tallies[u64(2 * context + 1 - taken)] = own * f32(0.5), other * f32(0.5)
    experts.tallies[u64(2 * context + taken)] = own + f32(1)


@kernel
def note_guess(experts: Experts, samples: Samples, half: int, gate: int, guess: int, taken: int) -> None:
    """After every stop. `gate` is the first one's context, and `guess` the last gate's to be asked."""
    _count(experts, gate, taken)
    opinion = i64(element(samples.opinions, half >> 1))
    change = (_ALWAYS_WRONG * (taken ^ guess) - (opinion >> TROUBLE_SHIFT)) >> _TROUBLE_MEMORY
    samples.opinions[u64(half >> 1)] = opinion + (change << TROUBLE_SHIFT)


@kernel
def score_relatives(experts: Experts, gate: int, opinion: int, everyone: int, taken: int) -> None:
    """After a stop that was not routine. `gate` is the second one's context, or 0 if it was not asked."""
    if gate:
        _count(experts, gate, taken)
    right, lately = (opinion ^ taken - 1) & everyone, experts.state[_RIGHT_LATELY]
    is_divided = i64(_leaning_among(everyone, opinion) == _DIVIDED)
    steady = experts.state[_RIGHT_LATELY] = lately << 4 * is_divided | right * is_divided
    steady &= steady >> 4
    steady &= steady >> 8
    steady &= steady >> 16 & everyone
    experts.state[_LEADERS] = steady if steady else everyone


@kernel
def _four(first: float, second: float, third: float, fourth: float) -> Vector:
    return join(
        join(splat(f32(first), 1), splat(f32(second), 1)), join(splat(f32(third), 1), splat(f32(fourth), 1))
    )


@kernel
def _context(experts: Experts, history: int, half: int) -> tuple[int, int]:
    """The slot and entry for this half-edge after these edges."""
    mixed = (u64(history) * u64(_SCRAMBLE) + u64(half)) * u64(_SCRAMBLE)
    slot, check = _line(half) + i64(mixed >> u64(60)), i64(mixed >> u64(44)) & 0xFFFF
    entry = i64(element(experts.contexts, slot))
    return slot, entry if entry >> 16 == check else check << 16


@kernel
def _count_in_context(experts: Experts, slot: int, entry: int, taken: int) -> None:
    own, other = entry >> 8 * taken & 255, entry >> 8 - 8 * taken & 255
    own, other = min(own + 1, _CONTEXT_MEMORY), other // 2 + 1 if other > 2 else other
    experts.contexts[u64(slot)] = entry & ~0xFFFF | own << 8 * taken | other << 8 - 8 * taken


@kernel
def _leaning(taken: float, passed: float) -> int:
    return i64(passed > 0) + 2 * i64(taken > 0)


@kernel
def _coarse(count: float) -> int:
    return i64(count > 0) + i64(count > 1) + i64(count > 4)


@kernel
def _weigh_relatives(lately: int, of_relatives: int, everyone: int) -> tuple[float, float]:
    """Their votes for and against. A vote halves with each mismatch, and the last four count twice."""
    wrong = load(_NIBBLE_BITS, 0, MOST_RELATIVES) & ~lately
    trust = convert(convert(splat(1 << 20, 4) >> popcount(wrong) + popcount(wrong & 0xFFFF), i32), f32)
    bits = load(_RELATIVE_BITS, 0, MOST_RELATIVES)
    is_for = total(where(bits & of_relatives != 0, trust, 0))
    against = total(where(bits & (everyone ^ of_relatives) != 0, trust, 0))
    scale = f32(20) / (is_for + against + f32(1))
    return is_for * scale, against * scale


@kernel
def code_choice(
    experts: Experts, samples: Samples, coder: Coder, half: int, gate: int, unrest: int, taken: int
) -> int:
    edge, state, weights = half >> 1, experts.state, experts.weights
    last_slot, last = _context(experts, state[_LAST_EDGE], half)
    jumps_slot, jumps = _context(experts, state[_LAST_JUMPS], half)
    own_slot, own = _context(experts, -1, half)
    opinion, everyone = i64(element(samples.opinions, edge)), (1 << samples.state[RELATIVES]) - 1
    carriers = carriers_of(samples, half)
    votes_for, votes_against = votes(experts.windows, carriers), votes(experts.windows, carriers ^ ~u64(0))

    of_relatives, again = opinion & OF_RELATIVES, i64(opinion & TAKEN != 0)
    agreed, setting = _leaning_among(everyone, opinion), kind_of(opinion) | unrest << 2
    trust_for, trust_against = _weigh_relatives(state[_RIGHT_LATELY], of_relatives, everyone)
    by_relatives = _BY_RELATIVES + (of_relatives | (state[_RIGHT_LATELY] & 255) << 4)
    by_relatives = by_relatives if agreed == _DIVIDED else _BY_AGREEMENT + agreed + 4 * setting + 64 * again
    short = _coarse(lane(votes_for, 1)) | _coarse(lane(votes_against, 1)) << 2
    medium = _coarse(lane(votes_for, 3)) | _coarse(lane(votes_against, 3)) << 2
    by_pool = _BY_POOL + (short | medium << 4 | agreed << 8)
    trouble = opinion >> TROUBLE_SHIFT + 7
    relatives, pool, gated = _tally(experts, by_relatives), _tally(experts, by_pool), _tally(experts, gate)

    others_for = join(
        _four(last >> 8 & 255, jumps >> 8 & 255, own >> 8 & 255, trust_for),
        _four(relatives[1], pool[1], 128 - trouble if gated[1] > gated[0] else trouble, gated[1]),
    )
    others_against = join(
        _four(last & 255, jumps & 255, own & 255, trust_against),
        _four(relatives[0], pool[0], trouble if gated[1] > gated[0] else 128 - trouble, gated[0]),
    )
    ratios = (join(votes_for, others_for) + _FLATTENING) / (join(votes_against, others_against) + _FLATTENING)
    inputs, mean_error = log2(ratios), weights[_MEAN_ERROR, 0]

    first = LANES * (setting | agreed << 4 | _leaning(lane(votes_for, 1), lane(votes_against, 1)) << 6)
    second = _leaning(last >> 8 & 255, last & 255) | _leaning(jumps >> 8 & 255, jumps & 255) << 2
    second = LANES * (_MIXERS + (second | again << 4 | min(i64(mean_error * _ERROR_LEVELS), 7) << 5))
    first_weights, second_weights = load(weights, first, LANES), load(weights, second, LANES)
    log_odds = splat(total((first_weights + second_weights) * inputs), 1)
    odds = lane(exp2(minimum(maximum(log_odds, -_GREATEST_LOG_ODDS), _GREATEST_LOG_ODDS)), 0)
    chance = odds / (f32(1) + odds)
    taken = code_bit(coder, chance, taken)

    error = f32(taken) - chance
    weights[_MEAN_ERROR, 0] = mean_error + (abs(error) - mean_error) * _ERROR_RATE
    step = inputs * (error * _LEARNING_RATE)
    store(weights, first, first_weights + step)
    store(weights, second, second_weights + step)
    _count_in_context(experts, last_slot, last, taken)
    _count_in_context(experts, jumps_slot, jumps, taken)
    _count(experts, by_relatives, taken)
    _count(experts, by_pool, taken)
    _count_in_context(experts, own_slot, own, taken)
    return taken
