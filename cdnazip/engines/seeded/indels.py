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
    unrolled,
    where,
)

# A choice is the least or the greatest of words that hold their criterion on top and the rest below:
#
#     a lost match:   | earlier mismatches | slot, 8 bits |
#     a diagonal:     | merit | run of agreement, 8 bits | its number from the lowest diagonal, 8 bits |
_FIELD_BITS, _FIELD = 8, 0xFF
_NONE_LOST = 1 << 2 * _FIELD_BITS

_HISTORY = 32  # bases in a history of mismatches
_NEWEST, _ALL = 1 << _HISTORY - 1, (1 << _HISTORY) - 1  # its bits
_BURST = 8  # the latest bases, whose mismatches are not held against a lost match
_REST = 8  # steps before a match that was recovered tries again

# A diagonal's merit is its run less a handicap, in quarters of a base. Short indels are the common ones, so
# the handicap grows by one with each base of a short indel, and by one more with every four bases of any.
_MERIT_OF_BASE = 4
_SHORT_INDEL = 4
_OWN_HANDICAP = 32  # of the diagonal that failed. It is added to every merit, to keep them positive.
_FREE_HANDICAP = 4  # a diagonal with no more than this needs only the recipe's run

# What a recovery adds to a match's GAP: more for a long indel, and less for each base of the run.
_DOUBT, _DOUBT_OF_DOUBLING, _TRUST_OF_BASE, _LONGEST_TRUSTED_RUN = 5, 0.5, 0.5, 9


@kernel
def cross_indel(indels: Indels, pool: Pool, text: Text, stripes: Stripes) -> Vector:
    """The diagonal on which the best lost match goes on, or 0. The candidate inherits its record."""
    clock = stripes.clock[0]
    chosen = _best_lost_slot(indels, pool, clock)
    is_lost = chosen < pool.slots
    if mask_bits(is_lost) == 0:
        return words(0)
    nominate(pool, chosen)
    diagonal = field(pool, pool.slots, DIAGONAL)
    reach = indels.words * WORD // 2
    merit, run, number = _best_diagonal(text, stripes, diagonal, reach)
    enough = _MERIT_OF_BASE * indels.run + _OWN_HANDICAP - _FREE_HANDICAP
    far_enough_back = 0 - diagonal > reach + 2 * WORD
    found = is_lost & (merit >= enough) & far_enough_back
    next_try = where(found, words(clock + _REST), clock + indels.retry)
    for slot in range(pool.slots):
        set_field(pool, slot, NEXT_TRY, where(chosen == slot, next_try, field(pool, slot, NEXT_TRY)))
    _amend_record(pool, run, convert(maximum(number, reach) - minimum(number, reach), f32))
    return where(found, diagonal + number - reach, 0)


@kernel
def _best_lost_slot(indels: Indels, pool: Pool, clock: int) -> Vector:
    """Of the lost matches that may try now, the one that did best before. `pool.slots` means none."""
    best = words(_NONE_LOST)
    for slot in range(pool.slots):
        misses = field(pool, slot, MISSES)
        recent, earlier = popcount(misses >> _HISTORY - indels.window), popcount(misses << _BURST)
        lost = (recent >= indels.recent) & (earlier <= indels.earlier)
        may_try = field(pool, slot, NEXT_TRY) <= clock
        best = minimum(best, where(lost & may_try, earlier << _FIELD_BITS | slot, _NONE_LOST))
    return where(best < _NONE_LOST, best & _FIELD, pool.slots)


@kernel
def _handicap(indel: int) -> int:
    return min(indel, _SHORT_INDEL) + indel // _SHORT_INDEL if indel else _OWN_HANDICAP


@kernel
def _best_diagonal(
    text: Text, stripes: Stripes, diagonal: Vector, reach: int
) -> tuple[Vector, Vector, Vector]:
    """Of the diagonals within `reach`, the best one's merit, run and number."""
    source = position(stripes) + diagonal - reach - WORD
    best, newer, recent = words(0), words(0), get(stripes.recent, 0)
    for word in range(-1, 2 * reach // WORD):
        older, newer = newer, read_word(text, stripes, source + (word + 1) * WORD)
        if word >= 0:
            for offset in unrolled(range(WORD)):
                copy = older >> 2 * offset | newer << 1 << 31 - 2 * offset  # two shifts, as 32 is too far
                run, number = leading_zeros(copy ^ recent) >> 1, word * WORD + offset
                merit = run * _MERIT_OF_BASE + (_OWN_HANDICAP - _handicap(abs(number - reach)))
                best = maximum(best, (merit << 2 * _FIELD_BITS) + (run << _FIELD_BITS) + number)
    return best >> 2 * _FIELD_BITS, best >> _FIELD_BITS & _FIELD, best & _FIELD


@kernel
def _amend_record(pool: Pool, run: Vector, gap: Vector) -> None:
    """Take from the candidate's record the mismatches that the new diagonal's run explains."""
    candidate, kept = pool.slots, _ALL >> run
    misses = field(pool, candidate, MISSES)
    excused = convert(popcount(misses & (kept ^ _ALL)), f32)
    rate = real_field(pool, candidate, RATE)
    set_field(pool, candidate, MISSES, misses & kept | _NEWEST >> run)
    set_field(pool, candidate, TRANSVERSIONS, field(pool, candidate, TRANSVERSIONS) & kept)
    set_field(pool, candidate, RATE, maximum(rate - excused * RATE_STEP, 0) + RATE_STEP)
    set_field(pool, candidate, RUN, convert(run, f32))
    trust = convert(minimum(run, _LONGEST_TRUSTED_RUN), f32) * _TRUST_OF_BASE
    doubt = rough_log2(gap + 1) * _DOUBT_OF_DOUBLING + _DOUBT - trust
    set_field(pool, candidate, GAP, real_field(pool, candidate, GAP) + doubt)
