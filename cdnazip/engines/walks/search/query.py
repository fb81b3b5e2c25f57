"""The letters that walks are sought for, as packed bases and the runs of other letters."""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import kernel
from cdnazip.kernels.simd import Array, element, i64, load, mask_bits, trailing_zeros, u64
from cdnazip.sequence.packed import MARGIN, WORD, squeeze

_A, _C, _G, _T = b"ACGT"


class Query(NamedTuple):
    """Letter `n` is at place `MARGIN + n`. A run's letters hold their places with arbitrary bases."""

    words: Array
    runs: Array  # int64 [run, (start, stop, letter)], of which none crosses from one record to the next
    bounds: Array  # int64: the places at which the records start, and the last one's end
    opens_sample: Array  # uint8 [record]: where a sample is known to start, as at the start of a file


def read_query(letters: Array, ends: Array, opens_sample: Array) -> Query:
    """`letters` has 32 bytes of slack. `ends` counts the letters up to the end of each record."""
    count = int(ends[-1]) if len(ends) else 0
    words = np.empty((count + 2 * MARGIN) // WORD + 2, np.uint64)
    words[:2] = words[-4:] = 0
    runs, bounds = np.empty((1 << 10, 3), np.int64), np.concatenate([[0], ends]) + MARGIN
    while (found := _pack(letters, bounds, words, runs)) > len(runs):
        runs = np.empty((found, 3), np.int64)
    if spare := -count % WORD:  # habits hash whole words, and must not depend on what the slack held
        words[(MARGIN + count) // WORD] &= (1 << 2 * (WORD - spare)) - 1
    return Query(words, runs[:found], bounds, opens_sample)


@kernel
def _pack(letters: Array, bounds: Array, words: Array, runs: Array) -> int:
    """Returns the number of runs, whether or not there was room for them."""
    found = record = run_stop = i64(0)
    end = bounds[-1]
    for place in range(MARGIN, end, WORD):
        chunk = load(letters, place - MARGIN, WORD)
        words[u64(place >> 5)] = squeeze((chunk >> 1 ^ chunk >> 2) & 3)
        others = mask_bits((chunk != _A) & (chunk != _C) & (chunk != _G) & (chunk != _T))
        while others and run_stop < place + WORD:
            start, others = place + trailing_zeros(others), others & others - 1
            if run_stop <= start < end:
                while bounds[record] <= start:
                    record += 1
                letter, run_stop = element(letters, start - MARGIN), start + 1
                while run_stop < bounds[record] and element(letters, run_stop - MARGIN) == letter:
                    run_stop += 1
                row = u64(min(found, len(runs) - 1))
                runs[row, 0], runs[row, 1], runs[row, 2], found = start, run_stop, letter, found + 1
    return found
