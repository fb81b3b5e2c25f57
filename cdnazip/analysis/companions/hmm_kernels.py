"""The forward and backward passes of a left-right HMM, on LANES sequences at once.

Column k of the model has a main, an insert and a delete state. Each leads to the main or delete state of
column k + 1, or to the insert state of column k. Column 0's main state is the silent start, and it has no
delete state; the main state after the last column is the end.

Cell (t, k) of the lattice is column k after t bases. Probabilities within one row differ by more than
any float can span, so each cell has a binary exponent of its own.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, Vector, f32, i32, load, maximum, reinterpret, splat, store, where

LANES = 16
MAIN, INSERT, DELETE = range(3)
# A column's parameters: transitions [from, to], then the main and the insert state's emissions.
MAIN_EMISSIONS, INSERT_EMISSIONS, PARAMETERS = 9, 13, 17

# Both keep products clear of the denormal numbers, which are slow.
_SMALLEST_SHARE = -44  # log2; a way into a cell counts for at least this much of the best way's exponent
_NEGLIGIBLE = 1e-12  # posterior probability

_NEVER = -(1 << 30)  # the exponent of an impossible cell
_MANTISSA_BITS, _BIAS = 23, 127


class Lattice(NamedTuple):
    parameters: Array  # float32 [column, PARAMETERS]
    bases: Array  # int32 [t, lane]: row t is the base that the cells of row t have just emitted
    lengths: Array  # int32 [lane]
    # Each state's forward probability, without the cell's exponent. Scoring keeps only one row.
    states: Array  # float32 [t or 1, column, state, lane]
    # Forward, the flow from the previous row to its main and insert states. Backward, the posterior
    # probabilities of those states in the next row.
    flows: Array  # float32 [column, 2, lane]
    exponents: Array  # int32 [column, lane]


@kernel
def _power_of_two(exponent: Vector) -> Vector:
    return reinterpret((exponent + i32(_BIAS)) << i32(_MANTISSA_BITS), np.float32)


@kernel
def _rescaled(value: Vector, exponent: Vector, best: Vector) -> Vector:
    return value * _power_of_two(maximum(exponent - best, i32(_SMALLEST_SHARE)))


@kernel
def _emission(lattice: Lattice, column: int, first: int, base: Vector) -> Vector:
    row = lattice.parameters[column]
    low = where(base == i32(0), splat(row[first], LANES), splat(row[first + 1], LANES))
    high = where(base == i32(2), splat(row[first + 2], LANES), splat(row[first + 3], LANES))
    return where(base < i32(2), low, high)


@kernel
def _leaving(lattice: Lattice, column: int, states: tuple[Vector, Vector, Vector], to: int) -> Vector:
    row = lattice.parameters[column]
    return states[MAIN] * row[to] + states[INSERT] * row[3 + to] + states[DELETE] * row[6 + to]


@kernel
def forward(lattice: Lattice, mantissas: Array, exponents: Array) -> None:
    """Each lane's probability, as `mantissas * 2 ** exponents`."""
    columns = len(lattice.parameters)
    zero, never = splat(f32(0), LANES), splat(i32(_NEVER), LANES)
    for index in range(2 * columns):
        store(lattice.flows, index * LANES, zero)
    for column in range(columns):
        store(lattice.exponents, column * LANES, never)
    for t in range(len(lattice.bases)):
        base = load(lattice.bases, t * LANES, LANES)
        main, diagonal, delete, left = zero, never, zero, never
        for column in range(columns):
            above = load(lattice.exponents, column * LANES, LANES)
            insert = load(lattice.flows, (2 * column + INSERT) * LANES, LANES)
            insert = insert * _emission(lattice, column, INSERT_EMISSIONS, base)
            main = main * _emission(lattice, column, MAIN_EMISSIONS, base)
            if t == column == 0:
                main, diagonal = splat(f32(1), LANES), splat(i32(0), LANES)
            best = maximum(maximum(diagonal, above), left)
            main, insert = _rescaled(main, diagonal, best), _rescaled(insert, above, best)
            delete = _rescaled(delete, left, best)
            excess = (reinterpret(main + insert + delete, np.int32) >> i32(_MANTISSA_BITS)) - i32(_BIAS)
            scale = _power_of_two(i32(0) - excess)
            states = main * scale, insert * scale, delete * scale
            cell = (t % len(lattice.states) * columns + column) * 3
            for state in range(3):
                store(lattice.states, (cell + state) * LANES, states[state])

            main, diagonal = load(lattice.flows, (2 * column + MAIN) * LANES, LANES), above
            delete, left = _leaving(lattice, column, states, DELETE), best + excess
            store(lattice.exponents, column * LANES, left)
            for to in range(2):
                store(lattice.flows, (2 * column + to) * LANES, _leaving(lattice, column, states, to))
        for lane in range(LANES):
            if lattice.lengths[lane] == t:
                mantissas[lane] = lattice.flows[columns - 1, MAIN, lane]
                exponents[lane] = lattice.exponents[columns - 1, lane]


@kernel
def _add(counts: Array, column: int, parameter: int, amount: Vector) -> None:
    index = (column * PARAMETERS + parameter) * LANES
    store(counts, index, load(counts, index, LANES) + amount)


@kernel
def _trace_back(
    lattice: Lattice,
    counts: Array,
    column: int,
    states: tuple[Vector, Vector, Vector],
    to: int,
    later: Vector,
) -> tuple[Vector, Vector, Vector]:
    """Share the posterior of a `later` state among this cell's, as each gave to its forward probability."""
    row = lattice.parameters[column]
    ratio = where(later > f32(_NEGLIGIBLE), later / _leaving(lattice, column, states, to), f32(0))
    shares = states[0] * row[to] * ratio, states[1] * row[3 + to] * ratio, states[2] * row[6 + to] * ratio
    for state in range(3):
        _add(counts, column, 3 * state + to, shares[state])
    return shares


@kernel
def backward(lattice: Lattice, counts: Array) -> None:
    """After `forward`, add to `counts` [column, PARAMETERS, lane] how often each parameter is used."""
    columns = len(lattice.parameters)
    zero, lengths = splat(f32(0), LANES), load(lattice.lengths, 0, LANES)
    for index in range(2 * columns):
        store(lattice.flows, index * LANES, zero)
    for t in range(len(lattice.bases) - 1, -1, -1):
        base = load(lattice.bases, t * LANES, LANES)
        next_main, delete = where(lengths == i32(t), splat(f32(1), LANES), zero), zero
        for column in range(columns - 1, -1, -1):
            cell = (t * columns + column) * 3 * LANES
            states = (
                load(lattice.states, cell, LANES),
                load(lattice.states, cell + LANES, LANES),
                load(lattice.states, cell + 2 * LANES, LANES),
            )
            next_insert = load(lattice.flows, (2 * column + INSERT) * LANES, LANES)
            by_main = _trace_back(lattice, counts, column, states, MAIN, next_main)
            by_insert = _trace_back(lattice, counts, column, states, INSERT, next_insert)
            by_delete = _trace_back(lattice, counts, column, states, DELETE, delete)
            main = by_main[MAIN] + by_insert[MAIN] + by_delete[MAIN]
            insert = by_main[INSERT] + by_insert[INSERT] + by_delete[INSERT]
            delete = by_main[DELETE] + by_insert[DELETE] + by_delete[DELETE]

            next_main = load(lattice.flows, (2 * column + MAIN) * LANES, LANES)
            store(lattice.flows, (2 * column + MAIN) * LANES, main)
            store(lattice.flows, (2 * column + INSERT) * LANES, insert)
            for code in range(4):
                _add(counts, column, MAIN_EMISSIONS + code, where(base == i32(code), main, zero))
                _add(counts, column, INSERT_EMISSIONS + code, where(base == i32(code), insert, zero))
