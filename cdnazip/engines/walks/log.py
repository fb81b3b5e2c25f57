"""The steps of a piece, which an encoder reads and a decoder writes."""

from typing import NamedTuple

from cdnazip.engines.coder import Coder
from cdnazip.engines.walks.graph import Graph, expect_half, next_half, source_of
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64

# Log.state: the steps so far, the first half-edge that this piece adds, and the letters written.
STEP, FIRST_NEW, WRITTEN = range(3)
LOG_STATE = 3  # its length
_AHEAD = 8  # steps


class Log(NamedTuple):
    steps: Array  # see `Walks`
    new_edges: Array
    state: Array  # int64


@kernel
def wanted_step(log: Log, graph: Graph, coder: Coder) -> tuple[int, int]:
    """The source and half-edge of an encoder's next step, of which there must be one."""
    if coder.decoding:
        return 0, 0
    half = i64(element(log.steps, log.state[STEP]))
    expect_half(graph, element(log.steps, min(log.state[STEP] + _AHEAD, len(log.steps) - 1)))
    if half < next_half(graph):
        return source_of(graph, half), half
    return log.new_edges[u64(half - log.state[FIRST_NEW] >> 1), 0], half


@kernel
def log_step(log: Log, coder: Coder, half: int, taken: int) -> None:
    """If it was `taken`. There is no branch on that, for the processor could not foresee it."""
    if coder.decoding:
        log.steps[u64(log.state[STEP])] = half
    log.state[STEP] += taken
