"""Half-edges in order of the place that they leave from. The order is the format; the buckets are not."""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array, element, i64, prefetch, trailing_zeros, u64

GHOST = 1 << 44  # see `graph.py`
_LINES_AHEAD = 10  # of the cache, which in a tidied chain hold the next nodes


class Chain(NamedTuple):
    """A bucket is a sorted, linked list of the places with one *lap*, `place >> shift`, modulo some number.

    The ghost strand has the second half of the buckets to itself. Until a chain is `fitted` it has no
    buckets, and its nodes are not linked.
    """

    nodes: Array  # int64 [node, (place, half-edge << 32 | next node)]. Node 0 is none, and holds the count.
    heads: Array  # int32 [bucket]
    marks: Array  # uint64: a bit for each bucket that has a node
    shift: int


def empty_chain() -> Chain:
    nodes = np.zeros((2, 2), np.int64)
    nodes[0, 0] = 2  # so that node h is half-edge h where all are added in order: edges count from 1
    return Chain(nodes, np.zeros(0, np.int32), np.zeros(0, np.uint64), 0)


def with_room(array: Array, used: int, size: int) -> Array:
    """`array`, or its first `used` rows in a longer one. Rows that are never written take no memory."""
    if size <= len(array):
        return array
    larger = aligned_zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def fitted(chain: Chain, room: int, expected: int, text_end: int) -> Chain:
    """With `room` for so many nodes, and buckets to suit the `expected` number on a text of that length."""
    buckets = max(1 << max(expected, 1 << 11).bit_length(), len(chain.heads) // 2)
    shift = (2 * text_end // buckets).bit_length()
    chain = chain._replace(nodes=with_room(chain.nodes, chain.nodes[0, 0], room))
    if (2 * buckets, shift) != (len(chain.heads), chain.shift):
        chain = Chain(chain.nodes, np.zeros(2 * buckets, np.int32), np.zeros(buckets // 32, np.uint64), shift)
        _link_all(chain)
    return chain


def tidied(chain: Chain) -> Chain:
    """The same chain with its nodes renumbered, so that those that follow one another lie together."""
    nodes = aligned_zeros(chain.nodes.shape, np.int64)
    tidy = chain._replace(nodes=nodes, heads=np.zeros_like(chain.heads))
    _copy_in_order(chain, tidy)
    return tidy


@kernel
def _copy_in_order(chain: Chain, tidy: Chain) -> None:
    count = 2
    for bucket in range(len(chain.heads)):
        node = i64(chain.heads[bucket])
        tidy.heads[bucket] = count if node else 0
        while node:
            place, half, node = place_of(chain, node), half_of(chain, node), _next_in_bucket(chain, node)
            tidy.nodes[u64(count), 0], tidy.nodes[u64(count), 1] = (
                place,
                half << 32 | (count + 1 if node else 0),
            )
            count += 1
    tidy.nodes[0, 0] = count


@kernel
def _bucket(chain: Chain, lap: int) -> int:
    half = len(chain.heads) >> 1
    return lap & half - 1 | (half if lap << chain.shift > GHOST // 2 else 0)


@kernel
def place_of(chain: Chain, node: int) -> int:
    return element(chain.nodes, 2 * node)


@kernel
def half_of(chain: Chain, node: int) -> int:
    return element(chain.nodes, 2 * node + 1) >> 32


@kernel
def _next_in_bucket(chain: Chain, node: int) -> int:
    return element(chain.nodes, 2 * node + 1) & 0xFFFFFFFF


@kernel
def add_node(chain: Chain, place: int, half: int) -> None:
    node = chain.nodes[0, 0]
    chain.nodes[0, 0], chain.nodes[u64(node), 0], chain.nodes[u64(node), 1] = node + 1, place, half << 32
    if len(chain.heads):
        _link(chain, node)


@kernel
def _link(chain: Chain, node: int) -> None:
    """Of those at one place, the newest half-edge comes first."""
    place, half = place_of(chain, node), half_of(chain, node)
    bucket = _bucket(chain, place >> chain.shift)
    before, after = 0, i64(element(chain.heads, bucket))
    while after and (
        place_of(chain, after) < place or (place_of(chain, after) == place and half_of(chain, after) > half)
    ):
        before, after = after, _next_in_bucket(chain, after)
    chain.nodes[u64(node), 1] = half << 32 | after
    if before:
        chain.nodes[u64(before), 1] += node - after
    else:
        chain.heads[u64(bucket)] = node
        chain.marks[u64(bucket >> 6)] |= u64(1) << u64(bucket & 63)


@kernel
def _link_all(chain: Chain) -> None:
    for node in range(chain.nodes[0, 0] - 1, 1, -1):
        _link(chain, node)


@kernel
def first_node(chain: Chain, start: int, last: int) -> int:
    """The first from place `start` to `last`, or 0."""
    lap = start >> chain.shift
    while lap <= last >> chain.shift:
        marks = element(chain.marks, _bucket(chain, lap) >> 6) >> u64(lap & 63)
        if not marks:
            lap = (lap | 63) + 1
            continue
        lap += i64(trailing_zeros(marks))
        node, least = i64(element(chain.heads, _bucket(chain, lap))), max(start, lap << chain.shift)
        while node and place_of(chain, node) < least:
            node = _next_in_bucket(chain, node)
        if node and place_of(chain, node) >> chain.shift == lap:
            return node if place_of(chain, node) <= last else 0
        lap += 1
    return 0


@kernel
def next_node(chain: Chain, node: int, last: int) -> int:
    """The one after `node`, if it is at `last` or before; else 0."""
    lap, after = place_of(chain, node) >> chain.shift, _next_in_bucket(chain, node)
    if after and place_of(chain, after) >> chain.shift == lap:
        return after if place_of(chain, after) <= last else 0
    return first_node(chain, lap + 1 << chain.shift, last)


@kernel
def list_sites(chain: Chain, start: int, end: int, enough: int, rows: Array, at: int) -> tuple[int, int]:
    """Write (place, half-edge) rows from row `at`, for whole places from `start` to before `end`.

    It stops once there are `enough`. Returns the row after the last, and the first place not covered.
    """
    head = element(chain.heads, _bucket(chain, start >> chain.shift))
    for line in range(_LINES_AHEAD):
        prefetch(chain.nodes, 2 * head + 8 * line)
    node, full, previous = first_node(chain, start, end - 1), at + enough, start - 1
    while node:
        place = place_of(chain, node)
        if at >= full and place != previous:
            return at, place
        rows[u64(at), 0], rows[u64(at), 1] = place, half_of(chain, node)
        at, previous, node = at + 1, place, next_node(chain, node, end - 1)
    return at, end
