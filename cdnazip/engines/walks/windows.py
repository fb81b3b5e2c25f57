"""The Hamming experts: the samples of the pool, by their distance from the walk beyond the nearest one's.

A *window* of depth d tells distances 0 to d - 1 apart and puts all the rest at d, so a shallow one soon
forgives old mismatches. Its row f is the set of samples at distance f or less, a bit for each.
"""

import numpy as np

from cdnazip.engines.walks.samples import FIRST_RELATIVE, POOL, POOL_WORDS, PRESENT, RELATIVES, Samples
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    f32,
    i64,
    join,
    load,
    mask_bits,
    popcount,
    reinterpret,
    splat,
    store,
    total,
    u16,
    u64,
)

# The windows' first rows. Their depths are 1, 2, 4 and 8, and a last row holds the whole pool.
_SHORTEST, _SHORT, _MEDIUM, _LONG, _EVERYONE = 0, 1, 3, 7, 15


def new_windows() -> Array:
    return aligned_zeros((_EVERYONE + 1, POOL_WORDS), np.uint64)


@kernel
def carriers_of(samples: Samples, half: int) -> Vector:
    return load(samples.carriers, (half >> 1) * POOL_WORDS, POOL_WORDS)


@kernel
def _row(windows: Array, row: int) -> Vector:
    return load(windows, row * POOL_WORDS, POOL_WORDS)


@kernel
def open_windows(windows: Array, samples: Samples) -> None:
    """For a new sample. In each window, relative k starts at distance k, and all others beyond its depth."""
    present = samples.state[PRESENT]
    windows[_EVERYONE, (present - 1) % POOL >> 6] |= u64(1) << u64(present - 1 & 63)
    for row in range(_EVERYONE):
        store(windows, row * POOL_WORDS, splat(u64(0), POOL_WORDS))
    for rank in range(samples.state[RELATIVES]):
        relative, first = samples.state[FIRST_RELATIVE + rank], 0
        while first < _EVERYONE and present - relative <= POOL:
            for row in range(first + rank, 2 * first + 1):
                windows[row, relative % POOL >> 6] |= u64(1) << u64(relative & 63)
            first += first + 1


@kernel
def _score_window(windows: Array, first: int, right: Vector) -> None:
    """Those that are not `right` move one further off. If none is then at distance 0, all move nearer."""
    last = 2 * first
    if mask_bits(_row(windows, first) & right != 0):
        for row in range(last, first, -1):
            store(windows, row * POOL_WORDS, _row(windows, row) & right | _row(windows, row - 1))
        store(windows, first * POOL_WORDS, _row(windows, first) & right)
    else:
        for row in range(first, last):
            store(windows, row * POOL_WORDS, _row(windows, row + 1) & right | _row(windows, row))
        store(windows, last * POOL_WORDS, right | _row(windows, last) if first else right)


@kernel
def score_pool(windows: Array, carriers: Vector, taken: int) -> None:
    right = (carriers ^ u64(taken - 1)) & _row(windows, _EVERYONE)
    _score_window(windows, _SHORTEST, right)
    _score_window(windows, _SHORT, right)
    _score_window(windows, _MEDIUM, right)
    _score_window(windows, _LONG, right)


@kernel
def _count_four(first: Vector, second: Vector, third: Vector, fourth: Vector) -> Vector:
    fields = popcount(first) | popcount(second) << 16 | popcount(third) << 32 | popcount(fourth) << 48
    return reinterpret(splat(total(fields), 1), u16)


@kernel
def votes(windows: Array, among: Vector) -> Vector:
    """How many of `among` each of eight groups of experts has."""
    shortest, wide = _row(windows, _SHORTEST) & among, _row(windows, _LONG + 7) & among
    near = _count_four(
        shortest,
        _row(windows, _SHORT) & among,
        _row(windows, _SHORT + 1) & among,
        _row(windows, _MEDIUM) & among,
    )
    far = _count_four(
        _row(windows, _MEDIUM + 2) & among,
        _row(windows, _LONG + 1) & among,
        wide,
        _row(windows, _EVERYONE) & among,
    )
    return convert(join(near, far), f32)


@kernel
def is_near(windows: Array, carriers: Vector, near_row: int) -> bool:
    """Whether one of the carriers is in that row, or in the shortest window's."""
    return bool(mask_bits((_row(windows, _SHORTEST) | _row(windows, near_row)) & carriers != 0))


@kernel
def nearness(windows: Array, carriers: Vector) -> int:
    """How many of a near, a middling and a wide group have a carrier."""
    near = i64(mask_bits(_row(windows, _MEDIUM) & carriers != 0) != 0)
    middling = i64(mask_bits(_row(windows, _MEDIUM + 2) & carriers != 0) != 0)
    return near + middling + i64(mask_bits(_row(windows, _LONG + 7) & carriers != 0) != 0)


@kernel
def _leaning(group: Vector, carriers: Vector) -> int:
    return i64(mask_bits(group & carriers != group) != 0) + 2 * i64(mask_bits(group & carriers != 0) != 0)


@kernel
def leanings(windows: Array, carriers: Vector) -> int:
    """Two bits each for a near and a wide group: whether any is against the edge, and whether any is for."""
    return _leaning(_row(windows, _MEDIUM), carriers) | _leaning(_row(windows, _MEDIUM + 2), carriers) << 2
