"""The finder's numbers for edges, in the model's terms. The finder also knows the edges of other branches."""

import numpy as np

from cdnazip.engines.walks.graph import (
    Graph,
    add_edge,
    edges_in,
    empty_graph,
    grown_graph,
    insert_of,
    is_full,
    source_of,
    target_of,
)
from cdnazip.engines.walks.growth import with_room
from cdnazip.engines.walks.walk import Walks
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64


class Numbering:
    def __init__(self, shared: Graph) -> None:
        """Finder and model both begin with this graph."""
        edges = self._edges = edges_in(shared)
        self._found = Graph(shared.halves[: 2 * edges].copy())
        # For each edge found, the model's number for its even half, or 0.
        self._halves = np.arange(0, 2 * edges, 2, dtype=np.int32)

    def renumbered(self, walks: Walks, edges: int) -> Walks:
        """For a model whose next edge has that number. The steps are changed in place."""
        if is_full(edges_in(self._found)):
            self._found, self._halves = empty_graph(), np.zeros(1, np.int32)
        if edges < self._edges:  # the model has gone back to its trunk, or begun again
            halves = self._halves[: edges_in(self._found)]
            halves[halves >= 2 * edges] = 0
        known, more = edges_in(self._found), len(walks.new_edges)
        self._found = grown_graph(self._found, more)
        self._halves = with_room(self._halves, known, known + more)
        new_edges = np.empty((len(walks.steps), 3), np.int64)
        count = _renumber(self._found, self._halves, walks.steps, walks.new_edges, new_edges, edges)
        self._edges = edges + count
        return walks._replace(new_edges=new_edges[:count])


@kernel
def _renumber(found: Graph, halves: Array, steps: Array, added: Array, new_edges: Array, edges: int) -> int:
    """Returns the number of `new_edges`: those that the model lacks, each as it is first taken."""
    for row in range(len(added)):
        add_edge(found, added[row, 0], added[row, 1], added[row, 2])
    count = 0
    for step in range(len(steps)):
        half = i64(element(steps, step))
        if not element(halves, half >> 1):
            halves[u64(half >> 1)] = 2 * (edges + count) ^ half & 1
            new_edges[count, 0], new_edges[count, 1] = source_of(found, half), target_of(found, half)
            new_edges[count, 2], count = insert_of(found, half), count + 1
        steps[u64(step)] = element(halves, half >> 1) ^ half & 1
    return count
