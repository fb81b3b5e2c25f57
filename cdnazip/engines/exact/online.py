"""The fully online model: one EM step after every base. It is also the model of `--level exact`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdnazip.engines.exact.limits import check_quadratic_length
from cdnazip.engines.exact.metrics import Metric
from cdnazip.engines.exact.mixture import Mixture, consult, expect, fade, maximise, new_mixture, predict
from cdnazip.engines.exact.search import full_library, tally
from cdnazip.executors import LocalExecutor
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

CHUNK = 512  # bases between returns to Python

# These four numbers are part of the archive format. Short memories let the weights follow the sequence
# into a repeat and out again: they are the share of an expectation that outlasts one update.
_WINDOW_MEMORY = 1 / 2
_DISTANCE_MEMORY = 125 / 128
_FINAL_FLATTENING = 1 / 1024
_FLATTENING_HALF_LIFE = 4  # bases


class Model(NamedTuple):
    fades: bool
    mixture: Mixture
    opinions: Array  # float32 [base, slot]
    nearest: Array  # int64 [window]: f
    probabilities: Array  # float64 [base]
    learned: Array  # int64 [1]: bases so far


def new_model(metric: Metric, fades: bool) -> Model:
    mixture = new_mixture(metric)
    opinions = aligned_zeros((4, int(mixture.starts[-1])), np.float32)
    return Model(fades, mixture, opinions, np.zeros_like(metric.windows), np.zeros(4), np.zeros(1, np.int64))


def tallies_in_order(
    metric: Metric, text: Bases, start: int, threads: int | None
) -> Iterator[tuple[int, Array]]:
    """For each chunk of `text[start:]`, its position and each base's tally of all that precedes it."""
    library = full_library(metric, text)

    def search(first: int) -> tuple[int, Array]:
        targets = np.arange(first, min(first + CHUNK, len(text)))
        return first, tally(library, targets, targets[:, None, None] * np.array([0, 1]))

    with LocalExecutor(threads) as executor:
        yield from executor.map(search, range(start, len(text), CHUNK))


def measure_online(
    bases: Bases,
    metric: Metric,
    *,
    fades: bool = True,
    given: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Each base's bits, given those before it. `given` is searched for matches but teaches no weights."""
    text = after_reference(bases, given)
    start, model = len(text) - len(bases), new_model(metric, fades)
    probabilities = np.empty(len(text))
    for first, tallies in tallies_in_order(metric, text, start, threads):
        _measure(model, tallies, text[first:], probabilities[first:])
        if progress:
            progress(len(tallies))
    return -np.log2(probabilities[start:])


def after_reference(bases: Bases, reference: Bases | None) -> Bases:
    check_quadratic_length(len(bases), reference)
    return np.concatenate([bases] if reference is None else [reference, bases])


@kernel
def predict_base(model: Model, matches: Array) -> None:
    """Fill `model.probabilities` from the tally of the next base's `matches`."""
    mixture = model.mixture
    flattening = _FINAL_FLATTENING + _FLATTENING_HALF_LIFE / (_FLATTENING_HALF_LIFE + model.learned[0])
    consult(mixture, matches, flattening, model.opinions, model.nearest)
    maximise(mixture, model.nearest, flattening)
    for base in range(4):
        model.probabilities[base] = predict(mixture, model.nearest, model.opinions[base])


@kernel
def learn_base(model: Model, base: int) -> None:
    if model.fades:
        fade(model.mixture, model.nearest, _WINDOW_MEMORY, _DISTANCE_MEMORY)
    expect(model.mixture, model.nearest, model.opinions[base], model.probabilities[base])
    model.learned[0] += 1


@kernel
def _measure(model: Model, tallies: Array, bases: Array, probabilities: Array) -> None:
    for each in range(len(tallies)):
        predict_base(model, tallies[each])
        probabilities[each] = model.probabilities[bases[each]]
        learn_base(model, bases[each])
