"""Reads drawn from genomes, with errors of known kinds."""

import numpy as np

from cdnazip.sequence.alphabet import Bases

READ = 150


def draw_reads(
    bases: Bases, count: int, random: np.random.Generator, redrawn: float = 0.1, length: int = READ
) -> Bases:
    """From anywhere on either strand."""
    starts = random.integers(len(bases) - length, size=count)
    reads = np.lib.stride_tricks.sliding_window_view(bases, length)[starts]
    reads[::2] = reads[::2, ::-1] ^ 3
    noise = random.integers(4, size=reads.shape, dtype=np.uint8)
    return np.where(random.random(reads.shape, np.float32) < redrawn, noise, reads)


def draw_long_reads(
    bases: Bases, count: int, random: np.random.Generator, errors: float = 0.15, length: int = 5000
) -> list[Bases]:
    """Of the errors, two in five are insertions, as many are deletions, and the rest substitutions."""
    reads = []
    for read in draw_reads(bases, count, random, 0, length):
        kinds = random.choice(4, length, p=[1 - errors, 0.2 * errors, 0.4 * errors, 0.4 * errors])
        read ^= random.integers(1, 4, length, dtype=np.uint8) * (kinds == 1)
        copies = np.array([1, 1, 2, 0])[kinds]
        noisy = read.repeat(copies)
        noisy[copies.cumsum()[copies == 2] - 1] = random.integers(4, size=np.sum(copies == 2))
        reads.append(noisy)
    return reads
