"""A quick estimate of whether bases are mostly near-exact copies, which is where walks pay."""

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, i64, load, mask_bits, trailing_zeros, u64
from cdnazip.sequence.alphabet import Bases
from cdnazip.sequence.packed import WORD, reverse_word, squeeze

_FLANK = 2 * WORD  # bases on either side of an anchor
_A, _C, _G, _T = range(4)
_FACTOR = 0x1E3779B97F4A7C15
_MOST_MARKS = 1 << 16


class RepeatGauge:
    """Keeps a sample of *marks*: hashes of the bases around each CATG, which reads alike on both strands."""

    def __init__(self) -> None:
        self._marks, self._ceiling = np.empty(0, np.int64), (1 << 63) - 1

    def repeated_share(self, bases: Bases) -> float:
        """Of these bases' marks, the share that had been seen, in them or in an earlier call."""
        self._ceiling = min(self._ceiling, (1 << 63) * _MOST_MARKS // (len(bases) // 256 + 1))
        marks = np.empty(4 * _MOST_MARKS, np.int64)
        marks = marks[: _find_marks(bases, self._ceiling, marks)]
        before = self._marks[self._marks <= self._ceiling]
        both = np.sort(np.concatenate([before, marks]))
        self._marks = both[np.diff(both, prepend=-1) != 0]
        if len(self._marks) > 4 * _MOST_MARKS:
            self._ceiling //= 2
        return 1 - (len(self._marks) - len(before)) / len(marks) if len(marks) else 0.0


@kernel
def _find_marks(bases: Bases, ceiling: int, marks: Array) -> int:
    count = i64(0)
    for start in range(_FLANK, len(bases) - 2 * _FLANK - 4, 64):
        first_half = (load(bases, start, 64) == _C) & (load(bases, start + 1, 64) == _A)
        anchors = mask_bits(
            first_half & (load(bases, start + 2, 64) == _T) & (load(bases, start + 3, 64) == _G)
        )
        while anchors and count < len(marks):
            at, anchors = start + trailing_zeros(anchors), anchors & anchors - 1
            left = right = u64(0)
            for offset in range(0, _FLANK, WORD):
                left = (left ^ reverse_word(squeeze(load(bases, at - WORD - offset, WORD)))) * u64(_FACTOR)
                right = (right ^ squeeze(load(bases, at + 4 + offset, WORD))) * u64(_FACTOR)
            mixed = left + right
            marks[u64(count)] = mark = i64((mixed ^ mixed >> u64(32)) * u64(_FACTOR) >> u64(1))
            count += mark <= ceiling
    return count
