"""The encoder's own graph and text, and the steps that it has settled on.

Throughout the search, `at` is a place in the query, `place` is one in the text, and costs are rough bits.
"""

from typing import NamedTuple

from cdnazip.engines.walks.graph import Graph, add_edge, expect_half, insert_of, source_of, target_of
from cdnazip.engines.walks.sites import Sites, add_sites, list_sites
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.sequence.packed import MARGIN, WORD, word_at

# Trail.state: the end of the text, where it ended when this sample began, the steps taken, and the
# half-edges that may still be scanned in this piece. That allowance keeps time linear where every record
# leaves one site by an edge of its own, as barcodes do.
TEXT_END, SAMPLE_TEXT, STEPS, SCANS_LEFT = range(4)

MOST_SCANNED = 512  # half-edges in one search, however many a site has
_HASH_FACTOR = 0x1E3779B97F4A7C15


class Effort(NamedTuple):
    sparsity: int  # the index holds one 24-mer in 2**sparsity of a short text
    context: int  # the query's next bases, in whole words, that must be the same for a habit to hold
    branchings: int  # the paths that are extended in search of a detour
    reach: int  # the bases past a seed over which places to rejoin are compared


EFFORTS = {
    "fast": Effort(5, 32, 6, 300),
    "default": Effort(4, 128, 10, 700),
    "best": Effort(4, 256, 12, 2000),
}


class Trail(NamedTuple):
    graph: Graph
    sites: Sites
    rows: Array  # int64 [MOST_SCANNED, (place, half-edge)]
    uses: Array  # uint8 [edge], up to 255
    habits: Array  # int32: the half-edge last taken, by a hash of a place and the next bases, or of the edge
    text: Array  # packed words
    query: Array  # packed words
    steps: Array  # int32
    state: Array  # int64
    effort: Effort


@kernel
def room(trail: Trail, place: int) -> int:
    """The bases of text that follow a place."""
    return trail.state[TEXT_END] - place if place > 0 else -MARGIN - place


@kernel
def shifted(trail: Trail, place: int, offset: int) -> int:
    """As far as the text's ends allow."""
    return place + max(min(offset, room(trail, place)), -room(trail, -place))


@kernel
def _mixed(digest: int, word: int) -> int:
    return (digest ^ digest >> u64(32) ^ word) * u64(_HASH_FACTOR)


@kernel
def _slot(trail: Trail, digest: int) -> int:
    return i64(digest >> u64(36)) & len(trail.habits) - 1


@kernel
def habit_slot(trail: Trail, at: int, place: int, length: int) -> int:
    """For the query's next `length` bases, in whole words. A slot's content is only a guess."""
    digest = u64(place) * u64(_HASH_FACTOR)
    for ahead in range(at, at + length, WORD):
        digest = _mixed(digest, word_at(trail.query, ahead))
    return _slot(trail, digest)


@kernel
def take_half(trail: Trail, half: int) -> None:
    trail.steps[u64(trail.state[STEPS])] = half
    trail.state[STEPS] += 1
    trail.uses[u64(half >> 1)] = min(trail.uses[u64(half >> 1)] + 1, 255)


@kernel
def list_halves(trail: Trail, first: int, last: int) -> int:
    """Fill the rows with those that leave from these places, and return their number."""
    count, _ = list_sites(trail.sites, first, last + 1, MOST_SCANNED, trail.rows, 0)
    for row in range(count):
        expect_half(trail.graph, element(trail.rows, 2 * row + 1))
    return count


@kernel
def _leads(graph: Graph, half: int, target: int, insert: int) -> bool:
    return target_of(graph, half) == target and insert_of(graph, half) == insert


@kernel
def edge_between(trail: Trail, source: int, target: int, insert: int) -> int:
    """Its half-edge, which is added if it is new."""
    graph = trail.graph
    slot = _slot(trail, _mixed(_mixed(u64(source) * u64(_HASH_FACTOR), u64(target)), u64(insert)))
    half = i64(element(trail.habits, slot))
    if half and source_of(graph, half) == source and _leads(graph, half, target, insert):
        return half
    count = list_halves(trail, source, source)
    trail.state[SCANS_LEFT] -= count
    for row in range(count):
        half = element(trail.rows, 2 * row + 1)
        if _leads(graph, half, target, insert):
            break
    else:
        half = add_edge(graph, source, target, insert)
        add_sites(trail.sites, graph, half)
    trail.habits[u64(slot)] = half
    return half
