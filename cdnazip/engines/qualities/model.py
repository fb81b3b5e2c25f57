"""An adaptive context model of FASTQ qualities.

A quality is a path down a four-way Huffman tree, so each branch is coded as a base would be. Sixteen
lanes each code a sixteenth of the qualities, one branch a step, and share three tables of counts.
"""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import WHOLE, Coder, Encoder, code_bases, decoder
from cdnazip.engines.known_answer import KnownAnswer, sample_bases
from cdnazip.errors import ArchiveError
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    add_quads,
    convert,
    f32,
    folding,
    gather,
    gather_quads,
    load,
    mask_bits,
    maximum,
    minimum,
    scatter,
    splat,
    square_root,
    store,
    u8,
    u32,
    u64,
    where,
)
from cdnazip.progress import Progress, ignore

PART_SIZE = 1 << 24  # a float32 counts exactly this far
_LANES = 16
_STEPS_PER_CALL = 1 << 12
_MOST_NODES = 85  # enough for 256 leaves
_GRADES = 64  # qualities are spread over this many grades, in order
_LEAF = 1 << 16  # a branch is a node's number, or _LEAF + grade * 256 + the quality
_PRIOR_OF_UNIFORM, _PRIOR_OF_COARSE = f32(0.5), f32(16)  # how many observations each estimate is worth
_ALL_BRANCHES = 4 * _LANES
_BRANCH_OF_LANE = np.repeat(np.arange(4, dtype=np.uint32), _LANES)

# The rows of Model.lanes. _MEAN is a running mean of the grades, in sixteenths.
_CURSOR, _END, _NODE, _LAST, _SECOND, _THIRD, _MEAN = (row * _LANES for row in range(7))
_sum_of_branches = folding("+", _LANES)


class Model(NamedTuple):
    nodes: int
    branches: Array  # uint32 [node, 4]
    branch_toward: Array  # uint8 [node, quality]
    coarse: Array  # float32 [last grade, node, 4]
    by_history: Array  # float32 [last grade, 8 by the two before, 8 by the mean, node, 4]
    by_place: Array  # float32 [place in the read, 8 by the last grade, 8 by the mean, node, 4]
    lanes: Array  # uint32 [row, lane]
    shares: Array  # uint32 [4, lane]
    cuts: Array  # uint32 [5, lane]
    choices: Array  # uint8 [lane]


def encode_qualities(qualities: Array, places: Array, progress: Progress) -> bytes:
    """`places` is each quality's place in its read, as `move_qualities` gives it."""
    _KNOWN_ANSWER.check()
    return _encode(qualities, places, progress)


def _encode(qualities: Array, places: Array, progress: Progress) -> bytes:
    tree, encoder = _build_tree(qualities), Encoder(_STEPS_PER_CALL * _LANES)
    model = _new_model(_read_tree(tree)[0], len(qualities))
    _run(model, encoder.state, np.append(qualities, u8(0)), places, progress, encoder.drain)
    return tree + encoder.finish()


def _encode_sample() -> bytes:
    """Seven qualities, for a tree of two nodes."""
    bases = sample_bases(2001)
    return _encode(bases[1:] + bases[:-1], (np.arange(2000) % 64).astype(np.uint8), ignore)


_KNOWN_ANSWER = KnownAnswer("the model of qualities", _encode_sample, "88f9a2363daad364", may_flush=True)


def decode_qualities(stored: bytes, places: Array, progress: Progress) -> Array:
    branches, tree_size = _read_tree(stored)
    model, qualities = _new_model(branches, len(places)), np.empty(len(places) + 1, np.uint8)
    _run(model, decoder(memoryview(stored)[tree_size:]), qualities, places, progress, lambda: None)
    return qualities[:-1]


def _run(
    model: Model,
    coder: Coder,
    qualities: Array,
    places: Array,
    progress: Progress,
    drain: Callable[[], None],
) -> None:
    left, advance = len(places), _advance.bind(model, coder, qualities, places)
    while left:
        advance()
        drain()
        before, left = left, int((model.lanes[_END:_NODE] - model.lanes[_CURSOR:_END]).sum())
        progress(before - left)


def _build_tree(qualities: Array) -> bytes:
    """Nodes, breadth first: a mask of the branches that lead to nodes, then the other branches' qualities."""
    counts = sum(
        np.bincount(qualities[at : at + 65536], minlength=256) for at in range(0, len(qualities), 65536)
    )
    heap: list[tuple[int, int, object]] = [
        (int(count), quality, quality) for quality, count in enumerate(np.asarray(counts)) if count
    ]
    while len(heap) < 4 or len(heap) % 3 != 1:
        heap.append((0, -len(heap), heap[0][2]))  # spare leaves repeat a quality
    heapq.heapify(heap)
    while len(heap) > 1:
        weights, _, children = zip(*(heapq.heappop(heap) for _ in range(4)), strict=True)
        heapq.heappush(heap, (sum(weights), 256 + len(heap), children))
    tree, waiting = bytearray(), [heap[0][2]]
    for node in waiting:
        assert isinstance(node, tuple)
        tree.append(sum(1 << branch for branch, child in enumerate(node) if isinstance(child, tuple)))
        tree += bytes(child for child in node if isinstance(child, int))
        waiting += [child for child in node if isinstance(child, tuple)]
    return bytes(tree)


def _read_tree(stored: bytes) -> tuple[list[int], int]:
    """Every node's four branches, and the bytes that the tree takes at the start of `stored`."""
    branches: list[int] = []
    nodes, at = 1, 0
    try:
        while len(branches) < 4 * nodes:
            mask, at = stored[at], at + 1
            for branch in range(4):
                is_node = mask >> branch & 1
                branches.append(nodes if is_node else _LEAF + stored[at])
                nodes, at = nodes + is_node, at + 1 - is_node
            if nodes > _MOST_NODES:
                raise ArchiveError("the archive is damaged: its tree of qualities is too large")
    except IndexError:
        raise ArchiveError("the archive is damaged: its tree of qualities is cut short") from None
    return branches, at


def _new_model(branches: list[int], count: int) -> Model:
    nodes = len(branches) // 4
    alphabet = sorted({each & 255 for each in branches if each >= _LEAF})
    grades = {quality: rank * _GRADES // len(alphabet) for rank, quality in enumerate(alphabet)}

    # Children come after their parents, so going backwards finds each child's way already known.
    depth, toward = np.full((nodes, 256), 255, np.int64), np.zeros((nodes, 256), np.uint8)
    for index in reversed(range(4 * nodes)):
        node, below = index // 4, np.full(256, 255)
        if branches[index] >= _LEAF:
            below[branches[index] & 255] = 0
            branches[index] += grades[branches[index] & 255] << 8
        else:
            below = depth[branches[index]] + 1
        toward[node, below < depth[node]] = index % 4
        depth[node] = np.minimum(depth[node], below)

    lanes, bounds = aligned_zeros(_MEAN + _LANES, np.uint32), np.arange(_LANES + 1) * count // _LANES
    lanes[_CURSOR:_END], lanes[_END:_NODE] = bounds[:-1], bounds[1:]
    coarse, by_history, by_place = (
        aligned_zeros(contexts * nodes * 4, np.float32) for contexts in (_GRADES, _GRADES * 64, 64 * 64)
    )
    cuts = aligned_zeros((5, _LANES), np.uint32)
    cuts[4] = WHOLE
    shares, choices = aligned_zeros((4, _LANES), np.uint32), np.zeros(_LANES, np.uint8)
    table = np.array(branches, np.uint32)
    return Model(nodes, table, toward, coarse, by_history, by_place, lanes, shares, cuts, choices)


@kernel
def _estimate(table: Array, rows: Vector, prior: Vector) -> Vector:
    """P(branch) for every lane, as four vectors end to end: the counts plus `prior`, scaled to sum to 1."""
    counts = gather_quads(table, rows, 0) + prior
    return counts * (f32(1) / _sum_of_branches(counts))


@kernel
def _advance(model: Model, coder: Coder, qualities: Array, places: Array) -> None:
    """Code up to _STEPS_PER_CALL branches in every lane. Finished lanes use the spare last quality."""
    lanes, cuts, nodes = model.lanes, model.cuts, model.nodes
    cursor, end, node = load(lanes, _CURSOR, _LANES), load(lanes, _END, _LANES), load(lanes, _NODE, _LANES)
    last, second = load(lanes, _LAST, _LANES), load(lanes, _SECOND, _LANES)
    third, mean = load(lanes, _THIRD, _LANES), load(lanes, _MEAN, _LANES)
    for _ in range(_STEPS_PER_CALL):
        active = cursor < end
        if mask_bits(active) == 0:
            break
        at = where(active, cursor, len(places))
        place = convert(gather(places, minimum(at, len(places) - 1), u8), u32)
        coarse_rows = (last * nodes + node) * 4
        history_rows = ((last << 6 | maximum(second, third) & 56 | mean >> 7) * nodes + node) * 4
        place_rows = ((place << 6 | last & 56 | mean >> 7) * nodes + node) * 4

        prior = _estimate(model.coarse, coarse_rows, _PRIOR_OF_UNIFORM) * _PRIOR_OF_COARSE
        joint = square_root(
            _estimate(model.by_history, history_rows, prior) * _estimate(model.by_place, place_rows, prior)
        )
        # Four units are held back, so that rounding cannot take the sum past WHOLE.
        store(model.shares, 0, convert(joint * (f32(WHOLE - 4) / _sum_of_branches(joint)), u32))
        cut = splat(u32(0), _LANES)
        for branch in range(3):
            cut = where(active, minimum(cut + load(model.shares, branch * _LANES, _LANES), WHOLE), WHOLE)
            store(cuts, (branch + 1) * _LANES, cut)

        if not coder.decoding:
            wanted = convert(gather(qualities, at, u8), u32)
            store(model.choices, 0, where(active, gather(model.branch_toward, node << 8 | wanted, u8), 0))
        code_bases(coder, cuts, model.choices, _LANES)
        choice = convert(load(model.choices, 0, _LANES), u32)

        is_taken = load(_BRANCH_OF_LANE, 0, _ALL_BRANCHES) == where(active, choice, 4)
        taken = where(is_taken, splat(f32(1), _LANES), f32(0))
        add_quads(model.coarse, coarse_rows, 0, taken)
        add_quads(model.by_history, history_rows, 0, taken)
        add_quads(model.by_place, place_rows, 0, taken)

        reached = gather(model.branches, node * 4 + choice, u32)
        if coder.decoding:
            scatter(qualities, at, convert(reached, u8))
        done, grade = active & (reached >= _LEAF), reached >> 8 & 255
        node, cursor = where(reached >= _LEAF, 0, reached), where(done, cursor + 1, cursor)
        third, second, last = where(done, second, third), where(done, last, second), where(done, grade, last)
        mean = where(done, mean - (mean >> 3) + grade * 2, mean)
    store(lanes, _CURSOR, cursor)
    store(lanes, _NODE, node)
    store(lanes, _LAST, last)
    store(lanes, _SECOND, second)
    store(lanes, _THIRD, third)
    store(lanes, _MEAN, mean)


@kernel
def move_qualities(content: Array, spans: Array, qualities: Array, places: Array, inward: bool) -> None:
    """Copy the `spans` of `content` to `qualities` and note their `places`; `inward` copies back."""
    at = 0
    for row in range(len(spans)):
        start, length = int(spans[row, 0]), int(spans[row, 1])
        if inward:
            for offset in range(length):
                content[u64(start + offset)] = qualities[u64(at + offset)]
        else:
            for offset in range(length):
                qualities[u64(at + offset)] = content[u64(start + offset)]
                places[u64(at + offset)] = offset if offset < 8 else min(7 + (offset >> 3), 63)
        at += length
