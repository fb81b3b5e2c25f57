"""The panel of Hamming experts, and equations 5 to 9 of the paper, which offline and online EM share.

Arrays have the slots of a tally (see `search.py`). All arithmetic here is part of the archive format.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.exact.metrics import Metric
from cdnazip.engines.exact.search import LANES, slot_starts
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    load,
    mask_bits,
    splat,
    store,
    total,
    trailing_zeros,
)

FLATTENING = 1e-10  # the paper's: added to every entry of a vector before it is normalised


class Mixture(NamedTuple):
    windows: Array  # int64
    starts: Array  # int64 [window + 1]: first slots
    in_play: Array  # float64 [f, slot]: 1 where f <= h <= w, and otherwise 0
    weights: Array  # float64 [f, slot]: P(w) P(h | f, w)
    distance_expectations: Array  # float64 [f, slot]: equation 8
    window_expectations: Array  # float64 [window, lane]: equation 6, once the lanes are summed


def new_mixture(metric: Metric) -> Mixture:
    starts = slot_starts(metric)
    shape = int(metric.windows[-1]) + 1, int(starts[-1])
    in_play, weights, expectations = (aligned_zeros(shape, np.float64) for _ in range(3))
    for window, start in zip(metric.windows, starts, strict=False):
        in_play[: window + 1, start : start + window + 1] = np.tri(window + 1).T
    by_window = aligned_zeros((len(metric.windows), LANES), np.float64)
    return Mixture(metric.windows, starts, in_play, weights, expectations, by_window)


@kernel
def consult(mixture: Mixture, tally: Array, flattening: float, opinions: Array, nearest: Array) -> None:
    """Fill `opinions[follower, slot]` with P(b | h, w, past), and `nearest[window]` with f."""
    followers, slots = tally.shape
    for window in range(len(mixture.windows)):
        start, first_hamming = mixture.starts[window], mixture.windows[window]
        for slot in range(start, mixture.starts[window + 1], LANES):
            matches = load(tally, slot, LANES)
            for follower in range(1, followers):
                matches += load(tally, follower * slots + slot, LANES)
            found = mask_bits(matches > 0)
            if found != 0:
                first_hamming = min(first_hamming, slot - start + trailing_zeros(found))
            scale = 1.0 / (convert(matches, np.float64) + followers * flattening)
            for at in range(slot, followers * slots, slots):
                flattened = convert(load(tally, at, LANES), np.float64) + flattening
                store(opinions, at, convert(flattened * scale, f32))
        nearest[window] = first_hamming


@kernel
def maximise(mixture: Mixture, nearest: Array, flattening: float) -> None:
    """Equations 7 and 9, for the one value of f that `nearest` gives each window."""
    all_windows = 0.0
    for window in range(len(mixture.windows)):
        all_windows += total(load(mixture.window_expectations, window * LANES, LANES)) + flattening
    for window in range(len(mixture.windows)):
        first, last = _row(mixture, nearest, window)
        all_distances = splat(0.0, LANES)
        for at in range(first, last, LANES):
            flattened = load(mixture.distance_expectations, at, LANES) + flattening
            flattened *= load(mixture.in_play, at, LANES)
            store(mixture.weights, at, flattened)
            all_distances += flattened
        this_window = total(load(mixture.window_expectations, window * LANES, LANES)) + flattening
        scale = this_window / (all_windows * total(all_distances))
        for at in range(first, last, LANES):
            _scale(mixture.weights, at, scale)


@kernel
def predict(mixture: Mixture, nearest: Array, opinions: Array) -> float:
    """Equation 5: the probability of the symbol about which the experts hold `opinions[slot]`."""
    probability, slot = splat(0.0, LANES), 0
    for window in range(len(mixture.windows)):
        first, last = _row(mixture, nearest, window)
        for at in range(first, last, LANES):
            probability += _weighted(mixture, at, opinions, slot)
            slot += LANES
    return total(probability)


@kernel
def expect(mixture: Mixture, nearest: Array, opinions: Array, probability: float) -> None:
    """One term of equations 6 and 8: credit each expert with its share of `probability`."""
    scale, slot = 1.0 / probability, 0
    for window in range(len(mixture.windows)):
        first, last = _row(mixture, nearest, window)
        credit = load(mixture.window_expectations, window * LANES, LANES)
        for at in range(first, last, LANES):
            share = _weighted(mixture, at, opinions, slot) * scale
            store(mixture.distance_expectations, at, load(mixture.distance_expectations, at, LANES) + share)
            credit += share
            slot += LANES
        store(mixture.window_expectations, window * LANES, credit)


@kernel
def fade(mixture: Mixture, nearest: Array, window_memory: float, distance_memory: float) -> None:
    """Scale the expectations that `expect` is about to add to."""
    for window in range(len(mixture.windows)):
        first, last = _row(mixture, nearest, window)
        for at in range(first, last, LANES):
            _scale(mixture.distance_expectations, at, distance_memory)
        # Spread over the lanes, since one that earned no credit for long would fade into the denormals.
        kept = total(load(mixture.window_expectations, window * LANES, LANES)) * window_memory
        store(mixture.window_expectations, window * LANES, splat(kept / LANES, LANES))


@kernel
def _scale(values: Array, at: int, factor: float) -> None:
    store(values, at, load(values, at, LANES) * factor)


@kernel
def _weighted(mixture: Mixture, at: int, opinions: Array, slot: int) -> Vector:
    return load(mixture.weights, at, LANES) * convert(load(opinions, slot, LANES), np.float64)


@kernel
def _row(mixture: Mixture, nearest: Array, window: int) -> tuple[int, int]:
    """The flat range of a window's slots in the row of its f."""
    row = element(nearest, window) * mixture.weights.shape[1]
    return row + element(mixture.starts, window), row + element(mixture.starts, window + 1)
