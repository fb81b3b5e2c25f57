"""Bases as the numbers 0 to 3.

A, C, G, T are 0, 1, 2, 3, so `base ^ 3` is the complement and `base ^ 2` the transition.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bases = NDArray[np.uint8]

LETTERS = b"ACGT"


def reverse_complement(bases: Bases) -> Bases:
    return bases[::-1] ^ np.uint8(3)


def pack(bases: Bases) -> NDArray[np.uint8]:
    """Four bases to a byte, the earliest in the lowest bits."""
    fours = np.concatenate([bases, np.zeros(-len(bases) % 4, np.uint8)]).view("<u4")
    fours *= np.uint32(0x01041040)
    fours >>= np.uint32(24)
    return fours.astype(np.uint8)


def unpack(packed: NDArray[np.uint8], count: int) -> Bases:
    bases = packed[:, None] >> np.array([0, 2, 4, 6], np.uint8)
    bases &= np.uint8(3)
    return bases.ravel()[:count]


class Alphabet(NamedTuple):
    name: str
    letters: str  # in the order of their codes
    unknown: str  # letters that hold a place in a sequence but have no code

    def spell(self, codes: Bases) -> str:
        return np.frombuffer(self.letters.encode(), np.uint8)[codes].tobytes().decode()


DNA = Alphabet("DNA", LETTERS.decode(), "NRYKMSWBDHVX-.*?~_")
PROTEIN = Alphabet("protein", "ACDEFGHIKLMNPQRSTVWY", "XBZ-.*?~")
