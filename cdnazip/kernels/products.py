"""The inner loop of a dense layer: eight rows of a matrix product, summed in registers.

Frozen, like `lanes`: each sum takes its terms in the order of `span`.
"""

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import floats, get
from cdnazip.kernels.simd import Array, Vector, element, has_wide_registers

BAND = 8  # rows


@kernel
def empty_band() -> tuple[Vector, ...]:
    zero = floats(0)
    return zero, zero, zero, zero, zero, zero, zero, zero


@kernel
def add_to_band(
    sums: tuple[Vector, ...], scalars: Array, at: int, across: int, along: int, vectors: Array, span: range
) -> tuple[Vector, ...]:
    """To sum i, add `scalars[at + i * across + k * along]` times row k of `span`, for each k in turn."""
    upper, lower, again = sums[:4], sums[4:], at + 4 * across
    together = has_wide_registers()  # or else four sums at a time, as no more stay in registers
    for row in span:
        upper = _add_four(upper, get(vectors, row), scalars, at, across)
        if together:
            lower = _add_four(lower, get(vectors, row), scalars, at + 4 * across, across)
        at += along
    if not together:
        for row in span:
            lower = _add_four(lower, get(vectors, row), scalars, again, across)
            again += along
    return upper + lower


@kernel
def _add_four(
    sums: tuple[Vector, ...], vector: Vector, scalars: Array, at: int, across: int
) -> tuple[Vector, ...]:
    a, b, c, d = sums
    a, b = a + vector * element(scalars, at), b + vector * element(scalars, at + across)
    c, d = c + vector * element(scalars, at + 2 * across), d + vector * element(scalars, at + 3 * across)
    return a, b, c, d
