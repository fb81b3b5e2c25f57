"""Values coded bit by bit, by how often each bit was 0 and 1 in up to three contexts.

A bit starts from the chance that it would have if all values were alike. Each context in turn pulls that
towards its own counts, by a weight that is learned for all counts of that kind. So evenly spread starts
cost no more than their logarithm, while an amplicon's cost next to nothing.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.coder import Coder
from cdnazip.engines.decisions import code_bit
from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array, element, f32, i64, leading_zeros, load, store, u32, u64

# What a value is for. These are numpy's integers, since numba compiles a kernel anew for each of Python's.
MODE, START, INSERT, STEP, KIND, FILL, SHIFT, TARGET, LITERAL, SITE = map(i64, range(10))
ABSENT = i64(-1 << 62)  # in place of a context. None may follow it.

# A bucket is a cache line: a check, then a tree of 15 nodes for four bits. A node is ones << 16 | zeros.
BUCKET = 16
_MEMORY = 1023  # when a node has seen so many bits, its counts are halved
_CONTEXTS, _LEVELS, _CLASSES = 3, 20, 40
_SMOOTHING, _FIRST_CURVATURE, _FORGETTING, _LEAST = f32(0.05), f32(6), f32(0.9995), f32(2.0**-16)

# How often the first context had had a value, and any of its 16; and how often the last had had the value.
SEEN, SEEN_NEARBY, SEEN_NARROWLY = range(3)


class Counts(NamedTuple):
    buckets: Array  # uint32
    weights: Array  # float32 pairs: a weight less its starting value, and its sum of squared gradients
    # For each context of the bit under way:
    open_buckets: Array  # int64
    classes: Array  # int64: an index into `weights`
    pulls: Array  # float32: how far the counts lie from the chance before, then the chance after
    seen: Array  # int64, of the last value coded: see SEEN


class Choice(NamedTuple):
    purpose: int
    limit: int  # values lie below it
    first: int  # the contexts, broadest first
    second: int
    third: int


def fresh_counts(bucket_bits: int) -> Counts:
    return Counts(
        aligned_zeros(BUCKET << bucket_bits, np.uint32),
        np.zeros(2 * SITE * _CONTEXTS * _LEVELS * _CLASSES, np.float32),
        np.zeros(_CONTEXTS, np.int64),
        np.zeros(_CONTEXTS, np.int64),
        np.zeros(2 * _CONTEXTS, np.float32),
        np.zeros(3, np.int64),
    )


@kernel
def half_octaves(count: int) -> int:
    """About twice the logarithm: 0, 2, 3, 4, 4, 5, 5, 6 for 1 to 8."""
    octave = 63 - leading_zeros(count)
    return 2 * octave + (2 * count >> octave & 1)


@kernel
def find_bucket(buckets: Array, context: int, branch: int) -> int:
    """Its index. A bucket that held anything else is cleared."""
    mixed = u64(context) * u64(0x9E3779B97F4A7C15) + u64(branch)
    mixed = (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
    at, check = (
        (i64(mixed >> u64(32)) * (len(buckets) // BUCKET) >> 32) * BUCKET,
        u32(mixed >> u64(8) | u64(1)),
    )
    if element(buckets, at) != check:
        store(buckets, at, load(buckets, at, BUCKET) & 0)
        buckets[u64(at)] = check
    return at


@kernel
def counted(node: int, bit: int, memory: int) -> int:
    node += 1 << 16 * bit
    return (node + 0x10001) >> 1 & 0x7FFF7FFF if (node >> 16) + (node & 0xFFFF) >= memory else node


@kernel
def code_choice(counts: Counts, coder: Coder, choice: Choice, value: int, silent: bool) -> int:
    """If `silent`, both sides know the value, and only learn from it."""
    contexts = (choice.first, choice.second, choice.third)
    used = 1 + (choice.second != ABSENT) + (choice.third != ABSENT)
    top, prefix = 63 - leading_zeros(choice.limit - 1 | 1), i64(0)
    for position in range(top, -1, -1):
        depth = 3 - (position & 3)
        if depth == 0 or position == top:
            branch = ((prefix >> depth) * 16 + (position >> 2)) * 64 + choice.purpose * 4
            for stage in range(used):
                counts.open_buckets[u64(stage)] = find_bucket(counts.buckets, contexts[stage], branch + stage)
        above = min(choice.limit - (2 * prefix + 1 << position), 1 << position)
        prefix += prefix
        if above > 0:
            slot = 1 << depth | prefix >> 1 & (1 << depth) - 1
            kind = choice.purpose * _LEVELS + (position >> 1)
            chance = _predict(counts, used, slot, kind, f32(above) / f32(above + (1 << position)))
            bit = value >> position & 1
            if not silent:
                bit = code_bit(coder, chance, bit)
            node = i64(element(counts.buckets, element(counts.open_buckets, 0) + slot))
            if depth == 0:
                counts.seen[SEEN_NEARBY] = (node >> 16) + (node & 0xFFFF)
            if position == 0:
                narrow = i64(element(counts.buckets, element(counts.open_buckets, used - 1) + slot))
                counts.seen[SEEN], counts.seen[SEEN_NARROWLY] = (
                    node >> 16 * bit & 0xFFFF,
                    narrow >> 16 * bit & 0xFFFF,
                )
            _learn(counts, used, slot, bit)
            prefix += bit
    return prefix


@kernel
def _predict(counts: Counts, used: int, slot: int, kind: int, chance: float) -> float:
    for stage in range(used):
        node = i64(element(counts.buckets, element(counts.open_buckets, stage) + slot))
        ones, zeros, at = node >> 16, node & 0xFFFF, -1
        if node:
            total = f32(ones + zeros)
            at = 2 * half_octaves(ones + zeros) + (ones * zeros == 0)
            at = 2 * ((kind * _CONTEXTS + stage) * _CLASSES + min(at, _CLASSES - 1))
            pull = (f32(ones) - total * chance) / (total + _SMOOTHING)
            weight = min(max(element(counts.weights, at) + total / (total + f32(2)), f32(0)), f32(1))
            chance = min(max(chance + weight * pull, _LEAST), f32(1) - _LEAST)
            counts.pulls[u64(2 * stage)], counts.pulls[u64(2 * stage + 1)] = pull, chance
            counts.weights[u64(at)] = weight - total / (total + f32(2))
        counts.classes[u64(stage)] = at
    return chance


@kernel
def _learn(counts: Counts, used: int, slot: int, bit: int) -> None:
    """Each weight takes an online Newton step on the logarithm of its own stage's chance."""
    for stage in range(used):
        at = element(counts.classes, stage)
        if at >= 0:
            gradient = element(counts.pulls, 2 * stage) / (
                element(counts.pulls, 2 * stage + 1) - f32(1 - bit)
            )
            curvature = element(counts.weights, at + 1) * _FORGETTING + gradient * gradient + _LEAST
            counts.weights[u64(at)] += gradient / (curvature + _FIRST_CURVATURE)
            counts.weights[u64(at + 1)] = curvature
        node = element(counts.open_buckets, stage) + slot
        counts.buckets[u64(node)] = counted(i64(element(counts.buckets, node)), bit, i64(_MEMORY))


@kernel
def code_size(counts: Counts, coder: Coder, purpose: int, first: int, second: int, value: int) -> int:
    """A value below 2**32 - 1: the bit length of its successor, then the other bits."""
    length = 63 - leading_zeros(value + 1 | 1)
    limit, part, tag = i64(32), length, i64(32)
    for _ in range(2):  # a loop, so that the code is inlined once
        narrow = ABSENT if second == ABSENT else second * 64 + tag
        part = code_choice(
            counts, coder, Choice(purpose, limit, first * 64 + tag, narrow, ABSENT), part, limit < 0
        )
        if tag == 32:
            length = tag = part
            limit, part = 1 << length, value + 1 - (1 << length)
    return limit + part - 1


@kernel
def fold_sign(number: int) -> int:
    return number << 1 ^ number >> 63


@kernel
def unfold_sign(size: int) -> int:
    return size >> 1 ^ -(size & 1)
