"""One array of counts for each group, and the synchronisations that pool what the groups have counted.

A *shared* table is the same in all groups after a synchronisation, where its old counts also fade.
That is frequent at first and for small tables. A *local* table belongs to single stripes and is never pooled.
"""

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, floats
from cdnazip.kernels.simd import Array, f32, i64, leading_zeros, load, store

_START, _SIZE, _HORIZON = range(3)
_TINY = 1e-6  # keeps fading counts clear of the denormal range


class TableSpace:
    """Hands out places in the array."""

    def __init__(self, bases: int) -> None:
        self.size = 0
        self.local_parts: list[slice] = []
        self._bases = bases
        self._shared: list[tuple[int, int, int]] = []

    def affordable_order(self, order: int) -> int:
        """No more contexts than there are bases to count in them."""
        return min(order, max(self._bases.bit_length() // 2 - 1, 4))

    def local(self, size: int) -> int:
        self.local_parts.append(self._reserve(size))
        return self.local_parts[-1].start

    def shared(self, size: int, horizon: int) -> int:
        """A table whose counts fade over about `horizon` bases."""
        part = self._reserve(size)
        self._shared.append((part.start, part.stop - part.start, horizon))
        return part.start

    def _reserve(self, size: int) -> slice:
        start = self.size
        self.size += size + -size % LANES
        return slice(start, self.size)

    def schedule(self) -> Array:
        return np.array(self._shared, i64)


@kernel
def sync_interval(rounds: int, shortest: int, longest: int) -> int:
    """A power of two near a sixteenth of the rounds so far: each thread can tell when one is due."""
    return 1 << 63 - leading_zeros(max(min(rounds // 16, longest), shortest, 1))


@kernel
def pool_tables(
    tables: Array, schedule: Array, rounds: int, round_bases: int, share: int, shares: int
) -> None:
    """One thread's share of the synchronisations that are due.

    `tables` has a row for each group. With several groups, one more holds the counts as last pooled.
    """
    copies, width = tables.shape
    for table in range(len(schedule)):
        start, size, horizon = schedule[table]
        interval = sync_interval(rounds, size * copies // (4 * round_bases), horizon // (4 * round_bases))
        if rounds % interval == 0:
            fade = f32(horizon) / f32(horizon + interval * round_bases)
            for row in range(size // LANES * share // shares, size // LANES * (share + 1) // shares):
                at = start + row * LANES
                common = load(tables, (copies - 1) * width + at, LANES)
                gained = floats(_TINY)
                for group in range(copies - 1):
                    gained += load(tables, group * width + at, LANES) - common
                for copy in range(copies):
                    store(tables, copy * width + at, (common + gained) * fade)


@kernel
def average_weights(weights: Array, share: int, shares: int) -> None:
    groups, width = weights.shape
    for row in range(width // LANES * share // shares, width // LANES * (share + 1) // shares):
        summed = floats(0)
        for group in range(groups):
            summed += load(weights, group * width + row * LANES, LANES)
        for group in range(groups):
            store(weights, group * width + row * LANES, summed / groups)
