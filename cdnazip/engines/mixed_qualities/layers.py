"""The network's two kinds of layer, tables and dense, and Adagrad, by which both learn at every step.

Values come in blocks of sixteen units for sixteen lanes. *By unit*, a row holds one unit of every lane.
*By lane*, a row holds a block's sixteen units for one lane.
"""

from typing import NamedTuple

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, get, put
from cdnazip.kernels.products import BAND, add_to_band, empty_band
from cdnazip.kernels.simd import (
    Array,
    Vector,
    element,
    f32,
    i32,
    i64,
    load,
    minimum,
    permutation,
    reinterpret,
    store,
)

PAIR = 2 * LANES  # floats: sixteen dense weights, then the sums of their gradients' squares
_ROOT_BITS = 0x5F3759DF  # less half of a float's bits, these are its inverse square root to within 4%
_zip_low, _zip_high = (
    permutation(half + at // 2 + at % 2 * LANES for at in range(LANES)) for half in (0, LANES // 2)
)


class Pace(NamedTuple):
    """A weight falls by rate * gradient / sqrt(a sum of squares, which grows from `least` up to `most`)."""

    rate: float
    least: float
    most: float


class Tables(NamedTuple):
    """Each context picks one row of weights, and the rows are summed."""

    contexts: int
    blocks: int
    terms: Array  # uint32 [term, 5]: context, feature, shift, mask and stride
    starts: Array  # uint32 rows: where each context's table starts in `weights`
    chosen: Array  # uint32 rows: where each context's row starts
    weights: Array  # float32 [row, block, unit]
    squares: Array  # float32 rows, by lane: all rows share them, which halves the memory that a step touches
    boosts: Array  # float32 [context]: a larger table learns faster, since each row is met less often
    pace: Pace


class Dense(NamedTuple):
    inputs: int  # a multiple of LANES
    outputs: int  # a multiple of BAND
    weights: Array  # float32 [block of inputs, output, PAIR]
    pace: Pace


@kernel
def transpose(source: Array, target: Array, blocks: int, spare: Array) -> None:
    """From by lane to by unit, or back."""
    for block in range(blocks):
        _interleave(source, block * LANES, spare, 0)
        _interleave(spare, 0, target, block * LANES)


@kernel
def _interleave(source: Array, first: int, target: Array, to: int) -> None:
    """Two of the four perfect shuffles that transpose a block."""
    for row in range(4):
        a, b = get(source, first + row), get(source, first + row + 4)
        c, d = get(source, first + row + 8), get(source, first + row + 12)
        a, b, c, d = _zip_low(a, c), _zip_high(a, c), _zip_low(b, d), _zip_high(b, d)
        put(target, to + 4 * row, _zip_low(a, c))
        put(target, to + 4 * row + 1, _zip_high(a, c))
        put(target, to + 4 * row + 2, _zip_low(b, d))
        put(target, to + 4 * row + 3, _zip_high(b, d))


@kernel
def _fall(sums: Array, at: int, gradient: Vector, pace: Pace) -> Vector:
    """How far weights fall for `gradient`, whose squares are added to `sums`."""
    # The square may be denormal. Flushed to zero or not, it then vanishes beside `pace.least`.
    squares = load(sums, at, LANES) + gradient * gradient
    store(sums, at, minimum(squares, f32(pace.most)))
    inverse_root = reinterpret(_ROOT_BITS - (reinterpret(squares, i32) >> 1), f32)
    return gradient * f32(pace.rate) * inverse_root


@kernel
def sum_tables(tables: Tables, features: Array, by_lane: Array) -> None:
    terms, chosen = tables.terms, tables.chosen
    for context in range(tables.contexts):
        put(chosen, context, get(tables.starts, context))
    for at in range(0, terms.size, 5):
        context, feature = i64(element(terms, at)), get(features, i64(element(terms, at + 1)))
        field = feature >> element(terms, at + 2) & element(terms, at + 3)
        put(chosen, context, get(chosen, context) + field * element(terms, at + 4))
    for lane in range(LANES):
        for block in range(tables.blocks):
            total = _row(tables, 0, lane, block)
            for context in range(1, tables.contexts):
                total += _row(tables, context, lane, block)
            put(by_lane, block * LANES + lane, total)


@kernel
def _row_start(tables: Tables, context: int, lane: int, block: int) -> int:
    return i64(element(tables.chosen, context * LANES + lane)) + block * LANES


@kernel
def _row(tables: Tables, context: int, lane: int, block: int) -> Vector:
    return load(tables.weights, _row_start(tables, context, lane, block), LANES)


@kernel
def teach_tables(tables: Tables, slopes_by_lane: Array) -> None:
    for lane in range(LANES):
        for block in range(tables.blocks):
            row = block * LANES + lane
            fall = _fall(tables.squares, row * LANES, get(slopes_by_lane, row), tables.pace)
            for context in range(tables.contexts):
                at, boost = _row_start(tables, context, lane, block), element(tables.boosts, context)
                store(tables.weights, at, load(tables.weights, at, LANES) - fall * boost)


@kernel
def add_dense(layer: Dense, inputs: Array, outputs: Array) -> None:
    """Add the layer's products to `outputs`. Both are by unit."""
    for first in range(0, layer.outputs, BAND):
        sums = empty_band()
        for unit in range(0, layer.inputs, LANES):
            at = (unit // LANES * layer.outputs + first) * PAIR
            sums = add_to_band(sums, layer.weights, at, PAIR, 1, inputs, range(unit, unit + LANES))
        for row in range(BAND):
            put(outputs, first + row, get(outputs, first + row) + sums[row])


@kernel
def teach_dense(layer: Dense, inputs_by_lane: Array, slopes: Array, input_slopes: Array) -> None:
    """From the outputs' `slopes`, find the inputs', and then move the weights. Slopes are by unit."""
    for first in range(0, layer.inputs, BAND):
        at = first // LANES * layer.outputs * PAIR + first % LANES
        sums = add_to_band(empty_band(), layer.weights, at, 1, PAIR, slopes, range(layer.outputs))
        for row in range(BAND):
            put(input_slopes, first + row, sums[row])
    for unit in range(0, layer.inputs, LANES):
        for first in range(0, layer.outputs, BAND):
            sums = add_to_band(
                empty_band(), slopes, first * LANES, LANES, 1, inputs_by_lane, range(unit, unit + LANES)
            )
            at = (unit // LANES * layer.outputs + first) * PAIR
            for row in range(BAND):
                fall = _fall(layer.weights, at + LANES, sums[row], layer.pace)
                store(layer.weights, at, load(layer.weights, at, LANES) - fall)
                at += PAIR
