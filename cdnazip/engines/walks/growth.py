"""Arrays that grow between pieces, since a kernel can allocate nothing."""

from typing import Any

import numpy as np

from cdnazip.kernels.jit import aligned_zeros
from cdnazip.kernels.simd import Array


def with_room(array: Array, used: int, size: int) -> Array:
    """`array`, or its first `used` rows in a longer one. Rows that are never written take no memory."""
    if size <= len(array):
        return array
    rows = max(size + size // 8, 2 * len(array))
    larger = aligned_zeros((rows, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def copied(value: Any) -> Any:
    """A deep copy of nested named tuples of arrays and numbers."""
    if isinstance(value, tuple):
        return type(value)(*map(copied, value))
    if not isinstance(value, np.ndarray):
        return value
    copy = aligned_zeros(value.shape, value.dtype)
    copy[...] = value
    return copy
