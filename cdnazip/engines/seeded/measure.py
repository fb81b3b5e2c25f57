"""Code lengths under the seeded recipes, without writing an archive."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cdnazip.engines.seeded.priming import primed_model
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.state import Model
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import (
    Striping,
    choose_skew,
    choose_stripes,
    cut_into_stripes,
    stripe_count,
)
from cdnazip.engines.seeded.text import LONGEST_ROUND
from cdnazip.kernels.lanes import LANES
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

_SINGLE_STRIPE = 1 << 17  # bases at the start that one stripe reads alone
_LONGEST_STRIPE = 1 << 14
_RUN_UP = 1 << 10  # bases that a stripe reads before its own, to find its matches and frame: whole rounds
_IDLE = Mode(predicting=False, publishing=False, tallying=False, counting=False, training=False)


def code_length(
    bases: Bases,
    recipe: int,
    *,
    given: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> float:
    """In bits, from the very probabilities that the compressor would use."""
    if len(bases) == 0:
        return 0.0
    groups = max(choose_stripes(bases, has_reference=given is not None) // LANES, 1)
    model, origin = primed_model(recipe, len(bases), groups, given, threads)
    return bits_under(model, origin, bases, threads, progress)


def group_count(bases: int) -> int:
    """The fewest, which is also how many the compressor takes after a reference."""
    return max(stripe_count(bases) // LANES, 1)


def bits_under(
    model: Model, origin: int, bases: Bases, threads: int | None, progress: Progress | None = None
) -> float:
    """The model goes on learning, in the stripes that the compressor would cut."""
    stripes = len(model.groups) * LANES if len(model.groups) > 1 else stripe_count(len(bases))
    striping = cut_into_stripes(len(bases), stripes, choose_skew(bases, stripes))
    return float(Run(model, Mode(), bases, origin, striping).finish(threads, progress).bits.sum())


def code_lengths_in_order(
    bases: Bases,
    recipe: int,
    *,
    given: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> NDArray[np.float32]:
    """Each base's bits, with matches and order-k counts only from the bases before it."""
    costs, done = np.empty(len(bases), np.float32), 0
    for stretch in stretch_code_lengths(bases, recipe, given=given, threads=threads):
        costs[done : done + len(stretch)] = stretch
        done += len(stretch)
        if progress:
            progress(len(stretch))
    return costs


class _RunWithRunUp(Run):
    """Learns nothing from a run-up, whose bases another stripe has yet to be charged for."""

    def finish(self, threads: int | None = None, progress: Progress | None = None) -> Run:
        work, lengths = self._work, self._lengths
        self._work = work._replace(mode=work.mode._replace(counting=False, training=False))
        self._lengths = np.minimum(lengths, _RUN_UP)
        super().finish(threads)
        self._work, self._lengths = work, lengths
        return super().finish(threads, progress)


def stretch_code_lengths(
    bases: Bases,
    recipe: int,
    *,
    from_rest: bool = False,
    given: Bases | None = None,
    threads: int | None = None,
) -> Iterator[NDArray[np.float32]]:
    """Each base's bits, a stretch at a time. Matches lie before the base or, `from_rest`, anywhere else.

    A stretch is indexed first, so that each of its stripes can match those before it, and tallied last,
    so that no base is predicted from its own count. `from_rest`, all stretches are indexed at the start.
    A base cannot then match itself, since the pool admits no diagonal of 0.
    """
    if not len(bases):
        return
    groups = min(group_count(len(bases)), 2)
    model, origin = primed_model(recipe, len(bases), groups, given, threads)

    def run(mode: Mode, striping: Striping, start: int = 0, costs: NDArray[np.float32] | None = None) -> None:
        Run(model, mode, bases[start:], origin + start, striping, costs=costs).finish(threads)

    publishing, tallying = _IDLE._replace(publishing=True), _IDLE._replace(tallying=True)
    if from_rest:
        run(publishing, cut_into_stripes(len(bases), groups * LANES))
    done = min(len(bases), _SINGLE_STRIPE)
    costs = np.empty(done, np.float32)
    run(Mode(publishing=not from_rest), cut_into_stripes(done, 1), costs=costs)
    yield costs
    while done < len(bases):
        stripes = groups * LANES
        size = min(
            max(min(done // 4, stripes * _LONGEST_STRIPE) // 32 * 32, _SINGLE_STRIPE), len(bases) - done
        )
        own = cut_into_stripes(size, stripes)._replace(round_steps=LONGEST_ROUND)
        if not from_rest:
            run(publishing, own, done)
        # A run-up's costs are overwritten later by the stripe that owns those bases, except for the first.
        with_run_up = own._replace(lengths=own.lengths + _RUN_UP * (own.lengths > 0))
        costs = np.empty(_RUN_UP + size, np.float32)
        reading, start = Mode(publishing=False, tallying=False, in_order=not from_rest), done - _RUN_UP
        _RunWithRunUp(model, reading, bases[start:], origin + start, with_run_up, costs=costs).finish(threads)
        if any(not context.decay for context in RECIPES[recipe].contexts):  # only pooled counts are tallied
            run(tallying, own, done)
        done += size
        yield costs[_RUN_UP:]
