"""What is remembered of earlier samples, and the stops that it gives the present one.

A *sample* is one genome's worth of records. It names up to four earlier ones as its *relatives*, and the
last 512 samples are the *pool*.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.chains import Chain, add_node, clear_chain, empty_chain, fitted, half_of, with_room
from cdnazip.engines.walks.graph import Graph, source_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, prefetch, u64

POOL = 512
POOL_WORDS = POOL // 64
MOST_RELATIVES = 4

# The bits of an edge's opinion. Bit k below these says that relative k took it.
RESTLESS = 16  # it often goes against the relatives
AWAKE = 32  # a sample of the pool took it
TAKEN = 64  # the present sample has taken it
_LISTED = 128  # it is restless, or will be from the next sample on
OF_RELATIVES = RESTLESS - 1

# The columns of an edge's facts. SEEN and CHOSEN count the choices that the experts predicted.
USES, LAST_USER, BORN, UPSETS, SEEN, CHOSEN, TURNED = range(7)
FACTS = 8

# Samples.state: the present sample, the oldest whose edges are still listed, the number of relatives, and
# the number of restless edges.
PRESENT, OLDEST, RELATIVES, _RESTLESS_COUNT, FIRST_RELATIVE = range(5)

_RESTLESS_ONE_IN, _RESTLESS_GRACE = 48, 64  # samples
_LONGEST_HISTORY = 1 << 27
_AHEAD = 12  # edges whose rows are on their way from memory


class Samples(NamedTuple):
    opinions: Array  # uint8 [edge]
    facts: Array  # int32 [edge, FACTS]
    carriers: Array  # uint64 [edge, POOL_WORDS]: bit `sample % POOL` for each sample of the pool that took it
    history: Array  # int32: the edges that each sample took, each once
    bounds: Array  # int64: sample s has history[bounds[s] : bounds[s + 1]]
    restless: Array  # int32: those edges
    stops: Chain  # both halves of the restless edges and the relatives'
    state: Array  # int64


def no_samples() -> Samples:
    """Sample 0 is empty."""
    return Samples(
        np.zeros(1, np.uint8),
        np.zeros((1, FACTS), np.int32),
        np.zeros((1, POOL_WORDS), np.uint64),
        np.zeros(1, np.int32),
        np.zeros(2, np.int64),
        np.zeros(1, np.int32),
        empty_chain(),
        np.zeros(FIRST_RELATIVE + MOST_RELATIVES, np.int64),
    )


def grown_samples(
    samples: Samples, edges: int, more: int, steps: int, records: int, text_end: int
) -> Samples:
    """Ready for a piece with `more` edges than `edges`, and so many steps and records."""
    present = int(samples.state[PRESENT])
    _forget(samples, present)
    used = int(samples.bounds[present + 1])
    longest = int(np.diff(samples.bounds[max(present - 4, 0) : present + 2]).max())
    return Samples(
        with_room(samples.opinions, edges, edges + more),
        with_room(samples.facts, edges, edges + more),
        with_room(samples.carriers, edges, edges + more),
        with_room(samples.history, used, used + steps + _AHEAD),
        with_room(samples.bounds, present + 2, present + records + 2),
        with_room(samples.restless, edges, edges + more),
        fitted(samples.stops, 2 * (edges + more), 4 * longest, text_end),
        samples.state,
    )


def _forget(samples: Samples, present: int) -> None:
    """Of a long history, keep only the samples that start in its last half, and the present one."""
    bounds = samples.bounds[: present + 2]
    if bounds[-1] > _LONGEST_HISTORY:
        oldest = min(int(np.searchsorted(bounds, bounds[-1] - _LONGEST_HISTORY // 2)), present)
        samples.history[: bounds[-1] - bounds[oldest]] = samples.history[bounds[oldest] : bounds[-1]]
        bounds[:] = np.maximum(bounds - bounds[oldest], 0)
        samples.state[OLDEST] = oldest


@kernel
def fact(samples: Samples, edge: int, column: int) -> int:
    return i64(element(samples.facts, edge * FACTS + column))


@kernel
def note_taken(samples: Samples, edge: int) -> None:
    opinion = element(samples.opinions, edge)
    if not opinion & TAKEN:
        samples.opinions[u64(edge)] = opinion | TAKEN
        end = u64(samples.state[PRESENT] + 1)
        samples.history[u64(samples.bounds[end])] = edge
        samples.bounds[end] += 1


@kernel
def note_upset(samples: Samples, edge: int) -> None:
    """The walk has gone against all the relatives at this edge."""
    samples.facts[u64(edge), UPSETS] += 1
    if not samples.opinions[u64(edge)] & _LISTED and _is_restless(samples, edge):
        samples.opinions[u64(edge)] |= _LISTED
        samples.restless[u64(samples.state[_RESTLESS_COUNT])] = edge
        samples.state[_RESTLESS_COUNT] += 1


@kernel
def _is_restless(samples: Samples, edge: int) -> bool:
    age = samples.state[PRESENT] - fact(samples, edge, BORN)
    return fact(samples, edge, UPSETS) * _RESTLESS_ONE_IN > age + _RESTLESS_GRACE


@kernel
def next_sample(samples: Samples) -> None:
    """The present sample joins the pool, and the oldest leaves it."""
    state, bounds, opinions = samples.state, samples.bounds, samples.opinions
    present = state[PRESENT]
    for node in range(2, samples.stops.nodes[0, 0], 2):
        opinions[u64(half_of(samples.stops, node) >> 1)] &= ~OF_RELATIVES
    clear_chain(samples.stops)
    word, bit = u64(present % POOL >> 6), u64(1) << u64(present & 63)
    if present >= POOL:
        for at in range(bounds[present - POOL], bounds[present - POOL + 1]):
            edge = i64(element(samples.history, at))
            samples.carriers[u64(edge), word] &= ~bit
            opinions[u64(edge)] &= 255 - AWAKE * (fact(samples, edge, LAST_USER) == present - POOL)
    for at in range(bounds[present], bounds[present + 1]):
        edge, later = i64(element(samples.history, at)), i64(element(samples.history, at + _AHEAD))
        prefetch(samples.carriers, later * POOL_WORDS + i64(word))
        prefetch(samples.facts, later * FACTS)
        samples.carriers[u64(edge), word] |= bit
        samples.facts[u64(edge), USES] += 1
        samples.facts[u64(edge), LAST_USER] = present
        opinions[u64(edge)] = opinions[u64(edge)] & ~TAKEN | AWAKE
    state[PRESENT], bounds[present + 2] = present + 1, bounds[present + 1]


@kernel
def set_stops(samples: Samples, graph: Graph) -> None:
    """Once the relatives are in `state`."""
    state, opinions, kept = samples.state, samples.opinions, 0
    for at in range(state[_RESTLESS_COUNT]):
        edge = i64(element(samples.restless, at))
        opinions[u64(edge)] &= ~(RESTLESS | _LISTED)
        if _is_restless(samples, edge):
            samples.restless[u64(kept)], kept = edge, kept + 1
    state[_RESTLESS_COUNT] = kept
    for rank in range(state[RELATIVES] + 1):
        edges, start, stop, bits = samples.restless, 0, kept, RESTLESS | _LISTED
        if rank < state[RELATIVES]:
            relative = state[FIRST_RELATIVE + rank]
            edges, bits = samples.history, 1 << rank
            start, stop = samples.bounds[relative], samples.bounds[relative + 1]
        for at in range(start, stop):
            edge = i64(element(edges, at))
            opinion = element(opinions, edge)
            opinions[u64(edge)] = opinion | bits
            if not opinion & OF_RELATIVES:
                prefetch(graph.sites.nodes, 4 * i64(element(edges, min(at + _AHEAD, stop - 1))))
                for half in range(2 * edge, 2 * edge + 2):
                    add_node(samples.stops, source_of(graph, half), half)
