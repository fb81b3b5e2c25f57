"""Reads drawn from genomes, with errors of known kinds, and a genome with repeats like a human one."""

from collections.abc import Iterator

import numpy as np

from cdnazip.sequence.alphabet import Bases

READ = 150
_ROW = 3000  # bases that hold one copy of each interspersed repeat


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


def humanlike_chromosomes(count: int, size: int, random: np.random.Generator) -> Iterator[Bases]:
    """A tenth is copies of one 300-base element, like Alu, and a sixth is pieces of one of 6 kb, like L1.
    Copies are 1 to 20% from their element. Another 3% is a satellite, and 1% is simple repeats."""
    short, long, monomer = (random.integers(4, size=each, dtype=np.uint8) for each in (300, 6000, 171))
    short[-20:] = 0
    pieces = np.lib.stride_tricks.sliding_window_view(long, 500)

    def diverge(copies: Bases, *shares: float) -> None:
        chances = (random.choice(shares, (len(copies), 1)) * 256 * 4 / 3).astype(np.uint8)
        lots = random.integers(256, size=copies.shape, dtype=np.uint8)
        copies ^= (lots < chances) * random.integers(4, size=copies.shape, dtype=np.uint8)

    for _ in range(count):
        rows = np.frombuffer(random.bytes(size // _ROW * _ROW), np.uint8).reshape(-1, _ROW) & np.uint8(3)
        rows[:, :300], rows[:, 1500:2000] = short, pieces[random.integers(len(pieces), size=len(rows))]
        rows[:, 800:830] = np.tile(rows[:, 800:802], 15)
        diverge(rows[:, :300], 0.01, 0.06, *[0.1] * 5, *[0.14] * 3)
        diverge(rows[:, 1500:2000], 0.01, 0.04, 0.08, 0.12, 0.16, 0.2, 0.2)
        satellite = rows[: len(rows) * 3 // 100]
        satellite[:] = np.resize(monomer, satellite.shape)
        diverge(satellite, 0.01, 0.02, 0.15)
        yield rows.ravel()
