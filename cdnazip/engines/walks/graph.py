"""The edges between places of the text.

Edge `e` has the *half-edges* `2 * e` and `2 * e + 1`, one for each direction. A half-edge leaves from its
*source*, writes its edge's *insert*, and lands at minus the source of the other half.

Between records a walk goes along the *ghost strand*, where it writes nothing: place `x + GHOST` lies beside
place `x`. So the start of a record is an edge like any other, and its other half is the end of one.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.walks.growth import with_room
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, leading_zeros, prefetch, u64
from cdnazip.sequence.packed import WORD, reverse_word

GHOST = 1 << 44

# An insert is 0 for nothing, or has one of these kinds in its lowest two bits:
SUBSTITUTION = 1  # change << 2: the text's next base, XOR the change
LITERAL = 2  # bases << 7 | length << 2: the first base lowest
RUN = 3  # length << 10 | letter << 2: a letter that is no base, so many times
LONGEST_LITERAL = 24

_MOST_EDGES = 1 << 24

SOURCE, INSERT = range(2)


class Graph(NamedTuple):
    halves: Array  # int64 [half-edge, (SOURCE, INSERT)]. Edges count from 1, and row 0 holds `next_half`.


def empty_graph() -> Graph:
    return Graph(np.array([[2, 0], [0, 0]], np.int64))


def edges_in(graph: Graph) -> int:
    """The number of the next edge."""
    return int(graph.halves[0, 0]) // 2


def is_full(edges: int) -> bool:
    """Given `edges_in` at a piece's start: whether all sides begin again there, with an empty graph."""
    return edges > _MOST_EDGES


def grown_graph(graph: Graph, more: int) -> Graph:
    """With room for `more` edges."""
    used = 2 * edges_in(graph)
    return Graph(with_room(graph.halves, used, used + 2 * more))


@kernel
def next_half(graph: Graph) -> int:
    """The even half of the next edge to be added."""
    return element(graph.halves, 0)


@kernel
def add_edge(graph: Graph, source: int, target: int, insert: int) -> int:
    """Returns its even half."""
    halves, half = graph.halves, next_half(graph)
    halves[u64(half), SOURCE], halves[u64(half), INSERT] = source, insert
    if insert & 3 == LITERAL:
        length = insert_length(insert)
        insert = literal(reverse_word(u64(insert >> 7)) >> u64(2 * (WORD - length)), length)
    halves[u64(half + 1), SOURCE], halves[u64(half + 1), INSERT] = -target, insert
    halves[0, 0] = half + 2
    return half


@kernel
def expect_half(graph: Graph, half: int) -> None:
    prefetch(graph.halves, 2 * half)


@kernel
def source_of(graph: Graph, half: int) -> int:
    return element(graph.halves, 2 * half + SOURCE)


@kernel
def target_of(graph: Graph, half: int) -> int:
    """For the end of a record, this is its source less GHOST."""
    return -source_of(graph, half ^ 1)


@kernel
def is_ghost(place: int) -> bool:
    return abs(place) > GHOST // 2


@kernel
def insert_of(graph: Graph, half: int) -> int:
    return element(graph.halves, 2 * half + INSERT)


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
