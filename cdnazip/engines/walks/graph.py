"""The edges between places of the text.

Edge `e` has the *half-edges* `2 * e` and `2 * e + 1`, one for each direction. A half-edge leaves from its
*source*, writes its edge's *insert*, and lands at minus the source of the other half.

Between records a walk goes along the *ghost strand*, where it writes nothing: place `x + GHOST` lies beside
place `x`. So the start of a record is an edge like any other, and its other half is the end of one.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.chains import GHOST as GHOST
from cdnazip.engines.walks.chains import Chain, add_node, empty_chain, fitted, place_of, with_room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, leading_zeros, u64
from cdnazip.sequence.packed import WORD, reverse_word

# An insert is 0 for nothing, or has one of these kinds in its lowest two bits:
SUBSTITUTION = 1  # change << 2: the text's next base, XOR the change
LITERAL = 2  # bases << 7 | length << 2: the first base lowest, as the even half-edge writes them
RUN = 3  # length << 10 | letter << 2: a letter that is no base, so many times
LONGEST_LITERAL = 24

_MOST_EDGES = 1 << 24


class Graph(NamedTuple):
    sites: Chain  # node h is half-edge h
    inserts: Array  # int64 [edge]


def empty_graph() -> Graph:
    return Graph(empty_chain(), np.zeros(1, np.int64))


def edges_in(graph: Graph) -> int:
    """The number of the next edge."""
    return int(graph.sites.nodes[0, 0]) // 2


def is_full(edges: int) -> bool:
    """Given `edges_in` at a piece's start: whether all sides begin again there, with an empty graph."""
    return edges > _MOST_EDGES


def grown(graph: Graph, more: int, expected: int, text_end: int) -> Graph:
    """With room for `more` edges, of which about `expected` will come."""
    used = edges_in(graph)
    sites = fitted(graph.sites, 2 * (used + more), used + expected, text_end)
    return Graph(sites, with_room(graph.inserts, used, used + more))


def grown_unlinked(graph: Graph, more: int) -> Graph:
    """With room for `more` edges, for one who only looks half-edges up by number."""
    used = edges_in(graph)
    sites = graph.sites._replace(nodes=with_room(graph.sites.nodes, 2 * used, 2 * (used + more)))
    return Graph(sites, with_room(graph.inserts, used, used + more))


@kernel
def next_half(graph: Graph) -> int:
    """The even half of the next edge to be added."""
    return graph.sites.nodes[0, 0]


@kernel
def add_edge(graph: Graph, source: int, target: int, insert: int) -> int:
    half = next_half(graph)
    graph.inserts[u64(half >> 1)] = insert
    for side in range(2):
        add_node(graph.sites, -target if side else source, half + side)
    return half


@kernel
def source_of(graph: Graph, half: int) -> int:
    return place_of(graph.sites, half)


@kernel
def target_of(graph: Graph, half: int) -> int:
    """For the end of a record, this is its source less GHOST."""
    return -place_of(graph.sites, half ^ 1)


@kernel
def is_ghost(place: int) -> bool:
    return abs(place) > GHOST // 2


@kernel
def insert_of(graph: Graph, half: int) -> int:
    """As this half-edge writes it."""
    insert = element(graph.inserts, half >> 1)
    if half & 1 and insert & 3 == LITERAL:
        length = insert_length(insert)
        return literal(reverse_word(u64(insert >> 7)) >> u64(2 * (WORD - length)), length)
    return insert


@kernel
def insert_length(insert: int) -> int:
    kind = insert & 3
    return insert >> 10 if kind == RUN else insert >> 2 & 31 if kind == LITERAL else kind


@kernel
def literal(word: int, length: int) -> int:
    """The insert of a word's first bases, which may be none."""
    return (i64(word) & (1 << 2 * length) - 1) << 7 | length << 2 | LITERAL if length else 0


@kernel
def run(letter: int, length: int) -> int:
    return length << 10 | letter << 2 | RUN


@kernel
def octave(value: int) -> int:
    """The number of bits in a value that is not negative."""
    return 63 - leading_zeros(2 * value + 1)
