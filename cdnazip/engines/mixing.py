"""Decisions predicted by hashed counters and a logistic mixer, all in integers.

The engines of names and of gaps rest on it, so its arithmetic is format: see docs/side-streams.md.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import code_bit
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, f32, i64, leading_zeros, u64

MOST_INPUTS = 8
CHANCE_BITS = 12  # of the probabilities that `Mixer.stretch` takes

# A counter is 32 bits: P(yes) in the top 18, then 8 for the times seen, then 6 of its context's hash.
_CHECK_BITS, _CHANCE_SHIFT = 6, 14
_CHECK, _MOST_SEEN, _CERTAIN = (1 << _CHECK_BITS) - 1, 255, (1 << 18) - 1
_FRESH = 1 << 31

# A selector has a weight for each input and each bit length of its times seen. A counter never seen has no
# say, so the first place holds the selector's own count instead.
_GRADES = 9
_SELECTOR = MOST_INPUTS * _GRADES
_UNIT_BITS = 16  # a weight of 1
_HEAVIEST = 1 << 20
_LIMIT = 3071  # log odds are in 256ths of a nat
_ODDS_STEP = 1.0039138893383475  # e ** (1 / 256)
_SQUASH_BITS = 22
_SLOWEST, _YOUTH, _OLDEST = 5, 64, 1 << 13  # a selector learns at _SLOWEST + _OLDEST / (_YOUTH + its count)
_RATE_BITS = 25

# The rows of Mixer.scratch.
_KEY, _PLACE, _WEIGHT, _INPUT = (row * MOST_INPUTS for row in range(4))
_SPREAD, _STIR = u64(0x9E3779B97F4A7C15), u64(0xD6E8FEB86659FD93)


class Mixer(NamedTuple):
    counters: Array  # uint32, a power of two of them
    weights: Array  # int32 [selector, input, grade], less the weight that all start with
    scratch: Array  # int64 [row, input]
    stretch: Array  # int16: log odds, by probability
    squash: Array  # int32: probability, by log odds + _LIMIT
    steps: Array  # int32: how far a counter moves, in 65,536ths, by its times seen
    starts: Array  # int32: the weight that inputs start with, by their number


def new_mixer(counter_bits: int, selectors: int) -> Mixer:
    counters, weights = np.zeros(1 << counter_bits, np.uint32), np.zeros(selectors * _SELECTOR, np.int32)
    return Mixer(counters, weights, np.zeros(4 * MOST_INPUTS, np.int64), *_tables())


@cache
def _tables() -> tuple[Array, Array, Array, Array]:
    odds = np.cumprod(np.full(_LIMIT, _ODDS_STEP))
    half, lower = 1 << _SQUASH_BITS - 1, ((1 << _SQUASH_BITS) / (1 + odds)).astype(np.int32)
    squash = np.concatenate([lower[::-1], [half], 2 * half - lower]).astype(np.int32)
    middles = 2 * np.arange(1 << CHANCE_BITS) + 1 << _SQUASH_BITS - CHANCE_BITS - 1
    stretch = (np.searchsorted(squash, middles) - _LIMIT).astype(np.int16)
    steps = (131072 // (2 * np.arange(_MOST_SEEN + 1) + 3)).astype(np.int32)
    starts = [(count + 5 << _UNIT_BITS) // (6 * max(count, 1)) for count in range(MOST_INPUTS + 1)]
    return stretch, squash, steps, np.array(starts, np.int32)


@kernel
def bit_length(value: int) -> int:
    return 63 - leading_zeros(i64(value) << 1 | 1)


@kernel
def scramble(first: int, second: int) -> int:
    """A hash of 32 bits."""
    mixed = u64(first) * _SPREAD + u64(second)
    return i64((mixed ^ mixed >> u64(32)) * _STIR >> u64(32))


@kernel
def set_context(mixer: Mixer, index: int, first: int, second: int) -> None:
    """Input `index` is from now on the counters of this pair of numbers."""
    mixer.scratch[u64(_KEY + index)] = scramble(first * MOST_INPUTS + index + 1, second)


@kernel
def set_opinion(mixer: Mixer, index: int, odds: int) -> None:
    """For the next decision, input `index` is these log odds. Opinions come after the contexts."""
    mixer.scratch[u64(_INPUT + index)] = odds


@kernel
def code_mixed(
    coder: Coder, mixer: Mixer, contexts: int, inputs: int, selector: int, node: int, yes: int
) -> int:
    """A decision by counter `node` of each context, and by the opinions that make up the other inputs."""
    counters, weights, scratch = mixer.counters, mixer.weights, mixer.scratch
    first, start, total = selector * _SELECTOR, i64(element(mixer.starts, inputs)), i64(0)
    for index in range(inputs):
        odds, grade = element(scratch, _INPUT + index), 1
        if index < contexts:
            key = element(scratch, _KEY + index)
            place = (key >> _CHECK_BITS) + node & len(counters) - 1
            counter = i64(element(counters, place))
            known = ((counter ^ key) & _CHECK == 0) & (counter != 0)
            counter = counter if known else _FRESH | key & _CHECK
            counters[u64(place)], scratch[u64(_PLACE + index)] = counter, place
            odds = i64(element(mixer.stretch, counter >> 32 - CHANCE_BITS)) if known else 0
            grade = bit_length(counter >> _CHECK_BITS & _MOST_SEEN | 1)
        at = first + index * _GRADES + grade
        scratch[u64(_WEIGHT + index)], scratch[u64(_INPUT + index)] = at, odds
        total += (start + element(weights, at)) * odds
    chance = i64(element(mixer.squash, min(max(total >> _UNIT_BITS, -_LIMIT), _LIMIT) + _LIMIT))
    yes = code_bit(coder, f32(chance) * f32(2.0**-_SQUASH_BITS), yes)

    age = i64(element(weights, first))
    error = ((yes << _SQUASH_BITS) - chance) * _SLOWEST
    if age < _OLDEST:
        weights[u64(first)] = age + 1
        error += ((yes << _SQUASH_BITS) - chance) * i64(u64(_OLDEST) // u64(_YOUTH + age))
    for index in range(inputs):
        at = element(scratch, _WEIGHT + index)
        change = error * element(scratch, _INPUT + index) + (1 << _RATE_BITS - 1) >> _RATE_BITS
        weights[u64(at)] = min(max(element(weights, at) + change, -_HEAVIEST), _HEAVIEST)
        if index < contexts:
            place = element(scratch, _PLACE + index)
            counter = i64(element(counters, place))
            seen = counter >> _CHECK_BITS & _MOST_SEEN
            gap = (_CERTAIN & -yes) - (counter >> _CHANCE_SHIFT)
            move = gap * element(mixer.steps, seen) + (65535 & -yes) >> 16  # rounded away from 0
            counters[u64(place)] = counter + (move << _CHANCE_SHIFT) + (i64(seen < _MOST_SEEN) << _CHECK_BITS)
    return yes


@kernel
def code_tree(
    coder: Coder, mixer: Mixer, contexts: int, selector: int, root: int, bits: int, value: int
) -> int:
    """So many `bits`, highest first, by the counters after `root`. Bit n has the selector `selector + n`."""
    node = 1
    for bit in range(bits - 1, -1, -1):
        yes = value >> bit & 1
        node += node + code_mixed(coder, mixer, contexts, contexts, selector + bit, root + node, yes)
    return node - (1 << bits)


NUMBER_SELECTORS = 37
_HEAD_SELECTOR, _LENGTH_BITS = 31, 5
_TREE_SPACING = 40503  # between the trees of numbers that differ in sign or length


@kernel
def code_integer(coder: Coder, mixer: Mixer, contexts: int, selector: int, signed: bool, value: int) -> int:
    """A magnitude below 2**31: a head of its sign and bit length, then its bits after the leading one."""
    head = part = bit_length(abs(value)) | i64(value < 0) << _LENGTH_BITS
    bits, root, offset = _LENGTH_BITS + i64(signed), 0, _HEAD_SELECTOR
    for stage in range(2):  # a loop, so that the code is inlined once
        part = code_tree(coder, mixer, contexts, selector + offset, root, bits, part)
        if stage == 0:
            head, bits = part, max((part & 31) - 1, 0)
            part, root, offset = abs(value), (head + 1) * _TREE_SPACING, 0
    magnitude = part | 1 << (head & 31) >> 1
    return -magnitude if head >> _LENGTH_BITS else magnitude
