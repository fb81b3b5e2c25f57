"""How a sequence is cut into stripes. It follows from the sequence, never from the machine."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.seeded.state import padded
from cdnazip.engines.seeded.text import LONGEST_ROUND
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import Array, load, mask_bits, popcount, trailing_zeros, u64, unrolled
from cdnazip.sequence.alphabet import Bases

SKEWS = 32
_PROBES = 12
_PROBE_BASES = 32
_SHORTEST_STRIPE = 1 << 12
# From these many bases on there are 2, 4 and 8 groups, which is the most threads that can help.
_GROUP_THRESHOLDS = (1 << 20, 1 << 26, 1 << 28)
_FOUR_GROUPS_FROM = 1 << 22  # by choice. Each group starts with a spell of slow learning.
# A set of five strains costs 0.7% more in four groups. Samples of the bases tell it from a single genome.
_MARK = (0, 1, 0, 3, 2, 3)  # ACATGT, which is the same on both strands
_FLANK = 12  # bases of a sample on either side of its mark
_MOST_SAMPLES_EVERY = 128  # bases
_MOST_REPEATS = 0.2  # of the samples
_SCAN = 32  # bases in a vector


class Striping(NamedTuple):
    starts: Array  # int64, 16 for each group
    lengths: Array  # 0 for an idle lane
    round_steps: int

    @property
    def groups(self) -> int:
        return len(self.starts) // LANES


def stripe_count(bases: int) -> int:
    """The fewest that a payload may have: a power of two."""
    if bases < LANES * _SHORTEST_STRIPE:
        return 1 << max((bases // _SHORTEST_STRIPE).bit_length() - 1, 0)
    return LANES << sum(bases >= threshold for threshold in _GROUP_THRESHOLDS)


def is_allowed(stripes: int, bases: int) -> bool:
    """An encoder may take more stripes wherever there are several groups."""
    fewest = stripe_count(bases)
    return stripes == fewest or stripes > fewest > LANES


def choose_stripes(bases: Bases, *, has_reference: bool) -> int:
    """Four groups where they cost about 0.1% more than two, which is where most of the bases are new."""
    fewest = stripe_count(len(bases))
    if fewest > 2 * LANES or len(bases) < _FOUR_GROUPS_FROM or has_reference:
        return fewest
    samples = np.empty(len(bases) // _MOST_SAMPLES_EVERY, np.int64)
    samples = np.sort(samples[: _sample_words(bases, samples)])
    repeats = np.count_nonzero(samples[1:] == samples[:-1])
    return 4 * LANES if repeats < _MOST_REPEATS * len(samples) else fewest


@kernel
def _sample_words(bases: Bases, samples: Array) -> int:
    """The bases around each `_MARK`, so that copies on either strand are sampled alike. Returns how many."""
    count = 0
    for start in range(_FLANK, len(bases) - 2 * _SCAN, _SCAN):
        marked = -1
        for offset in unrolled(range(len(_MARK))):
            marked &= mask_bits(load(bases, start + offset, _SCAN) == _MARK[offset])
        while marked and count < len(samples):
            first, size = start + trailing_zeros(marked) - _FLANK, len(_MARK) + 2 * _FLANK
            forward = reverse = 0
            for at in range(size):
                forward = forward << 2 | bases[first + at]
                reverse = reverse << 2 | bases[first + size - 1 - at] ^ 3
            samples[count] = min(forward, reverse)
            count, marked = count + 1, marked & marked - 1
    return count


def cut_into_stripes(bases: int, stripes: int, skew: int = 0) -> Striping:
    """Equal stripes, each lengthened by `skew` rounds at the cost of the last."""
    even = padded(-(-bases // stripes))
    # Two copies that are coded within a round of each other are both paid for, so rounds are short.
    # Threads synchronise twice a round, which sets a floor.
    round_steps = min(max(1 << (even >> 12).bit_length(), 32 if stripes <= LANES else 128), LONGEST_ROUND)
    length = even + skew * round_steps
    starts = np.minimum(np.arange(max(stripes, LANES)) * length, bases)
    return Striping(starts, np.minimum(bases - starts, length), round_steps)


def choose_skew(bases: Bases, stripes: int) -> int:
    """The least skew at which fewest stripes run level with a copy of themselves, as in a set of strains."""
    fewest, chosen = None, 0
    for skew in range(SKEWS if stripes > 1 else 0):
        striping = cut_into_stripes(len(bases), stripes, skew)
        probes = np.zeros(len(striping.starts), u64)
        reach = striping.round_steps + 2 * _PROBE_BASES
        level = _count_level_copies(bases, striping.starts, striping.lengths, reach, probes)
        if fewest is None or level < fewest:
            fewest, chosen = level, skew
        if level < _PROBES:  # a pair that is level throughout counts twice at every probe
            break
    return chosen


@kernel
def _count_level_copies(bases: Bases, starts: Array, lengths: Array, reach: int, probes: Array) -> int:
    """At a few moments, how many stripes pass within `reach` steps what another is reading just then."""
    found = 0
    for moment in range(_PROBES):
        step = reach + (lengths[0] - 2 * reach - _PROBE_BASES) * moment // _PROBES
        end = step + _PROBE_BASES
        for stripe in range(len(starts)):
            probes[stripe] = ~u64(0) - u64(stripe + 1)
            if end + reach <= lengths[stripe]:
                for at in range(starts[stripe] + step, starts[stripe] + end):
                    probes[stripe] = probes[stripe] << u64(2) | bases[at]
        for stripe in range(len(starts)):
            if end + reach <= lengths[stripe]:
                found += _passes_a_probe(
                    bases[starts[stripe] + step - reach : starts[stripe] + end + reach], probes, stripe
                )
    return found


@kernel
def _passes_a_probe(bases: Bases, probes: Array, own: int) -> bool:
    window = u64(0)
    for base in bases:
        window = window << u64(2) | base
        equal = 0
        for first in range(0, len(probes), LANES):
            equal += popcount(mask_bits(load(probes, first, LANES) == window))
        if equal > (probes[own] == window):
            return True
    return False
