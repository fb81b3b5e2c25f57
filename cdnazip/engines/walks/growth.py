"""Arrays that grow between pieces, since a kernel can allocate nothing."""

from cdnazip.kernels.jit import aligned_zeros
from cdnazip.kernels.simd import Array

_EAGER_BYTES = 1 << 24  # a smaller array grows fourfold, to be copied less often


def with_room(array: Array, used: int, size: int) -> Array:
    """`array`, or its first `used` rows in a longer one. Rows that are never written take no memory."""
    if size <= len(array):
        return array
    rows = max(size + size // 8, len(array) * (4 if array.nbytes < _EAGER_BYTES else 2))
    larger = aligned_zeros((rows, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger
