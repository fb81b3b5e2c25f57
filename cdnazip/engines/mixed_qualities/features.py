"""What each lane knows before it codes a quality: its place, the letters around it and its read so far.

The part is cut into sixteen equal stripes, wherever the reads end, and a lane walks each.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, get, get_quad, pick, put, quarters, rows
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    gather,
    mask_bits,
    maximum,
    minimum,
    scatter,
    square_root,
    u8,
    u32,
    u64,
    where,
)

AHEAD = 5  # letters after the current one that a lane sees
MOST_GRADES = 128
_EXACT_PLACES, _LAST_PLACE = 320, 511
_HASH = 0x9E3779B1

# The rows of Stripes.features. docs/qualities.md defines each. Those from GRADES on are zeroed at a new read.
_AT, _READ, _OFFSET, _LENGTH, LANE, MATE, PLACE, LEFT, BASES, WORD, ODD, DIFFERS = range(12)
SAME_BASE, BASE_MEAN, MEAN_BEFORE, GRADES, OLDER_GRADES, QUICK, SLOW, MEAN, ROUGHNESS = range(12, 21)
RUN, BEST, _DEFICIT, _GRADE_BY_BASE, _SEEN, _ROWS = range(21, 27)

# Stripes.by_base is two quads: for each base, a fading sum of the read's deficits, and of their weights.
_SUMS, _WEIGHTS = 0, 4
_BASE_MEMORY = 127 / 128

# A mark is a letter's base in bits 0 and 1, then these.
_IS_ODD, _DIFFERS = 4, 8
_A, _C, _G, _T, _U = b"ACGTU"
_UPPER_CASE = 0xDF


class Reads(NamedTuple):
    """All that is known of a part before its qualities. The decoder must be given the same."""

    lengths: Array  # integers, one for each read; zero is allowed
    letters: Array  # uint8, one for each quality
    paired: bool = False  # reads 2i and 2i + 1 are mates
    differs: Array | None = None  # one for each quality: not zero where the base differs from its consensus


class Stripes(NamedTuple):
    symbols: Array  # uint8: each quality's rank in the alphabet
    marks: Array  # uint8
    lengths: Array  # uint32, length << 1 | mate: the reads that are not empty, then one of padding
    deficits: Array  # uint8 [symbol]: 0 for the best quality and 255 for the worst
    features: Array  # uint32 rows
    means: Array  # float32 rows, behind QUICK, SLOW, MEAN and ROUGHNESS
    by_base: Array  # float32 rows


def count_steps(qualities: int) -> int:
    return -(-qualities // LANES)


def odd_letters(letters: Array) -> Array:
    """1 for each that is no base."""
    marks = mark_letters(Reads(np.array([len(letters)]), letters))[: len(letters)]
    return np.floor_divide(marks, _IS_ODD, out=marks)


def mark_letters(reads: Reads) -> Array:
    marks = np.zeros(len(reads.letters) + LANES + AHEAD, np.uint8)
    differs = marks[:0] if reads.differs is None else reads.differs
    differs = differs if differs.dtype == np.uint8 else (differs != 0).view(np.uint8)
    _mark(np.ascontiguousarray(reads.letters), np.ascontiguousarray(differs), marks)
    return marks


@kernel
def _mark(letters: Array, differs: Array, marks: Array) -> None:
    """Loops that LLVM turns into vectors."""
    for index in range(len(letters)):
        upper = u8(element(letters, index) & _UPPER_CASE)
        is_base = (upper == _A) | (upper == _C) | (upper == _G) | (upper == _T) | (upper == _U)
        marks[u64(index)] = (upper >> 1 ^ upper >> 2) & 3 if is_base else _IS_ODD
    for index in range(len(differs)):
        marks[u64(index)] |= _DIFFERS if element(differs, index) else 0


def new_stripes(reads: Reads, marks: Array, symbols: Array, deficits: Array) -> Stripes:
    """`symbols` is padded to a whole number of steps."""
    lengths = np.append(reads.lengths, LANES).astype(np.uint32)
    kept = np.flatnonzero(lengths)
    lengths, ends = lengths[kept] << 1 | (kept & reads.paired).astype(np.uint32), np.cumsum(lengths[kept])
    features, starts = rows(_ROWS, u32), np.arange(LANES) * count_steps(len(reads.letters))
    first = np.searchsorted(ends.astype(np.int64), starts, "right")
    features[_AT], features[_READ], features[LANE] = starts, first, np.arange(LANES)
    features[_LENGTH], features[MATE] = lengths[first] >> 1, lengths[first] & 1
    features[_OFFSET] = features[_LENGTH] + starts - ends[first].astype(np.int64)
    for mark in marks[starts + np.arange(AHEAD)[:, None]]:
        features[BASES] = features[BASES] << 2 | mark & 3
        features[ODD] = features[ODD] << 1 | mark >> 2 & 1
        features[DIFFERS] = features[DIFFERS] << 1 | mark >> 3
    return Stripes(symbols, marks, lengths, deficits, features, rows(4, f32), rows(8, f32))


def translated(source: Array, table: Array, padding: int = 0) -> Array:
    """`table[source]` and then zeros, several times quicker than numpy."""
    target = np.zeros(len(source) + padding, np.uint8)
    _translate(np.ascontiguousarray(source), table, target)
    return target


@kernel
def _translate(source: Array, table: Array, target: Array) -> None:
    for index in range(len(source)):
        target[u64(index)] = element(table, element(source, index))


@kernel
def _start_reads(stripes: Stripes, ended: Vector) -> None:
    features = stripes.features
    read = where(ended, get(features, _READ) + 1, get(features, _READ))
    entry = gather(stripes.lengths, read, u32)
    put(features, _READ, read)
    put(features, _LENGTH, entry >> 1)
    put(features, MATE, entry & 1)
    put(features, _OFFSET, where(ended, 0, get(features, _OFFSET)))
    put(features, MEAN_BEFORE, where(ended, get(features, MEAN), get(features, MEAN_BEFORE)))
    for row in range(GRADES, _ROWS):
        put(features, row, where(ended, 0, get(features, row)))
    for row in range(len(stripes.by_base)):
        put(stripes.by_base, row, where(ended, 0, get(stripes.by_base, row)))


@kernel
def locate(stripes: Stripes) -> None:
    """Find the features that need no qualities."""
    features = stripes.features
    ended = get(features, _OFFSET) == get(features, _LENGTH)
    if mask_bits(ended):
        _start_reads(stripes, ended)
    mark = convert(gather(stripes.marks, get(features, _AT) + AHEAD, u8), u32)
    put(features, BASES, get(features, BASES) << 2 | mark & 3)
    put(features, ODD, get(features, ODD) << 1 | mark >> 2 & 1)
    put(features, DIFFERS, get(features, DIFFERS) << 1 | mark >> 3)
    offset = get(features, _OFFSET)
    put(features, PLACE, minimum(minimum(offset, (offset >> 6) + _EXACT_PLACES), _LAST_PLACE))


@kernel
def _base(features: Array) -> Vector:
    return get(features, BASES) >> 2 * AHEAD & 3


@kernel
def _as_byte(mean: Vector) -> Vector:
    """The root spreads out the small means that most reads have."""
    return convert(square_root(mean) * 16, u32)


@kernel
def recall(stripes: Stripes) -> None:
    """After `locate`, find the other features that depend on the current place."""
    features, base = stripes.features, _base(stripes.features)
    put(features, LEFT, minimum(get(features, _LENGTH) - get(features, _OFFSET) - 1, 63))
    put(features, WORD, (get(features, BASES) >> 2 * (AHEAD - 2) & 0xFFFFFF) * _HASH)
    put(features, SAME_BASE, get(features, _GRADE_BY_BASE) >> base * 8 & 255)
    weight = maximum(pick(get_quad(stripes.by_base, _WEIGHTS), base), 1)
    put(features, BASE_MEAN, _as_byte(pick(get_quad(stripes.by_base, _SUMS), base) / weight))


@kernel
def _follow(stripes: Stripes, row: int, value: Vector, rate: Vector) -> None:
    mean = get(stripes.means, row - QUICK)
    mean += (value - mean) * rate
    put(stripes.means, row - QUICK, mean)
    put(stripes.features, row, _as_byte(mean))


@kernel
def remember(stripes: Stripes, symbol: Vector) -> None:
    """Add `symbol` to the read's history."""
    features, by_base, base = stripes.features, stripes.by_base, _base(stripes.features)
    grade = minimum(symbol + 1, MOST_GRADES - 1)  # zero is kept for "none"
    grades, change = get(features, GRADES), get(features, SAME_BASE) ^ grade
    put(features, OLDER_GRADES, get(features, OLDER_GRADES) << 8 | grades >> 24)
    put(features, GRADES, grades << 8 | grade)
    put(features, RUN, where(grades & 255 == grade, minimum(get(features, RUN) + 1, 7), 0))
    put(features, BEST, maximum(get(features, BEST), grade))
    put(features, _GRADE_BY_BASE, get(features, _GRADE_BY_BASE) ^ change << base * 8)

    deficit, last = convert(gather(stripes.deficits, symbol, u8), u32), get(features, _DEFICIT)
    put(features, _DEFICIT, deficit)
    put(features, _SEEN, get(features, _SEEN) + 1)
    # The sixteenths keep the means from fading to denormals.
    level, share = convert(deficit, f32) + 1 / 16, f32(1) / convert(get(features, _SEEN), f32)
    jump = convert(maximum(deficit, last) - minimum(deficit, last), f32) + 1 / 16
    _follow(stripes, QUICK, level, maximum(share, 1 / 4))
    _follow(stripes, SLOW, level, maximum(share, 1 / 16))
    _follow(stripes, MEAN, level, maximum(share, 1 / 256))
    _follow(stripes, ROUGHNESS, jump, maximum(share, 1 / 32))

    is_base, sums, weights = quarters() == base, get_quad(by_base, _SUMS), get_quad(by_base, _WEIGHTS)
    put(by_base, _SUMS, where(is_base, sums * _BASE_MEMORY + level, sums))
    put(by_base, _WEIGHTS, where(is_base, weights * _BASE_MEMORY + 1, weights))


@kernel
def true_symbols(stripes: Stripes) -> Vector:
    return convert(gather(stripes.symbols, get(stripes.features, _AT), u8), u32)


@kernel
def move_on(stripes: Stripes, symbol: Vector, decoding: bool) -> None:
    features = stripes.features
    if decoding:
        scatter(stripes.symbols, get(features, _AT), convert(symbol, u8))
    put(features, _AT, get(features, _AT) + 1)
    put(features, _OFFSET, get(features, _OFFSET) + 1)
