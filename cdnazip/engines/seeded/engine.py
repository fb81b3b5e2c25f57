"""The seeded model as `table.Engine` asks for it."""

from cdnazip.engines.seeded.measure import code_length, code_lengths_in_order
from cdnazip.engines.seeded.payload import decode_bases, encode_bases
from cdnazip.engines.seeded.striping import stripe_count
from cdnazip.kernels.simd import Array
from cdnazip.progress import Progress
from cdnazip.sequence.alphabet import Bases


class SeededEngine:
    def __init__(self, recipe: int) -> None:
        self._recipe = recipe

    def encode(
        self,
        bases: Bases,
        *,
        reference: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        spread: bool = True,
    ) -> bytes:
        stripes = None if spread else stripe_count(len(bases))
        return encode_bases(
            bases, self._recipe, reference=reference, threads=threads, progress=progress, stripes=stripes
        )

    def decode(
        self,
        payload: bytes | memoryview,
        count: int,
        *,
        reference: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Bases:
        return decode_bases(
            payload, count, self._recipe, reference=reference, threads=threads, progress=progress
        )

    def code_length(
        self,
        bases: Bases,
        *,
        given: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> float:
        return code_length(bases, self._recipe, given=given, threads=threads, progress=progress)

    def code_lengths(
        self,
        bases: Bases,
        *,
        given: Bases | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Array:
        return code_lengths_in_order(bases, self._recipe, given=given, threads=threads, progress=progress)
