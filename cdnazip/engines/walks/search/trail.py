"""The encoder's own graph and text, and the steps that it has settled on."""

from typing import NamedTuple

from cdnazip.engines.walks.chains import first_node, next_node
from cdnazip.engines.walks.graph import Graph, add_edge, insert_of, target_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, u64
from cdnazip.sequence.packed import MARGIN

# Trail.state: the end of the text, where it ended when this sample began, and the steps taken.
TEXT_END, SAMPLE_TEXT, STEPS = range(3)


class Trail(NamedTuple):
    graph: Graph
    uses: Array  # uint8 [edge], up to 255
    text: Array  # packed words
    query: Array  # packed words
    steps: Array  # int32
    state: Array  # int64


@kernel
def room(trail: Trail, place: int) -> int:
    """The bases of text that follow a place."""
    return trail.state[TEXT_END] - place if place > 0 else -MARGIN - place


@kernel
def shifted(trail: Trail, place: int, offset: int) -> int:
    """As far as the text's ends allow."""
    return place + max(min(offset, room(trail, place)), -room(trail, -place))


@kernel
def take_half(trail: Trail, half: int) -> None:
    trail.steps[u64(trail.state[STEPS])] = half
    trail.state[STEPS] += 1
    trail.uses[u64(half >> 1)] = min(trail.uses[u64(half >> 1)] + 1, 255)


@kernel
def take_edge(trail: Trail, source: int, target: int, insert: int) -> None:
    """Adding it, if it is new."""
    graph = trail.graph
    half = first_node(graph.sites, source, source)
    while half and (target_of(graph, half) != target or insert_of(graph, half) != insert):
        half = next_node(graph.sites, half, source)
    take_half(trail, half if half else add_edge(graph, source, target, insert))
