"""The gates: tables of tallies that guess at a stop. The first knows the relatives, the second the pool too.

A context's fields, from the highest:

    first:  leaders' leaning 2, all relatives for 1, unrest 2, kind 2, taken 1, restless 1, trouble 3
    second: relatives 5, taken 1, kind 2, unrest 2, pool's leanings 4, trouble 3
"""

from cdnazip.engines.walks.experts import (
    DIVIDED,
    LEADERS,
    RIGHT_LATELY,
    SECOND_GATE,
    Experts,
    count_outcome,
    leaning_among,
    tally,
)
from cdnazip.engines.walks.graph import octave
from cdnazip.engines.walks.samples import (
    OF_RELATIVES,
    RESTLESS,
    TAKEN,
    TROUBLE_SHIFT,
    Samples,
    kind_of,
)
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import (
    element,
    f32,
    i64,
    u64,
)

_GATE_PRIOR = f32(0.4)
_ALWAYS_WRONG, _TROUBLE_MEMORY = (1 << 14) - 1, 6  # trouble is a mean over 2**6 choices
_TROUBLE_GRAIN = 6  # bits


@kernel
def _trouble_level(opinion: int) -> int:
    return min(octave(opinion >> TROUBLE_SHIFT + _TROUBLE_GRAIN), 7)


@kernel
def first_gate(experts: Experts, opinion: int, everyone: int, unrest: int) -> int:
    """Its context. `unrest`, below 4, is how lately the walk was surprised."""
    context = leaning_among(experts.state[LEADERS], opinion) << 1 | i64(opinion & OF_RELATIVES == everyone)
    context = ((context << 2 | unrest) << 2 | kind_of(opinion)) << 2 | (opinion & (RESTLESS | TAKEN)) >> 4
    return context << 3 | _trouble_level(opinion)


@kernel
def second_gate(experts: Experts, opinion: int, everyone: int, unrest: int, of_pool: int) -> int:
    """Its context. `of_pool` is the windows' leanings."""
    agreed, last = leaning_among(everyone, opinion), experts.state[RIGHT_LATELY] & everyone
    divided = 16 | leaning_among(last, opinion) | leaning_among(experts.state[LEADERS], opinion) << 2
    context = (divided if agreed == DIVIDED else agreed) << 3 | i64(opinion & TAKEN != 0) << 2
    context = ((context | kind_of(opinion)) << 2 | unrest) << 4 | of_pool
    return SECOND_GATE + (context << 3 | _trouble_level(opinion))


@kernel
def gate_guess(experts: Experts, context: int, certainty: int) -> tuple[int, bool, float]:
    """Whether the edge is likelier taken, whether that is certain enough, and the chance that it is wrong."""
    passed, taken = tally(experts, context)
    wrong, whole = min(passed, taken) + _GATE_PRIOR, passed + taken + f32(1)
    return i64(taken > passed), wrong * f32(1 << certainty) < whole, wrong / whole


@kernel
def note_guess(experts: Experts, samples: Samples, half: int, gate: int, guess: int, taken: int) -> None:
    """After every stop. `gate` is the first one's context, and `guess` the last gate's to be asked."""
    count_outcome(experts, gate, taken)
    opinion = i64(element(samples.opinions, half >> 1))
    change = (_ALWAYS_WRONG * (taken ^ guess) - (opinion >> TROUBLE_SHIFT)) >> _TROUBLE_MEMORY
    samples.opinions[u64(half >> 1)] = opinion + (change << TROUBLE_SHIFT)
