"""The code lengths of a sequence's bases, and their means in windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cdnazip.sequence.records import Offsets, Records, offsets_of


@dataclass(frozen=True, eq=False)
class Track:
    """Intervals are windows in original coordinates, cut short wherever a letter is not a base."""

    source: str
    names: list[str]  # [record]
    lengths: Offsets  # [record], in original coordinates
    bits: NDArray[np.float32]  # [base], for all records end to end
    records: Offsets  # [interval], into `names`
    starts: Offsets  # [interval], from 0
    ends: Offsets  # [interval], excluded
    bits_per_base: NDArray[np.float64]  # [interval]

    @classmethod
    def in_windows(cls, records: Records, bits: NDArray[np.float32], window: int) -> Self:
        first_bases, first_positions = records.stretch_offsets[:-1], records.stretch_positions
        end_positions = first_positions + np.diff(records.stretch_offsets)
        windows_touched = (end_positions - 1) // window - first_positions // window + 1
        stretch = np.repeat(np.arange(len(first_bases)), windows_touched)
        grid = (
            np.arange(len(stretch)) + (first_positions // window - offsets_of(windows_touched)[:-1])[stretch]
        )
        starts = np.maximum(grid * window, first_positions[stretch])
        ends = np.minimum((grid + 1) * window, end_positions[stretch])
        means = np.add.reduceat(bits, offsets_of(ends - starts)[:-1]) / (ends - starts)
        owners = (np.searchsorted(records.offsets, first_bases, "right") - 1)[stretch]
        return cls(records.source, records.names, records.lengths, bits, owners, starts, ends, means)
