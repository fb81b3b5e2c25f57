"""Code lengths along records, as means in intervals. A long sequence's track comes in pieces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cdnazip.errors import InputError
from cdnazip.kernels.simd import Array
from cdnazip.sequence.records import Offsets, Records, offsets_of

_BLOCK_ROWS = 1 << 16
_ARRAYS = "records", "starts", "ends", "bits_per_base"


class Interval(NamedTuple):
    name: str
    start: int  # from 0
    end: int  # excluded
    bits_per_base: float


@dataclass(frozen=True, eq=False)
class Track:
    """Intervals are in original coordinates, and hold only bases. Iterating gives each `Interval`."""

    names: list[str]  # [record]
    lengths: Offsets  # [record], in original coordinates
    records: Offsets  # [interval], into `names`
    starts: Offsets  # [interval], from 0
    ends: Offsets  # [interval], excluded
    bits_per_base: NDArray[np.float64]  # [interval]
    kept_bits: NDArray[np.float32] | None  # [base], for all records end to end
    resumed: bool  # its first record is the last of the piece before

    def __iter__(self) -> Iterator[Interval]:
        rows = chain.from_iterable(zip(*columns, strict=True) for columns in self.in_columns())
        return map(tuple.__new__, repeat(Interval), rows)

    def in_columns(self) -> Iterator[list[list[Any]]]:
        """Some intervals at a time, as a list for each field of `Interval`."""
        for first in range(0, len(self.starts), _BLOCK_ROWS):
            records, *rest = (getattr(self, each)[first : first + _BLOCK_ROWS].tolist() for each in _ARRAYS)
            yield [list(map(self.names.__getitem__, records)), *rest]

    def _taking(self, chosen: Any) -> Self:
        return replace(self, **{each: getattr(self, each)[chosen] for each in _ARRAYS})

    def within(self, spans: dict[str, tuple[int, int]]) -> Self:
        """Only the intervals that overlap the span given for their record's name."""
        starts, stops = np.array([spans.get(name, (0, 0)) for name in self.names]).T
        chosen = (self.ends > starts[self.records]) & (self.starts < stops[self.records])
        bits = None if self.kept_bits is None else self.kept_bits[chosen.repeat(self.ends - self.starts)]
        return replace(self._taking(chosen), kept_bits=bits)


def in_windows(records: Records, names: list[str], bits: NDArray[np.float32], window: int) -> Track:
    """Windows lie at multiples of `window`, and are cut short wherever a letter is not a base."""
    first_bases, first_positions = records.stretch_offsets[:-1], records.stretch_positions
    end_positions = first_positions + np.diff(records.stretch_offsets)
    windows_touched = (end_positions - 1) // window - first_positions // window + 1
    stretch = np.repeat(np.arange(len(first_bases)), windows_touched)
    grid = np.arange(len(stretch)) + (first_positions // window - offsets_of(windows_touched)[:-1])[stretch]
    starts = np.maximum(grid * window, first_positions[stretch])
    ends = np.minimum((grid + 1) * window, end_positions[stretch])
    means = np.add.reduceat(bits, offsets_of(ends - starts)[:-1], dtype=np.float64) / (ends - starts)
    owners = (np.searchsorted(records.offsets, first_bases, "right") - 1)[stretch]
    return Track(names, records.lengths, owners, starts, ends, means, bits, records.resumed is not None)


def merged(pieces: Iterable[Track], label: Callable[[Track], Array]) -> Iterator[Track]:
    """Intervals that touch and have one label become one, even across pieces. `kept_bits` stay in place."""
    held = None
    for piece in pieces:
        if held is not None:
            if piece.resumed and len(held.records) and held.records[-1] == len(held.names) - 1:
                arrays: Any = {a: np.append(getattr(held, a)[-1], getattr(piece, a)) for a in _ARRAYS}
                arrays["records"][0] = 0
                held, piece = held._taking(slice(-1)), replace(piece, **arrays)
            yield held
        held = _merged(piece, label(piece))
    if held is not None:
        yield held


def _merged(track: Track, labels: Array) -> Track:
    goes_on = (
        (np.diff(track.records) == 0) & (track.starts[1:] == track.ends[:-1]) & (labels[1:] == labels[:-1])
    )
    if not goes_on.any():
        return track
    firsts = np.flatnonzero(np.append(True, ~goes_on))
    ends = track.ends[np.append(firsts[1:], len(labels)) - 1]
    bits = np.add.reduceat(track.bits_per_base * (track.ends - track.starts), firsts)
    return replace(track._taking(firsts), ends=ends, bits_per_base=bits / (ends - track.starts[firsts]))


def regions_of(
    pieces: Iterable[Track], below: float | None, above: float | None, min_length: int = 0
) -> Iterator[Track]:
    """The runs of intervals whose means are all under `below`, or all over `above`."""
    check_thresholds(below, above)
    low, high = -np.inf if below is None else below, np.inf if above is None else above
    passing = (
        replace(piece._taking((piece.bits_per_base < low) | (piece.bits_per_base > high)), kept_bits=None)
        for piece in pieces
    )
    runs = merged(passing, lambda piece: piece.bits_per_base < low)
    return (piece._taking(piece.ends - piece.starts >= min_length) for piece in runs)


def check_thresholds(below: float | None, above: float | None) -> None:
    given = [each for each in (below, above) if each is not None]
    if not given or not all(each >= 0 for each in given):
        raise InputError("regions need a threshold, below or above, of 0 bits/base or more")
    if given != sorted(given):
        raise InputError(
            f"every window is below {below:g} or above {above:g}: were they meant the other way?"
        )


def concatenated(pieces: Sequence[Track]) -> Track:
    names: list[str] = []
    lengths: list[int] = []
    records = []
    for piece in pieces:
        if piece.resumed:
            del names[-1], lengths[-1]
        records.append(piece.records + len(names))
        names += piece.names
        lengths += piece.lengths.tolist()
    starts, ends, means = (np.concatenate([getattr(piece, each) for piece in pieces]) for each in _ARRAYS[1:])
    kept = [piece.kept_bits for piece in pieces if piece.kept_bits is not None]
    bits = np.concatenate(kept) if len(kept) == len(pieces) else None
    return Track(names, np.array(lengths), np.concatenate(records), starts, ends, means, bits, False)
