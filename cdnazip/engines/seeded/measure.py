"""Code lengths under the seeded recipes, without writing an archive."""

import numpy as np
from numpy.typing import NDArray

from cdnazip.engines.seeded.priming import primed_model
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import choose_skew, cut_into_stripes, stripe_count
from cdnazip.engines.seeded.text import LONGEST_ROUND
from cdnazip.kernels.lanes import LANES
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases

_SINGLE_STRIPE = 1 << 17  # bases at the start that one stripe reads alone
_LONGEST_STRIPE = 1 << 14
_RUN_UP = 1 << 10  # bases that a stripe reads before its own, to find its matches and reading frame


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
    stripes = stripe_count(len(bases))
    striping = cut_into_stripes(len(bases), stripes, choose_skew(bases, stripes))
    model, origin = primed_model(recipe, len(bases), striping.groups, given, threads)
    return float(Run(model, Mode(), bases, origin, striping).finish(threads, progress).bits.sum())


def code_lengths_in_order(
    bases: Bases,
    recipe: int,
    *,
    given: Bases | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> NDArray[np.float32]:
    """Each base's bits, with matches and order-k counts only from the bases before it.

    The sequence is taken a stretch at a time. A stretch is indexed first, so that each of its stripes
    can match those before it, and tallied last, so that none gains from those after it.
    """
    groups = min(max(stripe_count(len(bases)) // LANES, 1), 2)
    model, origin = primed_model(recipe, len(bases), groups, given, threads)
    costs = np.empty(len(bases), np.float32)
    done = min(len(bases), _SINGLE_STRIPE)
    if done:
        Run(model, Mode(), bases, origin, cut_into_stripes(done, 1), costs=costs).finish(threads, progress)
    while done < len(bases):
        stripes = groups * LANES
        size = min(
            max(min(done // 4, stripes * _LONGEST_STRIPE) // 32 * 32, _SINGLE_STRIPE), len(bases) - done
        )
        own = cut_into_stripes(size, stripes)
        own = own._replace(starts=own.starts + done, round_steps=LONGEST_ROUND)
        with_run_up = own._replace(
            starts=own.starts - _RUN_UP, lengths=own.lengths + _RUN_UP * (own.lengths > 0)
        )
        idle = Mode(predicting=False, publishing=False, tallying=False, counting=False, training=False)
        Run(model, idle._replace(publishing=True), bases, origin, own).finish(threads)
        # A run-up's costs are overwritten later by the stripe that owns those bases, except for the first.
        before = costs[done - _RUN_UP : done].copy()
        reading = Mode(publishing=False, tallying=False, in_order=True)
        Run(model, reading, bases, origin, with_run_up, costs=costs).finish(threads)
        costs[done - _RUN_UP : done] = before
        Run(model, idle._replace(tallying=True), bases, origin, own).finish(threads)
        done += size
        if progress:
            progress(size)
    return costs
