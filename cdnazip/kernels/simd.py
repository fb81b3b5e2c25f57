"""Fixed-width vectors for kernels. LLVM lowers them to AVX-512, AVX2, SSE2 or NEON with equal results.

Vectors take Python's arithmetic, bit and comparison operators. Two vectors must have one element
type; a scalar or a narrower vector is repeated to fit. Comparisons give masks, which take `&`, `|`
and `^`. A shift count must be below the element's width. An `index` counts elements from the start of
an array of any shape, and is checked only under NUMBA_BOUNDSCHECK=1.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from cdnazip.kernels.jit import Primitive

Vector: TypeAlias = Any
Array: TypeAlias = Any

# Scalar casts and dtypes. numba makes a float of int64 mixed with uint64, and float64 of float32 mixed
# with a Python number, so kernels cast often. These are untyped so that mypy takes them for numbers.
u8: Any = np.uint8
u16: Any = np.uint16
u32: Any = np.uint32
u64: Any = np.uint64
i32: Any = np.int32
i64: Any = np.int64
f32: Any = np.float32
f64: Any = np.float64

# Memory.
load = Primitive("load")  # (array, index, width): `width` is a constant
store = Primitive("store")  # (array, index, vector)
element = Primitive("element")  # (array, index): one scalar, without numpy's test for a negative index
gather = Primitive("gather")  # (array, indices, dtype): a `dtype` read at each index, aligned or not
scatter = Primitive("scatter")  # (array, indices, vector): first lane first
# (array, indices, offset): the four elements from each index + offset, as four vectors end to end
gather_quads = Primitive("gather_quads")
add_quads = Primitive("add_quads")  # (array, indices, offset, floats): adds that layout back, lane by lane
prefetch = Primitive("prefetch")  # (array, index or indices): any address is allowed
load_acquire = Primitive("load_acquire")  # (int64 array, index): sees all that preceded its store_release
store_release = Primitive("store_release")  # (int64 array, index, value)
# (int64 array, index, expected, value): stores `value` if `expected` is there, at once, and tells whether
compare_and_swap = Primitive("compare_and_swap")
sleep = Primitive("sleep")  # (microseconds)
yield_core = Primitive("yield_core")  # (): lets another thread run, if one is waiting for this core
unpack_row = Primitive("unpack_row")  # (table from jit.pack_rows, row, any tuple of the rows' type)

# Hints, which change no result.
unrolled = Primitive("unrolled")  # (range of constant length): a `for` over it is written out in full
has_wide_registers = Primitive("has_wide_registers")  # (): 32 of 64 bytes; other processors hold a quarter

# Lane by lane.
where = Primitive("where")  # (mask, chosen, otherwise)
minimum = Primitive("extreme", "<")
maximum = Primitive("extreme", ">")
# (vector, dtype): by value. Floats are truncated; between floats and integers, values must be below 2**31.
convert = Primitive("convert")
reinterpret = Primitive("reinterpret")  # (vector, dtype): the same bits
square_root = Primitive("unary", "sqrt")  # correctly rounded under IEEE 754, like division
popcount = Primitive("unary", "ctpop")  # this and the next two take scalars too
leading_zeros = Primitive("unary", "ctlz", False)
trailing_zeros = Primitive("unary", "cttz", False)

# Across lanes.
splat = Primitive("splat")  # (scalar or vector, width)
join = Primitive("join")  # (vector, vector): end to end
lane = Primitive("lane")  # (vector, index)
mask_bits = Primitive("mask_bits")  # (mask): an int64 with lane 0 in bit 0


def folding(how: str, width: int) -> Primitive:
    """A function that combines a vector's halves by "+", "<" or ">" until `width` lanes are left."""
    return Primitive("fold", how, width)


def permutation(order: Iterable[int]) -> Primitive:
    """A function that picks the lanes `order` from two vectors laid end to end."""
    return Primitive("permutation", *order)


total, least, most = folding("+", 1), folding("<", 1), folding(">", 1)
