"""The chances of what may befall a base, under every pair of a divergence and a noise.

Noise is the sequencer's, and falls anywhere. Divergence is evolution's: it favours transitions, keeps the
share of G and C, comes in runs and, in a reading frame, spares the protein. So the chance of a substitution
depends on its *context*: its change, its effect on the codon, how common its new base is nearby, and whether
it follows another.
"""

import numpy as np

from cdnazip.kernels.simd import Array

# Errors a base, the share of them that are indels, and the prior without qualities and with them.
NOISES = np.array(
    [
        (0.0002, 0.02, 40, 70),
        (0.003, 0.02, 25, 15),
        (0.015, 0.02, 6, 1.5),
        (0.05, 0.02, 1.5, 0.1),
        (0.085, 0.01, 3, 0.1),
        (0.115, 0.01, 6, 0.1),
        (0.16, 0.02, 0.3, 0.01),
        (0.002, 0.7, 3, 4),
        (0.03, 0.7, 2, 1),
        (0.08, 0.7, 2, 0.5),
        (0.14, 0.7, 2, 0.5),
        (0.22, 0.7, 0.5, 0.1),
        (0.005, 0.4, 3, 4),
        (0.05, 0.4, 1, 0.5),
        (0.12, 0.4, 1, 0.3),
        (0.2, 0.45, 0.3, 0.1),
    ]
)

# Substitutions a base, the share of mutations that are transitions, how many times likelier a substitution
# is just after another, and what selection keeps of those that give a similar amino acid, and any other.
DIVERGENCES = np.array(
    [
        [
            (0.0, 0.6, 1.0, 1, 1),
            (0.01, 0.75, 1.7, 1, 1),
            (0.095, 0.47, 1.25, 1, 1),
            (0.2, 0.35, 1.3, 1, 1),
        ],
        [
            (0.037, 0.8, 1.7, 0.38, 0.085),
            (0.077, 0.67, 2.0, 0.42, 0.14),
            (0.127, 0.49, 1.45, 0.19, 0.055),
            (0.23, 0.37, 1.1, 0.4, 0.16),
        ],
    ]
)
PLAIN, FRAMED = range(2)  # the halves of DIVERGENCES
_INDELS_A_SUBSTITUTION = np.array([0.09, 0.009])
_GAP_GOES_ON = 0.3

MATCH, INSERTION, LONG_INSERTION, DELETION, LONG_DELETION = range(5)
CHANGES = EFFECTS = 3  # a change is the XOR of two bases, less one
SILENT, SIMILAR, RADICAL = range(EFFECTS)
# The share of nearby bases that are strong (G or C) if the new base is, and weak if it is weak.
COMMONNESS = np.array([0.3, 0.4, 0.5, 0.6, 0.7])

_AMINO_ACIDS = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"  # by codon, alphabetically
_SIMILAR_SETS = ("ILMV", "FWY", "DEQ", "KRQ", "AST", "AG", "NDS", "NHQ")


def _effect(codon: int, position: int, change: int) -> int:
    """A codon's first base is its highest."""
    one, other = _AMINO_ACIDS[codon], _AMINO_ACIDS[codon ^ change + 1 << 4 - 2 * position]
    if one == other:
        return RADICAL if one == "*" else SILENT
    return SIMILAR if any(one in each and other in each for each in _SIMILAR_SETS) else RADICAL


_FORWARD = np.array([_effect(*each) for each in np.ndindex(64, 3, CHANGES)], np.uint8).reshape(4, 4, 4, 3, -1)
# [strand, three bases of a packed word, position among them, change]
CODON_EFFECTS = np.stack([_FORWARD.transpose(2, 1, 0, 3, 4), _FORWARD[::-1, ::-1, ::-1, ::-1]]).reshape(
    2, 64, 3, CHANGES
)


def _shares_of_substitutions() -> Array:
    """[change, effect, commonness, framed, divergence]: a base's three add up to 1 on average."""
    _, transitions, _, similar, radical = np.moveaxis(DIVERGENCES, -1, 0)
    mutated = np.stack([(1 - transitions) / 2, transitions, (1 - transitions) / 2])
    kept = np.stack([np.ones_like(similar), similar, radical])
    effects = (CODON_EFFECTS[..., None] == np.arange(EFFECTS)).mean(axis=(0, 1, 2))  # [change, effect]
    # The first two changes swap a strong base and a weak one.
    swapping = 2 * COMMONNESS * (1 - COMMONNESS)
    means = np.einsum("cfd,ce,efd,cn->nfd", mutated, effects, kept, [swapping, swapping, 1 - swapping])
    return np.einsum("cfd,efd,n,nfd->cenfd", mutated, kept, COMMONNESS, 1 / means)


def event_chances(stated: float) -> tuple[Array, Array]:
    """At a base whose quality gives it the error rate `stated`: those of the events from MATCH on, and
    those of substitutions by [change, effect, commonness, follows another].

    The last three axes of both are [framed, divergence, noise].
    """
    errors, rates, runs = NOISES[:, 0] + stated, DIVERGENCES[..., :1], DIVERGENCES[..., 2:3]
    misread = errors * (1 - NOISES[:, 1])
    gaps = errors * NOISES[:, 1] + rates * _INDELS_A_SUBSTITUTION[:, None, None]
    changed = rates * (1 - 4 / 3 * misread)
    changed_next = changed * (1 + (runs - 1) * changed / (changed + misread))
    shares, same = _shares_of_substitutions()[..., None], 1 - changed - misread
    # The first substitution of a run also pays for the match after the run, which is less likely than others.
    first = (shares * changed + misread / 3) * (1 - changed_next - misread) / same
    substitutions = np.stack([first, shares * changed_next + misread / 3], axis=3) * (1 - gaps)
    opened = gaps / 2 * (1 - _GAP_GOES_ON)
    others = np.broadcast_arrays(same * (1 - gaps), opened / 4, _GAP_GOES_ON / 4, opened, _GAP_GOES_ON)
    return np.stack(others), substitutions
