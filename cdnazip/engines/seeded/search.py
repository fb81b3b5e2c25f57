"""The seeded search: three sources of candidates for the pool.

The index finds copies anywhere, a small table of each stripe's own k-mers finds tandem repeats that
are too new for the index, and `indels` follows a match that has slipped to a nearby diagonal.
"""

from typing import NamedTuple

from cdnazip.engines.seeded.indels import cross_indel
from cdnazip.engines.seeded.index import (
    BUCKET_START,
    CHECK,
    LOOKUP,
    POSITION,
    WAYS,
    Index,
    choice_row,
    phase,
)
from cdnazip.engines.seeded.pool import (
    AGE,
    DIAGONAL,
    GAP,
    MISMATCH_COUNT,
    MISSES,
    NEXT_TRY,
    RATE,
    RUN,
    TRANSVERSIONS,
    UPCOMING,
    Pool,
    admit,
    is_new,
    set_field,
)
from cdnazip.engines.seeded.recipes import Indels, Recipe
from cdnazip.engines.seeded.stripes import RECENT_WORDS, WORD, Stripes, position
from cdnazip.engines.seeded.text import Text, expect_read, read_ahead, read_word
from cdnazip.kernels.jit import aligned_zeros, fixed, kernel
from cdnazip.kernels.lanes import (
    LANES,
    floats,
    get,
    lane_numbers,
    put,
    quad_min,
    quad_sum,
    quarters,
    rows,
    split,
    words,
)
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    f32,
    gather,
    gather_quads,
    i64,
    join,
    leading_zeros,
    mask_bits,
    minimum,
    popcount,
    prefetch,
    scatter,
    u16,
    u32,
    where,
)

_LOW_BITS = 0x55555555  # of each base in a word: the bit that a transversion changes
_REJECTED = 1 << 16
_HISTORY = RECENT_WORDS * WORD


class Search(NamedTuple):
    own_order: int
    own_period: int
    indels: Indels
    last_seen: Array  # uint16 [lane, k-mer]: the clock at which the stripe last passed it
    proposals: Array  # uint32 rows of diagonals; 0 for none
    proposal_count: Array  # int64 [1]


def new_search(recipe: Recipe) -> Search:
    last_seen = aligned_zeros((LANES, 4**recipe.own_order + 32), u16)
    proposals = rows(1 + sum(seed.picks for seed in recipe.seeds), u32)
    return Search(
        fixed(recipe.own_order),
        fixed(recipe.own_period),
        Indels(*map(fixed, recipe.indels)),
        last_seen,
        proposals,
        aligned_zeros(1, i64),
    )


@kernel
def _mismatches(difference: Vector) -> Vector:
    return (difference | difference >> 1) & _LOW_BITS


@kernel
def _one_bit_a_base(newer: Vector, older: Vector) -> Vector:
    """The low bits of the bases of two words, as one history."""
    both = join(newer, older) & _LOW_BITS
    for shift, keep in ((1, 0x33333333), (2, 0x0F0F0F0F), (4, 0x00FF00FF), (8, 0x0000FFFF)):
        both = (both | both >> shift) & keep
    first, second, _, _ = split(join(both, both))
    return first << 16 | second


@kernel
def _is_visible(text: Text, stripes: Stripes, diagonal: Vector, in_order: bool) -> Vector:
    """Reading in order, the text is all there, but a stripe may use only what lies before it."""
    here = position(stripes)
    source = here + diagonal
    return (minimum(source, 2 * (text.half + _HISTORY) - source) < here) | (not in_order)


@kernel
def _own_entry(search: Search, stripes: Stripes) -> Vector:
    return lane_numbers() * search.last_seen.shape[1] + (get(stripes.recent, 0) >> 32 - 2 * search.own_order)


@kernel
def expect_search(search: Search, stripes: Stripes) -> None:
    prefetch(search.last_seen, _own_entry(search, stripes))


@kernel
def propose(search: Search, pool: Pool, index: Index, text: Text, stripes: Stripes, in_order: bool) -> None:
    """Choose the candidates that the next step will judge, by when their text will have arrived."""
    clock, count = stripes.clock[0], 0
    for seed in range(len(index.seeds)):
        if clock and phase(clock, index.seeds[seed].lookup_period) == 0:
            _propose_from_bucket(search, count, pool, index, seed, text, stripes, in_order)
            count += index.seeds[seed].picks
    entry = _own_entry(search, stripes)
    if phase(clock + 1, search.own_period) == 0:
        lag = clock - convert(gather(search.last_seen, entry, u16), u32) & 0xFFFF
        put(search.proposals, count, 0 - lag)
        count += 1
    scatter(search.last_seen, entry, convert(words(clock), u16))
    search.proposal_count[0] = count


@kernel
def _propose_from_bucket(
    search: Search,
    row: int,
    pool: Pool,
    index: Index,
    seed: int,
    text: Text,
    stripes: Stripes,
    in_order: bool,
) -> None:
    """The entries nearest in Hamming distance that are not in the pool yet. Transversions count twice."""
    chosen = choice_row(seed, LOOKUP)
    start, origin = get(index.choices, chosen + BUCKET_START), get(index.choices, chosen + POSITION)
    sources = join(gather_quads(index.buckets, start, 0), gather_quads(index.buckets, start, 4))
    checks = join(gather_quads(index.buckets, start, WAYS), gather_quads(index.buckets, start, WAYS + 4))
    difference = checks ^ get(index.choices, chosen + CHECK)
    distance = popcount(_mismatches(difference) | (difference & _LOW_BITS) << 1)
    diagonals = sources - origin
    usable = (sources != 0) & is_new(pool, diagonals) & _is_visible(text, stripes, diagonals, in_order)
    ranks = where(usable, distance * WAYS + join(quarters(), quarters() + 4), _REJECTED)
    for turn in range(index.seeds[seed].picks):
        nearest = quad_min(ranks)
        found = nearest < (index.seeds[seed].tolerance + 1) * WAYS
        diagonal = where(found, quad_sum(where(ranks == nearest, diagonals, 0)), 0)
        put(search.proposals, row + turn, diagonal)
        expect_read(text, position(stripes) + diagonal - _HISTORY)
        expect_read(text, position(stripes) + diagonal + 2 * WORD)
        ranks = where(ranks == nearest, _REJECTED, ranks)


@kernel
def refresh_matches(search: Search, pool: Pool, text: Text, stripes: Stripes, in_order: bool) -> None:
    """Recover the matches that met an indel, then judge the proposals against the text."""
    tries = search.indels.tries if phase(stripes.clock[0] + 3, search.indels.period) == 0 else 0
    for turn in range(-tries, search.proposal_count[0]):
        diagonal = (
            cross_indel(search.indels, pool, text, stripes) if turn < 0 else get(search.proposals, turn)
        )
        proposed = is_new(pool, diagonal) & _is_visible(text, stripes, diagonal, in_order)
        if mask_bits(proposed):
            if turn >= 0:
                _describe_candidate(pool, text, stripes, diagonal)
            set_field(pool, pool.slots, DIAGONAL, diagonal)
            set_field(pool, pool.slots, UPCOMING, read_ahead(text, stripes, diagonal))
            set_field(pool, pool.slots, NEXT_TRY, words(0))
            admit(pool, proposed)


@kernel
def _describe_candidate(pool: Pool, text: Text, stripes: Stripes, diagonal: Vector) -> None:
    """Give the candidate the record that it would have earned over the stripe's recent bases."""
    source = position(stripes) + diagonal
    newer = older = earlier_misses = words(0)
    for word in range(RECENT_WORDS - 1, -1, -1):
        earlier_misses += popcount(_mismatches(older))
        older, newer = newer, read_word(text, stripes, source - (word + 1) * WORD) ^ get(stripes.recent, word)
    misses = _one_bit_a_base(_mismatches(newer), _mismatches(older))
    # The repeat may have only just begun, so the earlier bases count for less.
    rate = convert(2 * popcount(misses) + minimum(earlier_misses, 16), f32) * (1 / 96)
    set_field(pool, pool.slots, MISSES, misses)
    set_field(pool, pool.slots, TRANSVERSIONS, _one_bit_a_base(newer, older))
    set_field(pool, pool.slots, RATE, rate)
    set_field(pool, pool.slots, MISMATCH_COUNT, convert(earlier_misses, f32) * 0.25)
    set_field(pool, pool.slots, AGE, floats(0))
    set_field(pool, pool.slots, GAP, floats(0))
    set_field(pool, pool.slots, RUN, convert(leading_zeros(misses), f32))
