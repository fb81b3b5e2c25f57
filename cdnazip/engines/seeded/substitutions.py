"""Counts of what comes where the leading match predicts a base, by the bases on either side.

They learn how copies drift apart: that CG decays to TG, or which changes keep a codon's meaning.
"""

from typing import NamedTuple

from cdnazip.engines.seeded.frames import Frames
from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.stripes import Stripes
from cdnazip.engines.seeded.tables import TableSpace
from cdnazip.engines.seeded.votes import Votes
from cdnazip.kernels.jit import fixed, kernel
from cdnazip.kernels.lanes import floats, get, put, quarters, rows, words
from cdnazip.kernels.simd import Array, Vector, add_quads, gather_quads, minimum, popcount, u32, where

_QUALITIES = 4
_PHASES = 8  # six codon positions, and none


class SubstitutionTable(NamedTuple):
    behind: int  # bases of the stripe's own
    ahead: int  # bases of the match's, from the predicted one on
    by_codon: int  # 1 or 0
    start: int  # of its counts


class Substitutions(NamedTuple):
    used: int  # tables
    tables: tuple[SubstitutionTable, ...]
    entries: Array  # uint32 [table] rows


def new_substitutions(recipe: Recipe, space: TableSpace) -> Substitutions:
    tables = []
    # numba cannot index an empty tuple, so there is always one table, used or not.
    for behind, ahead, by_codon in recipe.substitutions or [(1, 1, False)]:
        size = 4 ** (behind + ahead + 1) * _QUALITIES * (_PHASES if by_codon else 2)
        start = space.shared(size, recipe.frame_horizon)
        tables.append(SubstitutionTable(fixed(behind), fixed(ahead), fixed(by_codon), start))
    return Substitutions(fixed(len(recipe.substitutions)), tuple(tables), rows(len(tables), u32))


@kernel
def _codon_position(frames: Frames) -> Vector:
    """0 to 5 where the frames favour one, else 6."""
    position = words(6)
    for state in range(6):
        belief = floats(0)
        for eight in range(0, frames.states, 8):
            belief += get(frames.belief, eight + state)
        position = where(belief > 0.6, state, position)
    return position


@kernel
def predict_substitutions(
    substitutions: Substitutions,
    tables: Array,
    votes: Votes,
    frames: Frames,
    stripes: Stripes,
    opinions: Array,
    first: int,
) -> None:
    upcoming, misses = get(votes.leading, 0), get(votes.leading, 1)
    quality = minimum(popcount(misses) + 1 >> 2, _QUALITIES - 1)
    for table in range(substitutions.used):
        behind, ahead, by_codon, start = substitutions.tables[table]
        context = (_codon_position(frames) if by_codon else misses >> 31) * _QUALITIES + quality
        context = context << 2 * behind | get(stripes.recent, 0) >> 32 - 2 * behind
        entry = (context << 2 * ahead | upcoming & (1 << 2 * ahead) - 1) * 4 + start
        put(substitutions.entries, table, entry)
        prior = where(quarters() == upcoming & 3, floats(4), 2)
        put(opinions, 4 * (first + table), gather_quads(tables, entry, 0) + prior)


@kernel
def update_substitutions(substitutions: Substitutions, tables: Array, base: Vector, weight: Vector) -> None:
    for table in range(substitutions.used):
        add_quads(tables, get(substitutions.entries, table), 0, where(quarters() == base, weight, 0))
