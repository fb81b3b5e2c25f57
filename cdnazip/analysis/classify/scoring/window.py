"""The part of a query that is being scored, on the strand that is scored."""

from typing import NamedTuple

from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.lanes import code_length
from cdnazip.kernels.simd import Array, element, f32, f64, gather, i64, lane, splat, u8, u32, u64
from cdnazip.sequence.alphabet import Bases

WINDOW = 256  # bases at most
HISTORY = 64  # bases kept from before the window
_SIZE = HISTORY + WINDOW + 64


class Window(NamedTuple):
    """HISTORY bases, the window, then zeros. Before a query's start the history is zeros too."""

    bases: Array  # uint8
    packed: Array  # the same, four to a byte


def new_window() -> Window:
    return Window(aligned_zeros(_SIZE, u8), aligned_zeros(_SIZE // 4, u8))


@kernel
def reverse_comes_first(query: Bases) -> bool:
    """Of a query's two strands, the one that sorts first is scored."""
    for at in range((len(query) + 1) // 2):
        opposite = query[len(query) - 1 - at] ^ 3
        if opposite != query[at]:
            return opposite < query[at]
    return False


@kernel
def fill_window(window: Window, query: Bases, reverse: bool, start: int, size: int) -> None:
    for at in range(_SIZE):
        window.bases[at] = 0
    for at in range(max(start - HISTORY, 0), start + size):
        base = element(query, len(query) - 1 - at) ^ 3 if reverse else element(query, at)
        window.bases[u64(at - start + HISTORY)] = base
    for byte in range(_SIZE // 4):
        four = window.bases[4 * byte : 4 * byte + 4]
        window.packed[byte] = four[0] | four[1] << 2 | four[2] << 4 | four[3] << 6


SPAN = 28  # bases that `read_span` returns


@kernel
def read_span(packed: Array, position: int) -> int:
    """SPAN bases from `position`, the earliest in the lowest bits."""
    stored = lane(gather(packed, splat(u32(position >> 2), 1), i64), 0)
    return stored >> 2 * (position & 3) & (1 << 2 * SPAN) - 1


@kernel
def bits_of(probability: float) -> float:
    return f64(lane(code_length(splat(f32(probability), 1)), 0))
