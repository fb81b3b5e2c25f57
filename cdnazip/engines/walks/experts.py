"""What predicts whether the walk takes a stop's edge.

The *gates* guess first, from tables of tallies. Where a gate is seldom wrong, its word stands. Elsewhere the
*mixer* weighs the votes of the Hamming experts, the relatives and a few counts.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.samples import (
    RELATIVES,
    Samples,
)
from cdnazip.engines.walks.windows import new_windows, open_windows
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import (
    Array,
    element,
    f32,
    i64,
    u64,
)

# A group's *leaning* has a bit for whether any is against an edge, and one for whether any is for it.
DIVIDED = 3

# Experts.tallies: the first gate's contexts, the second's, those by the relatives' votes, and by the pool's.
SECOND_GATE = 1 << 12
BY_RELATIVES = SECOND_GATE + (1 << 17)
BY_AGREEMENT = BY_RELATIVES + (1 << 12)
BY_POOL = BY_AGREEMENT + (1 << 7)
_TALLIES = BY_POOL + (1 << 10)
_TALLY_MEMORY = f32(255)  # when the rarer outcome passes this, both are halved

LINES, SLOTS = 1 << 14, 16  # of Experts.contexts. All of a half-edge's share a line of the cache.

MIXERS = 256  # sets of weights of each of two kinds
MEAN_ERROR = 2 * MIXERS
_STARTING_WEIGHTS = [0.1, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05, 0.0, 0.2]

EACH_NIBBLE = 0x1111111111111111

# Experts.state: the last half-edge taken, and the last two long ones; and a nibble for each of the last
# sixteen stops at which the relatives were divided, the latest lowest, that tells which were right.
# The *leaders* are those that were right at the last eight, or all if none was.
LAST_EDGE, LAST_JUMPS, RIGHT_LATELY, LEADERS = range(4)


class Experts(NamedTuple):
    windows: Array
    contexts: Array  # uint32 [hash]: check << 16 | times taken << 8 | times passed
    tallies: Array  # float32 [2 * context + whether taken]
    weights: Array  # float32 [mixer, input], and after them the mean error of the last few predictions
    state: Array  # int64


def new_experts() -> Experts:
    weights = aligned_zeros((MEAN_ERROR + 1, LANES), np.float32)
    weights[:MIXERS] = _STARTING_WEIGHTS
    contexts, tallies = aligned_zeros(SLOTS * LINES, np.uint32), np.zeros(2 * _TALLIES, np.float32)
    return Experts(new_windows(), contexts, tallies, weights, np.zeros(4, np.int64))


@kernel
def meet_sample(experts: Experts, samples: Samples) -> None:
    open_windows(experts.windows, samples)
    experts.state[RIGHT_LATELY], experts.state[LEADERS] = EACH_NIBBLE, min(samples.state[RELATIVES], 1)


@kernel
def note_half(experts: Experts, half: int, taken: int) -> None:
    experts.state[LAST_EDGE] += (half - experts.state[LAST_EDGE]) * taken


@kernel
def note_long_half(experts: Experts, half: int) -> None:
    experts.state[LAST_JUMPS] = experts.state[LAST_JUMPS] << 32 | half


@kernel
def leaning_among(relatives: int, opinion: int) -> int:
    return i64(relatives & ~opinion != 0) + 2 * i64(relatives & opinion != 0)


@kernel
def tally(experts: Experts, context: int) -> tuple[float, float]:
    return element(experts.tallies, 2 * context), element(experts.tallies, 2 * context + 1)


@kernel
def count_outcome(experts: Experts, context: int, taken: int) -> None:
    own, other = (
        element(experts.tallies, 2 * context + taken),
        element(experts.tallies, 2 * context + 1 - taken),
    )
    if min(own, other) > _TALLY_MEMORY:
        own, experts.tallies[u64(2 * context + 1 - taken)] = own * f32(0.5), other * f32(0.5)
    experts.tallies[u64(2 * context + taken)] = own + f32(1)


@kernel
def score_relatives(experts: Experts, opinion: int, everyone: int, taken: int) -> None:
    """After a stop that was not routine."""
    right, lately = (opinion ^ taken - 1) & everyone, experts.state[RIGHT_LATELY]
    is_divided = i64(leaning_among(everyone, opinion) == DIVIDED)
    steady = experts.state[RIGHT_LATELY] = lately << 4 * is_divided | right * is_divided
    steady &= steady >> 4
    steady &= steady >> 8
    steady &= steady >> 16 & everyone
    experts.state[LEADERS] = steady if steady else everyone
