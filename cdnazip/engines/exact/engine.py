"""The paper's online model as `table.Engine` asks for it, and its recipes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cdnazip.engines.exact.coding import decode_exact, encode_exact
from cdnazip.engines.exact.metrics import Metric
from cdnazip.engines.exact.online import measure_online
from cdnazip.engines.known_answer import KnownAnswer, sample_bases
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases


class Recipe(NamedTuple):
    metric: Metric
    known_answer: str  # the digest of `_encode_sample`


# By recipe id.
RECIPES = {
    4: Recipe(
        Metric(
            symbols=4,
            span=1,
            key_of_group=np.arange(4, dtype=np.uint8),
            both_strands=True,
            windows=np.arange(2, 25, 2, dtype=np.int64),
        ),
        known_answer="48866f7f439421b6",
    ),
}


def _encode_sample(metric: Metric) -> bytes:
    return encode_exact(sample_bases(500), metric, threads=1)


_KNOWN_ANSWERS = {
    number: KnownAnswer(
        "level exact", partial(_encode_sample, recipe.metric), recipe.known_answer, may_flush=True
    )
    for number, recipe in RECIPES.items()
}


class ExactEngine:
    def __init__(self, recipe: int) -> None:
        self._recipe, self._metric = recipe, RECIPES[recipe].metric

    def encode(
        self,
        bases: Bases,
        *,
        reference: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        spread: bool = True,
    ) -> bytes:
        _KNOWN_ANSWERS[self._recipe].check()
        return encode_exact(bases, self._metric, reference=reference, threads=threads, progress=progress)

    def decode(
        self,
        payload: bytes | memoryview,
        count: int,
        *,
        reference: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Bases:
        return decode_exact(
            payload, count, self._metric, reference=reference, threads=threads, progress=progress
        )

    def code_length(
        self,
        bases: Bases,
        *,
        given: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> float:
        return float(self.code_lengths(bases, given=given, threads=threads, progress=progress).sum())

    def code_lengths(
        self,
        bases: Bases,
        *,
        given: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Array:
        return measure_online(bases, self._metric, given=given, threads=threads, progress=progress)
