"""The last records as Hamming experts on whether a column holds a base.

Each has two weights, which forget its mismatches at different rates. Part of the format.
"""

from typing import NamedTuple

import numpy as np

from cdnazip.kernels.jit import aligned_zeros, kernel
from cdnazip.kernels.simd import Array, Vector, element, f32, load, splat, store, total, u32, u64, where

WORD = 32  # members in a word of Experts.votes, and in a vector
_BIT_OF_LANE = np.uint32(1) << np.arange(WORD, dtype=np.uint32)
MEMORIES = 2
# For each memory: what a mismatch leaves of a weight, and the share of all weight that is spread evenly.
_PENALTY = np.array([0.25, 0.03], np.float32)
_SHARE = np.array([2.0**-14, 2.0**-7], np.float32)


class Experts(NamedTuple):
    words: int
    votes: Array  # uint32 [site, word]: a bit for each member, set where it has no base
    weights: Array  # float32 [memory, member]
    sums: Array  # float32 [memory, vote]


def new_experts(members: int, sites: int) -> Experts:
    votes, weights = (
        np.zeros(sites * members // WORD, np.uint32),
        aligned_zeros(MEMORIES * members, np.float32),
    )
    return Experts(members // WORD, votes, weights, np.zeros(2 * MEMORIES, np.float32))


@kernel
def reset_weights(experts: Experts) -> None:
    for at in range(0, len(experts.weights), WORD):
        store(experts.weights, at, splat(f32(1) / f32(experts.words * WORD), WORD))


@kernel
def _votes(word: int) -> Vector:
    return load(_BIT_OF_LANE, 0, WORD) & u32(word) != 0


@kernel
def poll(experts: Experts, site: int, memory: int) -> float:
    """The share of the weight that expects no base here."""
    against = towards = splat(f32(0), WORD)
    for word in range(experts.words):
        votes = _votes(element(experts.votes, site * experts.words + word))
        weights = load(experts.weights, (memory * experts.words + word) * WORD, WORD)
        against, towards = where(votes, against, against + weights), where(votes, towards + weights, towards)
    no, yes = total(against), total(towards)
    experts.sums[u64(2 * memory)], experts.sums[u64(2 * memory + 1)] = no, yes
    return yes / (no + yes)


@kernel
def reweigh(experts: Experts, site: int, memory: int, outcome: int) -> None:
    """After `poll`. The weights come to sum to 1."""
    penalty, share = element(_PENALTY, memory), element(_SHARE, memory)
    right, wrong = (
        element(experts.sums, 2 * memory + outcome),
        element(experts.sums, 2 * memory + 1 - outcome),
    )
    scale = (f32(1) - share) / (right + wrong * penalty)
    if_right, if_wrong, floor = (
        splat(scale, WORD),
        splat(scale * penalty, WORD),
        share / f32(experts.words * WORD),
    )
    for word in range(experts.words):
        mistaken = _votes(element(experts.votes, site * experts.words + word) ^ -outcome)
        at = (memory * experts.words + word) * WORD
        store(
            experts.weights, at, load(experts.weights, at, WORD) * where(mistaken, if_wrong, if_right) + floor
        )


@kernel
def set_vote(experts: Experts, site: int, member: int, vote: int) -> None:
    at, bit = site * experts.words + (member >> 5), member & WORD - 1
    experts.votes[u64(at)] = element(experts.votes, at) & ~(1 << bit) | vote << bit


@kernel
def copy_votes(experts: Experts, source: int, site: int) -> None:
    for word in range(experts.words):
        experts.votes[u64(site * experts.words + word)] = element(
            experts.votes, source * experts.words + word
        )
