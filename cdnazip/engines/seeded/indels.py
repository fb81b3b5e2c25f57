"""Indel recovery: a good match that suddenly fails tries the diagonals beside its own."""

from cdnazip.engines.seeded.pool import (
    DIAGONAL,
    GAP,
    MISSES,
    NEXT_TRY,
    RATE,
    RATE_STEP,
    RUN,
    TRANSVERSIONS,
    Pool,
    field,
    nominate,
    real_field,
    set_field,
)
from cdnazip.engines.seeded.recipes import Indels
from cdnazip.engines.seeded.stripes import WORD, Stripes, position
from cdnazip.engines.seeded.text import Text, read_word
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import get, rough_log2, words
from cdnazip.kernels.simd import (
    Vector,
    convert,
    f32,
    leading_zeros,
    mask_bits,
    maximum,
    minimum,
    popcount,
    where,
)

_NONE = 1 << 16
_REST = 8  # steps before a match that was recovered tries again


@kernel
def cross_indel(indels: Indels, pool: Pool, text: Text, stripes: Stripes) -> Vector:
    """The diagonal on which the best lost match goes on, or 0. The candidate inherits its record."""
    clock, best = stripes.clock[0], words(_NONE)
    for slot in range(pool.slots):
        misses = field(pool, slot, MISSES)
        earlier = popcount(misses << 8)
        lost = (popcount(misses >> 32 - indels.window) >= indels.recent) & (earlier <= indels.earlier)
        best = minimum(best, where(lost & (field(pool, slot, NEXT_TRY) <= clock), earlier << 8 | slot, _NONE))
    if mask_bits(best < _NONE) == 0:
        return words(0)
    chosen = where(best < _NONE, best & 0xFF, pool.slots)
    nominate(pool, chosen)
    diagonal = field(pool, pool.slots, DIAGONAL)
    reach = indels.words * WORD // 2
    merit, shift = _best_shift(text, stripes, diagonal, reach)
    found = (best < _NONE) & (merit >= 4 * indels.run + 28) & (0 - diagonal > reach + 2 * WORD)
    next_try = where(found, words(clock + _REST), clock + indels.retry)
    for slot in range(pool.slots):
        set_field(pool, slot, NEXT_TRY, where(chosen == slot, next_try, field(pool, slot, NEXT_TRY)))
    number = shift & 0xFF
    _amend_record(pool, shift >> 8, convert(maximum(number, reach) - minimum(number, reach), f32))
    return where(found, diagonal + number - reach, 0)


@kernel
def _best_shift(text: Text, stripes: Stripes, diagonal: Vector, reach: int) -> tuple[Vector, Vector]:
    """Of the diagonals within `reach`, the best one's merit, and its run of agreement << 8 | its number."""
    source = position(stripes) + diagonal - reach - WORD
    best, newer, recent = words(0), words(0), get(stripes.recent, 0)
    for word in range(-1, 2 * reach // WORD):
        older, newer = newer, read_word(text, stripes, source + (word + 1) * WORD)
        if word >= 0:
            for offset in range(WORD):
                run = leading_zeros((older >> 2 * offset | newer << 1 << 31 - 2 * offset) ^ recent) >> 1
                number = word * WORD + offset
                # Short indels are the common ones, so a far diagonal needs a longer run.
                handicap = min(abs(number - reach), 4) + abs(number - reach) // 4 if number != reach else 32
                best = maximum(best, run * (4 << 16 | 1 << 8) + (32 - handicap << 16 | number))
    return best >> 16, best & 0xFFFF


@kernel
def _amend_record(pool: Pool, run: Vector, gap: Vector) -> None:
    """Take from the candidate's record the mismatches that the new diagonal's run explains."""
    candidate, kept = pool.slots, 0xFFFFFFFF >> run
    misses = field(pool, candidate, MISSES)
    excused = convert(popcount(misses & (kept ^ 0xFFFFFFFF)), f32)
    rate = real_field(pool, candidate, RATE)
    set_field(pool, candidate, MISSES, misses & kept | 0x80000000 >> run)
    set_field(pool, candidate, TRANSVERSIONS, field(pool, candidate, TRANSVERSIONS) & kept)
    set_field(pool, candidate, RATE, maximum(rate - excused * RATE_STEP, 0) + RATE_STEP)
    set_field(pool, candidate, RUN, convert(run, f32))
    doubt = rough_log2(gap + 1) * 0.5 + 5 - convert(minimum(run, 9), f32) * 0.5
    set_field(pool, candidate, GAP, real_field(pool, candidate, GAP) + doubt)
