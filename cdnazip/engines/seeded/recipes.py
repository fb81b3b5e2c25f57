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
    period: int  # steps between those whose gradient is taken
    eager_steps: int  # at first, the gradient of every step is taken
    batch: int  # gradients in an update
    early_rate: float
    late_rate: float
    halfway: float  # updates


class HammingWindow(NamedTuple):
    width: int
    memory: int  # earlier mismatches count too, as their fading rate times this
    band: int  # Hamming distances in the second expert; the third has twice as many


class FrameOrder(NamedTuple):
    order: int
    pseudocount: float


class Context(NamedTuple):
    order: int
    period: int  # 3 keeps the positions of a codon apart
    pseudocount: float
    decay: float  # of a context's counts each time that it comes up; 0 pools all stripes


class Substitution(NamedTuple):
    behind: int  # bases of the stripe's own
    ahead: int  # bases of the match's, from the predicted one on
    by_codon: bool


class Recipe(NamedTuple):
    name: str  # of its file of starting weights
    known_answer: str  # the digest of `payload._encode_sample`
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
    windows: tuple[HammingWindow, ...]
    expectation_horizon: int
    frame_states: int
    frame_orders: tuple[FrameOrder, ...]
    frame_switch: float
    gene_start: float
    frame_prior: float  # counts in each context and state that the trained table starts with
    frame_horizon: int
    contexts: tuple[Context, ...]
    context_horizon: int
    substitutions: tuple[Substitution, ...]
    # The mixer.
    extra_inputs: int  # see `mixer._set_inputs`
    hidden: tuple[int, ...]
    learning: Learning


_DEFAULT = Recipe(
    name="default",
    known_answer="bc3fbfec17687ac0",
    seeds=(
        Seed(
            pattern="221",
            extra_bits=-3,
            fewest_bits=16,
            insert_period=5,
            lookup_period=1,
            tolerance=14,
            picks=1,
        ),
    ),
    index_bytes=384 * _MIB,
    index_bytes_per_base=2,
    own_order=6,
    own_period=8,
    indels=Indels(period=1, tries=1, retry=3, words=1, run=3, window=3, recent=2, earlier=11),
    slots=8,
    rate_weight=160.0,
    heads=1,
    windows=(HammingWindow(width=16, memory=32, band=3),),
    expectation_horizon=1 << 15,
    frame_states=8,
    frame_orders=(FrameOrder(order=4, pseudocount=1.0),),
    frame_switch=0.0008,
    gene_start=0.15,
    frame_prior=20.0,
    frame_horizon=1 << 23,
    contexts=(Context(order=2, period=1, pseudocount=2.0, decay=0.02),),
    context_horizon=1 << 28,
    substitutions=(),
    extra_inputs=2,
    hidden=(16,),
    learning=Learning(period=17, eager_steps=8192, batch=2, early_rate=0.002, late_rate=0.0004, halfway=1000),
)

_FAST = _DEFAULT._replace(
    name="fast",
    known_answer="7f806aabbe5575e8",
    seeds=(
        Seed(
            pattern="221",
            extra_bits=-2,
            fewest_bits=18,
            insert_period=12,
            lookup_period=4,
            tolerance=12,
            picks=1,
        ),
    ),
    index_bytes=128 * _MIB,
    index_bytes_per_base=1,
    indels=Indels(period=4, tries=1, retry=1, words=1, run=3, window=5, recent=2, earlier=10),
    slots=4,
    heads=0,
    windows=(HammingWindow(width=6, memory=8, band=1), HammingWindow(width=18, memory=48, band=3)),
    expectation_horizon=1 << 13,
    frame_switch=0.002,
    gene_start=0.0,
    hidden=(),
)

_BEST = _DEFAULT._replace(
    name="best",
    known_answer="74205ec5ca56abaa",
    seeds=(
        Seed(
            pattern="221",
            extra_bits=-4,
            fewest_bits=14,
            insert_period=1,
            lookup_period=1,
            tolerance=15,
            picks=2,
        ),
        Seed(
            pattern="2",
            extra_bits=-3,
            fewest_bits=16,
            insert_period=2,
            lookup_period=1,
            tolerance=14,
            picks=1,
        ),
        Seed(
            pattern="1121",
            extra_bits=-3,
            fewest_bits=16,
            insert_period=2,
            lookup_period=1,
            tolerance=14,
            picks=1,
        ),
        Seed(
            pattern="220",
            extra_bits=-3,
            fewest_bits=16,
            insert_period=2,
            lookup_period=1,
            tolerance=16,
            picks=1,
        ),
    ),
    index_bytes=1800 * _MIB,
    index_bytes_per_base=4,
    own_period=1,
    indels=Indels(period=1, tries=6, retry=3, words=2, run=3, window=3, recent=2, earlier=12),
    slots=40,
    heads=3,
    windows=(HammingWindow(width=12, memory=0, band=1), HammingWindow(width=16, memory=32, band=2)),
    frame_states=16,
    frame_orders=(
        FrameOrder(order=5, pseudocount=1.0),
        FrameOrder(order=1, pseudocount=4.0),
        FrameOrder(order=3, pseudocount=1.0),
        FrameOrder(order=6, pseudocount=4.0),
    ),
    contexts=(
        Context(order=1, period=1, pseudocount=1.0, decay=0.05),
        Context(order=2, period=1, pseudocount=1.0, decay=0.02),
        Context(order=4, period=1, pseudocount=0.5, decay=0.03),
        Context(order=6, period=1, pseudocount=0.5, decay=0.05),
        Context(order=0, period=3, pseudocount=1.0, decay=0.03),
        Context(order=1, period=3, pseudocount=1.0, decay=0.04),
        Context(order=2, period=3, pseudocount=1.0, decay=0.05),
        Context(order=9, period=1, pseudocount=4.0, decay=0),
        Context(order=11, period=1, pseudocount=2.0, decay=0),
    ),
    substitutions=(
        Substitution(behind=2, ahead=3, by_codon=True),
        Substitution(behind=1, ahead=2, by_codon=False),
    ),
    extra_inputs=8,
    hidden=(48, 32),
    learning=Learning(period=1, eager_steps=0, batch=4, early_rate=0.0005, late_rate=0.00015, halfway=1000),
)

# By recipe id.
RECIPES = {1: _FAST, 2: _DEFAULT, 3: _BEST}
