"""Whether the reads so far cover their genome deeply enough to be assembled."""

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, trailing_zeros, u64
from cdnazip.sequence.kmers import GROUP, K, Table, key_at, sampled
from cdnazip.sequence.packed import PackedText

_SPARSITY, _COUNTERS = 9, 1 << 24
_OFTEN = 14  # times that a 24-mer was seen before
_DEEP_SHARE = 0.55  # of all 24-mers, among which are those with an error and those across two reads


class DepthGauge:
    def __init__(self) -> None:
        self._counts = Table(np.zeros(_COUNTERS, np.uint8), _SPARSITY)

    def is_deep(self, reads: PackedText, start: int) -> bool:
        """Takes in the bases from a place on, and judges by them."""
        return _share_seen_often(self._counts, reads.words, start, reads.end) >= _DEEP_SHARE


@kernel
def _share_seen_often(counts: Table, words: Array, start: int, stop: int) -> float:
    often = total = i64(0)
    for first in range(start, stop - K - GROUP, GROUP):
        chosen = sampled(words, first, counts.sparsity)
        while chosen:
            place, chosen = first + trailing_zeros(chosen), chosen & chosen - 1
            bucket, key = key_at(counts, words, place)
            at = u64(bucket + i64(key >> u64(48) & u64(7)))
            often, total = often + (counts.entries[at] == _OFTEN), total + 1
            counts.entries[at] = min(counts.entries[at] + 1, _OFTEN)
    return often / max(total, 1)
