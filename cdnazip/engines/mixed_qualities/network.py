"""The strong model: a softmax over the alphabet, learned from nothing while it codes.

direct contexts -> tables ------------------------------------+-> logits
hidden contexts -> tables -> first [-> dense -> second] -> dense
"""

import math
from typing import NamedTuple

import numpy as np

from cdnazip.engines.mixed_qualities.features import (
    MOST_GRADES,
    Stripes,
    locate,
    move_on,
    recall,
    remember,
    true_symbols,
)
from cdnazip.engines.mixed_qualities.layers import (
    PAIR,
    Dense,
    Pace,
    Tables,
    add_dense,
    sum_tables,
    teach_dense,
    teach_tables,
    transpose,
)
from cdnazip.engines.mixed_qualities.rans import WHOLE, Coder, code_intervals, next_slots
from cdnazip.engines.mixed_qualities.recipes import DENSE_PACE, HIDDEN_PACE, Context, Recipe
from cdnazip.kernels.jit import aligned_zeros, fixed, kernel
from cdnazip.kernels.lanes import LANES, exp2, floats, get, put, rows, words
from cdnazip.kernels.products import BAND
from cdnazip.kernels.simd import Array, Vector, convert, f32, maximum, u32, where

_LEAK = 1 / 32
_SPREAD = 1 / 8  # the largest weight that a dense layer starts with
_GOLDEN = 40503  # 2**16 over the golden ratio


class Units(NamedTuple):
    """A layer's values and the loss's derivatives by them, as float32 rows."""

    blocks: int
    by_unit: Array
    by_lane: Array
    slopes: Array  # by unit


class Network(NamedTuple):
    alphabet: int
    eager_steps: int  # this and the next are the recipe's
    rest: int
    direct: Tables
    hidden: Tables
    middle: Dense
    last: Dense
    first: Units
    second: Units
    logits: Units
    spare: Array  # float32 rows, for `transpose`


def new_network(recipe: Recipe, alphabet: int) -> Network:
    blocks, outputs = -(-alphabet // LANES), alphabet + -alphabet % BAND
    first, second = (_new_units(fixed(units // LANES)) for units in (recipe.first, recipe.second))
    return Network(
        alphabet,
        recipe.eager_steps,
        recipe.rest,
        _new_tables(recipe.direct, blocks, alphabet, recipe.direct_pace),
        _new_tables(recipe.hidden, first.blocks, alphabet, HIDDEN_PACE),
        _new_dense(recipe.first, fixed(recipe.second), DENSE_PACE),
        _new_dense(recipe.second or recipe.first, outputs, DENSE_PACE),
        first,
        second,
        _new_units(blocks),
        rows(LANES, f32),
    )


def _new_units(blocks: int) -> Units:
    return Units(blocks, *(rows(blocks * LANES, f32) for _ in range(3)))


def _new_tables(contexts: tuple[Context, ...], blocks: int, alphabet: int, pace: Pace) -> Tables:
    terms, sizes = [], np.ones(len(contexts), np.int64)
    for number, context in enumerate(contexts):
        for feature, shift, bits, is_grade in context:
            terms.append((number, feature, shift, (1 << bits) - 1, sizes[number] * blocks * LANES))
            sizes[number] *= min(alphabet + 1, MOST_GRADES) if is_grade else 1 << bits
    starts, chosen = rows(len(contexts), u32), rows(len(contexts), u32)
    starts[:] = (np.cumsum(sizes) - sizes)[:, None] * blocks * LANES
    squares = rows(blocks * LANES, f32)
    squares[:] = pace.least
    return Tables(
        contexts=fixed(len(contexts)),
        blocks=blocks,
        terms=np.array(terms, u32).reshape(-1, 5),
        starts=starts,
        chosen=chosen,
        weights=aligned_zeros(int(sizes.sum()) * blocks * LANES, f32),
        squares=squares,
        boosts=(np.sqrt(np.sqrt(sizes * np.sqrt(sizes)))).astype(f32),
        pace=pace,
    )


def _new_dense(inputs: int, outputs: int, pace: Pace) -> Dense:
    """Weights start scattered, by a hash of their number, so that the units learn different things."""
    shape = (inputs // LANES, outputs, LANES)
    noise = np.arange(1, math.prod(shape) + 1, dtype=u32)
    for _ in range(2):
        noise *= u32(0x9E3779B1)
        noise ^= noise >> 15
    weights = aligned_zeros((*shape[:2], PAIR), f32)
    weights[..., :LANES] = ((noise >> 16).astype(f32) - f32(32767.5)).reshape(shape) * f32(_SPREAD / 32768)
    weights[..., LANES:] = pace.least
    return Dense(fixed(inputs), outputs, weights, pace)


@kernel
def _rectify(values: Array, blocks: int) -> None:
    for row in range(blocks * LANES):
        put(values, row, maximum(get(values, row), get(values, row) * _LEAK))


@kernel
def _rectify_slopes(units: Units) -> None:
    for row in range(units.blocks * LANES):
        slope = get(units.slopes, row)
        put(units.slopes, row, where(get(units.by_unit, row) < 0, slope * _LEAK, slope))


@kernel
def _predict(network: Network, features: Array) -> None:
    first, second, logits, spare = network.first, network.second, network.logits, network.spare
    sum_tables(network.direct, features, logits.by_lane)
    transpose(logits.by_lane, logits.by_unit, logits.blocks, spare)
    if first.blocks:
        sum_tables(network.hidden, features, first.by_lane)
        _rectify(first.by_lane, first.blocks)
        transpose(first.by_lane, first.by_unit, first.blocks, spare)
        if second.blocks:
            for row in range(second.blocks * LANES):
                put(second.by_unit, row, floats(0))
            add_dense(network.middle, first.by_unit, second.by_unit)
            _rectify(second.by_unit, second.blocks)
            transpose(second.by_unit, second.by_lane, second.blocks, spare)
        add_dense(network.last, second.by_unit if second.blocks else first.by_unit, logits.by_unit)


@kernel
def _exponentiate(logits: Array, alphabet: int) -> Vector:
    """Replace the logits by powers of two, and return what scales those to probabilities."""
    highest, total = get(logits, 0), floats(0)
    for symbol in range(1, alphabet):
        highest = maximum(highest, get(logits, symbol))
    for symbol in range(alphabet):
        power = exp2(get(logits, symbol) - highest)
        put(logits, symbol, power)
        total += power
    return f32(1) / total


@kernel
def _code(network: Network, stripes: Stripes, coder: Coder, step: int) -> Vector:
    """Code one symbol in each lane, and leave the logits' slopes."""
    powers, alphabet = network.logits.by_unit, network.alphabet
    scale = _exponentiate(powers, alphabet)
    # Each symbol gets a unit more than its share. Two are held back, so that rounding cannot pass WHOLE.
    units = scale * f32(WHOLE - 2 - alphabet)
    target = next_slots(coder, step) if coder.decoding else true_symbols(stripes)
    symbol, start, width, cut = words(0), words(0), words(0), words(0)
    for each in range(alphabet):
        share = convert(get(powers, each) * units, u32) + 1
        reached = (cut if coder.decoding else words(each)) <= target
        symbol, start = where(reached, words(each), symbol), where(reached, cut, start)
        width, cut = where(reached, share, width), cut + share
    code_intervals(coder, step, start, where(symbol == alphabet - 1, WHOLE - start, width))
    for each in range(alphabet):
        probability = get(powers, each) * scale
        put(network.logits.slopes, each, where(symbol == each, probability - 1, probability))
    return symbol


@kernel
def _learn(network: Network) -> None:
    """A layer's values by lane are overwritten with its slopes, once nothing needs them."""
    first, second, logits, spare = network.first, network.second, network.logits, network.spare
    transpose(logits.slopes, logits.by_lane, logits.blocks, spare)
    teach_tables(network.direct, logits.by_lane)
    if first.blocks:
        top = second if second.blocks else first
        teach_dense(network.last, top.by_lane, logits.slopes, top.slopes)
        if second.blocks:
            _rectify_slopes(second)
            teach_dense(network.middle, first.by_lane, second.slopes, first.slopes)
        _rectify_slopes(first)
        transpose(first.slopes, first.by_lane, first.blocks, spare)
        teach_tables(network.hidden, first.by_lane)


@kernel
def _is_studied(network: Network, step: int) -> bool:
    """Learning is half the work, so ever fewer steps have it. A fixed period could match the reads'."""
    draw = step * _GOLDEN & 0xFFFF
    return draw * min(step, network.eager_steps * network.rest) < network.eager_steps << 16


@kernel
def advance_network(network: Network, stripes: Stripes, coder: Coder, first: int, last: int) -> None:
    for step in range(first, last):
        locate(stripes)
        recall(stripes)
        _predict(network, stripes.features)
        symbol = _code(network, stripes, coder, step)
        if _is_studied(network, step):
            _learn(network)
        remember(stripes, symbol)
        move_on(stripes, symbol, coder.decoding)
