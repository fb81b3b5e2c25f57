"""The k-mer index that proposes near matches.

A bucket is one cache line: eight positions, newest first, then for each a word of the bases before
its seed, so that a candidate is judged by Hamming distance without touching the text.
Stripes note their entries as they go, and the entries join the index between rounds.
"""

from typing import NamedTuple

from cdnazip.engines.seeded.recipes import Recipe, Seed
from cdnazip.engines.seeded.stripes import WORD, Stripes, position
from cdnazip.engines.seeded.text import LONGEST_ROUND
from cdnazip.kernels.jit import aligned_zeros, fixed, kernel
from cdnazip.kernels.lanes import LANES, get, put, rows, words
from cdnazip.kernels.simd import (
    Array,
    Vector,
    convert,
    element,
    i64,
    join,
    load,
    permutation,
    prefetch,
    splat,
    store,
    u32,
    u64,
    where,
)

WAYS = 8
BUCKET = 2 * WAYS  # words
_DENSE_BASES = 1 << 19  # a short input can afford more entries a base than its recipe asks for
_SPARE = 1 << 20  # entries beyond those needed; more would cost more time in page faults than it saves bits
_PREFETCH_DISTANCE = 24  # entries

# A seed is followed three times over: to insert on either strand, and to look up.
_USES = 3
_FORWARD, _REVERSE, LOOKUP = range(_USES)
# Rows of a choice. A noted entry has all but the rank. A position of 0 means none.
_CHOICE_ROWS, ENTRY_ROWS = 4, 3
BUCKET_START, CHECK, POSITION, _RANK = range(_CHOICE_ROWS)

_ENTRY_BYTES = 8  # a position and its check word
_FEWEST_BUCKETS = 1024
_BITS_OF_PATTERN = {"0": 0b00, "1": 0b01, "2": 0b11}  # a transition leaves a base's low bit as it is
# Odd multipliers that scatter bits.
_FOLD_OLDER, _SCATTER_FIRST, _SCATTER_SECOND = 0x2C1B3C6D, 0x9E3779B1, 0x85EBCA6B
_SEED_SALT, _SCATTER_RANK = 0x632BE5AB, 0xC2B2AE35

_push = permutation([BUCKET, *range(WAYS - 1), BUCKET + WAYS, *range(WAYS, BUCKET - 1)])


class Sampler(NamedTuple):
    """A `Seed`, fitted to the size of the input."""

    newer_mask: int  # the seed's bits in the newest word of bases
    older_mask: int
    check_shift: int  # of the word of bases before the seed
    insert_period: int
    lookup_period: int
    tolerance: int
    picks: int


class Index(NamedTuple):
    """One group's view of the index."""

    buckets: Array  # uint32 [bucket, 16], shared
    seeds: tuple[Sampler, ...]
    choices: Array  # uint32 [seed, use, 4] rows: the k-mer of lowest rank in the current period
    noted: Array  # uint32 [entry, 3] rows
    noted_count: Array  # int64 [1]


def new_indexes(recipe: Recipe, bases: int, groups: int) -> list[Index]:
    """An index for `bases` bases. Past the recipe's memory, it takes fewer of their k-mers."""
    capacity = max(recipe.index_bytes, bases * recipe.index_bytes_per_base) // _ENTRY_BYTES
    periods = [min(seed.insert_period, bases // _DENSE_BASES + 1) for seed in recipe.seeds]
    while sum(2 * bases // period for period in periods) > capacity:
        periods = [period + 1 for period in periods]
    entries = [2 * bases // period for period in periods]
    buckets = aligned_zeros(
        (min(capacity, sum(entries) + min(sum(entries), _SPARE)) // WAYS + _FEWEST_BUCKETS, BUCKET), u32
    )
    seeds = tuple(_sampler(*each) for each in zip(recipe.seeds, periods, entries, strict=True))
    most_noted = sum(2 * (LONGEST_ROUND // period + 1) for period in periods)
    return [
        Index(
            buckets,
            seeds,
            rows((len(seeds), _USES, _CHOICE_ROWS), u32),
            rows((most_noted, ENTRY_ROWS), u32),
            aligned_zeros(1, i64),
        )
        for _ in range(groups)
    ]


def _sampler(seed: Seed, insert_period: int, entries: int) -> Sampler:
    """Repeat the seed's pattern back from the newest base until it has bits enough for the entries."""
    wanted = min(max(entries.bit_length() + seed.extra_bits, seed.fewest_bits), 32)
    mask = span = 0
    while mask.bit_count() < wanted and span < 2 * WORD:
        mask |= _BITS_OF_PATTERN[seed.pattern[span % len(seed.pattern)]] << 62 - 2 * span
        span += 1
    check_shift = 2 * (WORD - min(span, WORD))
    constants = map(fixed, (seed.lookup_period, seed.tolerance, seed.picks))
    return Sampler(mask >> 32, mask & 0xFFFFFFFF, check_shift, insert_period, *constants)


@kernel
def choice_row(seed: int, use: int) -> int:
    return (seed * _USES + use) * _CHOICE_ROWS


@kernel
def _hash_kmer(sampler: Sampler, seed: int, newer: Vector, older: Vector) -> Vector:
    hashed = (newer & sampler.newer_mask) ^ (older & sampler.older_mask) * _FOLD_OLDER >> 3
    hashed = (hashed ^ hashed >> 15) * _SCATTER_FIRST + (seed + 1) * _SEED_SALT
    return (hashed ^ hashed >> 16) * _SCATTER_SECOND


@kernel
def _offer(
    index: Index, seed: int, use: int, first: bool, newer: Vector, older: Vector, after: Vector
) -> None:
    """Keep the k-mer of lowest rank in each period, so that two copies of a stretch tend to choose alike."""
    sampler = index.seeds[seed]
    hashed = _hash_kmer(sampler, seed, newer, older)
    # Where every k-mer is looked up, evenly spaced entries serve better. Equal ranks keep a period's last.
    rank = hashed * _SCATTER_RANK if sampler.lookup_period > 1 else words(0)
    shift = sampler.check_shift
    check = older >> shift | newer << 1 << 31 - shift
    at = choice_row(seed, use)
    better = (rank <= get(index.choices, at + _RANK)) | first
    for row, value in ((BUCKET_START, hashed), (CHECK, check), (POSITION, after), (_RANK, rank)):
        put(index.choices, at + row, where(better, value, get(index.choices, at + row)))


@kernel
def _bucket_start(index: Index, hashed: Vector) -> Vector:
    return convert(convert(hashed, u64) * u32(len(index.buckets)) >> 32, u32) * BUCKET


@kernel
def phase(clock: int, period: int) -> int:
    """0 when something with this period is due."""
    return i64(u32(clock) % u32(period))


@kernel
def choose_lookups(index: Index, stripes: Stripes) -> None:
    """After each base: settle which buckets `search` will read, and start fetching them."""
    for seed in range(len(index.seeds)):
        period = index.seeds[seed].lookup_period
        due = phase(stripes.clock[0], period)
        newer, older = get(stripes.recent, 0), get(stripes.recent, 1)
        _offer(index, seed, LOOKUP, due == 1 or period == 1, newer, older, position(stripes))
        if due == 0:
            at = choice_row(seed, LOOKUP) + BUCKET_START
            put(index.choices, at, _bucket_start(index, get(index.choices, at)))
            prefetch(index.buckets, get(index.choices, at))


@kernel
def note_entries(index: Index, stripes: Stripes, half: int) -> None:
    """After each base: note the k-mers of both strands that will join the index."""
    clock = stripes.clock[0]
    real = (get(stripes.length, 0) >= clock) & (clock >= 2 * WORD)
    for seed in range(len(index.seeds)):
        period = index.seeds[seed].insert_period
        due = phase(clock, period)
        for strand in (_FORWARD, _REVERSE):
            context = stripes.reverse if strand else stripes.recent
            after = 2 * (half + WORD) - position(stripes) if strand else position(stripes)
            first = due == 1 or period == 1
            _offer(index, seed, strand, first, get(context, 0), get(context, 1), where(real, after, 0))
            if due == 0:
                chosen, entry = choice_row(seed, strand), index.noted_count[0] * ENTRY_ROWS
                put(index.noted, entry + BUCKET_START, _bucket_start(index, get(index.choices, chosen)))
                put(index.noted, entry + CHECK, get(index.choices, chosen + CHECK))
                put(index.noted, entry + POSITION, get(index.choices, chosen + POSITION))
                index.noted_count[0] += 1


@kernel
def publish_entries(index: Index, share: int, shares: int, queue: Array) -> None:
    """Insert the noted entries that fall in one thread's share of the buckets, in the order noted."""
    low, high = (
        len(index.buckets) * share // shares * BUCKET,
        len(index.buckets) * (share + 1) // shares * BUCKET,
    )
    count = 0
    for entry in range(index.noted_count[0]):
        for at in range(entry * ENTRY_ROWS * LANES, (entry * ENTRY_ROWS + 1) * LANES):
            start = i64(element(index.noted, at))
            queue[u64(count)] = at
            count += (low <= start) & (start < high) & (element(index.noted, at + POSITION * LANES) != 0)
    for turn in range(-_PREFETCH_DISTANCE, count):
        if turn + _PREFETCH_DISTANCE < count:
            prefetch(index.buckets, element(index.noted, element(queue, turn + _PREFETCH_DISTANCE)))
        if turn >= 0:
            at = i64(element(queue, turn))
            start = element(index.noted, at)
            after, check = (
                element(index.noted, at + POSITION * LANES),
                element(index.noted, at + CHECK * LANES),
            )
            newest = join(splat(after, WAYS), splat(check, WAYS))
            store(index.buckets, start, _push(load(index.buckets, start, BUCKET), newest))
