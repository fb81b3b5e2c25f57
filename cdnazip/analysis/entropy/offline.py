"""Offline EM: weights learned from sampled positions, then used to predict positions held out."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from cdnazip.engines.exact import (
    FLATTENING,
    LANES,
    Library,
    Mixture,
    consult,
    expect,
    maximise,
    new_mixture,
    predict,
    tally,
)
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array, load, splat, store
from cdnazip.progress import Progress

Span = tuple[int, int]  # [start, stop) of the text

_CHUNK = 256  # targets between returns to Python


class Evidence(NamedTuple):
    """What the search found for some positions: all that EM or prediction needs."""

    opinions: Array  # float32 [position, slot]: each expert's probability of the symbol that is there
    nearest: Array  # int64 [position, window]: f


def sample_positions(spans: Sequence[Span], count: int, random: np.random.Generator) -> Array:
    """One random position from each of `count` equal parts of `spans`, or all of them if there are fewer."""
    starts, stops = np.array(spans).T
    ends = np.cumsum(stops - starts)
    count = min(count, int(ends[-1]))
    edges = np.arange(count + 1) * ends[-1] // max(count, 1)
    ranks = random.integers(edges[:-1], edges[1:])
    return ranks + (stops - ends)[np.searchsorted(ends, ranks, "right")]


def gather_evidence(
    library: Library, targets: Array, past: Sequence[Span], progress: Progress | None = None
) -> Evidence:
    """Search `past` for each target, leaving out every candidate that contains the target itself.

    `progress` counts the targets.
    """
    mixture, reach = new_mixture(library.metric), library.metric.reach
    evidence = Evidence(
        aligned_zeros((len(targets), int(library.starts[-1])), np.float32),
        np.zeros((len(targets), len(mixture.windows)), np.int64),
    )
    scratch = aligned_zeros((library.metric.symbols, int(library.starts[-1])), np.float32)
    stretches = np.array(past) + np.array([reach, 0])
    for first in range(0, len(targets), _CHUNK):
        chunk = targets[first : first + _CHUNK]
        own = chunk[:, None, None]
        tallies = tally(
            library, chunk, np.hstack([stretches.clip(max=own), stretches.clip(min=own + reach + 1)])
        )
        part = Evidence(evidence.opinions[first:], evidence.nearest[first:])
        _consult_all(mixture, tallies, library.text[chunk], scratch, part)
        if progress:
            progress(len(chunk))
    return evidence


def em_iterations(library: Library, evidence: Evidence) -> Iterator[Mixture]:
    """One mixture, yielded with flat weights and then after each iteration, without end."""
    mixture = new_mixture(library.metric)
    iterate = _iterate.bind(mixture, evidence, np.zeros_like(mixture.windows))
    while True:
        iterate()
        yield mixture


def train(library: Library, evidence: Evidence, iterations: int) -> Mixture:
    return next(islice(em_iterations(library, evidence), iterations, None))


def code_lengths(mixture: Mixture, evidence: Evidence) -> Array:
    probabilities = np.empty(len(evidence.nearest))
    _predict_all(mixture, evidence, probabilities)
    return -np.log2(probabilities)


@kernel
def _consult_all(
    mixture: Mixture, tallies: Array, symbols: Array, scratch: Array, evidence: Evidence
) -> None:
    slots = scratch.shape[1]
    for each in range(len(tallies)):
        consult(mixture, tallies[each], FLATTENING, scratch, evidence.nearest[each])
        for slot in range(0, slots, LANES):
            store(evidence.opinions, each * slots + slot, load(scratch, symbols[each] * slots + slot, LANES))


@kernel
def _iterate(mixture: Mixture, evidence: Evidence, same_nearest: Array) -> None:
    """Turn the expectations into weights, and gather new expectations under those."""
    for first_hamming in range(len(mixture.weights)):
        for window in range(len(mixture.windows)):
            same_nearest[window] = min(first_hamming, mixture.windows[window])
        maximise(mixture, same_nearest, FLATTENING)
    for at in range(0, mixture.distance_expectations.size, LANES):
        store(mixture.distance_expectations, at, splat(0.0, LANES))
    for at in range(0, mixture.window_expectations.size, LANES):
        store(mixture.window_expectations, at, splat(0.0, LANES))
    for each in range(len(evidence.nearest)):
        nearest, opinions = evidence.nearest[each], evidence.opinions[each]
        expect(mixture, nearest, opinions, predict(mixture, nearest, opinions))


@kernel
def _predict_all(mixture: Mixture, evidence: Evidence, probabilities: Array) -> None:
    for each in range(len(probabilities)):
        probabilities[each] = predict(mixture, evidence.nearest[each], evidence.opinions[each])
