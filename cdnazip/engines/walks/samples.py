"""What is remembered of earlier samples, edge by edge.

A *sample* is one genome's worth of records. It names up to four earlier ones as its *relatives*, and the
last 512 samples are the *pool*.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.graph import RUN, insert_length, is_ghost
from cdnazip.engines.walks.growth import with_room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, prefetch, u64

POOL = 512
POOL_WORDS = POOL // 64
MOST_RELATIVES = 4

# An edge's opinion is trouble << 18 | letters << 14 | advance << 10 | kind << 8 | flags. Flag k below these
# says that relative k took it.
RESTLESS = 16  # it often goes against the relatives
TAKEN = 32  # the present sample has taken it
_LISTED = 64  # it is in Samples.restless
SHORT = 128  # its letters, and its advance from source to target, are from 0 to 15
OF_RELATIVES = RESTLESS - 1
ALWAYS_A_STOP = OF_RELATIVES | RESTLESS
TROUBLE_SHIFT = 18  # trouble is how often the gates have lately guessed wrong here, in units of 2**-14
_KIND_SHIFT, _ADVANCE_SHIFT, _LETTERS_SHIFT, _FIRST_TROUBLE = 8, 10, 14, 200

PLAIN, _JUMP, _RUN, _BOUNDARY = range(4)  # kinds: a substitution, and so on to a record's start or end

# The columns of an edge's facts: two samples, a count, and 1 + whether the last record from it was turned.
LAST_UPSET, BORN, UPSETS, TURNED = range(4)
FACTS = 4

# Samples.state: the present sample, the oldest whose edges are still listed, the number of relatives, the
# lengths of the two lists of edges, an upset that waits to be counted, and the relatives.
PRESENT, OLDEST, RELATIVES, _RESTLESS_COUNT, MARKED_COUNT, _LAST_UPSET, FIRST_RELATIVE = range(7)

MOST_SAMPLES = 1 << 30  # so that facts fit
_RESTLESS_GRACE = 64  # samples
_LONGEST_HISTORY = 1 << 26
AHEAD = 16  # edges whose rows are on their way from memory


class Samples(NamedTuple):
    opinions: Array  # uint32 [edge]
    facts: Array  # int32 [edge, FACTS]
    carriers: Array  # uint64 [edge, POOL_WORDS]: bit `sample % POOL` for each sample of the pool that took it
    history: Array  # int32: the edges that each sample took, each once
    bounds: Array  # int64: where each sample's edges start in the history, from the oldest sample on
    restless: Array  # int32: the edges that may be restless
    marked: Array  # int32: the edges that are always stops for the present sample
    state: Array  # int64


def no_samples() -> Samples:
    """Sample 0 is what comes before the first that is opened."""
    return Samples(
        np.zeros(1, np.uint32),
        np.zeros((1, FACTS), np.int32),
        np.zeros((1, POOL_WORDS), np.uint64),
        np.zeros(1, np.int32),
        np.zeros(2, np.int64),
        np.zeros(1, np.int32),
        np.zeros(1, np.int32),
        np.zeros(FIRST_RELATIVE + MOST_RELATIVES, np.int64),
    )


def grown_samples(samples: Samples, edges: int, more: int, steps: int, records: int) -> Samples:
    """Ready for a piece with `more` edges than `edges`, and so many steps and records."""
    _shorten_history(samples, edges)
    state = samples.state
    bounds = int(state[PRESENT] - state[OLDEST]) + 2
    used = remembered_steps(samples)
    return Samples(
        with_room(samples.opinions, edges, edges + more),
        with_room(samples.facts, edges, edges + more),
        with_room(samples.carriers, edges, edges + more),
        with_room(samples.history, used, used + steps + AHEAD),
        with_room(samples.bounds, bounds, bounds + records),
        with_room(samples.restless, state[_RESTLESS_COUNT], edges + more),
        with_room(samples.marked, state[MARKED_COUNT], edges + more + AHEAD),
        state,
    )


def remembered_steps(samples: Samples) -> int:
    """The length of the history."""
    return int(samples.bounds[samples.state[PRESENT] - samples.state[OLDEST] + 1])


def _shorten_history(samples: Samples, edges: int) -> None:
    """Of a long one, keep only the samples that start in its last half, and the present one."""
    present, oldest = int(samples.state[PRESENT]), int(samples.state[OLDEST])
    bounds = samples.bounds[: present - oldest + 2]
    if bounds[-1] > _LONGEST_HISTORY:
        dropped = int(np.searchsorted(bounds[:-2], bounds[-1] - _LONGEST_HISTORY // 2))
        leaving = np.zeros(POOL, bool)
        leaving[np.arange(max(oldest, present - POOL), oldest + dropped) % POOL] = True
        samples.carriers[:edges] &= ~np.packbits(leaving, bitorder="little").view("<u8")
        samples.history[: bounds[-1] - bounds[dropped]] = samples.history[bounds[dropped] : bounds[-1]]
        bounds[: len(bounds) - dropped] = bounds[dropped:] - bounds[dropped]
        samples.state[OLDEST] += dropped


@kernel
def fact(samples: Samples, edge: int, column: int) -> int:
    return i64(element(samples.facts, edge * FACTS + column))


@kernel
def kind_of(opinion: int) -> int:
    return i64(opinion) >> _KIND_SHIFT & 3


@kernel
def short_step(opinion: int) -> tuple[int, int]:
    """A short edge's advance and letters."""
    return opinion >> _ADVANCE_SHIFT & 15, opinion >> _LETTERS_SHIFT & 15


@kernel
def history_of(samples: Samples, sample: int) -> tuple[int, int]:
    """Where its edges start and stop. It must not be older than the oldest."""
    at = sample - samples.state[OLDEST]
    return element(samples.bounds, at), element(samples.bounds, at + 1)


@kernel
def note_new(samples: Samples, edge: int, source: int, target: int, insert: int) -> None:
    kind = _RUN if insert & 3 == RUN else PLAIN if insert & 1 else _JUMP
    kind = _BOUNDARY if is_ghost(source) or is_ghost(target) else kind
    opinion, advance, letters = (
        _FIRST_TROUBLE << TROUBLE_SHIFT | kind << _KIND_SHIFT,
        target - source,
        insert_length(insert),
    )
    if 0 <= advance | letters <= 15:
        opinion |= SHORT | advance << _ADVANCE_SHIFT | letters << _LETTERS_SHIFT
    samples.opinions[u64(edge)] = opinion
    samples.facts[u64(edge), BORN] = samples.facts[u64(edge), LAST_UPSET] = samples.state[PRESENT]


@kernel
def note_taken(samples: Samples, edge: int, taken: int) -> None:
    """If it was."""
    opinion, last = element(samples.opinions, edge), u64(samples.state[PRESENT] - samples.state[OLDEST] + 1)
    samples.opinions[u64(edge)], samples.history[u64(samples.bounds[last])] = opinion | TAKEN * taken, edge
    samples.bounds[last] += taken & i64(opinion & TAKEN == 0)


@kernel
def note_upset(samples: Samples, edge: int) -> None:
    """The walk has gone against all the relatives at this edge.

    That matters only to later samples. So it is counted at the next call, once its facts are in the cache.
    """
    prefetch(samples.facts, edge * FACTS)
    edge, samples.state[_LAST_UPSET] = samples.state[_LAST_UPSET], edge
    if not edge:
        return
    samples.facts[u64(edge), UPSETS] = min(fact(samples, edge, UPSETS) + 1, MOST_SAMPLES)
    samples.facts[u64(edge), LAST_UPSET] = samples.state[PRESENT]
    if not samples.opinions[u64(edge)] & _LISTED:
        samples.opinions[u64(edge)] |= _LISTED
        samples.restless[u64(samples.state[_RESTLESS_COUNT])] = edge
        samples.state[_RESTLESS_COUNT] += 1


@kernel
def _is_restless(samples: Samples, edge: int, restlessness: int) -> bool:
    age = samples.state[PRESENT] - fact(samples, edge, BORN)
    return fact(samples, edge, UPSETS) << restlessness > age + _RESTLESS_GRACE


@kernel
def next_sample(samples: Samples) -> None:
    """The present sample joins the pool, and the oldest leaves it."""
    state, opinions, present = samples.state, samples.opinions, samples.state[PRESENT]
    note_upset(samples, 0)
    for at in range(state[MARKED_COUNT]):
        opinions[u64(element(samples.marked, at))] &= ~ALWAYS_A_STOP
    word, bit = present % POOL >> 6, u64(1) << u64(present & 63)
    if present - POOL >= state[OLDEST]:
        start, stop = history_of(samples, present - POOL)
        for at in range(start, stop):
            prefetch(samples.carriers, element(samples.history, at + AHEAD) * POOL_WORDS)
            samples.carriers[u64(element(samples.history, at)), u64(word)] &= ~bit
    start, stop = history_of(samples, present)
    for at in range(start, stop):
        edge, later = u64(element(samples.history, at)), i64(element(samples.history, at + AHEAD))
        prefetch(samples.carriers, later * POOL_WORDS)
        samples.carriers[edge, u64(word)] |= bit
        opinions[edge] &= ~TAKEN
    state[PRESENT], samples.bounds[present - state[OLDEST] + 2] = present + 1, stop


@kernel
def mark_stops(samples: Samples, restlessness: int) -> None:
    """List the relatives' edges and then the restless ones, each once. The relatives are in `state`."""
    state, opinions, kept, count = samples.state, samples.opinions, 0, 0
    for at in range(state[_RESTLESS_COUNT]):
        edge = i64(element(samples.restless, at))
        if _is_restless(samples, edge, restlessness):
            samples.restless[u64(kept)], kept = edge, kept + 1
        else:
            opinions[u64(edge)] &= ~_LISTED
    for rank in range(state[RELATIVES] + 1):
        edges, start, stop, flag = samples.restless, 0, kept, RESTLESS
        if rank < state[RELATIVES]:
            edges, flag = samples.history, 1 << rank
            start, stop = history_of(samples, state[FIRST_RELATIVE + rank])
        for at in range(start, stop):
            edge = i64(element(edges, at))
            opinion = element(opinions, edge)
            opinions[u64(edge)], samples.marked[u64(count)] = opinion | flag, edge
            count += opinion & OF_RELATIVES == 0
    state[_RESTLESS_COUNT], state[MARKED_COUNT] = kept, count
