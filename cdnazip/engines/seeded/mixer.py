"""The refining mixer: a network decides how far to trust each opinion, and their logarithms are added.

Bases are relabelled so that the leading match's comes first and its transition third. What the
network learns about one base then holds for all four.

    inputs:  4 for each opinion | the leading match's record | recent cost, reading frame | recent bases
    outputs: a bias for each base but the first | a gate for each opinion
"""

from typing import NamedTuple

import numpy as np

from cdnazip.engines.seeded.frames import FIRST_POSITION, WOBBLE_POSITION, Frames, belief_in
from cdnazip.engines.seeded.network import (
    Layer,
    Network,
    backward,
    descend,
    first_output,
    forward,
    new_network,
    plan_layers,
)
from cdnazip.engines.seeded.pool import Pool
from cdnazip.engines.seeded.recipes import Recipe
from cdnazip.engines.seeded.stripes import WORD, Stripes
from cdnazip.engines.seeded.votes import FEATURES, Votes, add_vote_gradients, leading_base
from cdnazip.kernels.jit import aligned_zeros, fixed, kernel
from cdnazip.kernels.lanes import (
    LANES,
    exp2,
    floats,
    get,
    get_quad,
    log2,
    pick,
    put,
    quad,
    quad_max,
    quad_sum,
    quarters,
    relabel,
    rows,
    split,
)
from cdnazip.kernels.products import BAND
from cdnazip.kernels.simd import Array, Vector, f32, i64, minimum, where

_BIASES = 3
_STATE_INPUTS = 4  # the recent costs and two codon positions
# Inputs are scaled to a spread of about one.
_VOTE_SCALE, _MIXTURE_SCALE, _BELIEF_SCALE, _BIT_INPUT = 0.25, 0.5, 2, 0.5
_EVERY_BASE = 0x55555555  # times a base, a word of that base

_RECORD_STEP = 1 / 24
_HIGHEST_RECORD = 2
_TINY = 1e-6  # keeps a record that is fed zeros clear of the denormal range
_USUAL_COST = 1.9  # bits; the recent costs are kept as savings on it
_SHORT_TERM, _LONG_TERM = range(2)  # their rows, after the opinions' records
_RECENT_STEPS = (1 / 12, 1 / 96)


class Mixer(NamedTuple):
    network: Network
    opinion_count: int
    batch: int  # gradient steps in an update
    rates: Array  # float32 [3]: the learning rate falls from the first to the second, halfway after the third
    gradient_steps: Array  # int64 [1]
    opinions: Array  # float32 quads, not normalised: the heads' votes come first
    logits: Array  # float32 quads: their centred logarithms, relabelled
    records: Array  # float32 rows: each opinion's recent logit for the true base, then the recent costs
    prediction: Array  # float32 quad, relabelled
    pull: Array  # float32 quads, scratch
    sums: Array  # float32 rows, scratch


def count_opinions(recipe: Recipe) -> int:
    return recipe.heads + 1 + len(recipe.frame_orders) + len(recipe.contexts) + len(recipe.substitutions)


def plan_mixer(recipe: Recipe) -> tuple[tuple[Layer, ...], int]:
    """The network's layers, and how many weights it and the heads have. The heads' come first, a row each."""
    opinions = count_opinions(recipe)
    inputs, outputs = 4 * opinions + FEATURES + recipe.extra_inputs, _BIASES + opinions
    sizes = [inputs + -inputs % BAND, *recipe.hidden, outputs + -outputs % BAND]
    return plan_layers(sizes, recipe.heads * LANES)


def new_mixer(recipe: Recipe, weights: Array) -> Mixer:
    layers, opinions, learning = plan_mixer(recipe)[0], count_opinions(recipe), recipe.learning
    return Mixer(
        network=new_network(layers, weights),
        opinion_count=fixed(opinions),
        batch=fixed(learning.batch),
        rates=np.array([learning.early_rate, learning.late_rate, learning.halfway], f32),
        gradient_steps=aligned_zeros(1, i64),
        opinions=rows((opinions, 4), f32),
        logits=rows((opinions, 4), f32),
        records=rows(opinions + len(_RECENT_STEPS), f32),
        prediction=rows(4, f32),
        pull=rows((recipe.heads, 4), f32),
        sums=rows((recipe.heads, FEATURES), f32),
    )


@kernel
def refine(mixer: Mixer, votes: Votes, frames: Frames, stripes: Stripes) -> Vector:
    """P(next base), from `mixer.opinions`."""
    leading, units = leading_base(votes), mixer.network.units
    _set_inputs(mixer, votes, frames, stripes)
    forward(mixer.network)
    at = first_output(mixer.network)
    logits = quad(floats(0), get(units, at), get(units, at + 1), get(units, at + 2))
    for opinion in range(mixer.opinion_count):
        logits += get_quad(mixer.logits, 4 * opinion) * get(units, at + _BIASES + opinion)
    odds = exp2(logits - quad_max(logits))
    prediction = odds * (1 / quad_sum(odds))
    put(mixer.prediction, 0, prediction)
    return relabel(prediction, leading)


@kernel
def _set_inputs(mixer: Mixer, votes: Votes, frames: Frames, stripes: Stripes) -> None:
    leading, units, opinions = leading_base(votes), mixer.network.units, mixer.opinion_count
    for opinion in range(opinions):
        logs = log2(relabel(get_quad(mixer.opinions, 4 * opinion), leading))
        logits = logs - quad_sum(logs) * 0.25
        put(mixer.logits, 4 * opinion, logits)
        if opinion < votes.heads:
            put(units, 4 * opinion, logs * _VOTE_SCALE)
        else:
            first, second, third, _ = split(logits * (_MIXTURE_SCALE if opinion == votes.heads else 1))
            put(units, 4 * opinion, quad(first, second, third, get(mixer.records, opinion)))
    at = 4 * opinions
    for feature in range(FEATURES):
        put(units, at + feature, get(votes.leader, feature))
    at += FEATURES
    # As many of the rest as the first layer takes. Rows past its inputs are overwritten by its outputs.
    short_term, long_term = (
        get(mixer.records, opinions + _SHORT_TERM),
        get(mixer.records, opinions + _LONG_TERM),
    )
    wobble, first_position = belief_in(frames, WOBBLE_POSITION), belief_in(frames, FIRST_POSITION)
    put(units, at, quad(short_term, wobble * _BELIEF_SCALE, long_term, first_position * _BELIEF_SCALE))
    # The leading base itself, then the latest bases as they differ from it: two bits each.
    bases = (get(stripes.recent, 0) ^ leading * _EVERY_BASE) >> 2 | leading << 30
    for bit in range(min(mixer.network.layers[0].inputs - at - _STATE_INPUTS, 2 * WORD)):
        put(
            units,
            at + _STATE_INPUTS + bit,
            where(bases >> 31 - bit & 1 != 0, floats(_BIT_INPUT), -_BIT_INPUT),
        )


@kernel
def note_outcome(mixer: Mixer, votes: Votes, base: Vector, cost: Vector) -> None:
    relabelled, opinions = base ^ leading_base(votes), mixer.opinion_count
    for opinion in range(votes.heads, opinions):
        record, logit = get(mixer.records, opinion), pick(get_quad(mixer.logits, 4 * opinion), relabelled)
        put(
            mixer.records, opinion, record + (minimum(logit, _HIGHEST_RECORD) + _TINY - record) * _RECORD_STEP
        )
    for term in range(len(_RECENT_STEPS)):
        recent = get(mixer.records, opinions + term)
        put(mixer.records, opinions + term, recent + (_USUAL_COST - cost - recent) * _RECENT_STEPS[term])


@kernel
def train_mixer(mixer: Mixer, votes: Votes, pool: Pool, base: Vector, weight: Vector) -> None:
    """One gradient step: the gradient of this step's code lengths, through the network to the heads."""
    network, leading = mixer.network, leading_base(votes)
    prediction = get_quad(mixer.prediction, 0)
    error = where(quarters() == base ^ leading, prediction - 1, prediction) * weight
    at = first_output(network)
    _, second, third, fourth = split(error)
    put(network.slopes, at, quad(second, third, fourth, floats(0)))
    for opinion in range(mixer.opinion_count):
        put(network.slopes, at + _BIASES + opinion, quad_sum(error * get_quad(mixer.logits, 4 * opinion)))
    backward(network, 4 * votes.heads)
    for head in range(votes.heads):
        by_logs = (
            error * get(network.units, at + _BIASES + head) + get_quad(network.slopes, 4 * head) * _VOTE_SCALE
        )
        put(mixer.pull, 4 * head, relabel(by_logs, leading) / get_quad(mixer.opinions, 4 * head))
    add_vote_gradients(votes, pool, mixer.pull, mixer.sums, network.gradients)

    mixer.gradient_steps[0] += 1
    if mixer.gradient_steps[0] % mixer.batch == 0:
        updates = mixer.gradient_steps[0] // mixer.batch
        early, late, halfway = mixer.rates
        descend(network, late + (early - late) * halfway / (halfway + f32(updates)), updates)
