"""Weighted votes of the live matches: a metric that sees where mismatches fall, and of what kind.

Each head scores a match by a learned linear function of its record, and gives its base 2**score votes.
"""

from typing import NamedTuple

from cdnazip.engines.seeded.pool import (
    AGE,
    DIAGONAL,
    GAP,
    MISMATCH_COUNT,
    MISSES,
    RATE,
    RUN,
    TRANSVERSIONS,
    UPCOMING,
    Pool,
    field,
    nominate,
    real_field,
)
from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.kernels.jit import fixed, kernel
from cdnazip.kernels.lanes import (
    LANES,
    QUAD,
    floats,
    get,
    get_quad,
    pick,
    put,
    quarters,
    rough_exp2,
    rough_log2,
    rows,
    words,
)
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    f32,
    minimum,
    popcount,
    splat,
    total,
    u32,
    unrolled,
    where,
)

FEATURES = 14
_SAME_CODON_POSITION = 0x24924924  # 3, 6, 9... bases back


class Votes(NamedTuple):
    heads: int
    shares: Array  # float32 [slot, head] rows: each match's votes
    leader: Array  # float32 [feature] rows: those of the match with the first head's highest score
    leading: Array  # uint32 [2] rows: that match's upcoming bases, and its history of mismatches


def new_votes(recipe: Recipe) -> Votes:
    return Votes(
        fixed(recipe.heads), rows((recipe.slots, recipe.heads), f32), rows(FEATURES, f32), rows(2, u32)
    )


@kernel
def _features(pool: Pool, slot: int) -> tuple[Vector, ...]:
    """A match's record, each part scaled to a spread of about one."""
    misses = field(pool, slot, MISSES)
    return (
        floats(1),
        convert(popcount(misses >> 28), f32) * 0.5,
        convert(popcount(misses >> 20), f32) * 0.25 - 0.5,
        convert(popcount(misses), f32) * 0.125 - 1,
        convert(popcount(misses & _SAME_CODON_POSITION), f32) * 0.375 - 1,
        convert(popcount(field(pool, slot, TRANSVERSIONS)), f32) * 0.25 - 1,
        real_field(pool, slot, RATE) * 5 - 1.5,
        rough_log2(real_field(pool, slot, RATE) + 0.01) * 0.5 + 1,
        rough_log2(real_field(pool, slot, RUN) + 1) * 0.25 - 0.5,
        rough_log2(real_field(pool, slot, AGE) + 4) * 0.375 - 2,
        rough_log2(real_field(pool, slot, MISMATCH_COUNT) + 0.5) * 0.375 - 1.5,
        rough_log2(convert(minimum(0 - field(pool, slot, DIAGONAL), 1 << 16) + 1, f32)) * 0.125 - 2,
        real_field(pool, slot, GAP) * 0.5,
        convert(popcount(field(pool, slot, TRANSVERSIONS) >> 24), f32) * 0.5 - 0.5,
    )


@kernel
def _score(features: tuple[Vector, ...], weights: Array, at: int) -> Vector:
    even, odd = floats(0), floats(0)
    for pair in unrolled(range(FEATURES // 2)):
        even += features[2 * pair] * element(weights, at + 2 * pair)
        odd += features[2 * pair + 1] * element(weights, at + 2 * pair + 1)
    return even + odd


@kernel
def count_votes(votes: Votes, pool: Pool, weights: Array, opinions: Array) -> None:
    """Write each head's votes for the four bases, which start at one, to the first quads of `opinions`."""
    for head in range(votes.heads):
        put(opinions, 4 * head, splat(f32(1), QUAD))
    highest, leading_slot = floats(0), words(0)
    for slot in range(pool.slots):
        features = _features(pool, slot)
        chosen = quarters() == field(pool, slot, UPCOMING) & 3
        for head in range(votes.heads):
            share = rough_exp2(_score(features, weights, head * LANES))
            put(votes.shares, slot * votes.heads + head, share)
            tally = get_quad(opinions, 4 * head)
            put(opinions, 4 * head, where(chosen, tally + share, tally))
        share = get(votes.shares, slot * votes.heads)
        leads = share > highest
        highest, leading_slot = where(leads, share, highest), where(leads, slot, leading_slot)
    nominate(pool, leading_slot)
    features = _features(pool, pool.slots)
    for feature in unrolled(range(FEATURES)):
        put(votes.leader, feature, features[feature])
    put(votes.leading, 0, field(pool, pool.slots, UPCOMING))
    put(votes.leading, 1, field(pool, pool.slots, MISSES))


@kernel
def leading_base(votes: Votes) -> Vector:
    return get(votes.leading, 0) & 3


@kernel
def add_vote_gradients(votes: Votes, pool: Pool, pull: Array, sums: Array, gradients: Array) -> None:
    """`pull` holds, for each head, a quad of the loss's derivative by the votes. `sums` is scratch."""
    for row in range(votes.heads * FEATURES):
        put(sums, row, floats(0))
    for slot in range(pool.slots):
        features = _features(pool, slot)
        for head in range(votes.heads):
            share = get(votes.shares, slot * votes.heads + head)
            slope = share * pick(get_quad(pull, 4 * head), field(pool, slot, UPCOMING))
            for feature in unrolled(range(FEATURES)):
                row = head * FEATURES + feature
                put(sums, row, get(sums, row) + slope * features[feature])
    for head in range(votes.heads):
        for feature in range(FEATURES):
            gradients[head * LANES + feature] += total(get(sums, head * FEATURES + feature))
