"""Inexact matches: a hidden Markov model in which a query copies stretches of its class.

The state is "no match", where the class's composition predicts, or a position on either strand of the
class. Between blocks of eight bases a match may

- begin, at any position with equal chance: this is what a match pays for its position and strand;
- end;
- move to a match that a seed in the block before has revealed, as from one strain to another.

At any base it may shift to a neighbouring diagonal, across an indel.

The forward algorithm follows only the diagonals that seeds anywhere in the window propose. Leaving paths
out can only lower the sum, so looking ahead to choose them leaves a true code length.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.scoring.seeds import GAP, PAGE, Seeds
from cdnazip.analysis.classify.scoring.window import HISTORY, SPAN, WINDOW, Window, bits_of, read_span
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    gather,
    i32,
    i64,
    load,
    mask_bits,
    most,
    popcount,
    splat,
    store,
    total,
    trailing_zeros,
    u8,
    u32,
    u64,
    where,
)

SLOTS = 4 * LANES
BLOCK = 8
WORD = 16  # bases in a 32-bit word, the earliest in the lowest bits
_BLOCKS = WINDOW // BLOCK

# A window is a near, a middling or a far copy: the chances of a transition, and of a fresh draw.
DIVERGENCES = np.array([[0.008, 0.012], [0.03, 0.09], [0.07, 0.28]], f32)
_BEGINS_WITH_WINDOW = 1 / 8
BEGINS, _ENDS, _SHIFTS, _MOVES = 1 / 512, 1 / 128, 1 / 32, 1 / 4  # at each block
_VOTED = 0.1  # the share of copied bases that come from a vote of all revealed matches
_MEMORY = 0.7  # of a match's votes, from block to block
_LONGEST_SHIFT = 24
_SHIFT_SHARES = np.array([0, *(1 / np.arange(1, _LONGEST_SHIFT + 1) ** 1.5)], f32)
_SHIFT_SHARES *= _SHIFTS / BLOCK / 2 / _SHIFT_SHARES.sum()

# Mismatches allowed in the SPAN bases that end with a seed, in those after it, and in both.
_BEHIND, _AHEAD, _AROUND = 7, 11, 22
_LOW_BITS = (4**SPAN - 1) // 3
_EMPTY = 1 << 20
_SLOT_NUMBERS = np.arange(SLOTS, dtype=u32)


class Candidates(NamedTuple):
    """Each class's diagonals in this window. A diagonal is the text's position at the window's start."""

    diagonals: Array  # uint32 [class, slot]; 0 for none
    distances: Array  # int32 [class, slot]: Hamming distance over the window
    revealed: Array  # uint8 [class, block, slot]: seeds that ended in the block, after bases that matched
    all_revealed: Array  # int32 [class, block]: the same, of diagonals without a slot too
    is_open: Array  # uint8 [class]: whether the above are of this window
    carried: Array  # uint32 [class]: the diagonal on which the last window ended, or 0
    carried_chance: Array  # float32 [class]
    # Scratch for one class.
    differences: Array  # uint32 [word, slot]
    shifts: Array  # int64 [shift, 4]: from a slot, to a slot, how far, and the next at that base or -1
    first_shift: Array  # int64 [base]
    weights: Array  # float32 [2, slot]
    consensus: Array  # float32 [base, 2]: the chances that the known matches vote, and that they vote for it
    bits: Array  # float64 [divergence]: the window's, less those under the composition alone


def new_candidates(classes: int) -> Candidates:
    return Candidates(
        aligned_zeros((classes, SLOTS), u32),
        aligned_zeros((classes, SLOTS), i32),
        aligned_zeros((classes, _BLOCKS, SLOTS), u8),
        aligned_zeros((classes, _BLOCKS), i32),
        np.zeros(classes, u8),
        np.zeros(classes, u32),
        np.zeros(classes, f32),
        aligned_zeros((WINDOW // WORD, SLOTS), u32),
        np.zeros((SLOTS * SLOTS, 4), i64),
        np.zeros(WINDOW, i64),
        aligned_zeros((2, SLOTS), f32),
        np.zeros((WINDOW, 2), f32),
        np.zeros(len(DIVERGENCES)),
    )


@kernel
def _distance(seeds: Seeds, window: Window, diagonal: int, at: int) -> int:
    difference = read_span(seeds.text, diagonal + at) ^ read_span(window.packed, HISTORY + at)
    return popcount((difference | difference >> 1) & _LOW_BITS)


@kernel
def open_class(found: Candidates, owner: int) -> None:
    """Empty the class's slots, but for the diagonal that it carries over."""
    found.is_open[owner] = 1
    store(found.diagonals, owner * SLOTS, splat(u32(0), SLOTS))
    store(found.distances, owner * SLOTS, splat(i32(_EMPTY), SLOTS))
    for block in range(_BLOCKS):
        store(found.revealed, (owner * _BLOCKS + block) * SLOTS, splat(u8(0), SLOTS))
        found.all_revealed[owner, block] = 0
    if found.carried[owner]:
        found.diagonals[owner, 0], found.distances[owner, 0] = found.carried[owner], -1


@kernel
def gather_candidates(found: Candidates, seeds: Seeds, window: Window, size: int, hits: Array) -> None:
    for hit in range(len(hits)):
        after, position = hits[hit, 0], hits[hit, 1]
        diagonal = position - after
        behind, ahead = (
            _distance(seeds, window, diagonal, after - SPAN),
            _distance(seeds, window, diagonal, after),
        )
        if (behind <= _BEHIND) | (ahead <= _AHEAD) | (behind + ahead <= _AROUND):
            owner = i64(element(seeds.owners, position // PAGE))
            if not found.is_open[owner]:
                open_class(found, owner)
            slot = _slot_for(found, seeds, window, size, owner, diagonal)
            if behind <= _BEHIND:
                found.all_revealed[owner, (after - 1) // BLOCK] += 1
                if slot >= 0:
                    found.revealed[owner, (after - 1) // BLOCK, slot] += 1


@kernel
def _slot_for(found: Candidates, seeds: Seeds, window: Window, size: int, owner: int, diagonal: int) -> int:
    """A new diagonal replaces the farthest if it is nearer, and otherwise gets -1."""
    held = mask_bits(load(found.diagonals, owner * SLOTS, SLOTS) == diagonal)
    if held:
        return trailing_zeros(held)
    distance = 0
    for at in range(0, size, SPAN):
        distance += _distance(seeds, window, diagonal, at)
    distances = load(found.distances, owner * SLOTS, SLOTS)
    if distance >= most(distances):
        return -1
    slot = trailing_zeros(mask_bits(distances == most(distances)))
    found.diagonals[owner, slot], found.distances[owner, slot] = diagonal, distance
    for block in range(_BLOCKS):
        found.revealed[owner, block, slot] = 0
    return slot


@kernel
def bits_without_a_match(size: int, begins: float) -> float:
    """What a class pays for having allowed one."""
    return bits_of(1 - _BEGINS_WITH_WINDOW) + (size - 1) // BLOCK * bits_of(1 - begins)


@kernel
def _compare(found: Candidates, seeds: Seeds, window: Window, size: int, owner: int) -> None:
    diagonals = load(found.diagonals, owner * SLOTS, SLOTS)
    for word in range((size + WORD - 1) // WORD):
        stored = gather(seeds.text, (diagonals >> 2) + word * (WORD // 4), u64)
        theirs = convert(stored >> convert((diagonals & 3) * 2, u64), u32)
        store(found.differences, word * SLOTS, theirs ^ read_span(window.packed, HISTORY + word * WORD))


@kernel
def _plan_shifts(found: Candidates, size: int, owner: int) -> None:
    """List each shift between neighbouring diagonals at the one base where it saves most mismatches."""
    diagonals, count = load(found.diagonals, owner * SLOTS, SLOTS), 0
    for at in range(size):
        found.first_shift[at] = -1
    for source in range(SLOTS):
        own = i64(found.diagonals[owner, source])
        near = mask_bits(diagonals - (own - _LONGEST_SHIFT) <= 2 * _LONGEST_SHIFT) & ~(1 << source)
        while own and near:
            target = trailing_zeros(near)
            near &= near - 1
            rough = _crossing(found, source, target, 0, size, WORD)
            at = _crossing(found, source, target, max(rough - WORD, 0), min(rough + WORD, size), 1)
            if 0 < at < size:
                shift = found.shifts[count]
                shift[0], shift[1], shift[2] = source, target, abs(own - found.diagonals[owner, target])
                shift[3], found.first_shift[at] = found.first_shift[at], count
                count += 1


@kernel
def _crossing(found: Candidates, source: int, target: int, start: int, end: int, step: int) -> int:
    """Where, in steps of a base or a word, `source` is furthest ahead of `target`."""
    lead, greatest, best = 0, 0, start
    for at in range(start, end, step):
        for slot, sign in ((target, 1), (source, -1)):
            difference = i64(element(found.differences, at // WORD * SLOTS + slot)) >> at % WORD * 2
            lead += sign * popcount((difference | difference >> 1) & _LOW_BITS & (1 << 2 * step) - 1)
        if lead > greatest:
            greatest, best = lead, at + step
    return best


@kernel
def _take_votes(found: Candidates, size: int, owner: int) -> None:
    """Each match votes for its next base with as many seeds as have lately revealed it."""
    votes, all_votes = splat(f32(0), SLOTS), f32(0)
    for block in range((size + BLOCK - 1) // BLOCK):
        scale = f32(_VOTED) / (all_votes + f32(1))
        for at in range(block * BLOCK, min(block * BLOCK + BLOCK, size)):
            agreeing = total(where(_differences(found, at) == 0, votes, 0))
            found.consensus[at, 0], found.consensus[at, 1] = all_votes * scale, agreeing * scale
        votes = votes * _MEMORY + _revealed(found, owner, block)
        all_votes = all_votes * f32(_MEMORY) + f32(found.all_revealed[owner, block])


@kernel
def _differences(found: Candidates, at: int) -> Vector:
    """Each match's base XOR the query's: 0 if they agree, 2 for a transition."""
    return load(found.differences, at // WORD * SLOTS, SLOTS) >> at % WORD * 2 & 3


@kernel
def _revealed(found: Candidates, owner: int, block: int) -> Vector:
    return convert(load(found.revealed, (owner * _BLOCKS + block) * SLOTS, SLOTS), f32)


@kernel
def _move(found: Candidates, owner: int, block: int, weights: Vector) -> Vector:
    """Where the matches that do not end go after `block`."""
    revealed = found.all_revealed[owner, block]
    if revealed == 0:
        return weights * (1 - _ENDS)
    moving = total(weights) * f32(_MOVES) / f32(revealed)
    return weights * (1 - _ENDS - _MOVES) + _revealed(found, owner, block) * moving


@kernel
def _shift(found: Candidates, number: int, weights: Vector) -> Vector:
    """Add what a list of shifts brings. What they take has been taken for the whole block."""
    store(found.weights, 0, weights)
    store(found.weights, SLOTS, weights)
    while number >= 0:
        source, target, distance, number = found.shifts[number]
        found.weights[1, u64(target)] += element(found.weights, source) * element(_SHIFT_SHARES, distance)
    return load(found.weights, SLOTS, SLOTS)


@kernel
def follow_copies(
    found: Candidates, seeds: Seeds, window: Window, size: int, owner: int, begins: float, chances: Array
) -> None:
    """Fill `found.bits`. The composition gave `chances`, and `begins` takes the place of BEGINS."""
    _compare(found, seeds, window, size, owner)
    _plan_shifts(found, size, owner)
    _take_votes(found, size, owner)
    diagonals = load(found.diagonals, owner * SLOTS, SLOTS)
    anywhere = where(diagonals != 0, splat(f32(1 / seeds.places[owner]), SLOTS), 0)
    carried = found.carried_chance[owner] if found.carried[owner] else f32(0)
    is_first = load(_SLOT_NUMBERS, 0, SLOTS) == 0
    for divergence in range(len(DIVERGENCES)):
        transition, drawn = DIVERGENCES[divergence, 0], DIVERGENCES[divergence, 1]
        weights = where(is_first, splat(carried, SLOTS), 0)
        unmatched, begun, cost = f32(1) - carried, f32(_BEGINS_WITH_WINDOW), 0.0
        for block in range((size + BLOCK - 1) // BLOCK):
            if block:
                ended, begun = total(weights) * f32(_ENDS), f32(begins)
                weights = _move(found, owner, block - 1, weights)
            else:
                ended = f32(0)
            weights = (weights + anywhere * (unmatched * begun)) * (1 - _SHIFTS)
            unmatched = unmatched * (f32(1) - begun) + ended
            for at in range(block * BLOCK, min(block * BLOCK + BLOCK, size)):
                if found.first_shift[at] >= 0:
                    weights = _shift(found, found.first_shift[at], weights)
                difference = _differences(found, at)
                scale = f32(1) / element(chances, at * LANES + owner % LANES)
                copied = (f32(1) - transition - drawn) * scale
                anyway = drawn + copied * found.consensus[at, 1]
                other = where(difference == 2, splat(anyway + transition * scale, SLOTS), anyway)
                weights *= where(difference == 0, anyway + copied * (f32(1) - found.consensus[at, 0]), other)
            summed = total(weights) + unmatched
            cost += bits_of(summed)
            weights, unmatched = weights * (f32(1) / summed), unmatched / summed
        found.bits[divergence] = cost
        if divergence == 1:
            _carry(found, seeds, owner, weights, size)


@kernel
def _carry(found: Candidates, seeds: Seeds, owner: int, weights: Vector, size: int) -> None:
    """The likeliest match goes on into the next window without paying again."""
    found.carried[owner] = 0
    if total(weights) > 0.5:
        slot = trailing_zeros(mask_bits(weights == most(weights)))
        diagonal = i64(found.diagonals[owner, slot]) + size
        end = diagonal + GAP
        if end < 2 * seeds.half and seeds.owners[end // PAGE] == owner:
            found.carried[owner], found.carried_chance[owner] = diagonal, total(weights) * f32(0.95)
