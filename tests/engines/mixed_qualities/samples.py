"""Made-up reads whose qualities depend on what a model should notice."""

import numpy as np

from cdnazip.engines.mixed_qualities import Reads

STRENGTHS = ["fast", "default", "best"]


def reads_of(lengths, seed=0, paired=False, flagged=False):
    random, count = np.random.default_rng(seed), int(np.sum(lengths))
    letters = random.choice(np.frombuffer(b"ACGT" * 8 + b"acgtN.R\xff", np.uint8), count)
    return Reads(
        np.array(lengths, np.int64), letters, paired, random.random(count) < 0.1 if flagged else None
    )


def drifting(reads, levels=40, seed=0, lowest=33):
    """Each quality lies near the one before."""
    steps = np.random.default_rng(seed).integers(-1, 2, len(reads.letters))
    return (np.cumsum(steps) % levels + lowest).astype(np.uint8)


def by_place(reads, seed=0):
    """Two equally likely qualities at each place of each mate: one bit each."""
    lengths = reads.lengths
    places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    mates = np.repeat(np.arange(len(lengths)) % 2, lengths)
    return (40 + places * 7 % 5 + 3 * mates + np.random.default_rng(seed).integers(0, 2, len(places))).astype(
        "u1"
    )
