"""What a class says about bases that match nothing: order-5 tables under a hidden reading frame.

Six states are the codon positions on either strand, as in the compressor's frames, and ten do not
move. A table has a row for every word of 1 to 6 bases, shorter words first, which gives
P(last base | the others, state). Only a query's first bases use the short words.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.scoring.window import HISTORY, Window
from cdnazip.analysis.words import word_codes, words_in
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, code_length, exp2, floats, get, put, quad_sum
from cdnazip.kernels.simd import (
    Array,
    convert,
    element,
    f32,
    f64,
    load,
    most,
    permutation,
    prefetch,
    store,
    total,
    u8,
    u16,
)
from cdnazip.sequence.records import Offsets, cut_pieces, offsets_of

ORDER = 5
STATES = 16
ONE = 1 << 16  # probabilities are stored as parts of this
ROWS = sum(4 ** (order + 1) for order in range(ORDER + 1))

_ORDER_LIMITS = (8_000, 40_000)  # bases of a class for which orders 3 and 4 are enough
_WORDS = 4 ** (ORDER + 1)
_MOVING = 6  # states; the rest come in pairs, one the other's opposite strand
_ALL = STATES * LANES
_SWITCH = 0.002  # the chance at each base that the state is drawn afresh
# [steps modulo 3, state]: the state that many bases later.
_AFTER = np.array(
    [[s - s % 3 + (s + step) % 3 if s < _MOVING else s for s in range(STATES)] for step in range(3)]
)
_next_codon_position = permutation(int(state) * LANES + at for state in _AFTER[2] for at in range(LANES))

_PIECE = 144  # bases that are taken to share a state while learning
_ROUNDS = 20
_PIECES_IN_ROUNDS = 1 << 13
_PIECES_AT_LAST = 1 << 16
_PSEUDOCOUNT = 200.0  # how strongly a context is drawn to the next shorter one
_ROUND_PSEUDOCOUNT = 1000.0  # more, so that a piece does not keep its state by having been counted there
_NOISE = 0.1  # the share of bases that the tables expect to have been redrawn
# So no entry of a table is below this. A block of matches is scaled by their inverses, in float32.
LEAST_CHANCE = int((ONE - 4) * _NOISE / 4)


class Composition(NamedTuple):
    """One class's tables, in parts of ONE."""

    shares: Array  # uint16 [state]
    table: Array  # uint16 [row, state]


def learn_composition(packed: Array, offsets: Offsets) -> Composition:
    """By EM over short pieces, spread evenly over the class. Both strands count. Four bases to a byte."""
    codes, edges = _pieces(packed, offsets, _PIECES_IN_ROUNDS)
    counts = _both_strands(np.bincount(codes, minlength=_WORDS)[:, None] * _first_guess())
    shares = np.full(STATES, 1 / STATES)
    rounds = min(_ROUNDS, 1 + len(codes) // _WORDS)  # a few words cannot tell the states apart
    for turn in range(rounds):
        if turn == rounds - 1:
            codes, edges = _pieces(packed, offsets, _PIECES_AT_LAST)
        logs = np.log2(_predictions(counts, _ROUND_PSEUDOCOUNT)[-1]).astype(f32)
        by_step = np.zeros((3, _WORDS, STATES), f32)
        turned = np.stack([logs[:, after] for after in _AFTER])
        _expect_states(codes, edges, np.ascontiguousarray(turned), np.log2(shares).astype(f32), by_step)
        counts = _both_strands(sum(by_step[step][:, _AFTER[-step]].astype(f64) for step in range(3)))
        shares = counts.sum(axis=0) + 0.01 * counts.sum() + 1
        shares[:_MOVING] = shares[:_MOVING].mean()
        shares /= shares.sum()
    table = np.concatenate(_predictions(_with_noise(counts), _PSEUDOCOUNT))
    return Composition((shares * ONE).astype(u16), (table * (ONE - 4) + 1).astype(u16))


def _pieces(packed: Array, offsets: Offsets, most_pieces: int) -> tuple[Array, Offsets]:
    """The words of pieces that cross none of `offsets`, and where each piece's words start."""
    cuts = cut_pieces(offsets, _PIECE)
    count = min(len(cuts) - 1, most_pieces)
    chosen = np.arange(count) * (len(cuts) - 1) // count
    starts, sizes = cuts[chosen], cuts[chosen + 1] - cuts[chosen]
    edges = offsets_of(sizes)
    places = np.repeat(starts - edges[:-1], sizes) + np.arange(edges[-1])
    sample = packed[places >> 2] >> (places.astype(u8) & 3) * 2 & 3
    return word_codes(sample, ORDER + 1, edges), offsets_of(words_in(edges, ORDER + 1))


def _first_guess() -> Array:
    """[word, state] weights that tell the states apart: codons start with a purine and are no stops."""
    letters = np.indices((4,) * (ORDER + 1)).reshape(ORDER + 1, -1)
    by_position = np.array([[1.1, 0.9, 1.3, 0.7], [1.2, 1.0, 0.7, 1.1], [0.9, 1.1, 1.0, 1.0]])
    guess = np.zeros((_WORDS, STATES))
    guess[:, :3] = 1
    for state, at in product(range(3), range(ORDER + 1)):
        position = (state - ORDER + at) % 3
        guess[:, state] *= by_position[position, letters[at]]
        if position == 2 and at >= 2:
            codon = letters[at - 2] * 16 + letters[at - 1] * 4 + letters[at]
            guess[np.isin(codon, (0o60, 0o62, 0o70)), state] *= 0.05  # TAA, TAG, TGA
    strong = np.isin(letters, (1, 2)).sum(axis=0) - (ORDER + 1) / 2
    purines = np.isin(letters, (0, 2)).sum(axis=0) - (ORDER + 1) / 2
    for pair, state in enumerate(range(_MOVING, STATES, 2)):
        guess[:, state] = (1.3 ** (pair - 2)) ** strong * 1.2**purines
    return guess / STATES


def _both_strands(counts: Array) -> Array:
    by_letter = counts.reshape(*(4,) * (ORDER + 1), STATES)
    letters = range(ORDER + 1)
    opposite = np.flip(by_letter, tuple(letters)).transpose(*reversed(letters), ORDER + 1)
    mirrored = [(ORDER - position) % 3 for position in range(3)]
    twins = [*(3 + each for each in mirrored), *mirrored, *(state ^ 1 for state in range(_MOVING, STATES))]
    return counts + opposite.reshape(counts.shape)[:, twins]


def _with_noise(counts: Array) -> Array:
    for place in range(ORDER + 1):
        by_letter = counts.reshape(4**place, 4, -1)
        counts = by_letter * (1 - _NOISE) + by_letter.mean(axis=1, keepdims=True) * _NOISE
    return counts.reshape(_WORDS, STATES)


def _predictions(counts: Array, pseudocount: float) -> list[Array]:
    """For each order, P(last base | the others, state) as [word, state]."""
    tables = [np.full((4, STATES), 0.25)]
    for order in range(ORDER + 1):
        seen = counts.reshape(-1, 4 ** (order + 1), STATES).sum(axis=0)
        shorter = np.tile(tables[-1], (4 if order else 1, 1))
        smoothed = (seen + pseudocount * shorter).reshape(-1, 4, STATES)
        tables.append((smoothed / smoothed.sum(axis=1, keepdims=True)).reshape(-1, STATES))
    return tables[1:]


@kernel
def _expect_states(codes: Array, edges: Offsets, logs: Array, log_shares: Array, counts: Array) -> None:
    """`logs` and `counts` are [steps into the piece modulo 3, word, the piece's first state]."""
    for piece in range(len(edges) - 1):
        own = codes[edges[piece] : edges[piece + 1]]
        score = load(log_shares, 0, STATES)
        for step in range(len(own)):
            score += load(logs, (step % 3 * _WORDS + own[step]) * STATES, STATES)
        odds = exp2(score - most(score))
        posterior = odds / total(odds)
        for step in range(len(own)):
            at = (step % 3 * _WORDS + own[step]) * STATES
            store(counts, at, load(counts, at, STATES) + posterior)


class Compositions(NamedTuple):
    """All classes' tables, with sixteen classes to a group: one in each lane."""

    shares: Array  # float32 [group, state] rows
    tables: Array  # uint16 [row, state] rows, one group after another
    first_rows: Array  # int64 [group + 1]
    orders: Array  # int64 [group]: the highest of its classes'


def order_for(bases: int) -> int:
    """A small class has too few words to move the long contexts, which would be most of its memory."""
    return ORDER - sum(bases <= limit for limit in _ORDER_LIMITS)


def lay_in_lanes(classes: Iterable[Composition], own_orders: Sequence[int]) -> Compositions:
    orders = np.maximum.reduceat(own_orders, range(0, len(own_orders), LANES))
    first_rows = offsets_of((4 ** (orders + 2) - 4) // 3)
    shares = aligned_zeros((len(orders), STATES, LANES), f32)
    tables = aligned_zeros((first_rows[-1], STATES, LANES), u16)
    shares[:], tables[:] = 1 / STATES, ONE // 4
    for number, each in enumerate(classes):
        shares[number // LANES, :, number % LANES] = each.shares / each.shares.sum()
        first, end = first_rows[number // LANES : number // LANES + 2]
        tables[first:end, :, number % LANES] = each.table[: end - first]
    return Compositions(shares, tables, first_rows, orders)


@kernel
def locate_rows(window: Window, start: int, size: int, order: int, rows: Array) -> None:
    """The row of each base of a window that is `start` bases into its query."""
    word = 0
    for at in range(-order, size):
        word = (word << 2 | element(window.bases, HISTORY + at)) & (4 << 2 * order) - 1
        if at >= 0:
            rows[at] = word + ((4 << 2 * min(start + at, order)) - 4) // 3


@kernel
def predict_by_composition(
    model: Compositions, group: int, rows: Array, tandem: Array, beliefs: Array, chances: Array, bits: Array
) -> None:
    """Fill `chances`, a row for each base, with its probability in each class, and add its cost to `bits`.

    `tandem` is from `background.predict_by_background`, and `beliefs` holds P(state) between windows.
    """
    belief, fresh = load(beliefs, group * _ALL, _ALL), load(model.shares, group * _ALL, _ALL) * _SWITCH
    cost, first_row = floats(0), model.first_rows[group]
    for at in range(len(rows)):
        ahead = (first_row + element(rows, min(at + 8, len(rows) - 1))) * _ALL
        for line in range(0, _ALL, 32):
            prefetch(model.tables, ahead + line)
        joint = belief * convert(load(model.tables, (first_row + element(rows, at)) * _ALL, _ALL), f32)
        chance = quad_sum(joint)
        belief = _next_codon_position(joint, joint) * ((1 - _SWITCH) / chance) + fresh
        chance = chance * (element(tandem, 2 * at) * f32(1 / ONE)) + element(tandem, 2 * at + 1)
        put(chances, at, chance)
        cost += code_length(chance)
    store(beliefs, group * _ALL, belief)
    put(bits, group, get(bits, group) + convert(cost, f64))
