"""Where sixteen stripes stand in the sequence, and the bases that they have just passed."""

from typing import NamedTuple

from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import get, put, rows
from cdnazip.kernels.simd import Array, Vector, i64, u32

WORD = 16  # bases in a 32-bit word, the earliest in the lowest bits
RECENT_WORDS = 4


class Stripes(NamedTuple):
    clock: Array  # int64 [1]: steps since the stripes started
    start: Array  # uint32 row: each stripe's first position in the text
    length: Array  # uint32 row: a lane past its length is idle, and teaches the model nothing
    recent: Array  # uint32 rows: the last bases, newest word first
    reverse: Array  # uint32 rows: the reverse complement of the two newest words, in its own reading order


def new_stripes() -> Stripes:
    return Stripes(aligned_zeros(1, i64), rows(1, u32), rows(1, u32), rows(RECENT_WORDS, u32), rows(2, u32))


@kernel
def position(stripes: Stripes) -> Vector:
    """Of the base to be predicted."""
    return get(stripes.start, 0) + stripes.clock[0]


@kernel
def is_active(stripes: Stripes) -> Vector:
    return get(stripes.length, 0) > stripes.clock[0]


@kernel
def append(stripes: Stripes, base: Vector) -> None:
    carry = base
    for word in range(RECENT_WORDS):
        before = get(stripes.recent, word)
        put(stripes.recent, word, before >> 2 | carry << 30)
        carry = before
    earlier = get(stripes.reverse, 1)
    put(stripes.reverse, 0, get(stripes.reverse, 0) << 2 | earlier >> 30)
    put(stripes.reverse, 1, earlier << 2 | base ^ 3)
    stripes.clock[0] += 1
