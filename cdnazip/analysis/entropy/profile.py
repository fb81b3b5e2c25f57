"""Code length along a sequence: where its information lies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cdnazip.analysis.entropy.estimates import leave_one_out_code_lengths
from cdnazip.analysis.entropy.estimators import check_seeded_length
from cdnazip.analysis.inputs import Source, read
from cdnazip.engines.exact.metrics import base_metric
from cdnazip.engines.exact.online import online_code_lengths
from cdnazip.engines.exact.settings import (
    ONLINE_SETTINGS,
    SEARCH_SETTINGS,
    TRAINING_SETTINGS,
    Settings,
    check_choice,
)
from cdnazip.errors import InputError
from cdnazip.executors import thread_count
from cdnazip.levels import Level, recipe_id
from cdnazip.outputs import StrPath
from cdnazip.sequence.annotations import Regions
from cdnazip.sequence.records import Offsets, Records, offsets_of

ProfileMethod = Literal["online", "cv"]


@dataclass(frozen=True, eq=False)
class Profile:
    """Intervals are windows in original coordinates, cut short wherever a letter is not a base."""

    source: str
    names: list[str]  # [record]
    lengths: Offsets  # [record], in original coordinates
    bits: NDArray[np.float32]  # [base], for all records end to end
    records: Offsets  # [interval], into `names`
    starts: Offsets  # [interval], from 0
    ends: Offsets  # [interval], excluded
    bits_per_base: NDArray[np.float64]  # [interval]

    def plot(self, path: StrPath) -> None:
        """Draw the profile and the histogram of code lengths, as .png, .svg or .pdf."""
        from cdnazip.analysis.entropy.profile_plot import plot_profile

        plot_profile(self, path)


def profile(
    source: Source,
    method: ProfileMethod = "online",
    *,
    window: int = 100,
    level: Level = "default",
    regions: Regions = "all",
    annotation: StrPath | None = None,
    given: Source | None = None,
    threads: int | None = None,
    progress: Callable[[float], object] | None = None,
    **settings: Any,
) -> Profile:
    """The bits of every base of `source`, and their mean in each `window`.

    "online" predicts a base from those before it, and "cv" from all the rest. `settings` are the fields
    of `cdnazip.engines.exact.settings.Settings`. `progress` is told what further fraction is done.
    """
    check_choice("method", method, ProfileMethod)
    if not 1 <= window < 1 << 62:
        raise InputError(f"a window must be at least 1, and no more than a sequence could be, not {window}")
    threads = thread_count(threads)
    recipe, chosen = recipe_id(level), Settings(**settings)
    online_settings = ONLINE_SETTINGS if level == "exact" else set()
    chosen.refuse_unused(SEARCH_SETTINGS | TRAINING_SETTINGS if method == "cv" else online_settings)
    records = read(source, regions=regions, annotation=annotation)
    bases, known = records.bases, None if given is None else read(given).bases

    def count_done(count: int) -> None:
        if progress:
            progress(count / len(bases))

    if method == "cv":
        metric = base_metric(chosen)
        bits = leave_one_out_code_lengths(
            metric, bases, chosen, given=known, threads=threads, progress=progress
        )
    elif level == "exact":
        bits = online_code_lengths(bases, chosen, given=known, threads=threads, progress=count_done)
    else:
        from cdnazip.engines.seeded.measure import code_lengths_in_order

        check_seeded_length(bases, known)
        bits = code_lengths_in_order(bases, recipe, given=known, threads=threads, progress=count_done)
    return _in_windows(records, bits.astype(np.float32, copy=False), window)


def _in_windows(records: Records, bits: NDArray[np.float32], window: int) -> Profile:
    first_bases, first_positions = records.stretch_offsets[:-1], records.stretch_positions
    end_positions = first_positions + np.diff(records.stretch_offsets)
    windows_touched = (end_positions - 1) // window - first_positions // window + 1
    stretch = np.repeat(np.arange(len(first_bases)), windows_touched)
    grid = np.arange(len(stretch)) + (first_positions // window - offsets_of(windows_touched)[:-1])[stretch]
    starts = np.maximum(grid * window, first_positions[stretch])
    ends = np.minimum((grid + 1) * window, end_positions[stretch])
    means = np.add.reduceat(bits, offsets_of(ends - starts)[:-1]) / (ends - starts)
    owners = (np.searchsorted(records.offsets, first_bases, "right") - 1)[stretch]
    return Profile(records.source, records.names, records.lengths, bits, owners, starts, ends, means)
