"""Sequence of any length, in the blocks that one run of the seeded model takes, as an archive has them."""

from collections.abc import Iterable, Iterator

import numpy as np

from cdnazip.errors import InputError
from cdnazip.levels import MAX_BASES
from cdnazip.sequence.alphabet import Bases

BLOCK_BASES = 1_000_000_000
MOST_GIVEN_BASES = MAX_BASES - 100_000_000  # leaves room for a block
_MOST_AT_ONCE = 0.9  # of the progress that is left, until the end is seen


def block_size(given: Bases | None) -> int:
    known = 0 if given is None else len(given)
    if known > MOST_GIVEN_BASES:
        raise InputError(f"a given sequence may have {MOST_GIVEN_BASES:,} bases, and this has {known:,}")
    return min(BLOCK_BASES, MAX_BASES - known)


def cut_into_blocks(pieces: Iterable[Bases], size: int) -> Iterator[tuple[Bases, bool]]:
    """The pieces end to end as blocks of `size`, and whether each is the last. No bases give no block."""
    first: Bases | None = None  # a block that one piece fills is not copied
    gathered = bytearray()
    for piece in pieces:
        while len(piece):
            held = len(gathered) if first is None else len(first)
            if held == size:
                yield np.frombuffer(gathered, np.uint8) if first is None else first, False
                first, gathered, held = None, bytearray(), 0
            part, piece = piece[: size - held], piece[size - held :]
            if not held:
                first = part
                continue
            if first is not None:
                gathered, first = bytearray(first.data), None
            gathered += part.data
    if first is not None or gathered:
        yield np.frombuffer(gathered, np.uint8) if first is None else first, True


class Gauge:
    """Deals out a sample's share of the progress among its parts, before its length is known."""

    def __init__(self, share: float, rough_size: int) -> None:
        self.left, self._for_each_base = share, share / (rough_size or 4 * BLOCK_BASES)

    def take(self, bases: int, is_last: bool) -> float:
        taken = self.left if is_last else min(bases * self._for_each_base, self.left * _MOST_AT_ONCE)
        self.left -= taken
        return taken
