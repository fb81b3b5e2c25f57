"""Tells reads with many indels, which the seeded model codes in fewer bytes than any walks that we find."""

import numpy as np

from cdnazip.kernels.simd import Array

_LONG_READ = 600  # bases, on average over all bases. No instrument that makes few indels reads further.
# Shorter reads are rough if their lengths vary as no trimming would make them, and errors are expected.
_SHORT_READ, _COMMONEST_SHARE, _ERROR_RATE = 200, 0.15, 0.01
_SAMPLE = 1 << 18
_PHRED_OFFSET, _PHRED_STEP = 33, 0.7943282347242815  # 10 ** -0.1
_UNIT = 1 << 24


def are_rough(lengths: Array, qualities: Array) -> bool:
    sizes = lengths[:_SAMPLE].astype(np.int64)
    squares, bases = int((sizes * sizes).sum()), int(sizes.sum())
    if not _SHORT_READ * bases < squares <= _LONG_READ * bases:
        return squares > _LONG_READ * bases
    if np.bincount(sizes).max() > _COMMONEST_SHARE * len(sizes):
        return False
    chances = np.cumprod(np.where(np.arange(256) > _PHRED_OFFSET, _PHRED_STEP, 1.0))
    sample = qualities[:_SAMPLE]
    return bool((chances * _UNIT).astype(np.int64)[sample].sum() > _ERROR_RATE * _UNIT * len(sample))
