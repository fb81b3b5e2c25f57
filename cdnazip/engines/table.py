"""From the recipe id in an archive to the engine that runs it. An engine is imported at its first use."""

from collections.abc import Callable
from typing import Protocol

from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases


class Engine(Protocol):
    """One recipe of one engine. `progress` is told how many more bases are done."""

    def encode(
        self,
        bases: Bases,
        *,
        reference: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        spread: bool = True,
    ) -> bytes:
        """The payload, which does not depend on `threads`.

        With `spread` it may be about 0.1% larger, so that more threads can share the work.
        """

    def decode(
        self,
        payload: bytes | memoryview,
        count: int,
        *,
        reference: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Bases:
        """The `count` bases of a payload. Damage gives an ArchiveError or other bases."""

    def code_length(
        self,
        bases: Bases,
        *,
        given: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> float:
        """The bits that `encode` would spend, without the coder's few bytes."""

    def code_lengths(
        self,
        bases: Bases,
        *,
        given: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Array:
        """The bits of each base, given only the bases before it."""


def _seeded(recipe: int) -> Engine:
    from cdnazip.engines.seeded import SeededEngine

    return SeededEngine(recipe)


def _exact(recipe: int) -> Engine:
    from cdnazip.engines.exact import ExactEngine

    return ExactEngine(recipe)


# A row never changes once it is released. `levels.py` says which id each level writes.
ENGINES: dict[int, Callable[[int], Engine]] = {1: _seeded, 2: _seeded, 3: _seeded, 4: _exact}


def engine_of(recipe: int) -> Engine:
    return ENGINES[recipe](recipe)
