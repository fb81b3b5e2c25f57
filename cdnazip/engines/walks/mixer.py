"""Where no gate is sure: a logistic mixer of sixteen pairs of counts, for and against a stop's edge."""

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import code_bit
from cdnazip.engines.walks.experts import (
    BY_AGREEMENT,
    BY_POOL,
    BY_RELATIVES,
    DIVIDED,
    EACH_NIBBLE,
    LAST_EDGE,
    LAST_JUMPS,
    LINES,
    MEAN_ERROR,
    MIXERS,
    RIGHT_LATELY,
    SLOTS,
    Experts,
    count_outcome,
    leaning_among,
    tally,
)
from cdnazip.engines.walks.samples import (
    MOST_RELATIVES,
    OF_RELATIVES,
    POOL_WORDS,
    RELATIVES,
    TAKEN,
    TROUBLE_SHIFT,
    Samples,
    kind_of,
)
from cdnazip.engines.walks.windows import carriers_of, votes
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, exp2, log2
from cdnazip.kernels.simd import (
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

_CONTEXT_MEMORY = 60
_SCRAMBLE = 0x1E3779B97F4A7C15
_NO_HISTORY = -1
_TROUBLE_GRAIN, _MOST_TROUBLE = 7, 128  # bits dropped, and the range of what is left
_FLATTENING, _LEARNING_RATE = f32(0.3), f32(0.001)
_GREATEST_LOG_ODDS = 16
_ERROR_RATE, _ERROR_LEVELS = f32(0.05), f32(40)

_RELATIVE_BITS = (1 << np.arange(MOST_RELATIVES)).astype(np.int64)
_NIBBLE_BITS = (np.uint64(EACH_NIBBLE) << np.arange(MOST_RELATIVES, dtype=np.uint64)).view(np.int64)


@kernel
def _line(half: int) -> int:
    return SLOTS * (half & LINES - 1)


@kernel
def expect_stop(experts: Experts, samples: Samples, half: int, opinion: int) -> None:
    """Fetch what will be needed there. The rows for mixing are wanted only where there has been trouble."""
    troubled = half * i64(opinion >> TROUBLE_SHIFT + _TROUBLE_GRAIN != 0)
    prefetch(samples.carriers, (half >> 1) * POOL_WORDS)
    prefetch(experts.contexts, _line(troubled))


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
    """Whether the stop is taken. `gate` is the second one's context. docs/walks.md lists the inputs."""
    edge, state, weights = half >> 1, experts.state, experts.weights
    last_slot, last = _context(experts, state[LAST_EDGE], half)
    jumps_slot, jumps = _context(experts, state[LAST_JUMPS], half)
    own_slot, own = _context(experts, _NO_HISTORY, half)
    opinion, everyone = i64(element(samples.opinions, edge)), (1 << samples.state[RELATIVES]) - 1
    carriers = carriers_of(samples, half)
    votes_for, votes_against = votes(experts.windows, carriers), votes(experts.windows, carriers ^ ~u64(0))

    of_relatives, again = opinion & OF_RELATIVES, i64(opinion & TAKEN != 0)
    agreed, setting = leaning_among(everyone, opinion), kind_of(opinion) | unrest << 2
    trust_for, trust_against = _weigh_relatives(state[RIGHT_LATELY], of_relatives, everyone)
    by_relatives = BY_RELATIVES + (of_relatives | (state[RIGHT_LATELY] & 255) << 4)
    by_relatives = by_relatives if agreed == DIVIDED else BY_AGREEMENT + agreed + 4 * setting + 64 * again
    short = _coarse(lane(votes_for, 1)) | _coarse(lane(votes_against, 1)) << 2
    medium = _coarse(lane(votes_for, 3)) | _coarse(lane(votes_against, 3)) << 2
    by_pool = BY_POOL + (short | medium << 4 | agreed << 8)
    trouble = opinion >> TROUBLE_SHIFT + _TROUBLE_GRAIN
    relatives, pool, gated = tally(experts, by_relatives), tally(experts, by_pool), tally(experts, gate)
    trouble_for = _MOST_TROUBLE - trouble if gated[1] > gated[0] else trouble

    others_for = join(
        _four(last >> 8 & 255, jumps >> 8 & 255, own >> 8 & 255, trust_for),
        _four(relatives[1], pool[1], trouble_for, gated[1]),
    )
    others_against = join(
        _four(last & 255, jumps & 255, own & 255, trust_against),
        _four(relatives[0], pool[0], _MOST_TROUBLE - trouble_for, gated[0]),
    )
    ratios = (join(votes_for, others_for) + _FLATTENING) / (join(votes_against, others_against) + _FLATTENING)
    inputs, mean_error = log2(ratios), weights[MEAN_ERROR, 0]

    first = LANES * (setting | agreed << 4 | _leaning(lane(votes_for, 1), lane(votes_against, 1)) << 6)
    second = _leaning(last >> 8 & 255, last & 255) | _leaning(jumps >> 8 & 255, jumps & 255) << 2
    second = LANES * (MIXERS + (second | again << 4 | min(i64(mean_error * _ERROR_LEVELS), 7) << 5))
    first_weights, second_weights = load(weights, first, LANES), load(weights, second, LANES)
    log_odds = splat(total((first_weights + second_weights) * inputs), 1)
    odds = lane(exp2(minimum(maximum(log_odds, -_GREATEST_LOG_ODDS), _GREATEST_LOG_ODDS)), 0)
    chance = odds / (f32(1) + odds)
    taken = code_bit(coder, chance, taken)

    error = f32(taken) - chance
    weights[MEAN_ERROR, 0] = mean_error + (abs(error) - mean_error) * _ERROR_RATE
    step = inputs * (error * _LEARNING_RATE)
    store(weights, first, first_weights + step)
    store(weights, second, second_weights + step)
    _count_in_context(experts, last_slot, last, taken)
    _count_in_context(experts, jumps_slot, jumps, taken)
    count_outcome(experts, by_relatives, taken)
    count_outcome(experts, by_pool, taken)
    _count_in_context(experts, own_slot, own, taken)
    return taken
