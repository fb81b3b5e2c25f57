"""All that encoder and decoder both remember through a run."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.decisions import COUNTER, fresh_counters
from cdnazip.engines.reads.counts import Counts, fresh_counts
from cdnazip.kernels.simd import Array
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.packed import PackedText

TEXT_CAP = 1 << 32  # bases beyond the reference. A text that has reached it takes no more.
SITE_PLACES = 1 << 30  # places that are equal modulo this share a bit of `Model.sites`
_FEWEST_BUCKET_BITS, _MOST_BUCKET_BITS = 12, 21
_COUNTERS = 1 << 13

# Model.registers.
(
    LOOSE_AT,  # the next base of the chunk's loose text
    OPENED,  # the left end of the last opening read
    FOLLOWED,  # the left end of the last read that was not placed by its mate
    LONGEST,  # read so far
    LAST_MODE,
    # Of the read before:
    LAST_START,
    LAST_END,  # where it would have started, had it come straight to where it ended
    LAST_LENGTH,
    LAST_WEAR,
    FAMILIAR,  # whether earlier reads started where it did, or many close by
) = range(10)


class Model(NamedTuple):
    text: Array  # uint64: packed
    end: int  # of the text that may be walked
    counts: Counts
    counters: Array  # float32, for `decisions.code_counted`
    sites: Array  # uint64: a bit for each place where the same event has happened twice
    registers: Array  # int64


class Past:
    def __init__(self, reference: PackedText | None, cap: int) -> None:
        self.text = PackedText() if reference is None else reference
        self._cap = self.text.end + cap
        self._bucket_bits = _FEWEST_BUCKET_BITS
        self._counts = fresh_counts(self._bucket_bits)
        self._counters = fresh_counters(COUNTER * _COUNTERS)
        self._sites = np.zeros(SITE_PLACES // 64, np.uint64)
        self._registers = np.zeros(FAMILIAR + 1, np.int64)

    @property
    def full(self) -> bool:
        return self.text.end >= self._cap

    def begin_chunk(self, reads: int, contigs_start: int) -> Model:
        """Once the chunk's contigs are in the text."""
        if (bits := min(reads.bit_length() + 2, _MOST_BUCKET_BITS)) > self._bucket_bits:
            self._bucket_bits, self._counts = bits, fresh_counts(bits)
        self._registers[LOOSE_AT], self._registers[OPENED] = 0, contigs_start
        return Model(
            self.text.words, self.text.end, self._counts, self._counters, self._sites, self._registers
        )

    def end_chunk(self, loose: Bases) -> None:
        if not self.full:
            self.text.append(loose)
