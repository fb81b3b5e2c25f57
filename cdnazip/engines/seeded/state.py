"""A whole model: its groups of stripes, and the text, index and tables that they share."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cdnazip.engines.seeded.contexts import new_contexts
from cdnazip.engines.seeded.experts import new_experts
from cdnazip.engines.seeded.frames import frame_counts, new_frames
from cdnazip.engines.seeded.index import new_indexes
from cdnazip.engines.seeded.mixer import new_mixer, plan_mixer
from cdnazip.engines.seeded.pool import empty_pool, new_pool
from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.search import new_search
from cdnazip.engines.seeded.step import Group
from cdnazip.engines.seeded.stripes import new_stripes
from cdnazip.engines.seeded.substitutions import new_substitutions
from cdnazip.engines.seeded.tables import TableSpace
from cdnazip.engines.seeded.text import MARGIN, new_texts
from cdnazip.engines.seeded.votes import new_votes
from cdnazip.kernels.jit import aligned_zeros, fixed
from cdnazip.kernels.simd import Array, f32, i64

WEIGHTS_FOLDER = Path(__file__).with_name("weights")


class Start(NamedTuple):
    """What a model knows before it has seen a base."""

    weights: Array  # of the heads and the mixer
    frame_prior: Array  # P(base | context, state), laid out as the frames' first table


@cache
def trained_start(recipe: Recipe) -> Start:
    """The file holds both arrays end to end, as little-endian float16."""
    stored = np.fromfile(WEIGHTS_FOLDER / f"{recipe.name}.f16", "<f2").astype(f32)
    return Start(*np.split(stored, [plan_mixer(recipe)[1]]))


def padded(bases: int) -> int:
    """Stripes start at multiples of 32 bases, so that no two write to one word of the text."""
    return bases + -bases % 32


class Model:
    def __init__(self, recipe: Recipe, bases: int, groups: int, start: Start | None = None) -> None:
        """Room for `bases` bases of text, from position MARGIN on."""
        weights, frame_prior = start or trained_start(recipe)
        texts, indexes = new_texts(padded(bases) + 2 * MARGIN, groups), new_indexes(recipe, bases, groups)
        self.weights = aligned_zeros((groups, len(weights)), f32)
        self.weights[:] = weights
        counters = []
        for _ in range(groups):
            self._space = space = TableSpace(bases)
            counters.append(
                (
                    new_experts(recipe, space),
                    new_frames(recipe, space),
                    new_contexts(recipe, space),
                    new_substitutions(recipe, space),
                )
            )
        self.schedule = space.schedule()
        self.tables = aligned_zeros((groups + (groups > 1), space.size), f32)
        for tables in self.tables:
            counts = frame_counts(counters[0][1], tables)
            counts[:] = frame_prior.reshape(counts.shape) * f32(recipe.frame_prior)
        self.groups = [
            Group(
                new_stripes(),
                texts[number],
                indexes[number],
                new_search(recipe),
                new_pool(recipe),
                new_votes(recipe),
                *counters[number],
                new_mixer(recipe, self.weights[number]),
                self.tables[number],
                aligned_zeros(1, i64),
                fixed(recipe.learning.period),
                recipe.learning.eager_steps,
            )
            for number in range(groups)
        ]

    def place_stripes(self, group: Group, starts: Array, lengths: Array) -> None:
        """Start a group's stripes afresh at these positions of the text. What the model has learned stays."""
        stripes = group.stripes
        stripes.start[:], stripes.length[:] = starts, lengths
        for array in (stripes.clock, stripes.recent, stripes.reverse, group.kmers.choices):
            array[:] = 0
        group.search.last_seen[:] = group.search.proposal_count[:] = 0
        group.mixer.records[:] = 0
        group.frames.belief[:] = 1 / group.frames.states
        empty_pool(group.pool, stripes)
        for part in self._space.local_parts:
            group.tables[part] = 0
