"""The paper's Table 1: how many near matches there are, against chance, and how well they predict."""

from math import comb
from typing import NamedTuple

import numpy as np

from cdnazip.analysis.entropy.estimates import library_of
from cdnazip.analysis.entropy.offline import sample_positions
from cdnazip.analysis.entropy.settings import Settings, base_metric
from cdnazip.analysis.inputs import Source, read
from cdnazip.archive.api import ReferenceLike
from cdnazip.engines.exact import LengthError, tally
from cdnazip.executors import LocalExecutor
from cdnazip.kernels.simd import Array
from cdnazip.outputs import StrPath
from cdnazip.progress import Progress
from cdnazip.sequence.annotations import Regions

_PARTS = 8
_CHUNK = 1024


class Matches(NamedTuple):
    distance: int
    expected: float  # for each context, if bases were uniform and independent
    observed: float
    percent_hit: float  # of contexts, with at least one match
    percent_correct: float  # of a context's matches, followed by its next base; the mean over contexts hit


def matches(
    source: Source,
    *,
    window: int = 20,
    both_strands: bool = False,
    samples: int = Settings.test_samples,
    seed: int = Settings.seed,
    regions: Regions = "all",
    annotation: StrPath | None = None,
    reference: ReferenceLike = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Matches]:
    """Contexts from the first eighth, at most `samples` of them, against all those in the rest."""
    settings = Settings(
        (window,), "nucleotide-both" if both_strands else "nucleotide-sense", test_samples=samples, seed=seed
    )
    records = read(source, regions=regions, annotation=annotation, reference=reference)
    bases, split = records.bases, len(records.bases) // _PARTS
    if split <= window:
        raise LengthError(
            f"{records.source}: a window of {window} needs {_PARTS * (window + 1)} bases or more"
        )
    library = library_of(base_metric(settings), bases)
    targets = sample_positions([(window, split)], samples, np.random.default_rng(seed))

    def summarise(first: int) -> Array:
        chunk = targets[first : first + _CHUNK]
        tallies = tally(library, chunk, np.tile([split + window, len(bases)], (len(chunk), 1, 1)))
        found, right = tallies.sum(axis=1), tallies[np.arange(len(chunk)), bases[chunk]]
        if progress:
            progress(len(chunk) / len(targets))
        return np.sum([found, found > 0, right / np.maximum(found, 1)], axis=1)

    with LocalExecutor(threads) as executor:
        found, hit, right = np.sum(
            list(executor.map(summarise, range(0, len(targets), _CHUNK))), axis=0
        ).tolist()
    candidates = (len(bases) - split - window) * (2 if both_strands else 1)
    return [
        Matches(
            distance,
            candidates * comb(window, distance) * 3**distance / 4**window,
            found[distance] / len(targets),
            100 * hit[distance] / len(targets),
            100 * right[distance] / hit[distance] if hit[distance] else float("nan"),
        )
        for distance in range(window + 1)
    ]
