"""The model's two shapes of vector. Sixteen stripes of the sequence advance together, one in each lane.

A *row* holds one number for each lane. A *quad* is four rows end to end, usually one for each base.
Frozen: released engines depend on every bit of these results. A better logarithm would be a new function.
"""

from typing import Any

from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    f32,
    folding,
    i32,
    join,
    load,
    maximum,
    minimum,
    permutation,
    reinterpret,
    splat,
    store,
    u32,
    where,
)

LANES = 16
QUAD = 4 * LANES

quad_sum, quad_min, quad_max = folding("+", LANES), folding("<", LANES), folding(">", LANES)
_first, _second, _third, _fourth = (permutation(range(at, at + LANES)) for at in range(0, QUAD, LANES))
_swap_neighbours = permutation(at ^ LANES for at in range(QUAD))
_swap_halves = permutation(at ^ 2 * LANES for at in range(QUAD))

_ONE = 0x3F800000  # the bits of float32 1.0
_MANTISSA = 1 << 23


def rows(shape: int | tuple[int, ...], dtype: Any) -> Array:
    return aligned_zeros((*shape, LANES) if isinstance(shape, tuple) else (shape, LANES), dtype)


@kernel
def get(array: Array, row: int) -> Vector:
    return load(array, row * LANES, LANES)


@kernel
def get_quad(array: Array, row: int) -> Vector:
    return load(array, row * LANES, QUAD)


@kernel
def put(array: Array, row: int, value: Vector) -> None:
    store(array, row * LANES, value)


@kernel
def floats(value: float) -> Vector:
    return splat(f32(value), LANES)


@kernel
def words(value: int) -> Vector:
    return splat(u32(value), LANES)


@kernel
def lane_numbers() -> Vector:
    two = join(splat(u32(0), 1), splat(u32(1), 1))
    four = join(two, two + 2)
    eight = join(four, four + 4)
    return join(eight, eight + 8)


@kernel
def quad(first: Vector, second: Vector, third: Vector, fourth: Vector) -> Vector:
    return join(join(first, second), join(third, fourth))


@kernel
def split(value: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    return _first(value, value), _second(value, value), _third(value, value), _fourth(value, value)


@kernel
def quarters() -> Vector:
    """The quad whose rows are 0, 1, 2 and 3."""
    return quad(words(0), words(1), words(2), words(3))


@kernel
def relabel(value: Vector, base: Vector) -> Vector:
    """Row `b` of the result is row `b ^ base`: `base` comes first and its transition third."""
    value = where(base & 1 != 0, _swap_neighbours(value, value), value)
    return where(base & 2 != 0, _swap_halves(value, value), value)


@kernel
def pick(value: Vector, base: Vector) -> Vector:
    return split(relabel(value, base))[0]


@kernel
def rough_log2(value: Vector) -> Vector:
    """Exact at powers of two and straight between them."""
    return convert(reinterpret(value, i32) - _ONE, f32) * (1 / _MANTISSA)


@kernel
def rough_exp2(value: Vector) -> Vector:
    """The inverse of `rough_log2`, held within 2**-30 and 2**30."""
    return reinterpret(convert(minimum(maximum(value, -30), 30) * _MANTISSA, i32) + _ONE, f32)


@kernel
def log2(value: Vector) -> Vector:
    """Within 0.01."""
    fraction = reinterpret(reinterpret(value, i32) & _MANTISSA - 1 | _ONE, f32) - 1
    return rough_log2(value) + fraction * (1 - fraction) * 0.34375


@kernel
def exp2(value: Vector) -> Vector:
    """Within 0.4%, for values up to 30."""
    fixed = convert(maximum(value, -30) * _MANTISSA, i32) + _ONE
    fraction = convert(fixed & _MANTISSA - 1, f32) * (1 / _MANTISSA)
    return reinterpret(fixed & -_MANTISSA, f32) * (1 + fraction * (0.65625 + fraction * 0.34375))


@kernel
def code_length(probability: Vector) -> Vector:
    """-log2 to five figures, near probability 1 too: the series of artanh about the nearest power of two."""
    root_half = 0x3F3504F3
    bits = reinterpret(probability, i32)
    exponent = bits - root_half >> 23
    mantissa = reinterpret(bits - (exponent << 23), f32)
    ratio = (1 - mantissa) / (1 + mantissa)
    square = ratio * ratio
    return ratio * (2.8853901 + square * (0.9617967 + square * 0.5770780)) - convert(exponent, f32)
