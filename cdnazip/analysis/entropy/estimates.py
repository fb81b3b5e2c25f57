"""The paper's offline estimates. Each divides the text into trials: learn from these spans, predict that.

`progress` is told what further fraction of the work is done.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.entropy.offline import (
    Span,
    code_lengths,
    gather_evidence,
    sample_positions,
    train,
)
from cdnazip.analysis.entropy.settings import MAX_SAMPLED_BASES, Settings
from cdnazip.engines.exact import MAX_QUADRATIC_BASES, LengthError, Library, Metric, full_library
from cdnazip.executors import LocalExecutor
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress

_BATCH = 2048  # test positions whose evidence is held at once


class Estimate(NamedTuple):
    bits: float  # for each symbol
    standard_error: float  # from predicting a sample of the positions


class Trial(NamedTuple):
    past: Sequence[Span]  # none: the first segment, which is coded flat
    test: Span


def equal_parts(start: int, stop: int, count: int) -> list[Span]:
    if stop - start < count:
        raise LengthError(f"{stop - start} positions are too few to divide into {count} parts")
    return list(pairwise(start + (stop - start) * part // count for part in range(count + 1)))


def cross_validate(
    metric: Metric,
    text: Array,
    settings: Settings,
    *,
    given: Array | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """Each fold is predicted from the others; with `given`, the whole text is predicted from that alone."""
    if given is None:
        folds = equal_parts(0, len(text), settings.folds)
        trials = [Trial([(0, start), (stop, len(text))], (start, stop)) for start, stop in folds]
    else:
        trials = [Trial([(0, len(given))], (len(given), len(given) + len(text)))]
    return _run(library_of(metric, text, given), trials, settings, threads, progress)


def code_in_segments(
    metric: Metric,
    text: Array,
    settings: Settings,
    *,
    given: Array | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """The paper's CDNA-compress: each segment is predicted from `given` and the segments before it."""
    library = library_of(metric, text, given)
    segments = equal_parts(len(library.text) - len(text), len(library.text), settings.segments)
    trials = [Trial([(0, start)] if start else [], (start, stop)) for start, stop in segments]
    return _run(library, trials, settings, threads, progress)


def leave_one_out(
    metric: Metric,
    text: Array,
    settings: Settings,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Estimate:
    """The paper's maximal cross-validation: a position is predicted from all the rest."""
    whole = (0, len(text))
    return _run(library_of(metric, text), [Trial([whole], whole)], settings, threads, progress)


def leave_one_out_code_lengths(
    metric: Metric,
    text: Array,
    settings: Settings,
    *,
    given: Array | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """The bits of every position, predicted from `given` and all the rest."""
    library = library_of(metric, text, given, MAX_QUADRATIC_BASES)
    past, random = [(0, len(library.text))], np.random.default_rng(settings.seed)
    training = sample_positions(past, settings.train_samples, random)
    targets = np.arange(len(library.text) - len(text), len(library.text))
    searched = _as_share(progress, len(training) + len(targets))
    return _train_and_test(library, past, training, targets, settings.iterations, threads, searched)


def library_of(
    metric: Metric, text: Array, given: Array | None = None, limit: int = MAX_SAMPLED_BASES
) -> Library:
    parts = [text] if given is None else [given, text]
    if (length := sum(map(len, parts))) > limit:
        raise LengthError(
            f"this method searches the whole sequence for every prediction, so it takes at most "
            f"{limit:,} positions, and this is {length:,}: take a part of the sequence, or use method online"
        )
    return full_library(metric, np.concatenate(parts))


def _as_share(progress: Progress | None, searches: int) -> Progress | None:
    return None if progress is None else lambda count: progress(count / searches)


def _train_and_test(
    library: Library,
    past: Sequence[Span],
    training: Array,
    targets: Array,
    iterations: int,
    threads: int | None,
    progress: Progress | None,
) -> Array:
    mixture = train(library, gather_evidence(library, training, past, progress), iterations)

    def test(first: int) -> Array:
        batch = targets[first : first + _BATCH]
        return code_lengths(mixture, gather_evidence(library, batch, past, progress))

    with LocalExecutor(threads) as executor:
        return np.concatenate(list(executor.map(test, range(0, len(targets), _BATCH))))


def _run(
    library: Library, trials: list[Trial], settings: Settings, threads: int | None, progress: Progress | None
) -> Estimate:
    random, tests_each = np.random.default_rng(settings.seed), -(-settings.test_samples // len(trials))
    plans = [
        (
            past,
            sample_positions(past, settings.train_samples, random),
            sample_positions([test], tests_each, random),
        )
        for past, test in trials
        if past
    ]
    searched = _as_share(progress, sum(len(training) + len(targets) for _, training, targets in plans))
    threads_each = threads if len(plans) == 1 else 1

    def run(plan: tuple[Sequence[Span], Array, Array]) -> Array:
        return _train_and_test(library, *plan, settings.iterations, threads_each, searched)

    with LocalExecutor(threads) as executor:
        results = list(executor.map(run, plans))
    flat = [np.log2([library.metric.symbols])] * (len(trials) - len(plans))
    sizes = np.array([stop - start for _, (start, stop) in trials])
    means, variances = np.array([(bits.mean(), bits.var() / len(bits)) for bits in flat + results]).T
    shares = sizes / sizes.sum()
    return Estimate(float(shares @ means), float(np.sqrt(shares**2 @ variances)))
