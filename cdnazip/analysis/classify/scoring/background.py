"""The model of a query that is in no class. It knows nothing, and adapts to the query as it goes.

A hidden state either draws a base from a composition or copies the one a short period back. There are
sixteen compositions: even, twelve shares of G and C, and the query's own counts of orders 0, 1 and 2.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.analysis.classify.scoring.window import HISTORY, Window, bits_of
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import LANES, get, lane_numbers, put
from cdnazip.kernels.simd import Array, element, f32, join, load, splat, store, total, where

_PERIODS = 32
_REPEATS = 2 * _PERIODS  # each period, copied faithfully and loosely
_FIDELITY = np.repeat([0.995, 0.8], _PERIODS).astype(f32)  # the chance of a copy rather than a draw
_PERIOD_SHARES = np.tile(1 / np.arange(_PERIODS, 0, -1), 2).astype(f32)  # the longest comes first
_PERIOD_SHARES /= _PERIOD_SHARES.sum()
_REPEAT_STARTS, _REPEAT_ENDS = 0.00001, 0.02  # at each base

_GC_SHARES = (0.5, 0.04, 0.1, 0.15, 0.2, 0.25, 0.31, 0.39, 0.6, 0.68, 0.75, 0.83, 0.93, 0.5, 0.5, 0.5)
_FIXED = np.array([[gc if base in (1, 2) else 1 - gc for gc in _GC_SHARES] for base in range(4)], f32) / 2
_SHARES = np.array([72, 0.6, 2, 7, 11, 4, 0.8, 0.3, 0.5, 0.7, 0.7, 0.4, 0.3, 0.1, 0.05, 0.05], f32)
_SHARES /= _SHARES.sum()
_ORDERS = 3
_CONTEXTS = 1 + 4 + 16
_PSEUDOCOUNT = 4.0
_FULL = 1 << 12  # a context's counts are halved here, so that they follow a long query
_SWITCH = 0.0002


class Background(NamedTuple):
    weights: Array  # float32 row: P(composition)
    repeats: Array  # float32: P(period and fidelity)
    counts: Array  # float32 [context, 5]: each base, then all


def new_background() -> Background:
    return Background(aligned_zeros(LANES, f32), aligned_zeros(_REPEATS, f32), np.zeros((_CONTEXTS, 5), f32))


@kernel
def reset_background(model: Background) -> None:
    put(model.weights, 0, get(_SHARES, 0))
    store(model.repeats, 0, splat(f32(0), _REPEATS))
    for context in range(_CONTEXTS):
        for column in range(5):
            model.counts[context, column] = 0


@kernel
def _count(counts: Array, base: int, shorter: float) -> float:
    """P(base) by one context's counts, which then take it in."""
    chance = (counts[base] + shorter * f32(_PSEUDOCOUNT)) / (counts[4] + f32(_PSEUDOCOUNT))
    counts[base] += f32(1)
    counts[4] += f32(1)
    if counts[4] >= _FULL:
        for column in range(5):
            counts[column] *= f32(0.5)
    return chance


@kernel
def predict_by_background(model: Background, window: Window, start: int, size: int, tandem: Array) -> float:
    """The window's bits.

    The classes borrow the repeats: for each base, `tandem` gets the probability that it is drawn, and
    the probability that it is copied and comes out as it did. The first depends only on earlier bases.
    """
    weights, repeats = get(model.weights, 0), load(model.repeats, 0, _REPEATS)
    fidelity, bits = load(_FIDELITY, 0, _REPEATS), 0.0
    for at in range(size):
        here = HISTORY + at
        base, last = element(window.bases, here), element(window.bases, here - 1)
        each, chance = get(_FIXED, base), f32(0.25)
        contexts = (0, 1 + last, 5 + 4 * element(window.bases, here - 2) + last)
        for order in range(_ORDERS):
            chance = _count(model.counts[contexts[order]], base, chance)
            each = where(lane_numbers() == LANES - _ORDERS + order, chance, each)
        drawn = total(weights * each)
        weights = weights * each * (f32(1 - _SWITCH) / drawn) + get(_SHARES, 0) * _SWITCH

        earlier = load(window.bases, here - _PERIODS, _PERIODS)
        copies = where(join(earlier, earlier) == base, fidelity, 0)
        tandem[at, 0], tandem[at, 1] = f32(1) - total(repeats * fidelity), total(repeats * copies)
        chance = tandem[at, 0] * drawn + tandem[at, 1]
        bits += bits_of(chance)
        repeats *= (copies + (1 - fidelity) * drawn) * (f32(1 - _REPEAT_ENDS) / chance)
        fresh = load(_PERIOD_SHARES, 0, _REPEATS) * ((f32(1) - total(repeats)) * f32(_REPEAT_STARTS))
        repeats += fresh
    put(model.weights, 0, weights)
    store(model.repeats, 0, repeats)
    return bits
