"""What one sequence has verbatim from another, which the model may fail to find.

The model keeps a few places for each seed. Among thousands of near copies, as in deep reads or a satellite,
the exact one is seldom among those, and every read's place and every error would be paid for again.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, u64
from cdnazip.sequence.alphabet import Bases, reverse_complement
from cdnazip.sequence.records import Offsets, take_pieces

_WINDOW, _STRIDE = 1024, 256  # a copy is found if it holds one of the other's windows
_FACTOR = 0x9E3779B97F4A7C15  # of a polynomial hash
_OLDEST_FACTOR = pow(_FACTOR, _WINDOW, 1 << 64)
_OCCURRENCE_FACTOR = 0xBF58476D1CE4E5B9


class Parts(NamedTuple):
    """A sequence's records end to end."""

    bases: Bases
    offsets: Offsets
    keys: Array  # uint64 [record]: of its bases on either strand, and of how often those came before

    def without_records_of(self, other: "Parts") -> Bases:
        """Each record of `other` stands for one that is the same, wherever it is."""
        is_own = self._is_own(other)
        return self.bases if is_own.all() else take_pieces((self.bases, self.offsets), is_own)[0]

    def length_without(self, other: "Parts") -> int:
        return int(np.diff(self.offsets) @ self._is_own(other))

    def _is_own(self, other: "Parts") -> Array:
        return np.isin(self.keys, other.keys, assume_unique=True, invert=True)


def parts_of(bases: Bases, offsets: Offsets) -> Parts:
    keys = np.empty(len(offsets) - 1, u64)
    _hash_records(bases, offsets, keys)
    order = np.argsort(keys)
    occurrences = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    keys[order] += occurrences.astype(u64) * u64(_OCCURRENCE_FACTOR)
    return Parts(bases, offsets, keys)


class LongCopies:
    """Finds the long stretches that are in `known`, on either strand."""

    def __init__(self, known: Bases) -> None:
        self._text = np.concatenate([known, reverse_complement(known)])
        windows = len(self._text) // _STRIDE + 1
        self._table = np.zeros((4 << windows.bit_length(), 2), u64)
        _enter_windows(self._text, self._table)

    def taken_from(self, bases: Bases) -> tuple[Bases, float]:
        """The other bases, and the bits that say where each copy starts, where it ends and what it is of."""
        spans = np.empty((len(bases) // _WINDOW, 2), i64)
        count = _find_copies(self._text, self._table, bases, spans)
        offsets = np.concatenate([[0], spans[:count].ravel(), [len(bases)]])
        rest, _ = take_pieces((bases, offsets), np.arange(2 * count + 1) % 2 == 0)
        return rest, count * float(2 * np.log2(len(bases)) + np.log2(len(self._text)))


@kernel
def _mixed(key: int, base: int) -> int:
    key = (key ^ u64(base + 1)) * u64(_FACTOR)
    return key ^ key >> u64(29)


@kernel
def _hash_records(bases: Bases, offsets: Offsets, keys: Array) -> None:
    for record in range(len(keys)):
        start, end = offsets[record], offsets[record + 1]
        forward = reverse = u64(0)
        for at in range(start, end):
            forward = _mixed(forward, element(bases, at))
            reverse = _mixed(reverse, element(bases, start + end - 1 - at) ^ 3)
        keys[record] = min(forward, reverse)


@kernel
def _rolled(key: int, bases: Bases, first: int, at: int) -> int:
    """The key of the window that ends with the base `at`, from the last one's. None starts before `first`."""
    oldest = u64(element(bases, at - _WINDOW) + 1) if at - _WINDOW >= first else u64(0)
    return (key + u64(element(bases, at) + 1) - oldest * u64(_OLDEST_FACTOR)) * u64(_FACTOR)


@kernel
def _slot_of(table: Array, key: int) -> int:
    """Its own, or an empty one. A slot has a key, and where the first window with that key ends."""
    slot = (key >> u64(32)) * u64(len(table)) >> u64(32)
    while table[slot, 1] and table[slot, 0] != key:
        slot = slot + u64(1) & u64(len(table) - 1)
    return slot


@kernel
def _enter_windows(text: Bases, table: Array) -> None:
    key = u64(0)
    for at in range(len(text)):
        key = _rolled(key, text, 0, at)
        if at + 1 >= _WINDOW and (at + 1) % _STRIDE == 0:
            slot = _slot_of(table, key)
            if table[slot, 1] == 0:
                table[slot, 0], table[slot, 1] = key, at + 1


@kernel
def _find_copies(text: Bases, table: Array, bases: Bases, spans: Array) -> int:
    """Return how many rows of `spans` were filled."""
    count, first, end, key = 0, i64(0), i64(0), u64(0)
    while end < len(bases):
        key, end = _rolled(key, bases, first, end), end + 1
        source = i64(table[_slot_of(table, key), 1])
        if source == 0:
            continue
        start, shift = end, source - end
        while start > max(first, -shift) and element(bases, start - 1) == element(text, start - 1 + shift):
            start -= 1
        if end - start < _WINDOW:  # only the keys are alike
            continue
        while end < min(len(bases), len(text) - shift) and element(bases, end) == element(text, end + shift):
            end += 1
        spans[count, 0], spans[count, 1] = start, end
        count, first, key = count + 1, end, u64(0)
    return count
