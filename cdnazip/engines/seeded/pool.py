"""The live matches of each stripe, and how well each has been doing."""

from typing import NamedTuple

from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.stripes import WORD, Stripes, position
from cdnazip.engines.seeded.text import Text, expect_read, read_ahead
from cdnazip.kernels.jit import fixed, kernel
from cdnazip.kernels.lanes import get, put, rows, words
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    f32,
    mask_bits,
    maximum,
    minimum,
    popcount,
    reinterpret,
    u32,
    where,
)

# The rows of one match. Bit 31 of a history is the newest base. RATE to GAP are float32.
DIAGONAL = 0  # the match's position less the stripe's, modulo 2**32
UPCOMING = 1  # the bases that it predicts
MISSES = 2  # history of mismatches
TRANSVERSIONS = 3  # history of those between a purine and a pyrimidine
RATE = 4  # mismatches a base, over about 64
MISMATCH_COUNT = 5  # mismatches, fading over about 1024 bases
AGE = 6  # bases followed, fading likewise
RUN = 7  # bases since the last mismatch
GAP = 8  # how unlikely its recent indels were, fading
NEXT_TRY = 9  # the clock before which it seeks no indel
FIELDS = 10

RATE_STEP = 1 / 64
_GAP_FADE = 0.9375
_REFILL_PERIOD = 13  # so that a match always knows its next four bases
_SLOW_FADE = 1 - 1 / 1024
_TINY = 1e-9  # keeps fading sums clear of the denormal range
_SLOT_BITS = 0xFF


class Pool(NamedTuple):
    slots: int
    rate_weight: float  # of RATE against the histories, in judging which match is worst
    matches: Array  # uint32 [slot, field] rows; the slot after the last holds the candidate
    badness: Array  # uint32 [slot] rows: a float32 with the slot's number in its lowest bits


def new_pool(recipe: Recipe) -> Pool:
    return Pool(
        fixed(recipe.slots),
        fixed(recipe.rate_weight),
        rows((recipe.slots + 1, FIELDS), u32),
        rows(recipe.slots, u32),
    )


def empty_pool(pool: Pool, stripes: Stripes) -> None:
    """Fill the slots with matches that nothing is worse than."""
    pool.matches[:] = 0
    pool.matches[:, DIAGONAL] = -stripes.start
    pool.matches[:, MISSES : TRANSVERSIONS + 1] = 0xFFFFFFFF
    pool.matches[:, RATE : MISMATCH_COUNT + 1].view(f32)[:] = 1
    for slot in range(pool.slots):
        pool.badness[slot] = f32(1024).view(u32) | slot


@kernel
def field(pool: Pool, slot: int, name: int) -> Vector:
    return get(pool.matches, slot * FIELDS + name)


@kernel
def real_field(pool: Pool, slot: int, name: int) -> Vector:
    return reinterpret(field(pool, slot, name), f32)


@kernel
def set_field(pool: Pool, slot: int, name: int, value: Vector) -> None:
    put(pool.matches, slot * FIELDS + name, reinterpret(value, u32))


@kernel
def _badness(pool: Pool, slot: int) -> Vector:
    differences = 2 * popcount(field(pool, slot, MISSES)) + popcount(field(pool, slot, TRANSVERSIONS))
    badness = convert(differences, f32) + real_field(pool, slot, RATE) * pool.rate_weight
    return reinterpret(badness, u32) & ~_SLOT_BITS


@kernel
def is_new(pool: Pool, diagonal: Vector) -> Vector:
    nearest = diagonal
    for slot in range(pool.slots):
        nearest = minimum(nearest, diagonal ^ field(pool, slot, DIAGONAL))
    return nearest != 0


@kernel
def admit(pool: Pool, proposed: Vector) -> None:
    """In the `proposed` lanes, let the candidate replace the worst match if it is better."""
    worst = words(0)
    for slot in range(pool.slots):
        worst = maximum(worst, get(pool.badness, slot))
    badness = _badness(pool, pool.slots)
    replaced = where(proposed & (badness < worst & ~_SLOT_BITS), worst & _SLOT_BITS, pool.slots)
    if mask_bits(replaced < pool.slots):
        for slot in range(pool.slots):
            here = replaced == slot
            put(pool.badness, slot, where(here, badness | slot, get(pool.badness, slot)))
            for name in range(FIELDS):
                kept = field(pool, slot, name)
                set_field(pool, slot, name, where(here, field(pool, pool.slots, name), kept))


@kernel
def nominate(pool: Pool, chosen: Vector) -> None:
    """Make the candidate a copy of each lane's `chosen` slot."""
    for name in range(FIELDS):
        value = field(pool, 0, name)
        for slot in range(1, pool.slots):
            value = where(chosen == slot, field(pool, slot, name), value)
        set_field(pool, pool.slots, name, value)


@kernel
def follow_matches(pool: Pool, base: Vector) -> None:
    for slot in range(pool.slots):
        upcoming = field(pool, slot, UPCOMING)
        difference = upcoming ^ base
        missed = difference & 3 != 0
        misses = field(pool, slot, MISSES) >> 1
        rate = real_field(pool, slot, RATE) * (1 - RATE_STEP)
        count = real_field(pool, slot, MISMATCH_COUNT) * _SLOW_FADE
        set_field(pool, slot, UPCOMING, upcoming >> 2)
        set_field(pool, slot, MISSES, where(missed, misses | 1 << 31, misses))
        set_field(pool, slot, TRANSVERSIONS, field(pool, slot, TRANSVERSIONS) >> 1 | difference << 31)
        set_field(pool, slot, RATE, where(missed, rate + RATE_STEP, rate + _TINY))
        set_field(pool, slot, MISMATCH_COUNT, where(missed, count + 1, count + _TINY))
        set_field(pool, slot, AGE, real_field(pool, slot, AGE) * _SLOW_FADE + 1)
        set_field(pool, slot, RUN, where(missed, 0, real_field(pool, slot, RUN) + 1))
        set_field(pool, slot, GAP, real_field(pool, slot, GAP) * _GAP_FADE + _TINY)
        put(pool.badness, slot, _badness(pool, slot) | slot)


@kernel
def refill_matches(pool: Pool, text: Text, stripes: Stripes) -> None:
    """The slots take turns to read their next 16 bases."""
    for slot in range(stripes.clock[0] % _REFILL_PERIOD, pool.slots, _REFILL_PERIOD):
        set_field(pool, slot, UPCOMING, read_ahead(text, stripes, field(pool, slot, DIAGONAL)))
    for slot in range((stripes.clock[0] + 1) % _REFILL_PERIOD, pool.slots, _REFILL_PERIOD):
        expect_read(text, position(stripes) + field(pool, slot, DIAGONAL) + WORD)
