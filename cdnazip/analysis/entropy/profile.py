"""Code length along a sequence: where its information lies."""

from typing import Any, Literal

import numpy as np

from cdnazip.analysis.entropy.estimates import leave_one_out_code_lengths
from cdnazip.analysis.entropy.estimators import Estimator, online_code_lengths
from cdnazip.analysis.entropy.profile_plot import plot_profile
from cdnazip.analysis.entropy.settings import (
    SEARCH_SETTINGS,
    TRAINING_SETTINGS,
    Settings,
    base_metric,
    check_choice,
)
from cdnazip.analysis.entropy.track import Track
from cdnazip.analysis.inputs import Source, read
from cdnazip.errors import InputError
from cdnazip.executors import thread_count
from cdnazip.levels import Level, recipe_id
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.annotations import Regions

ProfileMethod = Literal["online", "cv"]


class Profile(Track):
    """A track that can draw itself."""

    def plot(self, path: StrPath) -> None:
        """Draw the profile and the histogram of code lengths, as .png, .svg or .pdf."""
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
    progress: Progress | None = None,
    **settings: Any,
) -> Profile:
    """The bits of every base of `source`, and their mean in each `window`.

    "online" predicts a base from those before it, and "cv" from all the rest. `settings` are the fields
    of `Settings`. `progress` is told what further fraction is done.
    """
    check_choice("method", method, ProfileMethod)
    if not 1 <= window < 1 << 62:
        raise InputError(f"a window must be at least 1, and no more than a sequence could be, not {window}")
    threads = thread_count(threads)
    recipe, chosen = recipe_id(level), Settings(**settings)
    online_settings = Estimator("online", level).used_settings
    chosen.refuse_unused(SEARCH_SETTINGS | TRAINING_SETTINGS if method == "cv" else online_settings)
    records = read(source, regions=regions, annotation=annotation)
    bases, known = records.bases, None if given is None else read(given).bases

    def count_done(count: float) -> None:
        if progress:
            progress(count / len(bases))

    if method == "cv":
        metric = base_metric(chosen)
        bits = leave_one_out_code_lengths(
            metric, bases, chosen, given=known, threads=threads, progress=progress
        )
    else:
        bits = online_code_lengths(bases, recipe, chosen, known, threads, count_done)
    return Profile.in_windows(records, bits.astype(np.float32, copy=False), window)
