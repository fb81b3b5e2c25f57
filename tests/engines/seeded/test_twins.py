"""Indels, contexts, substitutions, gene ends and pooling, each against a slow, obvious twin."""

from itertools import product, takewhile

import numpy as np
import pytest

import cdnazip.engines.seeded.pool as fields
from cdnazip.engines.seeded.contexts import locate_context_counts, predict_from_contexts, update_contexts
from cdnazip.engines.seeded.frames import cross_gene_ends
from cdnazip.engines.seeded.indels import cross_indel
from cdnazip.engines.seeded.recipes import RECIPES
from cdnazip.engines.seeded.runner import Run
from cdnazip.engines.seeded.state import Model
from cdnazip.engines.seeded.step import Mode
from cdnazip.engines.seeded.striping import cut_into_stripes
from cdnazip.engines.seeded.substitutions import predict_substitutions, update_substitutions
from cdnazip.engines.seeded.tables import average_weights, pool_tables
from cdnazip.engines.seeded.text import MARGIN
from cdnazip.kernels.jit import kernel
from cdnazip.kernels.lanes import floats, get, put, rows

BEST = RECIPES[3]
LANES = range(16)
NEXT = np.arange(16, dtype=np.uint32) % 4


def drifting_copies():
    """Each is the one before with substitutions, deletions and insertions."""
    random = np.random.default_rng(0)
    copies = [random.integers(0, 4, 200).astype(np.uint8)]
    for _ in range(170):
        start = random.integers(180)
        copy = np.delete(copies[-1], np.arange(start, start + (length := random.integers(1, 12))))
        copy = np.insert(copy, random.integers(len(copy), size=length), random.integers(0, 4, length))
        copy[random.integers(len(copy), size=4)] ^= 2
        copies.append(copy)
    return np.concatenate(copies)


BASES = drifting_copies()


def moments():
    """Level best's one group after each of many rounds, and the bases that each stripe has passed."""
    model = Model(BEST, len(BASES), 1)
    go, (group,) = Run(model, Mode(), BASES, MARGIN, cut_into_stripes(len(BASES), 16)).stepper(), model.groups
    for steps in range(512, 1900, 32):
        go(steps)
        yield group, [BASES[start - MARGIN :][:steps].astype(int) for start in group.stripes.start[0]]


def as_number(bases):
    return sum(base << 2 * at for at, base in enumerate(bases))


@kernel
def _indel_step(indels, pool, text, stripes, out):
    put(out, 0, cross_indel(indels, pool, text, stripes))


def best_lost_slot(matches, clock):
    lost = []
    for slot, match in enumerate(matches):
        newest_first = [int(bit) for bit in f"{match[fields.MISSES]:032b}"]
        recent, earlier = sum(newest_first[: BEST.indels.window]), sum(newest_first[8:])
        if (
            recent >= BEST.indels.recent
            and earlier <= BEST.indels.earlier
            and match[fields.NEXT_TRY] <= clock
        ):
            lost.append((earlier, slot))
    return min(lost)[1] if lost else None


def best_shift(past, lag):
    """Merit in quarters of a base, run and shift."""
    options = []
    for shift in {*range(-8 * BEST.indels.words, 8 * BEST.indels.words)} - {0}:
        run = len(list(takewhile(lambda back: past[-back] == past[-back - lag + shift], range(1, 17))))  # noqa: B023
        options.append((4 * run - min(abs(shift), 4) - abs(shift) // 4, run, shift))
    return max(options)


def test_a_lost_match_goes_on_along_the_diagonal_that_agrees_longest():
    outcomes, found = [], rows(1, "u4")
    for group, pasts in moments():
        group.pool.matches[::2, fields.NEXT_TRY] = 0  # the step itself has just tried the best ones
        before = group.pool.matches[:-1].copy()
        _indel_step(group.search.indels, group.pool, group.text, group.stripes, found)
        for lane, past in enumerate(pasts):
            if (slot := best_lost_slot(before[:, :, lane], len(past))) is None:
                assert found[0, lane] == 0
            elif 48 < (lag := -int(before[slot, fields.DIAGONAL, lane]) % 2**32) < len(past) - 32:
                merit, run, shift = best_shift(past, lag)
                outcomes.append(recovered := merit >= 4 * BEST.indels.run - 4)
                assert found[0, lane] == ((shift - lag) % 2**32 if recovered else 0)
                wait = 8 if recovered else BEST.indels.retry
                assert group.pool.matches[slot, fields.NEXT_TRY, lane] == len(past) + wait
                if recovered:
                    history = f"{before[slot, fields.MISSES, lane]:032b}"
                    amended = "0" * run + "1" + history[run + 1 :]
                    assert group.pool.matches[-1, fields.MISSES, lane] == int(amended, 2)
    assert min(outcomes.count(True), outcomes.count(False)) >= 10


@kernel
def _contexts_step(contexts, tables, stripes, base, out):
    locate_context_counts(contexts, tables, stripes)
    predict_from_contexts(contexts, tables, out, 0)
    update_contexts(contexts, tables, out, 0, get(base, 0), floats(1))


def test_local_counts_decay_and_pooled_counts_take_both_strands():
    group, pasts = next(moments())
    before, opinions = group.tables.astype(float), rows((len(BEST.contexts), 4), "f4")
    expected = before.copy()
    _contexts_step(group.contexts, group.tables, group.stripes, NEXT, opinions)
    for (number, table), lane in product(enumerate(group.contexts.tables), LANES):
        past, start = pasts[lane], table.start + lane * table.lane_stride
        context = past[len(past) - table.order :]
        at = start + 4 * (as_number(context) + len(past) % table.period * 4**table.order)
        np.testing.assert_allclose(
            opinions[number, :, lane], before[at : at + 4] + table.pseudocount, rtol=1e-6
        )
        expected[at : at + 4] *= 1 - table.decay
        expected[at + NEXT[lane]] += 1
        if not table.decay:
            expected[start + 4 * as_number(3 - context[::-1]) + 3 - past[-table.order - 1]] += 1
    np.testing.assert_allclose(group.tables, expected, rtol=1e-6, atol=1e-5)


@kernel
def _substitutions_step(substitutions, tables, votes, frames, stripes, base, out):
    predict_substitutions(substitutions, tables, votes, frames, stripes, out, 0)
    update_substitutions(substitutions, tables, get(base, 0), floats(1))


def test_substitutions_are_counted_by_codon_position_quality_and_neighbours():
    group, pasts = next(moments())
    belief = group.frames.belief
    belief[:] = 0.3 / 14
    for lane in LANES:
        belief[[lane % 8, lane % 8 + 8], lane] = 0.35
    group.votes.leading[1] = [(1 << 2 * lane) - 1 << lane % 2 * (32 - 2 * lane) for lane in LANES]
    before, opinions = group.tables.astype(float), rows((len(BEST.substitutions), 4), "f4")
    expected = before.copy()
    _substitutions_step(
        group.substitutions, group.tables, group.votes, group.frames, group.stripes, NEXT, opinions
    )
    for (number, (behind, ahead, by_codon, start)), lane in product(
        enumerate(group.substitutions.tables), LANES
    ):
        upcoming, misses = map(int, group.votes.leading[:, lane])
        kind = min(lane % 8, 6) if by_codon else misses >> 31
        quality = min((misses.bit_count() + 1) // 4, 3)
        place = kind, quality, as_number(pasts[lane][-behind:]), upcoming % 4**ahead, 0
        at = start + np.ravel_multi_index(place, (8, 4, 4**behind, 4**ahead, 4))
        prior = np.where(np.arange(4) == upcoming % 4, 4, 2)
        np.testing.assert_allclose(opinions[number, :, lane], before[at : at + 4] + prior, rtol=1e-6)
        expected[at + NEXT[lane]] += 1
    np.testing.assert_allclose(group.tables, expected, rtol=1e-6)


def test_start_and_stop_codons_move_belief_into_genes_and_out():
    (group,) = Model(BEST, 0, 1).groups
    forward, reverse, between, start = [0, 8], [3, 11], [6, 7, 14, 15], BEST.gene_start
    ways = {
        "ATG": (between, forward, start),
        "GTG": (between, forward, start / 6),
        "CAT": (reverse, between, 0.1),
        "CAC": (reverse, between, 0.015),
        **dict.fromkeys(["TAA", "TAG", "TGA"], (forward, between, 15 / 16)),
        **dict.fromkeys(["TTA", "CTA", "TCA"], (between, reverse, start / 3)),
    }
    for codons in np.array(list(product(range(4), repeat=3))).reshape(4, 16, 3):
        expected = np.random.default_rng(0).dirichlet(np.ones(16), 16).T
        group.frames.belief[:], group.stripes.recent[0] = expected, [as_number(each) << 26 for each in codons]
        cross_gene_ends(group.frames, group.stripes)
        for lane, codon in enumerate(codons):
            if way := ways.get("".join("ACGT"[base] for base in codon)):
                sources, targets, chance = way
                expected[targets, lane] += chance * expected[sources, lane].sum() / len(targets)
                expected[sources, lane] *= 1 - chance
        np.testing.assert_allclose(group.frames.belief, expected, rtol=1e-5)


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("rounds", [1, 33, 34, 520, 528, 4096])
def test_groups_pool_what_each_has_gained_when_it_is_due(groups, rounds):
    round_bases, schedule = 64, np.array([[0, 32, 1 << 12], [48, 1024, 1 << 20]])
    tables = np.random.default_rng(0).uniform(50, 60, (groups + (groups > 1), 1088)).astype("f4")
    expected = tables.astype(float)
    for start, size, horizon in schedule:
        wanted = max(
            min(rounds // 16, horizon // round_bases // 4), size * len(tables) // round_bases // 4, 1
        )
        if rounds % (interval := 2 ** int(np.log2(wanted))) == 0:
            counts = expected[:, start : start + size]
            pooled = counts[-1] + (counts[:-1] - counts[-1]).sum(axis=0)
            counts[:] = pooled * horizon / (horizon + interval * round_bases)
    for share in range(3):
        pool_tables(tables, schedule, rounds, round_bases, share, 3)
    np.testing.assert_allclose(tables, expected, atol=1e-4)


def test_groups_average_their_weights():
    weights = np.random.default_rng(0).normal(size=(4, 80)).astype("f4")
    expected = np.tile(weights.mean(axis=0), (4, 1))
    for share in range(3):
        average_weights(weights, share, 3)
    np.testing.assert_allclose(weights, expected, atol=1e-6)
