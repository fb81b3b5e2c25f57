"""The paper's mixture of Hamming experts, learned by online EM.

For a window `w`, let `f` be the least Hamming distance in the pool. The matches at `f`, those a
little farther and those farther again are three experts, and the background is a fourth.
`P(h | f, w)` mixes them and `P(w)` mixes the windows: equation 5.
"""

from typing import NamedTuple

from cdnazip.engines.seeded.pool import MISSES, RATE, UPCOMING, Pool, field, real_field
from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.tables import TableSpace
from cdnazip.kernels.jit import fixed, kernel
from cdnazip.kernels.lanes import (
    QUAD,
    floats,
    get,
    get_quad,
    pick,
    put,
    quad,
    quad_sum,
    quarters,
    rows,
    split,
    words,
)
from cdnazip.kernels.simd import (
    Array,
    Vector,
    add_quads,
    convert,
    f32,
    gather_quads,
    minimum,
    popcount,
    splat,
    total,
    u32,
    unrolled,
    where,
)

_BANDS = 3
_DISTANCES = 48
_BACKGROUND_SHARE = 2**-14  # in matches: what keeps an expert with none defined


class Window(NamedTuple):
    width: int
    memory: int  # earlier mismatches count too, as their fading rate times this
    band: int  # Hamming distances in the second expert; the third has twice as many
    table: int  # where the expectations of P(h | f, w) start


class Experts(NamedTuple):
    windows: tuple[Window, ...]
    window_table: int  # where the expectations of P(w) start
    entries: Array  # uint32 [window] rows: where the expectations of P(h | f, w) start
    tallies: Array  # uint32 [window, band] rows: the matches that predict each base, a byte a base
    scales: Array  # float32 [window, expert] rows: P(h, w) over the sum of the expert's counts


def new_experts(recipe: Recipe, space: TableSpace) -> Experts:
    count = len(recipe.windows)
    windows = tuple(
        Window(
            fixed(width), fixed(memory), fixed(band), space.shared(4 * _DISTANCES, recipe.expectation_horizon)
        )
        for width, memory, band in recipe.windows
    )
    window_table = space.shared(count, recipe.expectation_horizon)
    return Experts(windows, window_table, rows(count, u32), rows((count, _BANDS), u32), rows((count, 4), f32))


def background_expectations(window: Window, tables: Array) -> Array:
    """A view of the fourth expert's, for every f."""
    return tables[..., window.table + _BANDS : window.table + 4 * _DISTANCES : 4]


@kernel
def flattening(bases_seen: int) -> float:
    """Added to every expectation before normalising. It decays as evidence gathers."""
    return f32(0.01) + f32(1024) / f32(bases_seen + 1024)


@kernel
def mix_hamming_experts(experts: Experts, pool: Pool, tables: Array, background: Vector, seen: int) -> Vector:
    flat, all_windows = f32(flattening(seen)), f32(0)
    for window in range(len(experts.windows)):
        all_windows += tables[experts.window_table + window] + flat
    mixture, background_weight = splat(f32(0), QUAD), floats(0)
    for window in range(len(experts.windows)):
        nearest, tallies = _tally_bands(pool, experts.windows[window])
        entry = minimum(nearest, _DISTANCES - 1) * 4 + experts.windows[window].table
        put(experts.entries, window, entry)
        expected = gather_quads(tables, entry, 0) + flat
        window_weight = (tables[experts.window_table + window] + flat) / all_windows
        weights = split(expected * (window_weight / quad_sum(expected)))
        for band in unrolled(range(_BANDS)):
            counts = convert(tallies[band] >> quarters() * 8 & 0xFF, f32)
            scale = weights[band] / (quad_sum(counts) + _BACKGROUND_SHARE)
            mixture += counts * scale
            background_weight += scale * _BACKGROUND_SHARE
            put(experts.tallies, window * _BANDS + band, tallies[band])
            put(experts.scales, window * 4 + band, scale)
        background_weight += weights[_BANDS]
        put(experts.scales, window * 4 + _BANDS, weights[_BANDS])
    return mixture + background * background_weight


@kernel
def _distance(pool: Pool, slot: int, window: Window) -> Vector:
    distance = popcount(field(pool, slot, MISSES) >> 32 - window.width)
    return distance + convert(real_field(pool, slot, RATE) * window.memory, u32)


@kernel
def _tally_bands(pool: Pool, window: Window) -> tuple[Vector, tuple[Vector, Vector, Vector]]:
    """The first Hamming distance, and for each band the matches that predict each base, a byte a base."""
    nearest = words(0xFFFF)
    for slot in range(pool.slots):
        nearest = minimum(nearest, _distance(pool, slot, window))
    first = second = third = words(0)
    for slot in range(pool.slots):
        beyond = _distance(pool, slot, window) - nearest
        vote = 1 << (field(pool, slot, UPCOMING) << 3 & 24)
        first = where(beyond == 0, first + vote, first)
        second = where(beyond <= window.band, second + vote, second)
        third = where(beyond <= 3 * window.band, third + vote, third)
    return nearest, (first, second - first, third - second)


@kernel
def accumulate_expectations(
    experts: Experts, tables: Array, mixture: Vector, background: Vector, base: Vector, weight: Vector
) -> None:
    """Equations 6 and 8, for one base in each lane."""
    scale, guess = weight / pick(mixture, base), pick(background, base)
    for window in range(len(experts.windows)):
        tallies = quad(
            get(experts.tallies, window * _BANDS),
            get(experts.tallies, window * _BANDS + 1),
            get(experts.tallies, window * _BANDS + 2),
            words(0),
        )
        share = guess * _BACKGROUND_SHARE
        counts = convert(tallies >> base * 8 & 0xFF, f32) + quad(share, share, share, guess)
        posterior = counts * get_quad(experts.scales, window * 4) * scale
        add_quads(tables, get(experts.entries, window), 0, posterior)
        tables[experts.window_table + window] += total(posterior)
