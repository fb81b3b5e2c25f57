"""How a sequence is cut into stripes. It follows from the sequence, never from the machine."""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.seeded.state import padded
from cdnazip.engines.seeded.text import LONGEST_ROUND
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES
from cdnazip.kernels.simd import Array, load, mask_bits, popcount, u64
from cdnazip.sequence.alphabet import Bases

SKEWS = 32
_PROBES = 12
_PROBE_BASES = 32
_SHORTEST_STRIPE = 1 << 12
# From these many bases on there are 2, 4 and 8 groups, which is the most threads that can help.
_GROUP_THRESHOLDS = (1 << 20, 1 << 26, 1 << 28)


class Striping(NamedTuple):
    starts: Array  # int64, 16 for each group
    lengths: Array  # 0 for an idle lane
    round_steps: int

    @property
    def groups(self) -> int:
        return len(self.starts) // LANES


def stripe_count(bases: int) -> int:
    """A power of two."""
    if bases < LANES * _SHORTEST_STRIPE:
        return 1 << max((bases // _SHORTEST_STRIPE).bit_length() - 1, 0)
    return LANES << sum(bases >= threshold for threshold in _GROUP_THRESHOLDS)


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
