"""One predict-and-update step of a group of sixteen stripes. Encoding, decoding and measuring all take it."""

from typing import NamedTuple

from cdnazip.engines.seeded.contexts import (
    Contexts,
    locate_context_counts,
    predict_from_contexts,
    update_contexts,
)
from cdnazip.engines.seeded.experts import Experts, accumulate_expectations, mix_hamming_experts
from cdnazip.engines.seeded.frames import (
    Frames,
    cross_gene_ends,
    locate_frame_counts,
    predict_from_frames,
    update_frames,
)
from cdnazip.engines.seeded.index import Index, choose_lookups, note_entries, phase
from cdnazip.engines.seeded.mixer import Mixer, note_outcome, refine, train_mixer
from cdnazip.engines.seeded.pool import Pool, follow_matches, refill_matches
from cdnazip.engines.seeded.search import Search, expect_search, propose, refresh_matches
from cdnazip.engines.seeded.stripes import WORD, Stripes, append
from cdnazip.engines.seeded.substitutions import Substitutions, predict_substitutions, update_substitutions
from cdnazip.engines.seeded.text import Text, note_word
from cdnazip.engines.seeded.votes import Votes, count_votes
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import LANES, floats, get_quad, put
from cdnazip.kernels.simd import Array, Vector, where


class Group(NamedTuple):
    """All the state of sixteen stripes. One thread at a time works on a group."""

    stripes: Stripes
    text: Text
    kmers: Index
    search: Search
    pool: Pool
    votes: Votes
    experts: Experts
    frames: Frames
    contexts: Contexts
    substitutions: Substitutions
    mixer: Mixer
    tables: Array  # float32: the counts of the experts, frames and contexts
    steps_counted: Array  # int64 [1]
    gradient_period: int
    eager_steps: int


class Mode(NamedTuple):
    """What a pass over some bases does."""

    predicting: bool = True  # without it, bases only join the text and the index
    publishing: bool = True  # bases join the text and the index
    tallying: bool = True  # bases join the pooled order-k counts
    counting: bool = True  # the experts and the frames accumulate expectations
    training: bool = True  # the mixer learns
    in_order: bool = False  # the text is already there, and matches come only from before the stripe


@kernel
def prepare(group: Group, mode: Mode) -> None:
    """The first part of every step."""
    if refines(group) and (mode.predicting or mode.tallying):
        locate_context_counts(group.contexts, group.tables, group.stripes)


@kernel
def predict(group: Group, mode: Mode) -> Vector:
    """P(next base | past) in each lane: equation 5, then the mixer's correction."""
    stripes, pool, tables, opinions = group.stripes, group.pool, group.tables, group.mixer.opinions
    # Each read from memory is asked for some work before it is needed.
    locate_frame_counts(group.frames, tables, stripes)
    refill_matches(pool, group.text, stripes)
    mixture, frames, contexts = _opinion_numbers(group)
    predict_from_frames(group.frames, tables, opinions, frames)
    if refines(group):
        predict_from_contexts(group.contexts, tables, opinions, contexts)
    refresh_matches(group.search, pool, group.text, stripes, mode.in_order)
    background, seen = get_quad(opinions, 4 * frames), group.steps_counted[0] * LANES
    mixed = mix_hamming_experts(group.experts, pool, tables, background, seen)
    put(opinions, 4 * mixture, mixed)
    propose(group.search, pool, group.kmers, group.text, stripes, mode.in_order)
    if not refines(group):
        return mixed
    count_votes(group.votes, pool, group.mixer.network.weights, opinions)
    first = contexts + len(group.contexts.tables)
    predict_substitutions(group.substitutions, tables, group.votes, group.frames, stripes, opinions, first)
    return refine(group.mixer, group.votes, group.frames, stripes)


@kernel
def refines(group: Group) -> bool:
    """A recipe with no heads has no mixer, nor the opinions that only a mixer hears."""
    return group.votes.heads > 0


@kernel
def _opinion_numbers(group: Group) -> tuple[int, int, int]:
    """After the heads come the EM mixture, the frames' tables and the contexts."""
    heads = group.votes.heads
    return heads, heads + 1, heads + 1 + len(group.frames.tables)


@kernel
def advance(group: Group, mode: Mode, base: Vector, active: Vector, round_steps: int) -> None:
    """Move past `base`."""
    stripes = group.stripes
    append(stripes, base)
    if stripes.clock[0] % WORD == 0:
        note_word(group.text, stripes, round_steps)
    if mode.predicting:
        choose_lookups(group.kmers, stripes)
        expect_search(group.search, stripes)
    if mode.publishing:
        note_entries(group.kmers, stripes, group.text.half)
    if refines(group) and (mode.predicting or mode.tallying):
        weight = where(active & mode.tallying, floats(1), 0)
        update_contexts(
            group.contexts, group.tables, group.mixer.opinions, _opinion_numbers(group)[2], base, weight
        )


@kernel
def learn(group: Group, mode: Mode, base: Vector, cost: Vector, active: Vector) -> None:
    """After `advance`, whose reads from memory arrive meanwhile. `cost` is the base's code length."""
    tables, opinions = group.tables, group.mixer.opinions
    mixture, frames, _ = _opinion_numbers(group)
    weight = where(active & mode.counting, floats(1), 0)
    mixed, background = get_quad(opinions, 4 * mixture), get_quad(opinions, 4 * frames)
    accumulate_expectations(group.experts, tables, mixed, background, base, weight)
    update_frames(group.frames, tables, background, base, weight)
    cross_gene_ends(group.frames, group.stripes)
    if refines(group):
        update_substitutions(group.substitutions, tables, base, weight)
        note_outcome(group.mixer, group.votes, base, cost)
        eager = group.mixer.gradient_steps[0] < group.eager_steps
        if mode.training and (eager or phase(group.stripes.clock[0], group.gradient_period) == 0):
            train_mixer(group.mixer, group.votes, group.pool, base, where(active, floats(1), 0))
    follow_matches(group.pool, base)
    group.steps_counted[0] += mode.counting
