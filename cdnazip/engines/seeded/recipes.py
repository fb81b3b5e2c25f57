"""The recipes: all that differs between levels, as data for one engine.

A recipe that has been released is part of the archive format and never changes.
"""

from typing import NamedTuple

_MIB = 1 << 20


class Seed(NamedTuple):
    pattern: str  # from the newest base back, repeated: "2" the base, "1" purine or pyrimidine, "0" nothing
    extra_bits: int  # in the key, beyond those that would number the index's entries
    fewest_bits: int
    insert_period: int
    lookup_period: int
    tolerance: int  # mismatches plus transversions in the 16 bases before the seed
    picks: int  # candidates taken from a bucket


class Indels(NamedTuple):
    period: int
    tries: int  # matches that seek an indel each time
    retry: int  # steps before one that found none tries again
    words: int  # 8 diagonals on either side for each
    run: int  # bases that must agree on the new diagonal
    window: int  # a match is lost if in this many of its last bases...
    recent: int  # ...it has this many mismatches...
    earlier: int  # ...and no more than this in the 24 before its last 8


class Learning(NamedTuple):
    period: int  # steps between the mixer's lessons
    eager_steps: int  # at first, every step is one
    batch: int  # lessons in an update
    early_rate: float
    late_rate: float
    halfway: float  # updates


class Recipe(NamedTuple):
    name: str  # of its file of starting weights
    # The search.
    seeds: tuple[Seed, ...]
    index_bytes: int  # the index may take this much...
    index_bytes_per_base: int  # ...or this, whichever is more
    own_order: int
    own_period: int
    indels: Indels
    slots: int
    rate_weight: float
    # The opinions. Horizons are in bases.
    heads: int
    windows: tuple[tuple[int, int, int], ...]  # see `experts.Window`
    expectation_horizon: int
    frame_states: int
    frame_orders: tuple[tuple[int, float], ...]  # order and pseudocount
    frame_switch: float
    gene_start: float
    frame_prior: float  # counts in each context and state that the trained table starts with
    frame_horizon: int
    contexts: tuple[tuple[int, int, float, float], ...]  # see `contexts.CountTable`
    context_horizon: int
    substitutions: tuple[tuple[int, int, bool], ...]  # see `SubstitutionTable`
    # The mixer.
    extra_inputs: int  # see `mixer._set_inputs`
    hidden: tuple[int, ...]
    learning: Learning


_DEFAULT = Recipe(
    name="default",
    seeds=(Seed("221", -3, 16, 5, 1, 14, 1),),
    index_bytes=384 * _MIB,
    index_bytes_per_base=2,
    own_order=6,
    own_period=8,
    indels=Indels(1, 1, 3, 1, 3, 3, 2, 11),
    slots=8,
    rate_weight=160.0,
    heads=1,
    windows=((16, 32, 3),),
    expectation_horizon=1 << 15,
    frame_states=8,
    frame_orders=((4, 1.0),),
    frame_switch=0.0008,
    gene_start=0.15,
    frame_prior=20.0,
    frame_horizon=1 << 23,
    contexts=((2, 1, 2.0, 0.02),),
    context_horizon=1 << 28,
    substitutions=(),
    extra_inputs=2,
    hidden=(16,),
    learning=Learning(17, 8192, 2, 0.002, 0.0004, 1000),
)

_FAST = _DEFAULT._replace(
    name="fast",
    seeds=(Seed("221", -2, 18, 12, 4, 12, 1),),
    index_bytes=128 * _MIB,
    index_bytes_per_base=1,
    indels=Indels(4, 1, 1, 1, 3, 5, 2, 10),
    slots=4,
    heads=0,
    windows=((6, 8, 1), (18, 48, 3)),
    expectation_horizon=1 << 13,
    frame_switch=0.002,
    gene_start=0.0,
    hidden=(),
)

_BEST = _DEFAULT._replace(
    name="best",
    seeds=(
        Seed("221", -4, 14, 1, 1, 15, 2),
        Seed("2", -3, 16, 2, 1, 14, 1),
        Seed("1121", -3, 16, 2, 1, 14, 1),
        Seed("220", -3, 16, 2, 1, 16, 1),
    ),
    index_bytes=1800 * _MIB,
    index_bytes_per_base=4,
    own_period=1,
    indels=Indels(1, 6, 3, 2, 3, 3, 2, 12),
    slots=40,
    heads=3,
    windows=((12, 0, 1), (16, 32, 2)),
    frame_states=16,
    frame_orders=((5, 1.0), (1, 4.0), (3, 1.0), (6, 4.0)),
    contexts=(
        (1, 1, 1.0, 0.05),
        (2, 1, 1.0, 0.02),
        (4, 1, 0.5, 0.03),
        (6, 1, 0.5, 0.05),
        (0, 3, 1.0, 0.03),
        (1, 3, 1.0, 0.04),
        (2, 3, 1.0, 0.05),
        (9, 1, 4.0, 0),
        (11, 1, 2.0, 0),
    ),
    substitutions=((2, 3, True), (1, 2, False)),
    extra_inputs=8,
    hidden=(48, 32),
    learning=Learning(1, 0, 4, 0.0005, 0.00015, 1000),
)

# By the ids of `levels.LEVEL_OF_RECIPE`.
RECIPES = {1: _FAST, 2: _DEFAULT, 3: _BEST}
